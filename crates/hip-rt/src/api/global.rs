//! The runtime that the process shares.

use std::{path::PathBuf, sync::OnceLock};

use super::Runtime;
use crate::{
    base::{BackendKind, Config, setting},
    error::{Result, ensure},
};

static GLOBAL: OnceLock<(Runtime, Config)> = OnceLock::new();

impl Runtime {
    /// The process's runtime. If none has been chosen, the environment chooses it now.
    #[inline]
    pub fn global() -> Result<&'static Self> {
        Self::try_global().map_or_else(|| Self::set_global(&Config::from_env()?), Ok)
    }

    /// The process's runtime, if it has been chosen.
    #[inline]
    pub fn try_global() -> Option<&'static Self> {
        GLOBAL.get().map(|(runtime, _)| runtime)
    }

    /// Chooses the process's runtime. Choosing the same again is fine, and anything else an error.
    ///
    /// If `HIP_RT_TRACE` names a file, the runtime's timeline is written there when the process
    /// exits.
    pub fn set_global(config: &Config) -> Result<&'static Self> {
        let (wanted, trace) = (Self::new(config)?, setting::<PathBuf>("HIP_RT_TRACE")?);
        let mut first = false;
        let (runtime, chosen) = GLOBAL.get_or_init(|| {
            first = true;
            (wanted.clone(), config.clone())
        });
        let kind = runtime.backend();
        ensure!(
            kind == wanted.backend()
                && (kind != BackendKind::Emulated || chosen.emulated == config.emulated),
            IllegalState,
            "the process already uses the {kind} back end with other settings: choose once, before the first use"
        );
        if config.checking {
            runtime.set_checking(true)?;
        }
        if let Some(path) = trace.filter(|_| first) {
            trace_until_exit(runtime, path)?;
        }
        Ok(runtime)
    }
}

/// Traces the process's runtime, and writes the timeline to `path` when the process exits.
fn trace_until_exit(runtime: &'static Runtime, path: PathBuf) -> Result<()> {
    static TRACED: OnceLock<(&'static Runtime, PathBuf)> = OnceLock::new();
    extern "C" fn write() {
        if let Some((runtime, path)) = TRACED.get()
            && runtime.check_process().is_ok()
            && let Err(failure) = runtime.finish_trace(path)
        {
            eprintln!("HIP_RT_TRACE: {failure}");
        }
    }
    runtime.start_trace()?;
    // A driver registers its own clean-up when a device is first used. Ours must run before it.
    runtime.device(0)?.null_stream()?;
    TRACED.get_or_init(|| (runtime, path));
    // SAFETY: the handler is a plain function that lives as long as the process.
    unsafe { libc::atexit(write) };
    Ok(())
}
