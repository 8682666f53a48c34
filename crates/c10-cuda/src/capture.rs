//! A capture in progress: its streams, its private memory, and what libraries attach to it.
//!
//! Note [A graph's pool]
//!
//! A replay uses the addresses that the capture saw, so they must stay the graph's. The pool takes
//! whole chunks from the device's allocator and cuts allocations from them. A chunk is one
//! [`Memory`], which the graph's nodes and the allocations hold: it goes back when the last of
//! them does, and a replay declares a few chunks, not every temporary. Inside the capture a freed
//! block goes only to the stream that used it, so its next nodes come after its last use.

use std::{
    any::Any,
    cell::Cell,
    fmt, mem,
    sync::{
        Arc,
        atomic::{AtomicU8, AtomicUsize, Ordering},
    },
};

use hip_rt::{Memory, raw::StreamHandle};
use parking_lot::Mutex;

use crate::{
    Result, Stream,
    allocator::{Arena, Block, Class, is_caching, rounded},
    context::DeviceState,
    draft::{Slot, Slots},
};

/// State that a library keeps with a graph, such as the place of a generator's offset.
pub trait Attachment: Any + Send {
    /// Called when the capture is about to end. Work on `stream` comes after all the other nodes.
    fn before_end(&mut self, stream: &Stream) -> Result<()>;

    /// Called for each replay, one at a time. It must call `launch`, which queues the graph on
    /// `stream`, or fail.
    fn around_replay(
        &mut self,
        stream: &Stream,
        launch: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()>;
}

/// The capture of a [`Graph`](crate::Graph), as the ops inside it see it.
#[derive(Clone)]
pub struct Capture(Arc<Shared>);

struct Shared {
    /// hip-rt's number for it.
    id: u64,
    /// The stream that was current when it began, whose cache its memory comes from.
    home: StreamHandle,
    device: &'static DeviceState,
    /// Whether it becomes a [`Draft`](crate::Draft), and has slots in the place of a pool.
    is_draft: bool,
    phase: AtomicU8,
    open: Mutex<Open>,
    attachments: Mutex<Vec<Box<dyn Attachment>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Capturing,
    Captured,
    Replayed,
    Failed,
}

/// What is needed only until the capture ends.
#[derive(Default)]
struct Open {
    pool: Arena,
    slots: Option<Slots>,
    /// The graphs whose outputs it uses, which had not run by then.
    sources: Vec<Capture>,
}

/// A block of a graph's pool, and the stream that it was allocated for.
pub(crate) struct PoolBlock {
    block: Option<Block>,
    address: u64,
    pub(crate) stream: StreamHandle,
}

impl PoolBlock {
    pub(crate) fn address(&self) -> u64 {
        self.address
    }
}

static OPEN: Mutex<Vec<Capture>> = Mutex::new(Vec::new());
/// The length of `OPEN`, which is all that an op reads while nothing captures.
static OPEN_COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Whether this thread is inside [`Graph::capture`](crate::Graph::capture).
    static CAPTURING: Cell<bool> = const { Cell::new(false) };
}

/// The capture that work on `stream` goes to.
#[inline]
pub(crate) fn of(stream: &Stream) -> Result<Option<Capture>> {
    if OPEN_COUNT.load(Ordering::Acquire) == 0 {
        return Ok(None);
    }
    find(stream, stream.as_hip().capture_id()?)
}

impl Capture {
    /// The capture that the current stream of `device` is part of. While no capture is open, this
    /// only reads a counter.
    #[doc(hidden)]
    #[inline]
    pub fn current(device: Option<crate::DeviceIndex>) -> Result<Option<Self>> {
        if OPEN_COUNT.load(Ordering::Acquire) == 0 {
            return Ok(None);
        }
        of(&crate::current_stream(device)?)
    }
}

fn find(stream: &Stream, id: Option<u64>) -> Result<Option<Capture>> {
    let found = OPEN.lock().iter().find(|capture| Some(capture.0.id) == id).cloned();
    if found.is_none() && CAPTURING.get() {
        return Err(error!(
            StreamCaptureIsolation,
            "this thread is capturing a graph, and {stream:?} is not part of it: fork a stream of \
             the graph's device with `stream.wait_stream(&current_stream(None)?)`"
        ));
    }
    Ok(found)
}

impl Stream {
    /// The capture that this stream's work goes to. It fails in one that was begun through hip-rt,
    /// whose replays this crate would not see.
    pub fn capture(&self) -> Result<Option<Capture>> {
        let id = self.as_hip().capture_id()?;
        if id.is_none() && !CAPTURING.get() {
            return Ok(None);
        }
        let foreign = || error!(StreamCaptureUnsupported, "this op needs `Graph::capture`");
        find(self, id)?.ok_or_else(foreign).map(Some)
    }

    /// Whether its work goes to a [`Draft`](crate::Draft). While no capture is open, this only reads a counter.
    #[doc(hidden)]
    #[inline]
    pub fn is_drafting(&self) -> bool {
        matches!(of(self), Ok(Some(capture)) if capture.0.is_draft)
    }

    /// Whether its work becomes nodes of a graph instead of running.
    pub fn is_capturing(&self) -> Result<bool> {
        Ok(self.as_hip().capture_id()?.is_some())
    }
}

/// The calling thread's open capture. Unless it is finished, dropping it marks the capture failed.
pub(crate) struct Session(pub(crate) Capture);

impl Session {
    pub(crate) fn refuse_inside(what: &str) -> Result<()> {
        match CAPTURING.get() {
            true => Err(error!(StreamCaptureUnsupported, "cannot {what} inside a capture")),
            false => Ok(()),
        }
    }

    /// Makes known the capture with hip-rt's number `id`.
    pub(crate) fn begin(id: u64, home: &Stream, is_draft: bool) -> Self {
        let slots = is_draft.then(|| Slots::new(home.state()));
        let capture = Capture(Arc::new(Shared {
            id,
            home: home.handle(),
            device: home.state(),
            is_draft,
            phase: AtomicU8::new(Phase::Capturing as u8),
            open: Mutex::new(Open { slots, ..Open::default() }),
            attachments: Mutex::default(),
        }));
        OPEN.lock().push(capture.clone());
        OPEN_COUNT.fetch_add(1, Ordering::Release);
        CAPTURING.set(true);
        Self(capture)
    }

    /// Joins the forks back to `origin`, lets the attachments add their last nodes, and says whether
    /// any work was captured.
    pub(crate) fn join(&self, origin: &Stream) -> Result<bool> {
        let has_work = origin.as_hip().join_forks()?;
        self.0.0.attachments.lock().iter_mut().try_for_each(|each| each.before_end(origin))?;
        Ok(has_work)
    }

    pub(crate) fn take_slots(&self) -> Option<Slots> {
        self.0.0.open.lock().slots.take()
    }

    /// Marks the capture a success, and gives its attachments and the graphs that must run first.
    pub(crate) fn finish(self) -> (Vec<Box<dyn Attachment>>, Vec<Capture>) {
        self.0.set_phase(Phase::Captured);
        let attachments = mem::take(&mut *self.0.0.attachments.lock());
        (attachments, mem::take(&mut self.0.0.open.lock().sources))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let capture = &self.0;
        CAPTURING.set(false);
        OPEN.lock().retain(|open| open.0.id != capture.0.id);
        OPEN_COUNT.fetch_sub(1, Ordering::Release);
        if capture.is(Phase::Capturing) {
            capture.set_phase(Phase::Failed);
        }
        // These may hold allocations of this capture, whose drop takes the locks.
        let open = mem::take(&mut *capture.0.open.lock());
        let attachments = mem::take(&mut *capture.0.attachments.lock());
        drop((open, attachments));
    }
}

impl Capture {
    /// Runs `work` on the graph's one attachment of type `A`, which is made on first use.
    pub fn with_attachment<A: Attachment + Default, T>(&self, work: impl FnOnce(&mut A) -> T) -> T {
        let mut attachments = self.0.attachments.lock();
        let own =
            attachments.iter_mut().find_map(|any| (&mut **any as &mut dyn Any).downcast_mut());
        if let Some(own) = own {
            return work(own);
        }
        let mut new = A::default();
        let value = work(&mut new);
        attachments.push(Box::new(new));
        value
    }

    pub(crate) fn home(&self) -> StreamHandle {
        self.0.home
    }

    #[inline]
    pub(crate) fn is(&self, phase: Phase) -> bool {
        self.0.phase.load(Ordering::Acquire) == phase as u8
    }

    pub(crate) fn set_phase(&self, phase: Phase) {
        self.0.phase.store(phase as u8, Ordering::Release);
    }

    /// Checks that this graph's memory has values by the time that `user`, or eager work, runs.
    #[inline]
    pub(crate) fn check_use(&self, user: Option<&Self>) -> Result<()> {
        match user {
            _ if self.is(Phase::Replayed) => Ok(()),
            _ if self.is(Phase::Failed) => Err(error!(
                IllegalState,
                "this was made in a capture that failed, and has no values"
            )),
            Some(user) if user.0.id == self.0.id => Ok(()),
            Some(user) if self.is(Phase::Captured) => {
                let sources = &mut user.0.open.lock().sources;
                if sources.iter().all(|source| source.0.id != self.0.id) {
                    sources.push(self.clone());
                }
                Ok(())
            }
            _ => Err(error!(
                IllegalState,
                "this was made in a capture, and has no values until its graph has been replayed"
            )),
        }
    }

    /// A slot and what keeps it alive, if this is a draft. See Note [Memory in a draft].
    pub(crate) fn add_slot(&self, len: usize) -> Result<Option<(Arc<Slot>, Arc<()>)>> {
        if !self.0.is_draft {
            return Ok(None);
        }
        self.0.open.lock().slots.as_mut().map(|slots| slots.add(len)).transpose()
    }

    /// Memory of the graph's that is no part of a chunk.
    pub(crate) fn allocate_apart(&self, len: usize) -> Result<Memory> {
        let memory = self.0.device.allocate_vouched(self.0.home, len)?;
        memory.assign_to_pool(self.0.id);
        Ok(memory)
    }

    /// Cuts a block from the pool, and gives the chunk that it is in. See Note [A graph's pool].
    pub(crate) fn allocate(&self, stream: &Stream, len: usize) -> Result<(Memory, PoolBlock)> {
        let (device, stream) = (stream.state(), stream.handle());
        if len == 0 || !is_caching() {
            let memory = device.allocate(self.0.home, len)?;
            memory.assign_to_pool(self.0.id);
            let block = PoolBlock { block: None, address: memory.address(), stream };
            return Ok((memory, block));
        }
        let size = rounded(len)?;
        let class = Class::of(Some(stream), size);
        loop {
            let mut open = self.0.open.lock();
            if let Some(block) = open.pool.take(class, size, usize::MAX) {
                let chunk = open.pool.memory_of(&block).clone();
                return Ok((
                    chunk,
                    PoolBlock { address: block.address, block: Some(block), stream },
                ));
            }
            // Doubling keeps a small graph small, and gives a large one few chunks.
            let least = (16 << 10) << open.pool.segments_of(Some(stream)).take(6).count();
            drop(open);
            let chunk = device.allocate_vouched(self.0.home, size.max(least))?;
            chunk.assign_to_pool(self.0.id);
            self.0.open.lock().pool.add(chunk, class);
        }
    }

    pub(crate) fn free(&self, block: &mut PoolBlock) {
        let mut open = self.0.open.lock();
        if self.is(Phase::Capturing) {
            block.block.take().into_iter().for_each(|block| open.pool.put(block));
        }
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capture").finish_non_exhaustive()
    }
}
