//! Faults that kernels report, and the results that they spoil.
//!
//! Note [A fault follows the data]
//!
//! Whether a launch faulted is known only once it has run, and by then the host may have queued
//! much that reads its result. So a launch that can fault carries a [`Witness`], and what it writes
//! gets a [`Stain`] that points to a [`Doubt`]. Each later command passes the stains of what it
//! reads on to what it writes. When the host sees the launch finish, the witness is asked: the doubt
//! is lifted, or becomes a [`Fault`], and so do the doubts that came from it. The host is not lent
//! bytes with a fault. Memory without a stain costs a command one comparison.
//!
//! The thread that made the launch also hears of the fault, once, at its next wait.
//!
//! A graph's launch has one doubt of many bits, and its [`Flow`] says which bits reach which output.
//! Its launches share their witnesses, so a fault is blamed on all of them that are unfinished.

mod doubt;
mod flow;
mod stain;

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use self::doubt::{ALL, Bits, Doubt};
pub(crate) use self::{
    flow::{Flow, FlowBuilder},
    stain::Stains,
};
use crate::{
    Access, Error, Label, Runtime,
    error::{Result, error},
    order::Mark,
    raw::{Id, State, StreamHandle, thread},
};

/// The place where a kernel leaves its report. It is kept until the kernel has run.
#[doc(hidden)]
pub trait Witness: Send + Sync {
    /// The pointer that the kernel is given.
    fn address(&self) -> u64;

    /// Takes the report, if there is one. It cannot call the runtime.
    fn take(&self) -> Option<String>;
}

/// The witnesses of one command, each with its op and the bits of the doubt that it decides.
type Witnesses = Arc<[(Arc<dyn Witness>, Label, Bits)]>;

pub(crate) struct Fault {
    error: Error,
    label: Label,
    device: usize,
    stream: Id,
    /// Alive as long as the thread that made the launch is.
    thread: Weak<()>,
    /// Whether any thread has had the error.
    seen: AtomicBool,
    /// Whether its own thread has, or another after that one had ended.
    acknowledged: AtomicBool,
}

impl Fault {
    fn is_own(&self) -> bool {
        self.thread.ptr_eq(&thread::token())
    }

    fn is_orphan(&self) -> bool {
        self.thread.strong_count() == 0
    }

    fn report(&self) -> Error {
        self.seen.store(true, Relaxed);
        self.acknowledged.fetch_or(self.is_own() || self.is_orphan(), Relaxed);
        self.error.clone()
    }
}

/// A command that can fault, and is not known to have finished.
pub(crate) struct Suspect {
    count: u64,
    witnesses: Witnesses,
    doubt: Arc<Doubt>,
    thread: Weak<()>,
}

/// What a runtime keeps of faults.
#[derive(Default)]
pub(crate) struct Faults {
    /// Those that their threads have yet to hear of: the first for each thread and device.
    unheard: Vec<Arc<Fault>>,
    /// The streams to poll for their suspects, each with the mark that the last poll left.
    polled: std::collections::VecDeque<(Id, Option<Arc<Mark>>)>,
    doubts: usize,
}

/// After this many doubts the suspects are polled, so that a host that never waits keeps few.
const POLL: usize = 256;

impl State {
    /// Passes the stains of what the latest command of `stream` reads on to what it writes.
    pub(crate) fn spread(
        &mut self,
        stream: Id,
        accesses: &[Access<'_>],
        witness: Option<&Arc<dyn Witness>>,
        label: Label,
    ) {
        let mut sources = stain::Sources::new();
        for access in accesses.iter().filter(|access| !access.overwrites) {
            access.span.memory().usage().stains.gather(access.span.range(), ALL, &mut sources);
        }
        let source = match (&sources[..], witness) {
            ([], None) => None,
            ([(doubt, bits, _)], None) => Some((doubt.clone(), *bits)),
            _ => {
                let witnesses = witness.map(|witness| [(witness.clone(), label, ALL)].into());
                Some((self.doubt(stream, &sources, witnesses), ALL))
            }
        };
        for access in accesses.iter().filter(|access| access.writes) {
            access.span.memory().usage().stains.set(access.span.range(), source.clone(), label);
        }
    }

    /// A doubt about the latest command of `stream`.
    fn doubt(
        &mut self,
        stream: Id,
        sources: &stain::Sources,
        witnesses: Option<Witnesses>,
    ) -> Arc<Doubt> {
        self.faults.doubts += 1;
        if self.faults.doubts.is_multiple_of(POLL) {
            self.poll_suspects();
        }
        let doubt = Doubt::new(sources, witnesses.is_some());
        if let Some(witnesses) = witnesses {
            let own = self.stream_mut(stream);
            let (count, thread) = (own.submitted, thread::token());
            own.suspects.push_back(Suspect { count, witnesses, doubt: doubt.clone(), thread });
            if !std::mem::replace(&mut own.is_polled, true) {
                self.faults.polled.push_back((stream, None));
            }
        }
        doubt
    }

    fn poll_suspects(&mut self) {
        for _ in 0..self.faults.polled.len().min(POLL) {
            let Some((id, mut mark)) = self.faults.polled.pop_front() else { return };
            if let Some(reached) = mark.take_if(|mark| self.is_reached(mark)) {
                self.judge(id, reached.point().count);
            }
            let Some(stream) = self.streams.get_mut(&id) else { continue };
            stream.is_polled = !stream.suspects.is_empty();
            if stream.is_polled {
                // Without a mark, the next poll tries again.
                let mark = mark.or_else(|| self.mark_tail(id).ok());
                self.faults.polled.push_back((id, mark));
            }
        }
    }

    /// Decides on the suspects among the first `count` commands of a stream, which have finished.
    #[inline]
    pub(crate) fn judge(&mut self, stream: Id, count: u64) {
        let is_due = |suspect: &mut Suspect| suspect.count <= count;
        while let Some(own) = self.streams.get_mut(&stream)
            && own.suspects.front_mut().is_some_and(is_due)
        {
            let witnesses = own.suspects[0].witnesses.clone();
            self.hear(&witnesses);
            self.stream_mut(stream).suspects.pop_front().inspect(|suspect| suspect.doubt.close());
        }
    }

    /// Blames each report of these witnesses on every suspect that has that witness.
    fn hear(&mut self, witnesses: &Witnesses) {
        for (witness, label, _) in witnesses.iter() {
            let Some(report) = witness.take() else { continue };
            for (&stream, own) in &self.streams {
                for suspect in &own.suspects {
                    let mut all = suspect.witnesses.iter();
                    let Some((.., bits)) = all.find(|(w, ..)| Arc::ptr_eq(w, witness)) else {
                        continue;
                    };
                    let (device, name, line) = (own.device, label.name(), label.location());
                    let fault = Arc::new(Fault {
                        error: error!(
                            Assert,
                            "earlier work on cuda:{device} failed: `{name}` at {line}: {report}"
                        ),
                        label: *label,
                        device,
                        stream,
                        thread: suspect.thread.clone(),
                        seen: AtomicBool::new(false),
                        acknowledged: AtomicBool::new(false),
                    });
                    suspect.doubt.blame(*bits, &fault);
                    self.faults.add(fault);
                }
            }
        }
    }

    /// The error for lending `range` of memory with these stains, whose work has finished.
    ///
    /// The host may write over a fault that has been reported, which takes the stain away.
    pub(crate) fn check_stains(
        &mut self,
        stains: &mut Stains,
        range: std::ops::Range<u64>,
        writes: bool,
    ) -> Result<()> {
        if stains.is_open(&range) {
            // A poll has found some of the work finished, which the clocks do not show.
            let suspects = self.streams.values().flat_map(|stream| &stream.suspects);
            let all = Vec::from_iter(suspects.map(|suspect| suspect.witnesses.clone()));
            all.iter().for_each(|witnesses| self.hear(witnesses));
        }
        if let Some(fault) = stains.fault(&range).filter(|f| !(writes && f.seen.load(Relaxed))) {
            if fault.is_own() {
                self.faults.unheard.retain(|own| !(own.is_own() && own.device == fault.device));
            }
            return Err(fault.report());
        }
        if writes {
            stains.set(range, None, Label::new("host_write"));
        }
        Ok(())
    }
}

impl Faults {
    fn add(&mut self, fault: Arc<Fault>) {
        self.unheard.retain(|old| !(old.is_orphan() && old.seen.load(Relaxed)));
        let is_alike =
            |old: &Arc<Fault>| old.thread.ptr_eq(&fault.thread) && old.device == fault.device;
        if !self.unheard.iter().any(is_alike) {
            self.unheard.push(fault);
        }
    }
}

impl Runtime {
    /// Fails, once, if the calling thread's finished work on `device` has faulted. A fault that
    /// nobody has seen, of a thread that has ended, counts too if `adopts` agrees to its stream.
    #[doc(hidden)]
    pub fn take_fault(&self, device: usize, adopts: impl Fn(StreamHandle) -> bool) -> Result<()> {
        let unheard = &mut self.raw().lock()?.faults.unheard;
        let is_adopted = |fault: &Fault| {
            fault.is_orphan() && !fault.seen.load(Relaxed) && adopts(StreamHandle(fault.stream))
        };
        let at = unheard.iter().position(|f| f.device == device && (f.is_own() || is_adopted(f)));
        at.map_or(Ok(()), |at| Err(unheard.remove(at).report()))
    }
}
