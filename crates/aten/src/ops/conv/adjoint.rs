//! The three primitives of convolution.
//!
//! Note [Three adjoints]
//!
//! A [`Geometry`] defines a sum of products of an input, a weight and an output, which is linear in
//! each. Its derivative by any one of them is a function of the other two: [`Forward`], [`Backward`] and
//! [`WeightGradient`]. So the derivatives of each primitive are the other two, to any order.
//!
//! Two kernels serve them on each device, since [`Backward`] is a plain convolution for each [`Phase`]
//! of its stride. Their tensors always have three dimensions of space, and the groups of the weight
//! are a dimension of their own. On a GPU, the vendor's library is asked first.

use super::cpu;
use super::geometry::{Geometry, Phase, Side};
use crate::array::Array;
use crate::base::op::Op;
use crate::base::shape::Dims;
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType, Tensor};

/// A tensor to convolve, the weight, and a bias for the result.
type Inputs<'a> = (&'a Array, &'a Array, Option<&'a Array>);

/// The output, from the input. Like the others, it takes arguments that have been checked.
pub(super) struct Forward(pub(super) Geometry);

impl Primitive for Forward {
    type Inputs<'a> = Inputs<'a>;
    type Output = Array;

    fn run(&self, op: Op, (x, weight, bias): Inputs<'_>) -> Result<Array> {
        produce(op, &self.0, Side::Output, (x, weight, bias), |geometry, out, inputs| {
            let (x, weight, bias) = inputs;
            correlate(op, geometry, &spatial(out), (&spatial(x), &grouped(weight, geometry), bias))
        })
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        derive(d, self.0, false);
    }
}

/// The input, from the output. This is also the transposed convolution.
pub(super) struct Backward(pub(super) Geometry);

impl Primitive for Backward {
    type Inputs<'a> = Inputs<'a>;
    type Output = Array;

    fn run(&self, op: Op, (y, weight, bias): Inputs<'_>) -> Result<Array> {
        produce(op, &self.0, Side::Input, (y, weight, bias), |&geometry, out, inputs| {
            let (out, y, bias) = (spatial(out), spatial(inputs.0), inputs.2);
            let weight = grouped(inputs.1, &geometry).transposed(1, 2);
            let phases = geometry.axes.map(|axis| axis.phases());
            let mut axes = geometry.axes.iter().zip(&phases);
            if axes.any(|(axis, phases)| (phases.len() as i64) < axis.stride.min(axis.input)) {
                fill(op, &out, bias)?;
            }
            let run = |phases: [Phase; 3]| {
                let (mut out, mut weight) = (out.clone(), weight.clone());
                for (dim, Phase { first, first_tap, tap_step, axis }) in (0..).zip(phases) {
                    out = out.part(2 + dim, first, axis.output, geometry.axes[dim].stride);
                    weight = weight.part(3 + dim, first_tap, axis.kernel, tap_step);
                }
                let (inputs, outputs) = (geometry.outputs, geometry.inputs);
                let plain = Geometry { inputs, outputs, axes: phases.map(|p| p.axis), ..geometry };
                correlate(op, &plain, &out, (&y, &weight, bias))
            };
            for &deep in &phases[0] {
                for &down in &phases[1] {
                    phases[2].iter().try_for_each(|&across| run([deep, down, across]))?;
                }
            }
            Ok(())
        })
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        derive(d, self.0, true);
    }
}

/// The weight, from the input and the output.
struct WeightGradient(Geometry);

impl Primitive for WeightGradient {
    type Inputs<'a> = [&'a Array; 2];
    type Output = Array;

    fn run(&self, op: Op, [x, y]: Self::Inputs<'_>) -> Result<Array> {
        produce(op, &self.0, Side::Weight, (x, y, None), |geometry, out, (x, y, _)| {
            let (out, x, y) = (grouped(out, geometry), spatial(x), spatial(y));
            match out.is_cpu() {
                true => cpu::weight_gradient(op, geometry, &out, [&x, &y]),
                false => on_gpu!(op, super::gpu::weight_gradient(op, geometry, &out, [&x, &y])),
            }
        })
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let geometry = self.0;
        d.of(0, [In(1)], move |grad, [y]| apply(geometry, true, y, grad));
        d.of(1, [In(0)], move |grad, [x]| apply(geometry, false, x, grad));
    }
}

fn apply(geometry: Geometry, transposed: bool, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
    let (op, inputs) = (Op::new("backward"), (x, weight, None::<&Tensor>));
    if transposed {
        op.call(Backward(geometry), inputs)
    } else {
        op.call(Forward(geometry), inputs)
    }
}

fn derive(d: &mut Derivatives<'_>, geometry: Geometry, transposed: bool) {
    // Each factor is kept only for the gradient of the other.
    for (input, kept) in [(0, &[In(1)][..]), (1, &[In(0)]), (2, &[])] {
        d.of_several([input], kept, move |grad, kept, _| {
            let other = kept.first().copied().flatten();
            let found =
                gradients(geometry, transposed, grad, [other; 2], [0, 1, 2].map(|at| at == input));
            Ok([found?[input].take()])
        });
    }
}

/// The gradients of the three inputs. `x` is needed only for the weight's, and `weight` for that of `x`.
pub(super) fn gradients(
    geometry: Geometry,
    transposed: bool,
    grad: &Tensor,
    [x, weight]: [Option<&Tensor>; 2],
    wanted: [bool; 3],
) -> Result<[Option<Tensor>; 3]> {
    let of_x = weight.filter(|_| wanted[0]).map(|w| apply(geometry, !transposed, grad, w));
    let of_weight = x.filter(|_| wanted[1]).map(|x| {
        Op::new("backward")
            .call(WeightGradient(geometry), if transposed { [grad, x] } else { [x, grad] })
    });
    let of_bias = wanted[2].then(|| grad.sum_with(&[0, 2, 3, 4][..=geometry.rank]));
    Ok([of_x.transpose()?, of_weight.transpose()?, of_bias.transpose()?])
}

/// Makes a result, which `compute` fills from inputs that have elements, in a dtype that has kernels.
fn produce(
    op: Op,
    geometry: &Geometry,
    side: Side,
    (a, b, bias): Inputs<'_>,
    compute: impl Fn(&Geometry, &Array, Inputs<'_>) -> Result<()>,
) -> Result<Array> {
    use ScalarType::{Byte, Char, Int, Long, Short};
    let dtype = match a.dtype() {
        Byte | Char | Short | Int | Long => Long,
        dtype => {
            op.check_floating(dtype).map(|()| if a.is_cpu() { dtype.op_math() } else { dtype })?
        }
    };
    let options = a.options().with_memory_format(geometry.format);
    let result = op.empty_with(&geometry.sizes_of(side), options)?;
    if a.is_empty() || b.is_empty() || result.is_empty() {
        return fill(op, &spatial(&result), bias).and(Ok(result));
    }
    let bias = bias.map(|bias| op.contiguous(&op.cast(bias, dtype)?)).transpose()?;
    let run = |geometry: &Geometry, result: &Array, a: &Array| {
        let out = match result.dtype() == dtype {
            true => result.clone(),
            false => op.empty_with(result.sizes(), options.with_dtype(dtype))?,
        };
        let (geometry, [a, b]) = match cpu::paired(op, geometry, side, [a, b])? {
            Some(paired) => paired,
            None => (*geometry, [op.cast(a, dtype)?, op.cast(b, dtype)?]),
        };
        let (geometry, bias) = (&geometry, bias.as_ref());
        let is_done = out.is_cuda()
            && on_gpu!(op, super::library::convolve(op, geometry, (side, &out), [&a, &b], bias))?;
        if !is_done {
            compute(geometry, &out, (&a, &b, bias))?;
        }
        if result.dtype() == dtype { Ok(()) } else { op.copy(result, &out) }
    };
    let samples = cpu::samples_at_once(geometry, a);
    if matches!(side, Side::Weight) || samples >= geometry.batch {
        return run(geometry, &result, a).and(Ok(result));
    }
    for first in (0..geometry.batch).step_by(samples as usize) {
        let batch = samples.min(geometry.batch - first);
        run(
            &Geometry { batch, ..*geometry },
            &result.part(0, first, batch, 1),
            &a.part(0, first, batch, 1),
        )?;
    }
    Ok(result)
}

/// Gives each element the value that it has if it meets nothing.
pub(super) fn fill(op: Op, out: &Array, bias: Option<&Array>) -> Result<()> {
    match bias {
        Some(bias) => op.copy(&out.swap_with_last(1), bias),
        None => op.fill(out, 0.into()),
    }
}

fn correlate(op: Op, geometry: &Geometry, out: &Array, inputs: Inputs<'_>) -> Result<()> {
    let (x, weight, bias) = inputs;
    match out.is_cpu() {
        true => cpu::correlate(op, geometry, out, [x, weight], bias),
        false => on_gpu!(op, super::gpu::correlate(op, geometry, out, [x, weight], bias)),
    }
}

/// A view with three dimensions of space.
fn spatial(array: &Array) -> Array {
    let [mut sizes, mut strides] = [array.sizes(), array.strides()].map(Dims::from_slice);
    while sizes.len() < 5 {
        sizes.insert(2, 1);
        strides.insert(2, 1);
    }
    array.restride(sizes, strides, array.storage_offset())
}

/// A weight as `[groups, outputs, inputs, depth, height, width]`.
fn grouped(weight: &Array, geometry: &Geometry) -> Array {
    let weight = spatial(weight);
    let [mut sizes, mut strides] = [weight.sizes(), weight.strides()].map(Dims::from_slice);
    sizes[0] = geometry.outputs;
    sizes.insert(0, geometry.groups);
    strides.insert(0, geometry.outputs.saturating_mul(strides[0]));
    weight.restride(sizes, strides, weight.storage_offset())
}
