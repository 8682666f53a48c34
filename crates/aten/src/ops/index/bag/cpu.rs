//! Reducing bags on the CPU.

use num_traits::{One, Zero};

use super::{BagMode, Inputs, Reduce};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{Op, bail, ensure};
use crate::cpu::lanes::{Float, add_scaled};
use crate::cpu::{self, GRAIN, parallel_chunks, vectorize};
use crate::{Element, Result, ScalarType};

/// `out` is new and has elements, and so has `winners`. The rows of the table are contiguous.
pub(super) fn reduce(
    op: Op,
    how: Reduce,
    out: &Array,
    winners: Option<&Array>,
    ([weight, indices, offsets], factors): Inputs<'_>,
) -> Result<()> {
    let none = op.empty(&[0], ScalarType::Long, out.device())?;
    let inputs = [Some(weight), Some(indices), Some(offsets), factors];
    let outputs = [out, winners.unwrap_or(&none)];
    cpu::borrow(op, outputs, inputs, |[out, winners], [table, indices, offsets, factors]| {
        let (width, stride) = (weight.row_length(), weight.strides()[0] as usize);
        let bags = Bags { how, indices: indices.slice(), offsets: offsets.slice(), width, stride };
        bags.check(op, weight.sizes()[0])?;
        dispatch!(op, weight.dtype(), floating, T => match how.mode {
            BagMode::Max => bags.choose::<T>(table.slice(), out.slice(), winners.slice()),
            _ => bags.add::<T>(table.slice(), factors.slice(), out.slice()),
        });
        Ok(())
    })?
}

/// Fills the two results of [`Describe`](super::Describe).
pub(super) fn describe(
    op: Op,
    how: Reduce,
    outputs: [&Array; 2],
    inputs: [&Array; 2],
) -> Result<()> {
    cpu::borrow(op, outputs, inputs, |[owners, sizes], [indices, offsets]| {
        let (owners, indices, offsets) =
            (owners.slice::<i64>(), indices.slice::<i64>(), offsets.slice::<i64>());
        let edge = |bag: usize| {
            offsets.get(bag).map_or(indices.len(), |&at| indices.len().min(at as usize))
        };
        owners.fill(0);
        for (bag, size) in sizes.slice::<i64>().iter_mut().enumerate() {
            let own = edge(bag)..edge(bag + 1).max(edge(bag));
            owners[own.clone()].fill(bag as i64);
            *size = indices[own].iter().filter(|&&index| Some(index) != how.padding).count() as i64;
        }
    })
}

struct Bags<'a> {
    how: Reduce,
    indices: &'a [i64],
    offsets: &'a [i64],
    /// The length of the table's rows, and the step from one to the next.
    width: usize,
    stride: usize,
}

impl Bags<'_> {
    fn check(&self, op: Op, rows: i64) -> Result<()> {
        let (first, count) = (self.offsets[0], self.indices.len() as i64);
        ensure!(op, first == 0, InvalidArgument, "the first offset must be 0, and is {first}");
        for (&start, &end) in self.offsets.iter().zip(&self.offsets[1..]) {
            let valid = start <= end && end <= count;
            ensure!(op, valid, Index, "a bag cannot go from {start} to {end} of {count} indices");
        }
        let end = self.offsets.get(self.how.bags as usize).map_or(count, |&end| end);
        match self.indices[..end as usize].iter().find(|index| !(0..rows).contains(index)) {
            Some(bad) => bail!(op, Index, "index {bad} is out of range for size {rows}"),
            None => Ok(()),
        }
    }

    /// The position and the value of each index in a bag.
    #[inline(always)]
    fn members(&self, bag: usize) -> impl Iterator<Item = (usize, usize)> {
        let end = self.offsets.get(bag + 1).map_or(self.indices.len(), |&end| end as usize);
        (self.offsets[bag] as usize..end)
            .filter(|&at| Some(self.indices[at]) != self.how.padding)
            .map(|at| (at, self.indices[at] as usize))
    }

    /// The bags that are worth a thread.
    fn grain(&self) -> usize {
        GRAIN / self.width / (self.indices.len() / self.offsets.len()).max(1)
    }

    fn add<T: Float>(&self, table: &[T], factors: &[T], out: &mut [T]) {
        parallel_chunks(out, self.width, self.grain(), |bag, out| {
            T::write_wide(out, |sums| {
                vectorize(
                    #[inline(always)]
                    || {
                        sums.fill(T::Wide::zero());
                        let mut count = 0_i64;
                        for (at, row) in self.members(bag) {
                            let factor = factors.get(at).map_or(T::Wide::one(), |f| f.widen());
                            add_scaled(sums, [factor], [&table[row * self.stride..]]);
                            count += 1;
                        }
                        if self.how.mode == BagMode::Mean && count > 1 {
                            sums.iter_mut().for_each(|sum| *sum = *sum / count.cast::<T::Wide>());
                        }
                    },
                );
            });
        });
    }

    fn choose<T: Float>(&self, table: &[T], out: &mut [T], winners: &mut [i64]) {
        let width = self.width;
        let mut rows = Vec::from_iter(out.chunks_mut(width).zip(winners.chunks_mut(width)));
        parallel_chunks(&mut rows, 1, self.grain(), |bag, own| {
            let (out, winners) = &mut own[0];
            out.fill(0_i64.cast());
            winners.fill(-1);
            for (_, row) in self.members(bag) {
                let values = &table[row * self.stride..];
                for ((best, winner), &value) in out.iter_mut().zip(winners.iter_mut()).zip(values) {
                    if *winner < 0 || value.widen() > best.widen() {
                        (*best, *winner) = (value, row as i64);
                    }
                }
            }
        });
    }
}
