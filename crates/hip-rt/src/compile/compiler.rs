//! Picks a target's compiler.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Source, Target, hiprtc, host::Host, nvrtc, object::Output};
use crate::{
    base::BackendKind,
    error::{Error, Result, error},
};

/// A compiler for one target.
pub(super) trait Compiler: Send + Sync {
    /// Its name, version and place, for a person to read.
    fn description(&self) -> &str;

    /// Tells this compiler from any that might give other code.
    fn identity(&self) -> &[u8; 32];

    /// Compiles a source that has been checked.
    fn compile(&self, source: &Source, target: &Target) -> Result<Output>;
}

/// Looks once for each target.
pub(super) fn find(target: &Target) -> Result<&'static dyn Compiler> {
    type Found = Result<&'static dyn Compiler>;
    static FOUND: LazyLock<Mutex<FxHashMap<Target, Found>>> = LazyLock::new(Mutex::default);
    fn keep(compiler: impl Compiler + 'static) -> &'static dyn Compiler {
        Box::leak(Box::new(compiler))
    }
    let look = || match target.backend() {
        BackendKind::Nvidia => nvrtc::find(target).map(keep),
        BackendKind::Amd => hiprtc::find(target).map(keep),
        BackendKind::Emulated => Host::find().map(keep),
    };
    FOUND.lock().entry(target.clone()).or_insert_with(look).clone()
}

/// The error for a source that the compiler refused.
pub(super) fn refused(source: &Source, target: &Target, log: &str) -> Error {
    error!(InvalidSource, "{} does not compile for {target}:\n{}", source.name, log.trim_end())
}
