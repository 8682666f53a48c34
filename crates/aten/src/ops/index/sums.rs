//! Adding to elements that are narrower than their sums.
//!
//! Note [Sums on the side]
//!
//! Adding straight to a 16-bit float would round at every step, and a GPU has no atomic addition
//! that touches only one or two bytes. So the terms for each element are first gathered in 32 bits
//! of scratch memory, and a last pass adds each sum to its element.
//!
//! If the terms are many, there is a sum for every element from the tensor's first to its last. If
//! they are few, each chunk that they reach takes a slot in a hash table, so that time and memory
//! follow the size of the update and not that of the tensor.
//!
//! A sum starts as minus zero, which changes no float that it is added to, and whose low 16 bits
//! change no integer. The last pass skips the sums that still have those bits.
//!
//! Note [Sums in any order]
//!
//! In deterministic mode a GPU uses the same table, with a cell of 64-bit words for each element. One
//! pass finds the greatest exponent among an element's terms. The next scales each term by that to an
//! integer, leaving room for all of them, and adds it. Integers give the same sum in any order. A
//! float64 has a second word for the bits that the first drops. An overwrite needs only one word, for
//! the last position that reaches the element.

use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::cpu::Chunks;
use super::selection::Plan;
use crate::array::Array;
use crate::base::op::Op;
use crate::cpu::lanes::{Float, read_as};
use crate::cpu::{GRAIN, Shared, parallel_for, vectorize};
use crate::{Element, Result, ScalarType};

/// The bits of a sum with no terms.
pub(super) const NO_SUM: u32 = (-0.0_f32).to_bits();
/// The key of a free slot. It is two of those, so one fill prepares both the keys and the sums.
pub(super) const NO_KEY: u64 = (NO_SUM as u64) << 32 | NO_SUM as u64;
/// Spreads keys over 64 bits, whose highest ones pick a slot: 2^64 over the golden ratio.
pub(super) const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// The sizes of the scratch memory. See Note [Sums on the side].
#[derive(Clone, Copy)]
pub(super) struct Table {
    /// The elements from the tensor's first to its last.
    pub(super) span: usize,
    /// The elements in a chunk.
    pub(super) width: usize,
    /// The slots, or 0 if every element has a sum. A key is the offset of a chunk in elements.
    pub(super) slots: usize,
}

impl Table {
    pub(super) fn new(plan: &Plan<'_>) -> Self {
        let size = plan.indexed.element_size();
        let (span, width) = (plan.indexed.byte_range().len() / size, plan.chunk / size);
        let slots = plan.walk.len().saturating_mul(2);
        // A key takes the room of two sums, and on a CPU the time of many more.
        let key = if plan.indexed.is_cpu() { 32 } else { 2 };
        let is_smaller = slots.saturating_mul(width + key) < span;
        Self { span, width, slots: if is_smaller { slots } else { 0 } }
    }

    pub(super) fn sums(self) -> usize {
        if self.slots == 0 { self.span } else { self.slots * self.width }
    }
}

/// The scratch memory on the CPU, for a tensor of 16-bit floats.
pub(super) struct Sums {
    table: Table,
    keys: Vec<AtomicU64>,
    /// Nothing else has this array, so it needs no lock.
    sums: Array,
    /// The tensor's first element, and whether every element of the span is one of its own.
    first: Shared,
    is_dense: bool,
}

impl Sums {
    pub(super) fn new(op: Op, plan: &Plan<'_>, first: Shared) -> Result<Self> {
        let table = Table::new(plan);
        let mut keys = op.reserve(table.slots)?;
        keys.resize_with(table.slots, || NO_KEY.into());
        let sums = op.full(
            &[table.sums() as i64],
            f32::from_bits(NO_SUM).into(),
            ScalarType::Float.into(),
        )?;
        Ok(Self { table, keys, sums, first, is_dense: plan.indexed.is_dense() })
    }

    fn sum(&self, at: usize) -> *mut f32 {
        self.sums.data_ptr().cast::<f32>().wrapping_add(at)
    }

    /// Adds `factor` times each plain chunk to the sums of its indexed one.
    ///
    /// # Safety
    ///
    /// The chunks are the plan's, and of `T`. No other thread adds to the same ones.
    pub(super) unsafe fn add<T: Float<Wide = f32>>(&self, chunks: Chunks<'_>, factor: f32) {
        let (Table { width, slots, .. }, first, sums) =
            (self.table, self.first.0.addr(), self.sum(0));
        let place = move |to: *mut u8| (to.addr() - first) / size_of::<T>();
        if (width, slots) == (1, 0) {
            // SAFETY: the caller's.
            return chunks.each(size_of::<T>(), |[to, from]| unsafe {
                *sums.add(place(to)) += factor * (*from.cast::<T>()).widen();
            });
        }
        chunks.each(0, |[to, from]| {
            let start = if slots == 0 { place(to) } else { self.find(place(to)) };
            // SAFETY: the caller's.
            let (sums, terms) = unsafe {
                (
                    slice::from_raw_parts_mut(sums.add(start), width),
                    slice::from_raw_parts(from.cast::<T>(), width),
                )
            };
            read_as(terms, |terms: &[T::Handy]| {
                vectorize(
                    #[inline(always)]
                    move || {
                        sums.iter_mut()
                            .zip(terms)
                            .for_each(|(sum, term)| *sum += factor * term.widen())
                    },
                );
            });
        });
    }

    /// Where the sums of the chunk at `offset` start. At least half of the slots stay free.
    fn find(&self, offset: usize) -> usize {
        let (Table { width, slots, .. }, key) = (self.table, offset as u64);
        let mut slot = ((u128::from(key.wrapping_mul(SPREAD)) * slots as u128) >> 64) as usize;
        while self.keys[slot]
            .compare_exchange(NO_KEY, key, Relaxed, Relaxed)
            .is_err_and(|taken| taken != key)
        {
            slot = (slot + 1) % slots;
        }
        slot * width
    }

    /// Adds each sum to its element.
    ///
    /// # Safety
    ///
    /// The tensor has elements of `T`, and is locked for writing.
    pub(super) unsafe fn finish<T: Float>(self) {
        let (this, Table { span, width, slots }) = (&self, self.table);
        let finish = |sums: Range<usize>, offset: usize| {
            let first = this.first.at(offset * size_of::<T>()).cast::<T>();
            // SAFETY: nothing writes the sums any more.
            let sums = unsafe { slice::from_raw_parts(this.sum(sums.start), sums.len()) };
            let (has_no_gaps, nothing) = (this.is_dense || slots > 0, std::hint::black_box(0));
            vectorize(
                #[inline(always)]
                move || {
                    // SAFETY: each sum that is looked at belongs to a different element of the tensor.
                    let add = |(at, sum): (usize, &f32)| unsafe {
                        let (old, new) = (
                            first.add(at).read(),
                            (first.add(at).read().cast::<f32>() + sum).cast::<T>(),
                        );
                        let [old, new] = [bytemuck::cast::<T, u16>(old), bytemuck::cast(new)];
                        // A loop that skips some 16-bit elements does not vectorise.
                        *first.add(at).cast::<u16>() =
                            if sum.to_bits() == NO_SUM { old | nothing } else { new };
                    };
                    match has_no_gaps {
                        true => sums.iter().enumerate().for_each(add),
                        false => sums
                            .iter()
                            .enumerate()
                            .filter(|(_, sum)| sum.to_bits() != NO_SUM)
                            .for_each(add),
                    }
                },
            );
        };
        if slots == 0 {
            return parallel_for(span, GRAIN, |range| finish(range.clone(), range.start));
        }
        parallel_for(slots, GRAIN / width, |slots| {
            for slot in slots {
                match this.keys[slot].load(Relaxed) {
                    NO_KEY => {}
                    key => finish(slot * width..(slot + 1) * width, key as usize),
                }
            }
        });
    }
}
