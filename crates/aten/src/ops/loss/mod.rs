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
mod class;
mod distance;
mod fused;

use std::borrow::Cow;

pub use self::binary::{
    BinaryOptions, binary_cross_entropy, binary_cross_entropy_with,
    binary_cross_entropy_with_logits, binary_cross_entropy_with_logits_with,
};
pub use self::class::{ClassOptions, cross_entropy, cross_entropy_with, nll_loss, nll_loss_with};
pub use self::distance::{
    HuberOptions, KlOptions, huber_loss, huber_loss_with, kl_div, kl_div_with, l1_loss,
    l1_loss_with, mse_loss, mse_loss_with,
};
use crate::base::op::{Op, ensure};
use crate::tensor::Precision;
use crate::{Result, Tensor};

#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] = &[&fused::gpu::KERNELS, &binary::CHECK];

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
    [input, target]: [&Tensor; 2],
    reduction: Reduction,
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
        let wide = |tensor: Cow<'_, Tensor>| tensor.to(dtype.op_math());
        reduction.apply(losses(&wide(input.clone())?, &wide(target.clone())?)?)?.to(dtype)
    })
}
