//! Triangular systems, and the factorisations into triangles.
//!
//! faer's LU divides by a pivot of zero, and does not give its exchanges. This one goes on as LAPACK's does,
//! so a singular matrix has factors, and a determinant of zero.

use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve as solvers;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::ext::ComplexFieldExt;
use faer::{Accum, MatMut, MatRef, Par};

use super::{
    Failure, Field, Item, Outcome, by_blocks, clear_above_diagonal, columns, scratch, subtract,
};

/// LU splits a matrix until it has no more columns than this.
const PANEL: usize = 8;

fn first_zero<T: Field>(matrix: MatRef<'_, T>) -> Option<usize> {
    (0..matrix.nrows().min(matrix.ncols())).find(|&i| matrix[(i, i)] == T::from(0.0))
}

pub(super) fn solve<T: Field>(item: Item<'_, T>, upper: bool, unit: bool) -> Outcome {
    let triangle = item.given;
    by_blocks(item.matrix, triangle.nrows(), &|b| match (upper, unit) {
        (false, false) => solvers::solve_lower_triangular_in_place(triangle, b, Par::Seq),
        (false, true) => solvers::solve_unit_lower_triangular_in_place(triangle, b, Par::Seq),
        (true, false) => solvers::solve_upper_triangular_in_place(triangle, b, Par::Seq),
        (true, true) => solvers::solve_unit_upper_triangular_in_place(triangle, b, Par::Seq),
    });
    Ok(first_zero(triangle))
}

pub(super) fn exchange<T: Field>(item: Item<'_, T>, undo: bool) -> Outcome {
    let rows = 1..=item.matrix.nrows() as i32;
    if !item.pivots.iter().all(|pivot| rows.contains(pivot)) {
        return Err(Failure::BadPivots);
    }
    exchange_rows(item.matrix, item.pivots, undo);
    Ok(None)
}

fn exchange_rows<T>(matrix: MatMut<'_, T>, pivots: &[i32], undo: bool) {
    for column in columns(matrix) {
        let swap = |(i, &pivot): (usize, &i32)| column.swap(i, pivot as usize - 1);
        match undo {
            true => pivots.iter().enumerate().rev().for_each(swap),
            false => pivots.iter().enumerate().for_each(swap),
        }
    }
}

pub(super) fn lu<T: Field>(mut item: Item<'_, T>, pivot: bool) -> Outcome {
    factor(item.matrix.rb_mut(), item.pivots, pivot);
    Ok(first_zero(item.matrix.rb()))
}

/// Factors the left columns, updates the others by one product, and factors what remains of those.
fn factor<T: Field>(matrix: MatMut<'_, T>, pivots: &mut [i32], pivot: bool) {
    let k = pivots.len();
    if k == 0 || (k == matrix.ncols() && k <= PANEL) {
        return factor_panel(matrix, pivots, pivot);
    }
    let half = if k < matrix.ncols() { k } else { k / 2 };
    let ((mut left, mut right), (early, late)) =
        (matrix.split_at_col_mut(half), pivots.split_at_mut(half));
    factor(left.rb_mut(), early, pivot);
    let (corner, below) = left.rb().split_at_row(half);
    by_blocks(right.rb_mut(), half, &|mut block| {
        exchange_rows(block.rb_mut(), early, false);
        let (mut top, rest) = block.split_at_row_mut(half);
        solvers::solve_unit_lower_triangular_in_place(corner, top.rb_mut(), Par::Seq);
        matmul(rest, Accum::Add, below, top.rb(), T::from(-1.0), Par::Seq);
    });
    factor(right.get_mut(half.., ..), late, pivot);
    exchange_rows(left.get_mut(half.., ..), late, false);
    late.iter_mut().for_each(|pivot| *pivot += half as i32);
}

fn factor_panel<T: Field>(mut matrix: MatMut<'_, T>, pivots: &mut [i32], pivot: bool) {
    for (j, chosen) in pivots.iter_mut().enumerate() {
        let size = |i: usize| matrix[(i, j)].abs1();
        let rows = j..if pivot { matrix.nrows() } else { j };
        let best = rows.fold(j, |best, i| if size(i) > size(best) { i } else { best });
        *chosen = best as i32 + 1;
        columns(matrix.rb_mut()).for_each(|column| column.swap(j, best));

        let mut rest = columns(matrix.rb_mut().get_mut(j.., j..));
        let (head, below) = rest.next().expect("it has this column").split_at_mut(1);
        if head[0] != T::from(0.0) {
            below.iter_mut().for_each(|x| *x = x.over(head[0]));
        }
        for column in rest {
            let top = column[0];
            subtract(&mut column[1..], top, below);
        }
    }
}

pub(super) fn determinant<T: Field>(mut item: Item<'_, T>) -> Outcome {
    factor(item.matrix.rb_mut(), item.pivots, true);
    let (mut product, mut sign, mut logarithm) = (T::from(1.0), T::from(1.0), 0.0);
    for (i, &pivot) in item.pivots.iter().enumerate() {
        let element =
            item.matrix[(i, i)] * T::from(if pivot as usize == i + 1 { 1.0 } else { -1.0 });
        let size = ComplexFieldExt::abs(&element);
        product *= element;
        sign *= match size {
            0.0 => T::from(0.0),
            _ if element.imag() == 0.0 => T::from(element.real().signum()),
            _ => element.over(T::from(size)),
        };
        logarithm += size.ln();
    }
    item.values.copy_from_slice(&[product, sign, T::from(logarithm)]);
    Ok(first_zero(item.matrix.rb()))
}

pub(super) fn cholesky<T: Field>(Item { mut matrix, .. }: Item<'_, T>) -> Outcome {
    if matrix.nrows() <= PANEL {
        let failure = cholesky_panel(matrix.rb_mut());
        clear_above_diagonal(matrix);
        return Ok(failure);
    }
    let needs = cholesky_in_place_scratch::<T>(matrix.nrows(), Par::Seq, Default::default());
    let mut memory = scratch(needs)?;
    let (stack, as_it_is) = (MemStack::new(&mut memory), Default::default());
    let outcome = cholesky_in_place(matrix.rb_mut(), as_it_is, Par::Seq, stack, Default::default());
    clear_above_diagonal(matrix);
    Ok(outcome.err().map(|LltError::NonPositivePivot { index }| index))
}

/// Gives the first pivot that is not positive, if there is one.
fn cholesky_panel<T: Field>(mut matrix: MatMut<'_, T>) -> Option<usize> {
    let size = matrix.nrows();
    for j in 0..size {
        let root = matrix[(j, j)].real().sqrt();
        if !(root > 0.0 && root.is_finite()) {
            return Some(j);
        }
        matrix[(j, j)] = T::from(root);
        (j + 1..size).for_each(|i| matrix[(i, j)] = matrix[(i, j)].over(T::from(root)));
        for column in j + 1..size {
            for i in column..size {
                let term = matrix[(i, j)] * matrix[(column, j)].conj();
                matrix[(i, column)] -= term;
            }
        }
    }
    None
}
