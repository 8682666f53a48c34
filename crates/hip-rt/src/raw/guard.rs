//! Keeping a library's capture and the work of other threads apart.
//!
//! Note [Captures and other threads]
//!
//! HIP's rule is that a stream captures, whichever thread uses it, and that a capture takes no
//! notice of work on other streams. Under a tensor library that loses work in silence. Threads share
//! a pooled stream by chance, and a worker thread has a current stream of its own, so what a closure
//! hands to it runs once and is missing from the graph. A *guarded* capture differs in two ways:
//!
//! 1. A shared stream is a member only for the thread that forked it. For others its work runs.
//! 2. Work that another thread runs may not use bytes that the capture writes, and the capture may
//!    not use bytes that such work has written since it began. Either would give the graph other
//!    values than the same calls give without one.

use super::{Core, State};
use crate::{
    base::{CaptureMode, Id, Label, Ranges, StreamHandle, thread},
    error::{Result, error},
    memory::Access,
    work::Work,
};

/// What a guarded capture's nodes write, by address.
pub(super) type Guard = Ranges<Label>;

impl State {
    /// The guarded captures of other threads.
    fn guards(&self) -> impl Iterator<Item = (Id, &Guard)> {
        let others = self.captures.iter().filter(|(_, capture)| capture.thread != thread::id());
        others.filter_map(|(&id, capture)| Some((id, capture.guard.as_ref()?)))
    }

    /// Refuses to run work that uses what an open capture writes.
    #[cold]
    pub(crate) fn check_beside_captures(
        &self,
        accesses: &[Access<'_>],
        label: Label,
    ) -> Result<()> {
        for ((_, guard), access) in self.guards().flat_map(|g| accesses.iter().map(move |a| (g, a)))
        {
            if let Some((_, writer)) = guard.within(access.span.range()).next() {
                return Err(error!(
                    StreamCaptureIsolation,
                    "`{}` at {} would run now, but it uses bytes that `{}` at {} writes in a graph \
                     that another thread is capturing: wait until the capture ends, or make the \
                     capture's stream current on this thread",
                    label.name(),
                    label.location(),
                    writer.name(),
                    writer.location()
                ));
            }
        }
        Ok(())
    }

    /// Notes what work that runs has written while captures are open.
    #[cold]
    pub(crate) fn note_beside_captures(&self, accesses: &[Access<'_>], label: Label) {
        for ((id, _), access) in self.guards().flat_map(|g| accesses.iter().map(move |a| (g, a))) {
            let mut usage = access.span.memory().usage();
            if access.writes && !usage.exempt {
                let written = &mut usage.rare().written_beside;
                written.retain(|(capture, _)| self.captures.contains_key(capture));
                let at =
                    written.iter().position(|&(capture, _)| capture == id).unwrap_or_else(|| {
                        written.push((id, Ranges::default()));
                        written.len() - 1
                    });
                written[at].1.set(access.span.range(), label);
            }
        }
    }
}

/// Refuses work that uses what another thread has written during the capture, or notes its writes.
pub(super) fn admit(guard: &mut Guard, capture: Id, work: &Work) -> Result<()> {
    for access in &work.held {
        let usage = access.memory.usage();
        let written = usage.rare.iter().flat_map(|rare| &rare.written_beside);
        let mut written = written.filter(|(id, _)| *id == capture);
        if let Some((_, writer)) =
            written.find_map(|(_, all)| all.within(access.range.clone()).next())
        {
            return Err(error!(
                StreamCaptureIsolation,
                "`{}` at {} uses bytes that `{}` at {} wrote on another thread during the capture, \
                 so replays would not repeat that op: do it before the capture, or make the \
                 capture's stream current on that thread",
                work.label.name(),
                work.label.location(),
                writer.name(),
                writer.location()
            ));
        }
    }
    for access in work.held.iter().filter(|access| access.writes && !access.memory.usage().exempt) {
        guard.set(access.range.clone(), work.label);
    }
    Ok(())
}

impl Core {
    /// See [`Stream::begin_guarded_capture`](crate::Stream::begin_guarded_capture).
    pub(crate) fn begin_guarded_capture(&self, stream: StreamHandle) -> Result<u64> {
        let (mode, guard) = (CaptureMode::Relaxed as i32, Some(Guard::default()));
        Ok(self.begin_capture(stream, mode, None, guard)?.0)
    }

    /// See [`Stream::join_forks`](crate::Stream::join_forks).
    pub(crate) fn join_forks(&self, stream: Id) -> Result<bool> {
        let mut state = self.lock()?;
        let capture = state.capture_of(stream)?;
        let capture = capture.ok_or_else(|| error!(IllegalState, "the stream is not capturing"))?;
        let nodes = state.captures[&capture].captured.clone();
        state.join_capture(stream, capture, &nodes).map(|()| !nodes.is_empty())
    }

    /// See [`Stream::share_between_threads`](crate::Stream::share_between_threads).
    pub(crate) fn share_between_threads(&self, stream: Id) -> Result<()> {
        self.lock()?.streams.entry(stream).and_modify(|own| own.is_shared = true);
        Ok(())
    }
}
