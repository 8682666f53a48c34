//! Bad input gets an error that names the op and the values.

use aten::TensorIndex::{Ellipsis, NewAxis};
use aten::{
    CloseOptions, Device, ErrorKind, ReduceOptions, RepeatInterleaveOptions, Result, ScalarType::*,
    ScanOptions, Slice, Tensor,
};
use aten_tests::{devices, gpu, isolated};

use super::model::vector;

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, op: &str, cause: &str) {
    let error = result.unwrap_err();
    let message = error.to_string();
    assert!(message.starts_with(&format!("{op}: ")) && message.contains(cause), "{message}");
    assert_eq!(error.kind(), kind, "{message}");
}

#[test]
fn reductions_check_their_arguments() -> Result<()> {
    use ErrorKind::{Dtype, Index, InvalidArgument, Shape};
    for device in devices() {
        let [x, ints, bools, complex] =
            [Float, Long, Bool, ComplexFloat].map(|d| aten::empty([2, 3], (d, device)).unwrap());
        refused(x.sum_with(2), Index, "sum", "dimension 2 is out of range");
        refused(x.amax_with(i64::MIN), Index, "amax", "out of range");
        refused(x.mean_with([1, -1]), Index, "mean", "dimension 1 twice");
        refused(x.cumsum(-3), Index, "cumsum", "dimension -3");
        refused(ints.mean(), Dtype, "mean", "int64");
        refused(ints.std(), Dtype, "std", "int64");
        refused(ints.vector_norm(), Dtype, "vector_norm", "int64");
        let half = ReduceOptions::new().with_dtype(Half);
        refused(x.vector_norm_with(half), Dtype, "vector_norm", "narrowing");
        refused(bools.argmax(), Dtype, "argmax", "bool");
        refused(x.cumsum_with(0, ScanOptions::new().with_dtype(Bool)), Dtype, "cumsum", "bool");
        refused(complex.amax(), Dtype, "amax", "complex64");
        refused(complex.cummax(0), Dtype, "cummax", "complex64");
        refused(x.allclose(&ints), Dtype, "allclose", "float32 and int64");
        refused(x.isclose(&x.t()?), Shape, "isclose", "[2, 3] and [3, 2]");
        let negative = CloseOptions::new().with_atol(-1.0);
        refused(x.allclose_with(&x, negative), InvalidArgument, "allclose", "atol -1");
    }
    Ok(())
}

#[test]
fn lookups_check_their_arguments() -> Result<()> {
    use ErrorKind::{Dtype, Index, InvalidArgument, Overlap, Shape};
    for device in devices() {
        let (x, one) = (aten::zeros([2, 3], (Float, device))?, vector(&[1_i64], device));
        let (row, matrix) = (x.slice(0, ..1)?, one.view([1, 1])?);
        refused(x.index_select(0, &matrix), Shape, "index_select", "[1, 1]");
        refused(x.index_select(0, &one.to(Float)?), Dtype, "index_select", "float32");
        refused(x.slice(0, ..0)?.index_select(0, &one), Index, "index_select", "empty dimension 0");
        refused(aten::embedding(&one, &one), Shape, "embedding", "matrix");
        refused(x.gather(0, &one), Shape, "gather", "[1] do not fit a tensor of sizes [2, 3]");
        refused(x.gather(0, &matrix.expand([1, 4])?), Shape, "gather", "[1, 4]");
        refused(x.scatter(0, &matrix.expand([2, 1])?, &row), Shape, "scatter", "[1, 3]");
        refused(x.scatter_add(0, &matrix, &matrix), Dtype, "scatter_add", "float32 and int64");
        refused(x.to(Byte)?.scatter(0, &matrix, 300), InvalidArgument, "scatter", "300");
        refused(x.index_copy_(0, &one, &x), Shape, "index_copy_", "[1, 3], got [2, 3]");
        refused(x.index_copy_(0, &one.to(Int)?, &row), Dtype, "index_copy_", "int32");
        refused(row.expand([2, 3])?.index_add_(0, &one, &row), Overlap, "index_add_", "[0, 1]");
        refused(x.masked_select(&x), Dtype, "masked_select", "float32");
        refused(x.masked_select(&x.t()?.eq(0)?), Shape, "masked_select", "[3, 2]");
    }
    Ok(())
}

#[test]
fn subscripts_check_their_arguments() -> Result<()> {
    use ErrorKind::{Dtype, Index, InvalidArgument, Shape};
    for device in devices() {
        let x = aten::zeros([2, 3], (Float, device))?;
        let (two, three) = (vector(&[0_i64; 2], device), vector(&[0_i64; 3], device));
        refused(x.index((0, 0, 0)), Index, "index", "3 indices are too many");
        refused(x.index((.., -4)), Index, "index", "index -4 is out of range for size 3");
        refused(x.index((Ellipsis, 0, Ellipsis)), Index, "index", "ellipsis");
        refused(x.index(Slice::from(..).with_step(0)), InvalidArgument, "index", "step");
        refused(x.index(vec![NewAxis; 15]), Shape, "index", "rank 17");
        refused(
            x.index(two.view([2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1])?),
            Shape,
            "index",
            "rank 17",
        );
        refused(x.index((&two, &three)), Shape, "index", "[[2], [3]] do not broadcast");
        refused(x.index(three.eq(0)?), Shape, "index", "mask of sizes [3]");
        refused(x.index(&x), Dtype, "index", "float32");
        refused(x.index_put_(&three, &x), Shape, "index_put_", "[2, 3] do not broadcast");
        refused(x.index_put_(&two, &three), Dtype, "index_put_", "float32 and int64");
    }
    Ok(())
}

#[test]
fn repeats_are_checked() -> Result<()> {
    use ErrorKind::{Dtype, InvalidArgument, Shape};
    for device in devices() {
        let (x, op) = (aten::zeros([2], device)?, "repeat_interleave");
        let counts = |counts: &[i64]| x.repeat_interleave(vector(counts, device));
        refused(x.repeat_interleave(-1), InvalidArgument, op, "-1 times");
        refused(counts(&[3, -2]), InvalidArgument, op, "-2 times");
        refused(counts(&[1, 1, 1]), Shape, op, "expected 1 or 2 repeats");
        refused(x.repeat_interleave(1.5), Dtype, op, "float64");
        refused(x.repeat_interleave(i64::MAX), Shape, op, "overflows");
        refused(counts(&[i64::MAX, 1]), Shape, op, "overflows");
        let stated = RepeatInterleaveOptions::new().with_output_size(3);
        refused(x.repeat_interleave_with(2, stated), InvalidArgument, op, "4, not 3");
    }
    Ok(())
}

#[test]
fn results_too_large_to_allocate_are_errors() -> Result<()> {
    for device in devices() {
        let (one, zero) = (aten::ones([1, 1], device)?, vector(&[0_i64], device));
        let (wide, long) = (one.expand([2, 1 << 46])?, zero.expand([1 << 46])?);
        let results = [
            wide.sum_with(0),
            wide.cumsum(0),
            wide.nonzero(),
            one.index_select(0, &long),
            one.repeat_interleave(vector(&[1_i64 << 46], device)),
        ];
        for result in results {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::OutOfMemory);
        }
        refused(wide.index(&long), ErrorKind::Shape, "index", "overflows");
        refused(aten::embedding(&wide, &long), ErrorKind::Shape, "embedding", "overflows");
    }
    Ok(())
}

#[test]
fn tensors_must_be_on_one_device() -> Result<()> {
    let (host, device) = (vector(&[0_i64], Device::CPU), vector(&[0_i64], gpu()));
    refused(device.gather(0, &host), ErrorKind::Device, "gather", "cuda:0 and cpu");
    refused(host.index(&device), ErrorKind::Device, "index", "cpu and cuda:0");
    refused(device.index_copy(0, &device, &host), ErrorKind::Device, "index_copy", "cpu");
    refused(device.equal(&host), ErrorKind::Device, "equal", "cpu");
    Ok(())
}

/// Each takes a vector of three elements, and two indices.
const INDEXED: [fn(&Tensor, &Tensor) -> Result<Tensor>; 9] = [
    |x, index| x.index_select(0, index),
    |x, index| x.gather(0, index),
    |x, index| aten::embedding(&x.unsqueeze(1)?, index),
    |x, index| x.index(index),
    |x, index| x.index_put_(index, 7).cloned(),
    |x, index| x.scatter_(0, index, 7).cloned(),
    |x, index| x.scatter_add_(0, index, index).cloned(),
    |x, index| x.index_copy_(0, index, index).cloned(),
    |x, index| x.index_add_(0, index, index).cloned(),
];

const OUT_OF_RANGE: [i64; 5] = [3, -4, 1 << 40, i64::MAX, i64::MIN];

#[test]
fn an_index_out_of_range_on_the_cpu_changes_nothing() -> Result<()> {
    let x = aten::ones([3], Long)?;
    for (op, bad) in INDEXED.iter().flat_map(|op| OUT_OF_RANGE.map(|bad| (op, bad))) {
        let error = op(&x, &vector(&[0, bad], Device::CPU)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Index);
        assert!(
            aten_tests::message(&error)
                .ends_with(&format!("index {bad} is out of range for size 3"))
        );
    }
    refused(x.gather(0, &x.neg()?), ErrorKind::Index, "gather", "index -1");
    assert_eq!(x.to_vec::<i64>()?, [1; 3]);
    Ok(())
}

#[test]
fn an_index_out_of_range_on_the_gpu_is_reported_at_the_next_wait() {
    isolated(|| -> Result<()> {
        for (op, bad) in INDEXED.iter().flat_map(|op| OUT_OF_RANGE.map(|bad| (op, bad))) {
            let surroundings = aten::ones([13], (Long, gpu()))?;
            let result = op(&surroundings.slice(0, 5..8)?, &vector(&[bad, bad], gpu()))?;
            let message = result.to_vec::<i64>().unwrap_err().to_string();
            assert!(message.contains(&format!("{bad} is out of range for size 3")), "{message}");
            assert_eq!(surroundings.to_vec::<i64>()?, [1; 13]);
        }
        Ok(())
    });
}

#[test]
fn repeats_that_only_the_gpu_sees_are_reported_at_the_next_wait() {
    isolated(|| -> Result<()> {
        let (x, stated) =
            (vector(&[7, 8], gpu()), RepeatInterleaveOptions::new().with_output_size(3));
        for (counts, cause) in [([1_i64, 1], "add up to 2, not 3"), ([4, -1], "-1 times")] {
            let result = x.repeat_interleave_with(vector(&counts, gpu()), stated)?;
            let message = result.to_vec::<i32>().unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
        assert_eq!(x.to_vec::<i32>()?, [7, 8]);
        Ok(())
    });
}
