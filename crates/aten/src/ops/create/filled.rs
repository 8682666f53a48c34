//! Factories of tensors that are empty, or have one value everywhere.

use crate::array::Array;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape;
use crate::iter::{Arg, result_type};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, Scalar, Tensor, TensorOptions};

/// A tensor whose elements have unspecified values.
///
/// Every factory honours the dtype, device, pinning, memory format and `requires_grad` of its
/// options, and refuses a sparse layout. It checks its arguments before it allocates.
///
/// ```
/// use aten::{MemoryFormat, ScalarType, TensorOptions};
///
/// let options = TensorOptions::from(MemoryFormat::ChannelsLast).with_dtype(ScalarType::Half);
/// assert_eq!(aten::empty([2, 3, 4, 5], options)?.strides(), [60, 1, 15, 3]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn empty(sizes: impl AsRef<[i64]>, options: impl Into<TensorOptions>) -> Result<Tensor> {
    new(Op::new("empty"), sizes.as_ref(), None, options.into())
}

/// Like [`empty`], with the given strides. The options must not have a memory format.
#[track_caller]
pub fn empty_strided(
    sizes: impl AsRef<[i64]>,
    strides: impl AsRef<[i64]>,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    let (op, options) = (Op::new("empty_strided"), options.into());
    ensure!(op, !options.has_memory_format(), InvalidArgument, "got strides and a memory format");
    let (sizes, strides) = (sizes.as_ref(), strides.as_ref());
    Tensor::made_with(op, options, |options| op.call(NewStrided { sizes, strides, options }, ()))
}

/// Like [`empty`], with the dimensions in memory in the given order, from the outermost. So
/// `[0, 2, 3, 1]` is channels-last. The options must not have a memory format.
#[track_caller]
pub fn empty_permuted(
    sizes: impl AsRef<[i64]>,
    order: impl AsRef<[i64]>,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    let (sizes, order, options) = (sizes.as_ref(), order.as_ref(), options.into());
    composite("empty_permuted", |op| {
        shape::checked_numel(op, sizes)?;
        let rank = sizes.len();
        let is_order = order.len() == rank && (0..rank as i64).all(|dim| order.contains(&dim));
        ensure!(op, is_order, Shape, "{order:?} is not an order of the dimensions of {sizes:?}");
        let strides = shape::packed_strides(sizes, order.iter().rev().map(|&dim| dim as usize));
        empty_strided(sizes, strides, options)
    })
}

/// A tensor of zeros.
#[track_caller]
pub fn zeros(sizes: impl AsRef<[i64]>, options: impl Into<TensorOptions>) -> Result<Tensor> {
    new(Op::new("zeros"), sizes.as_ref(), Some(0.into()), options.into())
}

/// A tensor of ones.
#[track_caller]
pub fn ones(sizes: impl AsRef<[i64]>, options: impl Into<TensorOptions>) -> Result<Tensor> {
    new(Op::new("ones"), sizes.as_ref(), Some(1.into()), options.into())
}

/// A tensor with `value` everywhere. Unless the options have a dtype, it is `Bool`, `Long` or the
/// default dtype, after the kind of `value`.
#[track_caller]
pub fn full(
    sizes: impl AsRef<[i64]>,
    value: impl Into<Scalar>,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    let (op, value) = (Op::new("full"), value.into());
    let dtype = result_type(op, &[Arg::Scalar(value)])?;
    let options = TensorOptions::from(dtype).merge_in(options.into());
    new(op, sizes.as_ref(), Some(value), options)
}

/// Like [`empty`], with the sizes of `like`, and its dtype, device and order in memory wherever
/// the options do not say.
#[track_caller]
pub fn empty_like(like: &Tensor, options: impl Into<TensorOptions>) -> Result<Tensor> {
    new_like(Op::new("empty_like"), like, None, options.into())
}

/// Zeros, laid out as by [`empty_like`].
#[track_caller]
pub fn zeros_like(like: &Tensor, options: impl Into<TensorOptions>) -> Result<Tensor> {
    new_like(Op::new("zeros_like"), like, Some(0.into()), options.into())
}

/// Ones, laid out as by [`empty_like`].
#[track_caller]
pub fn ones_like(like: &Tensor, options: impl Into<TensorOptions>) -> Result<Tensor> {
    new_like(Op::new("ones_like"), like, Some(1.into()), options.into())
}

/// `value` everywhere, laid out as by [`empty_like`].
#[track_caller]
pub fn full_like(
    like: &Tensor,
    value: impl Into<Scalar>,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    new_like(Op::new("full_like"), like, Some(value.into()), options.into())
}

#[inline]
fn new(op: Op, sizes: &[i64], value: Option<Scalar>, options: TensorOptions) -> Result<Tensor> {
    Tensor::made_with(op, options, |options| op.call(New { sizes, value, options }, ()))
}

fn new_like(
    op: Op,
    like: &Tensor,
    value: Option<Scalar>,
    options: TensorOptions,
) -> Result<Tensor> {
    Tensor::made_with(op, options, |options| op.call(NewLike { value, options }, like))
}

/// A tensor of these sizes, with `value` everywhere if there is one.
struct New<'a> {
    sizes: &'a [i64],
    value: Option<Scalar>,
    options: TensorOptions,
}

impl Primitive for New<'_> {
    type Inputs<'a> = ();
    type Output = Array;

    #[inline]
    fn run(&self, op: Op, (): Self::Inputs<'_>) -> Result<Array> {
        match self.value {
            Some(value) => op.full(self.sizes, value, self.options),
            None => op.empty_with(self.sizes, self.options),
        }
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

/// A tensor that is laid out as another, with `value` everywhere if there is one.
struct NewLike {
    value: Option<Scalar>,
    options: TensorOptions,
}

impl Primitive for NewLike {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, like: Self::Inputs<'_>) -> Result<Array> {
        let Some(value) = self.value else { return op.empty_like(like, self.options) };
        op.check_fits(value, self.options.dtype_opt().unwrap_or(like.dtype()))?;
        let out = op.empty_like(like, self.options)?;
        op.fill(&out, value)?;
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

/// An empty tensor with these strides.
struct NewStrided<'a> {
    sizes: &'a [i64],
    strides: &'a [i64],
    options: TensorOptions,
}

impl Primitive for NewStrided<'_> {
    type Inputs<'a> = ();
    type Output = Array;

    #[inline]
    fn run(&self, op: Op, (): Self::Inputs<'_>) -> Result<Array> {
        op.empty_strided(self.sizes, self.strides, self.options)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}
