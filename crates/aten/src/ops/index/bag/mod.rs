//! embedding_bag, which reduces groups of a table's rows without copying them out first.

mod cpu;
#[cfg(feature = "cuda")]
pub(super) mod gpu;
mod options;

pub use self::options::{BagMode, EmbeddingBagOptions};
use super::selection::INDEX_DTYPES;
use super::take::flat;
use super::{EmbeddingOptions, embedding, embedding_backward};
use crate::array::Array;
use crate::base::op::{Op, bail, composite, ensure};
use crate::tensor::Keep::{In, Output};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType, Tensor};

/// For each row of the matrix `indices`, the mean of the rows of `weight` that it names.
///
/// ```
/// use aten::{BagMode, EmbeddingBagOptions, Tensor};
///
/// let weight = Tensor::from_slice(&[1.0_f32, 2.0, 4.0], [3, 1])?;
/// let ids = Tensor::from_slice(&[0_i64, 1, 2, 2], [2, 2])?;
/// assert_eq!(aten::embedding_bag(&weight, &ids)?.to_vec::<f32>()?, [1.5, 4.0]);
///
/// let offsets = Tensor::from_slice(&[0_i64, 3], [2])?;
/// let options = EmbeddingBagOptions::new().with_mode(BagMode::Sum).with_offsets(&offsets);
/// let sums = aten::embedding_bag_with(&weight, &ids.view([4])?, options)?;
/// assert_eq!(sums.to_vec::<f32>()?, [7.0, 4.0]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn embedding_bag(weight: &Tensor, indices: &Tensor) -> Result<Tensor> {
    embedding_bag_with(weight, indices, EmbeddingBagOptions::new())
}

/// [`embedding_bag`] with optional arguments. A bag with no rows gives zeros. Indices and offsets that
/// are out of range are reported as for [`Tensor::index_select`].
#[track_caller]
pub fn embedding_bag_with<'a>(
    weight: &Tensor,
    indices: &Tensor,
    options: impl Into<EmbeddingBagOptions<'a>>,
) -> Result<Tensor> {
    let options = options.into();
    composite("embedding_bag", |op| {
        Ok(Bags::new(op, weight, indices, options)?.reduce(op, weight)?.0)
    })
}

/// [`embedding_bag_with`], and three int64 tensors: the bag of each index, the number of rows in each
/// bag, and the row that each element of the result came from. That is -1 for an empty bag, and has no
/// elements unless the mode is [`BagMode::Max`].
#[track_caller]
#[doc(alias = "_embedding_bag")]
pub fn native_embedding_bag<'a>(
    weight: &Tensor,
    indices: &Tensor,
    options: impl Into<EmbeddingBagOptions<'a>>,
) -> Result<(Tensor, Tensor, Tensor, Tensor)> {
    let options = options.into();
    composite("native_embedding_bag", |op| {
        let bags = Bags::new(op, weight, indices, options)?;
        let (out, winners) = bags.reduce(op, weight)?;
        let (owners, sizes) = op.call(Describe(bags.how), [&bags.indices, &bags.offsets])?;
        let sizes = sizes.narrow(0, 0, bags.how.bags)?;
        Ok((
            out,
            owners,
            sizes,
            winners.map_or_else(|| crate::empty([0], bags.indices.options()), Ok)?,
        ))
    })
}

/// Checked arguments, as contiguous vectors. The indices and the offsets are int64.
struct Bags {
    indices: Tensor,
    offsets: Tensor,
    factors: Option<Tensor>,
    how: Reduce,
}

impl Bags {
    fn new(
        op: Op,
        weight: &Tensor,
        indices: &Tensor,
        options: EmbeddingBagOptions,
    ) -> Result<Self> {
        let EmbeddingBagOptions { mode, offsets, include_last_offset, factors, lookup } = options;
        op.check_floating(weight.dtype())?;
        let long = |tensor: &Tensor| {
            let dtype = tensor.dtype();
            ensure!(
                op,
                INDEX_DTYPES.contains(&dtype),
                Dtype,
                "expected int64 indices, got {dtype}"
            );
            op.check_same_device(weight.array(), tensor.array())?;
            flat(tensor)?.to(ScalarType::Long)?.contiguous()
        };
        let (offsets, bags) = match (indices.sizes(), offsets) {
            (&[bags, each], None) => {
                ((crate::arange(bags, (ScalarType::Long, weight.device()))? * each)?, bags)
            }
            ([_], Some(offsets)) if offsets.rank() == 1 => {
                (long(offsets)?, offsets.numel() - i64::from(include_last_offset))
            }
            (sizes, offsets) => bail!(
                op,
                Shape,
                "expected a matrix of indices, or vectors of indices and of offsets, got sizes \
                 {sizes:?} and {:?}",
                offsets.map(Tensor::sizes)
            ),
        };
        ensure!(op, bags >= 0, Shape, "there is no last offset to include");
        if let Some(factors) = factors {
            let (sizes, expected) = (factors.sizes(), indices.sizes());
            ensure!(
                op,
                mode == BagMode::Sum,
                InvalidArgument,
                "only a sum has weights, not {mode:?}"
            );
            ensure!(
                op,
                sizes == expected,
                Shape,
                "weights of sizes {sizes:?} are for {expected:?}"
            );
            op.check_same_dtype(weight.array(), factors.array())?;
            op.check_same_device(weight.array(), factors.array())?;
        }
        let scales = lookup.scale_grad_by_freq && mode == BagMode::Max;
        ensure!(
            op,
            !scales,
            InvalidArgument,
            "the gradient of a maximum is not scaled by frequency"
        );

        let indices = long(indices)?;
        lookup.prepare(op, weight, &indices)?;
        let how = Reduce { mode, bags, lookup, padding: lookup.padding(op, weight.sizes()[0])? };
        let factors = factors.map(|factors| flat(factors)?.contiguous()).transpose()?;
        Ok(Self { indices, offsets, factors, how })
    }

    fn reduce(&self, op: Op, weight: &Tensor) -> Result<(Tensor, Option<Tensor>)> {
        op.call(self.how, ([weight, &self.indices, &self.offsets], self.factors.as_ref()))
    }
}

/// Reduces [`Bags`] of the rows of a matrix. A bag ends at the next offset, or with the indices if there
/// is none. A maximum also gives the row of each element.
#[derive(Clone, Copy)]
struct Reduce {
    mode: BagMode,
    bags: i64,
    lookup: EmbeddingOptions,
    padding: Option<i64>,
}

/// The table, the indices and the offsets, and then a factor for each index.
type Inputs<'a> = ([&'a Array; 3], Option<&'a Array>);

impl Primitive for Reduce {
    type Inputs<'a> = Inputs<'a>;
    type Output = (Array, Option<Array>);

    fn run(
        &self,
        op: Op,
        ([weight, indices, offsets], factors): Inputs<'_>,
    ) -> Result<Self::Output> {
        let (sizes, device) = ([self.bags, weight.sizes()[1]], weight.device());
        let out = op.empty(&sizes, weight.dtype(), device)?;
        let winners =
            (self.mode == BagMode::Max).then(|| op.empty(&sizes, ScalarType::Long, device));
        let winners = winners.transpose()?;
        let weight = if weight.strides()[1] == 1 { weight.clone() } else { op.contiguous(weight)? };
        let inputs = ([&weight, indices, offsets], factors);
        match out.is_cpu() {
            _ if out.is_empty() => {}
            true => cpu::reduce(op, *self, &out, winners.as_ref(), inputs)?,
            false => on_gpu!(op, gpu::reduce(op, *self, &out, winners.as_ref(), inputs))?,
        }
        Ok((out, winners))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (how, sizes) = (*self, d.sizes(0));
        if how.mode == BagMode::Max {
            return d.of(0, [Output(1)], move |grad, [winners]| {
                let sums = crate::zeros(&sizes, grad.options())?;
                if sums.is_empty() {
                    return Ok(sums);
                }
                let terms = grad.masked_fill(&winners.lt(0)?, 0)?;
                sums.scatter_add_(0, &winners.clamp_min(0)?, &terms).cloned()
            });
        }
        d.of_several([0], &[In(1), In(2), In(3)], move |grad, kept, _| {
            let &[Some(indices), Some(offsets), factors] = kept else { unreachable!() };
            let mut terms = how.spread(grad, indices, offsets)?;
            if let Some(factors) = factors {
                terms = (terms * factors.unsqueeze(1)?)?;
            }
            Ok([Some(embedding_backward(&terms, indices, sizes[0], how.lookup)?)])
        });
        d.of(3, [In(0), In(1), In(2)], move |grad, [weight, indices, offsets]| {
            let terms = (how.spread(grad, indices, offsets)? * embedding(weight, indices)?)?;
            terms.sum_with(1)?.masked_fill(&indices.eq(how.padding.unwrap_or(-1))?, 0)
        });
    }
}

/// From the indices and the offsets: the bag of each index, and how many rows each bag has. The indices that
/// are in none count as one more bag.
struct Describe(Reduce);

impl Primitive for Describe {
    type Inputs<'a> = [&'a Array; 2];
    type Output = (Array, Array);

    fn run(&self, op: Op, inputs @ [indices, _]: Self::Inputs<'_>) -> Result<Self::Output> {
        let [owners, sizes] = [indices.numel(), self.0.bags + 1]
            .map(|len| op.empty(&[len], ScalarType::Long, indices.device()));
        let (owners, sizes) = (owners?, sizes?);
        match owners.is_cpu() {
            true => cpu::describe(op, self.0, [&owners, &sizes], inputs),
            false => on_gpu!(op, gpu::describe(op, self.0, [&owners, &sizes], inputs)),
        }?;
        Ok((owners, sizes))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

impl Reduce {
    /// The gradient of the row that each index reads, before any factor.
    fn spread(self, grad: &Tensor, indices: &Tensor, offsets: &Tensor) -> Result<Tensor> {
        let (owners, sizes) = Op::new("backward").call(Describe(self), [indices, offsets])?;
        let mut shares = grad.constant_pad_nd([0, 0, 0, 1], 0)?;
        if self.mode == BagMode::Mean {
            let sizes = sizes.clamp_min(1)?.unsqueeze(1)?;
            shares = (shares.to(grad.dtype().op_math())? / sizes)?.to(grad.dtype())?;
        }
        shares.index_select(0, &owners)
    }
}
