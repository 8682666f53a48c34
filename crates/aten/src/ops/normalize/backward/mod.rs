//! The backward passes of softmax and the normalisations.
//!
//! One kernel reads a row and its gradient, and writes the gradient of the input. A norm measures its
//! row once more there, which costs no further reading, so the forward pass keeps only its input. A
//! backward pass that is itself recorded uses the same formulas as tensor ops.

mod cpu;
#[cfg(feature = "cuda")]
pub(super) mod gpu;

use super::columns;
#[cfg(feature = "cuda")]
use super::describe::FusedGradient;
use super::rows::{Rows, Rule};
use crate::array::Array;
use crate::base::op::Op;
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Primitive};
use crate::{ReduceOptions, Result, Tensor, is_grad_enabled};

/// The gradient of the input of a softmax along `dim`, or of its logarithm, whose result is `y`.
pub(super) fn softmax(rule: Rule, dim: usize, grad: &Tensor, y: &Tensor) -> Result<Tensor> {
    let dim = dim as i64;
    if is_grad_enabled() || y.is_empty() {
        let sum = |terms: &Tensor| terms.sum_with(ReduceOptions::from(dim).with_keepdim(true));
        return match rule {
            Rule::Softmax => y * (grad - sum(&(grad * y)?)),
            _ => grad - y.exp()? * sum(grad),
        };
    }
    if columns::suits(y.array(), dim as usize) {
        return Op::new("backward").call(ColumnGradient(rule, dim as usize), [grad, y]);
    }
    let [grad, y] = [grad, y].map(|tensor| tensor.transpose(dim, -1)?.contiguous());
    let (grad, y) = (grad?, y?);
    let pass = RowGradient(Rows::new(rule, y.array().row_length()));
    Op::new("backward").call(pass, (&grad, &y, None::<&Tensor>))?.0.transpose(dim, -1)
}

/// States the derivatives of a normalisation, whose inputs are a tensor, a weight and a bias.
pub(super) fn derive(d: &mut Derivatives<'_>, rows: Rows) {
    let sizes = [1, 2].map(|input| d.sizes(input));
    d.of_several([0, 1, 2], &[In(0), In(1)], move |grad, kept, wanted| {
        let (x, weight) = (kept[0].expect("the input is never absent"), kept[1]);
        let zeros = |sizes: &[i64]| crate::zeros(sizes, grad.options()).map(Some);
        if x.is_empty() {
            return Ok([zeros(x.sizes())?, zeros(&sizes[0])?, zeros(&sizes[1])?]);
        }
        let (wide, has_affine) = (x.dtype().op_math(), wanted[1] || wanted[2]);
        let weight = weight.map(|weight| weight.to(wide)?.contiguous()).transpose()?;
        let (grad, x) = (grad.contiguous()?, x.contiguous()?);
        #[cfg(feature = "cuda")]
        if let Some(pass) = FusedGradient::new(rows, &x).filter(|_| !is_grad_enabled()) {
            let (input, normal) = Op::new("backward").call(pass, (&grad, &x, weight.as_ref()))?;
            let part = |at: usize, terms: &dyn Fn() -> Result<Tensor>| {
                let sums = || terms()?.view([-1, channels(rows)])?.sum_with(0)?.view(&sizes[at]);
                wanted[at + 1].then(sums).transpose()
            };
            return Ok([Some(input), part(0, &|| &grad * &normal)?, part(1, &|| grad.to(wide))?]);
        }
        let (input, affine) = match is_grad_enabled() {
            true => with_ops(rows, &grad.to(wide)?, &x.to(wide)?, weight.as_ref())?,
            false => with_kernels(rows, [&grad, &x], weight.as_ref(), has_affine)?,
        };
        // Each has memory of its own, which its leaf can then keep.
        let part = |at: usize| {
            let terms = affine.as_ref().filter(|_| wanted[at + 1]);
            terms.map(|terms| terms.select(1, at as i64)?.sum_with([0, 2])?.view(&sizes[at]))
        };
        Ok([Some(input), part(0).transpose()?, part(1).transpose()?])
    });
}

/// The gradient of the input, and terms for those of the weight and the bias, as `[_, 2, channels, _]`.
type Found = (Tensor, Option<Tensor>);

fn with_kernels(
    rows: Rows,
    [grad, x]: [&Tensor; 2],
    weight: Option<&Tensor>,
    has_affine: bool,
) -> Result<Found> {
    let op = Op::new("backward");
    #[cfg(feature = "cuda")]
    if has_affine
        && let Some(pass) =
            gpu::AllGradients::new(rows, [grad.array(), x.array()], weight.map(Tensor::array))
    {
        let (input, partial) = op.call(pass, (grad, x, weight))?;
        return Ok((input, Some(partial.view([-1, 2, channels(rows), rows.channel as i64])?)));
    }
    let (input, measures) = op.call(RowGradient(rows), (grad, x, weight))?;
    let Some(measures) = measures.filter(|_| has_affine) else { return Ok((input, None)) };
    if x.is_cpu() && rows.channel >= LONG_CHANNEL {
        let partial = op.call(ChannelGradients(rows), [grad, x, &measures])?;
        return Ok((input, Some(partial.transpose(1, 2)?.unsqueeze(3)?)));
    }
    let partial = op.call(AffineGradient(rows), [grad, x, &measures])?;
    Ok((input, Some(partial.view([-1, 2, channels(rows), rows.channel as i64])?)))
}

fn with_ops(rows: Rows, grad: &Tensor, x: &Tensor, weight: Option<&Tensor>) -> Result<Found> {
    let by_rows = |tensor: &Tensor| tensor.reshape([-1, rows.length as i64]);
    let by_channels = |tensor: &Tensor| tensor.reshape([-1, channels(rows), rows.channel as i64]);
    let mean = |terms: &Tensor| terms.mean_with(ReduceOptions::from(1).with_keepdim(true));
    let center = |rows_of: Tensor| match rows.rule {
        Rule::RmsNorm => Ok(rows_of),
        _ => &rows_of - mean(&rows_of),
    };
    let centered = center(by_rows(x)?)?;
    let factor = (mean(&centered.square()?)? + rows.eps)?.rsqrt()?;
    let normal = (centered * &factor)?;
    let grad = by_channels(grad)?;
    let weighted =
        by_rows(&weight.map_or(Ok(grad.clone()), |weight| &grad * weight.view([-1, 1]))?)?;
    let along = mean(&(&weighted * &normal)?)?;
    let input = (factor * (center(weighted)? - &normal * along))?.view(x.sizes())?;
    Ok((input, Some(crate::stack(&[(&grad * by_channels(&normal))?, grad], 1)?)))
}

/// The number of elements in the weight.
fn channels(rows: Rows) -> i64 {
    (rows.groups * rows.length / rows.channel) as i64
}

/// The gradient of the input, from contiguous tensors with elements: the result's gradient, a softmax's
/// result or a norm's input, and a weight in the dtype of arithmetic. A norm also gives the mean of
/// each row, and one over its deviation.
struct RowGradient(Rows);

impl Primitive for RowGradient {
    type Inputs<'a> = (&'a Array, &'a Array, Option<&'a Array>);
    type Output = (Array, Option<Array>);

    fn run(&self, op: Op, (grad, x, weight): Self::Inputs<'_>) -> Result<Self::Output> {
        let (rows, device) = (self.0, x.device());
        let out = op.empty(x.sizes(), x.dtype(), device)?;
        let is_norm = !matches!(rows.rule, Rule::Softmax | Rule::LogSoftmax);
        let count = x.numel() / rows.length as i64;
        let measures =
            op.empty(&[if is_norm { count } else { 0 }, 2], x.dtype().op_math(), device)?;
        match device.is_cpu() {
            true => cpu::rows(op, rows, [&out, &measures], [grad, x], weight),
            false => on_gpu!(op, gpu::rows(op, rows, [&out, &measures], [grad, x], weight)),
        }?;
        Ok((out, is_norm.then_some(measures)))
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // It is never recorded.
    }
}

/// [`softmax`] where [`columns::suits`] its result.
struct ColumnGradient(Rule, usize);

impl Primitive for ColumnGradient {
    type Inputs<'a> = [&'a Array; 2];
    type Output = Array;

    fn run(&self, op: Op, [grad, y]: Self::Inputs<'_>) -> Result<Array> {
        columns::apply(op, self.0, self.1, y, Some(grad))
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // It is never recorded.
    }
}

/// The fewest elements in a channel that are summed in vectors.
const LONG_CHANNEL: usize = 32;

/// On the CPU, the two sums of [`AffineGradient`] for each channel, as `[samples, channels, 2]`.
struct ChannelGradients(Rows);

impl Primitive for ChannelGradients {
    type Inputs<'a> = [&'a Array; 3];
    type Output = Array;

    fn run(&self, op: Op, inputs @ [_, x, measures]: Self::Inputs<'_>) -> Result<Array> {
        let samples = x.numel() / (self.0.groups * self.0.length) as i64;
        let out = op.empty(&[samples, channels(self.0), 2], measures.dtype(), x.device())?;
        cpu::channels(op, self.0, &out, inputs).and(Ok(out))
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // It is never recorded.
    }
}

/// The sums of the gradient times the normalized input, and of the gradient, as `[parts, 2, width]`. The
/// tensors count as matrices whose lines span the weight, and each part sums [`PART`] lines.
struct AffineGradient(Rows);

const PART: usize = 64;

impl Primitive for AffineGradient {
    type Inputs<'a> = [&'a Array; 3];
    type Output = Array;

    fn run(&self, op: Op, inputs @ [_, x, measures]: Self::Inputs<'_>) -> Result<Array> {
        let (rows, width) = (self.0, self.0.groups * self.0.length);
        let parts = (x.numel() as usize / width).div_ceil(PART);
        let out = op.empty(&[parts as i64, 2, width as i64], measures.dtype(), x.device())?;
        match out.is_cpu() {
            true => cpu::affine(op, rows, &out, inputs),
            false => on_gpu!(op, gpu::affine(op, rows, &out, inputs)),
        }?;
        Ok(out)
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // It is never recorded.
    }
}
