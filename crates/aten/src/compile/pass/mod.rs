//! The passes, each of which keeps what the program computes.

pub(super) mod bundle;
pub(super) mod dead;
pub(super) mod inline;
pub(super) mod join;
pub(super) mod recompute;
pub(super) mod repeats;
mod substitute;
mod users;

use crate::ir::Loop;

/// Whether a loop is small enough for a thread's registers, for a kernel's arguments, and to be copied often.
fn is_manageable(body: &Loop) -> bool {
    body.values.len() <= 128 && body.elements().count() <= 24 && body.nodes.len() <= 256
}
