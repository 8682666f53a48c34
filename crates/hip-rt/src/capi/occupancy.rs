//! What a kernel needs of a multiprocessor, and how many of its blocks fit one.

use super::{
    Address, Status, call, device, kernel,
    pointer::Out,
    properties::{MAX_BLOCKS_PER_MULTIPROCESSOR, int},
    settings,
};
use crate::{
    backend::DeviceProperties,
    error::{Result, ensure},
    raw::{Core, loaded::Kernel},
};

/// `hipFuncAttributes`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    binary_version: i32,
    cache_mode: i32,
    constant_bytes: usize,
    local_bytes: usize,
    max_dynamic_shared_bytes: i32,
    max_threads_per_block: i32,
    registers: i32,
    carveout: i32,
    ptx_version: i32,
    shared_bytes: usize,
}

/// A kernel of the program or of a module, and its device.
fn find(hip: &Core, function: Address) -> Result<(Kernel, &DeviceProperties)> {
    let (kernel, _) = kernel::find(hip, function, hip.device())?;
    let device = hip.device_properties(kernel.device())?;
    Ok((kernel, device))
}

/// The room for one kernel on a multiprocessor.
struct Room<'a> {
    device: &'a DeviceProperties,
    max_threads: u32,
    shared_bytes: usize,
}

impl<'a> Room<'a> {
    fn new(hip: &'a Core, function: Address, dynamic_bytes: usize, flags: u32) -> Result<Self> {
        ensure!(flags <= 1, InvalidValue, "{flags:#x} are not flags for occupancy");
        let (kernel, device) = find(hip, function)?;
        // On a GPU it hangs on the kernel's registers, which the back end does not tell.
        device::only_emulated(hip, "occupancy")?;
        Ok(Self {
            device,
            max_threads: kernel.max_threads_per_block().min(device.max_threads_per_block()),
            shared_bytes: dynamic_bytes.saturating_add(kernel.static_shared_memory()),
        })
    }

    /// How many blocks of at least one thread fit.
    fn blocks(&self, threads: u32) -> u32 {
        if threads > self.max_threads {
            return 0;
        }
        let padded = threads.next_multiple_of(self.device.warp_size());
        let by_threads = self.device.max_threads_per_multiprocessor() / padded;
        let by_shared = self.device.max_shared_memory_per_block().checked_div(self.shared_bytes);
        by_threads.min(by_shared.map_or(u32::MAX, |n| n as u32)).min(MAX_BLOCKS_PER_MULTIPROCESSOR)
    }

    /// The largest block of those that keep the most threads busy, and the grid that fills the
    /// device with it. Both are 0 if no block fits.
    fn best(&self, limit: u32) -> (u32, u32) {
        let most = if limit == 0 { self.max_threads } else { limit.min(self.max_threads) };
        let warp = self.device.warp_size();
        let sizes = (warp..most).step_by(warp as usize).chain([most]);
        let sizes = sizes.map(|threads| (threads, self.blocks(threads))).filter(|size| size.1 > 0);
        let (threads, blocks) = sizes.max_by_key(|size| size.0 * size.1).unwrap_or_default();
        (threads, blocks * self.device.multiprocessors())
    }
}

/// How many blocks of at least one thread the whole device holds at once.
pub(super) fn resident_blocks(
    hip: &Core,
    function: Address,
    threads: u32,
    shared_bytes: usize,
) -> Result<u32> {
    let room = Room::new(hip, function, shared_bytes, 0)?;
    Ok(room.blocks(threads) * room.device.multiprocessors())
}

#[unsafe(no_mangle)]
extern "C" fn hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<i32>,
    function: Address,
    threads: i32,
    shared_bytes: usize,
    flags: u32,
) -> Status {
    call(|hip| {
        ensure!(threads > 0, InvalidValue, "a block cannot have {threads} threads");
        blocks
            .fill(|| Ok(int(Room::new(hip, function, shared_bytes, flags)?.blocks(threads as u32))))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<i32>,
    function: Address,
    threads: i32,
    shared_bytes: usize,
) -> Status {
    hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks,
        function,
        threads,
        shared_bytes,
        0,
    )
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<i32>,
    function: Address,
    threads: i32,
    shared: usize,
    flags: u32,
) -> Status {
    hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, flags)
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<i32>,
    function: Address,
    threads: i32,
    shared_bytes: usize,
) -> Status {
    hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes)
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
    grid: Out<i32>,
    block: Out<i32>,
    function: Address,
    shared_bytes: usize,
    limit: i32,
    flags: u32,
) -> Status {
    call(|hip| {
        grid.check().and(block.check())?;
        ensure!(limit >= 0, InvalidValue, "a block cannot be limited to {limit} threads");
        let (threads, blocks) = Room::new(hip, function, shared_bytes, flags)?.best(limit as u32);
        grid.offer(int(blocks));
        block.offer(int(threads));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxPotentialBlockSize(
    grid: Out<i32>,
    block: Out<i32>,
    function: Address,
    shared_bytes: usize,
    limit: i32,
) -> Status {
    hipModuleOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, shared_bytes, limit, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipOccupancyMaxPotentialBlockSize(
    grid: Out<i32>,
    block: Out<i32>,
    function: Address,
    shared_bytes: usize,
    limit: i32,
) -> Status {
    hipModuleOccupancyMaxPotentialBlockSize(grid, block, function, shared_bytes, limit)
}

#[unsafe(no_mangle)]
extern "C" fn hipFuncGetAttributes(attributes: Out<Attributes>, function: Address) -> Status {
    let describe = |hip: &Core| {
        let (kernel, device) = find(hip, function)?;
        let (shared_bytes, (major, minor)) =
            (kernel.static_shared_memory(), device.compute_capability());
        let dynamic = device.max_shared_memory_per_block().saturating_sub(shared_bytes);
        Ok(Attributes {
            binary_version: int(major * 10 + minor),
            ptx_version: int(major * 10 + minor),
            max_dynamic_shared_bytes: int(dynamic),
            max_threads_per_block: int(kernel.max_threads_per_block()),
            shared_bytes,
            ..Attributes::default()
        })
    };
    call(|hip| attributes.fill(|| describe(hip)))
}

/// This is a hint, so it only checks.
#[unsafe(no_mangle)]
extern "C" fn hipFuncSetCacheConfig(function: Address, config: i32) -> Status {
    call(|hip| find(hip, function).and_then(|_| settings::check_cache(config)))
}

/// This is a hint, so it only checks.
#[unsafe(no_mangle)]
extern "C" fn hipFuncSetSharedMemConfig(function: Address, config: i32) -> Status {
    call(|hip| find(hip, function).and_then(|_| settings::check_banks(config)))
}
