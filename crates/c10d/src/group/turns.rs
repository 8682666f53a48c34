//! The order of a group's work on the CPU, where there is no stream to keep it.

use std::thread::{self, ThreadId};

use parking_lot::{Condvar, Mutex};

/// Work runs in the order of its tickets, on whichever threads.
#[derive(Default)]
pub(super) struct Turns {
    state: Mutex<State>,
    passed: Condvar,
}

#[derive(Default)]
struct State {
    issued: u64,
    served: u64,
    holder: Option<ThreadId>,
}

impl Turns {
    /// The next place in the order, which must be [used](Self::take). A thread whose turn it is needs none.
    pub(super) fn ticket(&self) -> Option<u64> {
        let mut state = self.state.lock();
        (state.holder != Some(thread::current().id())).then(|| {
            state.issued += 1;
            state.issued - 1
        })
    }

    pub(super) fn take<T>(&self, ticket: Option<u64>, work: impl FnOnce() -> T) -> T {
        struct Pass<'a>(&'a Turns);

        impl Drop for Pass<'_> {
            fn drop(&mut self) {
                let mut state = self.0.state.lock();
                (state.served, state.holder) = (state.served + 1, None);
                self.0.passed.notify_all();
            }
        }

        let _pass = ticket.map(|ticket| {
            let mut state = self.state.lock();
            self.passed.wait_while(&mut state, |state| state.served != ticket);
            state.holder = Some(thread::current().id());
            Pass(self)
        });
        work()
    }
}
