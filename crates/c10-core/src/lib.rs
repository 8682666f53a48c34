//! PyTorch's core value types, with no tensor and no driver behind them.
//!
//! - Dtypes: [`ScalarType`] names one at run time, [`Element`] ties it to a Rust type, and
//!   [`TypeMeta`] is the descriptor that C++ code passes around.
//! - Numbers: [`Scalar`] holds one of any dtype, and [`finfo`] and [`iinfo`] give their limits.
//! - Promotion: [`promote_types`], [`can_cast`], [`ResultType`] and the [`default_dtype`].
//! - Places: [`Device`] and [`Stream`].
//! - [`TensorOptions`] says how to create a tensor, with its [`Layout`] and [`MemoryFormat`].
//!
//! ```
//! use c10_core::{Device, ScalarType, TensorOptions, promote_types};
//!
//! let dtype = promote_types(ScalarType::Long, ScalarType::Half)?;
//! let options = TensorOptions::new().with_dtype(dtype).with_device("cuda:1".parse()?);
//! assert_eq!(options.dtype(), ScalarType::Half);
//! assert_eq!(options.device(), Device::cuda(1));
//! # Ok::<(), c10_core::Error>(())
//! ```

#![forbid(unsafe_code)]

mod default_dtype;
mod device;
mod element;
mod error;
mod float8;
mod halves;
mod layout;
mod limits;
pub mod options;
mod promotion;
mod scalar;
mod scalar_type;
mod stream;
mod type_meta;

pub use half::{bf16, f16};
pub use num_complex::Complex;

pub use crate::default_dtype::{
    default_complex_dtype, default_dtype, dtype_or_default, set_default_dtype,
};
pub use crate::device::{Device, DeviceIndex, DeviceType};
pub use crate::element::Element;
pub use crate::error::{Error, Result};
pub use crate::float8::{Float8E4m3fn, Float8E4m3fnuz, Float8E5m2, Float8E5m2fnuz, Float8E8m0fnu};
pub use crate::layout::{Layout, MemoryFormat};
pub use crate::limits::{FloatInfo, IntegerInfo, finfo, iinfo};
#[doc(inline)]
pub use crate::options::TensorOptions;
pub use crate::promotion::{ResultType, can_cast, promote_types};
pub use crate::scalar::Scalar;
pub use crate::scalar_type::ScalarType;
pub use crate::stream::Stream;
pub use crate::type_meta::TypeMeta;
