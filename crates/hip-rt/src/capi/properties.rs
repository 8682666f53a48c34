//! A device's properties, as a struct and as attributes.

use bytemuck::Zeroable;

use super::{Status, call, device, pointer::Out};
use crate::{
    backend::DeviceProperties,
    base::{BackendKind, Dim3},
    error::{Result, error},
};

/// `hipDeviceProp_t`. The numbered fields stand for those that we leave zero.
#[derive(Zeroable)]
#[repr(C)]
struct Properties {
    name: [u8; 256],
    _1: [u32; 7],
    total_memory: usize,
    shared_per_block: usize,
    _2: i32,
    warp_size: i32,
    max_pitch: usize,
    max_threads_per_block: i32,
    max_block: [i32; 3],
    max_grid: [i32; 3],
    clock_rate: i32,
    _3: usize,
    major: i32,
    minor: i32,
    _4: [usize; 2],
    overlap: i32,
    multiprocessors: i32,
    _5: [i32; 2],
    can_map_host_memory: i32,
    _6: [i32; 41],
    _7: usize,
    concurrent_kernels: i32,
    _8: [i32; 6],
    unified_addressing: i32,
    _9: [i32; 2],
    l2_cache_size: i32,
    _10: i32,
    max_threads_per_multiprocessor: i32,
    stream_priorities: i32,
    _11: [i32; 2],
    shared_per_multiprocessor: usize,
    _12: [i32; 12],
    shared_per_block_opt_in: usize,
    _13: [i32; 10],
    memory_pools: i32,
    _14: [i32; 103],
    architecture: [u8; 256],
    max_shared_per_multiprocessor: usize,
    clock_instruction_rate: i32,
    features: u32,
    _15: [usize; 4],
    host_reaches_memory: i32,
    _16: i32,
}

const _: () = assert!(size_of::<Properties>() == 1472);

/// The bits of `hipDeviceArch_t`: all but surfaces and dynamic parallelism.
const FEATURES: u32 = 0b0_1011_1111_1111_1111;

impl Properties {
    fn new(device: &DeviceProperties) -> Self {
        let text = |text: &str| {
            let mut field = [0; 256];
            field.iter_mut().zip(text.bytes().take(255)).for_each(|(to, byte)| *to = byte);
            field
        };
        let three = |Dim3 { x, y, z }| [x, y, z].map(int);
        let (shared, (major, minor)) =
            (device.max_shared_memory_per_block(), device.compute_capability());
        Self {
            name: text(device.name()),
            total_memory: device.total_memory(),
            shared_per_block: shared,
            warp_size: int(device.warp_size()),
            max_pitch: i32::MAX as usize,
            max_threads_per_block: int(device.max_threads_per_block()),
            max_block: three(device.max_block()),
            max_grid: three(device.max_grid()),
            clock_rate: int(device.clock_rate_khz()),
            major: int(major),
            minor: int(minor),
            overlap: 1,
            multiprocessors: int(device.multiprocessors()),
            can_map_host_memory: 1,
            concurrent_kernels: 1,
            unified_addressing: 1,
            l2_cache_size: int(device.l2_cache_size()),
            max_threads_per_multiprocessor: int(device.max_threads_per_multiprocessor()),
            stream_priorities: 1,
            shared_per_multiprocessor: shared,
            shared_per_block_opt_in: shared,
            memory_pools: 1,
            architecture: text(&device.target().to_string()),
            max_shared_per_multiprocessor: shared,
            clock_instruction_rate: int(device.clock_rate_khz()),
            features: FEATURES,
            host_reaches_memory: (device.target().backend() == BackendKind::Emulated).into(),
            ..Self::zeroed()
        }
    }

    /// The value of a `hipDeviceAttribute_t`.
    fn attribute(&self, attribute: i32, backend: BackendKind) -> Result<i32> {
        Ok(match attribute {
            3 => self.can_map_host_memory,
            5 | 10_000 => self.clock_rate,
            8 => self.concurrent_kernels,
            12 => self.overlap,
            19 => self.l2_cache_size,
            23 => self.major,
            26..=28 => self.max_block[attribute as usize - 26],
            29..=31 => self.max_grid[attribute as usize - 29],
            56 => self.max_threads_per_block,
            57 => self.max_threads_per_multiprocessor,
            58 => int(self.max_pitch),
            61 => self.minor,
            63 | 10_015 => self.multiprocessors,
            74..=76 | 10_002 => int(self.shared_per_block),
            78 => self.stream_priorities,
            85 => self.unified_addressing,
            87 => self.warp_size,
            88 => self.memory_pools,
            10_011 => self.host_reaches_memory,
            // `wall_clock64` is `clock64` there.
            10_017 if backend == BackendKind::Emulated => self.clock_rate,
            // Whether there are features that this library lacks, such as managed memory.
            4 | 9..=11 | 13 | 24 | 65 | 89 | 90 | 10_013 | 10_014 => 0,
            _ => return Err(error!(InvalidValue, "the device has no attribute {attribute}")),
        })
    }
}

pub(super) fn int(value: impl TryInto<i32>) -> i32 {
    value.try_into().unwrap_or(i32::MAX)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceProperties(properties: Out<Properties>, device: i32) -> Status {
    call(|hip| properties.fill(|| device::find(hip, device).map(Properties::new)))
}

/// The symbol that programs built with AMD's headers ask for.
#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0600(properties: Out<Properties>, device: i32) -> Status {
    hipGetDeviceProperties(properties, device)
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetAttribute(value: Out<i32>, attribute: i32, device: i32) -> Status {
    call(|hip| {
        value.fill(|| Properties::new(device::find(hip, device)?).attribute(attribute, hip.kind))
    })
}
