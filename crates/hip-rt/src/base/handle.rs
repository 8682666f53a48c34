//! Copyable names for the runtime's objects.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering},
};

/// A number that is given out once in the process, to an object of any kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub(crate) struct Id(pub(crate) u64);

impl Id {
    /// Far from the special handles, and from the small numbers that a bug would make up.
    const FIRST: u64 = 1 << 40;

    pub(crate) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(Id::FIRST);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.checked_sub(Self::FIRST) {
            Some(number) if number < Self::FIRST => write!(f, "{number}"),
            _ => write!(f, "{:#x}", self.0),
        }
    }
}

macro_rules! handles {
    ($($(#[$doc:meta])+ $name:ident;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(crate) Id);

        impl $name {
            /// The handle with this value, which need not be live.
            pub const fn from_raw(value: u64) -> Self {
                Self(Id(value))
            }

            /// The handle's value, as C code sees it.
            pub const fn to_raw(self) -> u64 {
                self.0.0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({})", stringify!($name), self.0)
            }
        }
    )+};
}

handles! {
    /// Names a stream.
    #[doc(alias = "hipStream_t")]
    StreamHandle;
    /// Names an event.
    #[doc(alias = "hipEvent_t")]
    EventHandle;
    /// Names a graph.
    #[doc(alias = "hipGraph_t")]
    GraphHandle;
    /// Names a node of a graph.
    #[doc(alias = "hipGraphNode_t")]
    NodeHandle;
    /// Names an instantiated graph.
    #[doc(alias = "hipGraphExec_t")]
    GraphExecHandle;
    /// Names a loaded module.
    #[doc(alias = "hipModule_t")]
    ModuleHandle;
    /// Names a kernel of a module.
    #[doc(alias = "hipFunction_t")]
    FunctionHandle;
}

impl StreamHandle {
    /// The null stream of the calling thread's current device.
    pub const NULL: Self = Self(Id(0));
    /// Another name for [`NULL`](Self::NULL).
    #[doc(alias = "hipStreamLegacy")]
    pub const LEGACY: Self = Self(Id(1));
    /// The calling thread's own stream on its current device.
    #[doc(alias = "hipStreamPerThread")]
    pub const PER_THREAD: Self = Self(Id(2));
}
