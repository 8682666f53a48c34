//! Views: ops that share the storage and change only sizes, strides and offset.

mod dtype;
mod permute;
mod range;
mod reshape;
mod slice;

pub use self::range::Slice;
