//! [`Shard`], the tag of a tensor that is one rank's rows of a larger one.
//!
//! Note [Shards are tagged]
//!
//! A sharded module is its own type still, with fewer rows in each parameter. The tag on such a tensor is how
//! clipping, loss scaling, loading and saving know to involve the other ranks, with no calls of their own for the
//! user to forget. A state dict, an optimiser's state and a moved module pass the tag on.

use std::ops::Range;
use std::sync::Arc;

use aten::{Result, Tensor};
#[cfg(feature = "distributed")]
use c10d::ProcessGroup;

use crate::base::ensure;

/// Without the feature there are no shards.
#[cfg(not(feature = "distributed"))]
#[derive(PartialEq)]
pub(crate) enum ProcessGroup {}

/// See Note [Shards are tagged].
#[cfg_attr(not(feature = "distributed"), expect(dead_code))]
pub(crate) struct Shard {
    pub(crate) group: ProcessGroup,
    /// Of the whole.
    pub(crate) sizes: Vec<i64>,
    pub(crate) rows: Range<i64>,
    /// See [`ShardOptions`](crate::distributed::ShardOptions).
    pub(crate) regathers: bool,
    pub(crate) casts: bool,
}

/// The rows of a tensor with these sizes. One of no dimensions counts as one row.
#[cfg(feature = "distributed")]
pub(crate) fn rows_of(sizes: &[i64]) -> i64 {
    sizes.first().copied().unwrap_or(1)
}

impl Shard {
    pub(crate) fn of(tensor: &Tensor) -> Option<Arc<Self>> {
        tensor.tag()
    }

    /// Gives `new` the tag of `old`, if that has one.
    pub(crate) fn pass_on(old: &Tensor, new: Tensor) -> Tensor {
        Self::of(old).into_iter().for_each(|shard| new.set_tag(shard));
        new
    }

    /// Whether a tensor of these sizes can be loaded into `own`. A shard also takes the whole.
    pub(crate) fn takes(own: &Tensor, sizes: &[i64]) -> bool {
        own.sizes() == sizes || Self::of(own).is_some_and(|shard| shard.sizes == sizes)
    }

    /// The sizes to show for `own`.
    pub(crate) fn whole_sizes(own: &Tensor) -> Vec<i64> {
        Self::of(own).map_or_else(|| own.sizes().into(), |shard| shard.sizes.clone())
    }

    /// Copies a tensor that `own` [takes](Self::takes).
    pub(crate) fn load(own: &Tensor, saved: &Tensor) -> Result<()> {
        let saved = match Self::of(own).filter(|shard| shard.sizes == saved.sizes()) {
            Some(shard) => saved.detach().atleast_1d()?.slice(0, shard.rows.clone())?,
            None => saved.detach(),
        };
        own.detach().copy_(&saved).map(drop)
    }

    /// Refuses to let a shard pass for the whole tensor.
    pub(crate) fn refuse(name: &str, tensor: &Tensor, fix: &str) -> Result<()> {
        ensure!(
            Self::of(tensor).is_none(),
            InvalidArgument,
            "`{name}` is sharded, and this rank has only a part of it: {fix}"
        );
        Ok(())
    }

    /// The tensors that are whole, and then those that are sharded over each group, with a shard of that.
    pub(crate) fn by_group(
        tensors: impl IntoIterator<Item = impl AsRef<Tensor>>,
    ) -> Vec<(Option<Arc<Self>>, Vec<Tensor>)> {
        let mut sets = vec![(None::<Arc<Self>>, Vec::new())];
        for tensor in tensors {
            let shard = Self::of(tensor.as_ref());
            let at = sets.iter().position(|(other, _)| {
                other.as_ref().map(|it| &it.group) == shard.as_ref().map(|it| &it.group)
            });
            let set = match at {
                Some(at) => &mut sets[at],
                None => sets.push_mut((shard, Vec::new())),
            };
            set.1.push(tensor.as_ref().clone());
        }
        sets
    }

    /// A vector with one number from each rank of the group.
    #[cfg(feature = "distributed")]
    pub(crate) fn numbers_of_all(&self, number: &Tensor) -> Result<Tensor> {
        self.group.all_gather(&number.to(self.group.device())?, 0)
    }

    #[cfg(not(feature = "distributed"))]
    pub(crate) fn numbers_of_all(&self, _: &Tensor) -> Result<Tensor> {
        match self.group {}
    }
}
