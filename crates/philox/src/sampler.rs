//! [`Sampler`], which checks a draw's arguments and hands it to the CPU's or the GPU's rules.

use std::fmt;

use parking_lot::Mutex;

use crate::cpu::fill::Twister;
use crate::distribution::probability;
use crate::error::require;
use crate::strided::{Strided, is_row_major};
use crate::values::{Reals, Values};
use crate::{Distribution, Generator, Real, Result, Sample, cpu, cuda};

/// The score of a weight of 0 in a race.
pub(crate) const NO_CHANCE: f64 = -1.0;

/// Runs a task up to a given number of times, on as many threads as it likes, and then returns.
pub type Executor<'a> = dyn Fn(usize, &(dyn Fn() + Sync)) + Sync + 'a;

/// Fills slices with what PyTorch draws on a generator's device, and advances the generator as
/// PyTorch does. It never needs that device.
///
/// ```
/// use philox::{Device, Distribution, Generator, GpuSize};
///
/// let generator = Generator::new(Device::CUDA);
/// generator.set_gpu_size(GpuSize::A100)?;
/// generator.set_current_seed(1)?;
/// let mut values = vec![0.0_f32; 9_483_264];
/// generator.sampler().fill(Distribution::Normal { mean: 0.0, std: 1.0 }, &mut values)?;
/// assert_eq!(format!("{:.4?}", &values[9_483_261..]), "[0.1549, -0.6797, -0.1656]");
/// # Ok::<(), philox::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Sampler<'a> {
    pub(crate) generator: &'a Generator,
    executor: Option<&'a Executor<'a>>,
}

impl<'a> Sampler<'a> {
    pub(crate) fn new(generator: &'a Generator) -> Self {
        Self { generator, executor: None }
    }

    /// Shares the work among threads. The results stay the same.
    ///
    /// ```
    /// use philox::{Device, Generator};
    ///
    /// let threads = |count: usize, task: &(dyn Fn() + Sync)| {
    ///     std::thread::scope(|scope| (0..count.min(4)).for_each(|_| _ = scope.spawn(task)));
    /// };
    /// let (generator, mut order) = (Generator::new(Device::CUDA), vec![0; 100]);
    /// generator.sampler().with_executor(&threads).permutation(&mut order)?;
    /// assert_eq!(order.iter().sum::<i64>(), 4950);
    /// # Ok::<(), philox::Error>(())
    /// ```
    #[must_use]
    pub fn with_executor(self, executor: &'a Executor<'a>) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// Fills `out` as PyTorch fills a contiguous tensor.
    pub fn fill<T: Sample>(self, distribution: Distribution, out: &mut [T]) -> Result<()> {
        let len = out.len() as i64;
        self.fill_strided(distribution, out, &[len], &[1])
    }

    /// Fills the elements of a tensor that starts at `data[0]`. PyTorch's numbers depend on the
    /// sizes and strides.
    pub fn fill_strided<T: Sample>(
        self,
        distribution: Distribution,
        data: &mut [T],
        sizes: &[i64],
        strides: &[i64],
    ) -> Result<()> {
        self.fill_erased(distribution, Values::new(data), sizes, strides)
    }

    fn fill_erased(
        self,
        distribution: Distribution,
        mut data: Values,
        sizes: &[i64],
        strides: &[i64],
    ) -> Result<()> {
        let (rule, layout) = (distribution.check(data.dtype())?, Strided::new(sizes, strides)?);
        let (needed, len) = (layout.extent(), data.len());
        require!(needed <= len, "the sizes and strides span {needed} values, and data has {len}");
        if !self.is_cpu()? {
            return cuda::fill::fill(self, rule, data, layout);
        }
        let row_major = is_row_major(sizes, strides);
        self.generator.with_cpu(|state| {
            layout.fill(&mut data, &mut |out| cpu::fill::fill(self, state, rule, out, row_major))
        })?
    }

    /// Sets each of `out` to 1 with the chance that `p` has in its place, and else to 0.
    pub fn bernoulli<P: Real, T: Sample>(self, p: &[P], out: &mut [T]) -> Result<()> {
        self.bernoulli_erased(Reals::new(p), Values::new(out))
    }

    fn bernoulli_erased(self, p: Reals, out: Values) -> Result<()> {
        check_inputs("p", p, out.len(), "from 0 to 1", |p| (0.0..=1.0).contains(&p))?;
        if !self.is_cpu()? {
            return cuda::elementwise::bernoulli(self, p, out);
        }
        self.with_twister(|twister| cpu::elementwise::bernoulli(twister, p, out))
    }

    /// Draws a Poisson count for each of `rates`.
    pub fn poisson<T: Real>(self, rates: &[T], out: &mut [T]) -> Result<()> {
        self.poisson_erased(Reals::new(rates), Values::new(out))
    }

    fn poisson_erased(self, rates: Reals, out: Values) -> Result<()> {
        check_inputs("rates", rates, out.len(), "finite and at least 0", is_weight)?;
        if !self.is_cpu()? {
            return cuda::elementwise::poisson(self, rates, out);
        }
        self.generator.with_cpu(|state| cpu::elementwise::poisson(&mut state.engine, rates, out))
    }

    /// Draws the factors by which a GPU's dropout multiplies its input: 0 with chance `p`, else
    /// 1 / (1 − `p`). `T` is the type that it computes in, and `width` is from
    /// [`Dropout::width`](cuda::Dropout::width). The generator must be a CUDA one: on the CPU,
    /// dropout is a plain Bernoulli fill.
    pub fn dropout_factors<T: Real>(self, p: f64, width: u32, out: &mut [T]) -> Result<()> {
        require!(matches!(width, 1 | 2 | 4 | 8), "width must be 1, 2, 4 or 8, and is {width}");
        cuda::dropout::factors(self, probability(p)?, width as usize, Values::new(out))
    }

    /// Fills `out` with a permutation of its indices, as `randperm` does.
    pub fn permutation(self, out: &mut [i64]) -> Result<()> {
        if !self.is_cpu()? {
            return cuda::permutation::permutation(self, out);
        }
        self.generator.with_cpu(|state| cpu::choice::permutation(&mut state.engine, out))
    }

    /// Divides each weight by an exponential draw. Within any group of weights, the places of the
    /// k highest scores are then k samples without replacement, which is how `multinomial` draws.
    /// A weight of 0 scores -1, so it is behind even those whose quotients round to 0.
    pub fn race<T: Real>(self, weights: &[T], scores: &mut [T]) -> Result<()> {
        self.race_erased(Reals::new(weights), Values::new(scores))
    }

    fn race_erased(self, weights: Reals, scores: Values) -> Result<()> {
        check_inputs("weights", weights, scores.len(), "finite and at least 0", is_weight)?;
        if !self.is_cpu()? {
            return cuda::categorical::race(self, weights, scores);
        }
        self.with_twister(|twister| cpu::choice::race(twister, weights, scores))
    }

    /// Samples indices with replacement from each of `rows` rows of weights, as `multinomial`
    /// does. `out` has as many rows.
    pub fn categorical<T: Real>(self, weights: &[T], rows: usize, out: &mut [i64]) -> Result<()> {
        self.categorical_erased(Reals::new(weights), rows, out)
    }

    fn categorical_erased(self, weights: Reals, rows: usize, out: &mut [i64]) -> Result<()> {
        let whole = |len: usize| len > 0 && len.is_multiple_of(rows);
        require!(whole(weights.len()) && whole(out.len()), "weights and out need {rows} rows each");
        check_inputs("weights", weights, weights.len(), "finite and at least 0", is_weight)?;
        let columns = weights.len() / rows;
        let rows = (0..rows).map(|row| weights.slice(row * columns, columns));
        if !self.is_cpu()? {
            return cuda::categorical::categorical(self, rows, out);
        }
        cpu::choice::categorical(self.generator, rows, out)
    }

    fn is_cpu(self) -> Result<bool> {
        Ok(self.generator.device()?.is_cpu())
    }

    fn with_twister(self, work: impl FnOnce(&mut Twister)) -> Result<()> {
        self.generator
            .with_cpu(|state| work(&mut Twister { engine: &mut state.engine, sampler: self }))
    }

    pub(crate) fn has_threads(self) -> bool {
        self.executor.is_some()
    }

    /// Calls `work` on each of `parts`, with threads if there is more than one.
    pub(crate) fn share<P>(
        self,
        count: usize,
        parts: impl Iterator<Item = P> + Send,
        work: impl Fn(P) + Sync,
    ) {
        let parts = Mutex::new(parts);
        let next = || parts.lock().next();
        let drain = || std::iter::from_fn(next).for_each(&work);
        if let Some(executor) = self.executor.filter(|_| count > 1) {
            executor(count, &drain);
        }
        drain();
    }
}

impl fmt::Debug for Sampler<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").field("generator", self.generator).finish_non_exhaustive()
    }
}

fn is_weight(value: f64) -> bool {
    (0.0..f64::INFINITY).contains(&value)
}

fn check_inputs(
    name: &str,
    inputs: Reals,
    outputs: usize,
    rule: &str,
    allowed: impl Fn(f64) -> bool,
) -> Result<()> {
    let len = inputs.len();
    require!(len == outputs, "{name} has {len} values, and the output {outputs}");
    let bad = inputs.iter().find(|&value| !allowed(value));
    require!(bad.is_none(), "{name} must be {rule}, and one is {}", bad.unwrap_or_default());
    Ok(())
}

/// Refuses the sum of a row of weights that nothing can be drawn from.
pub(crate) fn check_total(total: f64, row: usize) -> Result<()> {
    require!(total > 0.0, "the weights of row {row} are all zero");
    require!(total.is_finite(), "the sum of the weights of row {row} overflows");
    Ok(())
}
