//! Making a sharded module whole for a while.
//!
//! Note [Gathering again]
//!
//! Gathering is made of ops with gradients, so the backward pass reduces and scatters by itself. But the ops that use the
//! whole parameters would save them, and so keep the whole model alive. Instead they save only where in which parameter their
//! tensor lies. The first that needs it gathers again, and the result goes when the last of them has run. It also starts
//! gathering for the module that came before, whose turn is next.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use aten::autograd::{Unpack, saved_tensors_hooks};
use aten::{Result, ScalarType, Tensor, is_grad_enabled};
use parking_lot::Mutex;

use super::sharding::rows_for_each;
use crate::Module;
use crate::base::{call, ensure};
use crate::module::substitute;
use crate::shard::Shard;

/// Calls `work` with a clone of the module that has its [sharded](super::shard) parameters whole. A module with none is
/// passed as it is. Every rank makes the same calls.
///
/// The whole parameters go when it returns, and the backward pass gathers them again for as long as it needs them. So
/// one call around each block keeps about two blocks whole at a time, and one around the model needs no change to it. On a
/// GPU the traffic overlaps with the blocks before and after. Put the call inside any
/// [`checkpoint`](aten::autograd::checkpoint).
///
/// ```
/// use aten_nn::distributed::{gather, shard};
/// use aten_nn::{Linear, c10d};
///
/// let world = c10d::init(aten::Device::CPU)?;
/// let blocks = shard(vec![Linear::new(8, 8)?, Linear::new(8, 8)?], &world)?;
/// let mut x = aten::ones([8], world.device())?;
/// for block in &blocks {
///     x = gather(block, |block| block.forward(&x))?;
/// }
/// x.sum()?.backward()?;
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
#[doc(alias = "unshard", alias = "summon_full_params")]
pub fn gather<M: Module + Clone, T>(module: &M, work: impl FnOnce(&M) -> Result<T>) -> Result<T> {
    let units = Unit::all_of(module);
    if units.is_empty() {
        return work(module);
    }
    let (mut new, mut watched) = (HashMap::new(), Vec::new());
    for unit in units {
        let wholes = call("gather", || unit.start()?.wait())?;
        new.extend(unit.shards.iter().map(|(own, _)| own.id()).zip(wholes.iter().cloned()));
        if is_grad_enabled() && unit.shards[0].1.regathers {
            watched.push((wholes, Again::new(unit)));
        }
    }
    let versions = |new: &HashMap<_, Tensor>| new.values().map(Tensor::version).sum::<u64>();
    let (before, mut whole) = (versions(&new), module.clone());
    substitute(&mut whole, &new, false);
    let pack = move |saved: &Tensor| {
        watched.iter().find_map(|(wholes, again)| again.stand_in(wholes, saved))
    };
    let value = saved_tensors_hooks(pack, || work(&whole))?;
    call("gather", || {
        let fix =
            "change the module before it is sharded, or load whole tensors into the sharded one";
        ensure!(
            versions(&new) == before,
            InvalidArgument,
            "a gathered parameter was changed, which its shards do not see: {fix}"
        );
        Ok(value)
    })
}

/// Shards that travel in one call.
struct Unit {
    shards: Vec<(Tensor, Arc<Shard>)>,
    /// Of the whole parameters.
    dtype: ScalarType,
}

impl Unit {
    fn all_of(module: &impl Module) -> Vec<Self> {
        let mut units = Vec::<Self>::new();
        for own in module.parameters() {
            let Some(shard) = Shard::of(&own) else { continue };
            let kind = |own: &Tensor, it: &Shard| {
                (it.group.clone(), it.regathers, it.casts, own.dtype(), own.requires_grad())
            };
            match units
                .iter_mut()
                .find(|unit| kind(&unit.shards[0].0, &unit.shards[0].1) == kind(&own, &shard))
            {
                Some(unit) => unit.shards.push((own, shard)),
                None => {
                    let casts = shard.casts && own.dtype() == ScalarType::Float;
                    let lower = aten::autocast_dtype(own.device()).filter(|_| casts);
                    units.push(Self {
                        dtype: lower.unwrap_or(own.dtype()),
                        shards: vec![(own, shard)],
                    });
                }
            }
        }
        units
    }

    /// The whole parameters. Their gradients reach the shards as means over the ranks.
    fn wholes(&self) -> Result<Vec<Tensor>> {
        let group = &self.shards[0].1.group;
        let (size, mut vectors, mut lens) = (group.size() as i64, Vec::new(), Vec::new());
        for (own, shard) in &self.shards {
            let len = *lens.push_mut(
                rows_for_each(&shard.sizes, group) * own.sizes()[1..].iter().product::<i64>(),
            );
            vectors.push(own.reshape([own.numel()])?);
            if len > own.numel() {
                vectors.push(aten::zeros([len - own.numel()], (own.dtype(), own.device()))?);
            }
        }
        let own = aten::cat(&vectors, 0)?;
        if own.requires_grad() {
            own.register_hook(move |sum| (sum / size as f64).map(Some))?;
        }
        let all = group.all_gather(&own.to(self.dtype)?.unsqueeze(0)?, 0)?;
        let whole = |(columns, (own, shard)): (Tensor, &(Tensor, Arc<Shard>))| {
            let (padded, len) = (columns.reshape([columns.numel()])?, shard.sizes.iter().product());
            let whole = if len < padded.numel() { padded.narrow(0, 0, len)? } else { padded };
            // Autocast leaves some normalisations alone, and they refuse a weight that is narrower than their input.
            let dtype = if shard.sizes.len() < 2 { own.dtype() } else { self.dtype };
            whole.view(&shard.sizes)?.to(dtype)
        };
        all.split_with_sizes(lens, 1)?.into_iter().zip(&self.shards).map(whole).collect()
    }

    /// Gathers on the group's stream, which the runtime makes wait only for the last writes to the shards. Checking mode
    /// would report that, and a plain graph cannot reuse memory that two streams share, so there it takes the current one.
    fn start(&self) -> Result<Arriving> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = self.shards[0].1.group.stream()
            && !aten::cuda::current_stream(Some(stream.device_index()))?.is_capturing()?
            && !aten::cuda::runtime()?.is_checking()?
        {
            let wholes = stream.scope(|| self.wholes())?;
            return Ok(Arriving { wholes, end: Some(stream.record_event()?) });
        }
        Ok(Arriving {
            wholes: self.wholes()?,
            #[cfg(feature = "cuda")]
            end: None,
        })
    }
}

struct Arriving {
    wholes: Vec<Tensor>,
    #[cfg(feature = "cuda")]
    end: Option<aten::cuda::Event>,
}

impl Arriving {
    fn wait(&self) -> Result<Vec<Tensor>> {
        #[cfg(feature = "cuda")]
        if let Some(end) = &self.end {
            aten::cuda::current_stream(self.wholes[0].device().index())?.wait_event(end)?;
        }
        Ok(self.wholes.clone())
    }
}

/// A unit as the ops that saved its parameters hold it. See Note [Gathering again].
struct Again {
    unit: Unit,
    versions: Vec<u64>,
    earlier: Weak<Self>,
    arriving: Mutex<Option<Arriving>>,
}

thread_local! {
    static LATEST: RefCell<Weak<Again>> = const { RefCell::new(Weak::new()) };
}

impl Again {
    fn new(unit: Unit) -> Arc<Self> {
        let versions = unit.shards.iter().map(|(own, _)| own.version()).collect();
        Arc::new_cyclic(|this| Self {
            unit,
            versions,
            earlier: LATEST.replace(this.clone()),
            arriving: Mutex::default(),
        })
    }

    /// What an op keeps in the place of `saved`, if that is a view of one of `wholes`.
    fn stand_in(self: &Arc<Self>, wholes: &[Tensor], saved: &Tensor) -> Option<Unpack> {
        let number = wholes
            .iter()
            .position(|whole| whole.is_alias_of(saved) && whole.dtype() == saved.dtype())?;
        let (this, sizes, strides, offset) = (
            self.clone(),
            saved.sizes().to_vec(),
            saved.strides().to_vec(),
            saved.storage_offset(),
        );
        Some(Box::new(move || this.wholes()?[number].as_strided(&sizes, &strides, offset)))
    }

    fn is_current(&self) -> bool {
        self.unit.shards.iter().map(|(own, _)| own.version()).eq(self.versions.iter().copied())
    }

    fn with_arriving<T>(&self, work: impl FnOnce(&Arriving) -> Result<T>) -> Result<T> {
        match &mut *self.arriving.lock() {
            Some(arriving) => work(arriving),
            empty => work(empty.insert(self.unit.start()?)),
        }
    }

    fn wholes(&self) -> Result<Vec<Tensor>> {
        ensure!(
            self.is_current(),
            Autograd,
            "a sharded parameter was changed between the forward and the backward pass"
        );
        let wholes = self.with_arriving(Arriving::wait)?;
        let earlier = self.earlier.upgrade().filter(|earlier| earlier.is_current());
        earlier.map_or(Ok(()), |earlier| earlier.with_arriving(|_| Ok(()))).and(Ok(wholes))
    }
}
