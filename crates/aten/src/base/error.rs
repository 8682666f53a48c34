//! The crate's error type.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It prints the op's name, the cause and the line that made the call, and is
/// one word in size.
///
/// ```
/// use aten::{ErrorKind, ScalarType};
///
/// let a = aten::ones([2, 3], ScalarType::Float)?;
/// let b = aten::ones([4], ScalarType::Float)?;
/// let error = a.add(&b).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// let at = error.location();
/// assert_eq!(error.to_string(), format!("add: sizes [2, 3] and [4] do not broadcast (at {at})"));
/// # Ok::<(), aten::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "c10::Error")]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    op: Option<&'static str>,
    location: &'static Location<'static>,
    cause: Arc<dyn std::error::Error + Send + Sync>,
}

/// The class of an [`Error`], for callers that handle some failures and not others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Sizes or strides do not fit the op or each other.
    Shape,
    /// A dimension or an index is out of range.
    Index,
    /// A dtype does not fit the op or the other arguments.
    Dtype,
    /// A tensor, stream or generator is on the wrong device, or the device is not there.
    Device,
    /// Some other argument has a value that the op does not take.
    InvalidArgument,
    /// An output shares memory with itself or with an input.
    Overlap,
    /// The request is valid in PyTorch, and not available here.
    Unsupported,
    /// The host or the device has too little memory.
    OutOfMemory,
    /// The call is not allowed while a graph is being captured, or the capture failed.
    Capture,
    /// An earlier kernel reported bad input that only it could see, such as an index out of range.
    Fault,
    /// Checking mode found two uses of the same memory that nothing orders.
    Race,
    /// The GPU runtime failed. [`Error::downcast_ref`] gives its error, with HIP's code.
    Runtime,
    /// A file cannot be read or written.
    Io,
    /// A file or a saved state is damaged, or is not of the expected format.
    Format,
    /// A gradient cannot be computed, or an op would make one wrong.
    Autograd,
    /// The processes of a job cannot reach each other, one of them has failed, or their calls differ.
    Distributed,
}

impl Error {
    /// An error of your own, from a message or from another error. It shows the caller's line, so a
    /// function that is marked `#[track_caller]` reports the line that called it, as ops do.
    ///
    /// ```
    /// use aten::{Error, ErrorKind};
    ///
    /// let error = Error::new(ErrorKind::Shape, "the width is not a multiple of the heads");
    /// assert_eq!(error.location().line(), line!() - 1);
    /// ```
    #[cold]
    #[track_caller]
    pub fn new(
        kind: ErrorKind,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        let (location, cause) = (Location::caller(), cause.into().into());
        Self(Box::new(Details { kind, op: None, location, cause }))
    }

    /// Names the op that failed. The outermost op wins, as it is the one that the user called.
    #[cold]
    pub(super) fn in_op(mut self, op: &'static str, location: &'static Location<'static>) -> Self {
        (self.0.op, self.0.location) = (Some(op), location);
        self
    }

    /// Makes this the error of your own function `name`, at the line that called that. The function must
    /// be marked `#[track_caller]`.
    #[must_use]
    #[track_caller]
    pub fn during(self, name: &'static str) -> Self {
        self.in_op(name, Location::caller())
    }

    /// The file and line of the call that failed.
    pub fn location(&self) -> &'static Location<'static> {
        self.0.location
    }

    /// The cause alone, without the op's name and the line.
    pub fn message(&self) -> impl fmt::Display {
        &self.0.cause
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The error of a lower layer that this one wraps, if it is of type `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.cause.downcast_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(op) = self.0.op {
            write!(f, "{op}: ")?;
        }
        write!(f, "{} (at {})", self.0.cause, self.0.location)
    }
}

/// Reads as the message does, since this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.source()
    }
}

impl From<c10_core::Error> for Error {
    #[track_caller]
    fn from(error: c10_core::Error) -> Self {
        let kind = match error {
            c10_core::Error::InvalidDevice(_) => ErrorKind::Device,
            c10_core::Error::Overflow(..) => ErrorKind::InvalidArgument,
            _ => ErrorKind::Dtype,
        };
        Self::new(kind, error)
    }
}

#[cfg(feature = "cuda")]
impl From<hip_rt::Error> for Error {
    #[track_caller]
    fn from(error: hip_rt::Error) -> Self {
        use hip_rt::ErrorCode::*;
        let kind = match error.code() {
            OutOfMemory => ErrorKind::OutOfMemory,
            Assert => ErrorKind::Fault,
            Race => ErrorKind::Race,
            NotInitialized | InsufficientDriver | NoDevice | InvalidDevice => ErrorKind::Device,
            StreamCaptureUnsupported
            | StreamCaptureInvalidated
            | StreamCaptureMerge
            | StreamCaptureUnmatched
            | StreamCaptureUnjoined
            | StreamCaptureIsolation
            | StreamCaptureImplicit
            | CapturedEvent
            | StreamCaptureWrongThread => ErrorKind::Capture,
            _ => ErrorKind::Runtime,
        };
        Self::new(kind, error)
    }
}

impl From<std::convert::Infallible> for Error {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

const _: () = assert!(size_of::<Result<()>>() == size_of::<usize>());
