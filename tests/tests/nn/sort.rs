use std::cmp::Ordering;

use aten::ScalarType::{self, BFloat16, Bool, Byte, Char, Double, Float, Half, Int, Long, Short};
use aten::{ErrorKind, Result, SortOptions, Tensor, TopkOptions};
use aten_tests::devices;

use super::{assert_refused, noise, random, tensor, values};

/// Checks the first `k` of each row along `dim`, against a stable sort that puts NaN last.
#[track_caller]
fn check(x: &Tensor, dim: i64, descending: bool, k: i64, got: (Tensor, Tensor)) -> Result<()> {
    let rows = |tensor: &Tensor| tensor.transpose(dim, -1).map(|rows| values(&rows));
    let compare = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
    let direct = if descending { Ordering::reverse } else { std::convert::identity };
    let mut expected = Vec::new();
    for row in rows(x)?.chunks(x.size(dim)? as usize) {
        let mut entries = Vec::from_iter(row.iter().copied().zip(0..));
        entries.sort_by(|a, b| direct(compare(a.0, b.0)));
        expected.extend(entries.into_iter().take(k as usize));
    }
    assert_eq!((got.0.dtype(), got.1.dtype(), got.0.size(dim)?), (x.dtype(), Long, k));
    let got = Vec::from_iter(rows(&got.0)?.into_iter().zip(rows(&got.1)?));
    assert_eq!(got.len(), expected.len());
    for (at, (got, (value, index))) in got.into_iter().zip(expected).enumerate() {
        let same = got.0.to_bits() == value.to_bits() && got.1 == f64::from(index);
        assert!(
            same,
            "{x:?}, k {k}, descending {descending}: {got:?} at {at}, not {value}, {index}"
        );
    }
    Ok(())
}

#[track_caller]
fn check_sort(x: &Tensor, dim: i64, descending: bool) -> Result<()> {
    let options = SortOptions::new().with_dim(dim).with_descending(descending);
    check(x, dim, descending, x.size(dim)?, x.sort_with(options)?)
}

#[track_caller]
fn check_topk(x: &Tensor, dim: i64, largest: bool, k: i64) -> Result<()> {
    check(
        x,
        dim,
        largest,
        k,
        x.topk_with(k, TopkOptions::new().with_dim(dim).with_largest(largest))?,
    )
}

#[test]
fn every_dtype_sorts_stably_with_nan_last() -> Result<()> {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    for device in devices() {
        for dtype in [Bool, Byte, Char, Short, Int, Long, Half, BFloat16, Float, Double] {
            let row = match dtype.is_floating_point() {
                true => [1.0, nan, 0.0, -0.0, -inf, -nan, inf, -1e-7, 0.0, 1.0],
                false => [1.0, 127.0, 0.0, -128.0, -1.0, 0.0, 127.0, 3.0, -1.0, 1.0],
            };
            let x = tensor(&row.repeat(30), &[300], dtype, device);
            for descending in [false, true] {
                check_sort(&x, 0, descending)?;
                if dtype != Bool {
                    check_topk(&x, 0, descending, 100)?;
                }
            }
        }
        let extremes =
            Tensor::from_slice(&[i64::MAX, i64::MIN, i64::MAX - 1, i64::MAX], [4])?.to(device)?;
        assert_eq!(extremes.argsort()?.to_vec::<i64>()?, [1, 2, 0, 3]);
    }
    Ok(())
}

#[test]
fn rows_of_any_length_sort() -> Result<()> {
    for device in devices() {
        for sizes in [[5, 1], [700, 3], [9, 500], [2, 2048], [2, 2049], [2, 9001]] {
            check_sort(&random(&sizes, 1, BFloat16, device), 1, false)?;
        }
        check_sort(&random(&[70_000], 1, Double, device), 0, true)?;
    }
    Ok(())
}

#[test]
fn topk_is_the_start_of_a_sort() -> Result<()> {
    for device in devices() {
        for (sizes, k) in [
            ([40, 8], 2),
            ([3, 257], 1),
            ([2, 2050], 50),
            ([2, 4096], 128),
            ([2, 5000], 129),
            ([1, 50_257], 50),
            ([1, 35_000], 128),
        ] {
            check_topk(&random(&sizes, 1, Float, device), 1, true, k)?;
        }
        // Ties, a rising row, and the best elements all among a few threads' share.
        let patterns: [fn(i32) -> i32; 3] = [|_| 0, |i| i, |i| -(i % 256)];
        for pattern in patterns {
            let row = Vec::from_iter((0..4500).map(pattern));
            check_topk(&Tensor::from_slice(&row, [4500])?.to(device)?, 0, true, 128)?;
        }
    }
    Ok(())
}

#[test]
fn any_dimension_of_any_view() -> Result<()> {
    for device in devices() {
        let base =
            tensor(&Vec::from_iter(noise(120, 1).iter().map(|x| 5.0 * x)), &[4, 5, 6], Int, device);
        let expanded = base.narrow(1, 0, 1)?.expand([4, 3, 6])?;
        for x in [base.permute([2, 0, 1])?, base.narrow(2, 1, 4)?, expanded] {
            for dim in -3..0 {
                check_sort(&x, dim, true)?;
                check_topk(&x, dim, false, 2)?;
            }
        }
        let permuted = base.permute([2, 0, 1])?;
        assert_eq!(permuted.argsort()?.strides(), permuted.strides());
        assert!(permuted.topk(2)?.0.is_contiguous());
        assert_eq!(base.topk(0)?.1.sizes(), [4, 5, 0]);
        assert_eq!(random(&[0, 3], 1, Float, device).sort()?.0.sizes(), [0, 3]);
        assert_eq!(random(&[], 1, Float, device).argsort()?.item::<i64>()?, 0);
    }
    Ok(())
}

#[test]
fn misfits_are_refused() -> Result<()> {
    let x = aten::ones([2, 3], Float)?;
    for k in [-1, 4] {
        assert_refused(x.topk(k), ErrorKind::InvalidArgument, "for a dimension of size 3");
    }
    assert_refused(
        x.sort_with(SortOptions::new().with_dim(2)),
        ErrorKind::Index,
        "sort: dimension 2",
    );
    assert_refused(x.to(Bool)?.topk(1), ErrorKind::Dtype, "topk: not implemented");
    assert_refused(x.to(ScalarType::ComplexFloat)?.argsort(), ErrorKind::Dtype, "not implemented");
    Ok(())
}

#[test]
fn a_dimension_or_a_dtype_stands_for_its_options() -> aten::Result<()> {
    let x = tensor(&[3.0, 0.0, 1.0, 2.0], &[2, 2], ScalarType::Half, aten::Device::CPU);
    assert_eq!(values(&x.sort_with(0)?.0), [1.0, 0.0, 3.0, 2.0]);
    assert_eq!(values(&x.topk_with(1, 0)?.0), [3.0, 2.0]);
    assert_eq!(x.repeat_interleave_with(3_u32, 1)?.sizes(), [2, 6]);
    assert_eq!(x.softmax_with(0, ScalarType::Float)?.dtype(), ScalarType::Float);
    assert_eq!(x.cumsum_with(0, ScalarType::Double)?.dtype(), ScalarType::Double);
    Ok(())
}
