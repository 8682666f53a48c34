//! The arguments of histograms.

use crate::Tensor;

/// The optional arguments of [`Tensor::bincount_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct BincountOptions<'a> {
    pub(super) weights: Option<&'a Tensor>,
    pub(super) minlength: i64,
}

impl<'a> BincountOptions<'a> {
    /// Each element counts 1, and the last bin is the greatest element's.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a weight for each element, in place of 1. The result is float32 if they are, and otherwise
    /// float64.
    #[must_use]
    pub fn with_weights(mut self, weights: impl Into<Option<&'a Tensor>>) -> Self {
        self.weights = weights.into();
        self
    }

    /// Gives at least this many bins.
    #[must_use]
    pub fn with_minlength(mut self, minlength: i64) -> Self {
        self.minlength = minlength;
        self
    }
}

/// The bins of a histogram along one axis. It converts from a number and from a tensor.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Bins<'a> {
    /// This many bins of equal width, which cover [the range](HistogramOptions::with_range).
    Count(i64),
    /// The bins between the elements of this ascending vector, which has the dtype of the data.
    Edges(&'a Tensor),
}

impl From<i64> for Bins<'_> {
    fn from(count: i64) -> Self {
        Self::Count(count)
    }
}

impl<'a> From<&'a Tensor> for Bins<'a> {
    fn from(edges: &'a Tensor) -> Self {
        Self::Edges(edges)
    }
}

/// The optional arguments of [`Tensor::histogram_with`], [`Tensor::histogramdd_with`] and
/// [`Tensor::histc_with`].
#[derive(Clone, Debug, Default)]
pub struct HistogramOptions<'a> {
    pub(super) range: Option<Vec<f64>>,
    pub(super) weights: Option<&'a Tensor>,
    pub(super) density: bool,
}

impl<'a> HistogramOptions<'a> {
    /// Bins that reach from the least element to the greatest, in which each counts 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the outer edges of bins of equal width: the least and the greatest, for each axis in turn.
    #[must_use]
    pub fn with_range(mut self, range: impl AsRef<[f64]>) -> Self {
        self.range = Some(range.as_ref().to_vec());
        self
    }

    /// Adds a weight for each element or point, in place of 1. They have the dtype of the data.
    #[must_use]
    #[doc(alias = "weight")]
    pub fn with_weights(mut self, weights: impl Into<Option<&'a Tensor>>) -> Self {
        self.weights = weights.into();
        self
    }

    /// Divides each count by their total and by the size of its bin, so that the integral is 1.
    #[must_use]
    pub fn with_density(mut self, density: bool) -> Self {
        self.density = density;
        self
    }
}
