//! Memory that a kernel needs for a moment.

use std::cell::RefCell;

use bytemuck::Pod;

/// A thread keeps no buffer that is larger.
const MOST_KEPT: usize = 16 << 20;

/// Lends `len` elements of any value, from the start of a cache line. Each thread keeps its memory,
/// since clearing new memory would take as long as a small op.
pub(crate) fn with_scratch<T: Pod, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    const LINE: usize = 64;
    thread_local! {
        /// One for each depth of nesting, with the outermost last.
        static BUFFERS: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
    }
    // An op may be called while its thread ends.
    let mut words =
        BUFFERS.try_with(|kept| kept.borrow_mut().pop()).ok().flatten().unwrap_or_default();
    let bytes = len * size_of::<T>();
    if words.len() * size_of::<u64>() < bytes + LINE {
        words = vec![0; (bytes + LINE).div_ceil(size_of::<u64>())];
    }
    let start = words.as_ptr().addr().wrapping_neg() % LINE;
    let result = work(bytemuck::cast_slice_mut(
        &mut bytemuck::cast_slice_mut::<_, u8>(&mut words)[start..][..bytes],
    ));
    if bytes <= MOST_KEPT {
        _ = BUFFERS.try_with(|kept| kept.borrow_mut().push(words));
    }
    result
}
