//! The maximum and the average of each window, and their gradients.

#[cfg(feature = "cuda")]
use super::gpu;
use super::{cpu, positions, windows::Windows};
use crate::array::Array;
use crate::base::op::Op;
use crate::tensor::Keep::{In, Output};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType};

/// The dtype of a result. The kernels write no narrow integers, and those that add on the CPU no narrow floats.
fn computed(array: &Array) -> ScalarType {
    match array.dtype() {
        dtype if dtype.is_integral() => ScalarType::Long,
        dtype if array.is_cpu() => dtype.op_math(),
        dtype => dtype,
    }
}

/// What a kernel reads. A pool widens floats as it goes, and a gradient does not.
fn operand(op: Op, windows: &Windows, array: &Array, is_gradient: bool) -> Result<Array> {
    let widens = !is_gradient && array.dtype().is_floating_point();
    windows.pack(op, array, if widens { array.dtype() } else { computed(array) })
}

/// The greatest element of each window, and if asked, its position in its plane. A gradient needs those.
pub(super) struct Max {
    pub(super) windows: Windows,
    pub(super) with_indices: bool,
}

impl Primitive for Max {
    type Inputs<'a> = &'a Array;
    type Output = (Array, Option<Array>);

    fn run(&self, op: Op, input: &Array) -> Result<Self::Output> {
        let windows = &self.windows;
        let (x, sizes) = (operand(op, windows, input, false)?, windows.output_sizes());
        let dtype = if self.with_indices { x.dtype() } else { computed(input) };
        let out = windows.empty(op, &sizes, x.options().with_dtype(dtype))?;
        let long = x.options().with_dtype(ScalarType::Long);
        let indices = self.with_indices.then(|| windows.empty(op, &sizes, long)).transpose()?;
        match &indices {
            _ if out.is_empty() => Ok(()),
            Some(indices) if x.is_cpu() => positions::max(op, windows, [&out, indices], &x),
            None if x.is_cpu() => cpu::max(op, windows, &out, &x),
            _ => on_gpu!(op, gpu::max(op, windows, &out, indices.as_ref(), &x)),
        }?;
        Ok((op.cast(&out, input.dtype())?, indices))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let windows = self.windows;
        d.of(0, [Output(1)], move |grad, [indices]| {
            Op::new("backward").call(MaxGradient(windows), (grad, indices, None::<&crate::Tensor>))
        });
    }
}

/// The gradient of the input of [`Max`], from that of its result and its indices. That input may come
/// last, for the sake of its history.
pub(super) struct MaxGradient(pub(super) Windows);

impl Primitive for MaxGradient {
    type Inputs<'a> = (&'a Array, &'a Array, Option<&'a Array>);
    type Output = Array;

    fn run(&self, op: Op, (given, indices, _): Self::Inputs<'_>) -> Result<Array> {
        let windows = &self.0;
        let grad = operand(op, windows, given, true)?;
        let indices = windows.pack(op, indices, ScalarType::Long)?;
        let out = windows.empty(op, &windows.input_sizes(), grad.options())?;
        match grad.is_cpu() {
            _ if grad.is_empty() => op.fill(&out, 0.into()),
            true => cpu::max_gradient(op, windows, &out, &grad, &indices),
            false => on_gpu!(op, gpu::max_gradient(op, windows, &out, &grad, &indices)),
        }?;
        op.cast(&out, given.dtype())
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let first = -(self.0.dims as i64);
        d.of(0, [In(1)], move |grad, [indices]| {
            grad.flatten(first, -1)?.gather(-1, &indices.flatten(first, -1)?)?.view(indices.sizes())
        });
        d.zero(2);
    }
}

/// The average of each window. That is a linear map, and its transpose is its gradient.
#[derive(Clone, Copy)]
pub(super) struct Average {
    pub(super) windows: Windows,
    pub(super) transposed: bool,
}

impl Primitive for Average {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: &Array) -> Result<Array> {
        let Self { ref windows, transposed } = *self;
        let x = operand(op, windows, input, transposed)?;
        let sizes = if transposed { windows.input_sizes() } else { windows.output_sizes() };
        let out = windows.empty(op, &sizes, x.options().with_dtype(computed(input)))?;
        match x.is_cpu() {
            _ if x.is_empty() || out.is_empty() => op.fill(&out, 0.into()),
            true if transposed => cpu::average_gradient(op, windows, &out, &x),
            true => cpu::average(op, windows, &out, &x),
            false => on_gpu!(op, gpu::average(op, windows, transposed, &out, &x)),
        }?;
        op.cast(&out, input.dtype())
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let transpose = Self { transposed: !self.transposed, ..*self };
        d.of(0, [], move |grad, []| Op::new("backward").call(transpose, grad));
    }
}
