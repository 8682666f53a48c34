//! libamdhip64's side of [`Driver`].

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "each is one call, under the trait's contract"
)]

use std::{
    ffi::{CStr, c_int, c_void},
    ptr::{null, null_mut},
};

use super::{Rocm, api, metadata};
use crate::{
    backend::{
        CopyCall, DeviceProperties, FillCall, KernelCall, KernelInfo,
        vendor::{Blas, Driver, Handle, HostCallback, NodeCall, Resource},
    },
    base::Place,
    error::Result,
};

/// HIP wants an empty list as a null pointer.
fn first_of(nodes: &[Handle]) -> *const Handle {
    if nodes.is_empty() { null() } else { nodes.as_ptr() }
}

impl Driver for Rocm {
    fn devices(&self) -> &[DeviceProperties] {
        &self.devices
    }

    fn enter(&self, device: usize) -> Result<Option<Handle>> {
        // This reads a thread-local, and another library may have changed it since our last call.
        let current = self.output(|out| unsafe { (self.api.hipGetDevice)(out) })? as usize;
        if current == device {
            return Ok(None);
        }
        self.check(unsafe { (self.api.hipSetDevice)(device as c_int) })?;
        Ok(Some(Handle(current)))
    }

    fn leave(&self, previous: Handle) {
        _ = unsafe { (self.api.hipSetDevice)(previous.0 as c_int) };
    }

    fn enable_peer_access(&self, device: usize, peer: usize) -> Result<()> {
        let Some(hip) = &self.peers else { return Ok(()) };
        let (device, peer) = (device as c_int, peer as c_int);
        if self.output(|can| unsafe { (hip.hipDeviceCanAccessPeer)(can, device, peer) })? == 0 {
            return Ok(());
        }
        // A failure would stay as the thread's last error, for another library to take as its own.
        self.check(unsafe { (hip.hipDeviceEnablePeerAccess)(peer, 0) })
            .inspect_err(|_| _ = unsafe { (hip.hipGetLastError)() })
    }

    fn free_memory(&self) -> Result<usize> {
        self.output(|free| unsafe { (self.api.hipMemGetInfo)(free, &mut 0) })
    }

    fn allocate(&self, place: Place, bytes: usize) -> Result<u64> {
        let shared = api::HOST_MALLOC_PORTABLE | api::HOST_MALLOC_MAPPED;
        self.output(|out| match place {
            Place::Device(_) => unsafe { (self.api.hipMalloc)(out, bytes) },
            Place::Pinned => unsafe { (self.api.hipHostMalloc)(out, bytes, shared) },
        })
    }

    unsafe fn free(&self, place: Place, address: u64) -> Result<()> {
        let free = if place == Place::Pinned { self.api.hipHostFree } else { self.api.hipFree };
        self.check(unsafe { free(address) })
    }

    unsafe fn destroy(&self, resource: Resource, handle: Handle) -> Result<()> {
        let destroy = match resource {
            Resource::Stream => self.api.hipStreamDestroy,
            Resource::Event => self.api.hipEventDestroy,
            Resource::Module => self.api.hipModuleUnload,
            Resource::Graph => self.api.hipGraphDestroy,
            Resource::Exec => self.api.hipGraphExecDestroy,
        };
        self.check(unsafe { destroy(handle) })
    }

    fn stream_create(&self, priority: i32) -> Result<Handle> {
        self.output(|out| unsafe {
            (self.api.hipStreamCreateWithPriority)(out, api::STREAM_NON_BLOCKING, priority)
        })
    }

    unsafe fn stream_query(&self, stream: Handle) -> Result<()> {
        self.check(unsafe { (self.api.hipStreamQuery)(stream) })
    }

    unsafe fn stream_synchronize(&self, stream: Handle) -> Result<()> {
        self.check(unsafe { (self.api.hipStreamSynchronize)(stream) })
    }

    fn device_synchronize(&self) -> Result<()> {
        self.check(unsafe { (self.api.hipDeviceSynchronize)() })
    }

    fn event_create(&self, timing: bool) -> Result<Handle> {
        let flags = api::EVENT_BLOCKING_SYNC | if timing { 0 } else { api::EVENT_DISABLE_TIMING };
        self.output(|out| unsafe { (self.api.hipEventCreateWithFlags)(out, flags) })
    }

    unsafe fn event_query(&self, event: Handle) -> Result<()> {
        self.check(unsafe { (self.api.hipEventQuery)(event) })
    }

    unsafe fn event_synchronize(&self, event: Handle) -> Result<()> {
        self.check(unsafe { (self.api.hipEventSynchronize)(event) })
    }

    unsafe fn event_elapsed(&self, start: Handle, end: Handle) -> Result<f32> {
        self.output(|millis| unsafe { (self.api.hipEventElapsedTime)(millis, start, end) })
    }

    unsafe fn module_load(&self, image: &[u8]) -> Result<Handle> {
        self.output(|out| unsafe { (self.api.hipModuleLoadData)(out, image.as_ptr()) })
    }

    unsafe fn function(
        &self,
        _device: usize,
        (module, image): (Handle, &[u8]),
        symbol: &CStr,
    ) -> Result<(Handle, KernelInfo)> {
        let function = self.output(|out| unsafe {
            (self.api.hipModuleGetFunction)(out, module, symbol.as_ptr())
        })?;
        let get = |attribute| {
            self.output(|out| unsafe { (self.api.hipFuncGetAttribute)(out, attribute, function) })
                .map(c_int::unsigned_abs)
        };
        let name = symbol.to_string_lossy().into_owned();
        let (offsets, parameters) = metadata::parameters(image, &name).unzip();
        let info = KernelInfo {
            name,
            parameters,
            offsets,
            max_threads_per_block: get(api::FUNC_MAX_THREADS_PER_BLOCK)?,
            static_shared_bytes: get(api::FUNC_SHARED_SIZE_BYTES)? as usize,
        };
        Ok((function, info))
    }

    unsafe fn global(&self, module: Handle, symbol: &CStr) -> Result<(u64, usize)> {
        self.output(|(address, len): &mut (u64, usize)| unsafe {
            (self.api.hipModuleGetGlobal)(address, len, module, symbol.as_ptr())
        })
    }

    unsafe fn launch(&self, stream: Handle, function: Handle, call: &KernelCall) -> Result<()> {
        let KernelCall { grid, block, .. } = call;
        let (shared, mut args) = (call.shared_bytes as u32, call.args.pointers());
        #[rustfmt::skip]
        let status = unsafe {
            (self.api.hipModuleLaunchKernel)(
                function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                shared, stream, args.as_mut_ptr(), null_mut(),
            )
        };
        self.check(status)
    }

    unsafe fn copy(&self, stream: Handle, copy: &CopyCall) -> Result<()> {
        let CopyCall { to, to_pitch, from, from_pitch, width, rows, .. } = *copy;
        let (hip, kind) = (&self.api, api::MEMCPY_DEFAULT);
        self.check(unsafe {
            if rows == 1 {
                (hip.hipMemcpyAsync)(to, from, width, kind, stream)
            } else {
                (hip.hipMemcpy2DAsync)(to, to_pitch, from, from_pitch, width, rows, kind, stream)
            }
        })
    }

    unsafe fn fill(&self, stream: Handle, fill: &FillCall) -> Result<()> {
        let (FillCall { to, pitch, value, element_size, width, rows }, hip) = (*fill, &self.api);
        if element_size == 1 && rows > 1 {
            let byte = (value as u8).into();
            return self
                .check(unsafe { (hip.hipMemset2DAsync)(to, pitch, byte, width, rows, stream) });
        }
        // ROCm 6 has no 2D fill of wider elements.
        (0..rows).map(|row| to + (row * pitch) as u64).try_for_each(|to| {
            self.check(match element_size {
                1 => unsafe { (hip.hipMemsetD8Async)(to, value as u8, width, stream) },
                2 => unsafe { (hip.hipMemsetD16Async)(to, value as u16, width, stream) },
                _ => unsafe { (hip.hipMemsetD32Async)(to, value.cast_signed(), width, stream) },
            })
        })
    }

    unsafe fn host(&self, stream: Handle, callback: HostCallback, data: *mut c_void) -> Result<()> {
        self.check(unsafe { (self.api.hipLaunchHostFunc)(stream, callback, data) })
    }

    unsafe fn record(&self, stream: Handle, event: Handle) -> Result<()> {
        self.check(unsafe { (self.api.hipEventRecord)(event, stream) })
    }

    unsafe fn wait(&self, stream: Handle, event: Handle) -> Result<()> {
        self.check(unsafe { (self.api.hipStreamWaitEvent)(stream, event, 0) })
    }

    unsafe fn launch_graph(&self, stream: Handle, exec: Handle) -> Result<()> {
        self.check(unsafe { (self.api.hipGraphLaunch)(exec, stream) })
    }

    unsafe fn capture_begin(&self, stream: Handle) -> Result<()> {
        self.check(unsafe { (self.api.hipStreamBeginCapture)(stream, api::CAPTURE_MODE_RELAXED) })
    }

    unsafe fn capture_frontier(&self, stream: Handle) -> Result<(Handle, Vec<Handle>)> {
        let (mut nodes, mut count) = (null(), 0);
        let graph = self.output(|graph| unsafe {
            let info = self.api.hipStreamGetCaptureInfo_v2;
            info(stream, &mut 0, &mut 0, graph, &raw mut nodes, &raw mut count)
        })?;
        Ok((graph, (0..count).map(|at| unsafe { *nodes.add(at) }).collect()))
    }

    unsafe fn capture_set_frontier(&self, stream: Handle, nodes: &mut [Handle]) -> Result<()> {
        let (first, set) = (first_of(nodes), api::SET_CAPTURE_DEPENDENCIES);
        self.check(unsafe {
            (self.api.hipStreamUpdateCaptureDependencies)(stream, first, nodes.len(), set)
        })
    }

    unsafe fn capture_end(&self, stream: Handle) -> Result<Handle> {
        self.output(|out| unsafe { (self.api.hipStreamEndCapture)(stream, out) })
    }

    unsafe fn add_node(&self, graph: Handle, after: &[Handle], node: NodeCall) -> Result<Handle> {
        let (hip, first, count) = (&self.api, first_of(after), after.len());
        let (add, subject) = match node {
            NodeCall::Empty => {
                return self
                    .output(|out| unsafe { (hip.hipGraphAddEmptyNode)(out, graph, first, count) });
            }
            NodeCall::Record(event) => (hip.hipGraphAddEventRecordNode, event),
            NodeCall::Wait(event) => (hip.hipGraphAddEventWaitNode, event),
            NodeCall::Child(child) => (hip.hipGraphAddChildGraphNode, child),
        };
        self.output(|out| unsafe { add(out, graph, first, count, subject) })
    }

    unsafe fn instantiate(&self, graph: Handle) -> Result<Handle> {
        self.output(|out| unsafe { (self.api.hipGraphInstantiateWithFlags)(out, graph, 0) })
    }

    fn load_blas(&self, device: usize) -> Result<Blas> {
        Blas::amd(&self.devices[device], self.version)
    }
}
