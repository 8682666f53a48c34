//! Fibers, on which a kernel's threads can stop and go on.

use std::{convert::Infallible, ptr};

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::{
    abi::{Block, Stop},
    stacks::Stack,
};

/// Runs a block's threads until one stops or none is left, time and again.
pub(super) struct Fiber(Coroutine<*mut Block, *mut Stop, Infallible, Stack>);

impl Fiber {
    pub(super) fn new(stack: Stack) -> Self {
        Self(Coroutine::with_stack(stack, |yielder, mut block: *mut Block| {
            loop {
                // SAFETY: the caller of `resume` vouches for the block.
                unsafe {
                    (*block).yielder = ptr::from_ref(yielder).cast();
                    ((*block).run)(block, (*block).arguments);
                }
                block = yielder.suspend(ptr::null_mut());
            }
        }))
    }

    /// Goes on with the thread that has stopped here, or else starts the block's next threads.
    /// Gives the record of a thread that stops, which lives until the next call, or else null.
    ///
    /// # Safety
    ///
    /// `block` is valid, and its kernel is sound to run. A stopped thread belongs to this block, has
    /// not failed, and began on this host thread.
    #[inline(always)]
    pub(super) unsafe fn resume(&mut self, block: *mut Block) -> *mut Stop {
        let CoroutineResult::Yield(stop) = self.0.resume(block);
        stop
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        // SAFETY: the stack holds only a kernel's frames and ours, and nothing there needs dropping.
        unsafe { self.0.force_reset() }
    }
}

/// The function behind `Block::stop`.
///
/// # Safety
///
/// Only a thread of `block` calls this, on its fiber.
pub(super) unsafe extern "C" fn stop(block: *mut Block, stop: *mut Stop) {
    // SAFETY: the yielder is that of the running fiber. Others overwrite it while this one waits.
    unsafe {
        let yielder = (*block).yielder;
        (*(yielder as *const Yielder<*mut Block, *mut Stop>)).suspend(stop);
        (*block).yielder = yielder;
    }
}
