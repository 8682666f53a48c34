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

pub(crate) use clock::{Clock, Mark, Point, Seen};
pub(crate) use crowd::Crowd;
pub use history::History;
pub(crate) use history::Use;
pub(crate) use race::{Party, race};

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
