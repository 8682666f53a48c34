//! Kernel compilation and the emulated device, through the public API.
//!
//! `language` runs on the real GPU where there is one. The rest is about the emulation.

mod cache;
#[path = "../common/mod.rs"]
mod common;
mod compiling;
mod faults;
mod language;
mod memory;
mod sanitizer;
mod schedule;

use common::{assert_mentions, is_rerun, printed_by, rerun};
use hip_rt::{BackendKind, Config, Device, Result, Runtime};

fn emulation() -> Config {
    Config::new().with_backend(BackendKind::Emulated)
}

/// The first device of a new runtime.
fn open(config: &Config) -> Result<Device> {
    Runtime::new(config)?.device(0)
}
