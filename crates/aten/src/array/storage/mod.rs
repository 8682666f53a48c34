//! The memory that tensors share.
//!
//! Note [Valid bools]
//!
//! A `bool` in host memory is always 0 or 1, so that kernels and users can borrow `&[bool]`. New
//! host storage for bools is zeroed, no op views other bytes as bools, and bools that leave the
//! device, where any byte may be found, are normalised by the very step that stores them.

mod foreign;
mod host;
mod loan;
mod version;

use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use self::foreign::ForeignBuffer;
pub(crate) use self::foreign::Release;
pub(crate) use self::host::HostBuffer;
use self::host::InlineBuffer;
pub use self::host::empty_host_cache;
pub(crate) use self::loan::Loan;
use self::loan::Loans;
use self::version::Version;
#[cfg(feature = "cuda")]
use crate::base::op::During;
use crate::base::op::{Op, bail};
use crate::{Device, Result};

/// Bytes on one device. Their number never changes.
pub(crate) struct Storage {
    memory: Memory,
    len: usize,
    device: Device,
    /// Guards the bytes of host memory for the length of an op. Device memory is never lent to the host: the runtime
    /// orders the launches that declare it.
    lock: RwLock<()>,
    loans: Loans,
    version: Version,
}

enum Memory {
    Inline(InlineBuffer),
    Host(HostBuffer),
    Foreign(ForeignBuffer),
    #[cfg(feature = "cuda")]
    Pinned(c10_cuda::Allocation),
    #[cfg(feature = "cuda")]
    Device(c10_cuda::Allocation),
}

impl Storage {
    #[inline]
    fn with(memory: Memory, len: usize, device: Device) -> Arc<Self> {
        let (lock, loans, version) = Default::default();
        Arc::new(Self { memory, len, device, lock, loans, version })
    }

    /// `len` bytes of unspecified value. A GPU with no index is the current one.
    #[inline]
    pub(crate) fn new(op: Op, len: usize, device: Device) -> Result<Arc<Self>> {
        if device.is_cpu() && len <= size_of::<InlineBuffer>() {
            return Ok(Self::with(Memory::Inline(InlineBuffer::default()), len, device));
        }
        if device.is_cpu() {
            return match HostBuffer::new(len) {
                Some(buffer) => Ok(Self::from_host(buffer, len)),
                None => bail!(op, OutOfMemory, "cannot allocate {len} bytes of host memory"),
            };
        }
        on_gpu!(op, {
            let stream = c10_cuda::current_stream(device.index()).during(op)?;
            let allocation = c10_cuda::Allocation::new(&stream, len).during(op)?;
            let device = Device::cuda(stream.device_index());
            let storage = Self::with(Memory::Device(allocation), len, device);
            storage.note_if_captured();
            Ok(storage)
        })
    }

    /// `len` bytes of page-locked host memory, of unspecified value.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub(crate) fn pinned(op: Op, len: usize) -> Result<Arc<Self>> {
        on_gpu!(op, {
            let allocation = c10_cuda::Allocation::pinned(len).during(op)?;
            Ok(Self::with(Memory::Pinned(allocation), len, Device::CPU))
        })
    }

    /// The first `len` bytes of `buffer`.
    #[inline]
    pub(crate) fn from_host(buffer: HostBuffer, len: usize) -> Arc<Self> {
        Self::with(Memory::Host(buffer), len, Device::CPU)
    }

    /// Memory from elsewhere. `release` is called once nothing uses it, or on failure.
    ///
    /// # Safety
    ///
    /// The `len` bytes at `data` are on `device`, which has its index. They stay valid until they
    /// are released, and if they are on the host they are initialised.
    pub(crate) unsafe fn foreign(
        op: Op,
        data: *mut u8,
        len: usize,
        device: Device,
        release: Release,
    ) -> Result<Arc<Self>> {
        let Some(_index) = device.index() else {
            return Ok(Self::with(
                Memory::Foreign(ForeignBuffer { data, _release: release }),
                len,
                device,
            ));
        };
        on_gpu!(op, {
            let (address, release) = (data.expose_provenance() as u64, move || drop(release));
            // SAFETY: the caller's promise.
            let block =
                unsafe { c10_cuda::Allocation::from_raw_parts(_index, address, len, release) };
            Ok(Self::with(Memory::Device(block.during(op)?), len, device))
        })
    }

    /// The first byte. In a capture that is compiled it may be a placeholder's, which only launches can use.
    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        match &self.memory {
            Memory::Inline(buffer) => buffer.as_ptr(),
            Memory::Host(buffer) => buffer.as_ptr(),
            Memory::Foreign(buffer) => buffer.data,
            #[cfg(feature = "cuda")]
            Memory::Pinned(block) | Memory::Device(block) => block.movable_address() as *mut u8,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn device(&self) -> Device {
        self.device
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.device.is_cpu()
            && !matches!(self.memory, Memory::Inline(_) | Memory::Host(_) | Memory::Foreign(_))
    }

    /// The block of device or pinned memory.
    #[cfg(feature = "cuda")]
    #[inline]
    pub(crate) fn allocation(&self) -> Option<&c10_cuda::Allocation> {
        match &self.memory {
            Memory::Inline(_) | Memory::Host(_) | Memory::Foreign(_) => None,
            Memory::Pinned(allocation) | Memory::Device(allocation) => Some(allocation),
        }
    }

    /// Keeps CPU ops away, and does not wait for copies.
    #[inline]
    pub(crate) fn exclude(&self, write: bool) -> HostGuard<'_> {
        HostGuard {
            base: self.as_ptr(),
            #[cfg(feature = "cuda")]
            _pinned: None,
            _read: (!write).then(|| self.lock.read()),
            _write: write.then(|| self.lock.write()),
        }
    }

    /// Locks pageable host memory for reading, unless that would have to wait.
    #[inline]
    pub(crate) fn try_read(&self) -> Option<RwLockReadGuard<'_, ()>> {
        let pageable =
            matches!(self.memory, Memory::Inline(_) | Memory::Host(_) | Memory::Foreign(_));
        pageable.then(|| self.lock.try_read())?.filter(|_| self.loans.allow(false))
    }

    /// Locks host memory, after any copy that is pending on it. Use `cpu::Locks`, which
    /// keeps the order.
    #[inline]
    #[cfg_attr(not(feature = "cuda"), expect(unused_mut))]
    pub(crate) fn lock(&self, op: Op, write: bool) -> Result<HostGuard<'_>> {
        let mut guard = self.exclude(write);
        self.loans.check(op, write)?;
        match &self.memory {
            Memory::Inline(_) | Memory::Host(_) | Memory::Foreign(_) => {}
            #[cfg(feature = "cuda")]
            Memory::Pinned(allocation) if write => {
                let mut bytes = Box::new(allocation.host_write().during(op)?);
                guard.base = bytes.as_mut_ptr();
                guard._pinned = Some(bytes);
            }
            #[cfg(feature = "cuda")]
            Memory::Pinned(allocation) => {
                let bytes = Box::new(allocation.host_read().during(op)?);
                guard.base = bytes.as_ptr().cast_mut();
                guard._pinned = Some(bytes);
            }
            #[cfg(feature = "cuda")]
            Memory::Device(_) => {
                bail!(op, Device, "expected a CPU tensor, got one on {}", self.device)
            }
        }
        Ok(guard)
    }
}

/// Access to the bytes of one host storage.
pub(crate) struct HostGuard<'a> {
    pub(crate) base: *mut u8,
    #[cfg(feature = "cuda")]
    _pinned: Option<Box<dyn std::ops::Deref<Target = [u8]> + 'a>>,
    _read: Option<RwLockReadGuard<'a, ()>>,
    _write: Option<RwLockWriteGuard<'a, ()>>,
}
