//! The streams' clocks and marks, and waits between streams. See Note [Happens-before].

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Role, State};
use crate::{
    backend::{Command, NativeEvent},
    base::{Id, Label},
    error::Result,
    order::{Clock, Mark, Point},
};

/// A stream keeps this many marks. Whoever needs an older one waits for a later one.
const MARKS: usize = 64;

/// How many points of clocks may be searched for those that are done, for each wait.
const PRUNED_PER_WAIT: usize = 2;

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

    pub(super) fn wait_unless_after(
        &mut self,
        stream: Id,
        point: Point,
        label: Label,
    ) -> Result<bool> {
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
