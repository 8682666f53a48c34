//! The routines on the CPU. This is the only code that uses faer, which is compiled for two types.
//!
//! Threads take whole matrices, or else blocks of columns of a fixed width, so their number does not
//! change a result.

mod ldl;
mod qr;
mod spectral;
mod triangular;

use faer::dyn_stack::{MemBuffer, StackReq};
use faer::reborrow::ReborrowMut;
use faer::traits::ComplexField;
use faer::traits::ext::ComplexFieldExt;
use faer::{MatMut, MatRef, c64};
use num_traits::NumAssign;
use parking_lot::Mutex;

use super::work::Routine;
use crate::array::Array;
use crate::base::op::Op;
use crate::cpu::{GRAIN, borrow, parallel_chunks};
use crate::{Element, Result};

/// The columns that one thread updates at a time.
const COLUMNS: usize = 192;

/// Why a routine has no result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Failure {
    NotFinite,
    BadPivots,
    Diverged,
    OutOfMemory,
}

/// The number from 0 of the first pivot that is of no use, if there is one.
type Outcome = Result<Option<usize>, Failure>;

trait Field: ComplexField<Real = f64> + Element + Copy + Send + Sync + NumAssign + From<f64> {
    /// The quotient, also where the divisor's square would overflow.
    fn over(self, divisor: Self) -> Self;
}

impl Field for f64 {
    fn over(self, divisor: Self) -> Self {
        self / divisor
    }
}

impl Field for c64 {
    fn over(self, divisor: Self) -> Self {
        if divisor.im == 0.0 { self / divisor.re } else { self * divisor.recip() }
    }
}

/// The memory of one matrix and its results.
struct Item<'a, T> {
    matrix: MatMut<'a, T>,
    given: MatRef<'a, T>,
    values: &'a mut [T],
    vectors: [Option<MatMut<'a, T>>; 2],
    pivots: &'a mut [i32],
}

/// Runs a routine on the matrices, values, both vectors, pivots and info, which are packed, with the
/// matrices by columns. It gives the first matrix that failed.
pub(super) fn run(
    op: Op,
    routine: Routine,
    arrays: [&Array; 6],
    given: Option<&Array>,
) -> Result<Option<(usize, Failure)>> {
    match (routine, arrays[0].dtype().is_complex()) {
        (Routine::Eig { .. }, _) => run_as(op, arrays, given, &spectral::eig),
        (_, true) => run_as::<c64>(op, arrays, given, &|item| each(routine, item)),
        (_, false) => run_as::<f64>(op, arrays, given, &|item| each(routine, item)),
    }
}

fn run_as<T: Field>(
    op: Op,
    arrays: [&Array; 6],
    given: Option<&Array>,
    routine: &(dyn Fn(Item<'_, T>) -> Outcome + Sync),
) -> Result<Option<(usize, Failure)>> {
    let [.., m, n] = *arrays[0].sizes() else { unreachable!("it is a matrix") };
    borrow(op, arrays, [given], |[matrix, values, u, v, pivots, info], [given]| {
        let numbers = [matrix, values, u, v].map(|output| output.slice());
        let (given, pivots, info) = (given.slice(), pivots.slice(), info.slice());
        let share = |len: usize| len / info.len().max(1);
        let each = (
            numbers.each_ref().map(|all| share(all.len())),
            share(given.len()),
            share(pivots.len()),
        );
        let batch = Batch { numbers, given, pivots, info, each };
        batch.run([m as usize, n as usize], routine)
    })
}

fn each<T: Field>(routine: Routine, item: Item<'_, T>) -> Outcome {
    match routine {
        Routine::Triangular { upper, unit } => triangular::solve(item, upper, unit),
        Routine::Exchange { undo } => triangular::exchange(item, undo),
        Routine::Lu { pivot } => triangular::lu(item, pivot),
        Routine::Determinant => triangular::determinant(item),
        Routine::Cholesky => triangular::cholesky(item),
        Routine::Qr => qr::factor(item),
        Routine::Ldl { hermitian } => ldl::factor(item, hermitian),
        Routine::LdlSolve { hermitian } => ldl::solve(item, hermitian),
        Routine::Svd { .. } => spectral::svd(item),
        Routine::Eigh { .. } => spectral::eigh(item),
        Routine::Eig { .. } => unreachable!("it is only for complex matrices"),
    }
}

/// The memory of some matrices and their results. Each has an equal share of each slice.
struct Batch<'a, T> {
    /// The matrices, the values and both vectors.
    numbers: [&'a mut [T]; 4],
    given: &'a [T],
    pivots: &'a mut [i32],
    info: &'a mut [i32],
    /// How many of the numbers, of `given` and of the pivots belong to each matrix.
    each: ([usize; 4], usize, usize),
}

impl<T: Field> Batch<'_, T> {
    /// Takes off up to `count` from the front.
    fn take(&mut self, count: usize) -> Option<Self> {
        let count = Some(self.info.len().min(count)).filter(|&count| count > 0)?;
        let each @ (numbers, given, pivots) = self.each;
        let mut front = |at: usize| self.numbers[at].split_off_mut(..numbers[at] * count);
        Some(Self {
            numbers: [front(0)?, front(1)?, front(2)?, front(3)?],
            given: self.given.split_off(..given * count)?,
            pivots: self.pivots.split_off_mut(..pivots * count)?,
            info: self.info.split_off_mut(..count)?,
            each,
        })
    }

    fn run(
        mut self,
        [m, n]: [usize; 2],
        routine: &(dyn Fn(Item<'_, T>) -> Outcome + Sync),
    ) -> Option<(usize, Failure)> {
        let per_task = (GRAIN / (m * n).saturating_mul(m.min(n)).max(256)).max(1);
        let mut tasks = Vec::from_iter(std::iter::from_fn(|| self.take(per_task)));
        let failures = Mutex::new(None);
        parallel_chunks(&mut tasks, 1, 1, |task, batch| {
            for (at, one) in (task * per_task..).zip(std::iter::from_fn(|| batch[0].take(1))) {
                let Batch { numbers: [matrix, values, u, v], given, pivots, info, .. } = one;
                let vectors = [(u, m), (v, n)].map(|(slice, rows)| {
                    let columns = slice.len().checked_div(rows).filter(|&columns| columns > 0)?;
                    Some(MatMut::from_column_major_slice_mut(slice, rows, columns))
                });
                let size = if given.is_empty() { 0 } else { m };
                let given = MatRef::from_column_major_slice(given, size, size);
                let matrix = MatMut::from_column_major_slice_mut(matrix, m, n);
                match routine(Item { matrix, given, values, vectors, pivots }) {
                    Ok(pivot) => info[0] = pivot.map_or(0, |pivot| pivot as i32 + 1),
                    Err(failure) => {
                        let mut first = failures.lock();
                        *first = first.iter().copied().chain([(at, failure)]).min();
                        return;
                    }
                }
            }
        });
        failures.into_inner()
    }
}

fn columns<T>(matrix: MatMut<'_, T>) -> impl Iterator<Item = &mut [T]> {
    let packed = matrix.try_as_col_major_mut().expect("every matrix here is by columns");
    packed.col_iter_mut().map(|column| column.as_slice_mut())
}

/// Calls `update` on blocks of columns. A column takes `terms` products for
/// each of its elements.
fn by_blocks<T: Field>(
    mut matrix: MatMut<'_, T>,
    terms: usize,
    update: &(dyn Fn(MatMut<'_, T>) + Sync),
) {
    if matrix.ncols() <= COLUMNS {
        return update(matrix);
    }
    let grain = 16 * GRAIN / COLUMNS / (matrix.nrows() * terms).max(1);
    let mut blocks = Vec::new();
    while matrix.ncols() > 0 {
        let width = matrix.ncols().min(COLUMNS);
        let (block, rest) = matrix.split_at_col_mut(width);
        blocks.push(block);
        matrix = rest;
    }
    parallel_chunks(&mut blocks, 1, grain, |_, block| update(block[0].rb_mut()));
}

/// `target -= factor * source`.
fn subtract<T: Field>(target: &mut [T], factor: T, source: &[T]) {
    target.iter_mut().zip(source).for_each(|(target, &source)| *target -= factor * source);
}

fn clear_above_diagonal<T: Field>(matrix: MatMut<'_, T>) {
    columns(matrix).enumerate().for_each(|(j, column)| column[..j].fill(T::from(0.0)));
}

fn scratch(needs: StackReq) -> Result<MemBuffer, Failure> {
    MemBuffer::try_new(needs).map_err(|_| Failure::OutOfMemory)
}
