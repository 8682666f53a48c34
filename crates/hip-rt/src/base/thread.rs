//! Which thread is calling, and whether it is running a host function.

use std::{
    cell::Cell,
    sync::{Arc, Weak},
};

use super::Id;

thread_local! {
    static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
    static ID: Id = Id::next();
    static TOKEN: Arc<()> = Arc::new(());
}

/// Stands for the calling thread in captures.
pub(crate) fn id() -> Id {
    ID.with(|id| *id)
}

/// Stands for the calling thread, and is alive until that ends.
pub(crate) fn token() -> Weak<()> {
    TOKEN.try_with(Arc::downgrade).unwrap_or_default()
}

#[inline]
pub(crate) fn in_host_function() -> bool {
    IN_HOST_FUNCTION.get()
}

/// Runs `work`, which must not unwind, as a host function. See Note [Locks].
pub(crate) fn as_host_function(work: impl FnOnce()) {
    let outer = IN_HOST_FUNCTION.replace(true);
    work();
    IN_HOST_FUNCTION.set(outer);
}
