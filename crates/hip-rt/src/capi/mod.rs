//! HIP's C functions, as a thin layer over [`Core`]. `include/hip` declares and documents them.
//!
//! Note [The C boundary]
//!
//! Only C calls these functions, and it promises what HIP asks of it: a pointer is null or valid,
//! and an array is as long as its count. Handles, enums and flags arrive as plain integers and are
//! checked, so any value is safe. Pointers arrive as the types in [`pointer`], which only a C caller
//! can make and which refuse null. Every function runs its body in [`call`] or [`guard`], so a
//! failure becomes the thread's last error and a panic goes no further.

mod absent;
mod address;
mod advice;
mod any_node;
mod capture;
mod child;
mod context;
mod copy;
mod cuda;
mod device;
mod error;
mod event;
mod exec;
mod fill;
mod graph;
mod graph_memory;
mod host;
mod hosted;
mod identity;
mod image;
mod kernel;
mod kernel_node;
mod launch;
mod location;
mod lookup;
mod managed;
mod mask;
mod memory;
mod module;
mod node;
mod occupancy;
mod peer;
mod pointer;
mod pool;
mod properties;
mod rtc;
mod sanitizer;
mod settings;
mod stream;
mod update;
mod user_object;
mod value;
mod volume;

use std::cell::Cell;

use self::error::{Status, guard};
pub(crate) use self::rtc::compile;
use crate::{
    api::Runtime,
    backend::emulated::Sanitizer,
    base::{BackendKind, Config, setting},
    error::{Result, ensure},
    raw::Core,
};

/// A pointer that we do not follow ourselves, such as one to device memory.
type Address = u64;

const _: () = assert!(size_of::<usize>() == size_of::<Address>(), "HIP is for 64-bit machines");

/// Runs a function's body with the process's runtime, which the first call starts.
fn call(body: impl FnOnce(&Core) -> Result<()>) -> Status {
    if cuda::in_force() {
        return cuda::call(body);
    }
    query(body)
}

/// As [`call`], for a function that CUDA still answers after a kernel has failed.
fn query(body: impl FnOnce(&Core) -> Result<()>) -> Status {
    guard(|| body(runtime()?))
}

fn runtime() -> Result<&'static Core> {
    Runtime::try_global().map_or_else(start, Ok).map(Runtime::raw)
}

/// Takes the back end that the environment names, else the only one that can run the program's own
/// kernels if it has any, else a GPU, else the emulated device.
#[cold]
fn start() -> Result<&'static Runtime> {
    thread_local!(static STARTING: Cell<bool> = const { Cell::new(false) });

    let mut config = Config::from_env()?.with_emulated_fallback(true);
    if cuda::in_force() {
        config = config.with_emulated_warp_size(32);
    }
    if Sanitizer::of_program().is_some() {
        config = config.with_sanitizer(true);
    }
    let named = setting("HIP_RT_CAPI_BACKEND")?.or(config.backend);
    config.backend = named.or(hosted::has_kernels().then_some(BackendKind::Emulated));
    ensure!(
        !STARTING.replace(true),
        NoDevice,
        "libhip_rt was loaded as its own AMD driver: set HIP_RT_CAPI_BACKEND to emulated or nvidia"
    );
    let started = Runtime::set_global(&config);
    STARTING.set(false);
    started
}
