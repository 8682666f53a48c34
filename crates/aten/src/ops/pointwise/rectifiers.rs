//! The rectifiers that let something of a negative element through.

use super::methods::methods;
use super::options::methods_with;
use super::slopes::number;
use crate::base::op::{Op, composite, ensure};
use crate::base::options::options;
use crate::cpu::math::{exp, expm1};
use crate::iter::{Function, Signature, cheap_floats, floats};
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, Input, Precision};
use crate::{Generator, RandomOptions, Result, ScalarType, Tensor, r#where};

static LEAKY_RELU: Elementwise = Function::new("leaky_relu", Signature::Arithmetic)
    .on_cpu(cheap_floats!(|x: T, [slope]: [T; 1]| if x > 0.0 { x } else { x * slope }))
    .on_gpu("(M x, M slope) { return x > 0 ? x : x * slope; }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [x, slope]| LEAKY_RELU_BACKWARD.of_with([grad, x], [slope]));
    });

static LEAKY_RELU_BACKWARD: Elementwise =
    Function::new("leaky_relu_backward", Signature::Arithmetic)
        .on_cpu(floats!(|grad: T, x: T, [slope]: [T; 1]| if x > 0.0 { grad } else { grad * slope }))
        .on_gpu("(M grad, M x, M slope) { return x > 0 ? grad : grad * slope; }")
        .with_derivatives(|d| {
            d.of(0, [In(1), In(2)], |grad, [x, slope]| {
                LEAKY_RELU_BACKWARD.of_with([grad, x], [slope])
            });
            d.zero(1);
        });

static PRELU: Elementwise = Function::new("prelu", Signature::Arithmetic)
    .on_cpu(floats!(|x: T, slope: T| if x > 0.0 { x } else { x * slope }))
    .on_gpu("(M x, M slope) { return x > 0 ? x : x * slope; }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [x, slope]| r#where(&x.gt(0)?, grad, grad * slope));
        d.of(1, [In(0)], |grad, [x]| r#where(&x.gt(0)?, 0, grad * x));
    });

/// `slope` is a number. It is an input because a function has only two parameters.
static ELU: Elementwise = Function::new("elu", Signature::Arithmetic)
    .on_cpu(floats!(|x: T, slope: T, [depth, rate]: [T; 2]| {
        if x <= 0.0 { depth * expm1(x * rate) } else { x * slope }
    }))
    .on_gpu("(M x, M slope, M depth, M rate) { return x <= 0 ? depth * ::expm1(x * rate) : x * slope; }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1), In(2), In(3)], |grad, [x, numbers @ ..]| {
            elu_backward(grad, x, numbers)
        });
    });

static ELU_BACKWARD: Elementwise = Function::new("elu_backward", Signature::Arithmetic)
    .on_cpu(floats!(|grad: T, x: T, slope: T, [depth, rate]: [T; 2]| {
        grad * if x <= 0.0 { depth * rate * exp(x * rate) } else { slope }
    }))
    .on_gpu(
        "(M grad, M x, M slope, M depth, M rate) {
            return grad * (x <= 0 ? depth * rate * ::exp(x * rate) : slope);
        }",
    )
    .with_derivatives(|d| {
        let kept = [In(1), In(2), In(3), In(4)];
        d.of(0, kept, |grad, [x, numbers @ ..]| elu_backward(grad, x, numbers));
        d.of(1, [In(0), In(1), In(2), In(3), In(4)], |grad, [first, x, numbers @ ..]| {
            let bend = elu_backward(&(grad * first)?, x, numbers)? * number(numbers[2])?;
            r#where(&x.lt(0)?, bend, 0)
        });
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] =
    &[&LEAKY_RELU, &LEAKY_RELU_BACKWARD, &PRELU, &ELU, &ELU_BACKWARD];

fn elu_backward(grad: &Tensor, x: &Tensor, [slope, depth, rate]: [&Tensor; 3]) -> Result<Tensor> {
    let inputs = [grad.input(), x.input(), Input::Scalar(number(slope)?)];
    ELU_BACKWARD.call_with(Op::new("backward"), None, inputs, &[number(depth)?, number(rate)?])
}

options! {
    /// The optional arguments of [`Tensor::leaky_relu_with`]. The slope converts to it.
    LeakyReluOptions {
        /// Sets the factor of negative elements, in place of 0.01.
        with_negative_slope(f64) => negative_slope: f64 = 0.01,
    }
    from f64 => with_negative_slope
}

options! {
    /// The optional arguments of [`Tensor::elu_with`], which are all 1 unless they are set. A number
    /// converts to it, as `alpha`.
    EluOptions {
        /// Multiplies the results of negative elements.
        with_alpha(f64) => alpha: f64 = 1.0,
        /// Multiplies all results.
        with_scale(f64) => scale: f64 = 1.0,
        /// Multiplies negative elements before their exponential is taken.
        with_input_scale(f64) => input_scale: f64 = 1.0,
    }
    from f64 => with_alpha
}

options! {
    /// The optional arguments of [`Tensor::celu_with`]. A number converts to it, as `alpha`.
    CeluOptions {
        /// Sets how far below zero the results reach, in place of 1. It cannot be zero.
        with_alpha(f64) => alpha: f64 = 1.0,
    }
    from f64 => with_alpha
}

methods_with! {
    /// Each floating-point element, or a hundredth of it if it is negative.
    leaky_relu [leaky_relu_] [leaky_relu_out],
    /// [`leaky_relu`](Self::leaky_relu) with another slope.
    ///
    /// ```
    /// let x = aten::tensor([-2.0, 3.0], aten::ScalarType::Float)?;
    /// assert_eq!(x.leaky_relu_with(0.25)?.to_vec::<f32>()?, [-0.5, 3.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    leaky_relu_with [leaky_relu_with_] [leaky_relu_with_out] => LeakyReluOptions::apply;
    /// Each floating-point element `x`, or `exp(x) - 1` if it is negative.
    elu [elu_] [elu_out],
    /// [`elu`](Self::elu) with optional arguments.
    elu_with [elu_with_] [elu_with_out] => EluOptions::apply;
    /// [`celu_with`](Self::celu_with) an `alpha` of 1, which is [`elu`](Self::elu).
    celu [celu_] [celu_out],
    /// Each floating-point element `x`, or `alpha * (exp(x / alpha) - 1)` if it is negative. The
    /// slope at zero is 1 from both sides.
    celu_with [celu_with_] [celu_with_out] => CeluOptions::apply;
}

methods! {
    /// [`elu`](Self::elu) with the factors that keep a mean of 0 and a variance of 1.
    selu() [selu_] [selu_out] => SELU.map;
}

const SELU: EluOptions =
    EluOptions { alpha: 1.673_263_242_354_377_2, scale: 1.050_700_987_355_480_5, input_scale: 1.0 };

impl LeakyReluOptions {
    fn apply(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        LEAKY_RELU.call_with(op, out, [x.input()], &[self.negative_slope.into()])
    }
}

impl EluOptions {
    fn apply(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        self.map(op, out, [x.input()])
    }

    fn map(self, op: Op, out: Option<&Tensor>, [x]: [Input<'_>; 1]) -> Result<Tensor> {
        op.check_floating(x.dtype())?;
        let parameters = [(self.alpha * self.scale).into(), self.input_scale.into()];
        ELU.call_with(op, out, [x, Input::Scalar(self.scale.into())], &parameters)
    }
}

impl CeluOptions {
    fn apply(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        ensure!(op, self.alpha != 0.0, InvalidArgument, "alpha cannot be zero");
        EluOptions::from(self.alpha).with_input_scale(self.alpha.recip()).apply(op, out, x)
    }
}

/// The optional arguments of [`Tensor::rrelu_with`].
#[derive(Clone, Copy, Debug)]
pub struct RreluOptions<'a> {
    lower: f64,
    upper: f64,
    train: bool,
    generator: Option<&'a Generator>,
}

impl<'a> RreluOptions<'a> {
    /// Slopes from 1/8 to 1/3, outside training.
    pub fn new() -> Self {
        Self { lower: 1.0 / 8.0, upper: 1.0 / 3.0, train: false, generator: None }
    }

    /// Sets the least slope.
    #[must_use]
    pub fn with_lower(mut self, lower: f64) -> Self {
        self.lower = lower;
        self
    }

    /// Sets the greatest slope.
    #[must_use]
    pub fn with_upper(mut self, upper: f64) -> Self {
        self.upper = upper;
        self
    }

    /// In training, each element draws a slope of its own. Otherwise all have the middle one.
    #[must_use]
    #[doc(alias = "training")]
    pub fn with_train(mut self, train: bool) -> Self {
        self.train = train;
        self
    }

    /// See [`RandomOptions::with_generator`].
    #[must_use]
    pub fn with_generator(mut self, generator: impl Into<Option<&'a Generator>>) -> Self {
        self.generator = generator.into();
        self
    }

    /// A slope for each element. PyTorch's CPU draws them in float64, and only for the elements
    /// that use them.
    fn draw(self, x: &Tensor) -> Result<Tensor> {
        let uniform = |sizes: &[i64], dtype: ScalarType| {
            let random = RandomOptions::new().with_generator(self.generator);
            let slopes = crate::empty(sizes, (x.device(), dtype))?;
            slopes.uniform_with_(self.lower, self.upper, random)?.to(x.dtype())
        };
        if self.generator.map_or(Ok(x.device()), Generator::device)?.is_cuda() || x.is_cuda() {
            return uniform(x.sizes(), x.dtype());
        }
        let places = x.le(0)?.reshape([-1])?.nonzero()?.squeeze(1)?;
        let drawn = uniform(places.sizes(), ScalarType::Double)?;
        let slopes = crate::ones([x.numel()], (x.device(), x.dtype()))?;
        slopes.index_copy_(0, &places, &drawn)?.view(x.sizes())
    }
}

impl Default for RreluOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl Tensor {
    /// [`leaky_relu`](Self::leaky_relu) with slopes that can be trained. `weight` has this tensor's
    /// dtype, and either one element or one for each channel, which is dimension 1.
    #[track_caller]
    pub fn prelu(&self, weight: &Tensor) -> Result<Tensor> {
        let op = Op::new("prelu");
        let (x, weight) = (Precision::Lower.cast(op, self)?, Precision::Lower.cast(op, weight)?);
        let (dtype, given) = (x.dtype(), weight.dtype());
        ensure!(op, given == dtype, Dtype, "expected a {dtype} weight, got {given}");
        let (count, channels) = (weight.numel(), x.sizes().get(1).copied().unwrap_or(1));
        ensure!(
            op,
            weight.rank() <= 1 && (count == 1 || count == channels),
            Shape,
            "expected one weight, or a vector with one for each channel of {:?}, got sizes {:?}",
            x.sizes(),
            weight.sizes()
        );
        let sizes = Vec::from_iter((0..x.rank()).map(|dim| if dim == 1 { count } else { 1 }));
        op.composite(|| PRELU.of([&x, &weight.reshape(sizes)?]))
    }

    /// The randomised leaky rectifier as it is outside training, with a slope of 11/48.
    #[track_caller]
    pub fn rrelu(&self) -> Result<Tensor> {
        self.rrelu_with(RreluOptions::new())
    }

    /// [`leaky_relu`](Self::leaky_relu) with slopes that are drawn from a uniform distribution.
    #[track_caller]
    pub fn rrelu_with<'a>(&self, options: impl Into<RreluOptions<'a>>) -> Result<Tensor> {
        let options @ RreluOptions { lower, upper, .. } = options.into();
        composite("rrelu", |op| {
            ensure!(
                op,
                lower <= upper,
                InvalidArgument,
                "slopes cannot be from {lower} to {upper}"
            );
            op.check_floating(self.dtype())?;
            match options.train {
                true => PRELU.of([self, &options.draw(self)?]),
                false => self.leaky_relu_with((lower + upper) / 2.0),
            }
        })
    }
}
