//! HIP's error codes.

macro_rules! codes {
    ($($name:ident = $value:literal, $text:literal;)+) => {
        /// HIP's error codes. CUDA's driver numbers these alike.
        #[doc(alias = "hipError_t")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i32)]
        pub enum ErrorCode {
            $(#[doc = $text] $name = $value,)+
        }

        impl ErrorCode {
            /// The code with this number, if it is one that we know.
            pub const fn from_raw(value: i32) -> Option<Self> {
                match value {
                    $($value => Some(Self::$name),)+
                    _ => None,
                }
            }

            /// HIP's name for the code, such as `hipErrorInvalidValue`.
            #[doc(alias = "hipGetErrorName")]
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => concat!("hipError", stringify!($name)),)+
                }
            }

            /// What the code means, in a sentence.
            #[doc(alias = "hipGetErrorString")]
            pub const fn description(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)+
                }
            }
        }
    };
}

codes! {
    InvalidValue = 1, "An argument is out of range.";
    OutOfMemory = 2, "There is not enough memory.";
    NotInitialized = 3, "The driver could not start.";
    InvalidConfiguration = 9, "The device cannot run this grid or block.";
    InvalidPitchValue = 12, "A pitch is smaller than the row.";
    InvalidSymbol = 13, "There is no such device symbol.";
    InvalidDevicePointer = 17, "The pointer is not in device memory.";
    InvalidMemcpyDirection = 21, "The direction of the copy is not valid.";
    InsufficientDriver = 35, "The driver is too old.";
    InvalidDeviceFunction = 98, "There is no such kernel.";
    NoDevice = 100, "There is no device.";
    InvalidDevice = 101, "There is no device with this index.";
    InvalidImage = 200, "The compiled object cannot be loaded.";
    InvalidContext = 201, "The device's context is not valid.";
    NoBinaryForGpu = 209, "The object was compiled for another device.";
    UnsupportedLimit = 215, "The device has no such limit.";
    InvalidSource = 300, "The kernel source does not compile.";
    FileNotFound = 301, "A file is missing.";
    SharedObjectSymbolNotFound = 302, "A library lacks a function.";
    SharedObjectInitFailed = 303, "A library or compiler is missing.";
    OperatingSystem = 304, "A call to the operating system failed.";
    InvalidHandle = 400, "The handle is not live.";
    IllegalState = 401, "The call is not allowed in this state.";
    NotFound = 500, "There is nothing of this name.";
    NotReady = 600, "The work has not finished.";
    IllegalAddress = 700, "A kernel touched memory that is not its own.";
    LaunchOutOfResources = 701, "The kernel needs more registers or shared memory than there is.";
    PeerAccessAlreadyEnabled = 704, "Access to the peer is enabled already.";
    PeerAccessNotEnabled = 705, "Access to the peer is not enabled.";
    ContextIsDestroyed = 709, "The stream or event has been destroyed.";
    Assert = 710, "An assertion failed in a kernel.";
    HostMemoryAlreadyRegistered = 712, "The host memory is registered already.";
    HostMemoryNotRegistered = 713, "The host memory is not registered.";
    LaunchFailure = 719, "A kernel or host function failed.";
    CooperativeLaunchTooLarge = 720, "The device cannot hold all blocks of a cooperative launch.";
    NotPermitted = 800, "A host function may not call the runtime.";
    NotSupported = 801, "The back end cannot do this.";
    StreamCaptureUnsupported = 900, "The call is not allowed while a stream captures.";
    StreamCaptureInvalidated = 901, "An earlier error invalidated the capture.";
    StreamCaptureMerge = 902, "The call would merge two captures.";
    StreamCaptureUnmatched = 903, "The capture began on another stream.";
    StreamCaptureUnjoined = 904, "A branch of the capture was not joined back.";
    StreamCaptureIsolation = 905, "The call would make a capture depend on work outside it.";
    StreamCaptureImplicit = 906, "The call would make the null stream depend on a capture.";
    CapturedEvent = 907, "The event was recorded inside a capture.";
    StreamCaptureWrongThread = 908, "The capture began on another thread.";
    GraphExecUpdateFailure = 910, "The new graph differs from the instantiated one in shape.";
    Unknown = 999, "The cause is not known.";
    Race = 10_000, "Checking mode found two unordered uses of the same bytes. HIP has no such code.";
}
