#![doc = include_str!("../README.md")]

// Each module imports only those before it in this order: `error`, `value`, `argument`, `table`,
// `overload`, `symbolic`, `file`, `signature`, `graph`, and then `archive` and `program`.
mod archive;
mod argument;
mod error;
mod file;
mod graph;
mod overload;
mod program;
mod signature;
mod symbolic;
mod table;
mod value;

pub use aten;

pub use crate::archive::Archive;
pub use crate::file::{Weight, WeightKind};
pub use crate::graph::Timing;
pub use crate::overload::Overload;
#[cfg(feature = "cuda")]
pub use crate::program::Graphed;
pub use crate::program::{LoadOptions, Outputs, Program};
pub use crate::signature::{Size, Spec};
pub use crate::value::Value;
