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

pub use self::activation::{
    Celu, Elu, Gelu, Glu, Hardshrink, Hardsigmoid, Hardswish, Hardtanh, LeakyRelu, LogSigmoid,
    LogSoftmax, Mish, Prelu, PreluConfig, Relu, Relu6, Rrelu, RreluConfig, Selu, Sigmoid, Silu,
    Softmax, Softmin, Softplus, Softshrink, Softsign, Tanh, Tanhshrink, Threshold,
};
pub use self::attention::{AttentionConfig, Masks, MultiheadAttention};
pub use self::bag::{Bags, EmbeddingBag, EmbeddingBagConfig};
pub use self::basic::{Dropout, Embedding, EmbeddingConfig, Linear, LinearConfig};
pub use self::batch_norm::{
    BatchNorm1d, BatchNorm2d, BatchNorm3d, BatchNormConfig, InstanceNorm1d, InstanceNorm2d,
    InstanceNorm3d, LocalResponseNorm,
};
pub use self::conv::{
    Conv1d, Conv2d, Conv3d, ConvConfig, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d,
};
pub use self::dropout::{AlphaDropout, Dropout1d, Dropout2d, Dropout3d, FeatureAlphaDropout};
pub use self::image::{Fold, Pad, Unfold, Upsample};
pub use self::norm::{GroupNorm, LayerNorm, NormConfig, RmsNorm};
pub use self::pool::{
    AdaptiveAvgPool, AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d, AdaptiveMaxPool,
    AdaptiveMaxPool1d, AdaptiveMaxPool2d, AdaptiveMaxPool3d, AvgPool, AvgPool1d, AvgPool2d,
    AvgPool3d, FractionalMaxPool, FractionalMaxPool2d, FractionalMaxPool3d, LpPool, LpPool1d,
    LpPool2d, LpPool3d, MaxPool, MaxPool1d, MaxPool2d, MaxPool3d, MaxUnpool, MaxUnpool1d,
    MaxUnpool2d, MaxUnpool3d,
};
pub use self::recurrent::{
    CellConfig, CellWeights, Gru, GruCell, Lstm, LstmCell, Rnn, RnnCell, RnnConfig, RnnNonlinearity,
};
pub use self::sequential::Sequential;
pub use self::shape::{ChannelShuffle, Flatten, Identity, PixelShuffle, PixelUnshuffle, Unflatten};
pub use self::transformer::{
    Transformer, TransformerConfig, TransformerDecoder, TransformerDecoderLayer,
    TransformerEncoder, TransformerEncoderLayer,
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
