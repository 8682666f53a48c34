//! Where the blocks of a cooperative launch wait for each other, each on its own host thread.

use parking_lot::{Condvar, Mutex};

pub(super) struct Barrier {
    blocks: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// How often any block has come, over all meetings.
    arrivals: u64,
    closed: bool,
}

impl Barrier {
    pub(super) fn new(blocks: u64) -> Self {
        Self { blocks, state: Mutex::default(), changed: Condvar::new() }
    }

    /// Waits for all the other blocks, and says whether they came.
    pub(super) fn meet(&self) -> bool {
        let mut state = self.state.lock();
        state.arrivals += 1;
        let wanted = state.arrivals.next_multiple_of(self.blocks);
        if state.arrivals == wanted {
            self.changed.notify_all();
        }
        self.changed.wait_while(&mut state, |state| state.arrivals < wanted && !state.closed);
        state.arrivals >= wanted
    }

    /// Says that some block will come no more.
    pub(super) fn close(&self) {
        self.state.lock().closed = true;
        self.changed.notify_all();
    }
}
