//! Picks the order in which work runs, and runs it on worker threads.
//!
//! Note [An order that finds races]
//!
//! A device that ran each command as it arrived would run all in the order of submission, and no
//! missing wait would ever show. So work is held back until the host asks for a result, or for
//! `HOLD` at most. Then the tasks that are ready run one at a time, by ranks that are drawn from the
//! seed. A stream keeps its rank for a stretch, so that it can overtake many commands of another.
//! When the host has its result, the rest is held back again.
//!
//! One at a time would let a host function that blocks, or a kernel that spins, stall all streams.
//! So a task has its turn for `TURN` only, after which the next starts beside it.

use std::{
    cmp::Ordering,
    collections::BinaryHeap,
    mem,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use smallvec::SmallVec;

use super::{
    Machine,
    execute::execute,
    sanitizer::{Clock, Frames},
};
use crate::{
    backend::Command,
    base::thread::as_host_function,
    error::{Error, Result, error},
};

const HOLD: Duration = Duration::from_millis(5);
const TURN: Duration = Duration::from_millis(1);

/// How long a worker stays with nothing to do.
const LINGER: Duration = Duration::from_millis(250);

/// Work is not held back once there is this much of it.
const BACKLOG: usize = 4096;

pub(super) struct Scheduler {
    machine: Arc<Machine>,
    /// Locked before any task.
    state: Mutex<State>,
    workers: Condvar,
    hosts: Condvar,
}

struct State {
    ready: BinaryHeap<Ready>,
    submitted: u64,
    unfinished: usize,
    /// Unfinished tasks that the host has asked about.
    wanted: usize,
    held_until: Instant,
    /// The task that started last, while it runs, and the end of its turn.
    turn: Option<(u64, Instant)>,
    idle_workers: usize,
    /// Some idle worker wakes by this time.
    alarm: Option<Instant>,
    random: u64,
}

/// A command in the queue, and in the end its outcome.
pub(super) struct Task {
    scheduler: Arc<Scheduler>,
    rank: u8,
    serial: u64,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    command: Option<Box<Command>>,
    /// How many unfinished tasks this one follows.
    blockers: usize,
    followers: SmallVec<[Arc<Task>; 1]>,
    wanted: bool,
    finished: Option<Instant>,
    fault: Fault,
    /// For the sanitizer: what the task comes after, and once it has finished, itself too.
    clock: Clock,
    caller: Frames,
}

impl Progress {
    fn follow(&mut self, finished: &Self) {
        self.fault.inherit(&finished.fault);
        self.clock.join(&finished.clock);
    }
}

/// The first failure of a task or of those that it follows. They share it, and it is reported once.
#[derive(Clone, Default)]
struct Fault(Option<Arc<Mutex<Option<Error>>>>);

impl Fault {
    fn is_pending(&self) -> bool {
        self.0.as_ref().is_some_and(|error| error.lock().is_some())
    }

    fn inherit(&mut self, earlier: &Self) {
        if earlier.is_pending() && !self.is_pending() {
            self.clone_from(earlier);
        }
    }

    fn report(&self) -> Result<()> {
        self.0.as_ref().and_then(|error| error.lock().take()).map_or(Ok(()), Err)
    }
}

impl Scheduler {
    pub(super) fn new(machine: Arc<Machine>, seed: u64) -> Arc<Self> {
        let state = State {
            ready: BinaryHeap::new(),
            submitted: 0,
            unfinished: 0,
            wanted: 0,
            held_until: Instant::now(),
            turn: None,
            idle_workers: 0,
            alarm: None,
            random: mix(seed),
        };
        Arc::new(Self {
            machine,
            state: Mutex::new(state),
            workers: Condvar::new(),
            hosts: Condvar::new(),
        })
    }

    /// The next number that follows from the seed.
    pub(super) fn draw(&self) -> u64 {
        let mut state = self.state.lock();
        state.random = state.random.wrapping_add(1);
        mix(state.random)
    }

    /// Queues a command, or just a point in time, to follow the tasks in `after`. Of the tasks that
    /// are ready, one of the lowest rank goes first.
    ///
    /// # Safety
    ///
    /// The command is sound to run: see `NativeStream::submit`.
    pub(super) unsafe fn submit(
        self: &Arc<Self>,
        command: Option<&Command>,
        rank: u8,
        after: &[Arc<Task>],
    ) -> Arc<Task> {
        let mut initial = Progress::default();
        if let Some(sanitizer) = self.machine.sanitizer {
            initial.clock = sanitizer.host_clock();
            if matches!(command, Some(Command::Copy(_) | Command::Fill(_) | Command::Free(_))) {
                initial.caller = sanitizer.caller();
            }
        }
        initial.command = command.map(|command| Box::new(command.clone()));
        let mut state = self.state.lock();
        state.submitted += 1;
        let task = Arc::new(Task {
            scheduler: self.clone(),
            rank,
            serial: state.submitted,
            progress: Mutex::new(initial),
        });
        let mut progress = task.progress.lock();

        for earlier in after {
            let mut earlier = earlier.progress.lock();
            if earlier.finished.is_some() {
                progress.follow(&earlier);
            } else {
                earlier.followers.push(task.clone());
                progress.blockers += 1;
            }
        }
        if state.unfinished == 0 {
            state.held_until = Instant::now() + HOLD;
        }
        state.unfinished += 1;
        if progress.blockers == 0 {
            state.ready.push(Ready(task.clone()));
        }
        if progress.blockers == 0 || state.unfinished == BACKLOG {
            // If no worker can start, whoever asks for the result tries again, and is told.
            let _ = self.rouse(&mut state);
        }
        drop(progress);
        task
    }

    /// Sees to it that a worker is awake by the time that the next task may start.
    fn rouse(self: &Arc<Self>, state: &mut State) -> Result<()> {
        let now = Instant::now();
        let Some(start) = state.next_start(now) else { return Ok(()) };
        if state.alarm.is_some_and(|alarm| alarm <= start) {
            return Ok(());
        }
        if state.idle_workers == 0 {
            let scheduler = self.clone();
            let worker =
                thread::Builder::new().name("hip-rt stream".into()).spawn(move || scheduler.work());
            worker.map_err(|why| {
                error!(OperatingSystem, "the emulated device cannot start a thread: {why}")
            })?;
            state.idle_workers += 1;
        }
        self.workers.notify_one();
        state.alarm = Some(now);
        Ok(())
    }

    fn work(self: Arc<Self>) {
        let mut state = self.state.lock();
        let mut last_busy = Instant::now();
        state.alarm = None;
        loop {
            let now = Instant::now();
            let wake = match state.next_start(now) {
                Some(start) if start <= now => {
                    self.run_next(&mut state, now);
                    last_busy = Instant::now();
                    continue;
                }
                Some(start) if state.alarm.is_none_or(|alarm| start < alarm) => {
                    *state.alarm.insert(start)
                }
                // Another worker keeps watch.
                Some(_) => now + LINGER,
                None if now > last_busy + LINGER => break,
                None => last_busy + LINGER,
            };
            self.workers.wait_until(&mut state, wake);
            state.alarm = None;
        }
        state.idle_workers -= 1;
    }

    fn run_next(self: &Arc<Self>, state: &mut MutexGuard<'_, State>, now: Instant) {
        let Ready(task) = state.ready.pop().expect("a task is ready");
        let (command, mut clock, caller) = {
            let Progress { command, clock, caller, .. } = &mut *task.progress.lock();
            (command.take(), mem::take(clock), mem::take(caller))
        };
        let mut outcome = Ok(());
        if let Some(command) = command {
            state.turn = Some((task.serial, now + TURN));
            state.idle_workers -= 1;
            // Without another worker, the next task only waits for this one.
            let _ = self.rouse(state);
            MutexGuard::unlocked(state, || {
                // Dropping the command can run the user's code too, and even drop the runtime.
                as_host_function(|| {
                    // SAFETY: the caller of `submit` vouched for the command.
                    outcome = unsafe { execute(&self.machine, &command, &mut clock, caller) };
                    drop(command);
                });
            });
            state.idle_workers += 1;
            state.turn.take_if(|(serial, _)| *serial == task.serial);
        }

        let now = Instant::now();
        let mut progress = task.progress.lock();
        (progress.finished, progress.clock) = (Some(now), clock);
        if let Err(why) = outcome {
            progress.fault.inherit(&Fault(Some(Arc::new(Mutex::new(Some(why))))));
        }
        while let Some(follower) = progress.followers.pop() {
            let mut following = follower.progress.lock();
            following.follow(&progress);
            following.blockers -= 1;
            if following.blockers == 0 {
                state.ready.push(Ready(follower.clone()));
            }
        }
        state.unfinished -= 1;
        if progress.wanted {
            state.wanted -= 1;
            state.held_until = now + HOLD;
            self.hosts.notify_all();
        }
    }
}

impl State {
    /// When the next task may start, if one is ready.
    fn next_start(&self, now: Instant) -> Option<Instant> {
        if self.ready.is_empty() {
            return None;
        }
        let released =
            if self.wanted > 0 || self.unfinished >= BACKLOG { now } else { self.held_until };
        Some(self.turn.map_or(released, |(_, end)| end.max(released)))
    }
}

impl Task {
    /// Whether the task has finished. If not, it is no longer held back.
    pub(super) fn poll(&self) -> Result<bool> {
        self.poll_locked(&mut self.scheduler.state.lock())
    }

    pub(super) fn wait(&self) -> Result<()> {
        let mut state = self.scheduler.state.lock();
        while !self.poll_locked(&mut state)? {
            self.scheduler.hosts.wait(&mut state);
        }
        Ok(())
    }

    fn poll_locked(&self, state: &mut State) -> Result<bool> {
        let mut progress = self.progress.lock();
        if progress.finished.is_some() {
            self.scheduler
                .machine
                .sanitizer
                .inspect(|sanitizer| sanitizer.show_host(&progress.clock));
            return progress.fault.report().map(|()| true);
        }
        state.wanted += usize::from(!progress.wanted);
        progress.wanted = true;
        self.scheduler.rouse(state).map(|()| false)
    }

    pub(super) fn finished(&self) -> Option<Instant> {
        self.progress.lock().finished
    }

    /// Whether following this task would change nothing.
    pub(super) fn is_settled(&self) -> bool {
        let progress = self.progress.lock();
        progress.finished.is_some()
            && !progress.fault.is_pending()
            && self.scheduler.machine.sanitizer.is_none()
    }
}

/// The greatest has the lowest rank, and is the oldest of that rank.
struct Ready(Arc<Task>);

impl Ord for Ready {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.0.rank, other.0.serial).cmp(&(self.0.rank, self.0.serial))
    }
}

impl PartialOrd for Ready {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ready {
    fn eq(&self, other: &Self) -> bool {
        self.0.serial == other.0.serial
    }
}

impl Eq for Ready {}

/// SplitMix64's output for the counter `n`.
pub(super) fn mix(n: u64) -> u64 {
    let z = n.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
