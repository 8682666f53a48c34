//! Batches of a dataset, in PyTorch's order from the same seed.
//!
//! ```
//! use aten::Device;
//! use aten_nn::data::{DataLoader, LoaderConfig};
//!
//! let (inputs, labels) = (aten::randn([10, 3], Device::CPU)?, aten::arange(10, Device::CPU)?);
//! let config = LoaderConfig::new().with_batch_size(4).with_shuffle(true).with_workers(2);
//! let loader = DataLoader::new((inputs, labels), config)?;
//! while loader.epochs() < 2 {
//!     for batch in loader.epoch()? {
//!         let (inputs, labels) = batch?;
//!         assert_eq!(inputs.sizes(), [labels.numel(), 3]);
//!     }
//! }
//! # Ok::<(), aten::Error>(())
//! ```

mod dataset;
mod epoch;
mod sampler;
mod upload;

use std::fmt;
use std::sync::Arc;

use aten::pt::Value;
use aten::{Device, Generator, RandomOptions, Result, ScalarType, Tensor};
use parking_lot::Mutex;

pub use self::dataset::{Collate, Dataset};
use self::epoch::Job;
pub use self::epoch::{Batch, Epoch};
pub use self::sampler::DistributedSampler;
use self::upload::Uploader;
use crate::State;
use crate::base::{call, config, ensure, entry};

config! {
    /// The optional arguments of [`DataLoader::new`].
    LoaderConfig {
        /// Sets the number of items in a batch, which is 1.
        with_batch_size => batch_size: usize = 1,
        /// Draws a new order for each epoch.
        with_shuffle => shuffle: bool = false,
        /// Leaves out a last batch that is not full.
        with_drop_last => drop_last: bool = false,
        /// Draws from a generator of the loader's own with this seed, and not from the default one. It is
        /// PyTorch's `generator=torch.Generator().manual_seed(seed)`.
        with_seed => seed: Option<u64> = None,
        /// Gives only one rank's share of each epoch. The sampler then decides the order.
        with_sampler => sampler: Option<DistributedSampler> = None,
        /// Loads on this many threads. With none, a batch is loaded when it is asked for.
        #[doc(alias = "num_workers")]
        with_workers => workers: usize = 0,
        /// Sets how many batches each worker loads ahead, which is 2.
        #[doc(alias = "prefetch_factor")]
        with_prefetch => prefetch: usize = 2,
        /// Gives the batches on this device. They reach a GPU through pinned memory, on a stream of their own.
        #[doc(alias = "pin_memory")]
        with_device => device: Option<Device> = None,
    }
}

/// Goes through a [`Dataset`] in batches. Its place in the epoch is a [`State`].
pub struct DataLoader<D> {
    dataset: Arc<D>,
    /// The dataset's length when the loader was made.
    items: usize,
    config: LoaderConfig,
    generator: Option<Generator>,
    uploader: Uploader,
    position: Mutex<Position>,
}

/// What was drawn for one epoch.
#[derive(Clone)]
struct Order {
    indices: Arc<[i64]>,
    /// The items' seeds count from this.
    seed: u64,
}

#[derive(Default)]
struct Position {
    epochs: u64,
    /// Those that have been begun, which a sampler counts by.
    begun: u64,
    /// The epoch that has begun and not ended, and the batches that it has given.
    order: Option<Order>,
    batches: usize,
    /// Whether the next epoch is the rest of that one.
    resumes: bool,
}

impl Position {
    fn finish(&mut self) {
        *self = Self { epochs: self.epochs + 1, begun: self.begun, ..Self::default() };
    }
}

impl<D: Dataset> DataLoader<D> {
    /// A loader that has not begun.
    #[track_caller]
    pub fn new(dataset: D, config: LoaderConfig) -> Result<Self> {
        call("DataLoader::new", || {
            ensure!(config.batch_size > 0, InvalidArgument, "a batch needs at least one item");
            if let Some(DistributedSampler { rank, ranks, .. }) = config.sampler {
                ensure!(rank < ranks, InvalidArgument, "there is no rank {rank} among {ranks}");
                ensure!(
                    !config.shuffle,
                    InvalidArgument,
                    "the sampler shuffles by itself; leave out the loader's `with_shuffle`"
                );
            }
            Ok(Self {
                items: dataset.len(),
                dataset: Arc::new(dataset),
                config,
                generator: config.seed.map(|seed| Generator::with_seed(Device::CPU, seed)),
                uploader: Uploader::new(config.device)?,
                position: Mutex::default(),
            })
        })
    }

    /// The dataset.
    pub fn dataset(&self) -> &D {
        &self.dataset
    }

    /// The number of batches in an epoch.
    pub fn len(&self) -> usize {
        let LoaderConfig { batch_size, drop_last, sampler, .. } = self.config;
        let items = sampler.map_or(self.items, |sampler| sampler.len(self.items));
        if drop_last { items / batch_size } else { items.div_ceil(batch_size) }
    }

    /// Whether an epoch has no batches.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of epochs that have been gone through to their end.
    pub fn epochs(&self) -> u64 {
        self.position.lock().epochs
    }

    /// Begins an epoch. After a [restore](State::restore), it is the rest of the one that had begun.
    #[track_caller]
    #[doc(alias = "iter", alias = "__iter__")]
    pub fn epoch(&self) -> Result<Epoch<'_, D>> {
        call("epoch", || {
            let mut position = self.position.lock();
            let (order, batches, begun) = match &position.order {
                Some(order) if position.resumes => {
                    (order.clone(), position.batches, position.begun)
                }
                _ => (self.draw(position.begun)?, 0, position.begun.wrapping_add(1)),
            };
            *position = Position {
                epochs: position.epochs,
                begun,
                order: Some(order.clone()),
                batches,
                resumes: false,
            };
            let (dataset, uploader) = (self.dataset.clone(), self.uploader.clone());
            Epoch::start(
                self,
                Job { dataset, order, batch_size: self.config.batch_size, uploader },
                batches,
            )
        })
    }

    /// Takes from the generator just what PyTorch's loader and its sampler take for an epoch.
    fn draw(&self, epoch: u64) -> Result<Order> {
        let (count, seed) = (self.items as i64, || draw_seed(self.generator.as_ref()));
        let (first, permutation) =
            (seed()?, |generator: &Generator| aten::randperm_with(count, Device::CPU, generator));
        if let Some(sampler) = self.config.sampler {
            return sampler.order(self.items, epoch);
        }
        let indices = match &self.generator {
            _ if !self.config.shuffle => aten::arange(count, Device::CPU)?,
            None => permutation(&Generator::with_seed(Device::CPU, seed()?))?,
            // The sampler draws a second permutation, and uses none of it.
            Some(own) => permutation(own).and_then(|used| permutation(own).and(Ok(used)))?,
        };
        Ok(Order { indices: indices.to_vec()?.into(), seed: first })
    }

    fn read(&self, value: &Value) -> Result<Position> {
        let (has_sampler, had_sampler) =
            (self.config.sampler.is_some(), value.get("ranks").is_some());
        ensure!(
            has_sampler == had_sampler,
            Format,
            "only one of it and the loader has a `DistributedSampler`"
        );
        let alike = [("items", self.items), ("batch_size", self.config.batch_size)];
        for (name, own) in alike.into_iter().take(if has_sampler { 1 } else { 2 }) {
            let saved = entry(value, name, Value::as_u64)?;
            ensure!(saved == own as u64, Shape, "it has {name} {saved}, and the loader has {own}");
        }
        if let Some(generator) = &self.generator {
            generator.check(entry(value, "generator", Some)?)?;
        }
        let number = |name| entry(value, name, Value::as_u64);
        let (epochs, batches) = (number("epochs")?, number("batches")? as usize);
        if let Some(sampler) = self.config.sampler {
            let (begun, is_open) =
                (number("begun")?, entry(value, "seed", Some)?.as_u64().is_some());
            let order =
                is_open.then(|| sampler.order(self.items, begun.wrapping_sub(1))).transpose()?;
            // Where the job's batch has changed, a few items come again and none is left out.
            let had = [number("batch_size")?, number("ranks")?]
                .iter()
                .fold(batches, |had, &by| had.saturating_mul(by as usize));
            let batches = if had >= self.items {
                self.len()
            } else {
                (had / sampler.ranks / self.config.batch_size).min(self.len())
            };
            return Ok(Position { epochs, begun, resumes: order.is_some(), order, batches });
        }
        let Some(indices) =
            entry(value, "order", Some)?.as_tensor().map(Tensor::to_vec::<i64>).transpose()?
        else {
            return Ok(Position { epochs, ..Position::default() });
        };
        let fits = indices.len() == self.items
            && indices.iter().all(|&index| (index as usize) < self.items);
        ensure!(fits && batches <= self.len(), Format, "its place in the epoch is out of range");
        let order = Order { indices: indices.into(), seed: entry(value, "seed", Value::as_u64)? };
        Ok(Position { epochs, begun: 0, order: Some(order), batches, resumes: true })
    }
}

fn draw_seed(generator: Option<&Generator>) -> Result<u64> {
    aten::empty([], ScalarType::Long)?.random_with_(.., RandomOptions::from(generator))?.item()
}

impl<D: Dataset> State for DataLoader<D> {
    fn to_value(&self) -> Result<Value> {
        let Position { epochs, begun, ref order, batches, .. } = *self.position.lock();
        // A sampler's order follows from its epoch, so the value is the same on every rank.
        let indices = order.as_ref().filter(|_| self.config.sampler.is_none());
        let indices = indices.map(|order| Tensor::from_slice(&order.indices, [self.items as i64]));
        let shared = self
            .config
            .sampler
            .map(|sampler| [("ranks", sampler.ranks.into()), ("begun", begun.into())]);
        let entries = [
            ("items", Value::from(self.items)),
            ("batch_size", self.config.batch_size.into()),
            ("generator", self.generator.as_ref().map(State::to_value).transpose()?.into()),
            ("epochs", epochs.into()),
            ("batches", batches.into()),
            ("order", indices.transpose()?.into()),
            ("seed", order.as_ref().map(|order| order.seed).into()),
        ];
        Ok(Value::dict(entries.into_iter().chain(shared.into_iter().flatten())))
    }

    fn check(&self, value: &Value) -> Result<()> {
        call("DataLoader", || self.read(value).map(drop))
    }

    fn restore(&self, value: &Value) -> Result<()> {
        call("DataLoader", || {
            *self.position.lock() = self.read(value)?;
            self.generator
                .iter()
                .try_for_each(|generator| generator.restore(entry(value, "generator", Some)?))
        })
    }
}

impl<D> fmt::Debug for DataLoader<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataLoader")
            .field("items", &self.items)
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
