//! PyTorch's tensors and ops, native in Rust, on the CPU and the GPU.
//!
//! ```
//! use aten::{ScalarType, Tensor};
//!
//! let x = aten::arange(6, ScalarType::Float)?.view([2, 3])?;
//! let bias = Tensor::from_slice(&[10.0_f32, 20.0, 30.0], [3])?;
//! let y = (&x + &bias)?.t()?;
//! assert_eq!(y.to_vec::<f32>()?, [10.0, 13.0, 21.0, 24.0, 32.0, 35.0]);
//! # Ok::<(), aten::Error>(())
//! ```
//!
//! Ops have ATen's names and behaviour: broadcasting, type promotion, negative dimensions and the
//! strides of results. These conventions hold throughout:
//!
//! - Sizes, strides, dimensions and indices are `i64`. [`dims!`] and [`indices!`] take `usize`.
//! - Whatever can fail returns a [`Result`], operators too. Bad input never panics. A
//!   result can be the [`Operand`] of the next element-wise op, so `(&a * &b + &c)?` needs one `?`.
//! - A method takes an op's required arguments. Its twin `op_with` also takes a struct of the
//!   optional ones, such as [`ReduceOptions`], or what converts to it: a dimension, a dtype or a
//!   generator.
//! - In-place ops end in `_`, take `&self`, and return it. Ops that end in `_out` write to a given
//!   tensor.
//! - Factories take anything that converts to [`TensorOptions`]: a dtype, a device, or a pair.
//! - GPU ops go to the calling thread's current stream, and return without waiting.
//!
//! | to | see |
//! | --- | --- |
//! | make a tensor | [`tensor()`], [`zeros`], [`arange`], [`Tensor::from_slice`] |
//! | compute | the methods of [`Tensor`], [`cat`], [`scaled_dot_product_attention`] |
//! | solve, factorise or transform | [`linalg`], [`special`], and `fft` with its feature |
//! | find gradients | [`autograd`], [`no_grad`], [`autocast`], [`loss`] |
//! | draw PyTorch's numbers | [`manual_seed`], [`randn`], [`Generator`] |
//! | read and write files | [`safetensors`], and `npy`, `pt` and `dlpack` with their features |
//! | use streams and graphs, or write a kernel | `cuda`, with its feature |

/// Evaluates the GPU side of an op. In a build without GPU support it is the op's error instead.
macro_rules! on_gpu {
    ($op:expr, $body:expr) => {{
        #[cfg(feature = "cuda")]
        let result = $body;
        #[cfg(not(feature = "cuda"))]
        let result =
            Err($op.error($crate::ErrorKind::Device, "aten was built without the `cuda` feature"));
        result
    }};
}

mod array;
pub mod autograd;
mod base;
#[cfg(feature = "cuda")]
mod compile;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "cuda")]
mod gpu;
mod io;
#[cfg(feature = "cuda")]
mod ir;
mod iter;
mod ops;
mod tensor;

pub use c10_core::{
    Complex, Device, DeviceIndex, DeviceType, Element, Float8E4m3fn, Float8E4m3fnuz, Float8E5m2,
    Float8E5m2fnuz, Float8E8m0fnu, FloatInfo, IntegerInfo, Layout, MemoryFormat, Scalar,
    ScalarType, Stream, TensorOptions, TypeMeta, bf16, can_cast, default_complex_dtype,
    default_dtype, f16, finfo, iinfo, options, promote_types, set_default_dtype,
};
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use {c10_core, philox};

pub use crate::array::storage::empty_host_cache;
pub use crate::base::dims::{Integer, dims};
pub use crate::base::error::{Error, ErrorKind, Result};
pub use crate::base::pool::{num_threads, set_num_threads};
pub use crate::base::shape::MAX_RANK;
#[cfg(feature = "dlpack")]
pub use crate::io::dlpack;
#[cfg(feature = "npy")]
pub use crate::io::npy;
#[cfg(feature = "pt")]
pub use crate::io::pt;
pub use crate::io::safetensors;
pub use crate::ops::attention::{
    AttentionOptions, Causal, Sequences, attention_logsumexp, scaled_dot_product_attention,
    scaled_dot_product_attention_math, scaled_dot_product_attention_with, varlen_attention,
    varlen_attention_with,
};
pub use crate::ops::complex::{complex, polar};
pub use crate::ops::conv::{ConvOptions, convolution_backward};
pub use crate::ops::copy::{
    CopyOptions, block_diag, cartesian_prod, cat, column_stack, dstack, hstack, stack, vstack,
};
pub use crate::ops::create::{
    ArangeOptions, BlobOptions, CombinationsOptions, EyeOptions, HammingOptions, KaiserOptions,
    LogspaceOptions, Nested, WindowOptions, arange, arange_with, bartlett_window,
    bartlett_window_with, blackman_window, blackman_window_with, empty, empty_like, empty_permuted,
    empty_strided, eye, eye_with, from_blob, from_blob_with, full, full_like, hamming_window,
    hamming_window_with, hann_window, hann_window_with, kaiser_window, kaiser_window_with,
    linspace, logspace, logspace_with, ones, ones_like, tensor, tril_indices, triu_indices, zeros,
    zeros_like,
};
#[cfg(feature = "fft")]
pub use crate::ops::fft;
pub use crate::ops::image::{
    GridPadding, GridSampleOptions, InterpolateOptions, Interpolation, PadMode, PadOptions,
    PatchOptions, Resize, affine_grid, interpolate_backward,
};
pub use crate::ops::index::{
    BagMode, EmbeddingBagOptions, EmbeddingOptions, IndexAddOptions, IndexPutOptions, Indices,
    IntoTensorIndex, NonzeroStaticOptions, RepeatInterleaveOptions, ScatterReduceOptions,
    ScatterReduction, SegmentReduceOptions, Segments, TensorIndex, embedding, embedding_backward,
    embedding_bag, embedding_bag_with, embedding_renorm_, embedding_with, is_deterministic,
    native_embedding_bag, set_deterministic,
};
pub use crate::ops::matmul::{
    AddmmOptions, BilinearOptions, CdistMode, CdistOptions, CosineSimilarityOptions, LinearOptions,
    PairwiseDistanceOptions, PdistOptions, ScaledMmOptions, VanderOptions, allow_tf32, einsum,
    multi_dot, set_allow_tf32,
};
pub use crate::ops::normalize::{
    BatchNormOptions, GroupNormOptions, LayerNormOptions, LocalResponseNormOptions, RmsNormOptions,
    SoftmaxOptions,
};
pub use crate::ops::pointwise::{
    Activation, AddOptions, AddcOptions, CeluOptions, DivOptions, EluOptions, GeluApproximation,
    GeluOptions, HardtanhOptions, LeakyReluOptions, Limit, LogitOptions, NanToNumOptions,
    RoundOptions, RoundingMode, RreluOptions, ShrinkOptions, SoftplusOptions, pow, special,
    r#where, where_out,
};
pub use crate::ops::pool::{
    FractionalPoolOptions, PoolOptions, adaptive_avg_pool2d_backward, avg_pool2d_backward,
    max_pool2d_with_indices_backward,
};
#[cfg(feature = "cuda")]
pub use crate::ops::random::PhiloxReservation;
pub use crate::ops::random::{
    DropoutOptions, Generator, GpuSize, MultinomialOptions, RandomOptions, create_generator,
    default_generator, fork_rng, manual_seed, normal, normal_with, rand, rand_like, rand_like_with,
    rand_with, randint, randint_like, randint_like_with, randint_with, randn, randn_like,
    randn_like_with, randn_with, randperm, randperm_with,
};
pub use crate::ops::recurrent::{
    PackOptions, PackedSequence, RnnOptions, RnnWeights, gru, gru_cell, gru_with, lstm, lstm_cell,
    lstm_with, pack_padded_sequence, pack_padded_sequence_with, pad_packed_sequence,
    pad_packed_sequence_with, rnn_relu, rnn_relu_cell, rnn_relu_with, rnn_tanh, rnn_tanh_cell,
    rnn_tanh_with,
};
pub use crate::ops::reduce::{
    CloseOptions, CovOptions, DiffOptions, DistOptions, GradientOptions, NormOptions,
    NormalizeOptions, ReduceOptions, ScanOptions, TrapezoidOptions, VarOptions,
};
pub use crate::ops::sort::{
    BincountOptions, Bins, HistogramOptions, OrderOptions, QuantileInterpolation, QuantileOptions,
    SearchOptions, SortOptions, TopkOptions, UniqueOptions,
};
pub use crate::ops::view::{
    GridIndexing, Sections, Slice, broadcast_shapes, broadcast_tensors, meshgrid, meshgrid_with,
};
pub use crate::ops::{linalg, loss};
pub use crate::tensor::{
    AutocastOptions, Elements, ElementsMut, IntoOperand, Operand, Tensor, autocast, autocast_dtype,
    detect_anomaly, enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled,
};
