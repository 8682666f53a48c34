//! [`EmbeddingBag`].

use aten::{BagMode, EmbeddingBagOptions, EmbeddingOptions, Result, Tensor};

use super::{Embedding, EmbeddingConfig, Input};
use crate::Module;
use crate::base::{call, config};

config! {
    /// The optional arguments of [`EmbeddingBag::new_with`].
    EmbeddingBagConfig {
        /// Sets what the rows of a bag are reduced to.
        with_mode => mode: BagMode = BagMode::Mean,
        /// Names a row that starts as zeros, is not trained, and is left out of every bag.
        with_padding_idx => padding_idx: Option<i64> = None,
        /// Shrinks the rows that are looked up to this norm, in place.
        with_max_norm => max_norm: Option<f64> = None,
        /// Sets the order of that norm.
        with_norm_type => norm_type: f64 = 2.0,
        /// Divides each row's gradient by the number of ids that name it.
        with_scale_grad_by_freq => scale_grad_by_freq: bool = false,
        /// Lets the last offset be where the last bag ends.
        with_include_last_offset => include_last_offset: bool = false,
    }
}

config! {
    /// The optional arguments of [`EmbeddingBag::forward_with`].
    Bags<'a> {
        /// Takes a vector of ids, in which the bags start at these positions.
        with_offsets => offsets: Option<&'a Tensor> = None,
        /// Multiplies each row of a sum by a weight. They have the sizes of the ids.
        with_per_sample_weights => per_sample_weights: Option<&'a Tensor> = None,
    }
}

/// A table with a vector for each id, which reduces the vectors of each bag of ids to one.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct EmbeddingBag {
    /// Of sizes `[ids, width]`.
    pub weight: Tensor,
    #[module(skip)]
    config: EmbeddingBagConfig,
}

impl EmbeddingBag {
    /// A table of standard normal numbers, which takes means.
    #[track_caller]
    pub fn new(ids: i64, width: i64) -> Result<Self> {
        Self::new_with(ids, width, EmbeddingBagConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(ids: i64, width: i64, config: EmbeddingBagConfig) -> Result<Self> {
        let padded = EmbeddingConfig::new().with_padding_idx(config.padding_idx);
        let table = call("EmbeddingBag::new", || Embedding::new_with(ids, width, padded))?;
        Ok(Self::from_parts(table.weight, config))
    }

    /// A table with this very tensor.
    #[doc(alias = "from_pretrained")]
    pub fn from_parts(weight: Tensor, config: EmbeddingBagConfig) -> Self {
        Self { weight, config }
    }

    /// A vector for each row of the matrix `ids`.
    #[track_caller]
    pub fn forward(&self, ids: impl Input) -> Result<Tensor> {
        self.forward_with(ids, Bags::new())
    }

    /// [`forward`](Self::forward) with bags of any sizes, or with weights.
    #[track_caller]
    pub fn forward_with(&self, ids: impl Input, bags: Bags<'_>) -> Result<Tensor> {
        let config = self.config;
        let lookup = EmbeddingOptions::new()
            .with_padding_idx(config.padding_idx)
            .with_max_norm(config.max_norm)
            .with_norm_type(config.norm_type)
            .with_scale_grad_by_freq(config.scale_grad_by_freq);
        let options = EmbeddingBagOptions::from(lookup)
            .with_mode(config.mode)
            .with_include_last_offset(config.include_last_offset)
            .with_offsets(bags.offsets)
            .with_per_sample_weights(bags.per_sample_weights);
        aten::embedding_bag_with(&self.weight, &ids.into_tensor()?, options)
    }
}

forward!(EmbeddingBag);
