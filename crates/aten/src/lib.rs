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
//! - Sizes, strides, dimensions and indices are `i64`.
//! - Whatever can fail returns a [`Result`], operators too. Bad input never panics.
//! - A method takes an op's required arguments. Its twin `op_with` also takes a struct of the
//!   optional ones, such as [`ReduceOptions`], or what converts to it: a dimension, a dtype or a
//!   generator.
//! - In-place ops end in `_`, take `&self`, and return it.
//! - Factories take anything that converts to [`TensorOptions`]: a dtype, a device, or a pair.
//! - GPU ops go to the calling thread's current stream, and return without waiting.
//!
//! | to | see |
//! | --- | --- |
//! | make a tensor | [`zeros`], [`arange`], [`Tensor::from_slice`] |
//! | compute | the methods of [`Tensor`], [`cat`], [`scaled_dot_product_attention`] |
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

mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod dispatch;
mod error;
mod index;
mod io;
mod iter;
mod nn;
mod op;
mod ops;
mod random;
mod reduce;
mod shape;
mod sort;
mod storage;
mod tensor;
mod view;

pub use c10_core::{
    Complex, Device, DeviceIndex, DeviceType, Element, Float8E4m3fn, Float8E4m3fnuz, Float8E5m2,
    Float8E5m2fnuz, Float8E8m0fnu, Layout, MemoryFormat, Scalar, ScalarType, Stream, TensorOptions,
    TypeMeta, bf16, can_cast, default_complex_dtype, default_dtype, f16, options, promote_types,
    set_default_dtype,
};
pub use {c10_core, philox};

pub use crate::cpu::num_threads;
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::index::{
    IndexAddOptions, IndexPutOptions, Indices, RepeatInterleaveOptions, TensorIndex, embedding,
};
#[cfg(feature = "dlpack")]
pub use crate::io::dlpack;
#[cfg(feature = "npy")]
pub use crate::io::npy;
#[cfg(feature = "pt")]
pub use crate::io::pt;
pub use crate::io::safetensors;
pub use crate::nn::{
    Activation, AddmmOptions, AttentionOptions, Causal, GroupNormOptions, LayerNormOptions,
    LinearOptions, RmsNormOptions, SoftmaxOptions, allow_tf32, scaled_dot_product_attention,
    scaled_dot_product_attention_with, set_allow_tf32,
};
pub use crate::ops::activation::{GeluApproximation, GeluOptions, SoftplusOptions};
pub use crate::ops::arithmetic::{AddOptions, AddcOptions};
pub use crate::ops::blob::{BlobOptions, from_blob, from_blob_with};
pub use crate::ops::compare::r#where;
pub use crate::ops::copy::CopyOptions;
pub use crate::ops::create::{
    empty, empty_like, empty_strided, full, full_like, ones, ones_like, zeros, zeros_like,
};
pub use crate::ops::division::{DivOptions, RoundingMode};
pub use crate::ops::join::{cat, stack};
pub use crate::ops::operand::Operand;
pub use crate::ops::power::pow;
pub use crate::ops::sequence::{
    ArangeOptions, EyeOptions, arange, arange_with, eye, eye_with, linspace,
};
#[cfg(feature = "cuda")]
pub use crate::random::PhiloxReservation;
pub use crate::random::{
    DropoutOptions, Generator, GpuSize, MultinomialOptions, RandomOptions, create_generator,
    default_generator, fork_rng, manual_seed, normal, normal_with, rand, rand_like, rand_like_with,
    rand_with, randint, randint_like, randint_like_with, randint_with, randn, randn_like,
    randn_like_with, randn_with, randperm, randperm_with,
};
pub use crate::reduce::{CloseOptions, NormOptions, ReduceOptions, ScanOptions, VarOptions};
pub use crate::shape::MAX_RANK;
pub use crate::sort::{SortOptions, TopkOptions};
pub use crate::storage::empty_host_cache;
pub use crate::tensor::Tensor;
pub use crate::view::Slice;
