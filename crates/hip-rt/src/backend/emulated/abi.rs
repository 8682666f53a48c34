//! What compiled kernels and the runtime share: the twins of the types in
//! `include/hip_rt/emulated/block.h`, which says what their fields mean.

use std::ffi::{CStr, c_char, c_void};

use crate::base::Dim3;

pub(super) const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "kernels make these")]
pub(super) enum Reason {
    Barrier,
    WarpBarrier,
    Shuffle,
    Ballot,
    ActiveMask,
    Assert,
    Trap,
    BadAddress,
    DivisionByZero,
    TileShuffle,
    TileUnion,
    GridBarrier,
    Vote,
}

#[repr(C)]
pub(super) struct Stop {
    pub(super) reason: Reason,
    pub(super) thread: u32,
    pub(super) source: u32,
    pub(super) line: u32,
    file: *const c_char,
    pub(super) mask: u64,
    pub(super) value: u64,
}

impl Stop {
    /// The file and line in the kernel's source.
    pub(super) fn site(&self) -> String {
        if self.file.is_null() {
            return "an unknown line".into();
        }
        // SAFETY: only a running kernel makes a `Stop`, and the name is a literal in its module.
        let file = unsafe { CStr::from_ptr(self.file) }.to_string_lossy();
        format!("{}:{}", file.trim_start_matches("./"), self.line)
    }
}

#[repr(C)]
pub(crate) struct Block {
    pub(super) grid: Dim3,
    pub(super) size: Dim3,
    pub(super) index: Dim3,
    pub(super) warp_size: u32,
    pub(super) next: u32,
    pub(super) dynamic_shared: *mut u8,
    pub(super) stop: unsafe extern "C" fn(*mut Block, *mut Stop),
    pub(super) nanoseconds: unsafe extern "C" fn() -> i64,
    pub(super) cooperative: bool,
    pub(super) thread: u32,
    /// A `Watch`, or null.
    pub(super) watch: *mut c_void,
    /// The `Yielder` of the fiber that is running, which is at the top of its stack.
    pub(super) yielder: *const c_void,
    // Kernels do not see the rest.
    pub(super) run: Run,
    pub(super) arguments: *const *mut c_void,
}

pub(super) type Run = unsafe extern "C" fn(*mut Block, *const *mut c_void);

#[repr(C)]
pub(crate) struct KernelEntry {
    pub(crate) run: Run,
    pub(super) name: *const c_char,
    pub(super) parameter_sizes: *const u32,
    pub(super) parameter_count: u32,
    pub(super) max_threads: u32,
}
