//! Making, finding and destroying streams.

use std::{collections::VecDeque, ffi::c_void, sync::Arc};

use super::{Core, State, faults::Suspect, member::Member, per_thread};
use crate::{
    backend::NativeStream,
    base::{Id, StreamFlags, StreamHandle, SyncPolicy},
    error::{Error, ErrorCode, Result, ensure, error},
    order::{Mark, Seen},
};

pub(crate) struct StreamState {
    pub(crate) device: usize,
    pub(crate) role: Role,
    pub(crate) priority: i32,
    pub(crate) policy: SyncPolicy,
    /// `None` once the stream is destroyed. Its last mark then covers all its work.
    pub(crate) native: Option<Arc<dyn NativeStream>>,
    /// Its part in a capture. Only a shared stream can have several, each for one thread.
    pub(crate) members: Vec<Member>,
    /// See Note [Captures and other threads].
    pub(crate) is_shared: bool,
    /// How many commands were submitted. See Note [Happens-before].
    pub(crate) submitted: u64,
    /// How many of them the host has seen finish.
    pub(crate) done: u64,
    /// The work of other streams that this one's next command comes after.
    pub(crate) seen: Seen,
    /// Events in the stream, oldest first.
    pub(crate) marks: VecDeque<Arc<Mark>>,
    /// Its commands that may yet turn out to have faulted, oldest first.
    pub(crate) suspects: VecDeque<Suspect>,
    /// Whether it is on the list of streams that are polled for those.
    pub(crate) is_polled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Null,
    Blocking,
    NonBlocking,
}

impl StreamState {
    pub(crate) fn is_destroyable(&self) -> bool {
        self.native.is_some() && self.role != Role::Null
    }

    /// The native stream of one that has not been destroyed.
    #[inline]
    pub(crate) fn native(&self) -> &Arc<dyn NativeStream> {
        self.native.as_ref().expect("the stream was found live under this lock")
    }
}

impl State {
    /// The live stream that `handle` names. HIP's code for a dead one depends on the call.
    #[inline]
    pub(crate) fn find_stream(
        &mut self,
        core: &Core,
        handle: StreamHandle,
        dead: ErrorCode,
    ) -> Result<Id> {
        match self.streams.get(&handle.0) {
            Some(stream) if stream.native.is_some() => Ok(handle.0),
            _ => self.find_special_stream(core, handle, dead),
        }
    }

    fn find_special_stream(
        &mut self,
        core: &Core,
        handle: StreamHandle,
        dead: ErrorCode,
    ) -> Result<Id> {
        match handle {
            StreamHandle::NULL | StreamHandle::LEGACY => self.null_stream(core.device()),
            StreamHandle::PER_THREAD => self.per_thread_stream(core, core.device()),
            _ => Err(Error::new(dead, format!("stream {} is not live", handle.0))),
        }
    }

    pub(crate) fn null_stream(&mut self, device: usize) -> Result<Id> {
        let id = self.devices[device].null;
        if !self.streams.contains_key(&id) {
            let native = self.backend.null_stream(device)?;
            self.add_stream(id, device, Role::Null, 0, native);
        }
        Ok(id)
    }

    pub(crate) fn per_thread_stream(&mut self, core: &Core, device: usize) -> Result<Id> {
        let known = per_thread::with(core, |thread| {
            thread.streams.iter().find(|own| own.0 == device).copied()
        });
        if let Some((_, id)) = known
            && self.streams.get(&id).is_some_and(|stream| stream.native.is_some())
        {
            return Ok(id);
        }
        let (id, native) = (Id::next(), self.backend.stream(device, 0)?);
        self.add_stream(id, device, Role::Blocking, 0, native);
        per_thread::with(core, |thread| {
            thread.streams.retain(|own| own.0 != device);
            thread.streams.push((device, id));
        });
        Ok(id)
    }

    fn add_stream(
        &mut self,
        id: Id,
        device: usize,
        role: Role,
        priority: i32,
        native: Arc<dyn NativeStream>,
    ) {
        if role == Role::Blocking {
            self.devices[device].blocking.push(id);
        }
        let stream = StreamState {
            device,
            role,
            priority,
            policy: SyncPolicy::Auto,
            native: Some(native),
            members: Vec::new(),
            is_shared: false,
            submitted: 0,
            done: 0,
            seen: Seen::default(),
            marks: VecDeque::new(),
            suspects: VecDeque::new(),
            is_polled: false,
        };
        self.streams.insert(id, stream);
    }

    #[inline]
    pub(crate) fn stream_mut(&mut self, id: Id) -> &mut StreamState {
        self.streams.get_mut(&id).expect("the stream was found under this lock")
    }

    /// The streams of one device or of all, destroyed ones with unfinished work too.
    pub(crate) fn streams_on(&self, device: Option<usize>) -> Vec<Id> {
        let wanted = self
            .streams
            .iter()
            .filter(|(_, stream)| device.is_none_or(|device| stream.device == device));
        wanted.map(|(&id, _)| id).collect()
    }

    /// Destroys a stream, if it is live. It leaves a last event for those who come after its work.
    pub(crate) fn close_stream(&mut self, id: Id) {
        if !self.streams.get(&id).is_some_and(StreamState::is_destroyable) {
            return;
        }
        self.leave_capture(id);
        let last = self.mark_tail(id);
        let last = self.remember(last);
        let native = self.stream_mut(id).native.take();
        match last {
            Some(last) => self.retire_stream(id, last, native),
            // The device refuses even an event, so it will run nothing more.
            None => self.forget_stream(id),
        }
    }

    pub(super) fn forget_stream(&mut self, id: Id) {
        self.judge(id, u64::MAX);
        if let Some(stream) = self.streams.remove(&id)
            && stream.role == Role::Blocking
        {
            self.devices[stream.device].blocking.retain(|&other| other != id);
        }
    }

    /// A stream's name in messages and timelines.
    pub(crate) fn stream_name(&self, id: Id) -> String {
        match self.devices.iter().position(|device| device.null == id) {
            Some(device) => format!("the default stream of device {device}"),
            None => format!("stream {id}"),
        }
    }
}

impl Core {
    /// Makes a stream. `flags` is 0 or 1 (non-blocking), and `priority` is clamped.
    #[doc(
        alias = "hipStreamCreate",
        alias = "hipStreamCreateWithFlags",
        alias = "hipStreamCreateWithPriority"
    )]
    pub fn stream_create(&self, flags: u32, priority: i32) -> Result<StreamHandle> {
        let known = StreamFlags::from_bits(flags);
        let flags = known.ok_or_else(|| error!(InvalidValue, "{flags:#x} are not stream flags"))?;
        self.stream_create_on(self.device(), flags, priority)
    }

    pub(crate) fn stream_create_on(
        &self,
        device: usize,
        flags: StreamFlags,
        priority: i32,
    ) -> Result<StreamHandle> {
        let (lowest, highest) = self.device_properties(device)?.priority_range;
        let priority = priority.clamp(highest, lowest);
        let role = if flags.contains(StreamFlags::NON_BLOCKING) {
            Role::NonBlocking
        } else {
            Role::Blocking
        };
        let mut state = self.lock()?;
        let id = Id::next();
        state.add_stream(id, device, role, priority, self.backend.stream(device, priority)?);
        Ok(StreamHandle(id))
    }

    /// # Safety
    ///
    /// See [`Device::external_stream`](crate::Device::external_stream).
    pub(crate) unsafe fn stream_borrow(
        &self,
        device: usize,
        handle: *mut c_void,
    ) -> Result<StreamHandle> {
        let mut state = self.lock()?;
        // SAFETY: the caller's promise.
        let native = unsafe { self.backend.external_stream(device, handle)? };
        let id = Id::next();
        state.add_stream(id, device, Role::NonBlocking, 0, native);
        Ok(StreamHandle(id))
    }

    /// Destroys a stream without waiting. Its work still runs; a capture begun on it is dropped.
    #[doc(alias = "hipStreamDestroy")]
    pub fn stream_destroy(&self, stream: StreamHandle) -> Result<()> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        let created = id == stream.0 && state.streams[&id].is_destroyable();
        ensure!(created, InvalidHandle, "the null and per-thread streams cannot be destroyed");
        state.close_stream(id);
        Ok(())
    }

    pub(super) fn read_stream<T>(
        &self,
        stream: StreamHandle,
        read: impl FnOnce(&StreamState) -> T,
    ) -> Result<T> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::InvalidHandle)?;
        Ok(read(&state.streams[&id]))
    }

    /// The flags that the stream was made with.
    #[doc(alias = "hipStreamGetFlags")]
    pub fn stream_flags(&self, stream: StreamHandle) -> Result<u32> {
        self.read_stream(stream, |stream| u32::from(stream.role == Role::NonBlocking))
    }

    /// The stream's priority, after clamping.
    #[doc(alias = "hipStreamGetPriority")]
    pub fn stream_priority(&self, stream: StreamHandle) -> Result<i32> {
        self.read_stream(stream, |stream| stream.priority)
    }

    /// The stream's device.
    #[doc(alias = "hipStreamGetDevice")]
    pub fn stream_device(&self, stream: StreamHandle) -> Result<usize> {
        self.read_stream(stream, |stream| stream.device)
    }
}
