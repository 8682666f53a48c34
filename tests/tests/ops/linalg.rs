//! Factorisations and solvers.

use aten::ErrorKind::{Autograd, Capture, Index, InvalidArgument, Shape};
use aten::ScalarType::{ComplexDouble, Double, Float, Int};
use aten::autograd::{GradcheckOptions, gradcheck, gradcheck_with};
use aten::cuda::Graph;
use aten::linalg::{self, LdlOptions, LuOptions, QrMode, SvdOptions};
use aten::{Device, Result, ScalarType, Tensor};
use aten_tests::numbers::{assert_refused, random, tensor, values};
use aten_tests::{devices, gpu};

const DTYPES: [ScalarType; 2] = [Double, ComplexDouble];

fn noise(sizes: &[i64], seed: u64, dtype: ScalarType) -> Result<Tensor> {
    let part = |seed| random(sizes, seed, Double, Device::CPU);
    if dtype.is_complex() { aten::complex(&part(seed), &part(seed + 100)) } else { Ok(part(seed)) }
}

fn matrix(values: &[f64], sizes: &[i64]) -> Tensor {
    tensor(values, sizes, Double, Device::CPU)
}

#[track_caller]
fn assert_near(got: Result<Tensor>, expected: &Tensor) -> Result<()> {
    let [error, size] =
        [(got - expected)?, expected.clone()].map(|x| x.abs()?.max()?.item::<f64>());
    let (error, size) = (error?, size?);
    assert!(error <= 1e-10 * size, "an error of {error} in {size}, for {:?}", expected.sizes());
    Ok(())
}

#[track_caller]
fn assert_orthonormal(columns: &Tensor) -> Result<()> {
    assert_near(columns.adjoint()?.matmul(columns), &aten::eye(columns.size(-1)?, columns.dtype())?)
}

fn check_svd(a: &Tensor) -> Result<()> {
    let (u, s, vh) = linalg::svd_with(a, SvdOptions::new().with_full_matrices(false))?;
    assert_orthonormal(&u)?;
    assert_orthonormal(&vh.adjoint()?)?;
    assert_near(linalg::svdvals(a), &s)?;
    assert_near((u * s.unsqueeze(-2))?.matmul(&vh), a)
}

fn check_eigh(a: &Tensor) -> Result<()> {
    let (values, v) = linalg::eigh(a)?;
    assert_orthonormal(&v)?;
    assert_near((&v * values.unsqueeze(-2))?.matmul(&v.adjoint()?), a)
}

fn check_eig(a: &Tensor) -> Result<()> {
    let (values, v) = linalg::eig(a)?;
    assert_near(v.vector_norm_with(-2), &aten::ones([1], Double)?)?;
    let image = a.to(ComplexDouble)?.matmul(&v)?;
    // Adding the matrix measures the error against its size.
    assert_near(image - (&v * values.unsqueeze(-2))? + a, a)
}

#[test]
fn blocked_factorisations_give_the_matrix_back() -> Result<()> {
    for (dtype, sizes) in [(Double, [140, 134]), (Double, [20, 230]), (ComplexDouble, [37, 29])] {
        let a = noise(&sizes, 1, dtype)?;
        let (p, l, u) = linalg::lu(&a)?;
        assert!(l.abs()?.max()?.item::<f64>()? <= 2_f64.sqrt());
        assert_near(p.matmul(&l)?.matmul(&u), &a)?;
        let (q, r) = linalg::qr_with(&a, QrMode::Complete)?;
        assert_orthonormal(&q)?;
        assert_near(q.matmul(&r), &a)?;
        check_svd(&a)?;
        let gram = a.matmul(&a.adjoint()?)?;
        check_eigh(&gram)?;
        let definite = (gram + aten::eye(sizes[0], dtype))?;
        let l = linalg::cholesky(&definite)?;
        assert_near(definite.matmul(&linalg::cholesky_solve(&l, &a)?), &a)?;
        assert_near(definite.matmul(&linalg::solve(&definite, &a)?), &a)?;
    }
    DTYPES.into_iter().try_for_each(|dtype| check_eig(&noise(&[2, 20, 20], 2, dtype)?))
}

#[test]
fn each_matrix_of_a_long_batch_gets_its_own_result() -> Result<()> {
    let a = (noise(&[2, 700, 2, 2], 1, Double)? + (aten::eye(2, Double)? * 3)?)?;
    let b = noise(&[700, 2, 3], 2, Double)?;
    assert_near(a.matmul(&linalg::solve(&a, &b)?), &b)?;
    let one = a.narrow(1, 5, 1)?.narrow(0, 0, 1)?;
    assert_near(one.matmul(&linalg::solve(&one, &b)?), &b)?;
    a.select(0, 1)?.narrow(0, 650, 9)?.fill_(f64::NAN)?;
    assert_refused(linalg::svdvals(&a), InvalidArgument, "batch element [1, 650] has an infinity");
    Ok(())
}

#[test]
fn degenerate_matrices_are_factored() -> Result<()> {
    let jordan = matrix(&[2.0, 1.0, 0.0, 0.0, 2.0, 1.0, 0.0, 0.0, 2.0], &[3, 3]);
    let cycle = aten::eye(4, Double)?.roll([1], [0])?;
    let mut cases =
        vec![aten::eye(3, Double)?, aten::zeros([3, 3], Double)?, aten::ones([9, 9], Double)?];
    cases.extend([jordan.triu(1)?, jordan, cycle, matrix(&[-3.0], &[1, 1])]);
    for scale in [1e-200, 1e200] {
        cases.push((noise(&[4, 4], 1, Double)? * scale)?);
    }
    for a in cases {
        for a in [(&a * aten::Scalar::Complex(aten::Complex::new(0.6, 0.8)))?, a] {
            check_svd(&a)?;
            check_eig(&a)?;
            check_eigh(&(&a + a.adjoint())?)?;
            let ((q, r), (p, l, u)) = (linalg::qr(&a)?, linalg::lu(&a)?);
            assert_orthonormal(&q)?;
            assert_near(q.matmul(&r), &a)?;
            assert_near(p.matmul(&l)?.matmul(&u), &a)?;
        }
    }
    Ok(())
}

#[test]
fn large_matrices_of_low_rank_are_factored() -> Result<()> {
    for [m, n] in [[130, 130], [90, 20]] {
        let a = noise(&[m, 3], 1, Double)?.matmul(&noise(&[3, n], 2, Double)?)?;
        for (a, rank) in [(a, 3), (aten::ones([m, n], Double)?, 1)] {
            check_svd(&a)?;
            check_eigh(&a.matmul(&a.t()?)?)?;
            assert_eq!(linalg::matrix_rank(&a)?.item::<i64>()?, rank);
        }
    }
    Ok(())
}

#[test]
fn a_bad_matrix_is_named() -> Result<()> {
    for device in devices() {
        let a = tensor(&[2.0, 0.0, 0.0, 1.0, 1.0, 2.0, 2.0, 4.0], &[2, 2, 2], Float, device);
        assert_refused(linalg::inv(&a), InvalidArgument, "inv: batch element [1] is singular");
        assert_refused(linalg::solve(&a, &a), InvalidArgument, "batch element [1] is singular");
        assert_refused(linalg::cholesky(&a), InvalidArgument, "[1] is not positive definite");
        assert_refused(
            linalg::lu_factor(&a.select(0, 1)?),
            InvalidArgument,
            "the matrix is singular",
        );
        for info in
            [linalg::inv_ex(&a)?.1, linalg::cholesky_ex(&a)?.1, linalg::ldl_factor_ex(&a)?.2]
        {
            assert_eq!((info.device(), info.to_vec::<i32>()?), (device, vec![0, 2]));
            assert_refused(linalg::check_info(&info), InvalidArgument, "batch element [1]");
        }
        assert_eq!(values(&linalg::det(&a)?), [2.0, 0.0]);
        assert_eq!(values(&linalg::slogdet(&a)?.0), [1.0, 0.0]);
        assert_eq!(values(&linalg::cond_with(&a, 1.0)?), [2.0, f64::INFINITY]);
    }
    let late = aten::eye(150, Double)?;
    late.select(0, 140)?.neg_()?;
    assert_eq!(linalg::cholesky_ex(&late)?.1.item::<i32>()?, 141);
    Ok(())
}

#[test]
fn numbers_that_are_not_finite_give_errors_or_nan() -> Result<()> {
    for bad in [f64::NAN, f64::INFINITY] {
        let a = matrix(&[1.0, bad, 0.0, bad, 1.0, 0.0, 0.0, 0.0, 1.0], &[3, 3]);
        for result in
            [linalg::svdvals(&a), linalg::eigvalsh(&a), linalg::eigvals(&a), linalg::pinv(&a)]
        {
            assert_refused(result, InvalidArgument, "the matrix has an infinity or a NaN");
        }
        assert_refused(linalg::cholesky(&a), InvalidArgument, "not positive definite");
        let (q, ldl) = (linalg::qr(&a)?.0, linalg::ldl_factor_ex(&a)?.0);
        for result in [linalg::det(&a)?, linalg::matrix_exp(&a)?, q, ldl] {
            assert!(!result.isfinite()?.all()?.item::<bool>()?, "{bad} gave {result}");
        }
        // Division by an infinite pivot gives zeros.
        assert_eq!(linalg::inv_ex(&a)?.0.isnan()?.any()?.item::<bool>()?, bad.is_nan());
    }
    Ok(())
}

#[test]
fn bad_arguments_are_refused() -> Result<()> {
    let (a, wide) = (noise(&[2, 2], 1, Double)?, noise(&[2, 3], 2, Double)?);
    assert_refused(linalg::inv(&wide), Shape, "[2, 3]");
    assert_refused(linalg::solve(&a, &wide.t()?), Shape, "[3, 2]");
    assert_refused(linalg::svd(&a.flatten(0, 1)?), Shape, "[4]");
    assert_refused(linalg::tensorinv(&wide, 1), Shape, "square");
    assert_refused(linalg::matrix_norm_with(&a, 3.0), InvalidArgument, "order 3");
    for pivots in [[0.0, 2.0], [1.0, 3.0], [1.0, -2.0]] {
        let pivots = tensor(&pivots, &[2], Int, Device::CPU);
        assert_refused(linalg::lu_solve(&a, &pivots, &a), Index, "pivots");
        assert_refused(linalg::ldl_solve(&a, &pivots, &a), Index, "pivots");
    }
    let tracked = wide.t()?.with_requires_grad(true)?;
    assert_refused(
        linalg::qr_with(&tracked, QrMode::Complete)?.0.sum()?.backward(),
        Autograd,
        "reduced",
    );
    assert_refused(linalg::geqrf(&tracked)?.0.sum()?.backward(), Autograd, "no derivative");
    let complex = noise(&[2, 2], 3, ComplexDouble)?.with_requires_grad(true)?;
    assert_refused(linalg::eig(&complex)?.1.imag()?.sum()?.backward(), Autograd, "phases");
    Ok(())
}

#[test]
fn a_capture_takes_only_what_stays_on_the_device() -> Result<()> {
    let a = aten::eye(2, (Float, gpu()))?;
    assert_refused(
        Graph::capture(|| linalg::eig(&a)).map(drop),
        Capture,
        "eig: this factorisation goes through the host",
    );
    assert_refused(Graph::capture(|| linalg::matrix_exp(&a)).map(drop), Capture, "matrix_exp");
    let (graph, norm) =
        Graph::capture(|| linalg::matrix_norm_with(&linalg::matrix_power(&a, 3)?, 1.0))?;
    a.mul_(2)?;
    graph.replay()?;
    assert_eq!(norm.item::<f64>()?, 8.0);
    Ok(())
}

#[test]
fn indefinite_matrices_take_blocks_of_two() -> Result<()> {
    // The expected factors are PyTorch's.
    let rows = |rows: [[f64; 4]; 4]| matrix(rows.as_flattened(), &[4, 4]);
    let a = rows([[0.0; 4], [1.0, 0.0, 0.0, 0.0], [2.0, 4.0, 0.0, 0.0], [3.0, 5.0, 7.0, 0.0]]);
    let (factors, pivots) = linalg::ldl_factor(&a)?;
    let last = [5.0 / 3.0, 1.0 / 3.0, 5.0 / 28.0, -85.0 / 28.0];
    let third = [7.0 / 3.0, 2.0 / 3.0, -28.0 / 3.0, 0.0];
    assert_near(Ok(factors), &rows([[0.0; 4], [3.0, 0.0, 0.0, 0.0], third, last]))?;
    assert_eq!(pivots.to_vec::<i32>()?, [-4, -4, 3, 4]);

    for (dtype, hermitian) in [(Double, false), (ComplexDouble, false), (ComplexDouble, true)] {
        let (half, b) = (noise(&[3, 9, 9], 1, dtype)?.tril(-1)?, noise(&[9, 2], 2, dtype)?);
        let a = (&half + if hermitian { half.adjoint() } else { half.mt() })?;
        let options = LdlOptions::new().with_hermitian(hermitian);
        let (factors, pivots) = linalg::ldl_factor_with(&half, options)?;
        assert!(pivots.min()?.item::<i32>()? < 0);
        assert_near(a.matmul(&linalg::ldl_solve_with(&factors, &pivots, &b, options)?), &b)?;
    }
    Ok(())
}

#[test]
fn gradients_hold_where_the_recording_does_not_look() -> Result<()> {
    let singular =
        [matrix(&[1.0, 2.0, 3.0, 2.0, 4.0, 6.0, 1.0, 0.0, 5.0], &[3, 3])
            .with_requires_grad(true)?];
    gradcheck(|x| linalg::det(&x[0]), &singular)?;
    // Equal singular values matter only to the vectors.
    let repeated = [aten::eye(3, Double)?.with_requires_grad(true)?];
    gradcheck(|x| linalg::svd(&x[0])?.1.sum(), &repeated)?;

    let twice = || GradcheckOptions::new().with_order(2);
    let scales = matrix(&[0.1, 3.0], &[2, 1, 1]);
    let batch = [noise(&[2, 2, 2], 1, Double)?.with_requires_grad(true)?];
    gradcheck_with(|x| linalg::matrix_exp(&(&x[0] * &scales)?), &batch, twice())?;
    let unpivoted = LuOptions::new().with_pivot(false);
    gradcheck_with(|x| Ok(linalg::lu_factor_with(&x[0], unpivoted)?.0), &batch, twice())?;
    let system = [noise(&[2, 2], 2, Double)?.with_requires_grad(true)?, batch[0].clone()];
    gradcheck_with(|x| linalg::solve(&x[0], &x[1]), &system, twice())
}
