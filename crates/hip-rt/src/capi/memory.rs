//! Allocating and freeing.

use super::{Address, Status, call, pointer::Out};
use crate::{error::Result, raw::Core};

/// Rows from `hipMallocPitch` start at multiples of this.
const ROW_ALIGNMENT: usize = 256;

pub(super) fn pitch_for(width: usize) -> usize {
    width.checked_next_multiple_of(ROW_ALIGNMENT).unwrap_or(usize::MAX)
}

/// Stores a new allocation, or null if that fails.
pub(super) fn allocate(
    pointer: &Out<Address>,
    make: impl FnOnce(&Core) -> Result<Address>,
) -> Status {
    pointer.offer(0);
    call(|hip| pointer.fill(|| make(hip)))
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc(pointer: Out<Address>, bytes: usize) -> Status {
    allocate(&pointer, |hip| hip.malloc(bytes))
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocPitch(
    pointer: Out<Address>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
) -> Status {
    allocate(&pointer, |hip| {
        let row = pitch_for(width);
        pitch.fill(|| Ok(row))?;
        hip.malloc(row.saturating_mul(height))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipFree(address: Address) -> Status {
    // SAFETY: HIP forbids the caller to use the memory afterwards.
    call(|hip| unsafe { hip.free(address) })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetInfo(free: Out<usize>, total: Out<usize>) -> Status {
    call(|hip| {
        let bytes = hip.memory_info()?;
        free.offer(bytes.0);
        total.offer(bytes.1);
        Ok(())
    })
}
