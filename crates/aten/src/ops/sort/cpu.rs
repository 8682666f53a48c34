//! sort and topk of contiguous rows. See Note [Sorting by keys].

use std::sync::OnceLock;

use super::{Order, Placed, radix};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::{GRAIN, borrow, parallel_chunks, vectorize};
use crate::{Element, Result};

/// A key and its index in the row.
type Entry = (u64, usize);

/// About this many elements of short rows share one buffer of entries.
const BATCH: usize = 1 << 10;

/// Fills each row of `values` and `indices` with the first elements of that row of `input`.
pub(super) fn sort_rows(
    op: Op,
    outputs: [&Array; 2],
    input: &Array,
    [length, k]: [usize; 2],
    order: Order,
    placed: Placed,
) -> Result<()> {
    dispatch!(op, input.dtype(), compute, T => {
        borrow(op, outputs, [input], |[values, indices], [input]| {
            let (bytes, indices) = (input.bytes(), indices.slice());
            match size_of::<T>() {
                1 => argsort::<u8>(op, indices, bytes, [length, k], order, placed),
                2 => argsort::<u16>(op, indices, bytes, [length, k], order, placed),
                4 => argsort::<u32>(op, indices, bytes, [length, k], order, placed),
                _ => argsort::<u64>(op, indices, bytes, [length, k], order, placed),
            }?;
            gather::<T>(values.slice(), input.slice(), indices, [length, k]);
            Ok(())
        })?
    })
}

fn gather<T: Element>(values: &mut [T], input: &[T], indices: &[i64], [length, k]: [usize; 2]) {
    parallel_chunks(values, BATCH, GRAIN / 2 / BATCH, |batch, values| {
        let (mut row, mut left) = (&input[batch * BATCH / k * length..], k - batch * BATCH % k);
        for (value, &index) in values.iter_mut().zip(&indices[batch * BATCH..]) {
            if left == 0 {
                (row, left) = (&row[length..], k);
            }
            (*value, left) = (row[index as usize], left - 1);
        }
    });
}

fn argsort<Bits: bytemuck::Pod + Into<u64> + Sync>(
    op: Op,
    indices: &mut [i64],
    input: &[u8],
    [length, k]: [usize; 2],
    order: Order,
    placed: Placed,
) -> Result<()> {
    let input: &[Bits] = bytemuck::cast_slice(input);
    let (rows, capacity) = (BATCH.div_ceil(length), length.min(2 * k + 64));
    if placed == Placed::All && 3 * k >= length {
        let mut all = op.reserve::<i64>(if k < length { input.len() } else { 0 })?;
        all.resize(all.capacity().min(input.len()), 0);
        let places = if k < length { &mut all[..] } else { &mut *indices };
        parallel_chunks(places, length, GRAIN / 16 / length, |row, places| {
            radix::argsort(places, &input[row * length..][..length], move |bits| {
                order.key(bits.into())
            });
        });
        indices
            .chunks_mut(k)
            .zip(all.chunks(length))
            .for_each(|(first, all)| first.copy_from_slice(&all[..k]));
        return Ok(());
    }
    let failure = OnceLock::new();
    parallel_chunks(indices, rows * k, GRAIN / 16 / (rows * length), |batch, indices| {
        let mut entries: Vec<Entry> = match op.reserve(capacity) {
            Ok(entries) => entries,
            Err(error) => return drop(failure.set(error)),
        };
        let input = input[batch * rows * length..].chunks_exact(length);
        for (indices, row) in indices.chunks_exact_mut(k).zip(input) {
            gather_candidates(&mut entries, row, [capacity, k], order);
            if entries.len() > k || placed == Placed::Last {
                keep_first(&mut entries, k);
            }
            if placed == Placed::All {
                entries.sort_unstable();
            }
            indices.iter_mut().zip(&entries).for_each(|(out, &(_, index))| *out = index as i64);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Sets `entries` to at most `capacity` of the row's, among which are the `k` least. Whenever it is
/// full it keeps the best `k`, and from then on skips what cannot beat those.
fn gather_candidates<Bits: Copy + Into<u64>>(
    entries: &mut Vec<Entry>,
    row: &[Bits],
    [capacity, k]: [usize; 2],
    order: Order,
) {
    const STRETCH: usize = 32;

    let mut bound = None;
    entries.clear();
    vectorize(
        #[inline(always)]
        || {
            let mut keys = [0; STRETCH];
            for (first, stretch) in (0..).step_by(STRETCH).zip(row.chunks(STRETCH)) {
                let (limit, mut any) = (bound.unwrap_or(0), bound.is_none());
                for (key, &bits) in keys.iter_mut().zip(stretch) {
                    *key = order.key(bits.into());
                    any |= *key < limit;
                }
                for (index, &key) in (first..).zip(&keys[..if any { stretch.len() } else { 0 }]) {
                    if bound.is_none_or(|bound| key < bound) {
                        if entries.len() == capacity {
                            bound = Some(keep_first(entries, k));
                        }
                        entries.push((key, index));
                    }
                }
            }
        },
    );
}

/// Keeps the `k` least entries, and returns the greatest key among them.
fn keep_first(entries: &mut Vec<Entry>, k: usize) -> u64 {
    let (_, &mut (key, _), _) = entries.select_nth_unstable(k - 1);
    entries.truncate(k);
    key
}
