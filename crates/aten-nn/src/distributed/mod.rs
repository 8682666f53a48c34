//! Training one model on several GPUs or machines, with [`c10d`].
//!
//! ```
//! use aten::Device;
//! use aten_nn::data::{DataLoader, DistributedSampler, LoaderConfig};
//! use aten_nn::distributed::DataParallel;
//! use aten_nn::optim::{Optimizer, Sgd};
//! use aten_nn::{Linear, Module, c10d};
//!
//! let world = c10d::init(Device::CPU)?;
//! let model = Linear::new(3, 1)?.to(world.device())?;
//! let parallel = DataParallel::new(&model, &world)?;
//! let optimizer = Optimizer::new(model.parameters(), Sgd::new(0.1))?;
//!
//! let share = DistributedSampler::new(world.rank(), world.size());
//! let config = LoaderConfig::new().with_batch_size(4).with_sampler(share).with_device(world.device());
//! for batch in DataLoader::new(aten::ones([64, 3], Device::CPU)?, config)?.epoch()? {
//!     optimizer.zero_grad();
//!     parallel.backward(&model.forward(batch?)?.square()?.mean()?)?;
//!     optimizer.step()?;
//! }
//! # Ok::<(), aten::Error>(())
//! ```
//!
//! | to | see |
//! | --- | --- |
//! | give each rank the whole model, and average the gradients | [`DataParallel`] |
//! | split the parameters, the gradients and the optimiser's state | [`shard`], [`gather`] |
//! | give each rank its share of the data | [`DistributedSampler`](crate::data::DistributedSampler) |
//! | stop, and resume with any number of ranks | [`Checkpoint::save_sharded`](crate::Checkpoint::save_sharded) |

mod buckets;
mod gathering;
mod parallel;
mod sharding;

pub use self::gathering::gather;
pub use self::parallel::{DataParallel, ParallelConfig};
pub use self::sharding::{ShardOptions, shard, shard_with};
