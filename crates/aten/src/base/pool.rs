//! The threads of CPU ops.
//!
//! Kernels run while their op holds storage locks, so they must never wait for, or steal, a task
//! that might want one of those locks. Hence threads of our own, which run nothing but kernels,
//! and no splitting on a thread that belongs to a rayon pool, where the caller is parallel already.
//!
//! Waking a thread takes longer than most ops of a model do, so a helper stays awake for a moment after
//! each op. An op takes the helpers that are free, and never waits for one that has not begun its work.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{env, hint, mem, process};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::error::{ErrorKind, Result};
use super::op::{Op, ensure};

/// The most threads that can be asked for.
const MOST: usize = 1024;

/// How long a thread looks for what it awaits before it sleeps.
const PATIENCE: Duration = Duration::from_micros(500);

/// It gets the number of the thread within the op, which is 0 for the caller.
type Work<'a> = &'a (dyn Fn(usize) + Sync);

#[repr(align(128))]
struct Helper {
    /// Whether an op has it.
    is_taken: AtomicBool,
    has_mail: AtomicBool,
    /// The helper locks this while it works, so the op that takes its offer back waits for just that.
    desk: Mutex<Desk>,
    thread: OnceLock<Thread>,
}

#[derive(Default)]
struct Desk {
    offer: Option<(Work<'static>, usize)>,
    panic: Option<Box<dyn Any + Send>>,
}

static HELPERS: [OnceLock<&Helper>; MOST - 1] = [const { OnceLock::new() }; MOST - 1];

/// The threads that an op may use, with its caller's. So many helpers have been started.
static THREADS: AtomicUsize = AtomicUsize::new(1);

/// The process that started the helpers. A forked child has none of them, and may find their locks held
/// for good.
static PROCESS: LazyLock<u32> = LazyLock::new(|| {
    let asked = env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
    let processors = || thread::available_parallelism().map_or(1, usize::from);
    let wanted = asked.filter(|&threads| threads > 0).unwrap_or_else(processors).min(MOST);
    THREADS.store(1 + (0..wanted - 1).take_while(|&index| start(index).is_ok()).count(), Release);
    process::id()
});

/// Starts a helper, unless it is there.
fn start(index: usize) -> std::io::Result<()> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = STARTING.lock();
    if HELPERS[index].get().is_none() {
        let (is_taken, has_mail, desk, thread) = Default::default();
        let helper: &Helper = Box::leak(Box::new(Helper { is_taken, has_mail, desk, thread }));
        let started =
            thread::Builder::new().name(format!("aten-{index}")).spawn(|| helper.serve())?;
        helper.thread.get_or_init(|| started.thread().clone());
        HELPERS[index].get_or_init(|| helper);
    }
    Ok(())
}

/// Polls for a moment, and lets any other thread that can run go first.
fn poll<T>(mut find: impl FnMut() -> Option<T>) -> Option<T> {
    let mut since = None;
    loop {
        for _ in 0..64 {
            if let found @ Some(_) = find() {
                return found;
            }
            hint::spin_loop();
        }
        if since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return None;
        }
        thread::yield_now();
    }
}

impl Helper {
    fn serve(&self) {
        loop {
            if poll(|| self.has_mail.load(Relaxed).then_some(())).is_none() {
                thread::park();
                continue;
            }
            let mut desk = self.desk.lock();
            self.has_mail.store(false, Relaxed);
            if let Some((work, number)) = desk.offer.take() {
                desk.panic = catch_unwind(AssertUnwindSafe(|| work(number))).err();
            }
        }
    }
}

/// The helpers that an op has taken.
pub(super) struct Team(SmallVec<[&'static Helper; 16]>);

/// The helpers that the calling thread may ask.
fn helpers() -> impl Iterator<Item = &'static Helper> {
    let threads = if rayon_core::current_thread_index().is_none() { num_threads() } else { 1 };
    HELPERS[..threads - 1].iter().filter_map(|helper| helper.get().copied())
}

/// How many threads a long enough loop would run on, with the calling one.
pub(crate) fn free_threads() -> usize {
    1 + helpers().filter(|helper| !helper.is_taken.load(Relaxed)).count()
}

impl Team {
    /// Takes free helpers, until there are `threads` with the caller.
    pub(super) fn gather(threads: usize) -> Self {
        let is_won = |helper: &&Helper| {
            !helper.is_taken.load(Relaxed) && !helper.is_taken.swap(true, Acquire)
        };
        Self(helpers().filter(is_won).take(threads - 1).collect())
    }

    pub(super) fn threads(&self) -> usize {
        self.0.len() + 1
    }

    /// Runs `work` here, and on those helpers that begin it before it is done.
    pub(super) fn run(self, work: Work<'_>) {
        // SAFETY: it is taken from every desk below, whether or not it panics.
        let lent = unsafe { mem::transmute::<Work<'_>, Work<'static>>(work) };
        for (number, helper) in (1..).zip(&self.0) {
            helper.desk.lock().offer = Some((lent, number));
            helper.has_mail.store(true, Release);
            helper.thread.get().inspect(|thread| thread.unpark());
        }
        let panic = catch_unwind(AssertUnwindSafe(|| work(0))).err();
        let mut others = Vec::new();
        for Helper { desk, .. } in &self.0 {
            let mut desk = poll(|| desk.try_lock()).unwrap_or_else(|| desk.lock());
            others.extend(mem::take(&mut *desk).panic);
        }
        if let Some(panic) = panic.or(others.pop()) {
            resume_unwind(panic);
        }
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.0.iter().for_each(|helper| helper.is_taken.store(false, Release));
    }
}

/// The most threads that a CPU op uses. At first it is one for each processor, or
/// `RAYON_NUM_THREADS`.
///
/// An op that is called from a rayon pool stays on the calling thread, and so does one in a child
/// that was forked after the threads had started.
#[doc(alias = "get_num_threads")]
pub fn num_threads() -> usize {
    if *PROCESS == process::id() { THREADS.load(Acquire) } else { 1 }
}

/// Sets the most threads that a CPU op uses, from 1 to 1,024, for the whole process. It can be called
/// at any time, and changes no result.
#[track_caller]
pub fn set_num_threads(threads: usize) -> Result<()> {
    let op = Op::new("set_num_threads");
    let fits = (1..=MOST).contains(&threads);
    ensure!(op, fits, InvalidArgument, "expected from 1 to {MOST} threads, got {threads}");
    if *PROCESS == process::id() {
        (0..threads - 1)
            .try_for_each(start)
            .map_err(|why| op.error(ErrorKind::OutOfMemory, why))?;
        THREADS.store(threads, Release);
    }
    Ok(())
}
