//! Householder's QR, with LAPACK's reflectors. faer's own scales them otherwise, and passes over columns
//! that depend on earlier ones.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::ext::ComplexFieldExt;
use faer::{Accum, ColRef, Mat, MatMut, MatRef, Par};

use super::{Field, Item, Outcome, by_blocks, columns, subtract};

/// The widths of the blocks of reflectors that are applied at once, and of the blocks within those.
const WIDTHS: [usize; 2] = [64, 8];

pub(super) fn factor<T: Field>(item: Item<'_, T>) -> Outcome {
    in_blocks(item.matrix, item.values, &WIDTHS);
    Ok(None)
}

fn in_blocks<T: Field>(mut matrix: MatMut<'_, T>, taus: &mut [T], widths: &[usize]) {
    let [width, narrower @ ..] = widths else { return one_by_one(matrix, taus) };
    for taus in taus.chunks_mut(*width) {
        let (mut panel, mut rest) = matrix.split_at_col_mut(taus.len());
        in_blocks(panel.rb_mut(), taus, narrower);
        if rest.ncols() > 0 {
            reflect(panel.rb(), taus, rest.rb_mut());
        }
        matrix = rest.get_mut(taus.len().., ..);
    }
}

fn one_by_one<T: Field>(mut matrix: MatMut<'_, T>, taus: &mut [T]) {
    for (j, tau) in taus.iter_mut().enumerate() {
        let mut rest = columns(matrix.rb_mut().get_mut(j.., j..));
        let vector = rest.next().expect("it has this column");
        let (head, tail) = (vector[0], ColRef::from_slice(&vector[1..]).norm_l2());
        if tail == 0.0 && head.imag() == 0.0 {
            *tau = T::from(0.0);
            continue;
        }
        let image = T::from(-ComplexFieldExt::abs(&head).hypot(tail).copysign(head.real()));
        *tau = (image - head).over(image);
        vector.iter_mut().for_each(|x| *x = x.over(head - image));
        vector[0] = T::from(1.0);
        for column in rest {
            let terms = vector.iter().zip(&*column).map(|(v, &x)| v.conj() * x);
            let along = terms.fold(T::from(0.0), |sum, term| sum + term);
            subtract(column, tau.conj() * along, vector);
        }
        vector[0] = image;
    }
}

/// Multiplies `target` by the adjoint of the product of the reflectors. See Note [Blocks of reflectors].
fn reflect<T: Field>(reflectors: MatRef<'_, T>, taus: &[T], target: MatMut<'_, T>) {
    let (count, one) = (taus.len(), T::from(1.0));
    let basis = Mat::from_fn(reflectors.nrows(), count, |i, j| match i > j {
        true => reflectors[(i, j)],
        false => T::from(f64::from(u8::from(i == j))),
    });
    let overlaps = |with: MatRef<'_, T>| {
        let mut overlaps = Mat::zeros(count, with.ncols());
        matmul(overlaps.as_mut(), Accum::Replace, basis.adjoint(), with, one, Par::Seq);
        overlaps
    };
    let mut coupling = overlaps(basis.as_ref());
    for (column, tau) in columns(coupling.as_mut()).zip(taus) {
        column.iter_mut().for_each(|x| *x *= tau.conj());
    }
    by_blocks(target, count, &|block| {
        let mut weights = overlaps(block.rb());
        solve_unit_lower_triangular_in_place(coupling.as_ref(), weights.as_mut(), Par::Seq);
        for column in columns(weights.as_mut()) {
            column.iter_mut().zip(taus).for_each(|(x, tau)| *x *= tau.conj());
        }
        matmul(block, Accum::Add, basis.as_ref(), weights.as_ref(), T::from(-1.0), Par::Seq);
    });
}
