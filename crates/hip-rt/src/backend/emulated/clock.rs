//! The clock that kernels read.
//!
//! On a GPU, a thousand threads that each spin for a second take one second, and here they run in turn.
//! So when a thread spins on the clock, the clock jumps by the time that the thread had to wait for its
//! turn. The jumps last until the host thread leaves the launch, so a block never sees time go back.

use std::{cell::Cell, ptr, sync::LazyLock, time::Instant};

use super::abi::Block;
use crate::base::Dim3;

/// A thread that reads the clock this often, with no other reader between, is spinning.
const SPINNING: u64 = 64;

/// What a host thread knows of the launch that it works on.
#[derive(Clone, Copy)]
struct Reading {
    block: *const Block,
    launched: i64,
    skipped: i64,
    /// The block and the thread that read last, and how often.
    reader: Option<(Dim3, u32)>,
    reads: u64,
}

impl Reading {
    const NONE: Self = Self { block: ptr::null(), launched: 0, skipped: 0, reader: None, reads: 0 };
}

thread_local! {
    static READING: Cell<Reading> = const { Cell::new(Reading::NONE) };
}

/// The real time, in nanoseconds.
pub(super) fn now() -> i64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as i64
}

/// Says that the kernels which this host thread runs next have `block`, in a launch of that time.
pub(super) fn enter(block: *const Block, launched: i64) {
    READING.set(Reading { block, launched, ..Reading::NONE });
}

/// # Safety
///
/// The block that this host thread entered last is still there.
pub(super) unsafe extern "C" fn nanoseconds() -> i64 {
    let (mut reading, now) = (READING.get(), now());
    // SAFETY: the caller's promise.
    let reader = unsafe { reading.block.as_ref() }.map(|block| (block.index, block.thread));
    reading.reads = if reader == reading.reader { reading.reads + 1 } else { 1 };
    reading.reader = reader;
    if reading.reads == SPINNING {
        reading.skipped = reading.skipped.saturating_add(now - reading.launched);
    }
    READING.set(reading);
    now.saturating_add(reading.skipped)
}
