//! The threads of CPU ops.
//!
//! Kernels run while their op holds storage locks, so they must never wait for, or steal, a task
//! that might want one of those locks. Hence a pool of our own, which runs nothing but kernels,
//! and no splitting on a thread that belongs to any rayon pool, where the caller is parallel
//! already.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::{iter, process};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::error::{ErrorKind, Result};
use super::op::{Op, ensure};

/// The most threads that can be asked for.
const MOST: usize = 1024;

/// A rayon pool cannot grow, so a larger one is chained to it. Reaching the newest takes no lock.
struct Pool {
    threads: ThreadPool,
    /// A forked child has none of the threads, and may find their locks held for good.
    process: u32,
    larger: OnceLock<Box<Pool>>,
}

/// `None` if the system will not start threads.
static FIRST: LazyLock<Option<Pool>> = LazyLock::new(|| Pool::new(0).ok());

/// What [`set_num_threads`] last set.
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

impl Pool {
    /// With 0, rayon chooses the number.
    fn new(threads: usize) -> Result<Self, rayon_core::ThreadPoolBuildError> {
        let builder = ThreadPoolBuilder::new().num_threads(threads);
        let threads = builder.thread_name(|i| format!("aten-{i}")).build()?;
        Ok(Self { threads, process: process::id(), larger: OnceLock::new() })
    }

    fn newest() -> Option<&'static Self> {
        iter::successors(FIRST.as_ref(), |pool| pool.larger.get().map(|larger| &**larger)).last()
    }
}

/// The pool, and how many of its threads an op may use.
fn pool() -> Option<(&'static ThreadPool, usize)> {
    let pool = &Pool::newest().filter(|pool| pool.process == process::id())?.threads;
    Some((pool, pool.current_num_threads().min(LIMIT.load(Ordering::Relaxed))))
}

/// [`pool`], if it has threads to spare for the calling one.
pub(super) fn helpers() -> Option<(&'static ThreadPool, usize)> {
    rayon_core::current_thread_index().is_none().then(pool)?.filter(|&(_, threads)| threads > 1)
}

/// The most threads that a CPU op uses. At first it is one for each processor, or
/// `RAYON_NUM_THREADS`.
///
/// An op that is called from a rayon pool stays on the calling thread, and so does one in a child
/// that was forked after the threads had started.
#[doc(alias = "get_num_threads")]
pub fn num_threads() -> usize {
    pool().map_or(1, |(_, threads)| threads)
}

/// Sets the most threads that a CPU op uses, from 1 to 1,024, for the whole process. It can be called
/// at any time, and changes no result.
#[track_caller]
pub fn set_num_threads(threads: usize) -> Result<()> {
    let op = Op::new("set_num_threads");
    let fits = (1..=MOST).contains(&threads);
    ensure!(op, fits, InvalidArgument, "expected from 1 to {MOST} threads, got {threads}");
    while let Some(newest) = Pool::newest()
        && newest.threads.current_num_threads() < threads
    {
        let larger = Pool::new(threads).map_err(|why| op.error(ErrorKind::OutOfMemory, why))?;
        // If another thread has chained one meanwhile, the next round looks at that.
        _ = newest.larger.set(Box::new(larger));
    }
    LIMIT.store(threads, Ordering::Relaxed);
    Ok(())
}
