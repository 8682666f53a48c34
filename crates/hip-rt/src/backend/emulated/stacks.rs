//! The memory of fibers' stacks.

use std::{any::Any, io, ptr, rc::Rc};

use corosensei::stack::{self, DefaultStack, StackPointer};

/// A GPU thread has at most 512 KiB of local memory. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 576 << 10;

/// A whole number of pages on every processor.
const GUARD_BYTES: usize = 64 << 10;

/// A stack whose top is not at a page's edge. If all were, they would fight for a few cache sets.
pub(super) struct Stack {
    base: StackPointer,
    limit: StackPointer,
    _memory: Rc<dyn Any>,
}

impl Stack {
    /// The stack for a block's fiber of this index, which is a part of `slab` if there is one.
    pub(super) fn new(index: usize, slab: Option<&Rc<Slab>>) -> io::Result<Self> {
        let (limit, top, memory): (_, _, Rc<dyn Any>) = match slab {
            Some(slab) => {
                let limit = slab.guard(index);
                (limit, limit + Slab::STRIDE, slab.clone())
            }
            None => {
                let own = DefaultStack::new(STACK_BYTES)?;
                (stack::Stack::limit(&own).get(), stack::Stack::base(&own).get(), Rc::new(own))
            }
        };
        let pointer = |address| StackPointer::new(address).expect("a stack is not at address 0");
        Ok(Self { base: pointer(top - index * 320 % 4096), limit: pointer(limit), _memory: memory })
    }
}

// SAFETY: the range is mapped while this lives, its top is aligned, and it starts with a guard. See
// `Slab` for when that one does not fault.
unsafe impl stack::Stack for Stack {
    #[inline(always)]
    fn base(&self) -> StackPointer {
        self.base
    }

    #[inline(always)]
    fn limit(&self) -> StackPointer {
        self.limit
    }
}

/// One mapping for all the stacks of a block.
///
/// Linux lets a process have some 32,000 stacks that are mapped one by one, and a cooperative
/// launch can need 270,000. Before Linux 6.13, the guards in here are only unused room. Whoever
/// launches a kernel vouches that it keeps to a GPU's local memory, and then it never reaches them.
pub(super) struct Slab {
    start: *mut libc::c_void,
    stacks: usize,
}

impl Slab {
    const STRIDE: usize = GUARD_BYTES + STACK_BYTES;

    pub(super) fn new(stacks: usize) -> io::Result<Self> {
        let (len, access) = (stacks * Self::STRIDE, libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
        // SAFETY: a new mapping, at an address of the system's choice, disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the range is ours. With huge pages, one touch would claim several whole stacks.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(start, len, libc::MADV_NOHUGEPAGE)
        };
        Ok(Self { start, stacks })
    }

    /// Sets up the guard at the low end of a stack, and gives its address.
    fn guard(&self, index: usize) -> usize {
        assert!(index < self.stacks, "a block has no more fibers than threads");
        let guard = self.start.wrapping_byte_add(index * Self::STRIDE);
        #[cfg(target_os = "linux")]
        {
            const MADV_GUARD_INSTALL: i32 = 102;
            // SAFETY: the range is ours, and holds nothing.
            unsafe { libc::madvise(guard, GUARD_BYTES, MADV_GUARD_INSTALL) };
        }
        guard as usize
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        // SAFETY: `new` mapped this, and every stack in it has gone.
        unsafe { libc::munmap(self.start, self.stacks * Self::STRIDE) };
    }
}
