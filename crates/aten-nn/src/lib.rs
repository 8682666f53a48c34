//! Modules, optimisers, schedules, data loaders and training checkpoints for [`aten`], with PyTorch's
//! numbers from the same seed.
//!
//! | to | see |
//! | --- | --- |
//! | define a model | [`Module`], the layers such as [`Linear`], and [`init`] |
//! | train it | [`loss`], [`optim`], [`schedule`] |
//! | feed it | [`data`] |
//! | stop and resume | [`Checkpoint`] |
//! | use several GPUs or machines | `distributed`, with the feature of that name |
//!
//! This crate uses only aten's public API.

// The derive names this crate as its users do.
extern crate self as aten_nn;

mod base;
mod checkpoint;
pub mod data;
#[cfg(feature = "distributed")]
pub mod distributed;
pub mod init;
mod layers;
mod module;
pub mod optim;
pub mod schedule;
mod shard;

pub use aten;
#[doc(no_inline)]
pub use aten::loss;
pub use aten_nn_derive::Module;
#[cfg(feature = "distributed")]
pub use c10d;

pub use crate::checkpoint::{Checkpoint, State};
pub use crate::layers::{
    AdaptiveAvgPool, AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d, AdaptiveMaxPool,
    AdaptiveMaxPool1d, AdaptiveMaxPool2d, AdaptiveMaxPool3d, AlphaDropout, AttentionConfig,
    AvgPool, AvgPool1d, AvgPool2d, AvgPool3d, Bags, BatchNorm1d, BatchNorm2d, BatchNorm3d,
    BatchNormConfig, CellConfig, CellWeights, Celu, ChannelShuffle, Conv1d, Conv2d, Conv3d,
    ConvConfig, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d, Dropout, Dropout1d, Dropout2d,
    Dropout3d, Elu, Embedding, EmbeddingBag, EmbeddingBagConfig, EmbeddingConfig,
    FeatureAlphaDropout, Flatten, Fold, Forward, FractionalMaxPool, FractionalMaxPool2d,
    FractionalMaxPool3d, Gelu, Glu, GroupNorm, Gru, GruCell, Hardshrink, Hardsigmoid, Hardswish,
    Hardtanh, Identity, Input, InstanceNorm1d, InstanceNorm2d, InstanceNorm3d, LayerNorm,
    LeakyRelu, Linear, LinearConfig, LocalResponseNorm, LogSigmoid, LogSoftmax, LpPool, LpPool1d,
    LpPool2d, LpPool3d, Lstm, LstmCell, Masks, MaxPool, MaxPool1d, MaxPool2d, MaxPool3d, MaxUnpool,
    MaxUnpool1d, MaxUnpool2d, MaxUnpool3d, Mish, MultiheadAttention, NormConfig, Pad, PixelShuffle,
    PixelUnshuffle, Prelu, PreluConfig, Relu, Relu6, RmsNorm, Rnn, RnnCell, RnnConfig,
    RnnNonlinearity, Rrelu, RreluConfig, Selu, Sequential, Sigmoid, Silu, Softmax, Softmin,
    Softplus, Softshrink, Softsign, Tanh, Tanhshrink, Threshold, Transformer, TransformerConfig,
    TransformerDecoder, TransformerDecoderLayer, TransformerEncoder, TransformerEncoderLayer,
    Unflatten, Unfold, Upsample,
};
pub use crate::module::{LoadOptions, Mismatch, Mode, Module, Visit, Walk, WalkMut};
