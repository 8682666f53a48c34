//! Bad input, and numbers at the ends of their range.

use aten::ErrorKind::{Dtype, Fault, Index, InvalidArgument, OutOfMemory, Shape};
use aten::ScalarType::{Float, Long};
use aten::{Device, Result};
use aten_tests::gpu;
use aten_tests::numbers::assert_refused;

use super::ramp;

#[test]
fn a_refusal_names_the_op_and_the_sizes() -> Result<()> {
    let (x, huge) = (ramp(&[2, 3], Device::CPU)?, i64::MAX);
    let (row, image) = (x.select(0, 0)?, x.unsqueeze(0)?);
    let cases = [
        (x.diagonal(0, 1, -1), Index, "diagonal: 1 and -1 are the same dimension of sizes [2, 3]"),
        (row.diag_embed(i64::MIN, 0, 1), Shape, "diag_embed: a diagonal of 3 at offset"),
        (image.trace(), Shape, "trace: expected a matrix, got sizes [1, 2, 3]"),
        (row.mt(), Shape, "mt: expected matrices, got sizes [3]"),
        (x.unfold(1, 4, 1), Shape, "unfold: a window of 4 does not fit dimension 1 of size 3"),
        (
            x.unflatten(1, [2, -1]),
            Shape,
            "sizes [2, -1] do not make up dimension 1 of sizes [2, 3]",
        ),
        (x.unflatten(1, [-1, -1]), Shape, "unflatten: sizes [-1, -1]"),
        (x.unflatten(1, [huge, huge, -1]), Shape, "do not make up"),
        (x.movedims([0, -2], [0, 1]), Index, "movedims: [0, -2] has dimension 0 twice"),
        (x.squeeze_dims([1, 1]), Index, "squeeze_dims: [1, 1] has dimension 1 twice"),
        (x.select_scatter(&row, 1, 0), Shape, "the source has sizes [3], and the view [2]"),
        (x.as_strided_scatter(&row, [3], [huge], 0), Shape, "as_strided_scatter: "),
        (image.pixel_shuffle(2), Shape, "2 squared does not divide 1 channels"),
        (image.pixel_unshuffle(huge), InvalidArgument, "overflows"),
        (aten::zeros([0, 1 << 40, 1], Float)?.pixel_shuffle(1 << 30), Shape, "overflow"),
        (aten::zeros([1 << 40, 0, 0], Float)?.pixel_unshuffle(1 << 30), Shape, "overflows"),
        (x.one_hot(3), Dtype, "one_hot: expected int64 labels, got float32"),
        (x.to(Long)?.one_hot(5), Index, "one_hot: index 5 is out of range"),
        (aten::tril_indices(huge, huge, 0, Long), Shape, "overflows"),
        (aten::zeros([200], Float)?.combinations(60), Shape, "of 60 from 200 overflows"),
        (row.combinations(huge), InvalidArgument, "expected a length from 0 to 64"),
        (aten::empty_permuted([2, 3], [0, 0], Float), Shape, "[0, 0] is not an order"),
    ];
    for (result, kind, message) in cases {
        assert_refused(result, kind, message);
    }
    assert_refused(x.tensor_split(huge, 0), OutOfMemory, "tensor_split: ");
    assert_refused(x.hsplit(2), Shape, "hsplit: 2 does not divide dimension 1 of sizes [2, 3]");
    assert_refused(aten::meshgrid(&[&row; 17]), Shape, "meshgrid: rank 17");
    assert_refused(aten::broadcast_shapes(&[[2], [3]]), Shape, "[2] and [3] do not broadcast");
    assert_refused(aten::broadcast_shapes(&[[1], [-3]]), Shape, "negative");
    Ok(())
}

#[test]
fn a_far_diagonal_is_empty() -> Result<()> {
    let x = ramp(&[2, 3], Device::CPU)?.with_requires_grad(true)?;
    for offset in [i64::MIN, -2, 3, i64::MAX] {
        assert_eq!(x.diagonal(offset, 0, 1)?.sizes(), [0]);
    }
    Ok(())
}

#[test]
fn a_bad_label_on_a_gpu_is_a_fault() -> Result<()> {
    let labels = aten::tensor([1, -1], (Long, gpu()))?;
    assert_refused(labels.one_hot(2)?.to_vec::<i64>(), Fault, "index -1 is out of range");
    Ok(())
}
