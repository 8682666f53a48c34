//! Passing doubts on, and judging the commands that can fault. See Note [A fault follows the data].

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::State;
use crate::{
    base::{Id, Label, StreamHandle, thread},
    error::{Result, error},
    fault::{ALL, Doubt, Fault, Sources, Stains, Witness, Witnesses},
    memory::Access,
    order::Mark,
    plan::Flow,
};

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
        let mut sources = Sources::new();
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
    fn doubt(&mut self, stream: Id, sources: &Sources, witnesses: Option<Witnesses>) -> Arc<Doubt> {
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
                    // The calls of a channel share one, so a graph may have it many times.
                    let same = suspect.witnesses.iter().filter(|(w, ..)| Arc::ptr_eq(w, witness));
                    let Some(bits) = same.map(|(.., bits)| *bits).reduce(|a, b| a | b) else {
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
                    suspect.doubt.blame(bits, &fault);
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

    /// [`spread`](Self::spread), for the launch of a graph. `stained` says whether any of its
    /// memory has a stain.
    pub(crate) fn spread_through(&mut self, stream: Id, flow: &Flow, stained: bool) {
        if !stained && flow.witnesses.is_none() {
            return;
        }
        let mut sources = Sources::new();
        for (memory, range, bit) in flow.inputs.iter().filter(|_| stained) {
            memory.usage().stains.gather(range.clone(), *bit, &mut sources);
        }
        let own = flow.witnesses.iter().flat_map(|all| all.iter()).map(|(.., bit)| bit);
        let live = own.chain(sources.iter().map(|(.., bit)| bit)).fold(0, |all, bit| all | bit);
        let doubt = (live != 0).then(|| self.doubt(stream, &sources, flow.witnesses.clone()));
        for (memory, range, bits, writer) in &flow.outputs {
            let new = doubt.clone().filter(|_| bits & live != 0).map(|doubt| (doubt, *bits));
            memory.usage().stains.set(range.clone(), new, *writer);
        }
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

    /// See [`Runtime::take_fault`](crate::Runtime::take_fault).
    pub(crate) fn take(
        &mut self,
        device: usize,
        adopts: impl Fn(StreamHandle) -> bool,
    ) -> Result<()> {
        let unheard = &mut self.unheard;
        let is_adopted = |fault: &Fault| {
            fault.is_orphan() && !fault.seen.load(Relaxed) && adopts(StreamHandle(fault.stream))
        };
        let at = unheard.iter().position(|f| f.device == device && (f.is_own() || is_adopted(f)));
        at.map_or(Ok(()), |at| Err(unheard.remove(at).report()))
    }
}
