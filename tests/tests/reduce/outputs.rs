//! The `_out` forms of reductions and scans.

use aten::{
    Device, ErrorKind, NormOptions, ReduceOptions, Result, ScalarType::*, ScanOptions, Tensor,
    VarOptions,
};
use aten_tests::{devices, gpu};

use super::model::{Array, vector};

/// An op along one dimension, in its two forms.
struct Forms {
    name: &'static str,
    new: fn(&Tensor, i64) -> Result<Tensor>,
    out: for<'o> fn(&Tensor, i64, &'o Tensor) -> Result<&'o Tensor>,
}

macro_rules! forms {
    ($new:ident, $out:ident $(, $options:expr)?) => {
        Forms {
            name: stringify!($out),
            new: |x, dim| x.$new(dim $(, $options)?),
            out: |x, dim, out| x.$out(dim, $($options,)? out),
        }
    };
}

const OPS: [Forms; 16] = [
    forms!(sum_with, sum_out),
    forms!(mean_with, mean_out),
    forms!(prod_with, prod_out),
    forms!(count_nonzero_with, count_nonzero_out),
    forms!(any_with, any_out),
    forms!(all_with, all_out),
    forms!(amax_with, amax_out),
    forms!(amin_with, amin_out),
    forms!(argmax_with, argmax_out),
    forms!(argmin_with, argmin_out),
    forms!(var_with, var_out),
    forms!(std_with, std_out),
    forms!(vector_norm_with, vector_norm_out),
    forms!(logsumexp_with, logsumexp_out),
    forms!(cumsum_with, cumsum_out, ScanOptions::new()),
    forms!(cumprod_with, cumprod_out, ScanOptions::new()),
];

fn input(device: Device) -> Tensor {
    Array::random(&[3, 4, 5], -2..3, 1).tensor(Float, device)
}

#[test]
fn out_gets_the_result_in_any_layout_and_its_neighbours_stay() -> Result<()> {
    for device in devices() {
        let x = input(device);
        for Forms { name, new, out } in OPS {
            let expected = new(&x, 1)?;
            // The first part is contiguous, and starts inside its storage. The second has gaps.
            for dim in [0, expected.dim()] {
                let mut sizes = expected.sizes().to_vec();
                sizes.insert(dim as usize, 3);
                let whole = aten::ones(&sizes, expected.options())?;
                let part = whole.select(dim, 1)?;
                assert!(std::ptr::eq(out(&x, 1, &part)?, &part));
                let ones = Array::new(expected.sizes(), |_| 1.0);
                Array::of(&expected).assert_equal(&part, name);
                ones.assert_equal(&whole.select(dim, 0)?, name);
                ones.assert_equal(&whole.select(dim, 2)?, name);
            }
        }
    }
    Ok(())
}

#[test]
fn out_may_overlap_the_input() -> Result<()> {
    for device in devices() {
        for Forms { name, new, out } in OPS {
            let x = input(device);
            let expected = new(&x, 0)?;
            if expected.dtype() == Float {
                let part = if expected.dim() == 3 { x.clone() } else { x.select(0, 2)? };
                Array::of(&expected).assert_equal(out(&x, 0, &part)?, name);
            }
        }
        let x = vector(&[1_i64, 9, 3, 4], device);
        x.slice(0, ..3)?.cumsum_out(0, ScanOptions::new(), &x.slice(0, 1..)?)?;
        assert_eq!(x.to_vec::<i64>()?, [1, 1, 10, 13]);
        x.argmax_out(0, &x.select(0, 1)?)?;
        assert_eq!(x.to_vec::<i64>()?, [1, 3, 10, 13]);
        // The same storage, with no element in common.
        x.slice(0, 1..)?.sum_out(0, &x.select(0, 0)?)?;
        assert_eq!(x.to_vec::<i64>()?, [26, 3, 10, 13]);
    }
    Ok(())
}

#[test]
fn options_apply_to_out() -> Result<()> {
    for device in devices() {
        let x = vector(&[1.0_f32, 3.0, 10.0, 20.0], device).view([2, 2])?;
        let empty = |sizes: &[i64], dtype| aten::empty(sizes, (dtype, device));
        let values = |out: &Tensor| Array::of(out).values;
        let (scalar, row) = (empty(&[], Float)?, empty(&[2], Float)?);
        assert_eq!(values(x.sum_out(ReduceOptions::new(), &scalar)?), [34.0]);
        assert_eq!(values(x.std_out(VarOptions::from(1).with_correction(0.0), &row)?), [1.0, 5.0]);
        let manhattan = NormOptions::from(0).with_ord(1.0);
        assert_eq!(values(x.vector_norm_out(manhattan, &row)?), [11.0, 23.0]);
        let halves = ReduceOptions::from(1).with_keepdim(true).with_dtype(Half);
        assert_eq!(values(x.mean_out(halves, &empty(&[2, 1], Half)?)?), [2.0, 15.0]);
        assert_eq!(values(x.cumsum_out(1, Int, &empty(&[2, 2], Int)?)?), [1.0, 4.0, 10.0, 30.0]);
    }
    Ok(())
}

#[test]
fn no_elements_give_the_identity_or_an_error() -> Result<()> {
    for device in devices() {
        let (x, out) = (aten::empty([2, 0], (Float, device))?, vector(&[7.0_f32, 7.0], device));
        assert_eq!(x.amax_out(1, &out).unwrap_err().kind(), ErrorKind::Shape);
        assert_eq!(out.to_vec::<f32>()?, [7.0, 7.0]);
        assert_eq!(x.prod_out(1, &out)?.to_vec::<f32>()?, [1.0, 1.0]);
        assert_eq!(x.sum_out(1, &out)?.to_vec::<f32>()?, [0.0, 0.0]);
    }
    Ok(())
}

#[test]
fn a_wrong_out_is_refused_and_left_alone() -> Result<()> {
    for (device, other) in [(Device::CPU, gpu()), (gpu(), Device::CPU)] {
        let x = input(device);
        for Forms { name, new, out } in OPS {
            let result = new(&x, 1)?;
            let (sizes, options) = (result.sizes(), result.options());
            for (wrong, kind, cause) in [
                (
                    aten::ones([&[1], sizes].concat(), options)?,
                    ErrorKind::Shape,
                    "`out` has [1, 3,",
                ),
                (aten::ones(sizes, (Double, device))?, ErrorKind::Dtype, "`out` is float64"),
                (aten::ones(sizes, (result.dtype(), other))?, ErrorKind::Device, "`out` on"),
                (aten::ones([1], options)?.expand(sizes)?, ErrorKind::Overlap, "share memory"),
            ] {
                let error = out(&x, 1, &wrong).unwrap_err();
                let message = error.to_string();
                assert!(message.starts_with(name) && message.contains(cause), "{message}");
                assert_eq!(error.kind(), kind, "{message}");
                Array::new(wrong.sizes(), |_| 1.0).assert_equal(&wrong, name);
            }
        }
    }
    Ok(())
}
