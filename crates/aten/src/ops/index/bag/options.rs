//! The optional arguments of embedding_bag.

use crate::{EmbeddingOptions, Tensor};

/// What the rows in a bag are reduced to.
// `bag.hip` has them in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "EmbeddingBagMode")]
pub enum BagMode {
    /// Their sum.
    Sum,
    /// Their mean.
    #[default]
    Mean,
    /// The greatest element of each column. Of equal ones, the first gets the gradient.
    Max,
}

/// The optional arguments of [`embedding_bag_with`](crate::embedding_bag_with).
///
/// It converts from a [`BagMode`], and from the [`EmbeddingOptions`] of the lookup. Their row of padding
/// is left out of every bag.
#[derive(Clone, Copy, Debug, Default)]
pub struct EmbeddingBagOptions<'a> {
    pub(super) mode: BagMode,
    pub(super) offsets: Option<&'a Tensor>,
    pub(super) include_last_offset: bool,
    pub(super) factors: Option<&'a Tensor>,
    pub(super) lookup: EmbeddingOptions,
}

impl<'a> EmbeddingBagOptions<'a> {
    /// The mean of each row of a matrix of indices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the reduction.
    #[must_use]
    pub fn with_mode(mut self, mode: BagMode) -> Self {
        self.mode = mode;
        self
    }

    /// Takes a vector of indices, in which the bags start at these positions. They ascend from 0.
    #[must_use]
    pub fn with_offsets(mut self, offsets: impl Into<Option<&'a Tensor>>) -> Self {
        self.offsets = offsets.into();
        self
    }

    /// Lets the last offset be where the last bag ends.
    #[must_use]
    pub fn with_include_last_offset(mut self, include: bool) -> Self {
        self.include_last_offset = include;
        self
    }

    /// Multiplies each row of a sum by a weight. They have the sizes of the indices, and the table's dtype.
    #[must_use]
    pub fn with_per_sample_weights(mut self, weights: impl Into<Option<&'a Tensor>>) -> Self {
        self.factors = weights.into();
        self
    }
}

impl From<BagMode> for EmbeddingBagOptions<'_> {
    fn from(mode: BagMode) -> Self {
        Self::new().with_mode(mode)
    }
}

impl From<EmbeddingOptions> for EmbeddingBagOptions<'_> {
    fn from(lookup: EmbeddingOptions) -> Self {
        Self { lookup, ..Self::new() }
    }
}
