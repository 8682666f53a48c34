//! Which back end a runtime uses, and how the emulated one behaves.

use std::{fmt, str::FromStr};

use crate::error::{Error, Result, ensure, error};

/// What executes a runtime's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BackendKind {
    /// NVIDIA GPUs, through the CUDA driver.
    Nvidia,
    /// AMD GPUs, through ROCm.
    Amd,
    /// The host's cores, running the same kernels.
    Emulated,
}

impl FromStr for BackendKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "nvidia" => Ok(Self::Nvidia),
            "amd" => Ok(Self::Amd),
            "emulated" => Ok(Self::Emulated),
            _ => Err(error!(InvalidValue, "expected nvidia, amd or emulated")),
        }
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nvidia => "nvidia",
            Self::Amd => "amd",
            Self::Emulated => "emulated",
        })
    }
}

/// The settings of a [`Runtime`](crate::Runtime).
///
/// ```
/// use hip_rt::{BackendKind, Config, Runtime};
///
/// let config = Config::new().with_backend(BackendKind::Emulated).with_emulated_devices(2);
/// assert_eq!(Runtime::new(&config)?.device_count(), 2);
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub(crate) backend: Option<BackendKind>,
    pub(crate) emulated: Emulation,
    pub(crate) emulated_fallback: bool,
    pub(crate) checking: bool,
    compile_threads: Option<usize>,
}

/// The shape of the emulated devices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Emulation {
    pub(crate) devices: usize,
    pub(crate) warp_size: u32,
    /// Bytes on each device.
    pub(crate) memory: usize,
    pub(crate) seed: u64,
    pub(crate) sanitized: bool,
}

impl Config {
    /// Whichever GPU is there, and no emulation. This ignores the environment.
    pub fn new() -> Self {
        let emulated =
            Emulation { devices: 1, warp_size: 32, memory: 16 << 30, seed: 0, sanitized: false };
        Self {
            backend: None,
            emulated,
            emulated_fallback: false,
            checking: false,
            compile_threads: None,
        }
    }

    /// The defaults, changed by the environment variables that the setters name.
    pub fn from_env() -> Result<Self> {
        let mut config = Self::new();
        config.backend = setting("HIP_RT_BACKEND")?;
        config.checking = setting::<u8>("HIP_RT_CHECK")?.is_some_and(|value| value != 0);
        config.compile_threads = setting("HIP_RT_COMPILE_THREADS")?;
        // The libraries read this themselves, and would take a mistake in it for their absence.
        super::Without::from_env()?;
        let emulated = &mut config.emulated;
        emulated.devices = setting("HIP_RT_EMULATED_DEVICES")?.unwrap_or(emulated.devices);
        emulated.warp_size = setting("HIP_RT_EMULATED_WARP_SIZE")?.unwrap_or(emulated.warp_size);
        emulated.memory = setting("HIP_RT_EMULATED_MEMORY")?.unwrap_or(emulated.memory);
        emulated.seed = setting("HIP_RT_EMULATED_SEED")?.unwrap_or(emulated.seed);
        emulated.sanitized = setting::<u8>("HIP_RT_SANITIZE")?.is_some_and(|value| value != 0);
        Ok(config)
    }

    /// Uses this back end and no other (`HIP_RT_BACKEND`).
    #[must_use]
    pub fn with_backend(mut self, backend: BackendKind) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Uses the emulated device where no back end is named and there is no GPU.
    #[must_use]
    pub fn with_emulated_fallback(mut self, fallback: bool) -> Self {
        self.emulated_fallback = fallback;
        self
    }

    /// Starts in [checking mode](crate::Runtime::set_checking) (`HIP_RT_CHECK=1`).
    #[must_use]
    pub fn with_checking(mut self, checking: bool) -> Self {
        self.checking = checking;
        self
    }

    /// Runs on the emulated device, and checks every access of the kernels that it compiles
    /// (`HIP_RT_SANITIZE=1`). A stray access, a read of memory that was never written, or a race is
    /// printed with its kernel, block, thread and line, and **ends the process** with status 66.
    /// It needs g++ 11 or later.
    #[must_use]
    pub fn with_sanitizer(mut self, sanitized: bool) -> Self {
        self.emulated.sanitized = sanitized;
        self
    }

    /// Compiles up to this many of aten's modules at once, while the program runs on; by default one
    /// for each core (`HIP_RT_COMPILE_THREADS`). With 0, an op waits for the compiler.
    #[must_use]
    pub fn with_compile_threads(mut self, threads: usize) -> Self {
        self.compile_threads = Some(threads);
        self
    }

    pub(crate) fn compile_threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.compile_threads.unwrap_or_else(cores)
    }

    /// Emulates 1 to 64 devices; 1 by default (`HIP_RT_EMULATED_DEVICES`).
    #[must_use]
    pub fn with_emulated_devices(mut self, count: usize) -> Self {
        self.emulated.devices = count;
        self
    }

    /// Emulates warps of 32 threads, the default, or 64 (`HIP_RT_EMULATED_WARP_SIZE`).
    #[must_use]
    pub fn with_emulated_warp_size(mut self, threads: u32) -> Self {
        self.emulated.warp_size = threads;
        self
    }

    /// Gives each emulated device this many bytes; 16 GiB by default (`HIP_RT_EMULATED_MEMORY`).
    #[must_use]
    pub fn with_emulated_memory(mut self, bytes: usize) -> Self {
        self.emulated.memory = bytes;
        self
    }

    /// Picks among the legal orders of the emulated streams' work (`HIP_RT_EMULATED_SEED`).
    #[must_use]
    pub fn with_emulated_seed(mut self, seed: u64) -> Self {
        self.emulated.seed = seed;
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Emulation {
    pub(crate) fn check(&self) -> Result<()> {
        let Self { devices, warp_size, .. } = *self;
        ensure!(
            (1..=64).contains(&devices),
            InvalidValue,
            "can emulate 1 to 64 devices, not {devices}"
        );
        ensure!(
            matches!(warp_size, 32 | 64),
            InvalidValue,
            "the emulated warp size is 32 or 64, not {warp_size}"
        );
        Ok(())
    }
}

/// The value of an environment variable. An empty one counts as unset.
pub(crate) fn setting<T: FromStr<Err: fmt::Display>>(name: &str) -> Result<Option<T>> {
    let value = std::env::var_os(name).unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" => Ok(None),
        text => text.parse().map(Some).map_err(|why| error!(InvalidValue, "{name}={text}: {why}")),
    }
}
