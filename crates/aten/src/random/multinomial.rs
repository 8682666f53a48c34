//! Sampling indices by weight.

use super::generators::Source;
use crate::dispatch::{FLOATING, dispatch};
use crate::op::{During, Op, ensure};
use crate::shape::{self, Dims};
use crate::{Element, Generator, MemoryFormat, RandomOptions, Result, ScalarType, Tensor, cpu};

/// The optional arguments of [`Tensor::multinomial_with`]. A `&Generator` converts to it.
#[derive(Clone, Copy, Debug, Default)]
pub struct MultinomialOptions<'a> {
    replacement: bool,
    random: RandomOptions<'a>,
}

impl<'a> MultinomialOptions<'a> {
    /// Without replacement, from the default generator.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets an index come up more than once in a row.
    #[must_use]
    pub fn with_replacement(mut self, replacement: bool) -> Self {
        self.replacement = replacement;
        self
    }

    /// See [`RandomOptions::with_generator`].
    #[must_use]
    pub fn with_generator(mut self, generator: impl Into<Option<&'a Generator>>) -> Self {
        self.random = self.random.with_generator(generator);
        self
    }
}

impl<'a> From<&'a Generator> for MultinomialOptions<'a> {
    fn from(generator: &'a Generator) -> Self {
        Self::new().with_generator(generator)
    }
}

impl Tensor {
    /// Draws `samples` different indices from each row of weights, as a `Long` tensor.
    ///
    /// The tensor is one row or a matrix. Its weights need not sum to 1. One that is negative or
    /// not finite is an error, and so is a row of zeros; on a GPU, that comes at the next
    /// synchronisation. An index of weight 0 is never drawn, unless a row has too few others
    /// for `samples` different ones: then they make up the number, after all the others.
    ///
    /// ```
    /// let weights = aten::Tensor::from_slice(&[0.0_f32, 3.0, 0.0], [3])?;
    /// assert_eq!(weights.multinomial(1)?.item::<i64>()?, 1);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn multinomial(&self, samples: i64) -> Result<Tensor> {
        self.multinomial_with(samples, MultinomialOptions::new())
    }

    /// [`multinomial`](Self::multinomial) with optional arguments.
    #[track_caller]
    pub fn multinomial_with<'a>(
        &self,
        samples: i64,
        options: impl Into<MultinomialOptions<'a>>,
    ) -> Result<Tensor> {
        Op::new("multinomial").multinomial(self, samples, options.into())
    }
}

impl Op {
    fn multinomial(
        self,
        weights: &Tensor,
        samples: i64,
        how: MultinomialOptions,
    ) -> Result<Tensor> {
        let (rank, dtype) = (weights.rank(), weights.dtype());
        ensure!(
            self,
            matches!(rank, 1 | 2),
            Shape,
            "weights must have 1 or 2 dimensions, not {rank}"
        );
        ensure!(
            self,
            FLOATING.contains(&dtype),
            Dtype,
            "weights must be floating point, not {dtype}"
        );
        let columns = weights.sizes()[rank - 1];
        ensure!(self, samples > 0, InvalidArgument, "samples must be above 0, and is {samples}");
        ensure!(
            self,
            (1..=1 << 24).contains(&columns),
            Shape,
            "a row must have from 1 to 2^24 weights, not {columns}"
        );
        ensure!(
            self,
            how.replacement || samples <= columns,
            InvalidArgument,
            "samples is {samples}, and without replacement a row has only {columns} to give"
        );
        self.drawing(weights.device(), how.random, |source| {
            let mut sizes = Dims::from_slice(weights.sizes());
            sizes[rank - 1] = samples;
            shape::checked_numel(self, &sizes)?;
            let empty = || self.empty(&sizes, ScalarType::Long, weights.device());
            if weights.is_empty() {
                return empty();
            }
            let rows = self.view(&self.contiguous(weights)?, &[-1, columns])?;
            if how.replacement && samples > 1 {
                let out = empty()?;
                return self.sample_with_replacement(&out, &rows, source).map(|()| out);
            }
            #[cfg(feature = "cuda")]
            if samples == 1 && gpu::can_race_at_once(weights) {
                let out = empty()?;
                return gpu::race_at_once(self, &out, &rows, source).map(|()| out);
            }
            let scores = self.race(weights, &rows, source)?;
            Ok(self.topk(&scores, samples, rank - 1, true)?.1)
        })
    }

    /// Each weight over an exponential draw. The draws follow the order of the weights in memory.
    fn race(self, weights: &Tensor, rows: &Tensor, source: Source) -> Result<Tensor> {
        let scores = self.empty_like(weights, MemoryFormat::Preserve.into())?;
        if weights.is_cuda() {
            return on_gpu!(self, gpu::race(self, scores, weights, rows, source));
        }
        let dense = match weights.is_dense() {
            true => weights.clone(),
            false => self.deep_clone(weights, MemoryFormat::Preserve)?,
        };
        let columns = rows.sizes()[1] as usize;
        cpu::borrow(self, [&scores], [&dense, rows], |[out], [weights, rows]| {
            dispatch!(self, scores.dtype(), floating, T => {
                for (i, row) in rows.slice::<T>().chunks(columns).enumerate() {
                    let any = row.iter().any(|weight| weight.cast::<bool>());
                    ensure!(self, any, InvalidArgument, "the weights of row {i} are all zero");
                }
                source.sampler().race(weights.slice::<T>(), out.slice()).during(self)
            })
        })??;
        Ok(scores)
    }

    fn sample_with_replacement(self, out: &Tensor, rows: &Tensor, source: Source) -> Result<()> {
        if rows.is_cuda() {
            return on_gpu!(self, gpu::sample_with_replacement(self, out, rows, source));
        }
        let (sampler, count) = (source.sampler(), rows.sizes()[0] as usize);
        cpu::borrow(self, [out], [rows], |[out], [weights]| {
            dispatch!(self, rows.dtype(), floating, T => {
                sampler.categorical(weights.slice::<T>(), count, out.slice()).during(self)
            })
        })?
    }
}

/// In these, `rows` is a contiguous matrix with elements.
#[cfg(feature = "cuda")]
pub(super) mod gpu {
    use philox::cuda::{Categorical, Grid};

    use super::*;
    use crate::cuda::{Divider, Kernels, blocks, constants};
    use crate::iter::Arg;
    use crate::ops::compare::{EQ, WHERE};
    use crate::random::HEADERS;

    static RACE: Kernels =
        Kernels::new("race.hip", include_str!("kernels/race.hip"), &["heats", "finals", "check"])
            .with_headers(HEADERS)
            .with_dtypes(FLOATING)
            .with_constants(constants![HEAT_THREADS, LEADER_WORDS]);
    static CATEGORICAL: Kernels = Kernels::new(
        "categorical.hip",
        include_str!("kernels/categorical.hip"),
        &["accumulate", "sample"],
    )
    .with_headers(HEADERS)
    .with_dtypes(FLOATING)
    .with_constants(constants![MOST_THREADS = Categorical::MOST_THREADS, TREE = Categorical::TREE]);

    /// The most threads that run a heat.
    const HEAT_THREADS: u32 = 256;
    /// The scratch memory for the leader of a heat, in words of 8 bytes.
    const LEADER_WORDS: i64 = 2;

    pub(in crate::random) static KERNELS: &[&Kernels] = &[&RACE, &CATEGORICAL];

    /// Whole warps of any size, with a thread for every few of `items`.
    fn block_for(items: u32, most: u32) -> u32 {
        items.div_ceil(4).next_multiple_of(64).min(most)
    }

    /// Whether the exponentials would come from one launch, in row-major order.
    pub(super) fn can_race_at_once(weights: &Tensor) -> bool {
        weights.is_cuda() && weights.is_contiguous() && weights.byte_range().len() < 1 << 31
    }

    pub(super) fn race_at_once(op: Op, out: &Tensor, rows: &Tensor, source: Source) -> Result<()> {
        let (gpu, dtype) = (op.launcher(out.device())?, rows.dtype());
        let [count, columns] = [0, 1].map(|dim| rows.sizes()[dim] as u32);
        // Long rows are cut into heats until there are enough to fill a GPU.
        let wanted =
            if columns <= 4096 { 1 } else { columns.div_ceil(1024).min(2048 / count).max(1) };
        let length = columns.div_ceil(wanted);
        let per_row = columns.div_ceil(length);
        let slots = if per_row == 1 { 0 } else { count * per_row };
        let leaders = op.empty(&[slots.into(), LEADER_WORDS], ScalarType::Long, out.device())?;

        let (heats, finals) =
            (gpu.kernel(&RACE, "heats", dtype)?, gpu.kernel(&RACE, "finals", dtype)?);
        let grid =
            Grid::new(gpu.gpu_size(source)?, rows.numel() as u64, dtype == ScalarType::Double);
        let reserved = gpu.reserve(source, grid.increment())?;
        // SAFETY: `out` has an index for each row, and `leaders` a leader for each heat if a row
        // has several. Both kernels begin by waiting for the one before.
        unsafe {
            let mut launch = gpu.launch(
                heats,
                blocks((count * per_row) as usize, 1),
                block_for(length, HEAT_THREADS),
            );
            launch.raw().start_early();
            launch
                .writes(out)
                .writes(&leaders)
                .reads(rows)
                .arg(count)
                .arg(columns)
                .arg(per_row)
                .arg(length)
                .arg(Divider::new(grid.threads().into()))
                .philox(&reserved)
                .fault()
                .run()?;
            if per_row > 1 {
                let mut launch = gpu.launch(finals, count, block_for(per_row, 256));
                launch.raw().start_early();
                launch.writes(out).reads(&leaders).arg(per_row).fault().run()?;
            }
        }
        Ok(())
    }

    /// What `Sampler::race` computes. `draws` is laid out like `weights`, and is overwritten.
    pub(super) fn race(
        op: Op,
        draws: Tensor,
        weights: &Tensor,
        rows: &Tensor,
        source: Source,
    ) -> Result<Tensor> {
        check(op, &draws, rows)?;
        op.draw_from(&draws, philox::Distribution::Exponential { lambd: 1.0 }, source)?;
        let quotients = op.div(weights.arg(), draws.arg())?;
        let is_zero = EQ.apply(op, &[weights.arg(), Arg::Scalar(0.into())])?;
        WHERE.apply(op, &[is_zero.arg(), Arg::Scalar((-1).into()), quotients.arg()])
    }

    /// It declares `draws`, so that a fault spoils them.
    fn check(op: Op, draws: &Tensor, rows: &Tensor) -> Result<()> {
        let gpu = op.launcher(rows.device())?;
        let kernel = gpu.kernel(&RACE, "check", rows.dtype())?;
        let [count, columns] = [0, 1].map(|dim| rows.sizes()[dim]);
        let mut launch =
            gpu.launch(kernel, blocks(count as usize, 1), block_for(columns as u32, 512));
        // SAFETY: the kernel reads the matrix.
        unsafe { launch.reads(rows).also_writes(draws).arg(count).arg(columns).fault().run() }
    }

    pub(super) fn sample_with_replacement(
        op: Op,
        out: &Tensor,
        rows: &Tensor,
        source: Source,
    ) -> Result<()> {
        let (gpu, dtype) = (op.launcher(out.device())?, rows.dtype());
        let [count, columns] = [0, 1].map(|dim| rows.sizes()[dim]);
        let samples = out.numel() / count;
        let plan = Categorical::new(count as u64, columns as u64, samples as u64);
        let accumulate = gpu.kernel(&CATEGORICAL, "accumulate", dtype)?;
        let sample = gpu.kernel(&CATEGORICAL, "sample", dtype)?;
        let sums = op.empty(rows.sizes(), dtype, out.device())?;
        let totals = op.empty(&[count], dtype, out.device())?;
        let reserved = gpu.reserve(source, plan.increment())?;
        // SAFETY: `sums` is like `rows`, `totals` has an element for each row and `out` has
        // `samples`; a block has a thread for each column of a scan.
        unsafe {
            gpu.launch(accumulate, blocks(count as usize, 1), plan.summing_threads())
                .writes(&sums)
                .writes(&totals)
                .reads(rows)
                .arg(count)
                .arg(columns as u32)
                .arg(plan.scan_width())
                .fault()
                .run()?;
            gpu.launch(sample, blocks(out.numel() as usize, 128), 128)
                .writes(out)
                .reads(&sums)
                .reads(&totals)
                .reads(rows)
                .arg(out.numel())
                .arg(samples)
                .arg(columns as u32)
                .arg(Categorical::GRID_ROWS)
                .arg(plan.row_subsequences())
                .philox(&reserved)
                .run()
        }
    }
}
