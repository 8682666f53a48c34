//! The dropouts that multiply by a tensor of draws: of whole channels, for SELU networks, and in place.

use philox::Distribution;

use super::dropout::{DropoutOptions, check_chance};
use super::fill::Draw;
use super::generators::drawing;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::Out;
use crate::{Result, Tensor, TensorOptions};

/// What SELU tends to for very negative inputs, without its sign.
const SATURATION: f64 = 1.758_099_340_847_376_6;

/// Defines ops whose `_with` twins take [`DropoutOptions`], and the same in place.
macro_rules! dropouts {
    ($(
        $(#[$doc:meta])+ $([$name:ident $with:ident])? $name_:ident $with_:ident => $kind:expr;
    )+) => {
        impl Tensor {$(dropouts!(@op [$(#[$doc])+] $($name $with)?, $name_ $with_, $kind);)+}
    };
    (@op [$($doc:tt)+] $name:ident $with:ident, $name_:ident $with_:ident, $kind:expr) => {
        $($doc)+
        #[track_caller]
        pub fn $name(&self, p: f64) -> Result<Tensor> {
            self.$with(p, DropoutOptions::new())
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") with optional arguments.")]
        #[track_caller]
        pub fn $with<'a>(&self, p: f64, options: impl Into<DropoutOptions<'a>>) -> Result<Tensor> {
            let options = options.into();
            composite(stringify!($name), |op| $kind.apply(op, self, p, options, false))
        }

        dropouts!(
            @op [#[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") in place.")]],
            $name_ $with_, $kind
        );
    };
    (@op [$($doc:tt)+], $name_:ident $with_:ident, $kind:expr) => {
        $($doc)+
        #[track_caller]
        pub fn $name_(&self, p: f64) -> Result<&Self> {
            self.$with_(p, DropoutOptions::new())
        }

        #[doc = concat!("[`", stringify!($name_), "`](Self::", stringify!($name_), ") with optional arguments.")]
        #[track_caller]
        pub fn $with_<'a>(&self, p: f64, options: impl Into<DropoutOptions<'a>>) -> Result<&Self> {
            let options = options.into();
            composite(stringify!($name_), |op| $kind.apply(op, self, p, options, true)).and(Ok(self))
        }
    };
}

dropouts! {
    /// [`dropout`](Self::dropout) in place. As in PyTorch, a GPU draws other numbers for it.
    dropout_ dropout_with_ => Kind { channels: false, alpha: false };
    /// Like [`dropout`](Self::dropout), with one draw for each channel of each sample. Those are the
    /// first two dimensions.
    #[doc(alias = "dropout1d", alias = "dropout2d", alias = "dropout3d")]
    [feature_dropout feature_dropout_with] feature_dropout_ feature_dropout_with_
        => Kind { channels: true, alpha: false };
    /// Dropout for networks with SELU. It sets each element with the chance `p` to the value that SELU
    /// saturates at, and then restores a mean of 0 and a variance of 1.
    [alpha_dropout alpha_dropout_with] alpha_dropout_ alpha_dropout_with_
        => Kind { channels: false, alpha: true };
    /// Like [`alpha_dropout`](Self::alpha_dropout), with one draw for each channel of each sample.
    [feature_alpha_dropout feature_alpha_dropout_with]
        feature_alpha_dropout_ feature_alpha_dropout_with_ => Kind { channels: true, alpha: true };
}

#[derive(Clone, Copy)]
struct Kind {
    channels: bool,
    alpha: bool,
}

impl Kind {
    /// Each step rounds to the tensor's dtype, so that a seed gives PyTorch's numbers in 16 bits too.
    fn apply(
        self,
        op: Op,
        x: &Tensor,
        p: f64,
        how: DropoutOptions,
        in_place: bool,
    ) -> Result<Tensor> {
        check_chance(op, p)?;
        drawing(op, x.device(), how.random, |source| {
            if p == 0.0 || !how.train || x.is_empty() {
                return Ok(x.clone());
            }
            op.check_floating(x.dtype())?;
            let times =
                |factors: Tensor| if in_place { x.mul_(factors).cloned() } else { x * factors };
            if p == 1.0 {
                return times(crate::zeros([], x.options())?);
            }
            let kept = self.one_for_each_draw(op, x)?;
            op.call(
                Draw { distribution: Distribution::Bernoulli { p: 1.0 - p }, source },
                Out(&kept),
            )?;
            if !self.alpha {
                return times(kept.div(1.0 - p)?);
            }
            let scale = ((SATURATION * SATURATION * p + 1.0) * (1.0 - p)).sqrt().recip();
            let shifts = kept.sub(1)?.mul(SATURATION * scale)?.add(SATURATION * scale * p)?;
            times((kept * scale)?)?.add_(shifts).cloned()
        })
    }

    fn one_for_each_draw(self, op: Op, x: &Tensor) -> Result<Tensor> {
        if !self.channels {
            return crate::empty_like(x, TensorOptions::new());
        }
        let mut sizes = Dims::from_slice(x.sizes());
        ensure!(op, sizes.len() >= 2, Shape, "expected samples and channels, got sizes {sizes:?}");
        sizes[2..].fill(1);
        crate::empty(sizes, x.options())
    }
}
