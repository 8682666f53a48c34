//! Device memory: poisoned when fresh, with a red zone at each end unless the sanitizer has it.

use std::{
    alloc::{self, Layout},
    collections::BTreeMap,
    fs::File,
    io::{self, Write},
    os::fd::AsRawFd,
    ptr, slice,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::RwLock;

use super::sanitizer::Sanitizer;
use crate::{
    backend::Args,
    base::{Emulation, Place},
    error::{Result, ensure, error},
};

/// NaN in every floating-point type, and -1 in every integer.
pub(super) const POISON: u8 = 0xff;

/// Huge as a float, and unlike poison, so that copying fresh memory over it shows.
static RED_ZONE: [u8; ZONE] = [0xfb; ZONE];
const ZONE: usize = 1024;

/// The room past a buffer, red zone included. A whole block of threads can overrun into it, and the
/// process lives to report that.
pub(super) const SLACK: usize = 32 << 10;

/// From this size on, a buffer is a private mapping of a file of poison, and so costs only the
/// pages that get used.
const MAPPED: usize = 1 << 20;
const POISON_FILE_BYTES: usize = 8 << 20;

pub(super) struct Memory {
    limit: usize,
    used: Vec<AtomicUsize>,
    /// The size of the buffer at each address.
    buffers: RwLock<BTreeMap<u64, usize>>,
    sanitizer: Option<&'static Sanitizer>,
}

impl Memory {
    pub(super) fn new(config: &Emulation, sanitizer: Option<&'static Sanitizer>) -> Self {
        let used = (0..config.devices).map(|_| AtomicUsize::new(0)).collect();
        Self { limit: config.memory, used, buffers: RwLock::default(), sanitizer }
    }

    pub(super) fn free_bytes(&self, device: usize) -> usize {
        self.limit - self.used[device].load(Relaxed)
    }

    pub(super) fn allocate(&self, place: Place, bytes: usize) -> Result<u64> {
        if let Place::Device(device) = place {
            let take = |used: usize| used.checked_add(bytes).filter(|&used| used <= self.limit);
            ensure!(
                self.used[device].try_update(Relaxed, Relaxed, take).is_ok(),
                OutOfMemory,
                "cannot allocate {bytes} bytes: emulated device {device} has {} free of {}",
                self.free_bytes(device),
                self.limit
            );
        }
        let address = match self.sanitizer {
            Some(sanitizer) => sanitizer.allocate(place, bytes),
            None => self.between_red_zones(bytes),
        };
        address.map_err(|why| {
            self.give_back(place, bytes);
            error!(OutOfMemory, "cannot allocate {bytes} bytes of the host's memory: {why}")
        })
    }

    fn between_red_zones(&self, bytes: usize) -> io::Result<u64> {
        let start = poisoned(bytes)?;
        // SAFETY: the region has room for a red zone, the buffer and its slack.
        let address = unsafe {
            let buffer = start.add(lead(bytes));
            arm(buffer.sub(ZONE));
            arm(buffer.add(bytes));
            buffer as u64
        };
        self.buffers.write().insert(address, bytes);
        Ok(address)
    }

    /// # Safety
    ///
    /// `address` came from `allocate` for `place`, and nothing uses it any more.
    pub(super) unsafe fn free(&self, place: Place, address: u64) {
        if let Some(sanitizer) = self.sanitizer {
            // SAFETY: the caller's promise is the same.
            return self.give_back(place, unsafe { sanitizer.free(address) });
        }
        let bytes = self.buffers.write().remove(&address).expect("the buffer is live");
        let (start, layout) =
            ((address as usize - lead(bytes)) as *mut u8, region(bytes).expect("it was allocated"));
        // SAFETY: this undoes what `poisoned` did for this size.
        unsafe {
            if bytes < MAPPED {
                alloc::dealloc(start, layout);
            } else {
                libc::munmap(start.cast(), layout.size());
            }
        }
        self.give_back(place, bytes);
    }

    fn give_back(&self, place: Place, bytes: usize) {
        if let Place::Device(device) = place {
            self.used[device].fetch_sub(bytes, Relaxed);
        }
    }

    /// Checks, and mends, the red zones of each buffer that a kernel's arguments point into. Any
    /// aligned word counts, so pointers in structs do too.
    pub(super) fn check_red_zones(&self, args: &Args) -> Result<()> {
        let buffers = self.buffers.read();
        let lowest = buffers.first_key_value().map_or(u64::MAX, |(&address, _)| address);
        let mut outcome = Ok(());
        for (index, argument) in args.iter().enumerate() {
            for &word in argument.as_chunks().0 {
                let pointer = u64::from_ne_bytes(word);
                if pointer < lowest {
                    continue;
                }
                let Some((&address, &bytes)) = buffers.range(..=pointer).next_back() else {
                    continue;
                };
                if pointer - address > bytes as u64 {
                    continue;
                }
                for zone in [bytes as isize, -(ZONE as isize)] {
                    let start = (address as *mut u8).wrapping_offset(zone);
                    // SAFETY: the lock keeps the buffer alive, and with it its red zones.
                    if let Some(damage) = unsafe { damage(start) } {
                        // SAFETY: likewise.
                        unsafe { arm(start) };
                        let offset = zone + damage as isize;
                        outcome = outcome.and(Err(error!(
                            IllegalAddress,
                            "it wrote at offset {offset} of a buffer of {bytes} bytes, given in argument {index}"
                        )));
                    }
                }
            }
        }
        outcome
    }
}

/// Writes a red zone.
///
/// # Safety
///
/// `zone` has room for one.
pub(super) unsafe fn arm(zone: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { ptr::copy_nonoverlapping(RED_ZONE.as_ptr(), zone, ZONE) }
}

/// The offset of the first byte of a red zone that has changed.
///
/// # Safety
///
/// `zone` has been armed, and is still allocated.
pub(super) unsafe fn damage(zone: *const u8) -> Option<usize> {
    // SAFETY: the caller's promise.
    let zone = unsafe { slice::from_raw_parts(zone, ZONE) };
    if zone == RED_ZONE { None } else { zone.iter().position(|&byte| byte != RED_ZONE[0]) }
}

/// The room before a buffer, which is also its alignment. As on a GPU, whole pages start a page.
fn lead(bytes: usize) -> usize {
    const PAGE: usize = 4 << 10;
    if bytes < PAGE { ZONE } else { PAGE }
}

/// The layout of a buffer with what surrounds it.
fn region(bytes: usize) -> io::Result<Layout> {
    let layout = Layout::from_size_align(bytes.saturating_add(lead(bytes) + SLACK), lead(bytes));
    layout.map_err(|_| io::ErrorKind::OutOfMemory.into())
}

/// Allocates the region for a buffer, and poisons the buffer.
fn poisoned(bytes: usize) -> io::Result<*mut u8> {
    let layout = region(bytes)?;
    if bytes < MAPPED {
        // SAFETY: the size is not zero, and the buffer is inside the region.
        unsafe {
            let start =
                ptr::NonNull::new(alloc::alloc(layout)).ok_or(io::ErrorKind::OutOfMemory)?;
            start.add(lead(bytes)).write_bytes(POISON, bytes);
            return Ok(start.as_ptr());
        }
    }
    // SAFETY: the mapping is new.
    unsafe { map_poison(ptr::null_mut(), layout.size()) }
}

/// Maps poison at `at`, or anywhere if that is null.
///
/// # Safety
///
/// The range at `at` is the caller's, who needs nothing that is there.
pub(super) unsafe fn map_poison(at: *mut u8, size: usize) -> io::Result<*mut u8> {
    static POISON_FILE: LazyLock<io::Result<File>> = LazyLock::new(|| {
        let mut file = tempfile::tempfile()?;
        file.write_all(&vec![POISON; POISON_FILE_BYTES])?;
        Ok(file)
    });

    let map = |at: *mut u8, size, flags, file| {
        let fixed = if at.is_null() { 0 } else { libc::MAP_FIXED };
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | fixed | flags);
        // SAFETY: the range is the caller's, or a fresh one, or a part of either.
        match unsafe { libc::mmap(at.cast(), size, access, flags, file, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(start.cast::<u8>()),
        }
    };
    // The system refuses this one if it could never supply that much.
    let start = map(at, size, libc::MAP_ANON, -1)?;
    if size < MAPPED {
        // SAFETY: it has just been mapped.
        unsafe { start.write_bytes(POISON, size) };
        return Ok(start);
    }
    let part = |offset: usize| {
        let file = POISON_FILE.as_ref().map_err(|why| io::Error::other(why.to_string()))?;
        map(start.wrapping_add(offset), POISON_FILE_BYTES.min(size - offset), 0, file.as_raw_fd())
            .map(drop)
    };
    (0..size).step_by(POISON_FILE_BYTES).try_for_each(part).map(|()| start).inspect_err(|_| {
        if at.is_null() {
            // SAFETY: nothing else knows of the range.
            unsafe { libc::munmap(start.cast(), size) };
        }
    })
}
