//! Dropout of whole channels, and for networks with SELU.

use aten::{Result, Tensor};

use super::{Dropout, Input};
use crate::Module;
use crate::base::{call, ensure};

/// Defines layers that apply `$apply` to an input and the chance that holds now.
macro_rules! dropouts {
    ($($(#[$doc:meta])+ $layer:ident => $apply:expr;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Debug, Module)]
        pub struct $layer {
            plain: Dropout,
        }

        impl $layer {
            /// Drops with the chance `p`.
            #[track_caller]
            pub fn new(p: f64) -> Result<Self> {
                Dropout::new(p).map(|plain| Self { plain })
            }

            /// The chance that applies now, which is zero unless the module is training.
            pub fn chance(&self) -> f64 {
                self.plain.chance()
            }

            /// Drops parts of `x`, and scales the others.
            #[track_caller]
            pub fn forward(&self, x: impl Input) -> Result<Tensor> {
                let x = x.into_tensor()?;
                call(stringify!($layer), || $apply(&x, self.chance()))
            }
        }

        forward!($layer);
    )+};
}

dropouts! {
    /// Drops whole channels of `[batch, channels, length]` or `[channels, length]` while it is training.
    Dropout1d => |x, p| channels(x, p, 1);
    /// Drops whole channels of `[batch, channels, height, width]` while it is training. As in PyTorch,
    /// the first dimension is the batch at any rank.
    Dropout2d => Tensor::feature_dropout;
    /// Drops whole channels of `[batch, channels, depth, height, width]`, which may lack the batch, while
    /// it is training.
    Dropout3d => |x, p| channels(x, p, 3);
    /// [`Tensor::alpha_dropout`] while the module is training.
    AlphaDropout => Tensor::alpha_dropout;
    /// [`Tensor::feature_alpha_dropout`] while the module is training.
    FeatureAlphaDropout => Tensor::feature_alpha_dropout;
}

/// Drops channels that have `rank` dimensions each.
fn channels(x: &Tensor, p: f64, rank: i64) -> Result<Tensor> {
    if x.dim() == rank + 2 {
        return x.feature_dropout(p);
    }
    let (least, most, sizes) = (rank + 1, rank + 2, x.sizes());
    ensure!(x.dim() == least, Shape, "expected an input of rank {least} or {most}, got {sizes:?}");
    x.unsqueeze(0)?.feature_dropout(p)?.squeeze(0)
}
