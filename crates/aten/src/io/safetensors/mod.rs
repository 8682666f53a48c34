//! Reading and writing [safetensors](https://github.com/huggingface/safetensors) checkpoints.
//!
//! ```
//! use aten::{Device, ScalarType, safetensors};
//!
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("model.safetensors");
//! safetensors::save(&path, [("weight", aten::ones([2, 3], ScalarType::Half)?)])?;
//! let tensors = safetensors::load(&path, Device::CPU)?;
//! assert_eq!(tensors["weight"].sizes(), [2, 3]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A path that ends in `.json`, such as `model.safetensors.index.json`, is the index of a sharded
//! checkpoint, whose shards lie beside it.
//!
//! Every error names the file and the cause. A header is checked against the length of its file
//! before anything is allocated for it.

mod read;
mod shard;
mod write;

use ::safetensors::Dtype;

pub use self::read::{Reader, load};
pub use self::write::{SaveOptions, save, save_with};
use super::signature::MAX_SAFETENSORS_HEADER as MAX_HEADER;
use crate::ScalarType;

/// A file starts with the length of its header, in this many bytes.
const PREFIX: usize = size_of::<u64>();

const DTYPES: [(Dtype, ScalarType); 19] = [
    (Dtype::BOOL, ScalarType::Bool),
    (Dtype::U8, ScalarType::Byte),
    (Dtype::U16, ScalarType::UInt16),
    (Dtype::U32, ScalarType::UInt32),
    (Dtype::U64, ScalarType::UInt64),
    (Dtype::I8, ScalarType::Char),
    (Dtype::I16, ScalarType::Short),
    (Dtype::I32, ScalarType::Int),
    (Dtype::I64, ScalarType::Long),
    (Dtype::F16, ScalarType::Half),
    (Dtype::BF16, ScalarType::BFloat16),
    (Dtype::F32, ScalarType::Float),
    (Dtype::F64, ScalarType::Double),
    (Dtype::C64, ScalarType::ComplexFloat),
    (Dtype::F8_E5M2, ScalarType::Float8E5m2),
    (Dtype::F8_E4M3, ScalarType::Float8E4m3fn),
    (Dtype::F8_E5M2FNUZ, ScalarType::Float8E5m2fnuz),
    (Dtype::F8_E4M3FNUZ, ScalarType::Float8E4m3fnuz),
    (Dtype::F8_E8M0, ScalarType::Float8E8m0fnu),
];
