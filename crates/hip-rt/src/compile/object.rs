//! Compiled code.

use std::{fmt, sync::Arc};

use super::Target;

/// Code for one target, ready to load as a module. Clones share the bytes.
#[derive(Clone)]
pub struct Object(Arc<Inner>);

struct Inner {
    target: Target,
    output: Output,
}

/// What a compiler gives.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Output {
    pub(super) bytes: Vec<u8>,
    pub(super) log: String,
    /// Each instance, and its symbol.
    pub(super) lowered: Vec<(String, String)>,
}

impl Object {
    pub(super) fn new(target: &Target, output: Output) -> Self {
        Self(Arc::new(Inner { target: target.clone(), output }))
    }

    pub(super) fn output(&self) -> &Output {
        &self.0.output
    }

    /// Takes code that was compiled elsewhere: a cubin or fat binary, PTX with a final zero byte,
    /// an AMD code object, or the [`bytes`](Self::bytes) of an emulated object.
    ///
    /// # Safety
    ///
    /// The bytes must be whole and undamaged. Drivers and the system's loader trust the sizes and
    /// offsets in them.
    pub unsafe fn from_bytes(target: &Target, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(target, Output { bytes: bytes.into(), ..Output::default() })
    }

    /// What the code runs on.
    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// A cubin, an AMD code object or a shared library of the host's. For a GPU that is newer than
    /// NVRTC, it is PTX.
    #[doc(alias = "hiprtcGetCode")]
    pub fn bytes(&self) -> &[u8] {
        &self.0.output.bytes
    }

    /// The compiler's warnings.
    #[doc(alias = "hiprtcGetProgramLog")]
    pub fn log(&self) -> &str {
        &self.0.output.log
    }

    /// The symbol of an instance, spelled as it was for [`with_instance`](super::Source::with_instance).
    #[doc(alias = "hiprtcGetLoweredName")]
    pub fn lowered_name(&self, instance: &str) -> Option<&str> {
        let mut names = self.0.output.lowered.iter();
        names.find(|(name, _)| name == instance).map(|(_, symbol)| symbol.as_str())
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({} bytes for {})", self.bytes().len(), self.target())
    }
}
