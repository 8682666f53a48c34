//! The happens-before model: which work is known to come before which.
//!
//! Note [Happens-before]
//!
//! Each stream numbers its commands, so a [`Point`] names a piece of work. A stream's [`Clock`]
//! says how far into each other stream its next command is known to come after; waits merge
//! clocks, and a wait on the host marks points as done for everyone.
//!
//! Each [`Memory`](crate::Memory) has a [`History`] of the points that last wrote and read its
//! bytes. Before a command is submitted, its accesses are compared with those histories. A use on
//! the same stream costs that comparison and no more. A conflicting use on another stream that the
//! clock does not cover gets a wait, or in checking mode an error.
//!
//! The wait needs an event after the earlier use. Recording one after every command would double
//! the cost of a launch, so it is recorded when needed, at the producer's tail, and the consumer
//! may wait for a little more than it must. Where that would cost an overlap (after a transfer, or
//! when a block that another stream uses is freed) a [`Mark`] is recorded at once.
//!
//! A freed block's history goes to the block's next owner, so reuse is one more conflict.

mod clock;
mod crowd;
mod history;
mod race;

use std::sync::Arc;

pub(crate) use clock::{Clock, Mark, Point, Seen};
pub(crate) use crowd::Crowd;
pub use history::History;
pub(crate) use history::Use;
pub(crate) use race::{Party, race};
use smallvec::SmallVec;

use crate::{
    Label,
    access::Access,
    backend::{Command, NativeEvent},
    error::Result,
    raw::{Id, Role, State},
};

/// What happens to a conflict that the user has not ordered.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Protection {
    pub(crate) checking: bool,
    /// These two exist to show that the tests notice when a protection is missing.
    pub(crate) ignore_live: bool,
    pub(crate) ignore_freed: bool,
}

impl Protection {
    pub(crate) fn ignores(self, freed: bool) -> bool {
        if freed { self.ignore_freed } else { self.ignore_live }
    }
}

/// A stream keeps this many marks. Whoever needs an older one waits for a later one.
const MARKS: usize = 64;

/// How many points of clocks may be searched for those that are done, for each wait.
const PRUNED_PER_WAIT: usize = 2;

/// Clocks and marks.
impl State {
    /// The stream's latest command.
    #[inline]
    pub(crate) fn tail(&self, stream: Id) -> Point {
        Point { stream, count: self.streams[&stream].submitted }
    }

    /// The stream's work so far, and all that it comes after.
    pub(crate) fn clock_of(&mut self, stream: Id) -> Clock {
        // Most of a clock that is this long is about streams that are gone. Thousands of streams
        // may share it, so pruning is paid for by waits.
        let len = self.streams[&stream].seen.len();
        if len > 2 * self.streams.len() && len <= self.pruning_credit {
            self.pruning_credit = 0;
            let seen = self.streams[&stream].seen.without(&|point| self.is_done(point));
            self.stream_mut(stream).seen = seen;
        }
        Clock { last: self.tail(stream), seen: self.streams[&stream].seen.clone() }
    }

    /// Whether the host has seen this work finish. A stream is forgotten only after that.
    pub(crate) fn is_done(&self, point: Point) -> bool {
        self.streams.get(&point.stream).is_none_or(|stream| stream.done >= point.count)
    }

    /// Whether the next command of `stream` is sure to come after `point`.
    pub(crate) fn is_after(&self, stream: Id, point: Point) -> bool {
        stream == point.stream || self.streams[&stream].seen.covers(point) || self.is_done(point)
    }

    pub(crate) fn note_done(&mut self, clock: &Clock) {
        let mut note = |point: Point| {
            let Some(stream) = self.streams.get_mut(&point.stream) else { return };
            stream.done = stream.done.max(point.count);
            // The last mark stays: for a destroyed stream there can be no other.
            while stream.marks.len() > 1 && stream.marks[0].point().count <= stream.done {
                stream.marks.pop_front();
            }
            self.judge(point.stream, point.count);
        };
        clock.seen.note_each(&mut note);
        note(clock.last);
    }

    /// Records an event after all that is on the stream, other libraries' work included.
    pub(crate) fn mark_tail(&mut self, id: Id) -> Result<Arc<Mark>> {
        let stream = &self.streams[&id];
        if let (None, Some(last)) = (&stream.native, stream.marks.back()) {
            return Ok(last.clone());
        }
        let event = self.backend.event(stream.device, false)?;
        // SAFETY: recording an event touches no memory.
        unsafe { stream.native().submit(&Command::Record(event.clone()))? };
        let mark = Arc::new(Mark { event, clock: self.clock_of(id) });
        self.submissions += 1;
        let marks = &mut self.stream_mut(id).marks;
        if marks.len() == MARKS {
            marks.pop_front();
        }
        marks.push_back(mark.clone());
        Ok(mark)
    }

    pub(crate) fn mark_tails(&mut self, device: Option<usize>) -> Result<Vec<Arc<Mark>>> {
        self.streams_on(device).into_iter().map(|id| self.mark_tail(id)).collect()
    }

    /// The earliest event after `point`, which is not done.
    fn mark_after(&mut self, point: Point) -> Result<Arc<Mark>> {
        match self.streams[&point.stream]
            .marks
            .iter()
            .find(|mark| mark.point().count >= point.count)
        {
            Some(mark) => Ok(mark.clone()),
            None => self.mark_tail(point.stream),
        }
    }

    /// Events that cover those of `points` that are not known to be done.
    pub(crate) fn marks_for(
        &mut self,
        points: impl IntoIterator<Item = Point>,
    ) -> Result<SmallVec<[Arc<Mark>; 2]>> {
        let mut pending = points.into_iter().filter(|&point| !self.is_done(point)).collect();
        Point::keep_latest(&mut pending);
        pending.into_iter().map(|point| self.mark_after(point)).collect()
    }

    /// Polls the work up to each of `points`.
    pub(crate) fn is_finished(&mut self, points: impl Iterator<Item = Point>) -> Result<bool> {
        let mut busy = SmallVec::<[Point; 2]>::new();
        for point in points.filter(|&point| !self.is_done(point)) {
            // A mark that is recorded now takes a moment to be reached, even on an idle stream.
            let native = self.streams[&point.stream].native.as_ref();
            if !native.map_or(Ok(false), |native| native.is_done())? {
                busy.push(point);
            }
        }
        Ok(self.marks_for(busy)?.iter().all(|mark| self.is_reached(mark)))
    }

    /// Makes `stream` wait for an event that was recorded after the work in `clock`.
    pub(crate) fn wait_on_stream(
        &mut self,
        stream: Id,
        event: Arc<dyn NativeEvent>,
        clock: Option<&Clock>,
        label: Label,
    ) -> Result<()> {
        let start = self.trace_start(stream);
        // SAFETY: waiting touches no memory.
        unsafe { self.submit(stream, &Command::Wait(event))? };
        self.trace_end(stream, start, label);
        if let Some(clock) = clock {
            self.pruning_credit += PRUNED_PER_WAIT;
            let mut own = self.clock_of(stream);
            own.merge(clock);
            self.stream_mut(stream).seen = own.seen;
        }
        Ok(())
    }

    /// Makes `stream` wait for `point`, unless it comes after it already.
    #[track_caller]
    pub(crate) fn order_after(&mut self, stream: Id, point: Point) -> Result<()> {
        self.wait_unless_after(stream, point, Label::new("implicit wait")).map(drop)
    }

    fn wait_unless_after(&mut self, stream: Id, point: Point, label: Label) -> Result<bool> {
        if self.is_after(stream, point) {
            return Ok(false);
        }
        let mark = self.mark_after(point)?;
        self.wait_on_stream(stream, mark.event.clone(), Some(&mark.clock), label)?;
        Ok(true)
    }

    /// Orders the null stream after the blocking streams, or a blocking stream after the null one.
    #[inline]
    pub(crate) fn order_implicitly(&mut self, id: Id) -> Result<()> {
        let stream = &self.streams[&id];
        let device = &self.devices[stream.device];
        let others: SmallVec<[Id; 4]> = match stream.role {
            Role::Null if !device.blocking.is_empty() => device.blocking.as_slice().into(),
            Role::Blocking if self.streams.contains_key(&device.null) => {
                SmallVec::from_elem(device.null, 1)
            }
            _ => return Ok(()),
        };
        others.into_iter().try_for_each(|other| self.order_after(id, self.tail(other)))
    }
}

/// Accesses.
impl State {
    /// Makes the next command of `stream` come after every use that `accesses` conflict with, and
    /// says whether any of their memory has a stain.
    #[inline]
    pub(crate) fn order(
        &mut self,
        stream: Id,
        accesses: &[Access<'_>],
        label: Label,
    ) -> Result<bool> {
        if !self.captures.is_empty() {
            self.check_beside_captures(accesses, label)?;
        }
        self.order_implicitly(stream)?;
        let (mut missing, mut stained) = (SmallVec::new(), false);
        for access in accesses {
            let usage = access.span.memory().usage();
            usage.refuse_if_lent(access.writes, label)?;
            stained |= !usage.stains.is_empty();
            usage.for_conflicts(access.span.range(), access.writes, |earlier| {
                if self.is_after(stream, earlier.point) || self.protection.ignores(earlier.freed) {
                    return Ok(());
                }
                if self.protection.checking && !earlier.quiet && !usage.exempt {
                    let party = |label, writes, stream| Party {
                        label,
                        writes,
                        place: format!("on {}", self.stream_name(stream)),
                    };
                    let first = party(earlier.label, earlier.writes, earlier.point.stream);
                    return Err(race(&first, &party(label, access.writes, stream), earlier.freed));
                }
                missing.push(earlier.point);
                Ok(())
            })?;
        }
        if missing.is_empty() {
            return Ok(stained);
        }
        Point::keep_latest(&mut missing);
        for point in missing {
            self.automatic_waits += u64::from(self.wait_unless_after(
                stream,
                point,
                label.renamed("automatic wait"),
            )?);
        }
        Ok(stained)
    }

    /// Notes that the latest command of `stream` made `accesses`.
    #[inline]
    pub(crate) fn record(&self, stream: Id, accesses: &[Access<'_>], label: Label) {
        let point = self.tail(stream);
        for &Access { span, writes, .. } in accesses.iter().filter(|access| !access.span.is_empty())
        {
            let (start, end) = (span.range().start, span.range().end);
            let new = Use { point, start, end, writes, freed: false, quiet: false, label };
            span.memory().usage().record(new, |point| self.is_done(point));
        }
        if !self.captures.is_empty() {
            self.note_beside_captures(accesses, label);
        }
    }
}
