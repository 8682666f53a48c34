//! The rarer ways to launch a kernel: in steps, and between two events.

use std::{cell::RefCell, iter};

use super::{
    Address, Status, call, guard,
    kernel::KernelParams,
    pointer::{In, Out},
};
use crate::{
    base::{Dim3, EventHandle, StreamHandle},
    error::{Result, ensure, error},
    raw::Core,
};

/// The most bytes of arguments that a GPU takes.
const MAX_ARGUMENTS: usize = 32 << 10;

/// A launch that is being put together.
struct Pending {
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: StreamHandle,
    arguments: Vec<u8>,
}

thread_local! {
    static PENDING: RefCell<Vec<Pending>> = RefCell::default();
}

fn pop() -> Result<Pending> {
    let pending = PENDING.with_borrow_mut(Vec::pop);
    pending.ok_or_else(|| error!(InvalidConfiguration, "no launch has been configured"))
}

#[unsafe(no_mangle)]
extern "C" fn hipConfigureCall(
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: StreamHandle,
) -> Status {
    let pending = Pending { grid, block, shared_bytes, stream, arguments: Vec::new() };
    guard(|| {
        PENDING.with_borrow_mut(|stack| stack.push(pending));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn __hipPushCallConfiguration(
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: StreamHandle,
) -> Status {
    hipConfigureCall(grid, block, shared_bytes, stream)
}

#[unsafe(no_mangle)]
extern "C" fn __hipPopCallConfiguration(
    grid: Out<Dim3>,
    block: Out<Dim3>,
    shared_bytes: Out<usize>,
    stream: Out<StreamHandle>,
) -> Status {
    guard(|| {
        let pending = pop()?;
        grid.offer(pending.grid);
        block.offer(pending.block);
        shared_bytes.offer(pending.shared_bytes);
        stream.offer(pending.stream);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipSetupArgument(argument: In<u8>, size: usize, offset: usize) -> Status {
    guard(|| {
        let end = offset.saturating_add(size);
        ensure!(end <= MAX_ARGUMENTS, InvalidValue, "arguments cannot reach byte {end}");
        // SAFETY: `size` is the argument's.
        let (bytes, mut pending) = (unsafe { argument.read_all(size) }?, pop()?);
        pending.arguments.resize(pending.arguments.len().max(end), 0);
        pending.arguments[offset..end].copy_from_slice(&bytes);
        PENDING.with_borrow_mut(|stack| stack.push(pending));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipLaunchByPtr(function: Address) -> Status {
    call(|hip| {
        let Pending { grid, block, shared_bytes, stream, arguments } = pop()?;
        let len = arguments.len();
        // The keys are HIP_LAUNCH_PARAM_BUFFER_POINTER, _BUFFER_SIZE and _END.
        let options = [1, arguments.as_ptr() as Address, 2, &raw const len as Address, 3];
        let params = KernelParams::new(function, grid, block, shared_bytes, 0);
        params.packed(options.as_ptr() as Address).launch(hip, stream)
    })
}

fn between(
    hip: &Core,
    params: KernelParams,
    stream: StreamHandle,
    [start, stop]: [EventHandle; 2],
) -> Result<()> {
    let record = |event: EventHandle| match event.to_raw() {
        0 => Ok(()),
        _ => hip.event_record(event, stream, 0),
    };
    let work = params.work_on(hip, stream)?;
    record(start)?;
    hip.stream_submit(stream, &work)?;
    record(stop)
}

#[unsafe(no_mangle)]
extern "C" fn hipExtLaunchKernel(
    function: Address,
    grid: Dim3,
    block: Dim3,
    arguments: Address,
    shared_bytes: usize,
    stream: StreamHandle,
    start: EventHandle,
    stop: EventHandle,
    _flags: i32,
) -> Status {
    let params = KernelParams::new(function, grid, block, shared_bytes, arguments);
    call(|hip| between(hip, params, stream, [start, stop]))
}

#[unsafe(no_mangle)]
extern "C" fn hipExtModuleLaunchKernel(
    function: Address,
    threads_x: u32,
    threads_y: u32,
    threads_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: usize,
    stream: StreamHandle,
    arguments: Address,
    extra: Address,
    start: EventHandle,
    stop: EventHandle,
    _flags: u32,
) -> Status {
    call(|hip| {
        let (mut grid, mut block) =
            ([threads_x, threads_y, threads_z], [block_x, block_y, block_z]);
        for (threads, size) in iter::zip(&mut grid, &mut block) {
            *size = (*size).min(*threads);
            ensure!(*size > 0, InvalidConfiguration, "the grid or the block is empty");
            let whole = threads.is_multiple_of(*size);
            ensure!(whole, NotSupported, "{threads} threads do not make whole blocks of {size}");
            *threads /= *size;
        }
        let params =
            KernelParams::new(function, grid.into(), block.into(), shared_bytes, arguments);
        between(hip, params.packed(extra), stream, [start, stop])
    })
}
