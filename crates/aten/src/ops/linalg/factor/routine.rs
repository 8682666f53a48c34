//! The primitive behind every factorisation. See Note [Factorisations].

use std::fmt::Display;

use super::host::{self, Failure};
use super::work::{Inputs, Routine, Work};
use crate::array::Array;
use crate::base::op::{Op, bail, composite};
use crate::tensor::{Derivatives, Primitive};
use crate::{Device, Result, Tensor};

/// The results of a routine. Those that it does not have are empty.
pub(super) struct Found {
    /// What has become of the matrix.
    pub(super) matrix: Tensor,
    /// They have the matrix's dtype, even if they are always real.
    pub(super) values: Tensor,
    /// The left singular vectors or the eigenvectors, and the right singular vectors.
    pub(super) vectors: [Tensor; 2],
    pub(super) pivots: Tensor,
    /// 0, or else the number from 1 of the first pivot that is zero or, for Cholesky, not positive.
    /// A triangle has one only if there is nothing to solve for.
    pub(super) info: Tensor,
}

impl Routine {
    /// The results, with no history. The batches broadcast, and the other sizes have been checked.
    pub(super) fn of(self, op: Op, matrix: &Tensor) -> Result<Found> {
        self.given(op, matrix, [None, None])
    }

    /// [`of`](Self::of), with a square matrix and pivots that the routine reads.
    pub(super) fn given(
        self,
        op: Op,
        matrix: &Tensor,
        given: [Option<&Tensor>; 2],
    ) -> Result<Found> {
        crate::no_grad(|| self.with_no_derivative(op, matrix, given))
    }

    /// [`given`](Self::given), where a backward pass through the resulting matrix is an error.
    pub(super) fn with_no_derivative(
        self,
        op: Op,
        matrix: &Tensor,
        given: [Option<&Tensor>; 2],
    ) -> Result<Found> {
        let ((matrix, values), (u, v), (pivots, info)) = op.call(self, (matrix, given))?;
        Ok(Found { matrix, values, vectors: [u, v], pivots, info })
    }

    fn on_host(self, op: Op, inputs: Inputs<'_>) -> Result<Work> {
        let work = Work::new(op, self, inputs, Device::CPU)?;
        let Some((at, failure)) = host::run(op, self, work.results(), work.given.as_ref())? else {
            return Ok(work);
        };
        let (which, m) = (place(at, work.info.sizes()), work.matrix.sizes()[work.info.rank()]);
        match failure {
            Failure::NotFinite => bail!(op, InvalidArgument, "{which} has an infinity or a NaN"),
            Failure::BadPivots => bail!(op, Index, "{which} has pivots outside its {m} rows"),
            Failure::Diverged => bail!(op, InvalidArgument, "it did not converge for {which}"),
            Failure::OutOfMemory => bail!(op, OutOfMemory, "it has no memory for {which}"),
        }
    }
}

impl Primitive for Routine {
    type Inputs<'a> = Inputs<'a>;
    type Output = ((Array, Array), (Array, Array), (Array, Array));

    fn run(&self, op: Op, inputs: Inputs<'_>) -> Result<Self::Output> {
        let device = inputs.0.device();
        let found =
            if device.is_cuda() { on_gpu!(op, super::gpu::run(op, *self, inputs))? } else { None };
        let work = found.map_or_else(|| self.on_host(op, inputs), Ok)?;
        let [matrix, values, u, v, pivots, info] =
            work.results().map(|result| match result.device() == device {
                true => Ok(result.clone()),
                false => op.copy_to(result, device.into(), false),
            });
        Ok(((matrix?, values?), (u?, v?), (pivots?, info?)))
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // The callers add those that there are.
    }
}

/// Fails if the `info` of a function that ends in `_ex` says that a matrix is singular or indefinite.
#[track_caller]
#[doc(alias = "_linalg_check_errors", alias = "check_errors")]
pub fn check_info(info: &Tensor) -> Result<()> {
    composite("check_info", |op| refuse(op, info, "singular or indefinite"))
}

/// Fails at the first matrix whose `info` is not 0, saying that it is `what`. In a capture, a replay faults.
pub(super) fn refuse(op: Op, info: &Tensor, what: impl Display) -> Result<()> {
    if info.is_cuda() && on_gpu!(op, op.launcher(info.device())?.is_capturing())? {
        return info.eq(0)?.all()?.assert_async(&format!("a matrix is {what}")).map(drop);
    }
    match info.to_vec::<i32>()?.into_iter().enumerate().find(|&(_, info)| info != 0) {
        None => Ok(()),
        Some((at, pivot)) => {
            let (which, pivot) = (place(at, info.sizes()), i64::from(pivot) - 1);
            bail!(
                op,
                InvalidArgument,
                "{which} is {what}, as element {pivot} of its factor's diagonal shows"
            )
        }
    }
}

/// Names the matrix of this number in a batch.
fn place(mut at: usize, batch: &[i64]) -> String {
    let mut index = vec![0; batch.len()];
    for (index, &size) in index.iter_mut().zip(batch).rev() {
        (*index, at) = (at % size as usize, at / size as usize);
    }
    if batch.is_empty() { "the matrix".into() } else { format!("batch element {index:?}") }
}
