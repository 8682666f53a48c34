//! Products of tensors of any rank.

use super::contract::{LabelList, Term, contract};
use super::order::Label;
use super::{widened, widest};
use crate::base::op::{Op, bail, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::Precision::Lower;
use crate::{Result, Tensor};

/// The optional arguments of [`Tensor::bilinear_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct BilinearOptions<'a> {
    bias: Option<&'a Tensor>,
}

impl<'a> BilinearOptions<'a> {
    /// No bias.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `bias`, which has one element for each output.
    #[must_use]
    pub fn with_bias(mut self, bias: impl Into<Option<&'a Tensor>>) -> Self {
        self.bias = bias.into();
        self
    }
}

impl Tensor {
    /// Multiplies two tensors, and sums over each of `dims` together with its partner in
    /// `other_dims`. The result has the remaining dimensions of this tensor, and then those of
    /// `other`.
    #[track_caller]
    pub fn tensordot(
        &self,
        other: &Tensor,
        dims: impl AsRef<[i64]>,
        other_dims: impl AsRef<[i64]>,
    ) -> Result<Tensor> {
        tensordot(Op::new("tensordot"), [self, other], [dims.as_ref(), other_dims.as_ref()])
    }

    /// [`tensordot`](Self::tensordot) over the last dimension of each. If one has rank 0, it scales
    /// the other.
    #[track_caller]
    pub fn inner(&self, other: &Tensor) -> Result<Tensor> {
        let (op, left, right) = (Op::new("inner"), self.sizes(), other.sizes());
        if left.is_empty() || right.is_empty() {
            return op.composite(|| self * other);
        }
        let fit = left.last() == right.last();
        ensure!(op, fit, Shape, "the last of sizes {left:?} and {right:?} differ");
        tensordot(op, [self, other], [&[-1], &[-1]])
    }

    /// The Kronecker product: each element becomes a block, which is that element times `other`.
    #[track_caller]
    pub fn kron(&self, other: &Tensor) -> Result<Tensor> {
        composite("kron", |op| {
            let (left, right) = (self.sizes(), other.sizes());
            let [mut blocks, mut within, mut sizes] = <[Dims; 3]>::default();
            for from_end in (1..=left.len().max(right.len())).rev() {
                let size = |of: &[i64]| of.len().checked_sub(from_end).map_or(1, |dim| of[dim]);
                let (a, b) = (size(left), size(right));
                let Some(product) = a.checked_mul(b) else {
                    bail!(op, Shape, "the product of sizes {left:?} and {right:?} overflows");
                };
                sizes.push(product);
                // Sizes of 1 are left out, to stay within the greatest rank.
                for pair in [[a, 1], [1, b]].into_iter().filter(|&pair| pair != [1, 1]) {
                    blocks.push(pair[0]);
                    within.push(pair[1]);
                }
            }
            // A tensor of rank 0 would count for less in promotion.
            if blocks.is_empty() && !sizes.is_empty() {
                (blocks, within) = (sizes.clone(), sizes.clone());
            }
            (self.reshape(blocks)? * other.reshape(within)?)?.reshape(sizes)
        })
    }

    /// `self @ weight[k] @ other` for each output `k`, where both inputs are equal batches of
    /// vectors.
    #[track_caller]
    pub fn bilinear(&self, other: &Tensor, weight: &Tensor) -> Result<Tensor> {
        self.bilinear_with(other, weight, BilinearOptions::new())
    }

    /// [`bilinear`](Self::bilinear) with optional arguments.
    #[track_caller]
    pub fn bilinear_with<'a>(
        &self,
        other: &Tensor,
        weight: &Tensor,
        options: impl Into<BilinearOptions<'a>>,
    ) -> Result<Tensor> {
        bilinear(Op::new("bilinear"), [self, other, weight], options.into().bias)
    }
}

fn tensordot(op: Op, inputs: [&Tensor; 2], [dims, other_dims]: [&[i64]; 2]) -> Result<Tensor> {
    let [a, b] = inputs.map(|tensor| match tensor.is_cpu() {
        true => Lower.cast(op, tensor),
        false => widest(op, tensor, &inputs),
    });
    let (a, b) = (a?, b?);
    op.check_same_dtype(a.array(), b.array())?;
    let unpaired = || format!("dimensions {dims:?} and {other_dims:?} are not distinct pairs");
    ensure!(op, dims.len() == other_dims.len(), InvalidArgument, "{}", unpaired());
    let (split, end) = (a.rank() as Label, (a.rank() + b.rank()) as Label);
    let (mut right, mut output): (LabelList, LabelList) =
        ((split..end).collect(), (0..end).collect());
    for (&dim, &other_dim) in dims.iter().zip(other_dims) {
        let (dim, other_dim) = (op.axis(dim, a.rank())?, op.axis(other_dim, b.rank())?);
        let (pair, before) = ([dim as Label, split + other_dim as Label], output.len());
        output.retain(|label| !pair.contains(label));
        ensure!(op, output.len() + 2 == before, InvalidArgument, "{}", unpaired());
        right[other_dim] = pair[0];
    }
    let terms = vec![Term::new(&a, 0..split), Term::new(&b, right)];
    op.composite(|| contract(op, terms, &output)?.to(a.dtype()))
}

fn bilinear(op: Op, inputs: [&Tensor; 3], bias: Option<&Tensor>) -> Result<Tensor> {
    let [left, right, sizes] = inputs.map(Tensor::sizes);
    let outputs = match (left.split_last(), right.split_last(), sizes) {
        (Some((m, batch)), Some((n, other)), [k, i, j]) if (m, n, batch) == (i, j, other) => *k,
        _ => bail!(op, Shape, "sizes {left:?} and {right:?} do not fit a weight of {sizes:?}"),
    };
    if let Some(given) = bias.map(Tensor::sizes) {
        let fits = given == [outputs];
        ensure!(op, fits, Shape, "a bias of sizes {given:?} does not fit a weight of {sizes:?}");
    }
    let [a, b, weight] = inputs.map(|tensor| widest(op, tensor, &inputs));
    let (a, b, weight) = (a?, b?, weight?);
    op.check_same_dtype(a.array(), weight.array())?;
    op.check_same_dtype(b.array(), weight.array())?;
    op.composite(|| {
        let [k, i, j] = [0, 1, 2];
        let batched = |last: Label| (3..2 + left.len() as Label).chain([last]);
        let terms = vec![
            Term::new(&widened(&a)?, batched(i)),
            Term::new(&widened(&weight)?, [k, i, j]),
            Term::new(&widened(&b)?, batched(j)),
        ];
        let product = contract(op, terms, &LabelList::from_iter(batched(k)))?;
        match bias {
            Some(bias) if bias.dtype() == weight.dtype() => (product + bias)?.to(weight.dtype()),
            Some(bias) => product.to(weight.dtype()) + bias,
            None => product.to(weight.dtype()),
        }
    })
}
