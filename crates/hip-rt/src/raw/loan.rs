//! Lending pinned memory to the host.

use std::{
    ops::{Deref, DerefMut},
    slice,
};

use bytemuck::Pod;

use crate::{
    base::{Label, Place},
    error::{Result, ensure, error},
    memory::{Memory, Span},
};

impl<'a> Span<'a> {
    /// Waits for the work that writes this pinned span, and lends it. Until the guard is dropped,
    /// work that writes the memory is refused.
    #[track_caller]
    pub fn host_read(self) -> Result<HostRead<'a>> {
        self.host_read_as()
    }

    /// Waits for the work that uses this pinned span, and lends it. Until the guard is dropped,
    /// every other use of the memory is refused.
    #[track_caller]
    pub fn host_write(self) -> Result<HostWrite<'a>> {
        self.host_write_as()
    }

    #[track_caller]
    pub(crate) fn host_read_as<T: Pod>(self) -> Result<HostRead<'a, T>> {
        self.lend(false)?;
        // SAFETY: pinned memory is initialised, callers' spans are aligned for `T`, its writers
        // have finished, and new ones are refused until the guard is dropped.
        let values = unsafe { slice::from_raw_parts(self.pointer(), self.len() / size_of::<T>()) };
        Ok(HostRead { memory: self.memory(), values })
    }

    #[track_caller]
    pub(crate) fn host_write_as<T: Pod>(self) -> Result<HostWrite<'a, T>> {
        self.lend(true)?;
        // SAFETY: as above, and readers have finished and are refused too.
        let values =
            unsafe { slice::from_raw_parts_mut(self.pointer(), self.len() / size_of::<T>()) };
        Ok(HostWrite { memory: self.memory(), values })
    }

    #[track_caller]
    fn lend(self, writes: bool) -> Result<()> {
        let label = Label::new(if writes { "host_write" } else { "host_read" });
        ensure!(
            self.memory().place() == Place::Pinned,
            InvalidValue,
            "{}: the memory is on a device",
            label.name()
        );
        let core = self
            .memory()
            .core()
            .ok_or_else(|| error!(ContextIsDestroyed, "the memory's runtime has been dropped"))?;
        let mut state = core.lock()?;
        loop {
            let mut usage = self.memory().usage();
            usage.refuse_if_lent(writes, label)?;
            let mut points = smallvec::SmallVec::<[_; 4]>::new();
            usage.for_conflicts(self.range(), writes, |earlier| {
                points.push(earlier.point);
                Ok(())
            })?;
            let marks = state.marks_for(points)?;
            if marks.is_empty() {
                state.check_stains(&mut usage.stains, self.range(), writes)?;
                usage.host_writer = writes;
                usage.host_readers += usize::from(!writes);
                usage.history.retain(|earlier| !state.is_done(earlier.point));
                return Ok(());
            }
            drop(usage);
            core.finish_wait(core.wait_marks(state, &marks)?, Ok(()))?;
            state = core.lock()?;
        }
    }
}

/// Pinned memory that the host may read.
#[derive(Debug)]
pub struct HostRead<'a, T = u8> {
    memory: &'a Memory,
    values: *const [T],
}

/// Pinned memory that the host may read and write.
#[derive(Debug)]
pub struct HostWrite<'a, T = u8> {
    memory: &'a Memory,
    values: *mut [T],
}

// SAFETY: the guards stand for `&[T]` and `&mut [T]`. They hold pointers because the loan ends
// inside `drop`, while a reference would have to stay valid until it returns.
unsafe impl<T: Sync> Send for HostRead<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for HostRead<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Send> Send for HostWrite<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for HostWrite<'_, T> {}

impl<T> Deref for HostRead<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the slice is lent to this guard.
        unsafe { &*self.values }
    }
}

impl<T> Deref for HostWrite<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the slice is lent to this guard.
        unsafe { &*self.values }
    }
}

impl<T> DerefMut for HostWrite<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the slice is lent to this guard alone.
        unsafe { &mut *self.values }
    }
}

impl<T> Drop for HostRead<'_, T> {
    fn drop(&mut self) {
        self.memory.usage().host_readers -= 1;
    }
}

impl<T> Drop for HostWrite<'_, T> {
    fn drop(&mut self) {
        self.memory.usage().host_writer = false;
    }
}
