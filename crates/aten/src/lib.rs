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
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "cuda")]
mod gpu;
mod io;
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
#[cfg(feature = "fft")]
pub use crate::ops::fft;
#[allow(unused_imports, unreachable_pub)]
pub use crate::ops::{
    attention::*, complex::*, conv::*, copy::*, create::*, image::*, index::*, linalg, loss,
    matmul::*, normalize::*, pointwise::*, pool::*, random::*, recurrent::*, reduce::*, sort::*,
    view::*,
};
pub use crate::tensor::{
    AutocastOptions, Elements, ElementsMut, IntoOperand, Operand, Tensor, autocast, autocast_dtype,
    detect_anomaly, enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled,
};
