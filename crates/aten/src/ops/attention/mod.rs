//! scaled_dot_product_attention.

mod cpu;
#[cfg(feature = "cuda")]
mod gpu;
#[cfg(feature = "cuda")]
mod problem;
#[cfg(feature = "cuda")]
mod tensor_cores;

#[cfg(feature = "cuda")]
pub(super) use self::gpu::KERNELS;
use crate::array::Array;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::Primitive;
use crate::{Result, ScalarType, Tensor};

/// What the kernels may include.
#[cfg(feature = "cuda")]
const HEADERS: &[(&str, &str)] = &[
    crate::gpu::GROUP_HEADER,
    crate::gpu::TILE_HEADER,
    ("join.h", include_str!("join.h")),
    ("mma.h", include_str!("mma.h")),
    ("problem.h", include_str!("problem.h")),
    ("stack.h", include_str!("stack.h")),
];

/// Which keys a query may see under a causal mask. The two agree when there are as many queries
/// as keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CausalVariant")]
#[non_exhaustive]
pub enum Causal {
    /// The first query sees only the first key. This is PyTorch's `is_causal=True`.
    #[doc(alias = "is_causal", alias = "causal_upper_left")]
    UpperLeft,
    /// The last query sees every key, as when new tokens follow cached ones.
    #[doc(alias = "causal_lower_right")]
    LowerRight,
}

/// The optional arguments of [`scaled_dot_product_attention_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AttentionOptions<'a> {
    mask: Option<&'a Tensor>,
    scale: Option<f64>,
    causal: Option<Causal>,
    grouped_heads: bool,
}

impl<'a> AttentionOptions<'a> {
    /// Every query sees every key, and the scale is `1 / sqrt(E)`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a mask that broadcasts to `[.., L, S]`. One of bools is true where a query may see a
    /// key. One of float32 or the query's dtype is added to the scaled scores.
    #[must_use]
    #[doc(alias = "attn_mask")]
    pub fn with_mask(mut self, mask: impl Into<Option<&'a Tensor>>) -> Self {
        self.mask = mask.into();
        self
    }

    /// Sets the factor of the scores.
    #[must_use]
    pub fn with_scale(mut self, scale: f64) -> Self {
        self.scale = Some(scale);
        self
    }

    /// Hides later keys from each query, besides those that the mask hides.
    #[must_use]
    pub fn with_causal(mut self, causal: Causal) -> Self {
        self.causal = Some(causal);
        self
    }

    /// Lets the key and the value have fewer heads (dimension -3) than the query. Each then serves
    /// a run of neighbouring query heads.
    #[must_use]
    #[doc(alias = "enable_gqa")]
    pub fn with_grouped_heads(mut self, grouped: bool) -> Self {
        self.grouped_heads = grouped;
        self
    }
}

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
    let AttentionOptions { mask, scale, causal, grouped_heads } = options.into();
    let op = Op::new("scaled_dot_product_attention");
    op.call(Attend { scale, causal, grouped_heads }, ([query, key, value], mask))
}

/// Attention of a query to a key and a value, with a mask if there is one.
struct Attend {
    scale: Option<f64>,
    causal: Option<Causal>,
    grouped_heads: bool,
}

impl Primitive for Attend {
    type Inputs<'a> = ([&'a Array; 3], Option<&'a Array>);
    type Output = Array;

    fn run(&self, op: Op, ([query, key, value], mask): Self::Inputs<'_>) -> Result<Array> {
        let (batch, [queries, keys, width, value_width]) =
            check(op, [query, key, value], self.grouped_heads)?;
        let with_batch = |matrix: [i64; 2]| batch.iter().chain(&matrix).copied().collect::<Dims>();
        if let Some(mask) = mask {
            check_mask(op, mask, query, &with_batch([queries, keys]))?;
        }
        let out = op.empty(&with_batch([queries, value_width]), query.dtype(), query.device())?;
        if out.is_empty() || keys == 0 {
            op.fill(&out, 0.into())?;
            return Ok(out);
        }

        // To `[batches, heads, rows, columns]`. Each tensor keeps its own number of heads.
        let (outer, heads) =
            (&batch[..batch.len().saturating_sub(1)], batch.last().map_or(1, |&h| h));
        let to_rank_4 = |array: &Array, [rows, columns]: [i64; 2]| {
            let heads = array.sizes().iter().rev().nth(2).map_or(1, |&heads| heads);
            let full: Dims = outer.iter().copied().chain([heads, rows, columns]).collect();
            op.reshape(&op.expand(array, &full)?, &[outer.iter().product(), heads, rows, columns])
        };
        let operand = |array: &Array, matrix: [i64; 2]| match matrix[1] {
            // With nothing to multiply, every score is 0.
            0 => to_rank_4(&op.full(&[], 0.into(), array.options())?, [matrix[0], 1]),
            2.. if array.strides().last() != Some(&1) => to_rank_4(&op.contiguous(array)?, matrix),
            _ => to_rank_4(array, matrix),
        };
        let problem = Attention {
            heads: heads as usize,
            query: operand(query, [queries, width])?,
            key: operand(key, [keys, width])?,
            value: operand(value, [keys, value_width])?,
            mask: mask.map(|mask| to_rank_4(mask, [queries, keys])).transpose()?,
            scale: self.scale.unwrap_or_else(|| (width.max(1) as f64).sqrt().recip()),
            diagonal: match self.causal {
                Some(Causal::UpperLeft) => 0,
                Some(Causal::LowerRight) => keys - queries,
                None => keys,
            },
        };
        if out.is_cpu() {
            cpu::attend(op, &out, &problem)
        } else {
            on_gpu!(op, gpu::attend(op, &out, &problem))
        }?;
        Ok(out)
    }
}

/// Checked inputs of `[batches, heads, rows, columns]`, none of them empty. Each one's number of
/// heads divides `heads`, and all but the mask have contiguous rows.
struct Attention {
    heads: usize,
    query: Array,
    key: Array,
    value: Array,
    mask: Option<Array>,
    scale: f64,
    /// Query `i` sees the keys up to `i + diagonal`.
    diagonal: i64,
}

/// From this many queries on, a kernel takes a tile of them at a time, and not one.
const MANY_QUERIES: usize = 16;

/// Returns the leading sizes of the result, and `[L, S, E, V]`.
fn check(op: Op, inputs: [&Array; 3], grouped_heads: bool) -> Result<(Dims, [i64; 4])> {
    for other in &inputs[1..] {
        op.check_same_device(inputs[0], other)?;
        op.check_same_dtype(inputs[0], other)?;
    }
    op.check_floating(inputs[0].dtype())?;
    let [query, key, value] = inputs.map(Array::sizes);
    let (batch, others, sizes) = match (query, key, value) {
        ([q @ .., l, e], [k @ .., s, e2], [v @ .., s2, dv]) if e == e2 && s == s2 => {
            (q, [k, v], [*l, *s, *e, *dv])
        }
        _ => bail!(
            op,
            Shape,
            "expected a query [.., L, E], a key [.., S, E] and a value [.., S, V], \
             got {query:?}, {key:?} and {value:?}"
        ),
    };
    let mut result = Dims::from_slice(batch);
    for mut other in others.map(Dims::from_slice) {
        if grouped_heads && let (Some(&heads), Some(shared)) = (batch.last(), other.last_mut()) {
            let even = heads == *shared || heads.checked_rem(*shared) == Some(0);
            ensure!(op, even, Shape, "{heads} query heads cannot share {shared} heads evenly");
            *shared = heads;
        }
        result = shape::broadcast(op, &result, &other)?;
    }
    Ok((result, sizes))
}

fn check_mask(op: Op, mask: &Array, query: &Array, scores: &[i64]) -> Result<()> {
    op.check_same_device(query, mask)?;
    let (sizes, dtype) = (mask.sizes(), mask.dtype());
    ensure!(
        op,
        [ScalarType::Bool, ScalarType::Float, query.dtype()].contains(&dtype),
        Dtype,
        "expected a mask of bool, float32 or the query's dtype, got {dtype}"
    );
    let fits = shape::broadcasts_to(sizes, scores);
    ensure!(op, fits, Shape, "a mask of sizes {sizes:?} does not broadcast to {scores:?}");
    Ok(())
}
