//! Runs a kernel's blocks, on as many cores as they are worth.

use std::{
    alloc::{self, Layout},
    cell::Cell,
    ptr,
    sync::{
        Arc, LazyLock, OnceLock, Weak,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    MAX_SHARED_BYTES,
    abi::Block,
    barrier::Barrier,
    block::Threads,
    clock, fiber, memory,
    module::Kernel,
    sanitizer::{self, Launch, Watch},
};
use crate::{
    backend::KernelCall,
    error::{Error, Result, error},
};

/// How long a kernel runs alone before it is worth starting threads for it.
const ALONE: Duration = Duration::from_micros(300);

/// Fibers are slow to make, so finished kernels leave theirs here.
static SPARE_THREADS: Mutex<Vec<Threads>> = Mutex::new(Vec::new());

/// How many more helper threads the process may have. Each can need a thousand stacks, and Linux
/// lets a process have some 32,000.
static SPARE_HELPERS: LazyLock<AtomicUsize> = LazyLock::new(|| {
    AtomicUsize::new(thread::available_parallelism().map_or(1, |cores| cores.get().min(16)) - 1)
});

/// # Safety
///
/// The kernel is sound to run with the call's arguments.
pub(super) unsafe fn run(
    kernel: &Kernel,
    call: &KernelCall,
    warp_size: u32,
    watched: Option<&Launch<'_>>,
) -> Result<()> {
    let launched = clock::now();
    let grid = Grid {
        kernel,
        launched,
        call,
        warp_size,
        watched,
        next: AtomicU64::new(0),
        failure: OnceLock::new(),
    };
    if call.cooperative {
        grid.run_at_once()
    } else {
        grid.run_in_turn()
    }
    grid.failure.into_inner().map_or(Ok(()), Err)
}

/// A launch that `run` was given.
struct Grid<'a> {
    kernel: &'a Kernel,
    call: &'a KernelCall,
    warp_size: u32,
    watched: Option<&'a Launch<'a>>,
    launched: i64,
    /// Blocks start in order, so one may wait for an earlier one.
    next: AtomicU64,
    failure: OnceLock<Error>,
}

/// Which blocks a host thread runs.
#[derive(Clone, Copy)]
enum Share<'a> {
    Until(Instant),
    Rest,
    /// One of a cooperative launch.
    One(&'a Barrier, &'a Mutex<Vec<Threads>>),
}

impl Grid<'_> {
    fn run_in_turn(&self) {
        self.work(Share::Until(Instant::now() + ALONE));
        let left = self.call.grid.count().saturating_sub(self.next.load(Relaxed));
        if left == 0 {
            return;
        }
        let wanted = usize::try_from(left - 1).unwrap_or(usize::MAX);
        let spare = SPARE_HELPERS.update(Relaxed, Relaxed, |spare| spare.saturating_sub(wanted));
        let helpers = spare.min(wanted);
        thread::scope(|scope| {
            for _ in 0..helpers {
                // The others do the share of a helper that cannot start.
                let _ = helper().spawn_scoped(scope, || self.work(Share::Rest));
            }
            self.work(Share::Rest);
        });
        SPARE_HELPERS.fetch_add(helpers, Relaxed);
    }

    /// Gives each block a host thread, since that is what owns its `__shared__` variables.
    fn run_at_once(&self) {
        let blocks = self.call.grid.count();
        let barrier = &Barrier::new(blocks);
        let spare = &Resident::for_size(self.call.block.count());
        let block = || {
            // None starts until all can, since it might spin on one that cannot.
            if barrier.meet() {
                self.work(Share::One(barrier, &spare.threads));
                barrier.close();
            }
        };
        thread::scope(|scope| {
            let start = |_| helper().spawn_scoped(scope, block).map(drop);
            if let Err(why) = (0..blocks).try_for_each(start) {
                self.fail(error!(
                    LaunchOutOfResources,
                    "cannot start {blocks} host threads: {why}"
                ));
                barrier.close();
            }
        });
    }

    /// Runs blocks until none is left to start, or until this host thread has done its share.
    fn work(&self, share: Share<'_>) {
        let (barrier, spare) = match share {
            Share::One(barrier, spare) => (Some(barrier), spare),
            _ => (None, &SPARE_THREADS),
        };
        let call = self.call;
        let shared = match self.watched {
            Some(_) => sanitizer::dynamic_shared(),
            None => DYNAMIC_SHARED.with(|shared| shared.0),
        };
        let arguments = call.args.pointers();
        let mut block = Block {
            grid: call.grid,
            size: call.block,
            index: call.grid,
            warp_size: self.warp_size,
            next: 0,
            dynamic_shared: shared,
            stop: fiber::stop,
            nanoseconds: clock::nanoseconds,
            cooperative: call.cooperative,
            thread: 0,
            watch: ptr::null_mut(),
            run: self.kernel.run,
            arguments: arguments.as_ptr(),
            yielder: ptr::null(),
        };
        clock::enter(&raw const block, self.launched);
        let known = (&raw const block as u64, size_of::<Block>());
        let mut watch = self.watched.map(|launch| Watch::new(launch, self.warp_size, known));
        block.watch = watch.as_mut().map_or(ptr::null_mut(), ptr::from_mut).cast();
        let mut threads = spare.lock().pop().unwrap_or_default();
        let (blocks, size) = (call.grid.count(), call.block.count() as u32);
        // SAFETY: the core has checked that the launch's share of the buffer is within the maximum.
        let end = unsafe { shared.add(call.shared_bytes) };
        // SAFETY: the buffer has room for a red zone past the maximum.
        unsafe { memory::arm(end) };
        loop {
            let index = self.next.fetch_add(1, Relaxed);
            if index >= blocks {
                break;
            }
            block.index = call.grid.index(index);
            // SAFETY: the buffer is this thread's, and the caller of `run` vouches for the kernel.
            let outcome = unsafe {
                shared.write_bytes(memory::POISON, call.shared_bytes);
                if let Some(watch) = block.watch.cast::<Watch<'_>>().as_mut() {
                    watch.begin_block(index);
                }
                threads.run(&raw mut block, size, barrier)
            };
            if let Err(why) = outcome {
                return self
                    .fail(Error::new(why.code(), format!("in block {}, {why}", block.index)));
            }
            let done = match share {
                // The clock is read after blocks 0, 1, 3, 7 and so on, and then every so often.
                Share::Until(deadline) => {
                    (index & (index + 1) == 0 || index.is_multiple_of(64))
                        && Instant::now() > deadline
                }
                Share::Rest => false,
                Share::One(..) => true,
            };
            if done {
                break;
            }
        }
        spare.lock().push(threads);
        // SAFETY: the red zone was armed above.
        if unsafe { memory::damage(end) }.is_some() {
            let bytes = call.shared_bytes;
            self.fail(error!(
                IllegalAddress,
                "it wrote past its {bytes} bytes of dynamic shared memory"
            ));
        }
    }

    /// Keeps the first failure, and starts no more blocks.
    fn fail(&self, failure: Error) {
        self.failure.get_or_init(|| failure);
        self.next.fetch_max(self.call.grid.count(), Relaxed);
    }
}

/// The fibers that cooperative launches of one block size leave for the next. They can fill a
/// gigabyte, so they go when the size changes, or the workers that used them run out of work.
struct Resident {
    block_size: u64,
    threads: Mutex<Vec<Threads>>,
}

impl Resident {
    fn for_size(block_size: u64) -> Arc<Self> {
        static LATEST: Mutex<Weak<Resident>> = Mutex::new(Weak::new());
        thread_local! {
            static KEPT: Cell<Option<Arc<Resident>>> = const { Cell::new(None) };
        }
        let mut latest = LATEST.lock();
        let resident = match latest.upgrade() {
            Some(same) if same.block_size == block_size => same,
            other => {
                if let Some(other) = other {
                    other.threads.lock().clear();
                }
                Arc::new(Self { block_size, threads: Mutex::default() })
            }
        };
        *latest = Arc::downgrade(&resident);
        KEPT.set(Some(resident.clone()));
        resident
    }
}

fn helper() -> thread::Builder {
    thread::Builder::new().name("hip-rt blocks".into())
}

thread_local! {
    /// Kernels remember this address for as long as the host thread lives.
    static DYNAMIC_SHARED: SharedBuffer = SharedBuffer::new();
}

struct SharedBuffer(*mut u8);

impl SharedBuffer {
    const LAYOUT: Layout = match Layout::from_size_align(MAX_SHARED_BYTES + memory::SLACK, 1024) {
        Ok(layout) => layout,
        Err(_) => unreachable!(),
    };

    fn new() -> Self {
        // SAFETY: the size is not zero.
        let bytes = unsafe { alloc::alloc(Self::LAYOUT) };
        if bytes.is_null() {
            alloc::handle_alloc_error(Self::LAYOUT);
        }
        Self(bytes)
    }
}

impl Drop for SharedBuffer {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it so, and its thread runs no more kernels.
        unsafe { alloc::dealloc(self.0, Self::LAYOUT) }
    }
}
