//! The optional arguments of reductions.

use crate::ScalarType;
use crate::base::shape::Dims;

/// The optional arguments of a reduction, such as [`Tensor::sum_with`](crate::Tensor::sum_with).
///
/// It converts from a dimension or a list of them, so most calls need not name it.
///
/// ```
/// use aten::{ReduceOptions, ScalarType};
///
/// let x = aten::ones([2, 3, 4], ScalarType::Half)?;
/// assert_eq!(x.sum_with(-1)?.sizes(), [2, 3]);
/// assert_eq!(x.sum_with([0, 2])?.sizes(), [3]);
///
/// let options = ReduceOptions::from(1).with_keepdim(true).with_dtype(ScalarType::Float);
/// let sums = x.sum_with(options)?;
/// assert_eq!((sums.sizes(), sums.dtype()), (&[2, 1, 4][..], ScalarType::Float));
/// # Ok::<(), aten::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ReduceOptions {
    pub(super) dims: Option<Dims>,
    pub(super) keepdim: bool,
    pub(super) dtype: Option<ScalarType>,
}

impl ReduceOptions {
    /// Reduces every dimension, and keeps none.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reduces one dimension.
    #[must_use]
    pub fn with_dim(self, dim: i64) -> Self {
        self.with_dims([dim])
    }

    /// Reduces these dimensions. As in PyTorch, an empty list means all of them, except to `any`
    /// and `all`, where it means none.
    #[must_use]
    pub fn with_dims(mut self, dims: impl AsRef<[i64]>) -> Self {
        self.dims = Some(Dims::from_slice(dims.as_ref()));
        self
    }

    /// Leaves each reduced dimension in the result, with size 1.
    #[must_use]
    pub fn with_keepdim(mut self, keepdim: bool) -> Self {
        self.keepdim = keepdim;
        self
    }

    /// Converts the elements to `dtype` before they are reduced. A sum or a product then has that
    /// dtype. Going from a 16-bit float to float32, or from an integer to int64, makes no copy.
    #[must_use]
    pub fn with_dtype(mut self, dtype: ScalarType) -> Self {
        self.dtype = Some(dtype);
        self
    }
}

impl From<i64> for ReduceOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl<const N: usize> From<[i64; N]> for ReduceOptions {
    fn from(dims: [i64; N]) -> Self {
        Self::new().with_dims(dims)
    }
}

impl From<&[i64]> for ReduceOptions {
    fn from(dims: &[i64]) -> Self {
        Self::new().with_dims(dims)
    }
}

/// The optional arguments of [`Tensor::var_with`](crate::Tensor::var_with) and
/// [`Tensor::std_with`](crate::Tensor::std_with).
///
/// It converts from [`ReduceOptions`], which has the dimensions, and from whatever that does.
#[derive(Clone, Debug)]
pub struct VarOptions {
    pub(super) reduce: ReduceOptions,
    pub(super) correction: f64,
}

impl VarOptions {
    /// Every dimension, with Bessel's correction of 1.
    pub fn new() -> Self {
        ReduceOptions::new().into()
    }

    /// Divides by the number of elements less `correction`, or by 0 if that is negative.
    #[must_use]
    #[doc(alias = "unbiased", alias = "ddof")]
    pub fn with_correction(mut self, correction: f64) -> Self {
        self.correction = correction;
        self
    }
}

impl Default for VarOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Into<ReduceOptions>> From<T> for VarOptions {
    fn from(reduce: T) -> Self {
        Self { reduce: reduce.into(), correction: 1.0 }
    }
}

/// The optional arguments of [`Tensor::vector_norm_with`](crate::Tensor::vector_norm_with).
///
/// It converts from [`ReduceOptions`], which has the dimensions, and from whatever that does.
#[derive(Clone, Debug)]
pub struct NormOptions {
    pub(super) reduce: ReduceOptions,
    pub(super) ord: f64,
}

impl NormOptions {
    /// The Euclidean norm of all the elements.
    pub fn new() -> Self {
        ReduceOptions::new().into()
    }

    /// Computes `sum(|x|^ord)^(1/ord)`. An `ord` of 0 counts the elements that are not zero, and
    /// the two infinities give the greatest and the least magnitude.
    #[must_use]
    #[doc(alias = "p")]
    pub fn with_ord(mut self, ord: f64) -> Self {
        self.ord = ord;
        self
    }
}

impl Default for NormOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Into<ReduceOptions>> From<T> for NormOptions {
    fn from(reduce: T) -> Self {
        Self { reduce: reduce.into(), ord: 2.0 }
    }
}
