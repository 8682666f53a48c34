//! Reading and writing a selection on the CPU.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::selection::{Combination, Direction, Lookup, Plan};
use super::sums::Sums;
use crate::array::{Axis, Walk};
use crate::base::dispatch::dispatch;
use crate::base::op::{Op, bail};
use crate::base::shape;
use crate::cpu::{GRAIN, Locks, Shared, free_threads, parallel_for, pieces, vectorize};
use crate::{Result, ScalarType};

/// The most chunks that are moved in one call.
const BATCH: usize = 256;
/// Threads share out the destinations of chunks that have at least so many bytes.
const WIDE: usize = 128;

/// Some chunks: evenly spaced ones of the plain tensor, and those of the indexed one that they go with.
#[derive(Clone, Copy)]
pub(super) struct Chunks<'a> {
    /// The first addresses `[indexed, plain]`, and the steps to the next, before any index counts.
    firsts: [*mut u8; 2],
    steps: [usize; 2],
    /// None is negative.
    indices: &'a [i64],
    /// The bytes that each unit of an index moves on.
    stride: usize,
}

impl Chunks<'_> {
    /// Visits the addresses `[indexed, plain]` of each. `size` is that of a chunk, if it is a constant.
    #[inline(always)]
    pub(super) fn each(self, size: usize, mut visit: impl FnMut([*mut u8; 2])) {
        let Self { firsts: [mut indexed, mut plain], steps, indices, stride } = self;
        // Along a packed row, an address is one instruction's operand.
        if size > 0 && stride == size && steps[0] == 0 {
            for &index in indices {
                visit([indexed.wrapping_add(index as usize * size), plain]);
                plain = plain.wrapping_add(steps[1]);
            }
            return;
        }
        for &index in indices {
            visit([indexed.wrapping_add(index as usize * stride), plain]);
            (indexed, plain) = (indexed.wrapping_add(steps[0]), plain.wrapping_add(steps[1]));
        }
    }
}

/// Copies or adds each chunk of some bytes in turn.
///
/// The chunks must be aligned, must not overlap, and the side that is written must be the caller's.
type Mover = unsafe fn(Chunks<'_>, usize);

pub(super) fn run(op: Op, plan: &Plan<'_>) -> Result<()> {
    let Plan { direction, plain, indexed, lookups, chunk, .. } = *plan;
    let reads = direction == Direction::Read;
    let (target, source) = if reads { (plain, indexed) } else { (indexed, plain) };
    let inputs = lookups.iter().map(|lookup| &lookup.index).chain([source]).map(Some);
    let locks = Locks::new(op, &[target], &inputs.collect::<SmallVec<[_; 4]>>())?;
    let indices: SmallVec<[_; 2]> = lookups.iter().map(|l| Shared(locks.first(&l.index))).collect();
    let mut has_negatives = false;
    for (lookup, &first) in lookups.iter().zip(&indices) {
        has_negatives |= check_range(op, lookup, first, plan.wraps)?;
    }

    let (dtype, plain, indexed) =
        (plain.dtype(), Shared(locks.first(plain)), Shared(locks.first(indexed)));
    let ends = Ends { plan, plain, indexed, indices: &indices, has_negatives };
    let mover = match direction {
        Direction::Add(factor) if dtype.is_reduced_floating_point() => {
            let sums = Sums::new(op, plan, indexed)?;
            return dispatch!(op, dtype, [Half, BFloat16], T => {
                // SAFETY: the chunks are of this dtype, and no two threads write to one.
                ends.for_each(&|chunks| unsafe { sums.add::<T>(chunks, factor) });
                // SAFETY: the tensor is still locked.
                unsafe { sums.finish::<T>() };
                Ok(())
            });
        }
        Direction::Add(_) => adder(dtype).ok_or_else(|| op.unsupported(dtype))?,
        Direction::Combine(how) => combiner(how, dtype).ok_or_else(|| op.unsupported(dtype))?,
        Direction::Read => copier::<true>(chunk),
        Direction::Write => copier::<false>(chunk),
    };
    // SAFETY: the chunks lie inside the locked tensors, which do not overlap, and no two threads
    // write to one.
    ends.for_each(&|chunks| unsafe { mover(chunks, chunk) });
    Ok(())
}

/// The first elements of a plan's locked tensors, whose indices are in range.
struct Ends<'a> {
    plan: &'a Plan<'a>,
    plain: Shared,
    indexed: Shared,
    indices: &'a [Shared],
    has_negatives: bool,
}

type Visitor<'a> = dyn Fn(Chunks<'_>) + Sync + 'a;

impl Ends<'_> {
    /// Visits some positions of a walk that starts at `origin`.
    fn visit(
        &self,
        walk: &Walk<3>,
        origin: [usize; 3],
        positions: Range<usize>,
        visitor: &dyn Fn(Chunks<'_>),
    ) {
        let Self { plan, plain, indexed, indices, has_negatives } = *self;
        let (size, steps, mut offsets) =
            (plan.plain.element_size() as i64, walk.inner().steps, [0; BATCH]);
        walk.for_each_run(positions, |starts, len| {
            for start in (0..len).step_by(BATCH) {
                let at = [0, 1, 2].map(|side| origin[side] + starts[side] + start * steps[side]);
                let (firsts, len) = ([indexed.at(at[1]), plain.at(at[0])], BATCH.min(len - start));
                let visit = |indices: &[i64], stride: i64| {
                    visitor(Chunks {
                        firsts,
                        steps: [steps[1], steps[0]],
                        indices,
                        stride: stride as usize,
                    });
                };
                // SAFETY: the walk stays inside each index tensor, which is locked.
                let with_indices = |first: &Shared, work: &mut dyn FnMut(&[i64])| unsafe {
                    with_packed(first.at(at[2]), steps[2], len, work);
                };
                if let ([lookup], [first], false) = (plan.lookups, indices, has_negatives) {
                    with_indices(first, &mut |indices| visit(indices, lookup.stride * size));
                    continue;
                }
                // Several indices, or negative ones, add up to one, which counts bytes.
                offsets[..len].fill(0);
                for (lookup, first) in plan.lookups.iter().zip(indices) {
                    let (end, stride) = (lookup.size, lookup.stride * size);
                    with_indices(first, &mut |indices| {
                        for (sum, &index) in offsets.iter_mut().zip(indices) {
                            *sum += (index + (index >> 63 & end)) * stride;
                        }
                    });
                }
                visit(&offsets[..len], 1);
            }
        });
    }

    /// Visits every chunk. All those that write to one place are visited by one thread, in order.
    fn for_each(&self, visitor: &Visitor<'_>) {
        let Plan { chunk, ref walk, direction, .. } = *self.plan;
        let (steps, grain) = (walk.inner().steps, GRAIN / (3 + chunk / 8));
        let visit =
            |walk: &Walk<3>, origin, positions| self.visit(walk, origin, positions, visitor);
        if direction == Direction::Read {
            return parallel_for(walk.len(), grain, |positions| visit(walk, [0; 3], positions));
        }
        // Indices may repeat, so threads share only an axis that they do not move along. That also
        // keeps the writes to each element in order.
        let free = walk.axes().iter().enumerate().filter(|(_, axis)| axis.steps[1] != 0);
        let Some((shared, axis)) = free.max_by_key(|(_, axis)| axis.size) else {
            // Each thread looks at every index, and takes the chunks whose destination is its own.
            let parts =
                if chunk < WIDE { 1 } else { free_threads().min(walk.len() / grain.max(1)) };
            if parts < 2 {
                return visit(walk, [0; 3], 0..walk.len());
            }
            let share = self.plan.indexed.byte_range().len().div_ceil(parts);
            return parallel_for(parts, 1, |own| {
                let own = self.indexed.at(own.start * share)..self.indexed.at(own.end * share);
                self.visit(walk, [0; 3], 0..walk.len(), &|chunks| {
                    chunks.each(0, |firsts| {
                        if own.contains(&firsts[0]) {
                            visitor(Chunks { firsts, indices: &[0], ..chunks });
                        }
                    });
                });
            });
        };
        // Each piece of the innermost axis is one more pass over the others.
        let least = if shared == 0 { (256 / steps[1]).max(axis.size / free_threads()) } else { 0 };
        parallel_for(axis.size, (grain / (walk.len() / axis.size)).max(least), |range| {
            let part =
                Walk::new(walk.axes().iter().enumerate().map(|(i, &other)| match i == shared {
                    true => Axis { size: range.len(), ..other },
                    false => other,
                }));
            visit(&part, axis.steps.map(|step| step * range.start), 0..part.len());
        });
    }
}

/// Lends at most [`BATCH`] indices as a slice. Vectors would gather them more slowly than this does.
///
/// # Safety
///
/// There are `len` of them, `step` bytes apart, and nothing writes to them meanwhile.
#[inline]
unsafe fn with_packed(first: *const u8, step: usize, len: usize, work: impl FnOnce(&[i64])) {
    let mut packed = [MaybeUninit::<i64>::uninit(); BATCH];
    // SAFETY: the caller's, and what is lent has been written.
    unsafe {
        if step == size_of::<i64>() {
            return work(slice::from_raw_parts(first.cast(), len));
        }
        for (i, index) in packed[..len].iter_mut().enumerate() {
            index.write(*first.add(i * step).cast());
        }
        work(slice::from_raw_parts(packed.as_ptr().cast(), len));
    }
}

/// Checks every index before anything is written, and tells whether any is negative. `first` is that of the locked
/// index tensor.
fn check_range(op: Op, lookup: &Lookup, first: Shared, wraps: bool) -> Result<bool> {
    let Lookup { ref index, size, .. } = *lookup;
    let valid = if wraps { -size..size } else { 0..size };
    let order = shape::by_stride(index.strides()).into_iter().filter(|&d| index.strides()[d] != 0);
    let walk = Walk::over(index.sizes(), order, [(index.strides(), 8)]);
    let (step, least_bad) = (walk.inner().steps[0], Mutex::new(None));
    let has_negatives = AtomicBool::new(false);
    parallel_for(walk.len(), GRAIN, |positions| {
        walk.for_each_run(positions, |[offset], len| {
            let check = |run: &[i64]| {
                // The sign bit is set by an index that is negative or too large.
                let signs = vectorize(
                    #[inline(always)]
                    move || {
                        run.iter()
                            .fold(0, |all, index| all | index | (size - 1).wrapping_sub(*index))
                    },
                );
                if signs >= 0 {
                    return;
                }
                has_negatives.store(true, Ordering::Relaxed);
                if !run.iter().all(|index| valid.contains(index)) {
                    let mut least = least_bad.lock();
                    *least = run
                        .iter()
                        .copied()
                        .filter(|index| !valid.contains(index))
                        .chain(*least)
                        .min();
                }
            };
            for part in pieces(0..len, BATCH) {
                // SAFETY: the walk stays inside the tensor.
                unsafe {
                    with_packed(first.at(offset + part.start * step), step, part.len(), check)
                };
            }
        });
    });
    match least_bad.into_inner() {
        Some(bad) => bail!(op, Index, "index {bad} is out of range for size {size}"),
        None => Ok(has_negatives.into_inner()),
    }
}

fn copier<const READS: bool>(chunk: usize) -> Mover {
    /// `BYTES` is the size of a chunk, or 0 if that is not known until it runs.
    unsafe fn copy<const READS: bool, const BYTES: usize>(chunks: Chunks<'_>, bytes: usize) {
        chunks.each(BYTES, |[indexed, plain]| {
            let (to, from) = if READS { (plain, indexed) } else { (indexed, plain) };
            // SAFETY: the contract of `Mover`.
            unsafe { to.copy_from_nonoverlapping(from, if BYTES > 0 { BYTES } else { bytes }) };
        });
    }
    match chunk {
        1 => copy::<READS, 1>,
        2 => copy::<READS, 2>,
        4 => copy::<READS, 4>,
        8 => copy::<READS, 8>,
        _ => copy::<READS, 0>,
    }
}

/// A [`Mover`] of chunks of `T`, which sets each indexed element to `join(element, value)`.
#[inline(always)]
unsafe fn join_all<T: Copy>(chunks: Chunks<'_>, bytes: usize, join: impl Fn(T, T) -> T) {
    let len = bytes / size_of::<T>();
    // SAFETY: the contract of `Mover`.
    unsafe {
        let one = move |[to, from]: [*mut u8; 2], at: usize| {
            let to = to.cast::<T>().add(at);
            *to = join(*to, *from.cast::<T>().add(at));
        };
        if len == 1 {
            return chunks.each(size_of::<T>(), |pair| one(pair, 0));
        }
        vectorize(
            #[inline(always)]
            move || {
                chunks.each(
                    0,
                    #[inline(always)]
                    |pair| (0..len).for_each(|at| one(pair, at)),
                )
            },
        );
    }
}

macro_rules! joining {
    ($type:ty, $join:expr) => {
        // SAFETY: the contract of `Mover`, for chunks of this dtype.
        |chunks, bytes| unsafe { join_all::<$type>(chunks, bytes, $join) }
    };
}

fn adder(dtype: ScalarType) -> Option<Mover> {
    Some(match dtype {
        ScalarType::Bool => joining!(bool, std::ops::BitOr::bitor),
        ScalarType::Byte | ScalarType::Char => joining!(u8, u8::wrapping_add),
        ScalarType::Short => joining!(i16, i16::wrapping_add),
        ScalarType::Int => joining!(i32, i32::wrapping_add),
        ScalarType::Long => joining!(i64, i64::wrapping_add),
        ScalarType::Float => joining!(f32, std::ops::Add::add),
        ScalarType::Double => joining!(f64, std::ops::Add::add),
        _ => return None,
    })
}

fn combiner(how: Combination, dtype: ScalarType) -> Option<Mover> {
    use Combination::{Greatest, Least, Product};
    use ScalarType::{Double, Float, Int, Long};

    Some(match (how, dtype) {
        (Product, Int) => joining!(i32, i32::wrapping_mul),
        (Product, Long) => joining!(i64, i64::wrapping_mul),
        (Product, Float) => joining!(f32, std::ops::Mul::mul),
        (Product, Double) => joining!(f64, std::ops::Mul::mul),
        (Greatest, Int) => joining!(i32, i32::max),
        (Greatest, Long) => joining!(i64, i64::max),
        (Greatest, Float) => joining!(f32, |a, b| if b > a || b.is_nan() { b } else { a }),
        (Greatest, Double) => joining!(f64, |a, b| if b > a || b.is_nan() { b } else { a }),
        (Least, Int) => joining!(i32, i32::min),
        (Least, Long) => joining!(i64, i64::min),
        (Least, Float) => joining!(f32, |a, b| if b < a || b.is_nan() { b } else { a }),
        (Least, Double) => joining!(f64, |a, b| if b < a || b.is_nan() { b } else { a }),
        _ => return None,
    })
}
