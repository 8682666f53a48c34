//! Splitting a loop among threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use smallvec::SmallVec;

use super::pool::Team;

/// The number of cheap element operations that make it worth calling on another thread.
pub(crate) const GRAIN: usize = 1 << 15;

/// More pieces than threads, so that a thread that wakes late does not hold up the rest.
const PIECES_PER_THREAD: usize = 4;

/// `range` in pieces of `len`.
#[inline]
pub(crate) fn pieces(mut range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let piece = range.start..range.end.min(range.start + len);
        range.start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}

/// Calls `body` on disjoint ranges that cover `0..len`, on several threads if each gets at least
/// `grain` indices. Where the ranges are cut depends on the machine; results must not.
#[inline]
pub(crate) fn parallel_for(len: usize, grain: usize, body: impl Fn(Range<usize>) + Sync) {
    run(len, grain.max(1), &body);
}

/// Each thread begins with a share of its own, which its cache may hold from the op before. Then it helps
/// with the others.
fn run(len: usize, grain: usize, body: &(dyn Fn(Range<usize>) + Sync)) {
    #[repr(align(128))]
    struct Next(AtomicUsize);

    let team = (len / 2 >= grain).then(|| Team::gather(len / grain));
    let Some(team) = team.filter(|team| team.threads() > 1) else {
        if len > 0 {
            body(0..len);
        }
        return;
    };
    let threads = team.threads();
    let share = len.div_ceil(threads);
    let piece = share.div_ceil((share / grain).clamp(1, PIECES_PER_THREAD));
    let nexts: SmallVec<[Next; 8]> = (0..threads).map(|at| Next((at * share).into())).collect();
    team.run(&|own| {
        for at in (own..threads).chain(0..own) {
            let end = len.min((at + 1) * share);
            while let start = nexts[at].0.fetch_add(piece, Ordering::Relaxed)
                && start < end
            {
                body(start..end.min(start + piece));
            }
        }
    });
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
            assert!(std::panic::catch_unwind(run).is_err());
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
