//! Sampling with replacement.

use super::rows_of;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{During, Op};
use crate::ops::random::generators::Source;
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType, cpu};

/// Independent samples from each row of weights, in a `Long` tensor of these sizes.
pub(super) struct Categorical<'g> {
    pub(super) sizes: &'g [i64],
    pub(super) source: Source<'g>,
}

impl Primitive for Categorical<'_> {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, weights: Self::Inputs<'_>) -> Result<Array> {
        let rows = rows_of(op, weights)?;
        let out = op.empty(self.sizes, ScalarType::Long, rows.device())?;
        if rows.is_cuda() {
            return on_gpu!(op, gpu::sample(op, &out, &rows, self.source)).map(|()| out);
        }
        let (sampler, count) = (self.source.sampler(), rows.sizes()[0] as usize);
        cpu::borrow(op, [&out], [&rows], |[out], [weights]| {
            dispatch!(op, rows.dtype(), floating, T => {
                sampler.categorical(weights.slice::<T>(), count, out.slice()).during(op)
            })
        })??;
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

#[cfg(feature = "cuda")]
pub(super) mod gpu {
    use philox::cuda::Categorical;

    use super::*;
    use crate::base::dispatch::FLOATING;
    use crate::gpu::{Kernels, blocks, constants};
    use crate::ops::random::HEADERS;

    pub(in crate::ops::random) static CATEGORICAL: Kernels =
        Kernels::new("categorical.hip", include_str!("categorical.hip"), &["accumulate", "sample"])
            .with_headers(HEADERS)
            .with_dtypes(FLOATING)
            .with_constants(constants![
                MOST_THREADS = Categorical::MOST_THREADS,
                TREE = Categorical::TREE
            ]);

    /// `rows` is a contiguous matrix with elements.
    pub(super) fn sample(op: Op, out: &Array, rows: &Array, source: Source) -> Result<()> {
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
                .writing(&sums)
                .writing(&totals)
                .reading(rows)
                .arg(count)
                .arg(columns as u32)
                .arg(plan.scan_width())
                .fault()
                .run()?;
            gpu.launch(sample, blocks(out.numel() as usize, 128), 128)
                .writing(out)
                .reading(&sums)
                .reading(&totals)
                .reading(rows)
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
