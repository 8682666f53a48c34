//! The products that insist on the ranks of their factors, and do not broadcast them.

use c10_core::promote_types;

use super::product::Multiply;
use super::{AddmmOptions, widest};
use crate::base::op::{Op, ensure};
use crate::base::shape;
use crate::tensor::Precision::Lower;
use crate::{Result, Scalar, ScalarType, Tensor};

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
        let op = Op::new("dot");
        let [a, b] = [self, other].map(|tensor| widest(op, tensor, &[self, other]));
        op.composite(|| product(op, [&*a?, &*b?], [1, 1]))
    }

    /// [`dot`](Self::dot) of this vector's conjugate and `other`.
    #[track_caller]
    pub fn vdot(&self, other: &Tensor) -> Result<Tensor> {
        let op = Op::new("vdot");
        let [a, b] = [self, other].map(|tensor| widest(op, tensor, &[self, other]));
        op.composite(|| a?.conj()?.dot(&*b?))
    }

    /// `self + matrix @ vector`. `self` is broadcast.
    #[track_caller]
    pub fn addmv(&self, matrix: &Tensor, vector: &Tensor) -> Result<Tensor> {
        self.addmv_with(matrix, vector, AddmmOptions::new())
    }

    /// [`addmv`](Self::addmv) with the factors of [`addmm_with`](Self::addmm_with).
    #[track_caller]
    pub fn addmv_with(
        &self,
        matrix: &Tensor,
        vector: &Tensor,
        options: impl Into<AddmmOptions>,
    ) -> Result<Tensor> {
        let (op, options) = (Op::new("addmv"), options.into());
        lowered(op, [self, matrix, vector], [2, 1], |inputs| added(op, inputs, options))
    }

    /// `self + a @ b`, for two equally long batches of matrices. `self` is broadcast.
    #[track_caller]
    pub fn baddbmm(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.baddbmm_with(a, b, AddmmOptions::new())
    }

    /// [`baddbmm`](Self::baddbmm) with the factors of [`addmm_with`](Self::addmm_with).
    #[track_caller]
    pub fn baddbmm_with(
        &self,
        a: &Tensor,
        b: &Tensor,
        options: impl Into<AddmmOptions>,
    ) -> Result<Tensor> {
        let (op, options) = (Op::new("baddbmm"), options.into());
        lowered(op, [self, a, b], [3, 3], |inputs| added(op, inputs, options))
    }

    /// `self` plus the sum of all the products of two equally long batches of matrices.
    #[track_caller]
    pub fn addbmm(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.addbmm_with(a, b, AddmmOptions::new())
    }

    /// [`addbmm`](Self::addbmm) with the factors of [`addmm_with`](Self::addmm_with).
    #[track_caller]
    pub fn addbmm_with(
        &self,
        a: &Tensor,
        b: &Tensor,
        options: impl Into<AddmmOptions>,
    ) -> Result<Tensor> {
        let (op, options) = (Op::new("addbmm"), options.into());
        lowered(op, [self, a, b], [3, 3], |[addend, a, b]| {
            let (left, right) = (a.sizes(), b.sizes());
            let fit = left[2] == right[1];
            ensure!(op, fit, Shape, "sizes {left:?} and {right:?} cannot be multiplied");
            // The batch is just more terms.
            added(op, [addend, &a.transpose(0, 1)?.flatten(1, 2)?, &b.flatten(0, 1)?], options)
        })
    }

    /// `self` plus the [`outer`](Self::outer) product of two vectors. `self` is broadcast, and the
    /// dtypes are promoted.
    #[track_caller]
    pub fn addr(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.addr_with(a, b, AddmmOptions::new())
    }

    /// [`addr`](Self::addr) with the factors of [`addmm_with`](Self::addmm_with).
    #[track_caller]
    pub fn addr_with(
        &self,
        a: &Tensor,
        b: &Tensor,
        options: impl Into<AddmmOptions>,
    ) -> Result<Tensor> {
        let (op, options) = (Op::new("addr"), options.into());
        lowered(op, [self, a, b], [1, 1], |[addend, a, b]| {
            let (given, sizes) = (addend.sizes(), [a.numel(), b.numel()]);
            let fits = shape::broadcasts_to(given, &sizes);
            ensure!(op, fits, Shape, "cannot add sizes {given:?} to a product of {sizes:?}");
            let dtype = promote_types(addend.dtype(), promote_types(a.dtype(), b.dtype())?)?;
            let is_bool = dtype == ScalarType::Bool;
            for factor in [options.alpha, options.beta].into_iter().flatten() {
                let suits = match factor {
                    Scalar::Bool(_) => is_bool,
                    _ => factor.is_integral() || !(is_bool || dtype.is_integral()),
                };
                ensure!(op, suits, Dtype, "a factor of {dtype} tensors cannot be {factor}");
            }
            // Bools are counted, and any count above 0 is true.
            let (wide, options) = match is_bool {
                true => (ScalarType::Long, options.as_bools()),
                false => (dtype, options),
            };
            let (column, row) = (a.to(wide)?.unsqueeze(1)?, b.to(wide)?.unsqueeze(0)?);
            added(op, [&addend.to(wide)?, &column, &row], options)?.to(dtype)
        })
    }
}

impl AddmmOptions {
    fn as_bools(self) -> Self {
        let as_bool = |factor: Scalar| Scalar::Bool(factor.cast());
        Self { alpha: self.alpha.map(as_bool), beta: self.beta.map(as_bool) }
    }
}

fn product(op: Op, [a, b]: [&Tensor; 2], ranks: [usize; 2]) -> Result<Tensor> {
    check_ranks(op, [a, b], ranks)?;
    let (a, b) = (Lower.cast(op, a)?, Lower.cast(op, b)?);
    op.call_into(Multiply::PLAIN, None, (&*a, &*b, None::<&Tensor>))
}

/// Runs `body` as a composite, on an addend and two factors of these ranks as autocast gives them.
fn lowered(
    op: Op,
    inputs: [&Tensor; 3],
    ranks: [usize; 2],
    body: impl FnOnce([&Tensor; 3]) -> Result<Tensor>,
) -> Result<Tensor> {
    check_ranks(op, [inputs[1], inputs[2]], ranks)?;
    let [addend, a, b] = inputs.map(|tensor| Lower.cast(op, tensor));
    op.composite(|| body([&*addend?, &*a?, &*b?]))
}

fn added(op: Op, [addend, a, b]: [&Tensor; 3], options: AddmmOptions) -> Result<Tensor> {
    op.call_into(options.multiply(op, a.dtype())?, None, (a, b, Some(addend)))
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
