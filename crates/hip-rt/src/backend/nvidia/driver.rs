//! The CUDA driver's side of [`Driver`].

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "each is one call, under the trait's contract"
)]

use std::{
    ffi::{CStr, c_void},
    ptr::{null, null_mut},
};

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};

use super::{Cuda, Version, output};
use crate::{
    backend::{
        CopyCall, DeviceProperties, FillCall, KernelCall, KernelInfo,
        vendor::{Blas, Driver, Handle, HostCallback, NodeCall, Resource},
    },
    base::Place,
    error::Result,
};

fn handle<T>(call: impl FnOnce(*mut *mut T) -> Result<()>) -> Result<Handle> {
    output(|handle: &mut Handle| call(handle.slot()))
}

impl Driver for Cuda {
    fn devices(&self) -> &[DeviceProperties] {
        &self.devices
    }

    fn enter(&self, device: usize) -> Result<Option<Handle>> {
        let context = match self.contexts[device].get() {
            Some(&context) => context,
            None => {
                let context =
                    handle(|out| unsafe { self.api.cuDevicePrimaryCtxRetain(out, device as i32) })?;
                *self.contexts[device].get_or_init(|| context)
            }
        };
        // This reads a thread-local, and another library may have changed it since our last call.
        let current = handle(|out| unsafe { self.api.cuCtxGetCurrent(out) })?;
        if current == context {
            return Ok(None);
        }
        unsafe { self.api.cuCtxSetCurrent(context.get()) }?;
        Ok(Some(current).filter(|current| current.0 != 0))
    }

    fn leave(&self, previous: Handle) {
        _ = unsafe { self.api.cuCtxSetCurrent(previous.get()) };
    }

    fn checks_launches(&self) -> bool {
        true
    }

    fn enable_peer_access(&self, device: usize, peer: usize) -> Result<()> {
        let can = output(|can| unsafe {
            self.api.cuDeviceCanAccessPeer(can, device as i32, peer as i32)
        })?;
        match self.contexts[peer].get() {
            Some(peer) if can != 0 => unsafe { self.api.cuCtxEnablePeerAccess(peer.get(), 0) },
            _ => Ok(()),
        }
    }

    fn free_memory(&self) -> Result<usize> {
        output(|free| unsafe { self.api.cuMemGetInfo_v2(free, &mut 0) })
    }

    fn allocate(&self, place: Place, bytes: usize) -> Result<u64> {
        let shared = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        match place {
            Place::Device(_) => output(|out| unsafe { self.api.cuMemAlloc_v2(out, bytes) }),
            Place::Pinned => {
                Ok(handle(|out| unsafe { self.api.cuMemHostAlloc(out, bytes, shared) })?.0 as u64)
            }
        }
    }

    unsafe fn free(&self, place: Place, address: u64) -> Result<()> {
        match place {
            Place::Device(_) => unsafe { self.api.cuMemFree_v2(address) },
            Place::Pinned => unsafe { self.api.cuMemFreeHost(address as *mut c_void) },
        }
    }

    unsafe fn destroy(&self, resource: Resource, handle: Handle) -> Result<()> {
        unsafe {
            match resource {
                Resource::Stream => self.api.cuStreamDestroy_v2(handle.get()),
                Resource::Event => self.api.cuEventDestroy_v2(handle.get()),
                Resource::Module => self.api.cuModuleUnload(handle.get()),
                Resource::Graph => self.api.cuGraphDestroy(handle.get()),
                Resource::Exec => self.api.cuGraphExecDestroy(handle.get()),
            }
        }
    }

    fn stream_create(&self, priority: i32) -> Result<Handle> {
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        handle(|out| unsafe { self.api.cuStreamCreateWithPriority(out, flags, priority) })
    }

    unsafe fn stream_query(&self, stream: Handle) -> Result<()> {
        unsafe { self.api.cuStreamQuery(stream.get()) }
    }

    unsafe fn stream_synchronize(&self, stream: Handle) -> Result<()> {
        unsafe { self.api.cuStreamSynchronize(stream.get()) }
    }

    fn device_synchronize(&self) -> Result<()> {
        unsafe { self.api.cuCtxSynchronize() }
    }

    fn event_create(&self, timing: bool) -> Result<Handle> {
        use sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
        let flags =
            CU_EVENT_BLOCKING_SYNC as u32 | if timing { 0 } else { CU_EVENT_DISABLE_TIMING as u32 };
        handle(|out| unsafe { self.api.cuEventCreate(out, flags) })
    }

    unsafe fn event_query(&self, event: Handle) -> Result<()> {
        unsafe { self.api.cuEventQuery(event.get()) }
    }

    unsafe fn event_synchronize(&self, event: Handle) -> Result<()> {
        unsafe { self.api.cuEventSynchronize(event.get()) }
    }

    unsafe fn event_elapsed(&self, start: Handle, end: Handle) -> Result<f32> {
        output(|millis| unsafe { self.api.cuEventElapsedTime(millis, start.get(), end.get()) })
    }

    unsafe fn module_load(&self, image: &[u8]) -> Result<Handle> {
        handle(|out| unsafe { self.api.cuModuleLoadData(out, image.as_ptr().cast()) })
            .map_err(|why| self.explain_load(why))
    }

    unsafe fn function(
        &self,
        device: usize,
        (module, _): (Handle, &[u8]),
        symbol: &CStr,
    ) -> Result<(Handle, KernelInfo)> {
        let function = handle(|out| unsafe {
            self.api.cuModuleGetFunction(out, module.get(), symbol.as_ptr())
        })?;
        let get = |attribute| {
            output(|value| unsafe { self.api.cuFuncGetAttribute(value, attribute, function.get()) })
        };
        let fixed = get(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let dynamic = self.devices[device].max_shared_memory_per_block as i32 - fixed;
        unsafe {
            self.api.cuFuncSetAttribute(
                function.get(),
                Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                dynamic,
            )
        }?;
        // The driver tells the number of parameters only by refusing the one after the last.
        let parameter = |at| {
            output(|(offset, size): &mut (usize, usize)| unsafe {
                self.api.cuFuncGetParamInfo(function.get(), at, offset, size)
            })
        };
        let (offsets, sizes) = (0..).map_while(|at| parameter(at).ok()).unzip();
        let info = KernelInfo {
            name: symbol.to_string_lossy().into_owned(),
            parameters: Some(sizes),
            offsets: Some(offsets),
            max_threads_per_block: get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?
                .unsigned_abs(),
            static_shared_bytes: fixed.unsigned_abs() as usize,
        };
        Ok((function, info))
    }

    unsafe fn global(&self, module: Handle, symbol: &CStr) -> Result<(u64, usize)> {
        output(|(address, len): &mut (u64, usize)| unsafe {
            self.api.cuModuleGetGlobal_v2(address, len, module.get(), symbol.as_ptr())
        })
    }

    unsafe fn launch(&self, stream: Handle, function: Handle, call: &KernelCall) -> Result<()> {
        let (KernelCall { grid, block, .. }, mut args) = (call, call.args.pointers());
        let mut early = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let is_early = call.early && self.devices.iter().all(|gpu| gpu.compute_capability.0 >= 9);
        let config = sys::CUlaunchConfig {
            gridDimX: grid.x,
            gridDimY: grid.y,
            gridDimZ: grid.z,
            blockDimX: block.x,
            blockDimY: block.y,
            blockDimZ: block.z,
            sharedMemBytes: call.shared_bytes as u32,
            hStream: stream.get(),
            attrs: &raw mut early,
            numAttrs: is_early.into(),
        };
        unsafe {
            self.api.cuLaunchKernelEx(
                &raw const config,
                function.get(),
                args.as_mut_ptr(),
                null_mut(),
            )
        }
    }

    unsafe fn copy(&self, stream: Handle, copy: &CopyCall) -> Result<()> {
        if copy.rows == 1 {
            return unsafe { self.api.cuMemcpyAsync(copy.to, copy.from, copy.width, stream.get()) };
        }
        let unified = sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED;
        let rows = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: unified,
            srcHost: null(),
            srcDevice: copy.from,
            srcArray: null_mut(),
            srcPitch: copy.from_pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: unified,
            dstHost: null_mut(),
            dstDevice: copy.to,
            dstArray: null_mut(),
            dstPitch: copy.to_pitch,
            WidthInBytes: copy.width,
            Height: copy.rows,
        };
        unsafe { self.api.cuMemcpy2DAsync_v2(&raw const rows, stream.get()) }
    }

    unsafe fn fill(&self, stream: Handle, fill: &FillCall) -> Result<()> {
        let (FillCall { to, pitch, value, element_size, width, rows }, stream) =
            (*fill, stream.get());
        unsafe {
            match (element_size, rows) {
                (1, 1) => self.api.cuMemsetD8Async(to, value as u8, width, stream),
                (2, 1) => self.api.cuMemsetD16Async(to, value as u16, width, stream),
                (_, 1) => self.api.cuMemsetD32Async(to, value, width, stream),
                (1, _) => self.api.cuMemsetD2D8Async(to, pitch, value as u8, width, rows, stream),
                (2, _) => self.api.cuMemsetD2D16Async(to, pitch, value as u16, width, rows, stream),
                _ => self.api.cuMemsetD2D32Async(to, pitch, value, width, rows, stream),
            }
        }
    }

    unsafe fn host(&self, stream: Handle, callback: HostCallback, data: *mut c_void) -> Result<()> {
        unsafe { self.api.cuLaunchHostFunc(stream.get(), Some(callback), data) }
    }

    unsafe fn record(&self, stream: Handle, event: Handle) -> Result<()> {
        unsafe { self.api.cuEventRecord(event.get(), stream.get()) }
    }

    unsafe fn wait(&self, stream: Handle, event: Handle) -> Result<()> {
        unsafe { self.api.cuStreamWaitEvent(stream.get(), event.get(), 0) }
    }

    unsafe fn launch_graph(&self, stream: Handle, exec: Handle) -> Result<()> {
        unsafe { self.api.cuGraphLaunch(exec.get(), stream.get()) }
    }

    unsafe fn capture_begin(&self, stream: Handle) -> Result<()> {
        unsafe {
            self.api.cuStreamBeginCapture_v2(
                stream.get(),
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
            )
        }
    }

    unsafe fn capture_frontier(&self, stream: Handle) -> Result<(Handle, Vec<Handle>)> {
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let (mut nodes, mut edges, mut count) = (null(), null(), 0);
        let graph = handle(|graph| unsafe {
            self.api.cuStreamGetCaptureInfo_v3(
                stream.get(),
                &raw mut status,
                null_mut(),
                graph,
                &raw mut nodes,
                &raw mut edges,
                &raw mut count,
            )
        })?;
        Ok((graph, (0..count).map(|at| Handle(unsafe { *nodes.add(at) } as usize)).collect()))
    }

    unsafe fn capture_set_frontier(&self, stream: Handle, nodes: &mut [Handle]) -> Result<()> {
        let set =
            sys::CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES as u32;
        let first = if nodes.is_empty() { null_mut() } else { nodes.as_mut_ptr().cast() };
        unsafe {
            self.api.cuStreamUpdateCaptureDependencies_v2(
                stream.get(),
                first,
                null(),
                nodes.len(),
                set,
            )
        }
    }

    unsafe fn capture_end(&self, stream: Handle) -> Result<Handle> {
        handle(|out| unsafe { self.api.cuStreamEndCapture(stream.get(), out) })
    }

    unsafe fn add_node(&self, graph: Handle, after: &[Handle], node: NodeCall) -> Result<Handle> {
        let (graph, count) = (graph.get(), after.len());
        let after = if after.is_empty() { null() } else { after.as_ptr().cast() };
        handle(|out| unsafe {
            match node {
                NodeCall::Empty => self.api.cuGraphAddEmptyNode(out, graph, after, count),
                NodeCall::Record(event) => {
                    self.api.cuGraphAddEventRecordNode(out, graph, after, count, event.get())
                }
                NodeCall::Wait(event) => {
                    self.api.cuGraphAddEventWaitNode(out, graph, after, count, event.get())
                }
                NodeCall::Child(child) => {
                    self.api.cuGraphAddChildGraphNode(out, graph, after, count, child.get())
                }
            }
        })
    }

    unsafe fn instantiate(&self, graph: Handle) -> Result<Handle> {
        handle(|out| unsafe { self.api.cuGraphInstantiateWithFlags(out, graph.get(), 0) })
    }

    fn load_blas(&self, device: usize) -> Result<Blas> {
        Blas::nvidia(&self.devices[device], self.version)
    }

    fn cuda_version(&self) -> Option<Version> {
        Some(self.version)
    }
}
