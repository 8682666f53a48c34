//! Errors, with HIP's codes.

mod code;

use std::fmt;

pub use code::ErrorCode;

/// The result of a runtime call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed: HIP's code, and a message that names the cause.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<(ErrorCode, String)>);

impl Error {
    /// Makes an error, for code that extends the runtime, such as a foreign library call.
    #[cold]
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(Box::new((code, message.into())))
    }

    /// The code that HIP returns for this failure.
    pub fn code(&self) -> ErrorCode {
        self.0.0
    }

    /// The message, without the code.
    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.message(), self.code().name())
    }
}

impl std::error::Error for Error {}

/// Builds an [`Error`] from a code's name and a format string.
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorCode::$code, format!($($message)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $code:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($code, $($message)+));
        }
    };
}

pub(crate) use {ensure, error};
