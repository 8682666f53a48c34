//! Factorisations and solvers, under their names in `torch.linalg` and their older ones.

use aten::linalg::{
    self, CholeskyOptions, EighOptions, LdlOptions, LstsqDriver, LstsqOptions, LuOptions,
    LuSolveOptions, Order, OrmqrOptions, QrMode, RankOptions, SolveOptions, SolveTriangularOptions,
    SvdOptions, TensorsolveOptions,
};
use aten::{Operand, Result, Tensor};

use super::Table;
use super::matmul::refuse;
use crate::Value;

pub(super) const TABLE: Table = &[
    overloads! {
        "linalg_solve" (a: &Tensor, b: &Tensor, left: bool = true) =>
            linalg::solve_with(a, b, SolveOptions::new().with_left(left));
        "linalg_solve_ex" (a: &Tensor, b: &Tensor, left: bool = true, check_errors: bool = false) => {
            let (x, info) = linalg::solve_ex_with(a, b, SolveOptions::new().with_left(left))?;
            Ok((x, checked(info, check_errors)?))
        };
        "_linalg_solve_ex" (a: &Tensor, b: &Tensor, left: bool = true, check_errors: bool = false) => {
            let (x, info) = linalg::solve_ex_with(a, b, SolveOptions::new().with_left(left))?;
            let (lu, pivots, _) = linalg::lu_factor_ex(&a.detach())?;
            Ok((x, lu, pivots, checked(info, check_errors)?))
        };
        "_linalg_check_errors" (info: &Tensor, _api_name: &Value, _is_matrix: &Value) =>
            linalg::check_info(info).and(Ok(Value::None));
        "linalg_inv" (a: &Tensor) => linalg::inv(a);
        "inverse" (this: &Tensor) => linalg::inv(this);
        "linalg_inv_ex" (a: &Tensor, check_errors: bool = false) => {
            let (inverse, info) = linalg::inv_ex(a)?;
            Ok((inverse, checked(info, check_errors)?))
        };
        "linalg_tensorinv" (this: &Tensor, ind: i64 = 2) => linalg::tensorinv(this, ind);
        "linalg_tensorsolve" (this: &Tensor, other: &Tensor, dims: Option<Vec<i64>>) =>
            linalg::tensorsolve_with(this, other, with!(TensorsolveOptions::new(), with_dims(dims)));
        "linalg_solve_triangular" (
            this: &Tensor, b: &Tensor, upper: bool, left: bool = true, unitriangular: bool = false,
        ) => {
            let options = SolveTriangularOptions::new().with_unitriangular(unitriangular);
            linalg::solve_triangular_with(this, b, upper, options.with_left(left))
        };
        "triangular_solve" (
            this: &Tensor, a: &Tensor, upper: bool = true, transpose: bool = false,
            unitriangular: bool = false,
        ) => {
            let options = SolveTriangularOptions::new().with_unitriangular(unitriangular);
            let matrix = if transpose { a.mt()? } else { a.clone() };
            let x = linalg::solve_triangular_with(&matrix, this, upper != transpose, options)?;
            let copy = a.expand([batch(&x), &[-1, -1]].concat())?.deep_clone()?;
            Ok((x, copy))
        };

        "linalg_det" (a: &Tensor) => linalg::det(a);
        "det" (this: &Tensor) => linalg::det(this);
        "_linalg_det" (a: &Tensor) => {
            let (lu, pivots, _) = linalg::lu_factor_ex(&a.detach())?;
            Ok((linalg::det(a)?, lu, pivots))
        };
        "linalg_slogdet" (a: &Tensor) => linalg::slogdet(a);
        "slogdet" (this: &Tensor) => linalg::slogdet(this);
        "_linalg_slogdet" (a: &Tensor) => {
            let (lu, pivots, _) = linalg::lu_factor_ex(&a.detach())?;
            linalg::slogdet(a).map(|(sign, logarithm)| (sign, logarithm, lu, pivots))
        };
        "logdet" (this: &Tensor) => linalg::logdet(this);
    },
    overloads! {
        "linalg_lu" (a: &Tensor, pivot: bool = true) => linalg::lu_with(a, pivoting(pivot));
        "linalg_lu_factor" (a: &Tensor, pivot: bool = true) =>
            linalg::lu_factor_with(a, pivoting(pivot));
        "linalg_lu_factor_ex" (a: &Tensor, pivot: bool = true, check_errors: bool = false) => {
            let (lu, pivots, info) = linalg::lu_factor_ex_with(a, pivoting(pivot))?;
            Ok((lu, pivots, checked(info, check_errors)?))
        };
        "_lu_with_info" (this: &Tensor, pivot: bool = true, _check_errors: &Value) =>
            linalg::lu_factor_ex_with(this, pivoting(pivot));
        "lu_unpack" (
            lu_data: &Tensor, lu_pivots: &Tensor, unpack_data: bool = true, unpack_pivots: bool = true,
        ) => {
            let (p, l, u) = linalg::lu_unpack(lu_data, lu_pivots)?;
            let kept = |factor: Tensor, wanted| if wanted { Ok(factor) } else { none(&factor) };
            Ok((kept(p, unpack_pivots)?, kept(l, unpack_data)?, kept(u, unpack_data)?))
        };
        "linalg_lu_solve" (
            lu: &Tensor, pivots: &Tensor, b: &Tensor, left: bool = true, adjoint: bool = false,
        ) => {
            let options = LuSolveOptions::new().with_left(left).with_adjoint(adjoint);
            linalg::lu_solve_with(lu, pivots, b, options)
        };
        "lu_solve" (this: &Tensor, lu_data: &Tensor, lu_pivots: &Tensor) =>
            linalg::lu_solve(lu_data, lu_pivots, this);

        "cholesky" "linalg_cholesky" (this: &Tensor, upper: bool = false) =>
            linalg::cholesky_with(this, triangle(upper));
        "linalg_cholesky_ex" (this: &Tensor, upper: bool = false, check_errors: bool = false) => {
            let (factor, info) = linalg::cholesky_ex_with(this, triangle(upper))?;
            Ok((factor, checked(info, check_errors)?))
        };
        "cholesky_solve" (this: &Tensor, input2: &Tensor, upper: bool = false) =>
            linalg::cholesky_solve_with(input2, this, triangle(upper));
        "cholesky_inverse" (this: &Tensor, upper: bool = false) =>
            linalg::cholesky_inverse_with(this, triangle(upper));

        "linalg_ldl_factor" (this: &Tensor, hermitian: bool = false) =>
            linalg::ldl_factor_with(this, symmetry(hermitian));
        "linalg_ldl_factor_ex" (this: &Tensor, hermitian: bool = false, check_errors: bool = false) => {
            let (factors, pivots, info) = linalg::ldl_factor_ex_with(this, symmetry(hermitian))?;
            Ok((factors, pivots, checked(info, check_errors)?))
        };
        "linalg_ldl_solve" (ld: &Tensor, pivots: &Tensor, b: &Tensor, hermitian: bool = false) =>
            linalg::ldl_solve_with(ld, pivots, b, symmetry(hermitian));

        "linalg_qr" (a: &Tensor, mode: &str = "reduced") => match mode {
            "reduced" => linalg::qr(a),
            "complete" => linalg::qr_with(a, QrMode::Complete),
            "r" => linalg::qr_with(a, QrMode::R),
            _ => refuse(format!("there is no mode {mode:?}")),
        };
        "qr" (this: &Tensor, some: bool = true) =>
            linalg::qr_with(this, if some { QrMode::Reduced } else { QrMode::Complete });
        "geqrf" (this: &Tensor) => linalg::geqrf(this);
        "linalg_householder_product" (input: &Tensor, tau: &Tensor) =>
            linalg::householder_product(input, tau);
        "orgqr" (this: &Tensor, input2: &Tensor) => linalg::householder_product(this, input2);
        "ormqr" (
            this: &Tensor, input2: &Tensor, input3: &Tensor, left: bool = true, transpose: bool = false,
        ) => {
            let options = OrmqrOptions::new().with_left(left).with_transpose(transpose);
            linalg::ormqr_with(this, input2, input3, options)
        };
    },
    overloads! {
        "linalg_svd" (a: &Tensor, full_matrices: bool = true, _driver: &Value) => svd(a, full_matrices);
        "linalg_svdvals" (a: &Tensor, _driver: &Value) => linalg::svdvals(a);
        "_linalg_svd" (
            a: &Tensor, full_matrices: bool = false, compute_uv: bool = true, _driver: &Value,
        ) => match compute_uv {
            true => svd(a, full_matrices),
            false => Ok((none(a)?, linalg::svdvals(a)?, none(a)?)),
        };
        "svd" (this: &Tensor, some: bool = true, compute_uv: bool = true) => match compute_uv {
            true => svd(this, !some).and_then(|(u, s, vh)| Ok((u, s, vh.adjoint()?))),
            false => {
                let s = linalg::svdvals(this)?;
                let zeros = |n: i64| aten::zeros([batch(this), &[n, n]].concat(), this.options());
                Ok((zeros(this.size(-2)?)?, s, zeros(this.size(-1)?)?))
            }
        };
        "linalg_eigh" (this: &Tensor, uplo: &str = "L") => linalg::eigh_with(this, half(uplo)?);
        "linalg_eigvalsh" (this: &Tensor, uplo: &str = "L") => linalg::eigvalsh_with(this, half(uplo)?);
        "_linalg_eigh" (a: &Tensor, uplo: &str = "L", compute_v: bool = true) => match compute_v {
            true => linalg::eigh_with(a, half(uplo)?),
            false => Ok((linalg::eigvalsh_with(a, half(uplo)?)?, none(a)?)),
        };
        "linalg_eig" (this: &Tensor) => linalg::eig(this);
        "linalg_eigvals" "_linalg_eigvals" (this: &Tensor) => linalg::eigvals(this);

        "linalg_cond" "linalg_cond.p_str" (this: &Tensor, p: Order = 2.0) => linalg::cond_with(this, p);
        "linalg_pinv.atol_rtol_tensor" "linalg_pinv.atol_rtol_float" (
            this: &Tensor, atol: Option<Operand>, rtol: Option<Operand>, hermitian: bool = false,
        ) => linalg::pinv_with(this, cutoff(atol, rtol, hermitian));
        "linalg_pinv" "linalg_pinv.rcond_tensor" (
            this: &Tensor, rcond: Operand, hermitian: bool = false,
        ) => linalg::pinv_with(this, cutoff(None, Some(rcond), hermitian));
        "pinverse" (this: &Tensor, rcond: f64 = 1e-15) =>
            linalg::pinv_with(this, RankOptions::new().with_rtol(rcond));
        "linalg_matrix_rank.atol_rtol_tensor" (
            input: &Tensor, atol: Option<Operand>, rtol: Option<Operand>, hermitian: bool = false,
        ) => linalg::matrix_rank_with(input, cutoff(atol, rtol, hermitian));
        "linalg_matrix_rank.atol_rtol_float" (
            this: &Tensor, atol: Option<Operand>, rtol: Option<Operand>, hermitian: bool = false,
        ) => linalg::matrix_rank_with(this, cutoff(atol, rtol, hermitian));
        "linalg_matrix_rank.tol_tensor" (input: &Tensor, tol: Operand, hermitian: bool = false) =>
            linalg::matrix_rank_with(input, cutoff(Some(tol), Some(0.into()), hermitian));
        "linalg_matrix_rank" (this: &Tensor, tol: Operand, hermitian: bool = false) =>
            linalg::matrix_rank_with(this, cutoff(Some(tol), Some(0.into()), hermitian));
        "linalg_lstsq" (this: &Tensor, b: &Tensor, rcond: Option<f64>, driver: Option<&str>) => {
            let driver = driver.map(|name| match &*name.to_lowercase() {
                "gels" => Ok(LstsqDriver::Gels),
                "gelsy" => Ok(LstsqDriver::Gelsy),
                "gelsd" | "gelss" => Ok(LstsqDriver::Gelsd),
                _ => refuse(format!("there is no driver {name:?}")),
            });
            let options = LstsqOptions::new().with_rcond(rcond).with_driver(driver.transpose()?);
            linalg::lstsq_with(this, b, options)
        };
    },
];

fn checked(info: Tensor, check_errors: bool) -> Result<Tensor> {
    if check_errors { linalg::check_info(&info).and(Ok(info)) } else { Ok(info) }
}

/// What stands for a result that was not asked for.
fn none(like: &Tensor) -> Result<Tensor> {
    aten::empty([0], like.options())
}

fn batch(matrices: &Tensor) -> &[i64] {
    &matrices.sizes()[..matrices.sizes().len() - 2]
}

fn pivoting(pivot: bool) -> LuOptions {
    LuOptions::new().with_pivot(pivot)
}

fn triangle(upper: bool) -> CholeskyOptions {
    CholeskyOptions::new().with_upper(upper)
}

fn symmetry(hermitian: bool) -> LdlOptions {
    LdlOptions::new().with_hermitian(hermitian)
}

fn svd(a: &Tensor, full_matrices: bool) -> Result<(Tensor, Tensor, Tensor)> {
    linalg::svd_with(a, SvdOptions::new().with_full_matrices(full_matrices))
}

fn half(uplo: &str) -> Result<EighOptions> {
    match uplo {
        "L" | "l" | "U" | "u" => Ok(EighOptions::new().with_upper(uplo.eq_ignore_ascii_case("U"))),
        _ => refuse(format!("expected \"L\" or \"U\", got {uplo:?}")),
    }
}

fn cutoff<'a>(
    atol: Option<Operand<'a>>,
    rtol: Option<Operand<'a>>,
    hermitian: bool,
) -> RankOptions<'a> {
    with!(RankOptions::new().with_hermitian(hermitian), with_atol(atol), with_rtol(rtol))
}
