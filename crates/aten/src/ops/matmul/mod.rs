//! Matrix products, the contractions that are made of them, and distances between vectors.

mod backward;
mod cdist;
mod chain;
mod contract;
mod cpu;
mod distance;
mod einsum;
#[cfg(feature = "cuda")]
mod float8;
#[cfg(feature = "cuda")]
mod gpu;
mod linear;
mod order;
#[cfg(feature = "cuda")]
mod padded;
mod product;
mod ranked;
mod scaled;
mod tensordot;
mod vectors;

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

pub use self::cdist::{CdistMode, CdistOptions, PdistOptions};
pub use self::chain::multi_dot;
pub use self::distance::{CosineSimilarityOptions, PairwiseDistanceOptions};
pub use self::einsum::einsum;
#[cfg(feature = "cuda")]
pub(super) use self::gpu::kernels;
pub use self::linear::LinearOptions;
use self::product::Multiply;
pub use self::scaled::ScaledMmOptions;
pub use self::tensordot::BilinearOptions;
pub use self::vectors::VanderOptions;
use crate::base::op::Op;
use crate::tensor::Precision::{Full, Lower};
use crate::{Result, Scalar, ScalarType, Tensor};

static ALLOW_TF32: AtomicBool = AtomicBool::new(false);

/// Lets float32 products and convolutions on a GPU round their inputs to TF32, which has 10 bits of
/// fraction and is several times faster. It applies to the whole process, and is off at first. PyTorch
/// starts with it on for convolutions.
#[doc(alias = "setAllowTF32CuBLAS", alias = "set_float32_matmul_precision")]
pub fn set_allow_tf32(allow: bool) {
    ALLOW_TF32.store(allow, Ordering::Relaxed);
}

/// What [`set_allow_tf32`] last set.
#[doc(alias = "allowTF32CuBLAS")]
pub fn allow_tf32() -> bool {
    ALLOW_TF32.load(Ordering::Relaxed)
}

/// The optional arguments of [`Tensor::addmm_with`], and of the other ops that add a product to a
/// tensor.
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

    /// The product with these factors, for tensors of `dtype`.
    fn multiply(self, op: Op, dtype: ScalarType) -> Result<Multiply> {
        let factor = |value: Option<Scalar>| {
            let value = value.unwrap_or(Scalar::Int(1));
            op.check_fits(value, dtype.op_math())?;
            Result::<_>::Ok(match dtype {
                _ if dtype.is_complex() => value,
                _ if dtype.is_floating_point() => Scalar::Float(value.cast()),
                _ => Scalar::Int(value.cast()),
            })
        };
        Ok(Multiply { alpha: factor(self.alpha)?, beta: factor(self.beta)? })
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
    pub fn matmul(&self, other: &Tensor) -> Result<Tensor> {
        let op = Op::new("matmul");
        let (a, b) = (Lower.cast(op, self)?, Lower.cast(op, other)?);
        op.call_into(Multiply::PLAIN, None, (&*a, &*b, None::<&Tensor>))
    }

    /// [`matmul`](Self::matmul) into `out`, which has the sizes, dtype and device of the result. It
    /// is written directly if it is contiguous and overlaps no input, and otherwise through a copy.
    #[track_caller]
    pub fn matmul_out<'o>(&self, other: &Tensor, out: &'o Tensor) -> Result<&'o Tensor> {
        let inputs = (self, other, None::<&Tensor>);
        Op::new("matmul_out").call_into(Multiply::PLAIN, Some(out), inputs).and(Ok(out))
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
        let op = Op::new("addmm");
        let [addend, a, b] = [self, a, b].map(|tensor| Lower.cast(op, tensor));
        addmm(op, None, [&*addend?, &*a?, &*b?], options.into())
    }

    /// [`addmm_with`](Self::addmm_with) into `out`, as for [`matmul_out`](Self::matmul_out).
    #[track_caller]
    pub fn addmm_out<'o>(
        &self,
        a: &Tensor,
        b: &Tensor,
        options: impl Into<AddmmOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        addmm(Op::new("addmm_out"), Some(out), [self, a, b], options.into()).and(Ok(out))
    }
}

fn addmm(
    op: Op,
    out: Option<&Tensor>,
    [addend, a, b]: [&Tensor; 3],
    options: AddmmOptions,
) -> Result<Tensor> {
    ranked::check_ranks(op, [a, b], [2, 2])?;
    op.call_into(options.multiply(op, a.dtype())?, out, (a, b, Some(addend)))
}

/// One of several inputs, as autocast gives it to an op that it runs in the widest of their dtypes.
fn widest<'a>(op: Op, tensor: &'a Tensor, all: &[&Tensor]) -> Result<Cow<'a, Tensor>> {
    match tensor.is_cuda() && all.iter().any(|other| other.dtype() != tensor.dtype()) {
        true => Full.cast(op, tensor),
        false => Ok(Cow::Borrowed(tensor)),
    }
}

/// The tensor in the dtype that it is computed in.
fn widened(tensor: &Tensor) -> Result<Tensor> {
    tensor.to(tensor.dtype().op_math())
}
