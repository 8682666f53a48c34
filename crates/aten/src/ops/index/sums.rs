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

use std::cell::UnsafeCell;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::selection::Plan;
use crate::base::op::Op;
use crate::cpu::lanes::Float;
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
        // A key takes the room of two sums.
        let is_smaller = slots.saturating_mul(width + 2) < span;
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
    sums: Vec<UnsafeCell<f32>>,
    /// The tensor's first element.
    first: Shared,
}

// SAFETY: the sums are written only by `add`, whose callers keep to chunks of their own.
unsafe impl Sync for Sums {}

impl Sums {
    pub(super) fn new(op: Op, table: Table, first: Shared) -> Result<Self> {
        let (mut keys, mut sums) = (op.reserve(table.slots)?, op.reserve(table.sums())?);
        keys.resize_with(table.slots, || NO_KEY.into());
        sums.resize_with(table.sums(), || f32::from_bits(NO_SUM).into());
        Ok(Self { table, keys, sums, first })
    }

    /// For each `[to, from]`, adds `factor` times the chunk at `from` to the sums of that at `to`.
    ///
    /// # Safety
    ///
    /// Both are chunks of `T`, and `to` is one of the plan's that no other thread adds to.
    pub(super) unsafe fn add<T: Float<Wide = f32>>(
        &self,
        pairs: impl Iterator<Item = [*mut u8; 2]>,
        factor: f32,
    ) {
        let (Table { width, slots, .. }, first, sums) =
            (self.table, self.first.0.addr(), &self.sums[..]);
        let place = move |to: *mut u8| (to.addr() - first) / size_of::<T>();
        // SAFETY: the caller's.
        let add = move |sum: &UnsafeCell<f32>, term: f32| unsafe { *sum.get() += factor * term };
        if (width, slots) == (1, 0) {
            return pairs.for_each(|[to, from]| {
                // SAFETY: the caller's.
                add(&sums[place(to)], unsafe { *from.cast::<T>() }.widen())
            });
        }
        for [to, from] in pairs {
            let start = if slots == 0 { place(to) } else { self.find(place(to)) };
            // SAFETY: the caller's.
            let (sums, terms) = (&sums[start..][..width], unsafe {
                slice::from_raw_parts(from.cast::<T>(), width)
            });
            // Only a whole run of float16 is widened by the processor's own instruction.
            if T::DTYPE == ScalarType::Half && width >= 64 {
                T::read_wide(terms, |terms| {
                    vectorize(
                        #[inline(always)]
                        move || sums.iter().zip(terms).for_each(|(sum, &term)| add(sum, term)),
                    );
                });
            } else {
                vectorize(
                    #[inline(always)]
                    move || sums.iter().zip(terms).for_each(|(sum, &term)| add(sum, term.widen())),
                );
            }
        }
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
    pub(super) unsafe fn finish<T: Element>(self) {
        const BLOCK: usize = 64;
        let (this, Table { span, width, slots }) = (&self, self.table);
        let finish = |sums: Range<usize>, offset: usize| {
            let (first, sums) =
                (this.first.at(offset * size_of::<T>()).cast::<T>(), &this.sums[sums]);
            vectorize(
                #[inline(always)]
                move || {
                    for (block, sums) in sums.chunks(BLOCK).enumerate() {
                        // SAFETY: nothing writes the sums any more.
                        let (first, sum) = (first.wrapping_add(block * BLOCK), |i: usize| unsafe {
                            *sums[i].get()
                        });
                        let has_terms = |i: &usize| sum(*i).to_bits() != NO_SUM;
                        // SAFETY: each sum that has terms belongs to a different element of the tensor.
                        let add = |i| unsafe {
                            *first.add(i) = (first.add(i).read().cast::<f32>() + sum(i)).cast()
                        };
                        // A loop that skips some 16-bit elements does not vectorise.
                        match (0..sums.len()).filter(has_terms).count() {
                            0 => {}
                            all if all == sums.len() => (0..all).for_each(add),
                            _ => (0..sums.len()).filter(has_terms).for_each(add),
                        }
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
