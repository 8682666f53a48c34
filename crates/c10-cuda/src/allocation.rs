//! A block of device or pinned memory, as its user holds it.

use std::{
    fmt,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use hip_rt::{History, HostRead, HostWrite, Memory, Place, Span};

use crate::{
    DeviceIndex, Result, Stream,
    capture::{self, Capture, PoolBlock},
    context::{Context, state},
    draft::Slot,
};

/// Bytes from a caching allocator, aligned to at least 256, of any value at first.
///
/// It owns the rest of its last 4-byte word too, since an atomic op on a byte swaps the whole word.
///
/// Dropping it never waits. Its memory is reused only after the work that was declared to use it,
/// on whichever streams, and not while a graph that uses it is alive.
///
/// ```
/// use c10_cuda::{Allocation, current_stream};
/// # c10_cuda::fall_back_to_emulation()?;
///
/// let stream = current_stream(None)?;
/// let (block, host) = (Allocation::new(&stream, 4)?, Allocation::pinned(4)?);
/// stream.as_hip().fill(block.span(&stream, 0..4)?, 7)?;
/// stream.as_hip().copy(host.span(&stream, 0..4)?, block.span(&stream, 0..4)?)?;
/// drop(block);
/// assert_eq!(*host.host_read()?, [7; 4]);
/// # Ok::<(), c10_cuda::Error>(())
/// ```
#[doc(alias = "DataPtr")]
pub struct Allocation {
    memory: Memory,
    /// Where it starts in `memory`, which is more than it only in a graph's pool.
    offset: usize,
    len: usize,
    captured: Option<Box<Captured>>,
}

/// What an allocation that was made inside a capture knows of it.
struct Captured {
    capture: Capture,
    room: Room,
}

enum Room {
    /// With whether a stream other than the block's own has used it.
    Pool(PoolBlock, AtomicBool),
    /// See Note [Memory in a draft]. The allocation's own `memory` is the placeholder.
    Draft { slot: Arc<Slot>, _life: Arc<()> },
}

impl Allocation {
    fn whole(memory: Memory) -> Self {
        Self { len: memory.len(), memory, offset: 0, captured: None }
    }

    /// Allocates on the device of `stream`, which can use the bytes with no wait.
    ///
    /// In a capture they come from the graph's pool, and cannot be used outside it until the graph
    /// has been replayed.
    #[inline]
    pub fn new(stream: &Stream, len: usize) -> Result<Self> {
        let Some(capture) = capture::of(stream)? else {
            return Ok(Self::whole(stream.state().allocate(stream.handle(), len)?));
        };
        let (memory, offset, room) = match capture.add_slot(len)? {
            Some((slot, _life)) => (slot.placeholder.clone(), 0, Room::Draft { slot, _life }),
            None => {
                let (memory, block) = capture.allocate(stream, len)?;
                let offset = (block.address() - memory.address()) as usize;
                (memory, offset, Room::Pool(block, AtomicBool::new(false)))
            }
        };
        Ok(Self { memory, offset, len, captured: Some(Box::new(Captured { capture, room })) })
    }

    /// Allocates for a library's own state: never from a graph's pool, and with its uses ordered
    /// even in checking mode.
    pub fn private(stream: &Stream, len: usize) -> Result<Self> {
        let home = capture::of(stream)?.map_or(stream.handle(), |capture| capture.home());
        let memory = stream.state().allocate(home, len)?;
        memory.exempt_from_checking();
        Ok(Self::whole(memory))
    }

    /// Allocates page-locked host memory, which copies can use while the host goes on.
    pub fn pinned(len: usize) -> Result<Self> {
        Context::get()?.pinned.allocate(None, len).map(Self::whole)
    }

    /// Wraps device memory from elsewhere. `release` is called, on any thread, once the allocation
    /// and the graphs that use it are gone and its work has finished.
    ///
    /// # Safety
    ///
    /// The `len` bytes at `address` are on `device` and stay valid until then. Their other users
    /// order themselves against this one.
    pub unsafe fn from_raw_parts(
        device: DeviceIndex,
        address: u64,
        len: usize,
        release: impl FnOnce() + Send + 'static,
    ) -> Result<Self> {
        let runtime = state(Some(device))?.hip.runtime();
        runtime.expect_foreign_work();
        let place = Place::Device(device.into());
        let release = parking_lot::Mutex::new(release);
        let release = move |history: History| history.then(runtime, release.into_inner());
        // SAFETY: the caller's promise, and `release` waits for the history.
        let memory = unsafe {
            Memory::from_raw_parts(runtime, place, address, len, History::default(), release)
        };
        Ok(Self::whole(memory))
    }

    /// Its first byte.
    #[inline]
    pub fn address(&self) -> u64 {
        if let Err(failure) = self.settle()
            && let Some((slot, _)) = self.slot()
        {
            slot.failure.get_or_init(|| failure);
            return 0;
        }
        self.movable_address()
    }

    /// [`address`](Self::address), for use only in work that declares a
    /// [`movable_span`](Self::movable_span). In a draft it may be a placeholder's.
    #[doc(hidden)]
    #[inline]
    pub fn movable_address(&self) -> u64 {
        self.memory().address() + self.offset as u64
    }

    #[inline]
    fn slot(&self) -> Option<(&Slot, &Capture)> {
        let Captured { capture, room: Room::Draft { slot, .. } } = self.captured.as_deref()? else {
            return None;
        };
        Some((slot, capture))
    }

    #[inline]
    fn memory(&self) -> &Memory {
        self.slot().and_then(|(slot, _)| slot.memory.get()).unwrap_or(&self.memory)
    }

    /// Gives it real memory, if it has only a placeholder.
    #[inline]
    fn settle(&self) -> Result<()> {
        self.slot().map_or(Ok(()), |(slot, capture)| slot.settle(capture).map(drop))
    }

    /// Its size in bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    fn all(&self) -> Result<Span<'_>> {
        self.memory().span().slice(self.offset..self.offset + self.len)
    }

    /// A range of its bytes, to declare to work on `stream`.
    ///
    /// It fails for the output of a graph that has not run, and for a stream that a capturing
    /// thread has not forked from its capture.
    #[inline]
    pub fn span(&self, stream: &Stream, bytes: Range<usize>) -> Result<Span<'_>> {
        self.settle()?;
        self.movable_span(stream, bytes)
    }

    /// [`span`](Self::span), for work that can be relocated. In a draft it may be a placeholder's.
    #[doc(hidden)]
    #[inline]
    pub fn movable_span(&self, stream: &Stream, bytes: Range<usize>) -> Result<Span<'_>> {
        let user = capture::of(stream)?;
        let Some(captured) = &self.captured else { return self.memory.span().slice(bytes) };
        captured.capture.check_use(user.as_ref())?;
        captured.note_use_on(stream);
        self.all()?.slice(bytes)
    }

    /// Says that `stream` uses it in a way that the library cannot see, such as a foreign kernel
    /// given its address. It is then not reused ahead of the work that is on `stream` when it is
    /// dropped. Checking mode asks for this call wherever PyTorch would need it.
    pub fn record_stream(&self, stream: &Stream) {
        if !self.is_empty() {
            self.captured.iter().for_each(|captured| captured.note_use_on(stream));
            self.memory().record_stream(stream.as_hip());
        }
    }

    /// Waits for the copies that write this pinned memory, and lends it.
    #[track_caller]
    pub fn host_read(&self) -> Result<HostRead<'_>> {
        self.all()?.host_read()
    }

    /// Waits for the copies that use this pinned memory, and lends it.
    #[track_caller]
    pub fn host_write(&self) -> Result<HostWrite<'_>> {
        self.all()?.host_write()
    }
}

impl Captured {
    #[inline]
    fn note_use_on(&self, stream: &Stream) {
        if let Room::Pool(block, shared) = &self.room
            && stream.handle() != block.stream
        {
            shared.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        // Another stream's nodes may run beside the next owner's, so a shared block is not reused.
        if let Room::Pool(block, shared) = &mut self.room
            && !*shared.get_mut()
        {
            self.capture.free(block);
        }
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Allocation({} bytes at {:#x})", self.len, self.movable_address())
    }
}
