//! The product of a chain of matrices.

use crate::base::op::{Op, ensure};
use crate::tensor::Precision::Lower;
use crate::{Result, Tensor};

/// The product of two or more matrices, in the order that takes the fewest multiplications. The
/// first and the last may be vectors.
#[track_caller]
#[doc(alias = "linalg_multi_dot", alias = "chain_matmul")]
pub fn multi_dot(matrices: &[impl AsRef<Tensor>]) -> Result<Tensor> {
    run(Op::new("multi_dot"), &Vec::from_iter(matrices.iter().map(AsRef::as_ref)))
}

fn run(op: Op, matrices: &[&Tensor]) -> Result<Tensor> {
    let count = matrices.len();
    ensure!(op, count >= 2, InvalidArgument, "expected at least two tensors, got {count}");
    // Matrix `i` has `edges[i]` rows and `edges[i + 1]` columns.
    let mut edges = Vec::new();
    for (at, sizes) in matrices.iter().map(|matrix| matrix.sizes()).enumerate() {
        let fits = sizes.len() == 2 || (sizes.len() == 1 && (at == 0 || at == count - 1));
        ensure!(op, fits, Shape, "tensor {at} has sizes {sizes:?}, and is not a matrix");
        edges.push(if at == 0 && sizes.len() == 1 { 1.0 } else { sizes[0] as f64 });
    }
    edges.push(matrices[count - 1].sizes().get(1).map_or(1.0, |&size| size as f64));

    // For each run of matrices: its least cost, and where its right factor starts.
    let mut best: Vec<(f64, usize)> = op.reserve(count.saturating_mul(count))?;
    best.resize(count * count, (0.0, 0));
    for first in (0..count).rev() {
        for last in first + 1..count {
            let splits = (first + 1..=last).map(|split| {
                let parts = best[first * count + split - 1].0 + best[split * count + last].0;
                (parts + edges[first] * edges[split] * edges[last + 1], split)
            });
            let least = splits.rev().min_by(|a, b| a.0.total_cmp(&b.0));
            best[first * count + last] = least.expect("two matrices split");
        }
    }

    // Each product takes the place of its left factor, after the products inside it.
    let (mut runs, mut products) = (vec![(0, count - 1)], Vec::new());
    while let Some((first, last)) = runs.pop() {
        if first < last {
            let split = best[first * count + last].1;
            products.push((first, split));
            runs.extend([(first, split - 1), (split, last)]);
        }
    }
    let lowered = matrices.iter().map(|matrix| Ok(Some(Lower.cast(op, matrix)?.into_owned())));
    let mut factors = lowered.collect::<Result<Vec<_>>>()?;
    op.composite(|| {
        for (first, split) in products.into_iter().rev() {
            let [a, b] = [first, split].map(|at| factors[at].take().expect("it is used once"));
            factors[first] = Some(a.matmul(&b)?);
        }
        Ok(factors[0].take().expect("the whole product is left"))
    })
}
