//! layer_norm, rms_norm and group_norm.

use super::backward::derive;
use super::rows::{Rows, Rule};
use crate::array::Array;
use crate::base::op::{Op, bail, ensure};
use crate::tensor::Precision::FullOnGpu;
use crate::tensor::{Derivatives, Primitive};
use crate::{MemoryFormat, Result, ScalarType, Tensor};

macro_rules! affine_options {
    ($(#[$doc:meta])+ $name:ident) => {
        $(#[$doc])+
        ///
        /// The weight and the bias have the input's dtype or, for a 16-bit input, float32.
        #[derive(Clone, Copy, Debug)]
        pub struct $name<'a> {
            weight: Option<&'a Tensor>,
            bias: Option<&'a Tensor>,
            eps: f64,
        }

        impl<'a> $name<'a> {
            /// No weight, no bias, and an `eps` of 1e-5.
            pub fn new() -> Self {
                Self { weight: None, bias: None, eps: 1e-5 }
            }

            /// Multiplies the normalized values by `weight`.
            #[must_use]
            pub fn with_weight(mut self, weight: impl Into<Option<&'a Tensor>>) -> Self {
                self.weight = weight.into();
                self
            }

            /// Adds `bias` last.
            #[must_use]
            pub fn with_bias(mut self, bias: impl Into<Option<&'a Tensor>>) -> Self {
                self.bias = bias.into();
                self
            }

            /// Sets what is added to the variance.
            #[must_use]
            pub fn with_eps(mut self, eps: f64) -> Self {
                self.eps = eps;
                self
            }
        }

        impl Default for $name<'_> {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

affine_options! {
    /// The optional arguments of [`Tensor::layer_norm_with`], of the normalized shape.
    LayerNormOptions
}

affine_options! {
    /// The optional arguments of [`Tensor::group_norm_with`], with one element for each channel.
    GroupNormOptions
}

/// The optional arguments of [`Tensor::rms_norm_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct RmsNormOptions<'a> {
    weight: Option<&'a Tensor>,
    eps: Option<f64>,
}

impl<'a> RmsNormOptions<'a> {
    /// No weight, and the machine epsilon of float32, or of float64 for such an input.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies the normalized values by `weight`, which has the normalized shape, and the
    /// input's dtype or, for a 16-bit input, float32.
    #[must_use]
    pub fn with_weight(mut self, weight: impl Into<Option<&'a Tensor>>) -> Self {
        self.weight = weight.into();
        self
    }

    /// Sets what is added to the mean square.
    #[must_use]
    pub fn with_eps(mut self, eps: f64) -> Self {
        self.eps = Some(eps);
        self
    }
}

impl Tensor {
    /// `(x - mean) / sqrt(variance + eps)` over the last dimensions, whose sizes must be
    /// `normalized_shape`. The variance is the biased one.
    #[track_caller]
    pub fn layer_norm(&self, normalized_shape: impl AsRef<[i64]>) -> Result<Tensor> {
        self.layer_norm_with(normalized_shape, LayerNormOptions::new())
    }

    /// [`layer_norm`](Self::layer_norm) with optional arguments.
    ///
    /// ```
    /// use aten::{LayerNormOptions, Tensor};
    ///
    /// let x = Tensor::from_slice(&[1.0_f32, 3.0, 10.0, 6.0], [2, 2])?;
    /// let weight = Tensor::from_slice(&[1.0_f32, 5.0], [2])?;
    /// let y = x.layer_norm_with([2], LayerNormOptions::new().with_weight(&weight).with_eps(0.0))?;
    /// assert_eq!(y.to_vec::<f32>()?, [-1.0, 5.0, 1.0, -5.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn layer_norm_with<'a>(
        &self,
        normalized_shape: impl AsRef<[i64]>,
        options: impl Into<LayerNormOptions<'a>>,
    ) -> Result<Tensor> {
        let options = options.into();
        let (shape, eps) = (normalized_shape.as_ref(), options.eps);
        let norm = TrailingNorm { rule: Rule::LayerNorm, shape, eps };
        in_float32(Op::new("layer_norm"), norm, self, [options.weight, options.bias])
    }

    /// `x / sqrt(mean(x²) + eps)` over the last dimensions, whose sizes must be `normalized_shape`.
    #[track_caller]
    pub fn rms_norm(&self, normalized_shape: impl AsRef<[i64]>) -> Result<Tensor> {
        self.rms_norm_with(normalized_shape, RmsNormOptions::new())
    }

    /// [`rms_norm`](Self::rms_norm) with optional arguments.
    #[track_caller]
    pub fn rms_norm_with<'a>(
        &self,
        normalized_shape: impl AsRef<[i64]>,
        options: impl Into<RmsNormOptions<'a>>,
    ) -> Result<Tensor> {
        let options = options.into();
        let eps = options.eps.unwrap_or(match self.dtype() {
            ScalarType::Double => f64::EPSILON,
            _ => f32::EPSILON.into(),
        });
        let norm = TrailingNorm { rule: Rule::RmsNorm, shape: normalized_shape.as_ref(), eps };
        Op::new("rms_norm").call(norm, (self, [options.weight, None]))
    }

    /// `(x - mean) / sqrt(variance + eps)` within each sample of `[samples, channels, ..]` and each
    /// of `groups` equal runs of its channels. A channels-last input gives a channels-last result.
    #[track_caller]
    pub fn group_norm(&self, groups: i64) -> Result<Tensor> {
        self.group_norm_with(groups, GroupNormOptions::new())
    }

    /// [`group_norm`](Self::group_norm) with optional arguments.
    #[track_caller]
    pub fn group_norm_with<'a>(
        &self,
        groups: i64,
        options: impl Into<GroupNormOptions<'a>>,
    ) -> Result<Tensor> {
        let options = options.into();
        let norm = GroupNorm { groups, eps: options.eps };
        in_float32(Op::new("group_norm"), norm, self, [options.weight, options.bias])
    }
}

/// The input of a normalisation, and then its weight and its bias.
type Inputs<'a> = (&'a Array, [Option<&'a Array>; 2]);

/// Calls a normalisation that autocast computes in float32 on a GPU.
fn in_float32<P>(op: Op, norm: P, input: &Tensor, affine: [Option<&Tensor>; 2]) -> Result<Tensor>
where
    P: for<'a> Primitive<Inputs<'a> = Inputs<'a>, Output = Array>,
{
    let input = FullOnGpu.cast(op, input)?;
    let (weight, bias) = (FullOnGpu.cast_any(op, affine[0])?, FullOnGpu.cast_any(op, affine[1])?);
    op.call(norm, (&*input, [weight.as_deref(), bias.as_deref()]))
}

/// A normalisation over the last dimensions, which have `shape`.
struct TrailingNorm<'a> {
    rule: Rule,
    shape: &'a [i64],
    eps: f64,
}

impl Primitive for TrailingNorm<'_> {
    type Inputs<'a> = Inputs<'a>;
    type Output = Array;

    fn run(&self, op: Op, (input, affine): Inputs<'_>) -> Result<Array> {
        let (&Self { rule, shape, eps }, sizes) = (self, input.sizes());
        ensure!(
            op,
            !shape.is_empty() && sizes.ends_with(shape),
            Shape,
            "the normalized shape {shape:?} is not the last one or more of sizes {sizes:?}"
        );
        check_affine(op, input, shape, affine)?;
        let length = shape.iter().product::<i64>() as usize;
        Rows { eps, ..Rows::new(rule, length) }.apply(op, input, affine)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let length = self.shape.iter().fold(1_i64, |length, &size| length.saturating_mul(size));
        derive(d, Rows { eps: self.eps, ..Rows::new(self.rule, length as usize) });
    }
}

/// A normalisation over each of `groups` runs of channels.
struct GroupNorm {
    groups: i64,
    eps: f64,
}

impl GroupNorm {
    fn rows(&self, op: Op, sizes: &[i64]) -> Result<Rows> {
        let Self { groups, eps } = *self;
        let &[_, channels, ref space @ ..] = sizes else {
            bail!(op, Shape, "expected sizes [samples, channels, ..], got {sizes:?}");
        };
        let even = groups > 0 && channels % groups == 0;
        ensure!(op, even, Shape, "{channels} channels cannot form {groups} equal groups");
        let (groups, channel) = (groups as usize, space.iter().product::<i64>() as usize);
        let length = channels as usize / groups * channel;
        Ok(Rows { rule: Rule::GroupNorm, length, eps, groups, channel })
    }
}

impl Primitive for GroupNorm {
    type Inputs<'a> = Inputs<'a>;
    type Output = Array;

    fn run(&self, op: Op, (input, affine): Inputs<'_>) -> Result<Array> {
        let rows = self.rows(op, input.sizes())?;
        check_affine(op, input, &input.sizes()[1..2], affine)?;
        let format = input.suggested_format();
        if input.is_cpu()
            && !input.is_empty()
            && !input.is_contiguous()
            && input.is_contiguous_in(format)
        {
            return super::batch::cpu::groups_of_channels(op, rows.groups, rows.eps, input, affine);
        }
        let out = rows.apply(op, input, affine)?;
        match format {
            MemoryFormat::Contiguous => Ok(out),
            format => op.deep_clone(&out, format),
        }
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        if let Some(Ok(rows)) = d.tensor(0).map(|x| self.rows(Op::new("group_norm"), x.sizes())) {
            derive(d, rows);
        }
    }
}

fn check_affine(op: Op, input: &Array, shape: &[i64], affine: [Option<&Array>; 2]) -> Result<()> {
    op.check_floating(input.dtype())?;
    let dtype = input.dtype();
    for (name, array) in ["weight", "bias"].into_iter().zip(affine) {
        let Some(array) = array else { continue };
        op.check_same_device(input, array)?;
        let (got, kind) = (array.sizes(), array.dtype());
        ensure!(op, got == shape, Shape, "expected a {name} of sizes {shape:?}, got {got:?}");
        let fits = kind == dtype || kind == dtype.op_math();
        ensure!(op, fits, Dtype, "a {dtype} input cannot take a {kind} {name}");
    }
    Ok(())
}
