//! Pairing up the terms of a product of bfloat16. See Note [Pairs].

use super::{GRAIN, Locks, Shared, parallel_for, vectorize};
use crate::array::{Array, Walk};
use crate::base::op::Op;
use crate::base::shape::{self, Dims};
use crate::{Result, ScalarType};

/// The pairs along `dim` as a view, if they lie side by side.
pub(crate) fn view(op: Op, array: &Array, dim: usize) -> Option<Array> {
    let [mut sizes, mut strides] = [array.sizes(), array.strides()].map(Dims::from_slice);
    let is_even = |other: usize| other == dim || sizes[other] == 1 || strides[other] % 2 == 0;
    let offset = array.storage_offset();
    if strides[dim] != 1 || sizes[dim] % 2 != 0 || offset % 2 != 0 || !(0..sizes.len()).all(is_even)
    {
        return None;
    }
    strides.iter_mut().for_each(|stride| *stride /= 2);
    (sizes[dim], strides[dim]) = (sizes[dim] / 2, 1);
    op.reinterpret(array, ScalarType::Float, (sizes, strides, offset / 2)).ok()
}

/// Each two entries of `dim` as one, in an array that has elements. A last one alone is paired with zero.
pub(crate) fn pair_up(op: Op, array: &Array, dim: usize) -> Result<Array> {
    if let Some(view) = view(op, array, dim) {
        return Ok(view);
    }
    let (size, order) = (array.sizes()[dim], shape::by_stride(array.strides()));
    let firsts = array.part(dim, 0, (size + 1) / 2, 2);
    let (mut strides, mut next) = (Dims::from_slice(array.strides()), 1);
    for &dim in &order {
        (strides[dim], next) = (next, next * firsts.sizes()[dim]);
    }
    let out = op.empty(&[next], ScalarType::Float, array.device())?;
    let out = out.restride(firsts.sizes().into(), strides, 0);
    let locks = Locks::new(op, &[&out], &[Some(array)])?;
    // Where the partner is, and which of its bits are kept.
    let parts =
        [(0, size / 2, array.strides()[dim] as usize * 2, u32::MAX), (size / 2, size % 2, 0, 0)];
    for (start, count, partner, kept) in parts.into_iter().filter(|part| part.1 > 0) {
        let [to, from] = [&out, &firsts].map(|side| side.part(dim, start, count, 1));
        let walk = Walk::over(to.sizes(), order.clone(), [(to.strides(), 4), (from.strides(), 2)]);
        let (to, from, steps) =
            (Shared(locks.first(&to)), Shared(locks.first(&from)), walk.inner().steps);
        parallel_for(walk.len(), GRAIN, |positions| {
            walk.for_each_run(positions, |offsets, len| {
                let (to, from) = (to.at(offsets[0]), from.at(offsets[1]));
                vectorize(
                    #[inline(always)]
                    // SAFETY: the runs lie inside the locked arrays, and threads write to distinct pairs.
                    move || unsafe {
                        match (steps, partner) {
                            ([4, 2], _) => join([to, from], [4, 2], partner, kept, len),
                            ([4, 4], 2) => to.copy_from_nonoverlapping(from, 4 * len),
                            _ => join([to, from], steps, partner, kept, len),
                        }
                    },
                );
            });
        });
    }
    drop(locks);
    Ok(out)
}

#[inline(always)]
unsafe fn join([to, from]: [*mut u8; 2], steps: [usize; 2], partner: usize, kept: u32, len: usize) {
    for i in 0..len {
        // SAFETY: the caller vouches for the runs, and for the partners.
        unsafe {
            let half = |further: usize| u32::from(*from.add(i * steps[1] + further).cast::<u16>());
            *to.add(i * steps[0]).cast() = half(0) | (half(partner) & kept) << 16;
        }
    }
}
