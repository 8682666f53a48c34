//! The functions and constants that NCCL 2.14 and later share with RCCL.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use aten::cuda::hip_rt::Collectives;
use aten::{Result, ScalarType, cuda};

use crate::base::failure;
use crate::engine::ReduceOp;

pub(super) type Status = c_int;
pub(super) const SUCCESS: Status = 0;
pub(super) const IN_PROGRESS: Status = 7;

/// `ncclComm_t`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Comm(pub(super) *mut c_void);

// SAFETY: any thread may use a communicator, one at a time.
unsafe impl Send for Comm {}

/// `ncclUniqueId`, which has the address that a group's ranks meet at.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct UniqueId(pub(crate) [u8; Self::LEN]);

impl UniqueId {
    pub(crate) const LEN: usize = 128;
}

/// `ncclConfig_t` as version 2.14 has it. Later ones give the fields that they have added their defaults.
#[repr(C)]
pub(super) struct Config {
    size: usize,
    magic: c_uint,
    version: c_uint,
    blocking: c_int,
}

impl Config {
    /// Only such a communicator may be aborted while one of its calls is unfinished.
    pub(super) const NOT_BLOCKING: Self =
        Self { size: size_of::<Self>(), magic: 0xcafe_beef, version: 21400, blocking: 0 };
}

macro_rules! functions {
    ($($field:ident = $name:ident($($type:ty),*) -> $result:ty;)+) => {
        pub(super) struct Api {
            $(pub(super) $field: unsafe extern "C" fn($($type),*) -> $result,)+
        }

        impl Api {
            pub(super) fn load() -> Result<Self> {
                let library = Collectives::of(cuda::runtime()?.backend());
                let library = library.map_err(|error| failure(error.message()))?;
                // SAFETY: these are the types that nccl.h and rccl.h give.
                Ok(unsafe { Self { $($field: library.function(stringify!($name))?,)+ } })
            }
        }
    };
}

type Stream = *mut c_void;

functions! {
    unique_id = ncclGetUniqueId(*mut UniqueId) -> Status;
    init_rank = ncclCommInitRankConfig(*mut Comm, c_int, UniqueId, c_int, *mut Config) -> Status;
    state = ncclCommGetAsyncError(Comm, *mut Status) -> Status;
    finalize = ncclCommFinalize(Comm) -> Status;
    destroy = ncclCommDestroy(Comm) -> Status;
    abort = ncclCommAbort(Comm) -> Status;
    error_string = ncclGetErrorString(Status) -> *const c_char;
    last_error = ncclGetLastError(Comm) -> *const c_char;
    all_reduce = ncclAllReduce(*const u8, *mut u8, usize, c_int, c_int, Comm, Stream) -> Status;
    reduce = ncclReduce(*const u8, *mut u8, usize, c_int, c_int, c_int, Comm, Stream) -> Status;
    reduce_scatter = ncclReduceScatter(*const u8, *mut u8, usize, c_int, c_int, Comm, Stream) -> Status;
    broadcast = ncclBroadcast(*const u8, *mut u8, usize, c_int, c_int, Comm, Stream) -> Status;
    all_gather = ncclAllGather(*const u8, *mut u8, usize, c_int, Comm, Stream) -> Status;
    send = ncclSend(*const u8, usize, c_int, c_int, Comm, Stream) -> Status;
    recv = ncclRecv(*mut u8, usize, c_int, c_int, Comm, Stream) -> Status;
    group_start = ncclGroupStart() -> Status;
    group_end = ncclGroupEnd() -> Status;
}

impl Api {
    /// Whether a call that returned `status` has finished.
    pub(super) fn check(&self, status: Status) -> Result<bool> {
        if let SUCCESS | IN_PROGRESS = status {
            return Ok(status == SUCCESS);
        }
        // SAFETY: both give static text, and the second takes no notice of its argument.
        let [kind, detail] = unsafe {
            [(self.error_string)(status), (self.last_error)(Comm(ptr::null_mut()))]
                .map(|text| CStr::from_ptr(text).to_string_lossy())
        };
        let colon = if detail.is_empty() { "" } else { ": " };
        Err(failure(format_args!("NCCL failed with \"{kind}\"{colon}{}", detail.trim_end())))
    }

    /// Whether the communicator's last call has finished, or the error that it has met since.
    ///
    /// # Safety
    ///
    /// It is live, and no other thread is using it.
    pub(super) unsafe fn poll(&self, comm: Comm) -> Result<bool> {
        let mut state = SUCCESS;
        // SAFETY: the caller's promise.
        self.check(unsafe { (self.state)(comm, &raw mut state) })?;
        self.check(state)
    }
}

/// `ncclUint8`, in which all that is only moved travels.
pub(super) const BYTES: c_int = 1;

/// `ncclDataType_t`. The two vendors disagree on the 8-bit floats.
pub(super) fn data_type(dtype: ScalarType) -> Option<c_int> {
    use ScalarType::*;
    let known = [Char, Byte, Int, UInt32, Long, UInt64, Half, Float, Double, BFloat16];
    known.iter().position(|&known| known == dtype).map(|code| code as c_int)
}

/// `ncclRedOp_t`.
pub(super) fn operation(op: ReduceOp) -> c_int {
    match op {
        ReduceOp::Sum => 0,
        ReduceOp::Product => 1,
        ReduceOp::Max => 2,
        ReduceOp::Min => 3,
        ReduceOp::Avg => 4,
    }
}
