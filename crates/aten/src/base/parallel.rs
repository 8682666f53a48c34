//! Splitting a loop among threads.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{hint, iter, mem};

use parking_lot::{Mutex, RwLock};
use rayon_core::ThreadPool;

use super::pool::helpers;

/// The number of cheap element operations that make it worth waking another thread.
pub(crate) const GRAIN: usize = 1 << 17;

/// More pieces than threads, so that a thread that wakes late does not hold up the rest.
const PIECES_PER_THREAD: usize = 4;

/// How many times a caller looks whether its helpers are done before it sleeps: about 100 µs.
const SPINS: usize = 2000;

/// Whether a long enough loop would run on several threads.
pub(crate) fn has_helpers() -> bool {
    helpers().is_some()
}

/// Calls `body` on disjoint ranges that cover `0..len`, on several threads if each gets at least
/// `grain` indices. Where the ranges are cut depends on the machine; results must not.
#[inline]
pub(crate) fn parallel_for(len: usize, grain: usize, body: impl Fn(Range<usize>) + Sync) {
    run(len, grain.max(1), &body);
}

fn run(len: usize, grain: usize, body: &(dyn Fn(Range<usize>) + Sync)) {
    let Some((pool, threads)) = (len / 2 >= grain).then(helpers).flatten() else {
        if len > 0 {
            body(0..len);
        }
        return;
    };
    let threads = threads.min(len / grain);
    let piece = len.div_ceil(threads * PIECES_PER_THREAD);
    let next = AtomicUsize::new(0);
    let work = || {
        while let start = next.fetch_add(piece, Ordering::Relaxed)
            && start < len
        {
            body(start..len.min(start + piece));
        }
    };
    with_helpers(pool, threads - 1, &work);
}

/// Runs `work` here, and on those of `helpers` threads that wake before it is done.
///
/// A rayon scope would put this thread to sleep until every helper has woken and finished, which
/// takes longer than an op on a hundred thousand elements.
fn with_helpers(pool: &ThreadPool, helpers: usize, work: &(dyn Fn() + Sync)) {
    /// Helpers read-lock the work while they run it, so taking it away waits for just those.
    struct Offer {
        work: RwLock<Option<&'static (dyn Fn() + Sync)>>,
        panic: Mutex<Option<Box<dyn Any + Send>>>,
    }

    // SAFETY: it is taken out of the offer below, whether or not it panics.
    let lent = unsafe { mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(work) };
    let offer = Arc::new(Offer { work: RwLock::new(Some(lent)), panic: Mutex::new(None) });
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        for offer in iter::repeat_n(offer.clone(), helpers) {
            pool.spawn(move || {
                if let Some(work) = offer.work.try_read().as_deref().and_then(Option::as_ref)
                    && let Err(panic) = catch_unwind(AssertUnwindSafe(work))
                {
                    *offer.panic.lock() = Some(panic);
                }
            });
        }
        work();
    }));
    // Each helper is on its last piece, which is often quicker than sleeping and waking.
    let spinning = (0..SPINS).find_map(|_| {
        hint::spin_loop();
        (!offer.work.is_locked()).then(|| offer.work.try_write()).flatten()
    });
    *spinning.unwrap_or_else(|| offer.work.write()) = None;
    if let Some(panic) = outcome.err().or_else(|| offer.panic.lock().take()) {
        resume_unwind(panic);
    }
}

/// Calls `body(i, chunk)` on each of `data.chunks_mut(chunk_len)`, on several threads if each gets
/// at least `grain` chunks.
#[inline]
pub(crate) fn parallel_chunks<T: Send>(
    data: &mut [T],
    chunk_len: usize,
    grain: usize,
    body: impl Fn(usize, &mut [T]) + Sync,
) {
    let (len, base) = (data.len(), Shared(data.as_mut_ptr().cast()));
    parallel_for(len.div_ceil(chunk_len.max(1)), grain, |chunks| {
        for i in chunks {
            let start = i * chunk_len;
            let first = base.at(start * size_of::<T>()).cast();
            // SAFETY: the chunks are disjoint parts of `data`, and each index comes up once.
            body(i, unsafe { std::slice::from_raw_parts_mut(first, chunk_len.min(len - start)) });
        }
    });
}

/// A pointer that the threads of one kernel share. Whoever dereferences it keeps them apart.
#[derive(Clone, Copy)]
pub(crate) struct Shared(pub(crate) *mut u8);

// SAFETY: a raw pointer gives no access without further unsafe code.
unsafe impl Sync for Shared {}

impl Shared {
    #[inline]
    pub(crate) fn at(&self, bytes: usize) -> *mut u8 {
        self.0.wrapping_add(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller() {
        for bad in 0..8 {
            let run = || {
                parallel_for(8, 1, |range| {
                    std::thread::sleep(std::time::Duration::from_millis(1));
                    assert!(!range.contains(&bad));
                });
            };
            assert!(catch_unwind(run).is_err());
        }
    }

    #[test]
    fn every_chunk_is_visited_once() {
        for (len, chunk_len) in [(0, 0), (0, 3), (1, 3), (1000, 7), (1001, 1)] {
            let mut data = vec![0; len];
            parallel_chunks(&mut data, chunk_len, 1, |i, chunk| {
                chunk.iter_mut().for_each(|x| *x += i + 1);
            });
            assert!(data.iter().enumerate().all(|(at, &x)| x == at / chunk_len + 1));
        }
    }
}
