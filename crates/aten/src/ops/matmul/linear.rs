//! linear, with the steps that usually follow it.

use super::product::{Multiply, Sizes};
use crate::array::Array;
use crate::base::op::{Op, composite, ensure};
use crate::tensor::Precision::Lower;
use crate::tensor::{Derivatives, Primitive};
use crate::{Activation, GeluApproximation, Result, Tensor};

/// The optional arguments of [`Tensor::linear_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct LinearOptions<'a> {
    bias: Option<&'a Tensor>,
    activation: Option<Activation>,
    residual: Option<&'a Tensor>,
}

impl<'a> LinearOptions<'a> {
    /// The product alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `bias`, which is broadcast, before the product is rounded.
    #[must_use]
    pub fn with_bias(mut self, bias: impl Into<Option<&'a Tensor>>) -> Self {
        self.bias = bias.into();
        self
    }

    /// Applies `activation` after the bias. The tensors must be floating-point.
    #[must_use]
    pub fn with_activation(mut self, activation: impl Into<Option<Activation>>) -> Self {
        self.activation = activation.into();
        self
    }

    /// Adds `residual`, which is broadcast, after the activation.
    #[must_use]
    pub fn with_residual(mut self, residual: impl Into<Option<&'a Tensor>>) -> Self {
        self.residual = residual.into();
        self
    }
}

impl Tensor {
    /// `self @ weight.t()`, for a weight of sizes `[outputs, inputs]` or `[inputs]`.
    #[track_caller]
    pub fn linear(&self, weight: &Tensor) -> Result<Tensor> {
        self.linear_with(weight, LinearOptions::new())
    }

    /// `activation(self @ weight.t() + bias) + residual`, rounded as the separate ops would round
    /// it. With one row of input, as in decoding, a GPU does all of it in one launch.
    ///
    /// ```
    /// use aten::{Activation, LinearOptions, ScalarType, Tensor};
    ///
    /// let x = aten::ones([1, 2], ScalarType::Float)?;
    /// let weight = aten::ones([2, 2], ScalarType::Float)?;
    /// let bias = Tensor::from_slice(&[-5.0_f32, 5.0], [2])?;
    /// let options = LinearOptions::new().with_bias(&bias).with_activation(Activation::Relu);
    /// assert_eq!(x.linear_with(&weight, options.with_residual(&x))?.to_vec::<f32>()?, [1.0, 8.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn linear_with<'a>(
        &self,
        weight: &Tensor,
        options: impl Into<LinearOptions<'a>>,
    ) -> Result<Tensor> {
        let (op, options) = (Op::new("linear"), options.into());
        let (x, weight) = (Lower.cast(op, self)?, Lower.cast(op, weight)?);
        let bias = Lower.cast_any(op, options.bias)?;
        // Under autocast, the sum is promoted to the residual's dtype.
        let wide = options.residual.filter(|residual| Lower.dtype_for(residual).is_some());
        let residual = options.residual.filter(|_| wide.is_none());
        let options = LinearOptions { bias: bias.as_deref(), residual, ..options };
        op.composite(|| {
            let y = linear(op, None, [&x, &weight], options)?;
            wide.map_or(Ok(y.clone()), |residual| y + residual)
        })
    }

    /// [`linear_with`](Self::linear_with) into `out`, as for [`matmul_out`](Self::matmul_out).
    #[track_caller]
    pub fn linear_out<'o, 'a>(
        &self,
        weight: &Tensor,
        options: impl Into<LinearOptions<'a>>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        composite("linear_out", |op| linear(op, Some(out), [self, weight], options.into()))
            .and(Ok(out))
    }
}

fn linear(
    op: Op,
    out: Option<&Tensor>,
    [x, weight]: [&Tensor; 2],
    options: LinearOptions<'_>,
) -> Result<Tensor> {
    let (input, sizes) = (x.sizes(), weight.sizes());
    ensure!(
        op,
        matches!(sizes.len(), 1 | 2) && input.last() == sizes.last(),
        Shape,
        "an input of sizes {input:?} does not fit a weight of sizes {sizes:?}"
    );
    let (LinearOptions { bias, activation, residual }, matrix) = (options, weight.t()?);
    if activation.is_none() && residual.is_none() {
        if out.is_none() && overlooks_dtypes(x, weight, bias) {
            op.check_same_device(x.array(), weight.array())?;
            let y = crate::empty([&input[..input.len() - 1], &[0]].concat(), weight.options())?;
            return bias.map_or(Ok(&y), |bias| y.add_(bias)).cloned();
        }
        return op.call_into(Multiply::PLAIN, out, (x, &matrix, bias));
    }
    if activation.is_some() {
        op.check_floating(x.dtype())?;
    }

    let is_recorded = [x, weight].into_iter().chain(bias).chain(residual).any(Tensor::is_tracked);
    let inputs = ([x, &matrix], [bias, residual]);
    let y = match op.call(OneLaunch { activation, only_checks: is_recorded }, inputs)? {
        Some(y) => y,
        None => {
            let y = op.call_into(Multiply::PLAIN, None, (x, &matrix, bias))?;
            // A backward pass needs the values before the activation, or those after it.
            let next = if is_recorded { crate::empty(y.sizes(), y.options())? } else { y.clone() };
            let y = match activation {
                Some(Activation::Relu) => y.relu_out(&next)?,
                Some(Activation::Gelu) => y.gelu_out(&next)?,
                Some(Activation::GeluTanh) => y.gelu_with_out(GeluApproximation::Tanh, &next)?,
                Some(Activation::Silu) => y.silu_out(&next)?,
                None => &y,
            };
            match residual {
                Some(residual) if is_recorded => y.add(residual)?,
                Some(residual) => y.add_(residual)?.clone(),
                None => y.clone(),
            }
        }
    };
    // `out` may be the residual, so it is written last.
    let Some(out) = out else { return Ok(y) };
    op.check_result(out.array(), (y.sizes(), y.dtype(), y.device()))?;
    out.copy_(&y).cloned()
}

/// Whether PyTorch gives an empty result of the weight's dtype, though the input has another. It does
/// where the weight has no rows and the input is a batch that it cannot view as one matrix.
fn overlooks_dtypes(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> bool {
    let (sizes, strides) = (x.sizes(), x.strides());
    let breaks_at = |dim: usize| strides[dim - 1] != strides[dim].saturating_mul(sizes[dim]);
    x.dtype() != weight.dtype()
        && (matches!(weight.sizes(), [0, _]) && !x.is_empty())
        && (1..x.rank() - 1).any(breaks_at)
        && (bias.is_none() || !x.is_contiguous())
}

/// `activation(a @ b + bias) + residual`, if a GPU can do that in one launch. Otherwise it only checks
/// the arguments.
struct OneLaunch {
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    activation: Option<Activation>,
    only_checks: bool,
}

impl Primitive for OneLaunch {
    type Inputs<'a> = ([&'a Array; 2], [Option<&'a Array>; 2]);
    type Output = Option<Array>;

    fn run(&self, op: Op, ([a, b], added): Self::Inputs<'_>) -> Result<Option<Array>> {
        let sizes = Sizes::of(op, a, b, &added)?;
        let is_vector = |array: &Array| array.numel() == sizes.terms;
        let has_work = !a.is_empty() && !b.is_empty();
        if self.only_checks || !(a.is_cuda() && has_work && (is_vector(a) || is_vector(b))) {
            return Ok(None);
        }
        on_gpu!(op, {
            let out = op.empty(&sizes.result, a.dtype(), a.device())?;
            let product = sizes.product(op, &out, [a, b], Multiply::PLAIN, added[0])?;
            Ok(super::gpu::try_fused(op, &product, &sizes.result, added, self.activation)?
                .then_some(out))
        })
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // Where `linear` is recorded, this has no result.
    }
}
