//! Matrix products.

pub(super) mod cpu;
#[cfg(feature = "cuda")]
pub(super) mod gpu;

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Activation, check_floating};
use crate::iter::Arg;
use crate::op::{Op, ensure};
use crate::ops::arithmetic::ADD;
use crate::shape::{self, Dims};
use crate::{Result, Scalar, ScalarType, Tensor};

static ALLOW_TF32: AtomicBool = AtomicBool::new(false);

/// Lets float32 products on a GPU round their inputs to TF32, which has 10 bits of fraction and is
/// several times faster. It applies to the whole process, and is off at first, as in PyTorch.
#[doc(alias = "setAllowTF32CuBLAS", alias = "set_float32_matmul_precision")]
pub fn set_allow_tf32(allow: bool) {
    ALLOW_TF32.store(allow, Ordering::Relaxed);
}

/// What [`set_allow_tf32`] last set.
#[doc(alias = "allowTF32CuBLAS")]
pub fn allow_tf32() -> bool {
    ALLOW_TF32.load(Ordering::Relaxed)
}

/// The optional arguments of [`Tensor::addmm_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AddmmOptions {
    alpha: Option<Scalar>,
    beta: Option<Scalar>,
}

impl AddmmOptions {
    /// Both factors are 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the factor of the product.
    #[must_use]
    pub fn with_alpha(mut self, alpha: impl Into<Scalar>) -> Self {
        self.alpha = Some(alpha.into());
        self
    }

    /// Sets the factor of the tensor that is added.
    #[must_use]
    pub fn with_beta(mut self, beta: impl Into<Scalar>) -> Self {
        self.beta = Some(beta.into());
        self
    }
}

impl Tensor {
    /// The matrix product of the last two dimensions. The others are a batch, and broadcast. A
    /// vector counts as a row on the left and as a column on the right, and the result lacks that
    /// dimension.
    ///
    /// Both tensors must have one dtype. 16-bit floats accumulate in float32; see also
    /// [`set_allow_tf32`]. Integers wrap, and work on a GPU too, where PyTorch refuses them.
    ///
    /// ```
    /// use aten::Tensor;
    ///
    /// let a = Tensor::from_slice(&[1.0_f32, 2.0, 3.0, 4.0], [2, 2])?;
    /// assert_eq!(a.matmul(&a.t()?)?.to_vec::<f32>()?, [5.0, 11.0, 11.0, 25.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "mm", alias = "bmm", alias = "mv", alias = "dot")]
    pub fn matmul(&self, other: &Tensor) -> Result<Tensor> {
        Op::new("matmul").product(self, other, Epilogue::NONE)
    }

    /// `self + a @ b`, for two matrices. `self` is broadcast.
    #[track_caller]
    pub fn addmm(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.addmm_with(a, b, AddmmOptions::new())
    }

    /// `beta * self + alpha * (a @ b)`. A term whose factor is 0 is left out, even if it has NaN.
    #[track_caller]
    pub fn addmm_with(
        &self,
        a: &Tensor,
        b: &Tensor,
        options: impl Into<AddmmOptions>,
    ) -> Result<Tensor> {
        let options = options.into();
        let (op, left, right) = (Op::new("addmm"), a.sizes(), b.sizes());
        let matrices = left.len() == 2 && right.len() == 2;
        ensure!(op, matrices, Shape, "expected two matrices, got sizes {left:?} and {right:?}");
        let factor = |value: Option<Scalar>| {
            let value = value.unwrap_or(Scalar::Int(1));
            op.check_fits(value, a.dtype().op_math())?;
            Result::<_>::Ok(match a.dtype().is_floating_point() {
                true => Scalar::Float(value.cast()),
                false => Scalar::Int(value.cast()),
            })
        };
        let (alpha, beta) = (factor(options.alpha)?, factor(options.beta)?);
        op.product(a, b, Epilogue { alpha, beta, addend: Some(self), ..Epilogue::NONE })
    }
}

/// Makes `activation(alpha * product + beta * addend) + residual` of a product.
#[derive(Clone, Copy)]
pub(super) struct Epilogue<'a> {
    pub(super) alpha: Scalar,
    pub(super) beta: Scalar,
    pub(super) addend: Option<&'a Tensor>,
    pub(super) activation: Option<Activation>,
    pub(super) residual: Option<&'a Tensor>,
}

impl Epilogue<'_> {
    pub(super) const NONE: Self = Self {
        alpha: Scalar::Int(1),
        beta: Scalar::Int(1),
        addend: None,
        activation: None,
        residual: None,
    };
}

/// `c = alpha * a @ b + beta * c`, for sizes `[batches, rows, columns]` with no zero among them.
/// `c` is contiguous and has storage of its own. With a `beta` of 0 it is not read.
struct Product {
    c: Tensor,
    a: Tensor,
    b: Tensor,
    alpha: Scalar,
    beta: Scalar,
}

impl Product {
    /// The same product as one row times a matrix, if it has one row or one column.
    fn with_one_row(&self) -> Option<Self> {
        let Self { c, a, b, .. } = self;
        let transposed = |matrix: &Tensor| matrix.swap_with_last(1);
        let [c, a, b] = match c.sizes() {
            [_, 1, _] => [c, a, b].map(Tensor::clone),
            [_, _, 1] => [c, b, a].map(transposed),
            _ => return None,
        };
        Some(Self { c, a, b, ..*self })
    }
}

impl Op {
    /// `a.matmul(b)`, and then the epilogue.
    pub(super) fn product(self, a: &Tensor, b: &Tensor, mut then: Epilogue<'_>) -> Result<Tensor> {
        let terms = [then.addend, then.residual];
        for other in terms.into_iter().flatten().chain([b]) {
            self.check_same_device(a, other)?;
            self.check_same_dtype(a, other)?;
        }
        use ScalarType::{Byte, Char, Int, Long, Short};
        match a.dtype() {
            Byte | Char | Short | Int => return self.narrow_product(a, b, then),
            Long => {}
            _ => check_floating(self, a)?,
        }

        let (left, right) = (a.sizes(), b.sizes());
        let (a_batch, a_matrix) = left.split_at(left.len().saturating_sub(2));
        let (b_batch, b_matrix) = right.split_at(right.len().saturating_sub(2));
        let fit = !left.is_empty() && a_matrix.last() == b_matrix.first();
        ensure!(self, fit, Shape, "sizes {left:?} and {right:?} cannot be multiplied");
        // A vector has no rows on the left, and no columns on the right.
        let (rows, k, columns) = (&a_matrix[..a_matrix.len() - 1], b_matrix[0], &b_matrix[1..]);
        let batch = shape::broadcast(self, a_batch, b_batch)?;
        let sizes: Dims = batch.iter().chain(rows).chain(columns).copied().collect();
        for added in terms.into_iter().flatten().map(Tensor::sizes) {
            let fits = shape::broadcasts_to(added, &sizes);
            ensure!(self, fits, Shape, "cannot add sizes {added:?} to a product of {sizes:?}");
        }

        let out = self.empty(&sizes, a.dtype(), a.device())?;
        then.addend = then.addend.filter(|_| then.beta.cast());
        let (alpha, beta) = (then.alpha, then.addend.map_or(Scalar::Int(0), |_| then.beta));
        if k == 0 || !alpha.cast::<bool>() || out.is_empty() {
            match then.addend {
                Some(addend) => self.copy(&out, &self.mul(addend.arg(), Arg::Scalar(beta))?)?,
                None => self.fill(&out, 0.into())?,
            }
            return self.finish(out, then);
        }

        let (m, n) = (rows.iter().product(), columns.iter().product());
        let (a, b) = if b_batch.iter().all(|&size| size == 1) {
            // One matrix on the right: the batch on the left is just more rows.
            (self.reshape(a, &[1, -1, k])?, self.reshape(b, &[1, k, n])?)
        } else {
            let batched = |tensor: &Tensor, matrix: [i64; 2]| {
                let full: Dims = batch.iter().chain(&matrix).copied().collect();
                self.reshape(&self.expand(tensor, &full)?, &[-1, matrix[0], matrix[1]])
            };
            (batched(a, [m, k])?, batched(b, [k, n])?)
        };
        let product = Product { c: self.view(&out, &[a.sizes()[0], -1, n])?, a, b, alpha, beta };
        #[cfg(feature = "cuda")]
        if out.is_cuda() && gpu::try_fused(self, &product, &sizes, then)? {
            return Ok(out);
        }
        if let Some(addend) = then.addend {
            #[cfg(feature = "cuda")]
            if out.is_cuda() && gpu::try_with_bias(self, &product, addend)? {
                return self.finish(out, then);
            }
            self.copy(&out, addend)?;
        }
        match out.is_cpu() {
            true => cpu::multiply(self, &product),
            false => on_gpu!(self, gpu::multiply(self, &product)),
        }?;
        self.finish(out, then)
    }

    /// Integers wrap, so the low bits of a product in int64 are the narrow product.
    fn narrow_product(self, a: &Tensor, b: &Tensor, then: Epilogue<'_>) -> Result<Tensor> {
        let wide = |tensor: &Tensor| self.cast(tensor, ScalarType::Long);
        let addend = then.addend.map(wide).transpose()?;
        let residual = then.residual.map(wide).transpose()?;
        let then = Epilogue { addend: addend.as_ref(), residual: residual.as_ref(), ..then };
        self.cast(&self.product(&wide(a)?, &wide(b)?, then)?, a.dtype())
    }

    fn finish(self, out: Tensor, then: Epilogue<'_>) -> Result<Tensor> {
        if let Some(activation) = then.activation {
            activation.definition().apply_into(self, &out, &[out.arg()])?;
        }
        if let Some(residual) = then.residual {
            ADD.apply_into(self, &out, &[out.arg(), residual.arg()])?;
        }
        Ok(out)
    }
}
