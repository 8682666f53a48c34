//! The `_out` forms of element-wise ops and products.

use aten::{
    Activation, AddOptions, AddmmOptions, Device, ErrorKind, LinearOptions, Result, ScalarType,
    Tensor, tensor,
};
use aten_tests::{devices, gpu};

use crate::{assert_fails, values};

/// Outputs like `model`: contiguous, one element off any alignment, and transposed.
fn outputs(model: &Tensor) -> Result<[Tensor; 3]> {
    let [rows, columns] = model.shape()?;
    let new = |sizes: &[i64]| aten::full(sizes, 1, model.options());
    let shifted = new(&[rows * columns + 1])?.slice(0, 1..)?.view([rows, columns])?;
    Ok([new(&[rows, columns])?, shifted, new(&[columns, rows])?.t()?])
}

/// Requires `into` to put `expected` in each kind of output.
#[track_caller]
fn assert_writes(expected: Result<Tensor>, into: impl Fn(&Tensor) -> Result<&Tensor>) {
    let expected = expected.unwrap();
    for out in outputs(&expected).unwrap() {
        assert!(into(&out).unwrap().is_alias_of(&out));
        assert_eq!(values(&out), values(&expected));
    }
}

#[test]
fn element_wise_ops_write_their_usual_result() -> Result<()> {
    for device in devices() {
        let (x, row) = (tensor([[1.5, -2.0], [3.0, 4.0]], device)?, tensor([2, 3], device)?);
        let (whole, twice) = (x.to(ScalarType::Int)?, AddOptions::new().with_alpha(2));
        assert_writes(x.add(&row), |out| x.add_out(&row, out));
        assert_writes(x.add_with(&row, twice), |out| x.add_with_out(&row, twice, out));
        assert_writes(x.exp(), |out| x.exp_out(out));
        assert_writes(x.gt(2), |out| x.gt_out(2, out));
        assert_writes(x.clamp(None, 2), |out| x.clamp_out(None, 2, out));
        assert_writes(whole.floor(), |out| whole.floor_out(out));
        assert_writes(whole.isnan(), |out| whole.isnan_out(out));
        let mask = x.gt(2)?;
        assert_writes(aten::r#where(&mask, &x, 0), |out| aten::where_out(&mask, &x, 0, out));
    }
    Ok(())
}

#[test]
fn products_write_their_usual_result() -> Result<()> {
    use ScalarType::{BFloat16, Float, Int};
    let cases = [(1, 16, Float), (24, 16, Float), (24, 16, BFloat16), (3, 16, Int), (3, 0, Float)];
    for (device, (rows, terms, dtype)) in devices().into_iter().flat_map(|d| cases.map(|c| (d, c)))
    {
        // Small whole numbers, whose sums are exact in any order.
        let draw = |sizes: &[i64]| aten::randint(-2..3, sizes, Device::CPU)?.to((dtype, device));
        let (a, b, bias) = (draw(&[rows, terms])?, draw(&[terms, 8])?, draw(&[8])?);
        assert_writes(a.matmul(&b), |out| a.matmul_out(&b, out));
        let scaled = AddmmOptions::new().with_beta(2);
        assert_writes(bias.addmm_with(&a, &b, scaled), |out| bias.addmm_out(&a, &b, scaled, out));
        let (weight, options) = (b.t()?, LinearOptions::new().with_bias(&bias));
        assert_writes(a.linear_with(&weight, options), |out| a.linear_out(&weight, options, out));
    }
    Ok(())
}

#[test]
fn a_product_may_overwrite_its_own_arguments() -> Result<()> {
    for device in devices() {
        let x = tensor([[1.0, 2.0], [3.0, 4.0]], device)?;
        assert_eq!(values(x.matmul_out(&x, &x)?), [7.0, 10.0, 15.0, 22.0]);
        let options = LinearOptions::new().with_activation(Activation::Relu).with_residual(&x);
        let identity = aten::eye(2, device)?;
        assert_eq!(values(x.linear_out(&identity, options, &x)?), [14.0, 20.0, 30.0, 44.0]);
    }
    Ok(())
}

#[test]
fn an_output_that_does_not_fit_is_refused_and_left_alone() -> Result<()> {
    let x = aten::ones([2, 2], Device::CPU)?;
    let larger = aten::zeros([3, 2, 2], Device::CPU)?;
    let whole = aten::zeros([2, 2], ScalarType::Long)?;
    assert_fails(x.exp_out(&larger), ErrorKind::Shape, "`out` has [3, 2, 2]");
    assert_fails(x.matmul_out(&x, &larger), ErrorKind::Shape, "`out` has [3, 2, 2]");
    assert_fails(x.exp_out(&whole), ErrorKind::Dtype, "cannot store a float32 result");
    assert_fails(x.matmul_out(&x, &whole), ErrorKind::Dtype, "`out` is int64");
    assert_fails(x.matmul_out(&x, &x.to(gpu())?), ErrorKind::Device, "cuda:0");
    assert_fails(whole.floor_out(&whole.to(gpu())?), ErrorKind::Device, "cuda:0");
    assert_fails(x.exp_out(&x.t()?), ErrorKind::Overlap, "shares memory");
    assert_eq!((values(&larger), values(&whole)), (vec![0.0; 12], vec![0.0; 4]));
    Ok(())
}
