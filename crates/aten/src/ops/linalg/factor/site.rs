//! Where the factorisations run, and in which dtype. See Note [Factorisations].

use crate::ScalarType::{ComplexDouble, ComplexFloat, Double, Float, Int};
#[cfg(feature = "cuda")]
use crate::base::op::During;
use crate::base::op::{Op, ensure};
use crate::tensor::Precision::Full;
use crate::{Device, Result, Tensor};

/// Runs `body` as the composite `name`, on double-precision copies of the inputs on the CPU. Its results
/// get the inputs' device, and their precision unless they are integers.
///
/// A vendor's solver would be chosen here, by leaving the tensors as they are for `Routine::run`.
#[track_caller]
pub(super) fn hosted<const N: usize, const M: usize>(
    name: &'static str,
    inputs: [&Tensor; N],
    body: impl FnOnce(Op, [&Tensor; N]) -> Result<[Tensor; M]>,
) -> Result<[Tensor; M]> {
    let op = Op::new(name);
    let (site, inputs) = Site::enter(op, &inputs)?;
    op.composite(|| {
        let mut results = body(op, std::array::from_fn(|at| &inputs[at]))?;
        site.leave(&mut results).and(Ok(results))
    })
}

/// The result of [`hosted`], where there is one.
pub(super) fn only([result]: [Tensor; 1]) -> Tensor {
    result
}

/// `pivots` on the CPU. They must suit the sizes and the device of `factors`.
pub(super) fn hosted_pivots(op: Op, pivots: &Tensor, factors: &Tensor) -> Result<Tensor> {
    let (batch, rows, columns) = super::matrices(op, factors)?;
    let (dtype, given, sizes) =
        (pivots.dtype(), pivots.sizes(), [batch, &[rows.min(columns)]].concat());
    op.check_same_device(factors.array(), pivots.array())?;
    ensure!(op, dtype == Int, Dtype, "expected int32 pivots, got {dtype}");
    ensure!(op, given == sizes, Shape, "expected pivots of sizes {sizes:?}, got {given:?}");
    pivots.to(Device::CPU)
}

/// What the caller's tensors are like.
struct Site {
    device: Device,
    is_single: bool,
}

impl Site {
    fn enter(op: Op, inputs: &[&Tensor]) -> Result<(Self, Vec<Tensor>)> {
        let inputs = inputs.iter().map(|input| Full.cast(op, input)).collect::<Result<Vec<_>>>()?;
        let (dtype, device) = (inputs[0].dtype(), inputs[0].device());
        let wide = match dtype {
            Float | Double => Double,
            ComplexFloat | ComplexDouble => ComplexDouble,
            _ => return Err(op.unsupported(dtype)),
        };
        for input in &inputs {
            op.check_same_dtype(inputs[0].array(), input.array())?;
            op.check_same_device(inputs[0].array(), input.array())?;
        }
        #[cfg(feature = "cuda")]
        if device.is_cuda() {
            let captures = op.launcher(device)?.stream().is_capturing().during(op)?;
            ensure!(op, !captures, Capture, "it runs on the host, so it cannot be captured");
        }
        let moved = || inputs.iter().map(|input| input.to(Device::CPU)?.to(wide)).collect();
        Ok((Self { device, is_single: dtype != wide }, op.composite(moved)?))
    }

    fn leave(&self, results: &mut [Tensor]) -> Result<()> {
        for result in results {
            let dtype = match result.dtype() {
                Double if self.is_single => Float,
                ComplexDouble if self.is_single => ComplexFloat,
                dtype => dtype,
            };
            *result = result.to(dtype)?.to(self.device)?;
        }
        Ok(())
    }
}
