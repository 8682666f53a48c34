//! Streams, memory and graphs: what safe code cannot get wrong.

mod allocator;
mod asynchronous;
mod checking;
mod compiling;
mod current;
mod faults;
mod graphs;
mod ordering;
mod scaling;
mod stress;
mod threads;
mod timeline;

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use aten::cuda::{self, Stream};
use aten::{Device, Result, ScalarType, Tensor};

const MIB: usize = 1 << 20;

fn floats() -> (ScalarType, Device) {
    (ScalarType::Float, aten_tests::gpu())
}

fn full(len: i64, value: f32) -> Result<Tensor> {
    aten::full([len], value, floats())
}

fn bytes(len: usize) -> Result<Tensor> {
    aten::empty([len as i64], (ScalarType::Byte, aten_tests::gpu()))
}

fn new_stream() -> Result<Stream> {
    aten_tests::gpu();
    Ok(Stream::new()?)
}

#[track_caller]
fn assert_all(tensor: &Tensor, value: f32) {
    let values = tensor.to_vec::<f32>().unwrap();
    assert_eq!(values.iter().find(|&&found| found != value), None, "expected only {value}");
}

fn automatic_waits() -> Result<u64> {
    Ok(cuda::runtime()?.statistics()?.automatic_waits)
}

/// Runs `work` on another thread, and waits for it.
fn elsewhere<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

/// Holds a stream up long enough for whatever does not wait for it to overtake it.
fn stall(stream: &Stream) -> Result<()> {
    Ok(stream.as_hip().host_function(|| std::thread::sleep(Duration::from_millis(30)))?)
}

/// Holds a stream up until it is dropped. A driver may wait for the whole device when it frees or
/// loads something, so a test with a gate is isolated, and warms its kernels first.
struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    fn on(stream: &Stream) -> Result<Self> {
        let gate = Self(Arc::default());
        let shared = gate.0.clone();
        stream.as_hip().host_function(move || {
            let (open, opened) = &*shared;
            drop(opened.wait_while(open.lock().unwrap(), |open| !*open));
        })?;
        Ok(gate)
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }
}

/// Runs a test on two emulated devices of `mib` MiB, whatever the machine has.
fn emulated(mib: usize, body: impl FnOnce() -> Result<()>) {
    let memory = (mib * MIB).to_string();
    let settings = [
        ("HIP_RT_BACKEND", "emulated"),
        ("HIP_RT_EMULATED_DEVICES", "2"),
        ("HIP_RT_EMULATED_MEMORY", &memory),
    ];
    aten_tests::isolated_with(&settings, body);
}

/// Runs a test in a process of its own, with the GPU chosen.
fn alone(body: impl FnOnce() -> Result<()>) {
    aten_tests::isolated(|| {
        aten_tests::gpu();
        body()
    });
}

/// For a test that plants a bug, at which the sanitizer would end the process.
const UNSANITIZED: (&str, &str) = ("HIP_RT_SANITIZE", "0");

/// [`alone`], for a test of the cache, which a memory checker's run would have turned off.
fn caching(body: impl FnOnce() -> Result<()>) {
    alone(|| {
        cuda::set_caching(true);
        body()
    });
}
