use std::cmp::Ordering;

use aten::ScalarType::{self, BFloat16, Bool, Byte, Char, Double, Float, Half, Int, Long, Short};
use aten::cuda::Graph;
use aten::{Device, ErrorKind, Result, SortOptions, Tensor, TopkOptions};
use aten_tests::{devices, gpu};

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
        for sizes in [[37, 9], [19, 128], [3, 257], [3, 1024], [2, 1025], [1, 4096], [2, 4097]] {
            check_sort(&random(&sizes, 1, Float, device), 1, true)?;
        }
        for length in [100, 1000, 3000, 9000] {
            check_sort(&random(&[length], 1, Double, device), 0, true)?;
        }
    }
    Ok(())
}

/// A pass is skipped for each byte that all keys share, so the others change buffers.
#[test]
fn integers_that_share_bytes_sort() -> Result<()> {
    for device in devices() {
        for mask in [0, 0xff00, 0x00ff_00ff_0000, 0x7f00_00ff_0000_ff03] {
            let row = (0..2 * 4200_i64).map(|i| i.wrapping_mul(0x1e37_79b9_7f4a_7c15) & mask);
            let x = Tensor::from_slice(&Vec::from_iter(row), [2, 4200])?;
            assert_sorts_as_on_the_cpu(&x.to(device)?, &[])?;
        }
    }
    Ok(())
}

/// Checks `sort` of rows, and `topk` and `kthvalue` for each of `ks`, bit for bit.
#[track_caller]
fn assert_sorts_as_on_the_cpu(x: &Tensor, ks: &[i64]) -> Result<()> {
    let results = |x: &Tensor| {
        let chosen = ks.iter().flat_map(|&k| [x.topk(k), x.kthvalue(k)]);
        chosen.chain([x.sort()]).collect::<Result<Vec<_>>>()
    };
    let bytes = |x: &Tensor| x.to(Device::CPU)?.reshape([-1])?.view_dtype(Byte)?.to_vec::<u8>();
    for (at, (got, wanted)) in results(x)?.iter().zip(results(&x.to(Device::CPU)?)?).enumerate() {
        let same = bytes(&got.0)? == bytes(&wanted.0)? && bytes(&got.1)? == bytes(&wanted.1)?;
        assert!(same, "result {at} for {:?} of {}, with {ks:?}", x.sizes(), x.dtype());
    }
    Ok(())
}

#[test]
fn long_rows_keep_ties_in_order_and_zeros_and_nans_as_they_are() -> Result<()> {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let row = [1.0, nan, 0.0, -0.0, -inf, -nan, inf, -1e-7, 0.0, 1.0].repeat(900);
    for dtype in [BFloat16, Float] {
        assert_sorts_as_on_the_cpu(&tensor(&row, &[2, 4500], dtype, gpu()), &[1, 500, 2200, 4500])?;
    }
    // So many tiles that a kernel of its own adds up their counts.
    let bytes = Vec::from_iter((0..140_000_u32).map(|i| (i.wrapping_mul(i) >> 9) as u8));
    assert_sorts_as_on_the_cpu(&Tensor::from_slice(&bytes, [140_000])?.to(gpu())?, &[5000])
}

#[test]
fn many_blocks_sort_and_select_at_once() -> Result<()> {
    check_at_scale(1)
}

#[test]
#[ignore = "needs a GPU's speed"]
fn a_whole_gpu_sorts_and_selects_at_once() -> Result<()> {
    check_at_scale(300)
}

fn check_at_scale(scale: i64) -> Result<()> {
    for dtype in [BFloat16, Float, Double] {
        for sizes in [[1, 17_001 * scale], [2 * scale, 5003], [2 * scale, 1500], [9 * scale, 130]] {
            let x = random(&sizes, 2, dtype, gpu());
            assert_sorts_as_on_the_cpu(&x, &[sizes[1] / 3])?;
        }
    }
    Ok(())
}

#[test]
fn a_graph_sorts_and_selects_what_it_is_given() -> Result<()> {
    let x = random(&[5000], 1, BFloat16, gpu());
    let (graph, (sorted, top)) = Graph::capture(|| Result::<_>::Ok((x.sort()?, x.topk(300)?)))?;
    for seed in [2, 3] {
        x.copy_(&random(&[5000], seed, BFloat16, gpu()))?;
        graph.replay()?;
        check(&x, 0, false, 5000, sorted.clone())?;
        check(&x, 0, true, 300, top.clone())?;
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
            ([1, 9000], 4500),
            ([1, 9000], 4501),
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
