//! The products that insist on the ranks of their factors, and do not broadcast them.

use super::product::Multiply;
use crate::base::op::{Op, ensure};
use crate::tensor::Precision::Lower;
use crate::{Result, Tensor};

impl Tensor {
    /// [`matmul`](Self::matmul) of two matrices.
    #[track_caller]
    pub fn mm(&self, other: &Tensor) -> Result<Tensor> {
        product(Op::new("mm"), [self, other], [2, 2])
    }

    /// [`matmul`](Self::matmul) of two equally long batches of matrices.
    #[track_caller]
    pub fn bmm(&self, other: &Tensor) -> Result<Tensor> {
        product(Op::new("bmm"), [self, other], [3, 3])
    }

    /// [`matmul`](Self::matmul) of a matrix and a vector.
    #[track_caller]
    pub fn mv(&self, vector: &Tensor) -> Result<Tensor> {
        product(Op::new("mv"), [self, vector], [2, 1])
    }

    /// [`matmul`](Self::matmul) of two vectors.
    #[track_caller]
    pub fn dot(&self, other: &Tensor) -> Result<Tensor> {
        product(Op::new("dot"), [self, other], [1, 1])
    }
}

fn product(op: Op, [a, b]: [&Tensor; 2], ranks: [usize; 2]) -> Result<Tensor> {
    check_ranks(op, [a, b], ranks)?;
    let (a, b) = (Lower.cast(op, a)?, Lower.cast(op, b)?);
    op.call_into(Multiply::PLAIN, None, (&*a, &*b, None::<&Tensor>))
}

/// Refuses factors of other ranks, and batches of two lengths.
pub(super) fn check_ranks(op: Op, [a, b]: [&Tensor; 2], ranks: [usize; 2]) -> Result<()> {
    let (left, right) = (a.sizes(), b.sizes());
    let expected = match ranks {
        [1, 1] => "two vectors",
        [2, 1] => "a matrix and a vector",
        [2, 2] => "two matrices",
        _ => "two equally long batches of matrices",
    };
    let fit = [left.len(), right.len()] == ranks && (ranks[0] < 3 || left[0] == right[0]);
    ensure!(op, fit, Shape, "expected {expected}, got sizes {left:?} and {right:?}");
    Ok(())
}
