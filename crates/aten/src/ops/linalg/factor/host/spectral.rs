//! Singular values and eigenvalues.

use faer::dyn_stack::MemStack;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::ext::ComplexFieldExt;
use faer::{ColMut, ColRef, Mat, MatMut, Par, c64};

use super::{Failure, Field, Item, Outcome, clear_above_diagonal, columns, scratch};

/// Divides the matrix by a power of 2 that is near its greatest element, and gives that. The iterations
/// square the elements, and need them to be finite.
fn normalise<T: Field>(mut matrix: MatMut<'_, T>) -> Result<f64, Failure> {
    let mut greatest = 0.0_f64;
    for x in columns(matrix.rb_mut()).flatten() {
        if !ComplexFieldExt::is_finite(&*x) {
            return Err(Failure::NotFinite);
        }
        greatest = greatest.max(x.real().abs()).max(x.imag().abs());
    }
    let scale = greatest.log2().round().clamp(-1000.0, 1000.0).exp2();
    columns(matrix).flatten().for_each(|x| *x = x.mul_real(scale.recip()));
    Ok(scale)
}

/// Undoes [`normalise`] for the values.
fn restore<T: Field, E>(outcome: Result<(), E>, values: &mut [T], scale: f64) -> Outcome {
    if outcome.is_err() || !values.iter().all(ComplexFieldExt::is_finite) {
        return Err(Failure::Diverged);
    }
    values.iter_mut().for_each(|x| *x = x.mul_real(scale));
    Ok(None)
}

fn if_wanted<T>(vectors: &Option<T>) -> ComputeEigenvectors {
    if vectors.is_some() { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No }
}

pub(super) fn svd<T: Field>(item: Item<'_, T>) -> Outcome {
    let Item { mut matrix, values, vectors, .. } = item;
    if values.is_empty() {
        for mut vectors in vectors.into_iter().flatten() {
            vectors.fill(T::from(0.0));
            vectors.diagonal_mut().fill(T::from(1.0));
        }
        return Ok(None);
    }
    let scale = normalise(matrix.rb_mut())?;
    let [left, right] = vectors.each_ref().map(|vectors| match vectors {
        None => ComputeSvdVectors::No,
        Some(vectors) if vectors.ncols() == values.len() => ComputeSvdVectors::Thin,
        Some(_) => ComputeSvdVectors::Full,
    });
    let ((m, n), [u, v]) = (matrix.shape(), vectors);
    let mut memory =
        scratch(svd::svd_scratch::<T>(m, n, left, right, Par::Seq, Default::default()))?;
    let (s, stack) = (ColMut::from_slice_mut(values).as_diagonal_mut(), MemStack::new(&mut memory));
    restore(svd::svd(matrix.rb(), s, u, v, Par::Seq, stack, Default::default()), values, scale)
}

pub(super) fn eigh<T: Field>(item: Item<'_, T>) -> Outcome {
    let Item { mut matrix, values, vectors: [u, _], .. } = item;
    let n = values.len();
    if n == 0 {
        return Ok(None);
    }
    clear_above_diagonal(matrix.rb_mut());
    (0..n).for_each(|i| matrix[(i, i)] = T::from(matrix[(i, i)].real()));
    let scale = normalise(matrix.rb_mut())?;
    let needs = evd::self_adjoint_evd_scratch::<T>(n, if_wanted(&u), Par::Seq, Default::default());
    let mut memory = scratch(needs)?;
    let (s, stack) = (ColMut::from_slice_mut(values).as_diagonal_mut(), MemStack::new(&mut memory));
    let outcome = evd::self_adjoint_evd(matrix.rb(), s, u, Par::Seq, stack, Default::default());
    restore(outcome, values, scale)
}

pub(super) fn eig(item: Item<'_, c64>) -> Outcome {
    let Item { mut matrix, values, vectors: [mut u, _], .. } = item;
    let (n, scale) = (values.len(), normalise(matrix.rb_mut())?);
    let outcome = if columns(matrix.rb_mut()).flatten().all(|x| x.im == 0.0) {
        real_eig(Mat::from_fn(n, n, |i, j| matrix[(i, j)].re), values, u.rb_mut())?
    } else {
        let (no, right) = (ComputeEigenvectors::No, if_wanted(&u));
        let mut memory =
            scratch(evd::evd_scratch::<c64>(n, no, right, Par::Seq, Default::default()))?;
        let s = ColMut::from_slice_mut(values).as_diagonal_mut();
        let stack = MemStack::new(&mut memory);
        evd::evd_cplx(matrix.rb(), s, None, u.rb_mut(), Par::Seq, stack, Default::default())
    };
    // As in LAPACK, each vector has a length of 1, and its greatest element is real.
    for vector in u.into_iter().flat_map(columns) {
        let greatest = vector.iter().max_by(|a, b| a.norm().total_cmp(&b.norm()));
        let greatest = *greatest.expect("it has an element");
        vector
            .iter_mut()
            .for_each(|x| *x = if *x == greatest { 1.0.into() } else { x.over(greatest) });
        let length = ColRef::from_slice(vector).norm_l2();
        if !length.is_finite() {
            return Err(Failure::Diverged);
        }
        vector.iter_mut().for_each(|x| *x /= length);
    }
    restore(outcome, values, scale)
}

/// In real arithmetic, real eigenvalues stay real, and the others come in exact pairs.
fn real_eig(
    matrix: Mat<f64>,
    values: &mut [c64],
    vectors: Option<MatMut<'_, c64>>,
) -> Result<Result<(), evd::EvdError>, Failure> {
    let (n, no, right) = (values.len(), ComputeEigenvectors::No, if_wanted(&vectors));
    let mut memory = scratch(evd::evd_scratch::<f64>(n, no, right, Par::Seq, Default::default()))?;
    let (mut re, mut im) = (vec![0.0; n], vec![0.0; n]);
    let mut parts = vectors.is_some().then(|| Mat::zeros(n, n));
    let outcome = evd::evd_real(
        matrix.as_ref(),
        ColMut::from_slice_mut(&mut re).as_diagonal_mut(),
        ColMut::from_slice_mut(&mut im).as_diagonal_mut(),
        None,
        parts.as_mut().map(|parts| parts.as_mut()),
        Par::Seq,
        MemStack::new(&mut memory),
        Default::default(),
    );
    (0..n).for_each(|j| values[j] = c64::new(re[j], im[j]));
    if let (Some(mut vectors), Some(parts)) = (vectors, parts) {
        // The columns of a pair hold the two parts of its first vector.
        let mut j = 0;
        while j < n {
            let is_pair = im[j] != 0.0 && j + 1 < n;
            for i in 0..n {
                let x = c64::new(parts[(i, j)], if is_pair { parts[(i, j + 1)] } else { 0.0 });
                vectors[(i, j + usize::from(is_pair))] = x.conj();
                vectors[(i, j)] = x;
            }
            j += 1 + usize::from(is_pair);
        }
    }
    Ok(outcome)
}
