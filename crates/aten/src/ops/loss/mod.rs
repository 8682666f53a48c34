//! Loss functions, as in `torch.nn.functional`.
//!
//! Each takes a prediction and a target, and gives the mean loss unless its options choose another
//! [`Reduction`]. Under [`autocast`](crate::autocast) they compute in float32.
//!
//! ```
//! use aten::loss::{self, ClassOptions, Reduction};
//!
//! let logits = aten::zeros([2, 4], aten::Device::CPU)?;
//! let labels = aten::tensor([3, -100], aten::Device::CPU)?;
//! assert_eq!(loss::cross_entropy(&logits, &labels)?.item::<f32>()?, 4.0_f32.ln());
//! let each = loss::cross_entropy_with(&logits, &labels, ClassOptions::from(Reduction::None))?;
//! assert_eq!(each.to_vec::<f32>()?, [4.0_f32.ln(), 0.0]);
//! # Ok::<(), aten::Error>(())
//! ```

mod binary;
mod check;
mod class;
mod ctc;
mod distance;
mod formulas;
mod fused;
mod likelihood;
mod margin;
mod options;

use std::borrow::Cow;

pub use self::binary::{
    BinaryOptions, binary_cross_entropy, binary_cross_entropy_with,
    binary_cross_entropy_with_logits, binary_cross_entropy_with_logits_with,
    multilabel_soft_margin_loss, multilabel_soft_margin_loss_with,
};
pub use self::class::{ClassOptions, cross_entropy, cross_entropy_with, nll_loss, nll_loss_with};
pub use self::ctc::{CtcOptions, ctc_loss, ctc_loss_with};
pub use self::distance::{
    HuberOptions, KlOptions, SmoothL1Options, huber_loss, huber_loss_with, kl_div, kl_div_with,
    l1_loss, l1_loss_with, mse_loss, mse_loss_with, smooth_l1_loss, smooth_l1_loss_with,
};
pub use self::likelihood::{
    GaussianOptions, PoissonOptions, gaussian_nll_loss, gaussian_nll_loss_with, poisson_nll_loss,
    poisson_nll_loss_with,
};
pub use self::margin::{
    MarginOptions, MultiMarginOptions, TripletOptions, cosine_embedding_loss,
    cosine_embedding_loss_with, hinge_embedding_loss, hinge_embedding_loss_with,
    margin_ranking_loss, margin_ranking_loss_with, multi_margin_loss, multi_margin_loss_with,
    multilabel_margin_loss, multilabel_margin_loss_with, soft_margin_loss, soft_margin_loss_with,
    triplet_margin_loss, triplet_margin_loss_with, triplet_margin_with_distance_loss,
};
use crate::base::op::{Op, ensure};
use crate::tensor::Precision;
use crate::{Result, ScalarType, Tensor};

#[cfg(feature = "cuda")]
pub(super) fn kernels() -> impl Iterator<Item = &'static crate::gpu::Kernels> {
    let own = [&fused::gpu::KERNELS, &fused::gpu::MEAN, &check::KERNELS, &ctc::KERNELS];
    own.into_iter().chain(formulas::FUNCTIONS.map(|op| op.function.kernels()))
}

/// How the losses of the elements become the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// Each element keeps its own.
    None,
    /// Their mean. With class labels, it is weighted, and leaves out those that are ignored.
    #[default]
    Mean,
    /// Their sum.
    Sum,
    /// Their sum over the size of the first dimension, which is what [`kl_div`] usually wants.
    BatchMean,
}

impl Reduction {
    fn apply(self, losses: Tensor) -> Result<Tensor> {
        match self {
            Self::None => Ok(losses),
            Self::Mean => losses.mean(),
            Self::Sum => losses.sum(),
            Self::BatchMean => losses.sum()? / losses.sizes().first().copied().unwrap_or(1),
        }
    }
}

/// Runs a loss that has one value for each element of two floating-point tensors with the same sizes.
fn elementwise(
    op: Op,
    tensors: [&Tensor; 2],
    reduction: Reduction,
    losses: impl FnOnce(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    in_dtype(op, tensors, reduction, ScalarType::op_math, losses)
}

/// [`elementwise`], where one kernel makes each loss and rounds it once. Only the gradient of float16 needs
/// wider copies, since a mean's share of it is too small for that type.
fn in_one_pass(
    op: Op,
    tensors: [&Tensor; 2],
    reduction: Reduction,
    losses: impl FnOnce(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let is_tracked = tensors.into_iter().any(Tensor::is_tracked);
    let computed =
        |dtype| if dtype == ScalarType::Half && is_tracked { ScalarType::Float } else { dtype };
    in_dtype(op, tensors, reduction, computed, losses)
}

fn in_dtype(
    op: Op,
    [input, target]: [&Tensor; 2],
    reduction: Reduction,
    computed: impl Fn(ScalarType) -> ScalarType,
    losses: impl FnOnce(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let (input, target) = (Precision::Full.cast(op, input)?, Precision::Full.cast(op, target)?);
    op.composite(|| {
        op.check_floating(input.dtype())?;
        let (sizes, got) = (input.sizes(), target.sizes());
        ensure!(
            op,
            sizes == got,
            Shape,
            "the input has sizes {sizes:?}, and the target has {got:?}"
        );
        let dtype = crate::promote_types(input.dtype(), target.dtype())?;
        let wide = |tensor: Cow<'_, Tensor>| tensor.to(computed(dtype));
        reduction.apply(losses(&wide(input.clone())?, &wide(target.clone())?)?)?.to(dtype)
    })
}

/// Runs a loss of tensors with any sizes and dtypes. The result has their common dtype, or the default one
/// if none is floating-point, and `losses` gets them in its dtype of arithmetic.
fn promoted<const N: usize>(
    op: Op,
    tensors: [&Tensor; N],
    reduction: Reduction,
    losses: impl FnOnce([&Tensor; N]) -> Result<Tensor>,
) -> Result<Tensor> {
    let dtypes = tensors.map(|tensor| Precision::Full.dtype_for(tensor).unwrap_or(tensor.dtype()));
    op.composite(|| {
        let common = dtypes.into_iter().try_fold(ScalarType::Bool, crate::promote_types)?;
        let is_exact = common.is_integral() || common == ScalarType::Bool;
        let dtype = if is_exact { crate::default_dtype() } else { common };
        op.check_floating(dtype)?;
        let wide =
            tensors.iter().map(|tensor| tensor.to(dtype.op_math())).collect::<Result<Vec<_>>>()?;
        reduction.apply(losses(std::array::from_fn(|at| &wide[at]))?)?.to(dtype)
    })
}
