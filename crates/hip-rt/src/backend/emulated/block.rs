//! Runs the threads of one block, and answers their barriers, shuffles and votes.
//!
//! Note [Fibers only on demand]
//!
//! Nobody knows beforehand whether a kernel synchronises, so every block starts as a plain loop over
//! its threads, on one fiber. If a thread stops, it keeps that fiber, and a fresh one takes up the
//! loop at the next thread. A kernel that never stops thus costs one switch a block, and one that
//! does needs no analysis. Once all threads have started, each has either returned or stopped, so a
//! meeting that cannot take place is known for certain, and is an error instead of a hang.

use std::{ffi::CStr, io, ops::Range, ptr, rc::Rc};

use super::{
    abi::{Block, Reason, Stop},
    barrier::Barrier,
    fiber::Fiber,
    sanitizer::{Party, Watch},
    stacks::{Slab, Stack},
};
use crate::error::{Error, Result, error};

/// The fibers and bookkeeping for one block at a time. After an error, it can only be dropped.
#[derive(Default)]
pub(super) struct Threads {
    fibers: Vec<Fiber>,
    threads: Vec<Thread>,
    slab: Option<Rc<Slab>>,
}

// SAFETY: between blocks, no `Thread` points anywhere, and the fibers' stacks hold nothing but the
// loop in `Fiber::new`, which knows of no thread. All owners of a stack's memory are in here.
unsafe impl Send for Threads {}

#[derive(Clone, Copy)]
struct Thread {
    fiber: usize,
    /// On the thread's stack, or null once it has returned.
    stop: *mut Stop,
}

impl Threads {
    /// `grid` is where the blocks of a cooperative launch meet. Once it has run such a block, this
    /// can run no larger one.
    ///
    /// # Safety
    ///
    /// `block` is valid, and its kernel is sound to run.
    pub(super) unsafe fn run(
        &mut self,
        block: *mut Block,
        count: u32,
        grid: Option<&Barrier>,
    ) -> Result<()> {
        if grid.is_some() && self.slab.is_none() {
            self.slab = Some(Rc::new(Slab::new(count as usize).map_err(no_stack)?));
        }
        // SAFETY: the caller vouches for the block, and the kernel touches it only inside `resume`.
        unsafe {
            (*block).next = 0;
            let mut fiber = 0;
            while (*block).next < count {
                if fiber == self.fibers.len() {
                    let stack = Stack::new(fiber, self.slab.as_ref()).map_err(no_stack)?;
                    self.fibers.push(Fiber::new(stack));
                }
                let stop = self.fibers[fiber].resume(block);
                if stop.is_null() {
                    break;
                }
                check(&*stop)?;
                if fiber == 0 {
                    self.threads.clear();
                    self.threads.resize(count as usize, Thread { fiber, stop: ptr::null_mut() });
                }
                self.threads[(*stop).thread as usize] = Thread { fiber, stop };
                (*block).next = (*stop).thread + 1;
                fiber += 1;
            }
            if fiber == 0 {
                return Ok(());
            }
            let mut meetings = Meetings { block, fibers: &mut self.fibers, grid };
            loop {
                for warp in self.threads.chunks_mut((*block).warp_size as usize) {
                    while meetings.of_warp(warp)? {}
                }
                if !meetings.of_block(&mut self.threads)? {
                    return Ok(());
                }
            }
        }
    }
}

/// Lets the threads of a running block meet. It is only given that block's threads, so a `stop`
/// that is not null points into a suspended fiber, and nothing else uses it.
///
/// The loops are by index, since they are the emulator's hottest, in debug builds too.
struct Meetings<'a> {
    block: *mut Block,
    fibers: &'a mut [Fiber],
    grid: Option<&'a Barrier>,
}

impl Meetings<'_> {
    #[inline(always)]
    fn watch(&mut self) -> Option<&mut Watch<'_>> {
        // SAFETY: the block's threads have all stopped, so nothing else is using its watch.
        unsafe { (*self.block).watch.cast::<Watch<'_>>().as_mut() }
    }

    /// Holds one shuffle, vote or warp barrier, if any lane waits for one.
    fn of_warp(&mut self, warp: &mut [Thread]) -> Result<bool> {
        let (mut live, mut waiting) = (0_u64, 0_u64);
        let mut lane = 0;
        while lane < warp.len() {
            if let Some(stop) = warp[lane].stop() {
                live |= 1 << lane;
                let in_warp = matches!(
                    stop.reason,
                    Reason::WarpBarrier
                        | Reason::Shuffle
                        | Reason::Ballot
                        | Reason::ActiveMask
                        | Reason::Vote
                );
                waiting |= u64::from(in_warp) << lane;
            }
            lane += 1;
        }
        if waiting == 0 {
            return Ok(false);
        }
        let group = ready_group(warp, live, waiting)?;
        if let Some(watch) = self.watch() {
            let lane = group.trailing_zeros() as usize;
            let Stop { thread, reason, .. } = *warp[lane].waiting();
            // Lanes that only happen to be active together have not waited for each other.
            if !matches!(reason, Reason::ActiveMask | Reason::Vote) {
                let first = thread as usize - lane;
                watch.meet(&Party::Lanes { first, lanes: group, whole: group == live });
            }
        }
        // A lane that takes no part offers poison.
        let (mut offers, mut votes) = ([u64::MAX; 64], 0);
        let mut lanes = Lanes(group);
        while let Some(lane) = lanes.pop() {
            offers[lane] = warp[lane].waiting().value;
            votes |= (offers[lane] & 1) << lane;
        }
        let mut lanes = Lanes(group);
        while let Some(lane) = lanes.pop() {
            let stop = warp[lane].waiting();
            let answer = match stop.reason {
                Reason::Shuffle => offers[stop.source as usize % 64],
                Reason::ActiveMask => group,
                _ => votes,
            };
            self.answer(&mut warp[lane], answer)?;
        }
        Ok(true)
    }

    /// Holds a meeting of several warps, unless all threads have returned. As on a GPU, none waits
    /// for a thread that has.
    fn of_block(&mut self, threads: &mut [Thread]) -> Result<bool> {
        let Some(first) = threads.iter().find_map(Thread::stop) else { return Ok(false) };
        let (mut index, mut votes) = (0, 0);
        while index < threads.len() {
            match threads[index].stop() {
                Some(Stop { reason: Reason::TileShuffle | Reason::TileUnion, .. }) => {
                    return self.of_tile(threads).map(|()| true);
                }
                Some(stop)
                    if stop.line == first.line && stop.reason as u32 == first.reason as u32 =>
                {
                    votes += stop.value;
                }
                Some(other) => return Err(divergence("__syncthreads", first, other)),
                None => {}
            }
            index += 1;
        }
        if matches!(first.reason, Reason::GridBarrier) {
            self.of_grid(first)?;
        }
        if let Some(watch) = self.watch() {
            watch.meet(&Party::Block);
        }
        index = 0;
        while index < threads.len() {
            if threads[index].stop().is_some() {
                self.answer(&mut threads[index], votes)?;
            }
            index += 1;
        }
        Ok(true)
    }

    /// Waits for the other blocks, now that all this one's threads do.
    fn of_grid(&mut self, stop: &Stop) -> Result<()> {
        let fail = |why| Err(error!(LaunchFailure, "the grid's barrier at {} {why}", stop.site()));
        let Some(grid) = self.grid else { return fail("needs a cooperative launch") };
        let all_came = match self.watch() {
            Some(watch) => watch.meet_grid(|| grid.meet()),
            None => grid.meet(),
        };
        if all_came { Ok(()) } else { fail("waits for a block that has returned") }
    }

    /// Holds one meeting of a tile of several warps, for which some thread waits.
    fn of_tile(&mut self, threads: &mut [Thread]) -> Result<()> {
        let tile = ready_tile(threads)?;
        if let Some(watch) = self.watch() {
            watch.meet(&Party::Tile(tile.clone()));
        }
        let tile = &mut threads[tile];
        let offers: Vec<_> = tile.iter().map(|thread| Some(thread.stop()?.value)).collect();
        let union = offers.iter().flatten().fold(0, |union, offer| union | offer);
        for thread in tile {
            let answer = match thread.stop() {
                None => continue,
                Some(Stop { reason: Reason::TileUnion, .. }) => union,
                // A thread that takes no part offers poison.
                Some(stop) => {
                    offers.get(stop.source as usize).copied().flatten().unwrap_or(u64::MAX)
                }
            };
            self.answer(thread, answer)?;
        }
        Ok(())
    }

    /// Runs a stopped thread to its next stop or its end.
    #[inline(always)]
    fn answer(&mut self, thread: &mut Thread, answer: u64) -> Result<()> {
        // SAFETY: the thread has stopped without failing, in a block that `run` was given.
        unsafe {
            (*thread.stop).value = answer;
            thread.stop = self.fibers[thread.fiber].resume(self.block);
        }
        match thread.stop() {
            Some(stop) => check(stop),
            None => Ok(()),
        }
    }
}

/// Some lanes that all wait for just each other.
fn ready_group(warp: &[Thread], live: u64, waiting: u64) -> Result<u64> {
    let mut stuck = None;
    let mut leaders = Lanes(waiting);
    'leaders: while let Some(leader) = leaders.pop() {
        let first = warp[leader].waiting();
        if matches!(first.reason, Reason::ActiveMask) {
            continue;
        }
        let group = first.mask & live;
        if group >> leader & 1 == 0 {
            let (thread, site, mask) = (first.thread, first.site(), first.mask);
            return Err(error!(
                LaunchFailure,
                "thread {thread} is not in the mask {mask:#x} that it gives at {site}"
            ));
        }
        let mut lanes = Lanes(group);
        while let Some(lane) = lanes.pop() {
            let stop = warp[lane].waiting();
            let same_place = stop.line == first.line || matches!(stop.reason, Reason::WarpBarrier);
            if stop.reason as u32 != first.reason as u32 || stop.mask & live != group || !same_place
            {
                stuck = stuck.or(Some((first, stop)));
                continue 'leaders;
            }
        }
        return Ok(group);
    }
    // No others can come, so the active lanes are those at the earliest line. Votes come last, since
    // the lanes that only ask which are active may yet join them.
    let asking = warp.iter().enumerate().filter_map(|(lane, thread)| {
        let stop = thread.stop()?;
        let votes = stop.reason == Reason::Vote;
        (votes || stop.reason == Reason::ActiveMask).then_some(((votes, stop.line), 1 << lane))
    });
    match (asking.clone().min(), stuck) {
        (Some((earliest, _)), _) => {
            Ok(asking.filter(|&(place, _)| place == earliest).map(|(_, lane)| lane).sum())
        }
        (None, stuck) => {
            let (first, other) = stuck.expect("a waiting lane asks or is stuck");
            Err(divergence("warp operation", first, other))
        }
    }
}

/// A tile of several warps whose threads all wait for just each other.
fn ready_tile(threads: &[Thread]) -> Result<Range<usize>> {
    let mut stuck = None;
    let stops = threads.iter().filter_map(Thread::stop);
    for first in stops.filter(|stop| matches!(stop.reason, Reason::TileShuffle | Reason::TileUnion))
    {
        let size = first.mask as usize;
        let start = first.thread as usize / size * size;
        let tile = start..threads.len().min(start + size);
        let mut stops = threads[tile.clone()].iter().filter_map(Thread::stop);
        match stops.find(|stop| stop.reason != first.reason || stop.mask != first.mask) {
            Some(other) => stuck = stuck.or(Some((first, other))),
            None => return Ok(tile),
        }
    }
    let (first, other) = stuck.expect("a thread waits for its tile");
    Err(divergence("tile's operation", first, other))
}

impl Thread {
    #[inline(always)]
    fn stop(&self) -> Option<&Stop> {
        // SAFETY: see `Meetings`. Resuming the thread takes `&mut self`.
        unsafe { self.stop.as_ref() }
    }

    #[inline(always)]
    fn waiting(&self) -> &Stop {
        self.stop().expect("the lane is live")
    }
}

/// The set bits of a mask.
struct Lanes(u64);

impl Lanes {
    #[inline(always)]
    fn pop(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let lane = self.0.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(lane as usize)
    }
}

/// An error if the thread has stopped for good.
#[inline(always)]
fn check(stop: &Stop) -> Result<()> {
    match stop.reason {
        Reason::Assert | Reason::Trap | Reason::BadAddress | Reason::DivisionByZero => {
            Err(failure(stop))
        }
        _ => Ok(()),
    }
}

#[cold]
fn failure(stop: &Stop) -> Error {
    let (thread, site) = (stop.thread, stop.site());
    match (stop.reason, stop.value) {
        (Reason::Assert, condition) => {
            // SAFETY: a failed assertion offers the text of its condition, a literal in the module.
            let condition = unsafe { CStr::from_ptr(condition as *const _) }.to_string_lossy();
            error!(Assert, "thread {thread} failed the assertion `{condition}` at {site}")
        }
        (Reason::BadAddress, 0) => {
            error!(IllegalAddress, "thread {thread} used a null pointer at {site}")
        }
        (Reason::BadAddress, address) => {
            error!(
                IllegalAddress,
                "thread {thread} used the misaligned address {address:#x} at {site}"
            )
        }
        (Reason::DivisionByZero, _) => {
            error!(LaunchFailure, "thread {thread} divided an integer by zero at {site}")
        }
        _ => error!(LaunchFailure, "thread {thread} trapped at {site}"),
    }
}

fn no_stack(why: io::Error) -> Error {
    error!(LaunchOutOfResources, "cannot make a stack for a thread: {why}")
}

#[cold]
fn divergence(what: &str, first: &Stop, other: &Stop) -> Error {
    error!(
        LaunchFailure,
        "only some threads reach a {what}: thread {} waits at {}, but thread {} waits at {}",
        first.thread,
        first.site(),
        other.thread,
        other.site()
    )
}
