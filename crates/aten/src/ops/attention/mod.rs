//! scaled_dot_product_attention.

#[cfg(feature = "cuda")]
mod backward;
mod cpu;
#[cfg(feature = "cuda")]
mod dropout;
#[cfg(feature = "cuda")]
mod gpu;
mod options;
#[cfg(feature = "cuda")]
mod problem;
mod steps;
#[cfg(feature = "cuda")]
mod tensor_cores;
mod unfused;

#[cfg(feature = "cuda")]
pub(super) use self::gpu::KERNELS;
pub use self::options::{AttentionOptions, Causal};
use self::steps::{Steps, merge_heads};
pub use self::unfused::{attention_logsumexp, scaled_dot_product_attention_math};
use crate::array::Array;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::Keep::In;
use crate::tensor::Precision::Lower;
use crate::tensor::{Derivatives, Primitive, RESULT};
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
    if dropout == 0.0 {
        return op.call(how, (inputs, [mask, None]));
    }
    op.composite(|| {
        let valid = (0.0..=1.0).contains(&dropout);
        ensure!(op, valid, InvalidArgument, "the dropout must be from 0 to 1, and is {dropout:?}");
        let scores = how.check(op, inputs.map(Tensor::array), mask.map(Tensor::array))?;
        let (dtype, device) = (inputs[0].dtype(), inputs[0].device());
        if device.is_cpu() {
            return Steps::new(how, &scores[..scores.len() - 2], inputs, mask)?
                .result(dropout)?
                .to(dtype);
        }
        on_gpu!(op, {
            let weights = shape::checked_numel(op, &scores)?;
            let start = op.call(dropout::Reserve { weights, dtype, device }, ())?;
            op.call(how, (inputs, [mask, Some(&start)]))
        })
    })
}

/// Attention of a query to a key and a value.
#[derive(Clone, Copy)]
struct Attend {
    scale: Option<f64>,
    causal: Option<Causal>,
    grouped_heads: bool,
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    dropout: f64,
}

impl From<AttentionOptions<'_>> for Attend {
    fn from(options: AttentionOptions<'_>) -> Self {
        let AttentionOptions { scale, causal, grouped_heads, dropout, .. } = options;
        Self { scale, causal, grouped_heads, dropout }
    }
}

/// Those three, and then a mask, and where the random numbers of a GPU's dropout start.
type Inputs<'a> = ([&'a Array; 3], [Option<&'a Array>; 2]);

impl Primitive for Attend {
    type Inputs<'a> = Inputs<'a>;
    type Output = Array;

    fn run(&self, op: Op, inputs @ (operands, [mask, _]): Inputs<'_>) -> Result<Array> {
        let (mut sizes, [query, _, value]) = (self.check(op, operands, mask)?, operands);
        let rank = sizes.len();
        let keys = std::mem::replace(&mut sizes[rank - 1], value.row_length() as i64);
        let out = op.empty(&sizes, query.dtype(), query.device())?;
        if out.is_empty() || keys == 0 {
            op.fill(&out, 0.into())?;
            return Ok(out);
        }
        let problem = self.problem(op, &sizes[..rank - 2], inputs)?;
        if out.is_cpu() {
            cpu::attend(op, &out, &problem)
        } else {
            on_gpu!(op, gpu::attend(op, &out, &problem))
        }?;
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (how, kept) = (*self, [In(0), In(1), In(2), RESULT, In(3), In(4)]);
        d.of_several([0, 1, 2, 3], &kept, move |grad, kept, wanted| {
            let &[Some(query), Some(key), Some(value), Some(out), mask, start] = kept else {
                unreachable!()
            };
            let ([of_query, of_key, of_value], of_mask) =
                how.gradients([query, key, value], [mask, start], [out, grad], wanted[3])?;
            Ok([
                Some(of_query),
                Some(merge_heads(of_key, key)?),
                Some(merge_heads(of_value, value)?),
                of_mask,
            ])
        });
    }
}

impl Attend {
    /// The gradients of the three operands with the leading sizes of the result, and maybe the mask's.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn gradients(
        self,
        operands: [&Tensor; 3],
        others @ [mask, start]: [Option<&Tensor>; 2],
        [out, grad]: [&Tensor; 2],
        wants_mask: bool,
    ) -> Result<([Tensor; 3], Option<Tensor>)> {
        let op = Op::new("backward");
        #[cfg(feature = "cuda")]
        if out.is_cuda()
            && !wants_mask
            && !crate::is_grad_enabled()
            && !operands.into_iter().chain([out]).any(Tensor::is_empty)
        {
            let found = op.call(backward::Gradients(self), ((operands, others), [out, grad]))?;
            return Ok((found.into(), None));
        }
        let steps = Steps::new(self, &out.sizes()[..out.rank() - 2], operands, mask)?;
        let factors = start.map(|start| {
            on_gpu!(op, op.call(dropout::Factors(self.dropout), [&steps.weights, start]))
        });
        let [operands @ .., of_mask] = steps.gradients(grad, factors.transpose()?.as_ref())?;
        Ok((operands, Some(of_mask)))
    }

    fn scale_for(self, width: i64) -> f64 {
        self.scale.unwrap_or_else(|| (width.max(1) as f64).sqrt().recip())
    }

    /// Returns the sizes of the scores.
    fn check(self, op: Op, operands: [&Array; 3], mask: Option<&Array>) -> Result<Dims> {
        let (mut sizes, matrix) = check(op, operands, self.grouped_heads)?;
        sizes.extend(matrix);
        mask.map(|mask| check_mask(op, mask, operands[0], &sizes)).transpose()?;
        Ok(sizes)
    }

    /// The kernels' view of checked inputs, whose result has the leading sizes `batch` and has elements.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn problem(
        self,
        op: Op,
        batch: &[i64],
        ([query, key, value], [mask, start]): Inputs<'_>,
    ) -> Result<Attention> {
        let matrix = |array: &Array| [2, 1].map(|back| array.sizes()[array.rank() - back]);
        let ([queries, width], [keys, value_width]) = (matrix(query), matrix(value));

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
        Ok(Attention {
            heads: heads as usize,
            query: operand(query, [queries, width])?,
            key: operand(key, [keys, width])?,
            value: operand(value, [keys, value_width])?,
            mask: mask.map(|mask| to_rank_4(mask, [queries, keys])).transpose()?,
            scale: self.scale_for(width),
            diagonal: match self.causal {
                Some(Causal::UpperLeft) => 0,
                Some(Causal::LowerRight) => keys - queries,
                None => keys,
            },
            #[cfg(feature = "cuda")]
            start: start.cloned(),
            #[cfg(feature = "cuda")]
            dropout: self.dropout,
        })
    }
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
    /// Query `i` sees the keys up to `i + diagonal`.
    diagonal: i64,
    /// Where the random numbers start, if each weight is dropped with the chance `dropout`.
    #[cfg(feature = "cuda")]
    start: Option<Array>,
    #[cfg(feature = "cuda")]
    dropout: f64,
}

/// From this many queries on, a kernel takes a tile of them at a time, and not one.
const MANY_QUERIES: usize = 16;

/// Returns the leading sizes of the result, and `[L, S]`.
fn check(op: Op, inputs: [&Array; 3], grouped_heads: bool) -> Result<(Dims, [i64; 2])> {
    for other in &inputs[1..] {
        op.check_same_device(inputs[0], other)?;
        op.check_same_dtype(inputs[0], other)?;
    }
    op.check_floating(inputs[0].dtype())?;
    let [query, key, value] = inputs.map(Array::sizes);
    let (batch, others, sizes) = match (query, key, value) {
        ([q @ .., l, e], [k @ .., s, e2], [v @ .., s2, _]) if e == e2 && s == s2 => {
            (q, [k, v], [*l, *s])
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
