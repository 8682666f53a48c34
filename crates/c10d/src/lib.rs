//! Process groups and collectives for [`aten`]'s tensors, on NCCL, RCCL and MPI.
//!
//! ```
//! use aten::Device;
//! use c10d::ReduceOp;
//!
//! let world = c10d::init(Device::CPU)?;
//! let own = aten::full([1], world.rank() as i64, world.device())?;
//! assert_eq!(world.all_gather(&own, 0)?.numel(), world.size() as i64);
//! assert_eq!(world.all_reduce(&own, ReduceOp::Min)?.item::<i64>()?, 0);
//! # Ok::<(), aten::Error>(())
//! ```
//!
//! | to | see |
//! | --- | --- |
//! | join the job that a launcher has started | [`init`], [`InitOptions`] |
//! | move and reduce tensors, with gradients or in place | [`ProcessGroup`] |
//! | overlap that with other work | [`ProcessGroup::spawn`] |
//! | form smaller groups | [`ProcessGroup::split`], [`ProcessGroup::subgroup`] |
//! | cut a layer across the ranks | [`tensor_parallel`] |

// With no engine every job has one rank, and what describes a transfer is not read.
#![cfg_attr(not(all(feature = "cuda", feature = "mpi")), allow(dead_code))]

// Each module imports only those that are listed before it.
mod base;

mod engine;

mod group;

mod differentiable;

pub mod tensor_parallel;

mod join;

pub use aten;

pub use crate::engine::{Backend, ReduceOp};
pub use crate::group::{Pending, ProcessGroup};
pub use crate::join::{InitOptions, init, init_with};
