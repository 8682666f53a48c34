//! scatter_reduce and index_reduce: sums, products, means and extremes through indices.

use super::entries::as_vector;
use super::packed_copy;
use super::scatter::{covered_strides, picked};
use super::selection::{Combination, Direction, INDEX_DTYPES};
use crate::array::Array;
use crate::base::dispatch::COMPUTE;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Primitive, RESULT};
use crate::{MemoryFormat, Result, Scalar, ScalarType, Tensor, r#where};

/// What the values that go to one element are reduced to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "ReductionType")]
pub enum ScatterReduction {
    /// Their sum.
    Sum,
    /// Their product.
    Prod,
    /// Their mean. That of integers is rounded down.
    Mean,
    /// The greatest, or NaN if one is. Equal ones share the gradient.
    Amax,
    /// The least, or NaN if one is. Equal ones share the gradient.
    Amin,
}

/// The optional arguments of [`Tensor::scatter_reduce_with`] and [`Tensor::index_reduce_with`].
#[derive(Clone, Copy, Debug)]
pub struct ScatterReduceOptions {
    include_self: bool,
}

impl ScatterReduceOptions {
    /// Each element counts among the values that go to it.
    pub fn new() -> Self {
        Self { include_self: true }
    }

    /// With `false`, an element that gets any values does not count among them. The others stay.
    #[must_use]
    pub fn with_include_self(mut self, include_self: bool) -> Self {
        self.include_self = include_self;
        self
    }
}

impl Default for ScatterReduceOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Defines an op, its in-place form and their twins, where `$places` gives the arguments of a scatter.
macro_rules! reductions {
    ($($(#[$doc:meta])+ $name:ident $with:ident $name_:ident $with_:ident => $places:ident;)+) => {
        impl Tensor {$(
            $(#[$doc])+
            #[track_caller]
            pub fn $name(
                &self, dim: i64, index: &Tensor, source: &Tensor, reduce: ScatterReduction,
            ) -> Result<Tensor> {
                self.$with(dim, index, source, reduce, ScatterReduceOptions::new())
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") with optional arguments.")]
            #[track_caller]
            pub fn $with(
                &self, dim: i64, index: &Tensor, source: &Tensor, reduce: ScatterReduction,
                options: impl Into<ScatterReduceOptions>,
            ) -> Result<Tensor> {
                let ScatterReduceOptions { include_self } = options.into();
                composite(stringify!($name), |op| {
                    let [index, source] = $places(op, self, dim, index, source)?;
                    reduced(op, self, dim, [&index, &source], reduce, include_self)
                })
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") in place.")]
            #[track_caller]
            pub fn $name_(
                &self, dim: i64, index: &Tensor, source: &Tensor, reduce: ScatterReduction,
            ) -> Result<&Self> {
                self.$with_(dim, index, source, reduce, ScatterReduceOptions::new())
            }

            #[doc = concat!("[`", stringify!($name_), "`](Self::", stringify!($name_), ") with optional arguments.")]
            #[track_caller]
            pub fn $with_(
                &self, dim: i64, index: &Tensor, source: &Tensor, reduce: ScatterReduction,
                options: impl Into<ScatterReduceOptions>,
            ) -> Result<&Self> {
                let options = options.into();
                composite(stringify!($name_), |_| {
                    // The derivatives read the old elements.
                    let keeps = self.is_tracked() || source.is_tracked();
                    let old = if keeps { self.deep_clone()? } else { self.clone() };
                    self.copy_(&old.$with(dim, index, source, reduce, options)?)
                })
            }
        )+}
    };
}

reductions! {
    /// Like [`scatter_add`](Self::scatter_add), with any reduction. 16-bit floats are reduced in
    /// float32, and each element is rounded once.
    ///
    /// Where an index repeats, a GPU adds or multiplies in any order, unless it is
    /// [deterministic](crate::set_deterministic).
    ///
    /// ```
    /// use aten::{ScatterReduction, Tensor};
    ///
    /// let x = Tensor::from_slice(&[2, 2, 2], [3])?;
    /// let index = Tensor::from_slice(&[0_i64, 0, 1], [3])?;
    /// let source = Tensor::from_slice(&[5, 7, 1], [3])?;
    /// let y = x.scatter_reduce(0, &index, &source, ScatterReduction::Amax)?;
    /// assert_eq!(y.to_vec::<i32>()?, [7, 2, 2]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    scatter_reduce scatter_reduce_with scatter_reduce_ scatter_reduce_with_ => of_elements;
    /// Like [`index_add`](Self::index_add), with the reductions of
    /// [`scatter_reduce`](Self::scatter_reduce).
    index_reduce index_reduce_with index_reduce_ index_reduce_with_ => of_entries;
}

/// The indices, and the corner of the source that they cover.
fn of_elements(op: Op, _: &Tensor, _: i64, index: &Tensor, source: &Tensor) -> Result<[Tensor; 2]> {
    if index.is_empty() {
        return Ok([index.clone(), source.clone()]);
    }
    covered_strides(op, source.array(), index.array(), None)?;
    let mut corner = source.clone();
    for (dim, &all) in source.sizes().iter().enumerate() {
        let some = index.sizes().get(dim).copied().unwrap_or(1);
        corner = if some < all { corner.narrow(dim as i64, 0, some)? } else { corner };
    }
    Ok([index.clone(), corner.view(index.sizes())?])
}

/// An index for each element of the source, from one for each entry.
fn of_entries(
    op: Op,
    x: &Tensor,
    dim: i64,
    index: &Tensor,
    source: &Tensor,
) -> Result<[Tensor; 2]> {
    let (axis, index) = (op.wrap_dim(dim, x.rank())?, as_vector(op, index)?);
    let mut expected = Dims::from_slice(if x.rank() == 0 { &[1] } else { x.sizes() });
    expected[axis] = index.numel();
    let sizes = source.sizes();
    let fits = *expected == *sizes || (sizes.is_empty() && *expected == [1]);
    ensure!(op, fits, Shape, "expected a source of sizes {expected:?}, got {sizes:?}");
    let along = (0..expected.len()).map(|dim| if dim == axis { index.numel() } else { 1 });
    Ok([index.view(Dims::from_iter(along))?.expand(&expected)?, source.view(&expected)?])
}

/// The index and the source have the same sizes, unless the index has no elements.
fn reduced(
    op: Op,
    x: &Tensor,
    dim: i64,
    [index, source]: [&Tensor; 2],
    reduce: ScatterReduction,
    include_self: bool,
) -> Result<Tensor> {
    let dtype = x.dtype();
    op.check_same_dtype(x.array(), source.array())?;
    let is_linear = matches!(reduce, ScatterReduction::Sum | ScatterReduction::Mean);
    let has_kernel = COMPUTE.contains(&dtype) || (is_linear && dtype.is_complex());
    if !has_kernel || (reduce, dtype) == (ScatterReduction::Mean, ScalarType::Bool) {
        return Err(op.unsupported(dtype));
    }
    let index = &widened(op, index)?;
    let sums = |wide: ScalarType| {
        let sums = packed_copy(&x.to(wide)?)?;
        (!include_self).then(|| sums.scatter_(dim, index, 0)).transpose()?;
        sums.scatter_add_(dim, index, &source.to(wide)?).cloned()
    };
    let how = match reduce {
        _ if index.is_empty() => return sums(dtype),
        ScatterReduction::Sum => return sums(dtype),
        ScatterReduction::Mean => {
            let (sums, counts) = (sums(dtype.op_math())?, counts(x, dim, index, include_self)?);
            let means = if dtype.is_integral() { sums.floor_divide(counts) } else { sums / counts };
            return means?.to(dtype);
        }
        ScatterReduction::Prod => Combination::Product,
        ScatterReduction::Amax => Combination::Greatest,
        ScatterReduction::Amin => Combination::Least,
    };
    let wide = match dtype {
        _ if dtype.is_floating_point() => dtype.op_math(),
        ScalarType::Long => dtype,
        _ => ScalarType::Int,
    };
    op.call(Combine { dim, how, include_self }, (&x.to(wide)?, index, &source.to(wide)?))?.to(dtype)
}

/// The indices as int64, still expanded where they were.
fn widened(op: Op, index: &Tensor) -> Result<Tensor> {
    let (dtype, mut own) = (index.dtype(), index.clone());
    if index.is_empty() || dtype == ScalarType::Long {
        return Ok(own);
    }
    ensure!(op, INDEX_DTYPES.contains(&dtype), Dtype, "expected int64 indices, got {dtype}");
    for dim in (0..index.rank()).filter(|&dim| index.strides()[dim] == 0) {
        own = own.narrow(dim as i64, 0, 1)?;
    }
    own.to(ScalarType::Long)?.expand(index.sizes())
}

/// How many values each element of `x` is the mean of, which is at least 1. The result broadcasts
/// along the dimensions that the indices are expanded over.
fn counts(x: &Tensor, dim: i64, index: &Tensor, include_self: bool) -> Result<Tensor> {
    let (mut sizes, mut index) = (Dims::from_slice(x.sizes()), index.clone());
    let axis = dim.rem_euclid(x.dim().max(1)) as usize;
    for (other, size) in sizes.iter_mut().enumerate().take(index.rank()) {
        if other != axis && index.strides()[other] == 0 && index.sizes()[other] == *size {
            (index, *size) = (index.narrow(other as i64, 0, 1)?, 1);
        }
    }
    let long = (ScalarType::Long, x.device());
    let ones = crate::ones([], long)?.expand(index.sizes())?;
    crate::full(sizes, include_self, long)?.scatter_add_(dim, &index, &ones)?.clamp_min(1)
}

/// A contiguous copy of a tensor, combined with a source of the sizes of the indices.
#[derive(Clone, Copy)]
struct Combine {
    dim: i64,
    how: Combination,
    include_self: bool,
}

impl Primitive for Combine {
    type Inputs<'a> = (&'a Array, &'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (x, index, source): Self::Inputs<'_>) -> Result<Array> {
        let dim = op.wrap_dim(self.dim, x.rank())?;
        let out = op.deep_clone(x, MemoryFormat::Contiguous)?;
        if !self.include_self {
            picked(op, &out, dim, index)?.fill(op, identity(self.how, x.dtype()))?;
        }
        picked(op, &out, dim, index)?.write(op, Direction::Combine(self.how), source)?;
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let this = *self;
        d.of_several([0, 2], &[In(0), In(1), In(2), RESULT], move |grad, kept, wanted| {
            let &[Some(x), Some(index), Some(source), Some(result)] = kept else { unreachable!() };
            let [of_x, of_source] = match this.how {
                Combination::Product => this.product_gradients(grad, [x, index, source], wanted),
                _ => this.extreme_gradients(grad, [x, index, source], result),
            }?;
            let replaced = |of_x: Tensor| of_x.scatter(this.dim, index, 0);
            Ok([if this.include_self { of_x } else { of_x.map(replaced).transpose()? }, of_source])
        });
    }
}

impl Combine {
    /// As in PyTorch, an element that equals its result takes a share even if it is not included.
    fn extreme_gradients(
        self,
        grad: &Tensor,
        [x, index, source]: [&Tensor; 3],
        result: &Tensor,
    ) -> Result<[Option<Tensor>; 2]> {
        let stays = x.eq(result)?.to(x.dtype())?;
        let wins = source.eq(result.gather(self.dim, index)?)?.to(x.dtype())?;
        let share = (grad / stays.scatter_add(self.dim, index, &wins)?)?;
        Ok([Some((&share * stays)?), Some((share.gather(self.dim, index)? * wins)?)])
    }

    fn product_gradients(
        self,
        grad: &Tensor,
        [x, index, source]: [&Tensor; 3],
        wanted: [bool; 2],
    ) -> Result<[Option<Tensor>; 2]> {
        let (op, dim) = (Op::new("backward"), self.dim);
        let of_x = || grad * op.call(self, (&crate::ones_like(x, x.dtype())?, index, source))?;
        let of_source = || {
            let of_others = |terms: Tensor| {
                let sums = crate::zeros(x.sizes(), terms.options())?;
                sums.scatter_add_(dim, index, &terms)?.gather(dim, index)? - terms
            };
            // Zeros cannot be divided out. One among the other factors comes back as itself, which
            // keeps the second derivative.
            let is_zero = source.eq(0)?;
            let zeros = of_others(is_zero.to(ScalarType::Long)?)?;
            let zero = (of_others(r#where(&is_zero, source, 0)?)? * zeros.eq(1)?)?;
            let factors = r#where(&is_zero, 1, source)?;
            let products = (grad * op.call(self, (x, index, &factors))?)?.gather(dim, index)?;
            (products / factors)? * r#where(&zeros.eq(0)?, 1, zero)?
        };
        Ok([wanted[0].then(of_x).transpose()?, wanted[1].then(of_source).transpose()?])
    }
}

/// What changes no value that it is combined with.
fn identity(how: Combination, dtype: ScalarType) -> Scalar {
    let [least, greatest]: [Scalar; 2] = match dtype {
        ScalarType::Int => [i32::MIN.into(), i32::MAX.into()],
        ScalarType::Long => [i64::MIN.into(), i64::MAX.into()],
        _ => [f64::NEG_INFINITY.into(), f64::INFINITY.into()],
    };
    match how {
        Combination::Product => 1.into(),
        Combination::Greatest => least,
        Combination::Least => greatest,
    }
}
