//! The one path by which work reaches a stream or a capture.

use std::{
    ffi::c_void,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{Core, State, late::LateLaunch};
use crate::{
    backend::Command,
    base::{CaptureMode, Id, Label, StreamHandle, thread},
    error::{ErrorCode, Result, ensure, error},
    fault::Witness,
    memory::Access,
    work::{Detail, NodeKind, Work},
};

impl State {
    /// Hands a command to the back end, and counts it.
    ///
    /// # Safety
    ///
    /// See [`NativeStream::submit`](crate::backend::NativeStream::submit).
    #[inline]
    pub(crate) unsafe fn submit(&mut self, stream: Id, command: &Command) -> Result<()> {
        self.submissions += 1;
        let stream = self.stream_mut(stream);
        stream.submitted += 1;
        // SAFETY: the caller's promise.
        unsafe { stream.native().submit(command) }
    }

    /// Queues a command that is no graph, and passes on the doubts about what it reads.
    ///
    /// # Safety
    ///
    /// As for [`queue`](Self::queue).
    #[inline]
    unsafe fn run(
        &mut self,
        stream: Id,
        command: &Command,
        accesses: &[Access<'_>],
        witness: Option<&Arc<dyn Witness>>,
        label: Label,
    ) -> Result<()> {
        let late = command.late().map(|_| LateLaunch::witness(command, witness));
        let witness = late.as_ref().or(witness);
        // SAFETY: the caller's promise.
        if unsafe { self.queue(stream, command, accesses, label)? } || witness.is_some() {
            self.spread(stream, accesses, witness, label);
        }
        if matches!(command, Command::Copy(_)) && accesses.iter().any(Access::is_on_host) {
            // Whoever needs these bytes should not also wait for the transfers queued behind them.
            self.mark_tail(stream)?;
        }
        Ok(())
    }

    /// Orders a command after the work that it conflicts with, submits it and records its accesses.
    /// It says whether any of their memory has a stain.
    ///
    /// # Safety
    ///
    /// The command touches only `accesses`, or memory that outlives it, and is sound to run.
    #[inline]
    pub(super) unsafe fn queue(
        &mut self,
        stream: Id,
        command: &Command,
        accesses: &[Access<'_>],
        label: Label,
    ) -> Result<bool> {
        let stained = self.order(stream, accesses, label)?;
        let start = self.trace_start(stream);
        // SAFETY: the accesses are recorded below, and memory is not reused until they are done.
        unsafe { self.submit(stream, command)? };
        self.record(stream, accesses, label);
        self.trace_end(stream, start, label);
        Ok(stained)
    }
}

impl Core {
    /// Checks that `work` belongs to this runtime, and gets the BLAS ready if it is a product.
    pub(crate) fn check_work(&self, work: &Work) -> Result<()> {
        ensure!(
            work.runtime.is_none_or(|id| id == self.id),
            InvalidValue,
            "{}: it belongs to another runtime",
            work.label.name()
        );
        match (&work.command, work.device) {
            (Command::Gemm(_), Some(device)) => self.backend.prepare_gemm(device, None),
            _ => Ok(()),
        }
    }

    /// Checks that work for `device`, if it names one, belongs on this runtime's `stream`.
    #[inline]
    fn check_target(
        &self,
        state: &State,
        stream: Id,
        device: Option<usize>,
        accesses: &[Access<'_>],
        label: Label,
    ) -> Result<()> {
        let own = state.streams[&stream].device;
        if let Some(device) = device {
            ensure!(
                device == own,
                InvalidDevice,
                "{}: it is for device {device}, and the stream is on {own}",
                label.name()
            );
        }
        accesses.iter().try_for_each(|access| access.check_runtime(self.id, label))
    }

    /// Runs a command, or captures it.
    ///
    /// # Safety
    ///
    /// As for [`State::run`].
    #[inline]
    pub(crate) unsafe fn enqueue(
        &self,
        stream: StreamHandle,
        command: &Command,
        device: Option<usize>,
        accesses: &[Access<'_>],
        witness: Option<&Arc<dyn Witness>>,
        label: Label,
    ) -> Result<()> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        self.check_target(&state, id, device, accesses, label)?;
        match state.capture_of(id)? {
            Some(_) => state.capture_work(
                id,
                Work::new(Some(self.id), command.clone(), device, accesses, label)
                    .with_witness(witness),
            ),
            // SAFETY: the caller's promise.
            None => unsafe { state.run(id, command, accesses, witness, label) },
        }
    }

    /// Queues a kernel, copy, fill, product or host function, or adds it to the stream's capture.
    ///
    /// Outside a capture, a copy has finished with pageable host memory when this returns.
    #[doc(alias = "hipModuleLaunchKernel", alias = "hipMemcpyAsync", alias = "hipMemsetAsync")]
    pub fn stream_submit(&self, stream: StreamHandle, work: &Work) -> Result<()> {
        let kind = work.kind();
        let for_graphs = matches!(
            kind,
            NodeKind::Child
                | NodeKind::EventRecord
                | NodeKind::EventWait
                | NodeKind::Alloc
                | NodeKind::Free
                | NodeKind::Foreign
        );
        ensure!(!for_graphs, InvalidValue, "work of kind {kind:?} can only be a node of a graph");
        self.check_work(work)?;
        let accesses = work.accesses();
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        self.check_target(&state, id, work.device, &accesses, work.label)?;
        match (state.capture_of(id)?, &work.command, &work.detail) {
            (Some(_), ..) if !accesses.is_empty() || kind != NodeKind::Empty => {
                state.capture_work(id, work.clone())
            }
            (Some(_), ..) | (_, Command::Empty, _) => Ok(()),
            (None, Command::Copy(copy), &Detail::Pageable { upload }) => {
                drop(state);
                // SAFETY: whoever made the work vouched for its pointers.
                unsafe { self.copy_pageable(StreamHandle(id), copy, upload, work.label) }
            }
            // SAFETY: whoever made the work vouched for all that it does not declare.
            (None, command, _) => unsafe {
                state.run(id, command, &accesses, work.witness.as_ref(), work.label)
            },
        }
    }

    /// Runs a copy or a fill on the null stream and waits for it.
    #[doc(alias = "hipMemcpy", alias = "hipMemset")]
    pub fn run_synchronously(&self, work: &Work) -> Result<()> {
        self.stream_submit(StreamHandle::NULL, work)?;
        self.relaxed(|| self.stream_synchronize(StreamHandle::NULL))
    }

    /// Describes calling a function on another thread. See [`Work::host`].
    #[doc(alias = "hipLaunchHostFunc", alias = "hipGraphAddHostNode")]
    #[track_caller]
    pub fn host_work(&self, function: impl Fn() + Send + Sync + 'static) -> Work {
        let (core, label) = (self.this.clone(), Label::new("host function"));
        let guarded = move || {
            thread::as_host_function(|| {
                if catch_unwind(AssertUnwindSafe(&function)).is_err()
                    && let Some(core) = core.upgrade()
                {
                    let failure = error!(
                        LaunchFailure,
                        "the host function from {} panicked",
                        label.location()
                    );
                    core.release(|state| _ = state.remember::<()>(Err(failure)));
                }
            });
        };
        Work::new(Some(self.id), Command::Host(Arc::new(guarded)), None, &[], label)
    }

    /// Queues a function that runs once on another thread, and holds up the stream until it
    /// returns. Unlike [`Work::host`], this cannot be captured.
    #[doc(alias = "hipStreamAddCallback")]
    #[track_caller]
    pub fn stream_add_callback(
        &self,
        stream: StreamHandle,
        callback: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let callback = Mutex::new(Some(callback));
        let work = self.host_work(move || callback.lock().take().map_or((), |callback| callback()));
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        state.refuse_implicit(id)?;
        if state.member(id).is_some() {
            state.refuse_on_stream(self, id, "adding a callback")?;
        }
        // SAFETY: a host function touches no device memory.
        let result = unsafe { state.run(id, &work.command, &[], None, work.label) };
        drop(state);
        result
    }

    /// See [`Stream::with_native`](crate::Stream::with_native), whose contract this has.
    pub(crate) unsafe fn run_foreign<T>(
        &self,
        stream: StreamHandle,
        accesses: &[Access<'_>],
        witness: Option<&Arc<dyn Witness>>,
        label: Label,
        work: impl FnOnce(*mut c_void) -> T,
    ) -> Result<T> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        self.check_target(&state, id, None, accesses, label)?;
        let (device, native) = (state.streams[&id].device, Arc::clone(state.streams[&id].native()));
        if state.capture_of(id)?.is_some() {
            drop(state);
            let (mut work, mut result) = (Some(work), None);
            let recording = self.backend.record_foreign(device, &mut |handle| {
                result = work.take().map(|work| work(handle))
            })?;
            let work = Work::new(
                Some(self.id),
                Command::Foreign(recording),
                Some(device),
                accesses,
                label,
            );
            let mut state = self.lock()?;
            state.find_stream(self, StreamHandle(id), ErrorCode::ContextIsDestroyed)?;
            ensure!(
                state.capture_of(id)?.is_some(),
                IllegalState,
                "{}: the capture ended meanwhile",
                label.name()
            );
            state.capture_work(id, work.with_witness(witness))?;
            return result.ok_or_else(|| error!(Unknown, "the back end did not run the closure"));
        }
        state.order(id, accesses, label)?;
        let start = state.trace_start(id);
        drop(state);
        // What the closure has queued must be accounted for even if it then panics.
        let result = catch_unwind(AssertUnwindSafe(|| work(native.handle())));
        let mut state = self.lock()?;
        state.find_stream(self, StreamHandle(id), ErrorCode::ContextIsDestroyed)?;
        state.stream_mut(id).submitted += 1;
        state.record(id, accesses, label);
        state.spread(id, accesses, witness, label);
        state.trace_end(id, start, label);
        drop(state);
        Ok(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    /// Runs `work` with the calling thread exempt from the bans that depend on capture modes.
    pub(crate) fn relaxed<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore<'a>(&'a Core, CaptureMode);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.exchange_capture_mode(self.1);
            }
        }
        let _restore = Restore(self, self.exchange_capture_mode(CaptureMode::Relaxed));
        work()
    }
}
