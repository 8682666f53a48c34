//! Sampling without replacement, as a race: the highest quotients of a weight and an exponential
//! draw win.

use philox::Distribution;

use super::rows_of;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{During, Op, ensure};
use crate::ops::random::fill::Draw;
use crate::ops::random::generators::Source;
use crate::tensor::{Derivatives, Out, Primitive};
use crate::{Element, MemoryFormat, Result, Tensor, cpu};

/// Each weight over an exponential draw. The draws follow the order of the weights in memory.
pub(super) fn scores(op: Op, weights: &Tensor, source: Source) -> Result<Tensor> {
    if weights.is_cpu() {
        op.call(CheckWeights, (None::<Out<&Tensor>>, weights))?;
        return op.call(Scores(source), weights);
    }
    // What `Sampler::race` computes.
    let draws = crate::empty_like(weights, MemoryFormat::Preserve)?;
    op.call(CheckWeights, (Some(Out(&draws)), weights))?;
    op.call(Draw { distribution: Distribution::Exponential { lambd: 1.0 }, source }, Out(&draws))?;
    let quotients = weights.div(&draws)?;
    crate::r#where(&weights.eq(0)?, -1, &quotients)
}

/// Refuses a row of zeros. A GPU also looks for weights that are negative or not finite, which on
/// the CPU is left to [`Scores`], and its fault spoils the output, which holds the draws.
struct CheckWeights;

impl Primitive for CheckWeights {
    type Inputs<'a> = (Option<Out<&'a Array>>, &'a Array);
    type Output = ();

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn run(&self, op: Op, (draws, weights): Self::Inputs<'_>) -> Result<()> {
        let rows = rows_of(op, weights)?;
        if rows.is_cuda() {
            return on_gpu!(op, gpu::check(op, draws.map(|Out(draws)| draws), &rows));
        }
        cpu::borrow(op, [], [&rows], |[], [weights]| {
            dispatch!(op, rows.dtype(), floating, T => {
                for (i, row) in weights.slice::<T>().chunks(rows.row_length()).enumerate() {
                    let any = row.iter().any(|weight| weight.cast::<bool>());
                    ensure!(op, any, InvalidArgument, "the weights of row {i} are all zero");
                }
            });
            Ok(())
        })?
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

/// The [`scores`] of weights on the CPU.
struct Scores<'g>(Source<'g>);

impl Primitive for Scores<'_> {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, weights: Self::Inputs<'_>) -> Result<Array> {
        let scores = op.empty_like(weights, MemoryFormat::Preserve.into())?;
        let dense = match weights.is_dense() {
            true => weights.clone(),
            false => op.deep_clone(weights, MemoryFormat::Preserve)?,
        };
        cpu::borrow(op, [&scores], [&dense], |[out], [weights]| {
            dispatch!(op, scores.dtype(), floating, T => {
                self.0.sampler().race(weights.slice::<T>(), out.slice()).during(op)
            })
        })??;
        Ok(scores)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

#[cfg(feature = "cuda")]
pub(super) mod gpu {
    use philox::cuda::Grid;

    use super::*;
    use crate::ScalarType;
    use crate::base::dispatch::FLOATING;
    use crate::gpu::{Divider, Kernels, blocks, constants};
    use crate::ops::random::HEADERS;

    pub(in crate::ops::random) static RACE: Kernels =
        Kernels::new("race.hip", include_str!("race.hip"), &["heats", "finals", "check"])
            .with_headers(HEADERS)
            .with_dtypes(FLOATING)
            .with_constants(constants![HEAT_THREADS, LEADER_WORDS]);

    /// The most threads that run a heat.
    const HEAT_THREADS: u32 = 256;
    /// The scratch memory for the leader of a heat, in words of 8 bytes.
    const LEADER_WORDS: i64 = 2;

    /// Whole warps of any size, with a thread for every few of `items`.
    fn block_for(items: u32, most: u32) -> u32 {
        items.div_ceil(4).next_multiple_of(64).min(most)
    }

    /// The index of the highest score in each row, in a `Long` tensor of these sizes. The scores are
    /// never stored.
    pub(in crate::ops::random) struct Winners<'g> {
        pub(in crate::ops::random) sizes: &'g [i64],
        pub(in crate::ops::random) source: Source<'g>,
    }

    impl Winners<'_> {
        /// Whether the exponentials would come from one launch, in row-major order.
        pub(in crate::ops::random) fn suits(weights: &Array) -> bool {
            weights.is_cuda() && weights.is_contiguous() && weights.byte_range().len() < 1 << 31
        }
    }

    impl Primitive for Winners<'_> {
        type Inputs<'a> = &'a Array;
        type Output = Array;

        fn run(&self, op: Op, weights: Self::Inputs<'_>) -> Result<Array> {
            let rows = rows_of(op, weights)?;
            let out = op.empty(self.sizes, ScalarType::Long, rows.device())?;
            race_at_once(op, &out, &rows, self.source).map(|()| out)
        }

        fn derive(&self, d: &mut Derivatives<'_>) {
            d.constant();
        }
    }

    fn race_at_once(op: Op, out: &Array, rows: &Array, source: Source) -> Result<()> {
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
                .writing(out)
                .writing(&leaders)
                .reading(rows)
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
                launch.writing(out).reading(&leaders).arg(per_row).fault().run()?;
            }
        }
        Ok(())
    }

    /// `rows` is a contiguous matrix with elements.
    pub(super) fn check(op: Op, draws: Option<&Array>, rows: &Array) -> Result<()> {
        let gpu = op.launcher(rows.device())?;
        let kernel = gpu.kernel(&RACE, "check", rows.dtype())?;
        let [count, columns] = [0, 1].map(|dim| rows.sizes()[dim]);
        let mut launch =
            gpu.launch(kernel, blocks(count as usize, 1), block_for(columns as u32, 512));
        // SAFETY: the kernel reads the matrix.
        unsafe { launch.reading(rows).also_writing(draws).arg(count).arg(columns).fault().run() }
    }
}
