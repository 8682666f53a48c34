//! The gradients of a matrix product's factors.

use crate::{Result, Scalar, Tensor};

/// What the gradients need to know of both factors, whichever of them is saved.
#[derive(Clone, Copy)]
pub(super) struct Factors {
    ranks: [usize; 2],
    /// Whether the right one is a transposed matrix, as the weight of `linear` is.
    is_transposed: bool,
}

impl Factors {
    pub(super) fn of(a: &Tensor, b: &Tensor) -> Self {
        Self { ranks: [a.rank(), b.rank()], is_transposed: matches!(b.strides(), [1, (2..)]) }
    }

    pub(super) fn left_gradient(self, grad: &Tensor, b: &Tensor) -> Result<Tensor> {
        let rows = if b.rank() == 1 { b.unsqueeze(0)? } else { b.transpose(-1, -2)? };
        self.as_matrices(grad)?.matmul(&rows.conj()?)
    }

    pub(super) fn right_gradient(self, grad: &Tensor, a: &Tensor) -> Result<Tensor> {
        let mut grad = self.as_matrices(grad)?;
        let mut a = if a.rank() == 1 { a.conj()?.unsqueeze(0)? } else { a.conj()? };
        if self.ranks[1] <= 2 {
            // One product sums over the whole batch.
            (a, grad) = (a.flatten(0, -2)?, grad.flatten(0, -2)?);
        }
        match self.ranks[1] {
            1 => a.t()?.matmul(&grad)?.squeeze(1),
            // This gives the gradient the factor's own order in memory.
            _ if self.is_transposed => grad.t()?.matmul(&a)?.t(),
            _ => a.transpose(-1, -2)?.matmul(&grad),
        }
    }

    /// The product's gradient, with the row or the column that a vector leaves out.
    fn as_matrices(self, grad: &Tensor) -> Result<Tensor> {
        let grad = if self.ranks[1] == 1 { grad.unsqueeze(-1)? } else { grad.clone() };
        if self.ranks[0] == 1 { grad.unsqueeze(-2) } else { Ok(grad) }
    }
}

pub(super) fn scaled(gradient: Tensor, factor: Scalar) -> Result<Tensor> {
    match factor {
        Scalar::Complex(factor) => gradient * factor.conj(),
        _ if factor.cast::<f64>() == 1.0 => Ok(gradient),
        _ => gradient * factor,
    }
}
