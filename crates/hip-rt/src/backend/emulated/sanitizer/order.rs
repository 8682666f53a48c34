//! Which commands happened before which.
//!
//! Every block, copy and fill has a serial number. Commands that follow each other share a lane, so a
//! clock needs only the last number of each. A command takes the first lane that it comes after
//! all of, whatever its stream or graph, and so there are only as many as commands overlap.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;

use super::{
    Frames, Sanitizer,
    abi::{Access, LANE_SHIFT, LANES, SERIAL_SHIFT},
};
use crate::base::Dim3;

/// How many past commands can be named in a report.
const REMEMBERED: usize = 1 << 16;

/// For each lane, the serial numbers below this have happened. It is empty with no sanitizer.
#[derive(Clone, Default)]
pub(in super::super) struct Clock(Vec<u64>);

impl Clock {
    pub(in super::super) fn join(&mut self, other: &Self) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = other.max(*own));
    }
}

/// A command that touches memory.
pub(in super::super) struct Op {
    pub(in super::super) name: String,
    /// The sizes of a kernel's grid and block.
    pub(in super::super) shape: Option<(Dim3, Dim3)>,
    /// An address near a kernel's code.
    pub(in super::super) code: u64,
    /// Where the program queued a copy or a fill.
    pub(in super::super) caller: Frames,
}

impl Op {
    /// The address of the instruction that made one of its accesses.
    pub(super) fn place_of(&self, access: Access) -> u64 {
        let offset = access.place.wrapping_sub(self.code as u32) as i32;
        self.code.wrapping_add_signed(offset.into())
    }
}

/// A command that has begun.
pub(super) struct Begun {
    pub(super) op: Arc<Op>,
    pub(super) serial: u64,
    lane: usize,
    /// For each lane, the accesses whose `who` is below this happened before.
    pub(super) ordered: Box<[u64]>,
    /// Those below this did in every lane.
    pub(super) settled: u64,
}

impl Begun {
    /// The `who` of one of its blocks.
    pub(super) fn who(&self, block: u64) -> u64 {
        (self.serial + block) << SERIAL_SHIFT | (self.lane as u64) << LANE_SHIFT
    }
}

pub(super) struct Order(Mutex<State>);

struct State {
    next: u64,
    /// All that has begun.
    latest: Clock,
    /// All that any thread of the host has seen the end of.
    host: Clock,
    /// Each with its first serial number.
    past: VecDeque<(u64, Arc<Op>)>,
}

impl Order {
    pub(super) fn new() -> Self {
        let (latest, host) = Default::default();
        Self(Mutex::new(State { next: 1, latest, host, past: VecDeque::new() }))
    }

    /// Starts a command that comes after `clock`, and adds it to that.
    pub(super) fn begin(&self, clock: &mut Clock, op: Op) -> Begun {
        let (op, mut state) = (Arc::new(op), self.0.lock());
        let State { next, latest, past, .. } = &mut *state;
        clock.0.resize(latest.0.len(), 0);
        let free = clock.0.iter().zip(&latest.0).position(|(seen, latest)| seen == latest);
        // With no lane left, the command counts as following those of the last.
        let lane = free.unwrap_or(latest.0.len()).min(LANES - 1);
        if lane == latest.0.len() {
            latest.0.push(0);
            clock.0.push(0);
        }
        let serial = *next;
        *next += op.shape.map_or(1, |(grid, _)| grid.count());
        let mut ordered = vec![0; LANES].into_boxed_slice();
        ordered.iter_mut().zip(&clock.0).for_each(|(below, seen)| *below = seen << SERIAL_SHIFT);
        ordered[lane] = serial << SERIAL_SHIFT;
        // Lane 0 also has the accesses of no command.
        ordered[0] = ordered[0].max(1 << SERIAL_SHIFT);
        let behind = clock.0.iter().zip(&latest.0).filter(|(seen, latest)| seen < latest);
        let settled =
            behind.fold(serial, |least, (&seen, _)| least.min(seen)).max(1) << SERIAL_SHIFT;
        (latest.0[lane], clock.0[lane]) = (*next, *next);
        if past.len() == REMEMBERED {
            past.pop_front();
        }
        past.push_back((serial, op.clone()));
        Begun { op, serial, lane, ordered, settled }
    }

    /// The command that has a serial number, and which of its blocks that is.
    pub(super) fn find(&self, serial: u64) -> Option<(Arc<Op>, u64)> {
        let past = &self.0.lock().past;
        let after = past.partition_point(|&(first, _)| first <= serial);
        past.get(after.checked_sub(1)?).map(|(first, op)| (op.clone(), serial - first))
    }
}

impl Sanitizer {
    /// What comes before any work that the host queues now.
    pub(in super::super) fn host_clock(&self) -> Clock {
        self.order.0.lock().host.clone()
    }

    /// Notes that the host has seen the end of some work.
    pub(in super::super) fn show_host(&self, clock: &Clock) {
        self.order.0.lock().host.join(clock);
    }
}
