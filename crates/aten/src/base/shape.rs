//! Arithmetic on sizes and strides.

use smallvec::{SmallVec, smallvec};

use crate::base::op::{Op, bail, ensure};
use crate::{MemoryFormat, Result};

/// The most dimensions that a tensor can have.
pub const MAX_RANK: usize = 16;

/// Sizes or strides. Up to five need no allocation.
pub(crate) type Dims = SmallVec<[i64; 5]>;

/// Dimensions in some order, innermost first.
pub(crate) type Order = SmallVec<[usize; 6]>;

/// Checks that `sizes` can be a tensor's, and returns the number of elements.
///
/// The product must fit even with the zeros left out, so that no stride overflows.
#[inline]
pub(crate) fn checked_numel(op: Op, sizes: &[i64]) -> Result<i64> {
    ensure!(op, sizes.len() <= MAX_RANK, Shape, "rank {} is more than {MAX_RANK}", sizes.len());
    let mut product = 1_i64;
    for &size in sizes {
        ensure!(op, size >= 0, Shape, "sizes {sizes:?} include a negative one");
        match product.checked_mul(size.max(1)) {
            Some(next) => product = next,
            None => bail!(op, Shape, "the number of elements of sizes {sizes:?} overflows"),
        }
    }
    Ok(if sizes.contains(&0) { 0 } else { product })
}

/// How many elements a storage needs to hold a view, or `None` if no tensor can have that layout:
/// a number is negative, or the sizes do not pass [`checked_numel`].
#[inline]
pub(crate) fn extent(sizes: &[i64], strides: &[i64], offset: i64) -> Option<u64> {
    let (mut signs, mut product, mut empty) = (offset, 1_i64, false);
    let mut end = (offset as u64).saturating_add(1);
    for (&size, &stride) in sizes.iter().zip(strides) {
        signs |= size | stride;
        empty |= size == 0;
        product = product.checked_mul(size.max(1))?;
        end = end.saturating_add((size.max(1) as u64 - 1).saturating_mul(stride as u64));
    }
    (signs >= 0 && sizes.len() == strides.len()).then_some(if empty { 0 } else { end })
}

/// The first `N` sizes or strides, as indices.
pub(crate) fn dims<const N: usize>(dims: &[i64]) -> [usize; N] {
    std::array::from_fn(|dim| dims[dim] as usize)
}

/// The strides that pack `sizes` with the dimensions in `order`, innermost first.
#[inline]
pub(crate) fn packed_strides(sizes: &[i64], order: impl IntoIterator<Item = usize>) -> Dims {
    let mut strides = Dims::from_slice(sizes);
    let mut next = 1;
    for dim in order {
        strides[dim] = next;
        next *= sizes[dim];
    }
    strides
}

/// Row-major strides.
#[inline]
pub(crate) fn contiguous_strides(sizes: &[i64]) -> Dims {
    let mut strides = Dims::from_slice(sizes);
    let mut next = 1;
    for stride in strides.iter_mut().rev() {
        next *= std::mem::replace(stride, next).max(1);
    }
    strides
}

/// The dimensions of a channels-last format, innermost first, if tensors of `rank` can have it.
pub(crate) fn channels_last_order(format: MemoryFormat, rank: usize) -> Option<&'static [usize]> {
    match (format, rank) {
        (MemoryFormat::ChannelsLast, 4) => Some(&[1, 3, 2, 0]),
        (MemoryFormat::ChannelsLast3d, 5) => Some(&[1, 4, 3, 2, 0]),
        _ => None,
    }
}

/// Whether the strides grow in the order of a channels-last `format`, with or without gaps. Where
/// sizes of 1 leave that open, they do not.
pub(crate) fn resembles(sizes: &[i64], strides: &[i64], format: MemoryFormat) -> bool {
    let Some(order) = channels_last_order(format, sizes.len()) else { return false };
    let mut extent = strides[1];
    extent != 0
        && order.iter().all(|&dim| {
            let fits =
                sizes[dim] != 0 && strides[dim] >= extent && (dim, extent) != (0, strides[1]);
            extent = strides[dim].saturating_mul(sizes[dim]);
            fits
        })
}

/// The strides of a new tensor in `format`.
#[inline]
pub(crate) fn strides_in(op: Op, sizes: &[i64], format: MemoryFormat) -> Result<Dims> {
    if format == MemoryFormat::Contiguous {
        return Ok(contiguous_strides(sizes));
    }
    match channels_last_order(format, sizes.len()) {
        Some(order) => Ok(packed_strides(sizes, order.iter().copied())),
        None => bail!(op, InvalidArgument, "sizes {sizes:?} cannot take the format {format}"),
    }
}

/// Whether the elements are packed with the dimensions in `order`, innermost first.
#[inline]
pub(crate) fn is_packed(
    sizes: &[i64],
    strides: &[i64],
    order: impl IntoIterator<Item = usize>,
) -> bool {
    let mut next = 1;
    order.into_iter().all(|dim| {
        let fits = sizes[dim] == 1 || strides[dim] == next;
        next *= sizes[dim];
        fits
    })
}

/// Whether each dimension steps over all the inner ones, so that no two elements coincide.
pub(crate) fn has_distinct_elements(sizes: &[i64], strides: &[i64]) -> bool {
    let mut extent = 1;
    by_stride(strides).into_iter().filter(|&dim| sizes[dim] > 1).all(|dim| {
        let clear = strides[dim] >= extent;
        extent += (sizes[dim] - 1) * strides[dim];
        clear
    })
}

/// The dimensions by increasing stride.
pub(crate) fn by_stride(strides: &[i64]) -> Order {
    let mut order: Order = (0..strides.len()).rev().collect();
    order.sort_by_key(|&dim| strides[dim]);
    order
}

/// ATen's order of iteration over `sizes`, innermost first, which is also the layout of the result.
///
/// The first operand whose strides tell two dimensions apart decides between them; a stride of 0
/// tells nothing. That is not a total order, so the result depends on this very insertion sort.
pub(crate) fn iteration_order(sizes: &[i64], operands: &[impl AsRef<[i64]>]) -> Order {
    let is_outer = |a: usize, b: usize| {
        operands.iter().map(AsRef::as_ref).find_map(|strides| match (strides[a], strides[b]) {
            (0, _) | (_, 0) => None,
            (x, y) if x != y => Some(x > y),
            _ => (sizes[a] > sizes[b]).then_some(true),
        })
    };
    let mut order: Order = (0..sizes.len()).rev().collect();
    for start in 1..order.len() {
        let mut moving = start;
        for other in (0..start).rev() {
            match is_outer(order[other], order[moving]) {
                Some(true) => {
                    order.swap(other, moving);
                    moving = other;
                }
                Some(false) => break,
                None => {}
            }
        }
    }
    order
}

/// The sizes that `a` and `b` both broadcast to.
pub(crate) fn broadcast(op: Op, a: &[i64], b: &[i64]) -> Result<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut sizes = Dims::from_slice(long);
    for (size, &other) in sizes.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        }
        ensure!(op, other == 1 || other == *size, Shape, "sizes {a:?} and {b:?} do not broadcast");
    }
    Ok(sizes)
}

/// Whether `sizes` broadcast to exactly `target`.
pub(crate) fn broadcasts_to(sizes: &[i64], target: &[i64]) -> bool {
    sizes.len() <= target.len()
        && sizes.iter().rev().zip(target.iter().rev()).all(|(&from, &to)| from == 1 || from == to)
}

/// The strides with which a tensor reads as one of `target`, which its sizes broadcast to.
pub(crate) fn broadcast_strides(sizes: &[i64], strides: &[i64], target: &[i64]) -> Dims {
    let mut result: Dims = smallvec![0; target.len()];
    let lead = target.len() - sizes.len();
    for (dim, (&size, &stride)) in sizes.iter().zip(strides).enumerate() {
        if size == target[lead + dim] {
            result[lead + dim] = stride;
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extent_of_a_layout_never_wraps() {
        assert_eq!(extent(&[2, 3], &[10, 2], 5), Some(20));
        assert_eq!(extent(&[], &[], 0), Some(1));
        assert_eq!(extent(&[0, 9], &[1, i64::MAX], 7), Some(0));
        assert_eq!(extent(&[5], &[1 << 62], 0), Some(u64::MAX));
        assert_eq!(extent(&[1 << 32, 1 << 32], &[0, 0], 0), None);
        assert_eq!(extent(&[2], &[1, 1], 0), None);
        for (size, stride, offset) in [(-1, 1, 0), (1, -1, 0), (1, 1, -1)] {
            assert_eq!(extent(&[size], &[stride], offset), None);
        }
    }
}
