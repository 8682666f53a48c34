//! The optional arguments of attention.

use crate::base::op::{Op, ensure};
use crate::{Result, Tensor};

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
    pub(super) band: Band,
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
        self.band.causal = Some(causal);
        self
    }

    /// Lets each query see only the key at its own position, the `before` keys before that, and the
    /// `after` keys after it. The others take no time. Neither number is negative, and `i64::MAX` sets
    /// no limit.
    ///
    /// The last query's position is that of the last key, as in FlashAttention. Under
    /// [`Causal::UpperLeft`], the first query's is that of the first key instead. A model whose
    /// `sliding_window` is `n` tokens has `with_window(n - 1, 0)`.
    ///
    /// ```
    /// use aten::{AttentionOptions, ScalarType, Tensor};
    ///
    /// let x = aten::zeros([3, 8], ScalarType::Float)?;
    /// let value = Tensor::from_slice(&[2.0_f32, 4.0, 8.0], [3, 1])?;
    /// let options = AttentionOptions::new().with_window(1, 0);
    /// let y = aten::scaled_dot_product_attention_with(&x, &x, &value, options)?;
    /// assert_eq!(y.to_vec::<f32>()?, [2.0, 3.0, 6.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[must_use]
    #[doc(alias = "window_size", alias = "sliding_window")]
    pub fn with_window(mut self, before: i64, after: i64) -> Self {
        self.band.window = Some([before, after]);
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

/// Which keys a query may see, by their positions alone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Band {
    causal: Option<Causal>,
    window: Option<[i64; 2]>,
}

impl Band {
    pub(super) fn check(self, op: Op) -> Result<()> {
        let [before, after] = self.window.unwrap_or_default();
        ensure!(
            op,
            before >= 0 && after >= 0,
            InvalidArgument,
            "a window cannot have {before} keys before a query and {after} after it"
        );
        Ok(())
    }

    /// How many keys a query sees before its own position, and after it.
    pub(super) fn reach(self) -> [i64; 2] {
        let [before, after] = self.window.unwrap_or([i64::MAX; 2]);
        [before, if self.causal.is_some() { 0 } else { after }]
    }

    /// Whether the last query's position is the last key's. If not, the first query's is the first key's.
    pub(super) fn is_lower_right(self) -> bool {
        self.causal != Some(Causal::UpperLeft)
    }

    /// The first and the last diagonal of the scores that are seen.
    pub(super) fn diagonals(self, queries: i64, keys: i64) -> [i64; 2] {
        let ([before, after], own) =
            (self.reach(), if self.is_lower_right() { keys - queries } else { 0 });
        [own.saturating_sub(before).max(-queries), own.saturating_add(after).min(keys)]
    }
}
