//! The dtype that the factorisations compute in. See Note [Factorisations].

use crate::ScalarType::{ComplexDouble, ComplexFloat, Double, Float, Int};
use crate::base::op::{Op, ensure};
use crate::tensor::Precision::Full;
use crate::{Result, Tensor};

/// Runs `body` as the composite `name`, on the inputs in double precision. Its results get the inputs'
/// precision unless they are integers.
#[track_caller]
pub(super) fn widened<const N: usize, const M: usize>(
    name: &'static str,
    inputs: [&Tensor; N],
    body: impl FnOnce(Op, [&Tensor; N]) -> Result<[Tensor; M]>,
) -> Result<[Tensor; M]> {
    let op = Op::new(name);
    let (inputs, was_single) = widen(op, &inputs)?;
    op.composite(|| {
        let mut results = body(op, std::array::from_fn(|at| &inputs[at]))?;
        if was_single {
            narrow(&mut results)?;
        }
        Ok(results)
    })
}

/// The result of [`widened`], where there is one.
pub(super) fn only([result]: [Tensor; 1]) -> Tensor {
    result
}

/// `pivots`, which must suit the sizes and the device of `factors`.
pub(super) fn checked_pivots(op: Op, pivots: &Tensor, factors: &Tensor) -> Result<Tensor> {
    let (batch, rows, columns) = super::matrices(op, factors)?;
    let (dtype, given, sizes) =
        (pivots.dtype(), pivots.sizes(), [batch, &[rows.min(columns)]].concat());
    op.check_same_device(factors.array(), pivots.array())?;
    ensure!(op, dtype == Int, Dtype, "expected int32 pivots, got {dtype}");
    ensure!(op, given == sizes, Shape, "expected pivots of sizes {sizes:?}, got {given:?}");
    Ok(pivots.clone())
}

fn widen(op: Op, inputs: &[&Tensor]) -> Result<(Vec<Tensor>, bool)> {
    let inputs = inputs.iter().map(|input| Full.cast(op, input)).collect::<Result<Vec<_>>>()?;
    let dtype = inputs[0].dtype();
    let wide = match dtype {
        Float | Double => Double,
        ComplexFloat | ComplexDouble => ComplexDouble,
        _ => return Err(op.unsupported(dtype)),
    };
    for input in &inputs {
        op.check_same_dtype(inputs[0].array(), input.array())?;
        op.check_same_device(inputs[0].array(), input.array())?;
    }
    Ok((op.composite(|| inputs.iter().map(|input| input.to(wide)).collect())?, dtype != wide))
}

fn narrow(results: &mut [Tensor]) -> Result<()> {
    for result in results {
        *result = result.to(match result.dtype() {
            Double => Float,
            ComplexDouble => ComplexFloat,
            dtype => dtype,
        })?;
    }
    Ok(())
}
