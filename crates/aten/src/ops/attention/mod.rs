//! scaled_dot_product_attention.

mod backward;
mod cpu;
#[cfg(feature = "cuda")]
mod dropout;
#[cfg(feature = "cuda")]
mod gpu;
#[cfg(feature = "cuda")]
mod library;
mod options;
#[cfg(feature = "cuda")]
mod order;
mod primitive;
#[cfg(feature = "cuda")]
mod problem;
#[cfg(feature = "cuda")]
mod results;
mod steps;
#[cfg(feature = "cuda")]
mod tensor_cores;
mod unfused;
mod varlen;

#[cfg(feature = "cuda")]
pub(super) use self::gpu::KERNELS;
pub use self::options::{AttentionOptions, Causal};
use self::primitive::Attend;
use self::steps::Steps;
pub use self::unfused::{attention_logsumexp, scaled_dot_product_attention_math};
pub use self::varlen::{Sequences, varlen_attention, varlen_attention_with};
use crate::array::Array;
use crate::base::op::Op;
use crate::tensor::Precision::Lower;
use crate::{Result, Tensor};

/// What the kernels may include.
#[cfg(feature = "cuda")]
const HEADERS: &[(&str, &str)] = &[
    crate::gpu::GROUP_HEADER,
    crate::gpu::TILE_HEADER,
    ("backward.h", include_str!("backward/backward.h")),
    ("dropout.h", include_str!("dropout.h")),
    ("join.h", include_str!("join.h")),
    ("mma.h", include_str!("mma.h")),
    ("mma_float.h", include_str!("mma_float.h")),
    ("problem.h", include_str!("problem.h")),
    ("sequence.h", include_str!("sequence.h")),
    ("stack.h", include_str!("stack.h")),
    ("strips.h", include_str!("strips.h")),
    ("tiles.h", include_str!("tiles.h")),
];

/// `softmax(query @ key.t() / sqrt(E)) @ value`, in memory that does not grow with `L * S`.
///
/// It takes a query `[.., L, E]`, a key `[.., S, E]` and a value `[.., S, V]` of one
/// floating-point dtype, whose leading dimensions broadcast, and gives `[.., L, V]`.
#[track_caller]
pub fn scaled_dot_product_attention(
    query: &Tensor,
    key: &Tensor,
    value: &Tensor,
) -> Result<Tensor> {
    scaled_dot_product_attention_with(query, key, value, AttentionOptions::new())
}

/// [`scaled_dot_product_attention`] with optional arguments.
///
/// A query that may see no key gives zeros. Keys that no query sees are mostly skipped, so the
/// unused part of a static cache takes little time; its values must still be finite. On a GPU, a
/// 16-bit dtype may have its weights rounded to that dtype, as in FlashAttention.
///
/// ```
/// use aten::{AttentionOptions, Causal, ScalarType, Tensor};
///
/// let x = aten::zeros([2, 8], ScalarType::Float)?;
/// let value = Tensor::from_slice(&[2.0_f32, 4.0], [2, 1])?;
/// let options = AttentionOptions::new().with_causal(Causal::UpperLeft);
/// let y = aten::scaled_dot_product_attention_with(&x, &x, &value, options)?;
/// assert_eq!(y.to_vec::<f32>()?, [2.0, 3.0]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn scaled_dot_product_attention_with<'a>(
    query: &Tensor,
    key: &Tensor,
    value: &Tensor,
    options: impl Into<AttentionOptions<'a>>,
) -> Result<Tensor> {
    let options @ AttentionOptions { mask, dropout, .. } = options.into();
    let (op, how) = (Op::new("scaled_dot_product_attention"), Attend::from(options));
    let [query, key, value] = [query, key, value].map(|input| Lower.cast(op, input));
    let (inputs, mask) = ([&*query?, &*key?, &*value?], Lower.cast_any(op, mask)?);
    let mask = mask.as_deref();
    let how = how.with_history_of(inputs.into_iter().chain(mask));
    if dropout == 0.0 {
        return Ok(op.call(how, (inputs, [mask, None]))?.0);
    }
    op.composite(|| {
        let scores = how.check(op, inputs.map(Tensor::array), mask.map(Tensor::array))?;
        if inputs[0].device().is_cpu() {
            return Steps::new(how, &scores[..scores.len() - 2], inputs, mask)?
                .result(dropout)?
                .to(inputs[0].dtype());
        }
        on_gpu!(op, {
            let start = dropout::reserve(op, &scores, inputs[0])?;
            Ok(op.call(how, (inputs, [mask, Some(&start)]))?.0)
        })
    })
}

/// Checked inputs of `[batches, heads, rows, columns]`, none of them empty. Each one's number of
/// heads divides `heads`, and all but the mask have contiguous rows.
#[derive(Clone)]
struct Attention {
    heads: usize,
    query: Array,
    key: Array,
    value: Array,
    mask: Option<Array>,
    scale: f64,
    /// Query `i` sees the keys from `i + lower` to `i + diagonal`. Neither is below `-L` or above `S`.
    lower: i64,
    diagonal: i64,
    /// Where the random numbers start, if each weight is dropped with the chance `dropout`.
    #[cfg(feature = "cuda")]
    start: Option<Array>,
    #[cfg(feature = "cuda")]
    dropout: f64,
    #[cfg(feature = "cuda")]
    packing: Option<problem::Packing>,
}

impl Attention {
    /// Whether `diagonal` hides any key.
    fn is_causal(&self) -> bool {
        self.diagonal < self.key.sizes()[2] - 1
    }

    /// Whether `lower` hides any key.
    #[cfg(feature = "cuda")]
    fn has_window(&self) -> bool {
        self.lower > 1 - self.query.sizes()[2]
    }

    /// Room for the gradient of `input` with so many heads. If the input's heads lie inside its rows, so
    /// do these, and the gradient passes back through the views that made it so with no copy.
    fn room_for_gradient(&self, op: Op, input: &Array, heads: usize) -> Result<Array> {
        let inner = if (1..input.strides()[2]).contains(&input.strides()[1]) { 2 } else { 1 };
        let mut sizes = [self.query.sizes()[0], heads as i64, input.sizes()[2], input.sizes()[3]];
        sizes.swap(1, inner);
        Ok(op.empty(&sizes, input.dtype(), input.device())?.transposed(1, inner))
    }
}

/// From this many queries on, a kernel takes a tile of them at a time, and not one.
#[cfg(feature = "cuda")]
const MANY_QUERIES: usize = 16;
