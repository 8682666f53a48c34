//! Sorting a whole row on the CPU. See Note [Sorting by keys].
//!
//! An entry is one word: the leading bits of how far its key is above the least, and then its index. Keys
//! that lie close together need few passes. Where bits were dropped, a last pass orders the ties.

use crate::cpu::{GRAIN, Shared, free_threads, parallel_chunks, vectorize, with_scratch};

/// The most bits of a digit, and the most passes.
const DIGIT: u32 = 11;
const PASSES: u32 = 3;
/// A shorter row is sorted by comparing its entries.
const SHORT: usize = 192;

/// Sets `order` to the indices of the row's keys, from the least.
pub(super) fn argsort<B: Copy + Sync>(
    order: &mut [i64],
    row: &[B],
    key: impl Fn(B) -> u64 + Sync + Copy,
) {
    let (len, entries) = (row.len(), bytemuck::cast_slice_mut::<_, u64>(order));
    let index_bits = usize::BITS - (len - 1).leading_zeros();
    let (bits, dropped) = vectorize(
        #[inline(always)]
        || {
            let (mut least, mut most) = (u64::MAX, 0);
            for (entry, &bits) in entries.iter_mut().zip(row) {
                *entry = key(bits);
                (least, most) = (least.min(*entry), most.max(*entry));
            }
            let needed = u64::BITS - (most - least).leading_zeros();
            let bits = needed.min(u64::BITS - index_bits).min(if len < SHORT {
                63
            } else {
                DIGIT * PASSES
            });
            for (index, entry) in entries.iter_mut().enumerate() {
                *entry = (*entry - least) >> (needed - bits) << index_bits | index as u64;
            }
            (bits, needed - bits)
        },
    );
    if len < SHORT {
        entries.sort_unstable();
    } else if bits > 0 {
        by_digits(entries, index_bits, bits);
    }
    let mask = (1 << index_bits) - 1;
    if dropped > 0 {
        let ties = entries
            .chunk_by_mut(|a, b| a >> index_bits == b >> index_bits)
            .filter(|ties| ties.len() > 1);
        ties.for_each(|ties| ties.sort_by_key(|entry| key(row[(entry & mask) as usize])));
    }
    entries.iter_mut().for_each(|entry| *entry &= mask);
}

/// A stable sort by so many bits from the `first`.
fn by_digits(entries: &mut [u64], first: u32, bits: u32) {
    let len = entries.len();
    // There should be more entries than digits.
    let passes = bits.div_ceil(DIGIT.min(len.ilog2()));
    let (digit, parts) = (
        bits.div_ceil(passes),
        if len < GRAIN { 1 } else { free_threads().min(len / (GRAIN / 2)) },
    );
    let (part, digits) = (len.div_ceil(parts), 1 << digit);
    with_scratch(len + parts * digits, |scratch: &mut [u64]| {
        let (spare, places) = scratch.split_at_mut(len);
        let (mut from, mut to) = (entries, spare);
        for shift in (0..passes).map(|pass| first + pass * digit) {
            let own = |at: usize| &from[len.min(at * part)..len.min((at + 1) * part)];
            let digit_of = move |entry: u64| entry.unbounded_shr(shift) as usize & (digits - 1);
            parallel_chunks(places, digits, 1, |at, counts| {
                counts.fill(0);
                own(at).iter().for_each(|&entry| counts[digit_of(entry)] += 1);
            });
            let mut next = 0;
            for value in 0..digits {
                for place in (0..parts).map(|at| at * digits + value) {
                    next += std::mem::replace(&mut places[place], next);
                }
            }
            let out = Shared(to.as_mut_ptr().cast());
            parallel_chunks(places, digits, 1, |at, places| {
                let out = out.at(0).cast::<u64>();
                for &entry in own(at) {
                    let place = &mut places[digit_of(entry)];
                    // SAFETY: the counts gave each entry a place of its own in `to`.
                    unsafe { *out.add(*place as usize) = entry };
                    *place += 1;
                }
            });
            (from, to) = (to, from);
        }
        if passes % 2 == 1 {
            to.copy_from_slice(from);
        }
    });
}
