//! Linear algebra on batches of matrices, as in PyTorch's `torch.linalg`.
//!
//! The last two dimensions of a tensor are a matrix, and the others are a batch. The norms that need no
//! singular values, [`matrix_exp`] and powers that are not negative are always there, and stay on the
//! tensor's device. All else needs the `linalg` feature, and these rules hold for it:
//!
//! - It takes float32, float64, complex64 and complex128. It computes in double precision, and rounds each
//!   result once. So do its gradients.
//! - It computes on the CPU. A GPU's tensors are copied there and back, so the call waits for the GPU, and
//!   is an error in a capture.
//! - A matrix that is singular, indefinite or not finite, where that matters, is an error that names its
//!   place in the batch. The functions that end in `_ex` return an `info` for each matrix instead.
//!
//! For products, see [`einsum`](crate::einsum), [`multi_dot`](crate::multi_dot) and the methods of
//! [`Tensor`], such as `vecdot`, `cross`, `vander` and `vector_norm`.

#[cfg(feature = "linalg")]
mod factor;
mod norm;
mod power;

#[cfg(all(feature = "cuda", feature = "linalg"))]
pub(super) use self::factor::gpu::DIRECT;
#[cfg(feature = "linalg")]
pub use self::factor::{
    CholeskyOptions, CondOptions, EighOptions, LdlOptions, LstsqDriver, LstsqOptions, LuOptions,
    LuSolveOptions, OrmqrOptions, QrMode, QrOptions, RankOptions, SolveOptions,
    SolveTriangularOptions, SvdOptions, TensorsolveOptions, check_info, cholesky, cholesky_ex,
    cholesky_ex_with, cholesky_inverse, cholesky_inverse_with, cholesky_solve, cholesky_solve_with,
    cholesky_with, cond, cond_with, det, eig, eigh, eigh_with, eigvals, eigvalsh, eigvalsh_with,
    geqrf, householder_product, inv, inv_ex, ldl_factor, ldl_factor_ex, ldl_factor_ex_with,
    ldl_factor_with, ldl_solve, ldl_solve_with, logdet, lstsq, lstsq_with, lu, lu_factor,
    lu_factor_ex, lu_factor_ex_with, lu_factor_with, lu_solve, lu_solve_with, lu_unpack, lu_with,
    matrix_rank, matrix_rank_with, ormqr, ormqr_with, pinv, pinv_with, qr, qr_with, slogdet, solve,
    solve_ex, solve_ex_with, solve_triangular, solve_triangular_with, solve_with, svd, svd_with,
    svdvals, tensorinv, tensorsolve, tensorsolve_with,
};
pub use self::norm::{NormOptions, Order, matrix_norm, matrix_norm_with, norm, norm_with};
pub use self::power::{matrix_exp, matrix_power};
use crate::base::op::{Op, bail, ensure};
use crate::{EyeOptions, Result, Tensor};

/// The sizes of the batch, and the numbers of rows and columns.
fn matrices(op: Op, tensor: &Tensor) -> Result<(&[i64], i64, i64)> {
    match tensor.sizes() {
        [batch @ .., rows, columns] => Ok((batch, *rows, *columns)),
        sizes => bail!(op, Shape, "expected matrices, got sizes {sizes:?}"),
    }
}

/// The size of square matrices.
fn square(op: Op, tensor: &Tensor) -> Result<i64> {
    let (_, rows, columns) = matrices(op, tensor)?;
    ensure!(op, rows == columns, Shape, "expected square matrices, got sizes {:?}", tensor.sizes());
    Ok(rows)
}

/// One matrix with ones on its diagonal, and with the dtype and the device of `like`.
fn identity(rows: i64, columns: i64, like: &Tensor) -> Result<Tensor> {
    crate::eye_with(rows, like.options(), EyeOptions::new().with_columns(columns))
}

/// Stands in for the factorisations that the other functions need for some arguments.
#[cfg(not(feature = "linalg"))]
mod factor {
    use crate::base::op::{Op, bail};
    use crate::{Result, Tensor};

    pub(super) use self::{missing as inv, missing as svdvals};

    pub(super) fn missing(_: &Tensor) -> Result<Tensor> {
        bail!(Op::new("linalg"), Unsupported, "aten was built without the `linalg` feature")
    }
}
