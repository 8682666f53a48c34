//! Complex numbers.

use aten::ErrorKind::{Dtype, Shape};
use aten::ScalarType::{ComplexDouble, ComplexFloat, ComplexHalf, Double, Float, Long};
use aten::autograd::{GradcheckOptions, gradcheck, gradcheck_with};
use aten::cuda::Graph;
use aten::{Complex, Device, Result, Tensor};
use aten_tests::numbers::{assert_close, assert_refused, random, tensor, values};
use aten_tests::{devices, gpu};

/// A complex128 tensor of noise.
pub(crate) fn noise(sizes: &[i64], seed: u64, device: Device) -> Tensor {
    random(&[sizes, &[2]].concat(), seed, Double, device).view_as_complex().unwrap()
}

pub(crate) fn numbers(z: &Tensor) -> Vec<Complex<f64>> {
    z.to(Device::CPU).and_then(|z| z.to(ComplexDouble)?.to_vec()).unwrap()
}

#[track_caller]
pub(crate) fn assert_near(
    got: &Tensor,
    expected: impl IntoIterator<Item = Complex<f64>>,
    floor: f64,
) {
    let parts = Vec::from_iter(expected.into_iter().flat_map(|z| [z.re, z.im]));
    assert_close(&got.view_as_real().unwrap(), &parts, floor, "the parts");
}

fn leaf(sizes: &[i64], seed: u64) -> Tensor {
    noise(sizes, seed, Device::CPU).with_requires_grad(true).unwrap()
}

#[test]
fn long_runs_take_any_strides_and_dtypes() -> Result<()> {
    for device in devices() {
        let (a, b) = (noise(&[700, 3], 1, device).t()?, random(&[700], 2, Float, device));
        let (factors, i) = (values(&b), Complex::new(0.0, 1.0));
        let products = numbers(&a).into_iter().zip(factors.iter().cycle()).map(|(a, b)| a * b * i);
        assert_near(&(&a * &b)?.mul(i)?, products, 1.0);
        let narrow = a.to(ComplexFloat)?;
        assert_near(
            &(&narrow * &a)?,
            numbers(&narrow).iter().zip(numbers(&a)).map(|(x, y)| x * y),
            1.0,
        );
    }
    Ok(())
}

#[test]
fn complex32_is_computed_in_complex64() -> Result<()> {
    for device in devices() {
        let z = noise(&[5], 1, device).to(ComplexHalf)?;
        let squares = (&z * &z)?;
        assert_eq!(squares.dtype(), ComplexHalf);
        assert_near(&squares, numbers(&z).into_iter().map(|z| z * z), 1.0);
    }
    Ok(())
}

#[test]
fn cuts_and_extremes_are_those_of_c() -> Result<()> {
    for device in devices() {
        let of = |parts: &[f64]| tensor(parts, &[parts.len() as i64 / 2, 2], Float, device);
        let check = |got: Tensor, parts: &[f64]| {
            assert_close(&got.view_as_real().unwrap(), parts, 1e-30, device);
        };
        let z = of(&[-4.0, 0.0, -4.0, -0.0, 0.0, 0.0]).view_as_complex()?;
        check(z.sqrt()?, &[0.0, 2.0, 0.0, -2.0, 0.0, 0.0]);
        check(z.sgn()?, &[-1.0, 0.0, -1.0, 0.0, 0.0, 0.0]);
        let huge = of(&[3e30, 4e30]).view_as_complex()?;
        check((&huge / huge.conj())?, &[-0.28, 0.96]);
        assert_close(&huge.abs()?, &[5e30], 1.0, device);
        check(of(&[1000.0, 0.0]).view_as_complex()?.exp()?, &[f64::INFINITY, 0.0]);
        check(of(&[-1000.0, 1.0]).view_as_complex()?.tanh()?, &[-1.0, 0.0]);
    }
    Ok(())
}

#[test]
fn views_share_history_across_dtypes() -> Result<()> {
    let twice = GradcheckOptions::new().with_order(2);
    let writes_a_part = |x: &[Tensor]| {
        let z = x[0].t()?.deep_clone()?;
        let earlier = z.real()?;
        z.imag()?.select(0, 1)?.mul_(x[1].abs()?)?;
        z * earlier
    };
    gradcheck_with(writes_a_part, &[leaf(&[2, 3], 1), leaf(&[2], 2)], twice)?;
    let writes_pairs = |x: &[Tensor]| {
        let pairs = x[0].deep_clone()?;
        let earlier = pairs.view_as_complex()?;
        pairs.slice(0, 1..)?.view_as_complex()?.mul_(&x[1])?;
        earlier * pairs.select(1, 0)
    };
    let pairs = random(&[3, 2], 3, Double, Device::CPU).with_requires_grad(true)?;
    gradcheck_with(writes_pairs, &[pairs, leaf(&[2], 4)], twice)
}

#[test]
fn a_part_can_be_an_operand_of_its_whole() -> Result<()> {
    for device in devices() {
        let z = noise(&[600], 1, device);
        let expected = Vec::from_iter(numbers(&z).into_iter().map(|z| z * z.re));
        assert_near(z.mul_(z.real()?)?, expected, 1.0);
    }
    Ok(())
}

#[test]
fn gradcheck_sees_a_slope_that_is_not_conjugated() {
    let z = leaf(&[2], 1);
    assert!(gradcheck(|z| &z[0] * z[0].conj(), &[&z]).is_ok());
    let wrong = |z: &[Tensor]| z[0].detach() + (&z[0] - z[0].detach())?.conj();
    assert!(gradcheck(wrong, &[&z]).is_err());
}

#[test]
fn gradients_at_zero_are_zero() -> Result<()> {
    for function in [Tensor::abs, Tensor::angle, Tensor::sgn, Tensor::std, Tensor::vector_norm] {
        let z = aten::zeros([2], ComplexFloat)?.with_requires_grad(true)?;
        function(&z)?.real()?.sum()?.backward()?;
        assert_eq!(numbers(&z.grad().unwrap()), [Complex::ZERO; 2]);
    }
    Ok(())
}

#[test]
fn a_real_input_gets_the_real_part() -> Result<()> {
    let x = tensor(&[-2.0, 0.5], &[2], Double, Device::CPU).with_requires_grad(true)?;
    let function = |x: &[Tensor]| x[0].pow(&x[1])? + x[0].to(ComplexDouble)?.exp();
    gradcheck_with(function, &[x, leaf(&[2], 1)], GradcheckOptions::new().with_order(2))
}

#[test]
fn rotary_embeddings_work_in_a_graph() -> Result<()> {
    let (x, angles) = (random(&[3, 4, 2], 1, Double, gpu()), random(&[4], 2, Double, gpu()));
    let (graph, rotated) = Graph::capture(|| -> Result<_> {
        x.view_as_complex()? * aten::polar(&aten::ones([], x.options())?, &angles)
    })?;
    x.copy_(&random(&[3, 4, 2], 3, Double, gpu()))?;
    graph.replay()?;
    let turns = values(&angles).into_iter().map(|angle| Complex::new(angle.cos(), angle.sin()));
    let expected =
        numbers(&x.view_as_complex()?).into_iter().zip(turns.cycle()).map(|(z, w)| z * w);
    assert_near(&rotated, expected, 1.0);
    Ok(())
}

#[test]
fn bad_input_is_refused() -> Result<()> {
    let (z, x) = (aten::ones([3], ComplexFloat)?, aten::ones([3, 3], Float)?);
    assert_refused(x.view_as_complex(), Shape, "sizes [3, 3]");
    assert_refused(x.narrow(1, 0, 2)?.view_as_complex(), Shape, "strides [3, 1]");
    assert_refused(x.view([9])?.narrow(0, 1, 2)?.view_as_complex(), Shape, "offset 1");
    assert_refused(aten::ones([1; 16], ComplexFloat)?.view_as_real(), Shape, "rank 17");
    assert_refused(x.imag(), Dtype, "float32");
    assert_refused(aten::complex(&x.to(Long)?, &x.to(Long)?), Dtype, "int64");
    assert_refused(x.mul_(&z), Dtype, "cannot store a complex64 result");
    assert_refused(leaf(&[], 1).exp()?.backward(), Dtype, "a complex gradient");
    assert_refused(z.adjoint(), Shape, "[3]");
    for result in [z.lt(&z), z.floor(), z.relu(), z.sign(), z.amax(), z.abs_().cloned()] {
        assert_refused(result, Dtype, "complex64");
    }
    Ok(())
}
