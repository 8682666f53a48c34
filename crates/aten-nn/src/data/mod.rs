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
mod upload;

use std::fmt;
use std::sync::Arc;

use aten::pt::Value;
use aten::{Device, Generator, RandomOptions, Result, ScalarType, Tensor};
use parking_lot::Mutex;

pub use self::dataset::{Collate, Dataset};
use self::epoch::Job;
pub use self::epoch::{Batch, Epoch};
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
    /// The epoch that has begun and not ended, and the batches that it has given.
    order: Option<Order>,
    batches: usize,
    /// Whether the next epoch is the rest of that one.
    resumes: bool,
}

impl Position {
    fn finish(&mut self) {
        *self = Self { epochs: self.epochs + 1, ..Self::default() };
    }
}

impl<D: Dataset> DataLoader<D> {
    /// A loader that has not begun.
    #[track_caller]
    pub fn new(dataset: D, config: LoaderConfig) -> Result<Self> {
        call("DataLoader::new", || {
            ensure!(config.batch_size > 0, InvalidArgument, "a batch needs at least one item");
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
        let LoaderConfig { batch_size, drop_last, .. } = self.config;
        if drop_last { self.items / batch_size } else { self.items.div_ceil(batch_size) }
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
            let (order, batches) = match &position.order {
                Some(order) if position.resumes => (order.clone(), position.batches),
                _ => (self.draw()?, 0),
            };
            *position = Position {
                epochs: position.epochs,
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
    fn draw(&self) -> Result<Order> {
        let (count, random) = (self.items as i64, RandomOptions::from(self.generator.as_ref()));
        let seed = || aten::empty([], ScalarType::Long)?.random_with_(.., random)?.item::<u64>();
        let (first, permutation) =
            (seed()?, |generator: &Generator| aten::randperm_with(count, Device::CPU, generator));
        let indices = match &self.generator {
            _ if !self.config.shuffle => aten::arange(count, Device::CPU)?,
            None => permutation(&Generator::with_seed(Device::CPU, seed()?))?,
            // The sampler draws a second permutation, and uses none of it.
            Some(own) => permutation(own).and_then(|used| permutation(own).and(Ok(used)))?,
        };
        Ok(Order { indices: indices.to_vec()?.into(), seed: first })
    }

    fn read(&self, value: &Value) -> Result<Position> {
        for (name, own) in [("items", self.items), ("batch_size", self.config.batch_size)] {
            let saved = entry(value, name, Value::as_u64)?;
            ensure!(saved == own as u64, Shape, "it has {name} {saved}, and the loader has {own}");
        }
        if let Some(generator) = &self.generator {
            generator.check(entry(value, "generator", Some)?)?;
        }
        let (epochs, batches) = (
            entry(value, "epochs", Value::as_u64)?,
            entry(value, "batches", Value::as_u64)? as usize,
        );
        let Some(indices) =
            entry(value, "order", Some)?.as_tensor().map(Tensor::to_vec::<i64>).transpose()?
        else {
            return Ok(Position { epochs, ..Position::default() });
        };
        let fits = indices.len() == self.items
            && indices.iter().all(|&index| (index as usize) < self.items);
        ensure!(fits && batches <= self.len(), Format, "its place in the epoch is out of range");
        let order = Order { indices: indices.into(), seed: entry(value, "seed", Value::as_u64)? };
        Ok(Position { epochs, order: Some(order), batches, resumes: true })
    }
}

impl<D: Dataset> State for DataLoader<D> {
    fn to_value(&self) -> Result<Value> {
        let Position { epochs, ref order, batches, .. } = *self.position.lock();
        let indices =
            order.as_ref().map(|order| Tensor::from_slice(&order.indices, [self.items as i64]));
        Ok(Value::dict([
            ("items", Value::from(self.items)),
            ("batch_size", self.config.batch_size.into()),
            ("generator", self.generator.as_ref().map(State::to_value).transpose()?.into()),
            ("epochs", epochs.into()),
            ("batches", batches.into()),
            ("order", indices.transpose()?.into()),
            ("seed", order.as_ref().map(|order| order.seed).into()),
        ]))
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
