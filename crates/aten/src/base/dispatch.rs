//! From a dtype known at run time to a Rust type.

use crate::ScalarType::{self, *};

/// The integer dtypes that ops compute on.
#[cfg(feature = "cuda")]
pub(crate) const INTEGRAL: &[ScalarType] = &[Byte, Char, Short, Int, Long];

/// The floating-point dtypes that ops compute on.
pub(crate) const FLOATING: &[ScalarType] = &[Half, BFloat16, Float, Double];

/// Every dtype that ops compute on. The others can be stored, viewed and copied.
pub(crate) const COMPUTE: &[ScalarType] =
    &[Bool, Byte, Char, Short, Int, Long, Half, BFloat16, Float, Double];

/// Whether tensors of `dtype` can have gradients.
#[inline]
pub(crate) fn is_continuous(dtype: ScalarType) -> bool {
    dtype.is_floating_point() || dtype.is_complex()
}

/// One integer dtype of each width, for kernels that only move elements.
#[cfg(feature = "cuda")]
pub(crate) const BITS: &[ScalarType] = &[Byte, Short, Int, Long];

/// `dispatch!(op, dtype, floating, T => body)` evaluates `body` with `T` as the Rust type of
/// `dtype`, and returns the op's error for a dtype outside the set. The set is `floating`,
/// `integral`, `numeric` (both), `compute` (and `Bool`), or a list such as `[Float, Double]`.
///
/// The body is compiled once for each dtype, so keep it to an inner loop.
macro_rules! dispatch {
    ($op:expr, $dtype:expr, floating, $($rest:tt)+) => {
        $crate::base::dispatch::dispatch!($op, $dtype, [Half, BFloat16, Float, Double], $($rest)+)
    };
    ($op:expr, $dtype:expr, integral, $($rest:tt)+) => {
        $crate::base::dispatch::dispatch!($op, $dtype, [Byte, Char, Short, Int, Long], $($rest)+)
    };
    ($op:expr, $dtype:expr, numeric, $($rest:tt)+) => {
        $crate::base::dispatch::dispatch!(
            $op, $dtype, [Byte, Char, Short, Int, Long, Half, BFloat16, Float, Double], $($rest)+
        )
    };
    ($op:expr, $dtype:expr, compute, $($rest:tt)+) => {
        $crate::base::dispatch::dispatch!(
            $op, $dtype, [Bool, Byte, Char, Short, Int, Long, Half, BFloat16, Float, Double],
            $($rest)+
        )
    };
    ($op:expr, $dtype:expr, [$($variant:ident),+], $T:ident => $body:expr) => {
        match $dtype {
            $($crate::ScalarType::$variant => {
                type $T = $crate::base::dispatch::rust::$variant;
                $body
            })+
            other => return Err($op.unsupported(other)),
        }
    };
}

pub(crate) use dispatch;

/// The Rust type of each compute dtype, under the dtype's name.
pub(crate) mod rust {
    pub(crate) type Bool = bool;
    pub(crate) type Byte = u8;
    pub(crate) type Char = i8;
    pub(crate) type Short = i16;
    pub(crate) type Int = i32;
    pub(crate) type Long = i64;
    pub(crate) type Half = half::f16;
    pub(crate) type BFloat16 = half::bf16;
    pub(crate) type Float = f32;
    pub(crate) type Double = f64;
}
