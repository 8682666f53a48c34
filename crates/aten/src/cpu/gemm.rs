//! The product of two matrices on one thread, by the `gemm` crate.

use super::lanes::Wide;

/// The elements from a matrix's first, and the distances between its rows and its columns.
type Matrix<'a, T> = (&'a [T], [usize; 2]);

/// `c = alpha * a @ b + beta * c` on this thread. With a `beta` of 0, `c` is not read.
///
/// # Safety
///
/// `c` must point to `m` rows of `n` elements, `c_row` apart, that nothing else uses meanwhile.
pub(crate) unsafe fn gemm<T: Wide>(
    (c, c_row): (*mut T, usize),
    (a, [a_row, a_column]): Matrix<'_, T>,
    (b, [b_row, b_column]): Matrix<'_, T>,
    [m, n, k]: [usize; 3],
    [alpha, beta]: [T; 2],
) {
    assert!((m - 1) * a_row + (k - 1) * a_column < a.len());
    assert!((k - 1) * b_row + (n - 1) * b_column < b.len());
    // SAFETY: the caller vouches for `c`, and the last elements of `a` and `b` are in their slices.
    #[rustfmt::skip]
    unsafe {
        // A row-major product is the column-major product of the transposes, in reverse.
        T::gemm()(
            n, m, k,
            c, c_row as isize, 1, beta != T::zero(),
            b.as_ptr(), b_row as isize, b_column as isize,
            a.as_ptr(), a_row as isize, a_column as isize,
            beta, alpha, false, false, false, gemm_common::Parallelism::None,
        );
    };
}
