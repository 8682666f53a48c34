//! A checksum of elements.

use super::ReduceOptions;
use super::cpu::{self, Fold};
#[cfg(feature = "cuda")]
use super::gpu::{Reducers, reducers};
use super::plan::{Groups, Plan};
use super::reduced::Reduced;
use super::reduction::{Reduction, reduce};
use crate::array::Array;
use crate::base::op::{Op, composite};
use crate::tensor::Derivatives;
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// The exclusive or of the bits of all the elements, each widened to float64 or int64, as uint64.
    /// It does not depend on their order, and equal elements cancel in pairs.
    #[track_caller]
    pub fn hash_tensor(&self) -> Result<Tensor> {
        self.hash_tensor_with(ReduceOptions::new())
    }

    /// [`hash_tensor`](Self::hash_tensor) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn hash_tensor_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        let mut options = options.into();
        composite("hash_tensor", |op| {
            let x = self.detach().to(options.dtype.take().unwrap_or(self.dtype()))?;
            let bits = match x.dtype() {
                dtype if dtype.is_complex() => return Err(op.unsupported(dtype)),
                dtype if dtype.is_floating_point() => {
                    x.to(ScalarType::Double)?.view_dtype(ScalarType::Long)?
                }
                _ => x.to(ScalarType::Long)?,
            };
            reduce(op, &ExclusiveOr, &bits, &options, None)?.view_dtype(ScalarType::UInt64)
        })
    }
}

/// Takes int64.
struct ExclusiveOr;

impl Reduction for ExclusiveOr {
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)> {
        Ok((ScalarType::Long, Groups::new(op, input, options)?))
    }

    fn of_no_elements(&self) -> Option<f64> {
        None
    }

    fn derive(&self, d: &mut Derivatives<'_>, _: Reduced) {
        d.constant();
    }

    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        let (same, merge) = (|x: i64| x, |a: i64, b: i64| a ^ b);
        cpu::run(
            op,
            plan,
            Fold::<_, _, _, _, false> { identity: 0_i64, lift: same, merge, finish: same },
        )
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        GPU.run(op, plan, "ExclusiveOr", 0.0)
    }
}

#[cfg(feature = "cuda")]
pub(super) static GPU: Reducers = reducers!(HIP, BITS, ["ExclusiveOr"]);

#[cfg(feature = "cuda")]
const HIP: &str = r"
struct ExclusiveOr : Fold<ExclusiveOr, int64_t> {
  static ATEN_INLINE State identity() { return 0; }
  static ATEN_INLINE State merge(State a, State b) { return a ^ b; }
};
";
