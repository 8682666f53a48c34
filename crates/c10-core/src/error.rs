//! The crate's error.

use crate::{Scalar, ScalarType};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a value was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text names no device.
    #[error(
        "invalid device {0:?}: expected \"cpu\", \"cuda\" or \"cuda:N\", \
         with N from 0 to 255 and no leading zero"
    )]
    InvalidDevice(String),
    /// The text names no dtype.
    #[error("invalid dtype {0:?}: expected a name such as \"float32\", \"bfloat16\" or \"int64\"")]
    InvalidDtype(String),
    /// The two dtypes have no common one.
    #[error("{0} and {1} have no common dtype; cast one of them first")]
    NoCommonDtype(ScalarType, ScalarType),
    /// The dtype cannot be the default.
    #[error("the default dtype must be float16, bfloat16, float32 or float64, not {0}")]
    InvalidDefaultDtype(ScalarType),
    /// The value is outside the dtype's range.
    #[error("{0} cannot be converted to {1} without overflow")]
    Overflow(Scalar, ScalarType),
    /// The dtype is not of the kind that the question is about.
    #[error("expected {expected} dtype, got {found}")]
    #[non_exhaustive]
    WrongKind {
        /// The kind, with its article.
        expected: &'static str,
        /// The dtype.
        found: ScalarType,
    },
}
