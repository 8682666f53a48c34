//! A device's properties, as a struct and as attributes.

use bytemuck::Zeroable;

use super::{
    Status, call, device,
    pointer::{In, Out},
    query,
};
use crate::{
    backend::DeviceProperties,
    base::{BackendKind, Dim3},
    error::{Result, ensure, error},
    raw::Core,
};

/// `hipDeviceProp_t`. The numbered fields stand for those that we leave zero.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
struct Properties {
    name: [u8; 256],
    uuid: [u8; 16],
    _1: [u32; 3],
    total_memory: usize,
    shared_per_block: usize,
    registers_per_block: i32,
    warp_size: i32,
    max_pitch: usize,
    max_threads_per_block: i32,
    max_block: [i32; 3],
    max_grid: [i32; 3],
    clock_rate: i32,
    constant_memory: usize,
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
    _8: i32,
    /// The bus, the device and the domain.
    pci: [i32; 3],
    _9: i32,
    copy_engines: i32,
    unified_addressing: i32,
    memory_clock_rate: i32,
    memory_bus_width: i32,
    l2_cache_size: i32,
    _10: i32,
    max_threads_per_multiprocessor: i32,
    stream_priorities: i32,
    _11: [i32; 2],
    shared_per_multiprocessor: usize,
    registers_per_multiprocessor: i32,
    managed_memory: i32,
    _12: [i32; 2],
    host_atomics: i32,
    single_to_double_ratio: i32,
    _13: i32,
    concurrent_managed_access: i32,
    _14: i32,
    host_pointer_for_registered: i32,
    cooperative_launch: i32,
    _15: i32,
    shared_per_block_opt_in: usize,
    _16: i32,
    direct_managed_access: i32,
    max_blocks_per_multiprocessor: i32,
    _17: [i32; 3],
    host_register: i32,
    _18: [i32; 3],
    memory_pools: i32,
    _19: [i32; 103],
    architecture: [u8; 256],
    max_shared_per_multiprocessor: usize,
    clock_instruction_rate: i32,
    features: u32,
    _20: [usize; 4],
    host_reaches_memory: i32,
    _21: i32,
}

const _: () = assert!(size_of::<Properties>() == 1472);

/// The bits of `hipDeviceArch_t`: all but surfaces and dynamic parallelism.
const FEATURES: u32 = 0b0_1011_1111_1111_1111;

/// Of the emulated device.
pub(super) const MAX_BLOCKS_PER_MULTIPROCESSOR: u32 = 32;

impl Properties {
    fn of(hip: &Core, index: i32) -> Result<Self> {
        let common = Self::new(device::find(hip, index)?);
        Ok(if hip.kind == BackendKind::Emulated { common.emulated(index) } else { common })
    }

    /// Adds the features that only the emulated device has, and the figures of the H100 that it
    /// stands for.
    fn emulated(self, index: i32) -> Self {
        Self {
            uuid: uuid(index),
            host_reaches_memory: 1,
            managed_memory: 1,
            concurrent_managed_access: 1,
            direct_managed_access: 1,
            host_register: 1,
            host_pointer_for_registered: 1,
            host_atomics: 1,
            cooperative_launch: 1,
            registers_per_block: 64 << 10,
            registers_per_multiprocessor: 64 << 10,
            constant_memory: 64 << 10,
            max_blocks_per_multiprocessor: int(MAX_BLOCKS_PER_MULTIPROCESSOR),
            pci: [pci_bus(index), 0, 0],
            copy_engines: 3,
            memory_clock_rate: 2_619_000,
            memory_bus_width: 5120,
            single_to_double_ratio: 2,
            ..self
        }
    }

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
            ..Self::zeroed()
        }
    }

    /// The value of a `hipDeviceAttribute_t`.
    fn attribute(&self, attribute: i32, backend: BackendKind) -> Result<i32> {
        let emulated = backend == BackendKind::Emulated;
        if let Some(figure) = self.figure(attribute) {
            ensure!(emulated, NotSupported, "hip-rt does not know attribute {attribute} of a GPU");
            return Ok(figure);
        }
        Ok(match attribute {
            3 => self.can_map_host_memory,
            4 => self.host_pointer_for_registered,
            5 | 10_000 => self.clock_rate,
            8 => self.concurrent_kernels,
            9 => self.concurrent_managed_access,
            10 => self.cooperative_launch,
            12 => self.overlap,
            13 => self.direct_managed_access,
            15 => self.host_atomics,
            19 => self.l2_cache_size,
            23 => self.major,
            24 => self.managed_memory,
            26..=28 => self.max_block[attribute as usize - 26],
            29..=31 => self.max_grid[attribute as usize - 29],
            56 => self.max_threads_per_block,
            57 => self.max_threads_per_multiprocessor,
            58 => int(self.max_pitch),
            61 => self.minor,
            63 | 10_015 => self.multiprocessors,
            74..=76 | 10_002 => int(self.shared_per_block),
            78 => self.stream_priorities,
            84 => int(self.total_memory),
            85 => self.unified_addressing,
            87 => self.warp_size,
            88 => self.memory_pools,
            90 => self.host_register,
            // Waits on values, and fine-grained memory.
            10_013 | 10_016 => emulated.into(),
            10_011 => self.host_reaches_memory,
            // `wall_clock64` is `clock64` there.
            10_017 if emulated => self.clock_rate,
            // Whether there are features that this library lacks, such as textures.
            1 | 11 | 32..=54 | 65 | 66 | 70 | 79 | 81 | 82 | 89 | 91 => 0,
            10_007..=10_010 | 10_014 => 0,
            // The default compute mode, in which any thread can use the device.
            6 => 0,
            _ => return Err(error!(InvalidValue, "the device has no attribute {attribute}")),
        })
    }

    /// An attribute that the back ends for GPUs do not tell.
    fn figure(&self, attribute: i32) -> Option<i32> {
        Some(match attribute {
            2 => self.copy_engines,
            25 => self.max_blocks_per_multiprocessor,
            59 => self.memory_bus_width,
            60 => self.memory_clock_rate,
            67..=69 => self.pci[attribute as usize - 67],
            71 => self.registers_per_block,
            72 => self.registers_per_multiprocessor,
            77 => self.single_to_double_ratio,
            83 => int(self.constant_memory),
            // What the emulated device is not or has not: ECC, integrated, a time limit and so on.
            0 | 7 | 14 | 16..=18 | 20 | 62 | 73 | 80 | 10_012 => 0,
            _ => return None,
        })
    }
}

/// Of an emulated device, each of which has a bus to itself.
pub(super) fn pci_bus(device: i32) -> i32 {
    device + 1
}

/// Of an emulated device.
pub(super) fn uuid(device: i32) -> [u8; 16] {
    let mut uuid = *b"emulated GPU    ";
    uuid[12..].copy_from_slice(format!("{:04x}", device as u16).as_bytes());
    uuid
}

pub(super) fn int(value: impl TryInto<i32>) -> i32 {
    value.try_into().unwrap_or(i32::MAX)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceProperties(properties: Out<Properties>, device: i32) -> Status {
    query(|hip| properties.fill(|| Properties::of(hip, device)))
}

/// The symbol that programs built with AMD's headers ask for.
#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0600(properties: Out<Properties>, device: i32) -> Status {
    hipGetDeviceProperties(properties, device)
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetAttribute(value: Out<i32>, attribute: i32, device: i32) -> Status {
    query(|hip| value.fill(|| Properties::of(hip, device)?.attribute(attribute, hip.kind)))
}

#[unsafe(no_mangle)]
extern "C" fn hipChooseDevice(device: Out<i32>, wanted: In<Properties>) -> Status {
    let figures = |of: Properties| {
        let version = i64::from(of.major) * 10 + i64::from(of.minor);
        [of.total_memory as i64, of.multiprocessors.into(), version]
    };
    let choose = |hip: &Core| {
        let (wanted, mut best) = (figures(wanted.read()?), (usize::MAX, 0));
        for index in 0..int(hip.device_count()) {
            let has = figures(Properties::of(hip, index)?);
            best =
                best.min((has.iter().zip(&wanted).filter(|(has, want)| has < want).count(), index));
        }
        Ok(best.1)
    };
    call(|hip| device.fill(|| choose(hip)))
}
