//! Launching kernels, whether of a module or of the program.

use std::{ptr, slice, sync::Arc};

use super::{
    Address, Status, call, cuda, device, hosted, kernel_node::Attributes, occupancy, pointer::Out,
    properties::int, sanitizer,
};
use crate::{
    api::Launch,
    backend::{Args, Command},
    base::{Dim3, FunctionHandle, StreamHandle},
    error::{Result, ensure, error},
    raw::{Core, loaded::Kernel},
    work::Work,
};

/// `hipKernelNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct KernelParams {
    block: Dim3,
    /// A list of options that names a buffer of packed arguments.
    extra: Address,
    /// A `hipFunction_t`, or the address of a kernel in the program.
    function: Address,
    grid: Dim3,
    /// An array with a pointer to each argument.
    arguments: Address,
    shared_bytes: u32,
}

/// A launch's parameters, with copies of its arguments for them to point to.
#[derive(Clone)]
pub(super) struct KeptParams {
    params: KernelParams,
    pub(super) attributes: Attributes,
    pointers: Arc<[Address]>,
    _arguments: Arc<Args>,
}

impl KeptParams {
    fn new(params: KernelParams, arguments: Args) -> Self {
        let arguments = Arc::new(arguments);
        let pointers = arguments.iter().map(|bytes| bytes.as_ptr() as Address).collect();
        Self { params, attributes: Attributes::default(), pointers, _arguments: arguments }
    }

    pub(super) fn params(&self) -> KernelParams {
        KernelParams { arguments: self.pointers.as_ptr() as Address, extra: 0, ..self.params }
    }
}

/// How much of a multiprocessor's cache a kernel would like as shared memory. It is only a hint.
const PREFERRED_CARVEOUT: i32 = 9;

/// The kernel that `function` names, and whether it is one of the program's.
pub(super) fn find(hip: &Core, function: Address, device: usize) -> Result<(Kernel, bool)> {
    if let Some(kernel) = hosted::kernel(hip, function, device)? {
        return Ok((kernel, true));
    }
    let advice = "a program that names its kernels by address must be built with hip-rt's hipcc";
    let unknown = |_| error!(InvalidDeviceFunction, "{function:#x} is not a kernel: {advice}");
    Ok((hip.function(FunctionHandle::from_raw(function)).map_err(unknown)?, false))
}

/// As [`find`], with the code that a bad handle gets.
fn by_handle(hip: &Core, function: FunctionHandle) -> Result<Kernel> {
    hosted::kernel(hip, function.to_raw(), hip.device())?.map_or_else(|| hip.function(function), Ok)
}

/// Gives a launch other attributes, and makes it cooperative if they say so.
pub(super) fn with_attributes(hip: &Core, mut work: Work, attributes: Attributes) -> Result<Work> {
    let (kind, kept) = (work.kind(), work.tag::<KeptParams>().cloned());
    let (Some(kept), Command::Kernel(call)) = (kept, &mut work.command) else {
        return Err(error!(InvalidValue, "the node is of kind {kind:?}"));
    };
    call.cooperative = attributes.cooperative != 0;
    if call.cooperative {
        device::only_emulated(hip, "cooperative launches")?;
        let (blocks, threads) = (call.grid.count(), call.block.count() as u32);
        let most =
            occupancy::resident_blocks(hip, kept.params.function, threads, call.shared_bytes)?;
        ensure!(
            blocks <= most.into(),
            CooperativeLaunchTooLarge,
            "{}: the grid has {blocks} blocks, and the device holds {most} at once",
            call.kernel.info().name
        );
    }
    Ok(work.with_tag(KeptParams { attributes, ..kept }))
}

impl KernelParams {
    pub(super) fn new(
        function: Address,
        grid: Dim3,
        block: Dim3,
        shared_bytes: usize,
        arguments: Address,
    ) -> Self {
        let shared_bytes = u32::try_from(shared_bytes).unwrap_or(u32::MAX);
        Self { block, extra: 0, function, grid, arguments, shared_bytes }
    }

    /// Adds a list of options that names packed arguments.
    pub(super) fn packed(self, extra: Address) -> Self {
        Self { extra, ..self }
    }

    /// `device` is where a kernel of the program runs. A module's runs where it was loaded.
    pub(super) fn work(self, hip: &Core, device: usize) -> Result<Work> {
        let (kernel, hosted) = find(hip, self.function, device)?;
        let sizes = kernel.parameter_sizes().ok_or_else(|| {
            error!(NotSupported, "the driver does not tell the parameters of {}", kernel.name())
        })?;
        let sizes = &sizes[..sizes.len() - usize::from(hosted)];
        self.check_shared_memory(hip, &kernel).inspect_err(sanitizer::refused_shared_memory)?;
        let mut launch = Launch::new(&kernel, self.grid, self.block);
        let mut arguments = Args::default();
        for (&size, address) in sizes.iter().zip(self.locate_arguments(&kernel, sizes)?) {
            ensure!(address != 0, InvalidValue, "{}: an argument's pointer is null", kernel.name());
            // SAFETY: the C caller gave a value of this parameter's type here.
            let bytes = unsafe { slice::from_raw_parts(address as *const u8, size) };
            arguments.push(bytes);
            launch.arg_bytes(bytes);
        }
        if hosted {
            launch.arg(self.function);
        }
        // SAFETY: HIP has the C caller vouch for the kernel with these arguments.
        let work = unsafe { Work::kernel(launch.shared_memory(self.shared_bytes as usize)) }?;
        Ok(work.with_tag(KeptParams::new(self, arguments)))
    }

    fn check_shared_memory(&self, hip: &Core, kernel: &Kernel) -> Result<()> {
        let (name, bytes) = (kernel.name(), self.shared_bytes as usize);
        let asks = || format!("kernel {name} asks for {bytes} bytes of dynamic shared memory");
        let most = attribute(hip, kernel, MAX_DYNAMIC_SHARED)? as usize;
        ensure!(bytes <= most, InvalidValue, "{}, and a block has room for {most}", asks());
        let allowed = cuda::shared_limit(kernel.device(), self.function).unwrap_or(most);
        let remedy = "cudaFuncAttributeMaxDynamicSharedMemorySize";
        ensure!(bytes <= allowed, InvalidValue, "{}, and its {remedy} is {allowed}", asks());
        Ok(())
    }

    /// Where each argument is.
    fn locate_arguments(&self, kernel: &Kernel, sizes: &[usize]) -> Result<Vec<Address>> {
        let name = kernel.name();
        match (self.arguments, self.extra) {
            (0, 0) if sizes.is_empty() => Ok(Vec::new()),
            (0, 0) => Err(error!(InvalidValue, "{name} takes {} arguments", sizes.len())),
            // SAFETY: the C caller's array has a pointer for each parameter.
            (array, 0) => Ok((0..sizes.len()).map(|at| unsafe { word(array, at) }).collect()),
            (0, options) => {
                // SAFETY: this is the C caller's list.
                let (buffer, len) = unsafe { packed_arguments(options) }?;
                let offsets = kernel.native.info().offsets.as_deref().unwrap_or_default();
                let place = |(&offset, size): (&usize, &usize)| {
                    (offset + size <= len).then(|| buffer + offset as Address)
                };
                let places: Vec<_> = offsets.iter().zip(sizes).map_while(place).collect();
                let whole = places.len() == sizes.len();
                ensure!(whole, InvalidValue, "{len} bytes do not hold the arguments of {name}");
                Ok(places)
            }
            _ => Err(error!(InvalidValue, "{name}: the arguments are given in both ways")),
        }
    }

    pub(super) fn work_on(self, hip: &Core, stream: StreamHandle) -> Result<Work> {
        // A dead stream gets the code that submitting gives it.
        self.work(hip, hip.stream_device(stream).unwrap_or_default())
    }

    fn launch_cooperatively(self, hip: &Core, stream: StreamHandle) -> Result<()> {
        device::only_emulated(hip, "cooperative launches")?;
        let work = with_attributes(hip, self.work_on(hip, stream)?, Attributes::cooperative())?;
        hip.stream_submit(stream, &work)
    }

    pub(super) fn launch(self, hip: &Core, stream: StreamHandle) -> Result<()> {
        hip.stream_submit(stream, &self.work_on(hip, stream)?)
    }
}

/// # Safety
///
/// `array` has more than `at` words.
unsafe fn word(array: Address, at: usize) -> Address {
    // SAFETY: the caller's promise.
    unsafe { ptr::read_unaligned((array as *const Address).add(at)) }
}

/// The buffer that a list of options names, and its size.
///
/// # Safety
///
/// `options` is an array of keys and values that ends with `HIP_LAUNCH_PARAM_END`.
unsafe fn packed_arguments(options: Address) -> Result<(Address, usize)> {
    const POINTER: Address = 1;
    const SIZE: Address = 2;
    const END: Address = 3;
    let (mut buffer, mut size) = (0, 0);
    // SAFETY: the caller's promise. Every key but the last has a value, and a size's is a pointer.
    unsafe {
        for at in (0..).step_by(2) {
            match word(options, at) {
                POINTER => buffer = word(options, at + 1),
                SIZE => size = word(options, at + 1),
                END => break,
                key => return Err(error!(InvalidValue, "{key:#x} is not an option of a launch")),
            }
        }
        ensure!(buffer != 0 && size != 0, InvalidValue, "the options lack a buffer or its size");
        Ok((buffer, word(size, 0) as usize))
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipLaunchKernel(
    function: Address,
    grid: Dim3,
    block: Dim3,
    arguments: Address,
    shared_bytes: usize,
    stream: StreamHandle,
) -> Status {
    call(|hip| {
        KernelParams::new(function, grid, block, shared_bytes, arguments).launch(hip, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleLaunchKernel(
    function: FunctionHandle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: StreamHandle,
    arguments: Address,
    extra: Address,
) -> Status {
    let (grid, block) = ([grid_x, grid_y, grid_z].into(), [block_x, block_y, block_z].into());
    call(|hip| {
        let function = by_handle(hip, function).map(|_| function.to_raw())?;
        KernelParams { block, extra, function, grid, arguments, shared_bytes }.launch(hip, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipLaunchCooperativeKernel(
    function: Address,
    grid: Dim3,
    block: Dim3,
    arguments: Address,
    shared_bytes: u32,
    stream: StreamHandle,
) -> Status {
    let params = KernelParams { block, extra: 0, function, grid, arguments, shared_bytes };
    call(|hip| params.launch_cooperatively(hip, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleLaunchCooperativeKernel(
    function: FunctionHandle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: StreamHandle,
    arguments: Address,
) -> Status {
    let (grid, block) = ([grid_x, grid_y, grid_z].into(), [block_x, block_y, block_z].into());
    call(|hip| {
        let function = by_handle(hip, function).map(|_| function.to_raw())?;
        let params = KernelParams { block, extra: 0, function, grid, arguments, shared_bytes };
        params.launch_cooperatively(hip, stream)
    })
}

const MAX_THREADS: i32 = 0;
const STATIC_SHARED: i32 = 1;
const MAX_DYNAMIC_SHARED: i32 = 8;

fn attribute(hip: &Core, kernel: &Kernel, attribute: i32) -> Result<i32> {
    let device = hip.device_properties(kernel.device())?;
    let (most, (major, minor)) =
        (device.max_shared_memory_per_block(), device.compute_capability());
    match attribute {
        MAX_THREADS => Ok(int(kernel.max_threads_per_block())),
        STATIC_SHARED => Ok(int(kernel.static_shared_memory())),
        MAX_DYNAMIC_SHARED => Ok(int(most.saturating_sub(kernel.static_shared_memory()))),
        // The rest are as in `hipFuncAttributes`: two versions, and what is not known.
        5 | 6 => Ok(int(major * 10 + minor)),
        2..=4 | 7 | PREFERRED_CARVEOUT => Ok(0),
        _ => Err(error!(InvalidValue, "kernels have no attribute {attribute}")),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipFuncGetAttribute(value: Out<i32>, id: i32, function: FunctionHandle) -> Status {
    call(|hip| value.fill(|| attribute(hip, &by_handle(hip, function)?, id)))
}

/// Only under CUDA's rules does a kernel have to ask for more shared memory.
#[unsafe(no_mangle)]
extern "C" fn hipFuncSetAttribute(function: Address, id: i32, value: i32) -> Status {
    call(|hip| {
        let (kernel, _) = find(hip, function, hip.device())?;
        if id == PREFERRED_CARVEOUT {
            ensure!((-1..=100).contains(&value), InvalidValue, "{value} is not -1 or a percentage");
            return Ok(());
        }
        ensure!(id == MAX_DYNAMIC_SHARED, InvalidValue, "attribute {id} cannot be set");
        let most = attribute(hip, &kernel, id)?;
        ensure!((0..=most).contains(&value), InvalidValue, "{value} is not from 0 to {most} bytes");
        cuda::set_shared_limit(kernel.device(), function, value as usize);
        Ok(())
    })
}
