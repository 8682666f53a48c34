//! Norms of matrices.

use c10_core::promote_types;

use super::factor::svdvals;
use super::matrices;
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, bail, composite, ensure};
use crate::base::shape::Dims;
use crate::{ReduceOptions, Result, ScalarType, Tensor};

/// Which norm of a matrix is meant. It converts from a number.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "ord")]
pub enum Order {
    /// The root of the sum of the squares of the elements.
    Frobenius,
    /// The sum of the singular values.
    Nuclear,
    /// The greatest singular value for 2, the greatest sum of the magnitudes in a column for 1, and in a
    /// row for infinity. Their negatives give the least. Of a vector it is the norm of any order.
    P(f64),
}

impl From<f64> for Order {
    fn from(p: f64) -> Self {
        Self::P(p)
    }
}

/// The optional arguments of [`matrix_norm_with`] and [`norm_with`]. It converts from an [`Order`], and
/// from a number.
#[derive(Clone, Debug, Default)]
pub struct NormOptions {
    ord: Option<Order>,
    dims: Option<Dims>,
    keepdim: bool,
    dtype: Option<ScalarType>,
}

impl NormOptions {
    /// The root of the sum of the squares.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets which norm it is.
    #[must_use]
    pub fn with_ord(mut self, ord: impl Into<Order>) -> Self {
        self.ord = Some(ord.into());
        self
    }

    /// Sets the dimensions of the rows and the columns, or the one dimension of vectors.
    #[must_use]
    pub fn with_dims(mut self, dims: impl AsRef<[i64]>) -> Self {
        self.dims = Some(dims.as_ref().into());
        self
    }

    /// Keeps those dimensions, with sizes of 1.
    #[must_use]
    pub fn with_keepdim(mut self, keepdim: bool) -> Self {
        self.keepdim = keepdim;
        self
    }

    /// Converts the input to `dtype` first, which must not narrow it.
    #[must_use]
    pub fn with_dtype(mut self, dtype: ScalarType) -> Self {
        self.dtype = Some(dtype);
        self
    }
}

impl<T: Into<Order>> From<T> for NormOptions {
    fn from(ord: T) -> Self {
        Self::new().with_ord(ord)
    }
}

/// The Frobenius norm of each matrix.
#[track_caller]
pub fn matrix_norm(a: &Tensor) -> Result<Tensor> {
    matrix_norm_with(a, NormOptions::new())
}

/// [`matrix_norm`] with optional arguments. Those of singular values need the `linalg` feature.
#[track_caller]
#[doc(alias = "nuclear_norm", alias = "frobenius_norm")]
pub fn matrix_norm_with(a: &Tensor, options: impl Into<NormOptions>) -> Result<Tensor> {
    let options = options.into();
    composite("matrix_norm", |op| of_matrices(op, a, &options))
}

/// The root of the sum of the squares of all the elements.
#[track_caller]
pub fn norm(a: &Tensor) -> Result<Tensor> {
    norm_with(a, NormOptions::new())
}

/// A vector's norm over one dimension, or a matrix's over two, as in NumPy. With an order and no
/// dimensions, the tensor must be one vector or one matrix.
#[track_caller]
pub fn norm_with(a: &Tensor, options: impl Into<NormOptions>) -> Result<Tensor> {
    let options = options.into();
    composite("norm", |op| {
        let count = options.dims.as_ref().map_or(a.rank(), |dims| dims.len());
        let is_flattened = options.dims.is_none() && options.ord.is_none();
        let fits = is_flattened || matches!(count, 1 | 2);
        ensure!(op, fits, Shape, "expected one or two dimensions of {:?}, got {count}", a.sizes());
        let ord = match options.ord {
            None => 2.0,
            Some(Order::P(p)) if count == 1 => p,
            Some(_) => return of_matrices(op, a, &options),
        };
        let all = ReduceOptions::new().with_keepdim(options.keepdim);
        let over = options.dims.iter().fold(all, ReduceOptions::with_dims);
        of_vectors(a, options.dtype.into_iter().fold(over, ReduceOptions::with_dtype), ord)
    })
}

fn of_vectors(a: &Tensor, over: ReduceOptions, ord: f64) -> Result<Tensor> {
    a.vector_norm_with(crate::NormOptions::from(over).with_ord(ord))
}

fn of_matrices(op: Op, a: &Tensor, options: &NormOptions) -> Result<Tensor> {
    matrices(op, a)?;
    let dims = options.dims.as_deref().unwrap_or(&[-2, -1]);
    let wrapped = dims.iter().map(|&dim| Ok(op.axis(dim, a.rank())? as i64));
    let [down, across] = match wrapped.collect::<Result<Dims>>()?[..] {
        [down, across] if down != across => [down, across],
        _ => bail!(op, InvalidArgument, "expected two different dimensions, got {dims:?}"),
    };
    let (from, to) = (a.dtype(), options.dtype.unwrap_or(a.dtype()));
    ensure!(op, is_continuous(from), Dtype, "expected floats or complex numbers, got {from}");
    let widens = from.is_complex() == to.is_complex() && promote_types(from, to)? == to;
    ensure!(op, widens, Dtype, "{to} is not a wider dtype of the kind of {from}");

    let a = a.to(to)?;
    let singular = || svdvals(&a.movedims([down, across], [-2, -1])?);
    let extreme = |values: Tensor, dim: i64, p: f64| match p > 0.0 {
        true if values.size(dim)? == 0 => values.sum_with(dim),
        true => values.amax_with(dim),
        false => values.amin_with(dim),
    };
    let sums = |dim: i64| of_vectors(&a, ReduceOptions::from(dim).with_keepdim(true), 1.0);
    let norms = match options.ord.unwrap_or(Order::Frobenius) {
        Order::Frobenius => of_vectors(&a, [down, across].into(), 2.0),
        Order::Nuclear => singular()?.sum_with(-1),
        Order::P(p) if p.abs() == 2.0 => extreme(singular()?, -1, p),
        Order::P(p) if p.abs() == 1.0 => extreme(sums(down)?, across, p),
        Order::P(p) if p.is_infinite() => extreme(sums(across)?, down, p),
        Order::P(p) => bail!(op, InvalidArgument, "a matrix has no norm of order {p}"),
    };
    let sizes =
        (0..).zip(a.sizes()).filter_map(|(dim, &size)| match dim == down || dim == across {
            true => options.keepdim.then_some(1),
            false => Some(size),
        });
    norms?.reshape(Dims::from_iter(sizes))
}
