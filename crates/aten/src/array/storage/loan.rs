//! Host memory that is lent to the user's code.
//!
//! That code may call ops while it has the loan, so a loan cannot hold the storage's lock: the op
//! would wait for it for ever. Loans are counted instead, as a `RefCell` does. They are taken under
//! the lock, and an op that has the lock looks at the count.

use std::sync::atomic::{AtomicIsize, Ordering};

use super::{HostGuard, Storage};
use crate::Result;
use crate::base::op::{Op, ensure};

/// The number of loans for reading, or -1 while there is one for writing.
#[derive(Default)]
pub(super) struct Loans(AtomicIsize);

impl Loans {
    #[inline]
    pub(super) fn allow(&self, write: bool) -> bool {
        let count = self.0.load(Ordering::Acquire);
        if write { count == 0 } else { count >= 0 }
    }

    #[inline]
    pub(super) fn check(&self, op: Op, write: bool) -> Result<()> {
        ensure!(
            op,
            self.allow(write),
            Overlap,
            "the tensor's memory is lent as a slice; drop what `as_slice` or `as_mut_slice` gave first"
        );
        Ok(())
    }
}

/// While this lives, no op or other loan conflicts with reading, or with writing, a storage.
pub(crate) struct Loan<'a> {
    loans: &'a Loans,
    change: isize,
    /// It has no lock, and keeps copies away from pinned memory.
    guard: HostGuard<'a>,
}

impl Storage {
    pub(crate) fn lend(&self, op: Op, write: bool) -> Result<Loan<'_>> {
        let (mut guard, change) = (self.lock(op, write)?, if write { -1 } else { 1 });
        self.loans.0.fetch_add(change, Ordering::Relaxed);
        (guard._read, guard._write) = (None, None);
        Ok(Loan { loans: &self.loans, change, guard })
    }
}

impl Loan<'_> {
    /// The storage's first byte.
    pub(crate) fn base(&self) -> *mut u8 {
        self.guard.base
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // An op that the count lets in must find pinned memory free too.
        #[cfg(feature = "cuda")]
        drop(self.guard._pinned.take());
        self.loans.0.fetch_sub(self.change, Ordering::Release);
    }
}
