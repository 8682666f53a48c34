//! The overloads through which a traced backward pass gets what its forward pass saved. Our own backward
//! passes measure their inputs again, so these are formulas of plain ops.

use aten::{Error, ErrorKind, ReduceOptions, Result, Tensor, VarOptions};

fn check(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::Shape, message())) }
}

/// Both in the dtype of arithmetic, if `grad` can be the gradient of `like`.
fn widened(grad: &Tensor, like: &Tensor) -> Result<[Tensor; 2]> {
    let (got, sizes, dtype) = (grad.sizes(), like.sizes(), like.dtype());
    check(got == sizes, || format!("expected a gradient of sizes {sizes:?}, got {got:?}"))?;
    if !dtype.is_floating_point() {
        return Err(Error::new(ErrorKind::Dtype, format!("not implemented for {dtype} tensors")));
    }
    Ok([grad.to(dtype.op_math())?, like.to(dtype.op_math())?])
}

pub(super) fn softmax_gradient(
    grad: &Tensor,
    y: &Tensor,
    dim: i64,
    is_log: bool,
) -> Result<Tensor> {
    let [grad, y] = widened(grad, y)?;
    let sum = |terms: &Tensor| terms.sum_with(ReduceOptions::from(dim).with_keepdim(true));
    if is_log { &grad - y.exp()? * sum(&grad) } else { &y * (&grad - sum(&(&grad * &y)?)) }
}

pub(super) fn batch_gradients(
    [grad, x]: [&Tensor; 2],
    weight: Option<&Tensor>,
    statistics: [Option<&Tensor>; 2],
    (training, eps): (bool, f64),
    wanted: [bool; 3],
) -> Result<[Option<Tensor>; 3]> {
    let [Some(mean), Some(spread)] = statistics else {
        let message =
            format!("the {} statistics are missing", if training { "saved" } else { "running" });
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    };
    let rstd = match training {
        true => spread.clone(),
        false => (spread.to(spread.dtype().op_math())? + eps)?.rsqrt()?,
    };
    let (channels, rest) = (x.size(1)?, x.sizes().iter().skip(2).product());
    let norm = Norm {
        x,
        view: [x.size(0)?, channels, 1, rest],
        measured: if training { &[0, 2, 3] } else { &[] },
        statistics: ([1, channels, 1, 1], vec![channels]),
        parameters: ([1, channels, 1, 1], vec![channels]),
    };
    norm.gradients(grad, [mean, &rstd], weight, wanted)
}

/// A normalisation of `x`, which is seen as having four dimensions.
pub(super) struct Norm<'a> {
    x: &'a Tensor,
    view: [i64; 4],
    /// The dimensions that a mean is over, or none if it is a constant.
    measured: &'static [i64],
    /// Their sizes within the view, and as ATen has them.
    statistics: ([i64; 4], Vec<i64>),
    parameters: ([i64; 4], Vec<i64>),
}

impl<'a> Norm<'a> {
    pub(super) fn layer(x: &'a Tensor, shape: &[i64]) -> Result<Self> {
        let sizes = x.sizes();
        check(!shape.is_empty() && sizes.ends_with(shape), || {
            format!("the normalized shape {shape:?} is not the last one or more of sizes {sizes:?}")
        })?;
        let outer = &sizes[..sizes.len() - shape.len()];
        let (rows, length) = (outer.iter().product(), shape.iter().product());
        Ok(Self {
            x,
            view: [rows, 1, length, 1],
            measured: &[2, 3],
            statistics: ([rows, 1, 1, 1], [outer, &vec![1; shape.len()]].concat()),
            parameters: ([1, 1, length, 1], shape.to_vec()),
        })
    }

    pub(super) fn group(
        x: &'a Tensor,
        given @ [n, c, rest]: [i64; 3],
        groups: i64,
    ) -> Result<Self> {
        let sizes = x.sizes();
        let fits = sizes.starts_with(&[n, c]) && sizes[2..].iter().product::<i64>() == rest;
        check(fits && groups > 0 && c % groups == 0, || {
            format!("sizes {sizes:?} are not {given:?} in {groups} equal groups")
        })?;
        Ok(Self {
            x,
            view: [n, groups, c / groups, rest],
            measured: &[2, 3],
            statistics: ([n, groups, 1, 1], vec![n, groups]),
            parameters: ([1, groups, c / groups, 1], vec![c]),
        })
    }

    fn along(&self) -> ReduceOptions {
        ReduceOptions::from(self.measured).with_keepdim(true)
    }

    fn moments(&self, x: &Tensor) -> Result<[Tensor; 2]> {
        let biased = VarOptions::from(self.along()).with_correction(0.0);
        Ok([x.mean_with(self.along())?, x.var_with(biased)?])
    }

    /// The result `y`, the means, and one over the deviations, in the dtype of the parameters.
    pub(super) fn with_statistics(
        &self,
        y: Tensor,
        parameter: Option<&Tensor>,
        eps: f64,
    ) -> Result<[Tensor; 3]> {
        let x = self.x.detach().to(self.x.dtype().op_math())?.reshape(self.view)?;
        let ([mean, variance], dtype) = (self.moments(&x)?, parameter.unwrap_or(&y).dtype());
        let finish = |each: Tensor| each.to(dtype)?.reshape(&self.statistics.1);
        Ok([y, finish(mean)?, finish((variance + eps)?.rsqrt()?)?])
    }

    /// Those of the input, the weight and the bias.
    pub(super) fn gradients(
        &self,
        grad: &Tensor,
        statistics: [&Tensor; 2],
        weight: Option<&Tensor>,
        wanted: [bool; 3],
    ) -> Result<[Option<Tensor>; 3]> {
        let [grad, x] = widened(grad, self.x)?.map(|tensor| tensor.reshape(self.view));
        let (grad, x) = (grad?, x?);
        let [mean, rstd] =
            statistics.map(|each| each.detach().to(x.dtype())?.reshape(self.statistics.0));
        let (mut mean, mut rstd) = (mean?, rstd?);
        let is_measured = !self.measured.is_empty();
        if is_measured && x.requires_grad() {
            // These zeros give the saved statistics their derivatives by the input.
            let [of_mean, of_variance] = self.moments(&x)?.map(|moment| &moment - moment.detach());
            (mean, rstd) = ((mean + of_mean)?, (rstd.pow(-2)? + of_variance)?.rsqrt()?);
        }
        let normal = ((&x - mean)? * &rstd)?;
        let of_input = || {
            let mut across =
                weight.map_or(Ok(grad.clone()), |w| &grad * w.reshape(self.parameters.0))?;
            if is_measured {
                let along = (&across * &normal)?.mean_with(self.along());
                across = ((&across - across.mean_with(self.along()))? - &normal * along)?;
            }
            (across * &rstd)?.to(self.x.dtype())?.reshape(self.x.sizes())
        };
        let dtype = weight.unwrap_or(self.x).dtype();
        let total = |terms: &Tensor| {
            terms.sum_to_size(self.parameters.0)?.to(dtype)?.reshape(&self.parameters.1)
        };
        Ok([
            wanted[0].then(of_input).transpose()?,
            wanted[1].then(|| total(&(&grad * &normal)?)).transpose()?,
            wanted[2].then(|| total(&grad)).transpose()?,
        ])
    }
}
