//! Bunch and Kaufman's factorisation of symmetric matrices, in the format of LAPACK's lower triangle.
//!
//! Each step takes a block of one or two rows. Its pivots name the row that was exchanged with the block's
//! last, and are negative for a block of two. An exchange leaves the earlier columns alone.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::ext::ComplexFieldExt;
use faer::{MatMut, MatRef};

use super::{Failure, Field, Item, Outcome, clear_above_diagonal, columns, subtract};

/// (1 + √17) / 8, which bounds the growth of the elements best.
const ALPHA: f64 = 0.640_388_203_202_207_6;

fn mirrored<T: Field>(x: T, hermitian: bool) -> T {
    if hermitian { x.conj() } else { x }
}

/// Multiplies one or two numbers by the inverse of the block at the corner of `factors`.
fn divide<T: Field>(factors: MatRef<'_, T>, hermitian: bool, numbers: &mut [T]) {
    let [x, y] = numbers else { return numbers[0] = numbers[0].over(factors[(0, 0)]) };
    // Each equation is divided by its element off the diagonal, which is the large one.
    let (below, above) = (factors[(1, 0)], mirrored(factors[(1, 0)], hermitian));
    let (a, d) = (factors[(0, 0)].over(above), factors[(1, 1)].over(below));
    let (p, q, determinant) = (x.over(above), y.over(below), a * d - T::from(1.0));
    (*x, *y) = ((d * p - q).over(determinant), (a * q - p).over(determinant));
}

pub(super) fn factor<T: Field>(item: Item<'_, T>, hermitian: bool) -> Outcome {
    let Item { mut matrix, pivots, .. } = item;
    // Both triangles are kept up to date, which makes exchanges simple.
    for j in 0..matrix.ncols() {
        (0..j).for_each(|i| matrix[(i, j)] = mirrored(matrix[(j, i)], hermitian));
    }
    let (mut k, mut singular) = (0, None);
    while k < pivots.len() {
        let mut rest = matrix.rb_mut().get_mut(k.., k..);
        if hermitian {
            (0..rest.nrows()).for_each(|i| rest[(i, i)] = T::from(rest[(i, i)].real()));
        }
        let (width, row) = match choose(rest.rb()) {
            Some((width, row)) => {
                eliminate(rest, width, row, hermitian);
                (width, row)
            }
            None => {
                singular.get_or_insert(k);
                (1, 0)
            }
        };
        let pivot = (k + row + 1) as i32;
        pivots[k..k + width].fill(if width == 1 { pivot } else { -pivot });
        k += width;
    }
    clear_above_diagonal(matrix);
    Ok(singular)
}

/// The width of the next block and the row to exchange, unless the first column is zero.
fn choose<T: Field>(rest: MatRef<'_, T>) -> Option<(usize, usize)> {
    let greatest_beside = |j: usize| {
        let sizes = (0..rest.nrows()).filter(|&i| i != j).map(|i| (rest[(i, j)].abs1(), i));
        sizes.fold((0.0, j), |best, next| if next.0 > best.0 { next } else { best })
    };
    let (corner, (in_column, row)) = (rest[(0, 0)].abs1(), greatest_beside(0));
    let in_row = greatest_beside(row).0;
    if corner.is_nan() || corner.max(in_column) == 0.0 {
        None
    } else if corner >= ALPHA * in_column || corner >= ALPHA * in_column * (in_column / in_row) {
        Some((1, 0))
    } else {
        Some((if rest[(row, row)].abs1() >= ALPHA * in_row { 1 } else { 2 }, row))
    }
}

fn eliminate<T: Field>(mut rest: MatMut<'_, T>, width: usize, row: usize, hermitian: bool) {
    columns(rest.rb_mut()).for_each(|column| column.swap(width - 1, row));
    faer::perm::swap_cols_idx(rest.rb_mut(), width - 1, row);
    let (corner, above, mut below, others) = rest.split_at_mut(width, width);
    for i in 0..below.nrows() {
        let numbers = &mut [above[(0, i)], above[(width - 1, i)]][..width];
        divide(corner.rb(), hermitian, numbers);
        (0..width).for_each(|j| below[(i, j)] = mirrored(numbers[j], hermitian));
    }
    for (i, column) in columns(others).enumerate() {
        for (j, multipliers) in columns(below.rb_mut()).enumerate() {
            subtract(column, above[(j, i)], multipliers);
        }
    }
}

pub(super) fn solve<T: Field>(item: Item<'_, T>, hermitian: bool) -> Outcome {
    let Item { matrix, given: factors, pivots, .. } = item;
    // The rows of each block, and the row that its last is exchanged with.
    let (mut blocks, mut k, n) = (Vec::new(), 0, pivots.len());
    while k < n {
        let (end, row) = (k + 1 + usize::from(pivots[k] < 0), pivots[k].unsigned_abs() as usize);
        if end > n || !(1..=n).contains(&row) {
            return Err(Failure::BadPivots);
        }
        blocks.push((k, end, row - 1));
        k = end;
    }
    for x in columns(matrix) {
        for &(k, end, row) in &blocks {
            x.swap(end - 1, row);
            for j in k..end {
                let known = x[j];
                (end..n).for_each(|i| x[i] -= factors[(i, j)] * known);
            }
            divide(factors.get(k.., k..), hermitian, &mut x[k..end]);
        }
        for &(k, end, row) in blocks.iter().rev() {
            for j in k..end {
                let terms = (end..n).map(|i| mirrored(factors[(i, j)], hermitian) * x[i]);
                x[j] = terms.fold(x[j], |rest, term| rest - term);
            }
            x.swap(end - 1, row);
        }
    }
    Ok(None)
}
