//! Sums of narrow elements are kept in 32 bits, and rounded once.

use aten::ScalarType::{self, BFloat16, Byte, Char, Double, Half, Long, Short};
use aten::cuda::{Graph, memory_stats};
use aten::{
    AddOptions, Device, IndexAddOptions, IndexPutOptions, NormOptions, ReduceOptions, Result,
    Tensor,
};
use aten_tests::{devices, gpu, isolated};

use super::model::vector;

fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    tensor.to(Device::CPU)?.to(Double)?.to_vec()
}

fn rounded(value: f64, dtype: ScalarType) -> Result<f64> {
    vector(&[value], Device::CPU).to(dtype)?.item()
}

#[test]
fn many_ones_in_one_place() -> Result<()> {
    for device in devices() {
        for dtype in [Half, BFloat16] {
            let ones = aten::ones([5000], (dtype, device))?;
            let (index, total) = (aten::ones([5000], (Long, device))?, rounded(5000.0, dtype)?);
            // The terms are many for the first tensor, and few for the second.
            for len in [3, 40_000] {
                let zeros = || aten::zeros([len], (dtype, device));
                let put = zeros()?;
                put.index_put_with_(&index, &ones, IndexPutOptions::new().with_accumulate(true))?;
                let scattered = zeros()?.scatter_add(0, &index, &ones)?;
                for sums in [put, scattered, zeros()?.index_add(0, &index, &ones)?] {
                    assert_eq!(values(&sums.narrow(0, 0, 3)?)?, [0.0, total, 0.0], "{sums:?}");
                    assert_eq!(sums.count_nonzero()?.item::<i64>()?, 1);
                }
            }
            let last = ones.cumsum(0)?.select(0, -1)?;
            let norm = ones.vector_norm_with(NormOptions::new().with_ord(1.0))?;
            for sum in [ones.sum()?, last, ones.matmul(&ones)?, norm] {
                assert_eq!(sum.item::<f64>()?, total, "{sum:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn skewed_indices_lose_no_term() -> Result<()> {
    check_at_scale(1)
}

#[test]
#[ignore = "needs a GPU's speed"]
fn skewed_indices_lose_no_term_on_a_full_gpu() -> Result<()> {
    check_at_scale(100)
}

/// Half of the indices are one value, and the rest spread over more places than a block has room for.
/// The terms are small integers, so any order gives the same sums.
fn check_at_scale(scale: i64) -> Result<()> {
    // Single terms, short rows, whole rows into few places, and those into a hash table.
    for (count, width, places) in
        [(20_000, 1, 9000), (3000, 7, 3000), (1100, 130, 16), (70, 33, 5000)]
    {
        let (count, places) = (count * scale, if places > 16 { places * scale } else { places });
        let index =
            Vec::from_iter((0..count).map(|i| if i % 2 == 0 { 3 } else { i * 7919 % places }));
        let terms = Vec::from_iter((0..count * width).map(|i| i * 31 % 11 - 5));
        for dtype in [BFloat16, ScalarType::Float, Double, ScalarType::Int, Long, Short] {
            let sums = |device| {
                let terms =
                    vector(&terms, Device::CPU).to(dtype)?.to(device)?.view([count, width])?;
                let ones = aten::ones([places, width], (dtype, device))?;
                values(ones.index_add_(0, &vector(&index, device), &terms)?)
            };
            assert!(sums(gpu())? == sums(Device::CPU)?, "{count} × {width} of {dtype}");
        }
    }
    Ok(())
}

#[test]
fn a_row_with_a_bad_index_is_left_out() -> Result<()> {
    let index = Vec::from_iter((0..100_i64).map(|i| if i == 70 { 2 } else { i % 2 }));
    let (sums, ones) = (aten::zeros([2, 40], gpu())?, aten::ones([100, 40], gpu())?);
    sums.index_add_(0, &vector(&index, gpu()), &ones)?;
    let error = aten::cuda::current_stream(None)?.synchronize().unwrap_err().to_string();
    assert!(error.contains("index 2 is out of range for size 2"), "{error}");
    assert_eq!(values(&sums)?, [[49.0; 40], [50.0; 40]].concat());
    Ok(())
}

#[test]
fn long_products_are_rounded_once() -> Result<()> {
    for device in devices() {
        for (dtype, factor) in [(Half, 1.0 + 1.0 / 1024.0), (BFloat16, 1.0 + 1.0 / 128.0)] {
            let x = aten::full([512], factor, (dtype, device))?;
            for product in [x.prod()?, x.cumprod(0)?.select(0, -1)?] {
                assert_eq!(product.item::<f64>()?, rounded(f64::powi(factor, 512), dtype)?);
            }
        }
    }
    Ok(())
}

#[test]
fn terms_are_not_rounded_after_scaling() -> Result<()> {
    for device in devices() {
        // Each term is beyond float16, and their sum is not.
        let source = vector(&[60_000.0_f32, -59_968.0], device).to(Half)?;
        let (x, index) = (aten::ones([1], (Half, device))?, vector(&[0_i64, 0], device));
        x.index_add_with_(0, &index, &source, IndexAddOptions::new().with_alpha(3))?;
        assert_eq!(x.item::<f64>()?, 97.0);
    }
    Ok(())
}

#[test]
fn rows_of_a_view_get_their_own_sums_and_its_gaps_none() -> Result<()> {
    for device in devices() {
        for dtype in [Byte, Char, Short, Half, BFloat16] {
            for (rows, width) in [(7, 1), (7, 5), (4000, 1), (4000, 5)] {
                let whole = aten::ones([rows, width + 2], (dtype, device))?;
                let picks = Vec::from_iter((0..600).map(|i: i64| (i % 150).pow(2) % rows));
                let terms = Vec::from_iter((0..600 * width).map(|i| i % 11));
                let source = vector(&terms, device).view([600, width])?.to(dtype)?;
                whole.narrow(1, 1, width)?.index_add_(0, &vector(&picks, device), &source)?;

                let mut expected = vec![1; whole.numel() as usize];
                for (i, term) in (0..).zip(terms) {
                    let row = picks[(i / width) as usize];
                    expected[(row * (width + 2) + 1 + i % width) as usize] += term;
                }
                let expected = vector(&expected, Device::CPU).to(dtype)?;
                assert!(values(&whole)? == values(&expected)?, "{whole:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_small_update_takes_little_memory_and_can_be_replayed() {
    isolated(|| -> Result<()> {
        let table = aten::zeros([20_000, 64], (BFloat16, gpu()))?;
        let (index, rows) = (vector(&[5_i64, 9, 5], gpu()), aten::ones([3, 64], table.options())?);
        let before = memory_stats(None)?.allocated_bytes.peak;
        table.index_add_(0, &index, &rows)?;
        assert!(memory_stats(None)?.allocated_bytes.peak - before < 1 << 16);

        let (graph, ()) = Graph::capture(|| table.index_add_(0, &index, &rows).map(drop))?;
        graph.replay()?;
        index.copy_(&vector(&[9_i64, 19_999, 9], gpu()))?;
        graph.replay()?;
        let sums = table.index(vector(&[5_i64, 9, 19_999], gpu()))?.sum_with(1)?;
        assert_eq!(values(&sums)?, [256.0, 256.0, 64.0]);
        assert_eq!(table.count_nonzero()?.item::<i64>()?, 3 * 64);
        Ok(())
    });
}

#[test]
fn a_scaled_sum_is_rounded_once() -> Result<()> {
    for device in devices() {
        let (a, b) = (0.276_855_468_75, -2.607_421_875);
        let [x, y] = [a, b].map(|value| vector(&[value; 40], device).to(Half).unwrap());
        let sum = x.add_with(&y, AddOptions::new().with_alpha(0.1))?;
        assert_eq!(values(&sum)?, [rounded(a + 0.1 * b, Half)?; 40]);

        let (a, b, how) = (0.730_468_75, 0.525_803, AddOptions::new().with_alpha(1.5));
        let (x, y) = (vector(&[a; 40], device).to(BFloat16)?, aten::full([], b, (Double, device))?);
        for difference in [&x.sub_with(b, how)?, &x.sub_with(&y, how)?, x.sub_with_(&y, how)?] {
            assert_eq!(difference.dtype(), BFloat16);
            assert_eq!(values(difference)?, [rounded(a - 1.5 * b, BFloat16)?; 40]);
        }
    }
    Ok(())
}

#[test]
fn a_sum_rounds_its_elements_to_its_dtype_where_pytorch_does() -> Result<()> {
    for device in devices() {
        // In bfloat16, 257 is 256.
        let x = vector(&[257.0_f32, -256.0].repeat(4), device).view([2, 2, 2])?;
        let sum =
            |dims: [i64; 2]| values(&x.sum_with(ReduceOptions::from(dims).with_dtype(BFloat16))?);
        assert_eq!(sum([1, 2])?, [0.0; 2]);
        assert_eq!(sum([0, 2])?, [if device.is_cpu() { 2.0 } else { 0.0 }; 2]);
    }
    Ok(())
}
