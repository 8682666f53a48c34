//! Modules, optimisers, schedules, data loaders and training checkpoints for [`aten`], with PyTorch's
//! numbers from the same seed.
//!
//! | to | see |
//! | --- | --- |
//! | define a model | [`Module`], the layers such as [`Linear`], and [`init`] |
//! | train it | [`loss`], [`optim`], [`schedule`] |
//! | feed it | [`data`] |
//! | stop and resume | [`Checkpoint`] |
//!
//! This crate uses only aten's public API.

// The derive names this crate as its users do.
extern crate self as aten_nn;

mod base;
mod checkpoint;
pub mod data;
pub mod init;
mod layers;
mod module;
pub mod optim;
pub mod schedule;

pub use aten;
#[doc(no_inline)]
pub use aten::loss;
pub use aten_nn_derive::Module;

pub use crate::checkpoint::{Checkpoint, State};
pub use crate::layers::*;
pub use crate::module::{LoadOptions, Mismatch, Mode, Module, Visit, Walk, WalkMut};
