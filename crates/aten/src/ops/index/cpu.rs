//! Reading and writing a selection on the CPU.

use std::ops::Range;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::selection::{Combination, Direction, Lookup, Plan};
use super::sums::{Sums, Table};
use crate::array::{Axis, Walk};
use crate::base::dispatch::dispatch;
use crate::base::op::{Op, bail};
use crate::base::shape;
use crate::cpu::{GRAIN, Locks, Shared, parallel_for};
use crate::{Result, ScalarType};

/// The chunks whose addresses are worked out before any is moved.
const BATCH: usize = 64;

/// Copies or adds a chunk of some bytes, for each `[to, from]` in turn.
///
/// The chunks must be aligned, must not overlap, and `to` must be the caller's to write.
type Mover = unsafe fn(&[[*mut u8; 2]], usize);

pub(super) fn run(op: Op, plan: &Plan<'_>) -> Result<()> {
    let Plan { direction, plain, indexed, lookups, chunk, .. } = *plan;
    let reads = direction == Direction::Read;
    let (target, source) = if reads { (plain, indexed) } else { (indexed, plain) };
    let inputs = lookups.iter().map(|lookup| &lookup.index).chain([source]).map(Some);
    let locks = Locks::new(op, &[target], &inputs.collect::<SmallVec<[_; 4]>>())?;
    let indices: SmallVec<[_; 2]> = lookups.iter().map(|l| Shared(locks.first(&l.index))).collect();
    for (lookup, &first) in lookups.iter().zip(&indices) {
        check_range(op, lookup, first, plan.wraps)?;
    }

    let (dtype, plain, indexed) =
        (plain.dtype(), Shared(locks.first(plain)), Shared(locks.first(indexed)));
    let ends = Ends { plan, plain, indexed, indices: &indices };
    let mover = match direction {
        Direction::Add(factor) if dtype.is_reduced_floating_point() => {
            let sums = Sums::new(op, Table::new(plan), indexed)?;
            return dispatch!(op, dtype, [Half, BFloat16], T => {
                // SAFETY: the chunks are of this dtype, and no two threads write to one.
                ends.for_each(&|pairs| unsafe { sums.add::<T>(pairs, factor) });
                // SAFETY: the tensor is still locked.
                unsafe { sums.finish::<T>() };
                Ok(())
            });
        }
        Direction::Add(_) => adder(dtype).ok_or_else(|| op.unsupported(dtype))?,
        Direction::Combine(how) => combiner(how, dtype).ok_or_else(|| op.unsupported(dtype))?,
        Direction::Read | Direction::Write => copier(chunk),
    };
    // SAFETY: the chunks lie inside the locked tensors, which do not overlap, and no two threads
    // write to one.
    ends.for_each(&|pairs| unsafe { mover(pairs, chunk) });
    Ok(())
}

/// The first elements of a plan's locked tensors, whose indices are in range.
struct Ends<'a> {
    plan: &'a Plan<'a>,
    plain: Shared,
    indexed: Shared,
    indices: &'a [Shared],
}

/// Takes the addresses `[to, from]` of some chunks.
type Visitor<'a> = dyn Fn(&[[*mut u8; 2]]) + Sync + 'a;

impl Ends<'_> {
    /// Visits every chunk. All those with the same `to` are visited by one thread, in order.
    fn for_each(&self, visitor: &Visitor<'_>) {
        let Self { plan, plain, indexed, indices } = *self;
        let Plan { lookups, chunk, ref walk, .. } = *plan;
        let reads = plan.direction == Direction::Read;
        let (size, steps) = (plan.plain.element_size() as i64, walk.inner().steps);
        let visit = |walk: &Walk<3>, origin: [usize; 3], positions: Range<usize>| {
            let (steps, mut pairs) = (walk.inner().steps, [[std::ptr::null_mut(); 2]; BATCH]);
            let (plain_side, indexed_side) = if reads { (0, 1) } else { (1, 0) };
            walk.for_each_run(positions, |offsets, len| {
                for start in (0..len).step_by(BATCH) {
                    let pairs = &mut pairs[..BATCH.min(len - start)];
                    let at = |operand: usize, i: usize| {
                        origin[operand] + offsets[operand] + (start + i) * steps[operand]
                    };
                    for (i, pair) in pairs.iter_mut().enumerate() {
                        pair[plain_side] = plain.at(at(0, i));
                        pair[indexed_side] = indexed.at(at(1, i));
                    }
                    for (lookup, first) in lookups.iter().zip(indices) {
                        for (i, pair) in pairs.iter_mut().enumerate() {
                            // SAFETY: the walk stays inside each index tensor, which is locked.
                            let index = unsafe { *first.at(at(2, i)).cast::<i64>() };
                            let index = if index < 0 { index + lookup.size } else { index };
                            let offset = (index * lookup.stride * size) as usize;
                            pair[indexed_side] = pair[indexed_side].wrapping_add(offset);
                        }
                    }
                    visitor(pairs);
                }
            });
        };

        let grain = GRAIN / (8 + chunk / 8);
        if reads {
            return parallel_for(walk.len(), grain, |positions| visit(walk, [0; 3], positions));
        }
        // Indices may repeat, so threads share only an axis that they do not move along. That also
        // keeps the writes to each element in order.
        let free = walk.axes().iter().enumerate().filter(|(_, axis)| axis.steps[1] != 0);
        let Some((shared, axis)) = free.max_by_key(|(_, axis)| axis.size) else {
            return visit(walk, [0; 3], 0..walk.len());
        };
        let cache_lines = if shared == 0 { 256 / steps[1] } else { 0 };
        parallel_for(axis.size, (grain / (walk.len() / axis.size)).max(cache_lines), |range| {
            let part =
                Walk::new(walk.axes().iter().enumerate().map(|(i, &other)| match i == shared {
                    true => Axis { size: range.len(), ..other },
                    false => other,
                }));
            visit(&part, axis.steps.map(|step| step * range.start), 0..part.len());
        });
    }
}

/// Checks every index before anything is written. `first` is that of the locked index tensor.
fn check_range(op: Op, lookup: &Lookup, first: Shared, wraps: bool) -> Result<()> {
    let Lookup { ref index, size, .. } = *lookup;
    let valid = if wraps { -size..size } else { 0..size };
    let order = shape::by_stride(index.strides()).into_iter().filter(|&d| index.strides()[d] != 0);
    let walk = Walk::over(index.sizes(), order, [(index.strides(), 8)]);
    let (step, least_bad) = (walk.inner().steps[0], Mutex::new(None));
    parallel_for(walk.len(), GRAIN, |positions| {
        walk.for_each_run(positions, |[offset], len| {
            // SAFETY: the walk stays inside the tensor.
            let run = (0..len).map(|i| unsafe { *first.at(offset + i * step).cast::<i64>() });
            if let Some(bad) = run.filter(|index| !valid.contains(index)).min() {
                let mut least = least_bad.lock();
                *least = Some(least.map_or(bad, |other: i64| other.min(bad)));
            }
        });
    });
    match least_bad.into_inner() {
        Some(bad) => bail!(op, Index, "index {bad} is out of range for size {size}"),
        None => Ok(()),
    }
}

fn copier(chunk: usize) -> Mover {
    /// `BYTES` is the size of a chunk, or 0 if that is not known until it runs.
    unsafe fn copy<const BYTES: usize>(pairs: &[[*mut u8; 2]], bytes: usize) {
        for &[to, from] in pairs {
            // SAFETY: the contract of `Mover`.
            unsafe { to.copy_from_nonoverlapping(from, if BYTES > 0 { BYTES } else { bytes }) };
        }
    }
    match chunk {
        1 => copy::<1>,
        2 => copy::<2>,
        4 => copy::<4>,
        8 => copy::<8>,
        _ => copy::<0>,
    }
}

/// The mover that sets each element of `$type` to `$join(element, value)`.
macro_rules! joining {
    ($type:ty, $join:expr) => {
        |pairs, bytes| {
            let join: fn($type, $type) -> $type = $join;
            for &[to, from] in pairs {
                let (to, from) = (to.cast::<$type>(), from.cast::<$type>());
                for i in 0..bytes / size_of::<$type>() {
                    // SAFETY: the contract of `Mover`, for chunks of this dtype.
                    unsafe { *to.add(i) = join(*to.add(i), *from.add(i)) };
                }
            }
        }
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
