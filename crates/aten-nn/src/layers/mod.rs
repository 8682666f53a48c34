//! The layers of `torch.nn`. Their tensors are public, under PyTorch's names.

/// Implements [`Forward`] by the layer's own `forward`.
macro_rules! forward {
    ($($layer:ty),+) => {$(
        impl $crate::Forward for $layer {
            fn forward(&self, x: &aten::Tensor) -> aten::Result<aten::Tensor> {
                <$layer>::forward(self, x)
            }
        }
    )+};
}

mod activation;
mod attention;
mod bag;
mod basic;
mod batch_norm;
mod conv;
mod dropout;
mod image;
mod norm;
mod pool;
mod recurrent;
mod sequential;
mod shape;
mod transformer;

use aten::{Result, Tensor};

pub use self::attention::{AttentionConfig, Masks, MultiheadAttention};
pub use self::basic::{Dropout, Embedding, EmbeddingConfig, Linear, LinearConfig};
pub use self::norm::{GroupNorm, LayerNorm, NormConfig, RmsNorm};
pub use self::sequential::Sequential;
pub use self::transformer::{
    Transformer, TransformerConfig, TransformerDecoder, TransformerDecoderLayer,
    TransformerEncoder, TransformerEncoderLayer,
};
#[allow(unused_imports, unreachable_pub)]
pub use self::{
    activation::*, bag::*, batch_norm::*, conv::*, dropout::*, image::*, pool::*, recurrent::*,
    shape::*,
};
use crate::Module;

/// What a layer takes: a tensor, a reference to one, or the `Result` of the step before.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the input of a layer",
    label = "expected a `Tensor`, a `&Tensor` or a `Result<Tensor>`"
)]
pub trait Input {
    /// The tensor, or the error that took its place.
    fn into_tensor(self) -> Result<Tensor>;
}

impl Input for Tensor {
    fn into_tensor(self) -> Result<Tensor> {
        Ok(self)
    }
}

impl Input for &Tensor {
    fn into_tensor(self) -> Result<Tensor> {
        Ok(self.clone())
    }
}

impl Input for Result<Tensor> {
    fn into_tensor(self) -> Self {
        self
    }
}

/// A module from one tensor to one tensor, which a [`Sequential`] can hold.
pub trait Forward: Module {
    /// The forward pass.
    #[track_caller]
    fn forward(&self, x: &Tensor) -> Result<Tensor>;
}

forward!(Linear, Embedding, Dropout, LayerNorm, RmsNorm, GroupNorm, Sequential);
forward!(TransformerEncoderLayer, TransformerEncoder);
