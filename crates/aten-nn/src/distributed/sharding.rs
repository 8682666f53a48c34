//! Cutting a module's parameters into shards.

use std::collections::HashSet;
use std::sync::Arc;

use aten::{Result, Tensor};
use c10d::ProcessGroup;

use super::parallel::check_alike;
use crate::Module;
use crate::base::{call, config, ensure};
use crate::module::replace;
use crate::shard::{Shard, rows_of};

config! {
    /// The optional arguments of [`shard_with`].
    ShardOptions {
        /// With `false`, gathered parameters stay whole until the backward pass has used them, so only the gradients
        /// and the optimiser's state are split at the peak. That saves a third of the traffic.
        #[doc(alias = "reshard_after_forward", alias = "SHARD_GRAD_OP")]
        with_regather => regathers: bool = true,
        /// Inside autocast, gathers float32 parameters and reduces their gradients in its dtype. That halves the traffic, and
        /// rounds the weights of normalisations too. Without it, a product keeps a cast of its whole weight for the backward pass.
        #[doc(alias = "param_dtype", alias = "MixedPrecisionPolicy")]
        with_autocast => casts: bool = false,
    }
}

/// The tag of a parameter that has been sharded, so that one which is tied to it gets the same shard.
#[derive(Clone)]
struct Successor(Tensor);

/// The module on the group's device, with only this rank's rows of each parameter. Every rank calls it, and gets its rows of
/// the values that rank 0 has. The module is then called inside [`gather`](super::gather).
///
/// An optimiser that is made afterwards keeps state only for those rows, and each gradient is the mean of the ranks' for
/// them. Clipping, a `GradScaler` and loading from whole tensors work as before, with every rank making the call.
/// Save it with [`save_sharded`](crate::Checkpoint::save_sharded), or inside `gather`.
///
/// Parameters that are sharded already stay as they are. So a model that no machine can hold is made by sharding each block
/// as it is made, and then the whole. Tied parameters stay tied. With one rank this only moves the module.
#[track_caller]
#[doc(alias = "fully_shard", alias = "FSDP", alias = "ZeRO")]
pub fn shard<M: Module>(module: M, group: &ProcessGroup) -> Result<M> {
    shard_with(module, group, ShardOptions::new())
}

/// [`shard`] with optional arguments.
#[track_caller]
pub fn shard_with<M: Module>(
    mut module: M,
    group: &ProcessGroup,
    options: ShardOptions,
) -> Result<M> {
    call("shard", || {
        let mut whole = module.named_parameters();
        whole.retain(|(_, parameter)| group.size() > 1 && Shard::of(parameter).is_none());
        check_alike(&whole, group)?;
        for (name, parameter) in &whole {
            ensure!(
                parameter.grad().is_none(),
                Autograd,
                "`{name}` has a gradient: call `zero_grad` first"
            );
        }
        let wanted: HashSet<_> = whole.iter().map(|(_, parameter)| parameter.id()).collect();
        replace(&mut module, false, |tensor| {
            let is_ours = |Successor(own): &Successor| {
                Shard::of(own).is_some_and(|shard| shard.group == *group)
            };
            match tensor.tag().filter(is_ours) {
                Some(Successor(own)) => Ok(own),
                None if wanted.contains(&tensor.id()) => cut(tensor, group, options)
                    .inspect(|own| tensor.set_tag(Successor(own.clone()))),
                None => tensor.to(group.device()),
            }
        })?;
        Ok(module)
    })
}

/// The rows that each rank has room for. The last ranks may have fewer, or none.
pub(super) fn rows_for_each(sizes: &[i64], group: &ProcessGroup) -> i64 {
    (rows_of(sizes) as u64).div_ceil(group.size() as u64) as i64
}

fn cut(parameter: &Tensor, group: &ProcessGroup, options: ShardOptions) -> Result<Tensor> {
    let (sizes, whole) = (parameter.sizes().to_vec(), parameter.detach().atleast_1d()?);
    let (all, each, rank) = (rows_of(&sizes), rows_for_each(&sizes, group), group.rank() as i64);
    let zeros =
        |rows| aten::zeros([], whole.options())?.expand([&[rows], &whole.sizes()[1..]].concat());
    let room = each * group.size() as i64;
    let padded =
        if rank == 0 { aten::cat(&[&whole, &zeros(room - all)?], 0)? } else { zeros(room)? };
    let rows = (rank * each).min(all)..((rank + 1) * each).min(all);
    let own = group
        .scatter(&padded, 0, 0)?
        .narrow(0, 0, rows.end - rows.start)?
        .to(group.device())?
        .deep_clone()?;
    let ShardOptions { regathers, casts } = options;
    own.set_tag(Arc::new(Shard { group: group.clone(), sizes, rows, regathers, casts }));
    Ok(own)
}
