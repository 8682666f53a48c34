//! The optional arguments of attention.

use crate::Tensor;

/// Which keys a query may see under a causal mask. The two agree when there are as many queries
/// as keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CausalVariant")]
#[non_exhaustive]
pub enum Causal {
    /// The first query sees only the first key. This is PyTorch's `is_causal=True`.
    #[doc(alias = "is_causal", alias = "causal_upper_left")]
    UpperLeft,
    /// The last query sees every key, as when new tokens follow cached ones.
    #[doc(alias = "causal_lower_right")]
    LowerRight,
}

/// The optional arguments of [`scaled_dot_product_attention_with`](crate::scaled_dot_product_attention_with).
#[derive(Clone, Copy, Debug, Default)]
pub struct AttentionOptions<'a> {
    pub(super) mask: Option<&'a Tensor>,
    pub(super) scale: Option<f64>,
    pub(super) causal: Option<Causal>,
    pub(super) grouped_heads: bool,
    pub(super) dropout: f64,
}

impl<'a> AttentionOptions<'a> {
    /// Every query sees every key, and the scale is `1 / sqrt(E)`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a mask that broadcasts to `[.., L, S]`. One of bools is true where a query may see a
    /// key. One of float32 or the query's dtype is added to the scaled scores.
    #[must_use]
    #[doc(alias = "attn_mask")]
    pub fn with_mask(mut self, mask: impl Into<Option<&'a Tensor>>) -> Self {
        self.mask = mask.into();
        self
    }

    /// Sets the factor of the scores.
    #[must_use]
    pub fn with_scale(mut self, scale: f64) -> Self {
        self.scale = Some(scale);
        self
    }

    /// Hides later keys from each query, besides those that the mask hides.
    #[must_use]
    pub fn with_causal(mut self, causal: Causal) -> Self {
        self.causal = Some(causal);
        self
    }

    /// Lets the key and the value have fewer heads (dimension -3) than the query. Each then serves
    /// a run of neighbouring query heads.
    #[must_use]
    #[doc(alias = "enable_gqa")]
    pub fn with_grouped_heads(mut self, grouped: bool) -> Self {
        self.grouped_heads = grouped;
        self
    }

    /// Drops each weight with the chance `p`, drawn from the default generator. The CPU draws PyTorch's
    /// numbers, and stores every weight. A GPU stores none, and draws the numbers of PyTorch's
    /// memory-efficient kernel, which is the one that PyTorch uses for float32.
    #[must_use]
    #[doc(alias = "dropout_p")]
    pub fn with_dropout(mut self, p: f64) -> Self {
        self.dropout = p;
        self
    }
}
