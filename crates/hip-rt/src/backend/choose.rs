//! Choosing a back end, and starting it.

use std::sync::{Arc, OnceLock};

use super::{Backend, amd, emulated, nvidia};
use crate::{
    base::{BackendKind, Config, Process},
    error::{Error, ErrorCode, Result, ensure, error},
};

/// Starts the back end that `config` names, or else the first that works.
pub(crate) fn choose(config: &Config) -> Result<(BackendKind, Arc<dyn Backend>)> {
    /// The process that started a vendor's driver, which no child of it can start again.
    static DRIVER: OnceLock<Process> = OnceLock::new();
    let mut named = config.backend;
    if config.emulated.sanitized {
        let kind = *named.get_or_insert(BackendKind::Emulated);
        ensure!(
            kind == BackendKind::Emulated,
            InvalidValue,
            "the sanitizer needs the emulated back end, and not {kind}"
        );
    }
    if named != Some(BackendKind::Emulated) {
        DRIVER.get().map_or(Ok(()), |process| process.check())?;
    }
    let open = |kind| {
        let backend = open(kind, config)?;
        if kind != BackendKind::Emulated {
            DRIVER.get_or_init(Process::current);
        }
        Ok((kind, backend))
    };
    if let Some(kind) = named {
        return open(kind);
    }
    let gpu = open(BackendKind::Nvidia)
        .or_else(|nvidia| open(BackendKind::Amd).map_err(|amd| no_gpu(&nvidia, &amd)));
    gpu.or_else(|why| if config.emulated_fallback { open(BackendKind::Emulated) } else { Err(why) })
}

fn no_gpu(nvidia: &Error, amd: &Error) -> Error {
    if nvidia.code() == ErrorCode::InsufficientDriver {
        return nvidia.clone();
    }
    error!(
        NoDevice,
        "no GPU was found; set HIP_RT_BACKEND=emulated to run without one (NVIDIA: {nvidia}; AMD: {amd})"
    )
}

/// Starts one back end.
pub(crate) fn open(kind: BackendKind, config: &Config) -> Result<Arc<dyn Backend>> {
    match kind {
        BackendKind::Nvidia => nvidia::open(),
        BackendKind::Amd => amd::open(),
        BackendKind::Emulated => {
            config.emulated.check()?;
            emulated::open(&config.emulated)
        }
    }
}
