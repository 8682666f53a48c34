//! Attention within each of several sequences of different lengths, which are packed or lie in pages.

#[cfg(feature = "cuda")]
mod gpu;
mod sequences;
mod singly;

pub use self::sequences::Sequences;
use super::{Attend, AttentionOptions};
use crate::base::op::{Op, bail, ensure};
use crate::tensor::Precision::Lower;
use crate::{Result, Tensor};

/// Attention within each of the [`Sequences`], with no padding between them.
///
/// It takes a query `[T, H, E]` with the tokens of one sequence after another, and gives `[T, H, V]`. The key
/// `[S, G, E]` and the value `[S, G, V]` are packed in the same way, or else each is a pool of pages
/// `[pages, page size, G, _]`. `G` divides `H`, and each of those heads serves a run of query heads.
///
/// A GPU reads the offsets, lengths and pages itself. So the call does not wait, one captured graph serves
/// every step of a server, and a wrong one is an [`ErrorKind::Fault`](crate::ErrorKind::Fault) when the
/// result is read.
///
/// ```
/// use aten::{ScalarType, Sequences, Tensor};
///
/// let x = aten::zeros([3, 1, 8], ScalarType::Float)?;
/// let value = Tensor::from_slice(&[2.0_f32, 4.0, 8.0], [3, 1, 1])?;
/// let offsets = Tensor::from_slice(&[0, 2, 3], [3])?;
/// let y = aten::varlen_attention(&x, &x, &value, Sequences::packed(&offsets, 2))?;
/// assert_eq!(y.to_vec::<f32>()?, [3.0, 3.0, 8.0]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
#[doc(alias = "varlen_attn", alias = "flash_attn_varlen_func", alias = "paged_attention")]
pub fn varlen_attention(
    query: &Tensor,
    key: &Tensor,
    value: &Tensor,
    sequences: Sequences<'_>,
) -> Result<Tensor> {
    varlen_attention_with(query, key, value, sequences, AttentionOptions::new())
}

/// [`varlen_attention`] with optional arguments, which apply to each sequence. It takes no mask, and with
/// pages no dropout. New tokens that follow cached ones want [`Causal::LowerRight`](crate::Causal::LowerRight).
#[track_caller]
pub fn varlen_attention_with<'a>(
    query: &Tensor,
    key: &Tensor,
    value: &Tensor,
    sequences: Sequences<'_>,
    options: impl Into<AttentionOptions<'a>>,
) -> Result<Tensor> {
    let (op, options) = (Op::new("varlen_attention"), options.into().with_grouped_heads(true));
    let [query, key, value] = [query, key, value].map(|input| Lower.cast(op, input));
    let inputs = [&*query?, &*key?, &*value?];
    op.composite(|| {
        let how = Attend::from(options).with_history_of(inputs);
        how.check_options(op)?;
        ensure!(op, options.mask.is_none(), InvalidArgument, "sequences take no mask");
        if sequences.table().is_some() {
            ensure!(
                op,
                how.dropout == 0.0,
                InvalidArgument,
                "pages are for inference, and take no dropout"
            );
            ensure!(
                op,
                !how.has_history,
                Autograd,
                "pages are for inference, and have no gradient; use `no_grad`"
            );
        }
        check(op, inputs, sequences.table().is_some())?;
        let longest = sequences.check(op, inputs[0], inputs[1])?;
        if inputs[0].device().is_cpu()
            || inputs.into_iter().any(Tensor::is_empty)
            || longest.contains(&0)
        {
            return singly::attend(op, inputs, sequences, options);
        }
        on_gpu!(op, gpu::attend(op, how, inputs, sequences, longest))
    })
}

fn check(op: Op, inputs: [&Tensor; 3], is_paged: bool) -> Result<()> {
    for other in &inputs[1..] {
        op.check_same_device(inputs[0].array(), other.array())?;
        op.check_same_dtype(inputs[0].array(), other.array())?;
    }
    op.check_floating(inputs[0].dtype())?;
    let [query, key, value] = inputs.map(Tensor::sizes);
    let (rank, rows) = if is_paged { (2, "pages, page size") } else { (1, "S") };
    match (query, key, value) {
        (&[_, heads, e], &[ref k @ .., shared, e2], &[ref v @ .., shared2, _])
            if k.len() == rank && k == v && (e, shared) == (e2, shared2) =>
        {
            let even = heads == shared || heads.checked_rem(shared) == Some(0);
            ensure!(op, even, Shape, "{heads} query heads cannot share {shared} heads evenly");
            Ok(())
        }
        _ => bail!(
            op,
            Shape,
            "expected a query [T, H, E], a key [{rows}, G, E] and a value [{rows}, G, V], \
             got {query:?}, {key:?} and {value:?}"
        ),
    }
}
