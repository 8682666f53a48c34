//! [`DataParallel`], which keeps the ranks' copies of a model equal.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use aten::autograd::{self, BackwardOptions, HookHandle};
use aten::{Result, Tensor, no_grad};
use c10d::ProcessGroup;

use super::buckets::Buckets;
use crate::Module;
use crate::base::{call, config, ensure, same_kind};
use crate::shard::Shard;

config! {
    /// The optional arguments of [`DataParallel::new_with`].
    ParallelConfig {
        /// Sets the bytes of gradients after which a bucket is full, which are 25 MiB.
        #[doc(alias = "bucket_cap_mb")]
        with_bucket_bytes => bucket_bytes: usize = 25 << 20,
        /// With `false`, each rank keeps its own buffers after the start.
        with_broadcast_buffers => broadcast_buffers: bool = true,
    }
}

/// Averages a model's gradients over the ranks of a group, each of which has the model and a share of the batch.
///
/// It wraps nothing: the model is called as before, and only the backward pass goes through
/// [`backward`](Self::backward). That never waits for a GPU while every parameter is used, and can be captured or
/// compiled with the rest of a step.
///
/// A plain `loss.backward()` adds to this rank's gradients and sends nothing, as PyTorch's `no_sync` does. So use
/// it for each micro-batch but the last.
#[doc(alias = "DistributedDataParallel", alias = "DDP")]
pub struct DataParallel {
    group: ProcessGroup,
    /// `None` for one rank.
    buckets: Option<Arc<Buckets>>,
    hooks: Vec<HookHandle>,
    frozen: Vec<(String, Tensor)>,
    /// Those that are kept equal.
    buffers: Vec<Tensor>,
}

impl DataParallel {
    /// Gives every rank the parameters and buffers of rank 0. Every rank calls it, with its model on the group's device.
    /// Parameters that are [sharded](super::shard) over this group average their gradients by themselves, and are left out.
    #[track_caller]
    pub fn new(model: &impl Module, group: &ProcessGroup) -> Result<Self> {
        Self::new_with(model, group, ParallelConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(
        model: &impl Module,
        group: &ProcessGroup,
        config: ParallelConfig,
    ) -> Result<Self> {
        call("DataParallel::new", || {
            let (mut parameters, buffers) = (model.named_parameters(), model.named_buffers());
            parameters.retain(|(_, parameter)| {
                Shard::of(parameter).is_none_or(|shard| shard.group != *group)
            });
            let all = [&parameters[..], &buffers].concat();
            check_alike(&all, group)?;
            for (name, tensor) in &all {
                let (own, wanted) = (tensor.device(), group.device());
                ensure!(
                    own == wanted,
                    Device,
                    "`{name}` is on {own}, and the group is on {wanted}: move the model first"
                );
            }
            let mut this = Self {
                group: group.clone(),
                buckets: None,
                hooks: Vec::new(),
                frozen: Vec::new(),
                buffers: Vec::new(),
            };
            if group.size() == 1 {
                return Ok(this);
            }
            all.iter().try_for_each(|(_, tensor)| group.broadcast_(&tensor.detach(), 0))?;

            let (trained, frozen): (Vec<_>, _) =
                parameters.into_iter().partition(|(_, tensor)| tensor.requires_grad());
            let trained = Vec::from_iter(trained.into_iter().map(|(_, tensor)| tensor));
            let buckets = Arc::new(Buckets::new(&trained, group, config.bucket_bytes)?);
            for (number, parameter) in trained.iter().enumerate() {
                let buckets = buckets.clone();
                this.hooks.push(
                    parameter
                        .register_post_accumulate_grad_hook(move |_| buckets.arrive(number))?,
                );
            }
            this.buffers.extend(
                buffers
                    .iter()
                    .filter(|_| config.broadcast_buffers)
                    .map(|(_, tensor)| tensor.detach()),
            );
            (this.buckets, this.frozen) = (Some(buckets), frozen);
            Ok(this)
        })
    }

    /// Runs the backward pass of this rank's loss, and leaves each parameter with the mean of the ranks' gradients.
    /// Those are sent in buckets while the pass still runs. Then every rank takes the buffers of rank 0.
    ///
    /// A rank that has not used a parameter counts as zero, and a parameter that no rank has used gets no gradient.
    /// Each gradient is a view of its bucket, which the next pass writes again.
    #[track_caller]
    pub fn backward(&self, loss: &Tensor) -> Result<()> {
        self.backward_with(&[loss], BackwardOptions::new())
    }

    /// [`backward`](Self::backward) with the arguments of [`autograd::backward_with`].
    #[track_caller]
    pub fn backward_with<'a>(
        &self,
        outputs: &[impl AsRef<Tensor>],
        options: impl Into<BackwardOptions<'a>>,
    ) -> Result<()> {
        let Some(buckets) = &self.buckets else { return autograd::backward_with(outputs, options) };
        let running = call("backward", || {
            for (name, parameter) in &self.frozen {
                let fix =
                    "was frozen when the `DataParallel` was made, and is not now: make a new one";
                ensure!(!parameter.requires_grad(), Autograd, "`{name}` {fix}");
            }
            buckets.begin()
        })?;
        // Its errors name the ops that they come from.
        autograd::backward_with(outputs, options)?;
        call("backward", || no_grad(|| running.finish().and_then(|()| self.broadcast_buffers())))
    }

    /// One call for each dtype, since a network can have hundreds of small buffers.
    fn broadcast_buffers(&self) -> Result<()> {
        for members in same_kind(&self.buffers) {
            let buffers = Vec::from_iter(members.into_iter().map(|member| &self.buffers[member]));
            let sizes = Vec::from_iter(buffers.iter().map(|buffer| buffer.numel()));
            if self.group.rank() == 0 {
                let vectors = buffers.iter().map(|buffer| buffer.reshape([buffer.numel()]));
                self.group.broadcast_(&aten::cat(&vectors.collect::<Result<Vec<_>>>()?, 0)?, 0)?;
                continue;
            }
            let all = aten::empty([sizes.iter().sum()], buffers[0].options())?;
            self.group.broadcast_(&all, 0)?;
            for (buffer, values) in buffers.into_iter().zip(all.split_with_sizes(sizes, 0)?) {
                buffer.copy_(&values.view(buffer.sizes())?)?;
            }
        }
        Ok(())
    }
}

/// Refuses tensors that differ between the ranks in anything but their values.
pub(super) fn check_alike(tensors: &[(String, Tensor)], group: &ProcessGroup) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    for (name, tensor) in tensors {
        let rows = Shard::of(tensor).map(|shard| shard.rows.clone());
        let strides = (!tensor.is_contiguous()).then(|| tensor.strides());
        (name, tensor.sizes(), strides, tensor.dtype(), tensor.requires_grad(), rows)
            .hash(&mut hasher);
    }
    let all =
        group.all_gather(&Tensor::from_slice(&[hasher.finish()], [1])?, 0)?.to_vec::<u64>()?;
    let other = all.iter().position(|&hash| hash != all[0]).unwrap_or(0);
    ensure!(
        other == 0,
        Distributed,
        "ranks 0 and {other} have different models: the names, sizes, layouts and dtypes of their tensors must agree, and \
         so must which are frozen"
    );
    Ok(())
}

impl Drop for DataParallel {
    fn drop(&mut self) {
        self.hooks.drain(..).for_each(HookHandle::remove);
    }
}

impl fmt::Debug for DataParallel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataParallel").field("group", &self.group).finish_non_exhaustive()
    }
}
