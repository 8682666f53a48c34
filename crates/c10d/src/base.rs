//! What the rest of the crate shares: errors, the line of a call, and waiting.

use std::fmt;
use std::panic::Location;
use std::thread;
use std::time::{Duration, Instant};

use aten::{Error, ErrorKind, Result};

/// A public function's name, and the line that called it.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(crate) name: &'static str,
    pub(crate) location: &'static Location<'static>,
}

/// Runs the body of the public function `name`, whose errors then show the line that called that.
#[track_caller]
pub(crate) fn call<T>(name: &'static str, body: impl FnOnce(Site) -> Result<T>) -> Result<T> {
    match body(Site { name, location: Location::caller() }) {
        Ok(value) => Ok(value),
        Err(error) => Err(error.during(name)),
    }
}

/// `ensure!(condition, Kind, "format", ..)` returns an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            return Err(aten::Error::new(aten::ErrorKind::$kind, format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

pub(crate) fn failure(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Distributed, cause.to_string())
}

/// The error for a wait that has lasted for `timeout`.
pub(crate) fn timed_out(timeout: Duration, awaited: impl fmt::Display) -> Error {
    failure(format_args!(
        "gave up after {} s of waiting for {awaited}; C10D_TIMEOUT sets that time",
        timeout.as_secs_f64()
    ))
}

/// What a call that times out has waited for.
pub(crate) const PEERS: &str = "the other ranks: one has died, is stuck, or has made another call, \
                                which HIP_RT_CHECK=1 would show";

/// Gives up the core between two polls of something that began at `start`: briefly at first, and then for longer.
pub(crate) fn pause(start: Instant) {
    match start.elapsed().as_millis() {
        ..2 => thread::yield_now(),
        2..1000 => thread::sleep(Duration::from_micros(50)),
        _ => thread::sleep(Duration::from_millis(1)),
    }
}

pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<thread::JoinHandle<T>> {
    let thread = thread::Builder::new().name(name.into()).spawn(work);
    thread.map_err(|error| Error::new(ErrorKind::Io, format!("cannot start a thread: {error}")))
}
