//! The emulated device: the host's cores, running the same kernel sources as a GPU.
//!
//! [`stream`] turns commands into tasks, [`scheduler`] picks their order, [`execute`] runs one,
//! [`grid`] spreads a kernel's blocks over the cores, and [`block`] runs a block's threads.
//! The [`sanitizer`] can watch all of that.

mod abi;
mod barrier;
mod block;
mod clock;
mod execute;
mod fiber;
mod grid;
mod memory;
mod module;
mod sanitizer;
mod scheduler;
mod stacks;
mod stream;

use std::{ffi::c_void, sync::Arc};

#[cfg(not(feature = "capi"))]
use self::sanitizer::Sanitizer;
#[cfg(feature = "capi")]
pub(crate) use self::{abi::KernelEntry, module::Kernel, sanitizer::Sanitizer};
use self::{
    memory::Memory,
    module::Module,
    scheduler::Scheduler,
    stream::{Event, Graph, Stream},
};
use super::{
    Backend, DeviceProperties, NativeEvent, NativeGraph, NativeModule, NativeRecording,
    NativeStream, Step,
};
use crate::{
    base::{Dim3, Emulation, Place},
    compile::{Object, Target},
    error::Result,
};

const MAX_SHARED_BYTES: usize = 227 << 10;

pub(crate) fn open(config: &Emulation) -> Result<Arc<dyn Backend>> {
    let sanitizer = config.sanitized.then(Sanitizer::start).transpose()?;
    let memory = Memory::new(config, sanitizer);
    let machine = Arc::new(Machine { memory, warp_size: config.warp_size, sanitizer });
    let scheduler = Scheduler::new(machine.clone(), config.seed);
    Ok(Arc::new(Emulated {
        devices: vec![properties(config); config.devices],
        null_streams: (0..config.devices).map(|_| Stream::new(&scheduler)).collect(),
        machine,
        scheduler,
    }))
}

/// An H100's size, which decides the random numbers that PyTorch draws.
fn properties(config: &Emulation) -> DeviceProperties {
    DeviceProperties {
        name: "Emulated GPU".into(),
        target: Target::EMULATED,
        total_memory: config.memory,
        compute_capability: (9, 0),
        multiprocessors: 132,
        max_threads_per_multiprocessor: 2048,
        max_threads_per_block: 1024,
        max_block: Dim3 { x: 1024, y: 1024, z: 64 },
        max_grid: Dim3 { x: i32::MAX as u32, y: 65535, z: 65535 },
        warp_size: config.warp_size,
        max_shared_memory_per_block: MAX_SHARED_BYTES,
        l2_cache_size: 50 << 20,
        clock_rate_khz: 1_000_000,
        priority_range: (1, -1),
    }
}

/// What running work needs of the devices.
struct Machine {
    memory: Memory,
    warp_size: u32,
    sanitizer: Option<&'static Sanitizer>,
}

struct Emulated {
    devices: Vec<DeviceProperties>,
    null_streams: Vec<Arc<Stream>>,
    machine: Arc<Machine>,
    scheduler: Arc<Scheduler>,
}

impl Backend for Emulated {
    fn devices(&self) -> &[DeviceProperties] {
        &self.devices
    }

    fn free_memory(&self, device: usize) -> Result<usize> {
        Ok(self.machine.memory.free_bytes(device))
    }

    fn allocate(&self, place: Place, bytes: usize) -> Result<u64> {
        self.machine.memory.allocate(place, bytes)
    }

    unsafe fn free(&self, place: Place, address: u64) {
        // SAFETY: the caller's promise is the same.
        unsafe { self.machine.memory.free(place, address) }
    }

    fn null_stream(&self, device: usize) -> Result<Arc<dyn NativeStream>> {
        Ok(self.null_streams[device].clone())
    }

    /// A priority is a hint, and taking it would hide the races that it makes rare.
    fn stream(&self, _device: usize, _priority: i32) -> Result<Arc<dyn NativeStream>> {
        Ok(Stream::new(&self.scheduler))
    }

    unsafe fn external_stream(
        &self,
        device: usize,
        handle: *mut c_void,
    ) -> Result<Arc<dyn NativeStream>> {
        if handle.is_null() {
            return self.null_stream(device);
        }
        // SAFETY: the caller says that this is the handle of a live emulated stream.
        Ok(unsafe { Stream::from_handle(handle) })
    }

    fn event(&self, _device: usize, timing: bool) -> Result<Arc<dyn NativeEvent>> {
        Ok(Arc::new(Event::new(timing)))
    }

    fn load(&self, _device: usize, object: &Object) -> Result<Arc<dyn NativeModule>> {
        Ok(Arc::new(Module::load(object, self.machine.sanitizer)?))
    }

    fn instantiate(&self, _device: usize, steps: Vec<Step>) -> Result<Arc<dyn NativeGraph>> {
        Ok(Arc::new(Graph::new(steps)))
    }

    fn record_foreign(
        &self,
        _device: usize,
        work: &mut dyn FnMut(*mut c_void),
    ) -> Result<Arc<dyn NativeRecording>> {
        Ok(Arc::new(Stream::record(&self.scheduler, work)))
    }
}
