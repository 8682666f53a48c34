//! The count of a tensor's clones.
//!
//! Most ops make one tensor, and their callers drop one. So each thread keeps the allocation of the
//! last that it dropped for the next that it makes.

use std::cell::Cell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{Ordering::Acquire, fence};

use super::Inner;

thread_local! {
    /// An allocation that nothing else refers to.
    static SPARE: Cell<Option<Arc<MaybeUninit<Inner>>>> = const { Cell::new(None) };
}

/// An `Arc<Inner>`. A weak reference to it may be made only once its tracking has a state.
#[derive(Clone)]
pub(super) struct Handle(ManuallyDrop<Arc<Inner>>);

impl Handle {
    #[inline(always)]
    pub(super) fn new(Inner { array, tracking }: Inner) -> Self {
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        let place = Arc::into_raw(spare.unwrap_or_else(Arc::new_uninit)).cast::<Inner>().cast_mut();
        // SAFETY: nothing else refers to the place, and it is initialised before it gets its type.
        // Written field by field, it needs no call of `memcpy`.
        unsafe {
            (&raw mut (*place).array).write(array);
            (&raw mut (*place).tracking).write(tracking);
            Arc::from_raw(place).into()
        }
    }

    pub(super) fn downgrade(&self) -> std::sync::Weak<Inner> {
        self.tracking.state();
        Arc::downgrade(&self.0)
    }
}

impl From<Arc<Inner>> for Handle {
    #[inline]
    fn from(inner: Arc<Inner>) -> Self {
        Self(ManuallyDrop::new(inner))
    }
}

impl Deref for Handle {
    type Target = Inner;

    #[inline]
    fn deref(&self) -> &Inner {
        &self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let inner = unsafe { ManuallyDrop::take(&mut self.0) };
        let is_last = Arc::strong_count(&inner) == 1;
        // This makes visible all that other threads did before they dropped their clones.
        fence(Acquire);
        if is_last && !inner.tracking.has_state() {
            let place = Arc::into_raw(inner);
            // SAFETY: there is no other strong reference, and with no state there is no weak one.
            // The value is dropped once, since the allocation's new type has nothing to drop.
            let spare = unsafe {
                place.cast_mut().drop_in_place();
                Arc::from_raw(place.cast::<MaybeUninit<Inner>>())
            };
            // A thread that is ending frees it instead.
            _ = SPARE.try_with(|slot| slot.set(Some(spare)));
        }
    }
}
