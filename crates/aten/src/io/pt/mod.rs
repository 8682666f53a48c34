//! Reading and writing the `.pt`, `.pth` and `.bin` files of `torch.save` and `torch.load`.
//!
//! [`load`] and [`save`] take tensors by name. [`load_value`] and [`save_value`] take the whole
//! saved object, with its nesting and with the values that are not tensors.
//!
//! ```
//! use aten::pt::{self, Value};
//! use aten::{Device, ScalarType};
//!
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("checkpoint.pt");
//! let model = Value::dict([("fc.weight", aten::ones([2, 3], ScalarType::Float)?)]);
//! pt::save_value(&path, &Value::dict([("model", model), ("step", 100.into())]))?;
//!
//! assert_eq!(pt::load(&path, Device::CPU)?["model.fc.weight"].sizes(), [2, 3]);
//! let checkpoint = pt::load_value(&path, Device::CPU)?;
//! assert_eq!(checkpoint.get("step").and_then(Value::as_i64), Some(100));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Such a file holds a pickle, which Python would run as a program. Here it is only parsed: nothing
//! that it names is imported or called.

// A file is read in stages. `container` finds its pickle and its storages, `pickle` parses the
// first into a graph, and `form` says what a node of that stands for. `names` or `tree` then walks
// the graph, and `elements` reads the storages that they need.
mod container;
mod elements;
mod form;
mod key;
mod names;
mod pickle;
mod pickler;
mod read;
mod tree;
mod value;
mod view;
mod write;

use std::collections::BTreeMap;
use std::path::Path;

pub use self::value::Value;
use super::file::{FileOp, collect};
use super::shards;
use crate::base::op::Op;
use crate::{Device, ErrorKind, Result, Tensor};

/// Reads every tensor of a file to `device`. The path may also be the index of a sharded
/// checkpoint, or a folder with `pytorch_model.bin` or `pytorch_model.bin.index.json`.
///
/// A tensor's name is the keys, indices and attributes that lead to it, joined with dots, so a
/// training checkpoint gives `model.fc.weight` and `optimizer.state.0.exp_avg`. A module gives the
/// tensors of its `state_dict()`. Values that are not tensors are left out.
///
/// Each tensor is contiguous and has a storage of its own, until the copies that this takes reach
/// 256 MiB plus 16 times the size of the file. The rest are views, as they were when saved.
///
/// Two different tensors of one name are an error, and so is a sparse, quantized, nested or meta
/// tensor. [`load_value`] reads such files.
#[track_caller]
#[doc(alias = "load_state_dict", alias = "pickle")]
pub fn load(path: impl AsRef<Path>, device: Device) -> Result<BTreeMap<String, Tensor>> {
    read::tensors(FileOp { op: Op::new("pt::load"), path: path.as_ref() }, device)
}

/// Reads the whole saved object, with its tensors and NumPy arrays on `device`. It takes the same
/// paths as [`load`].
///
/// As with `torch.load`, tensors keep their strides, and those that shared a storage share one
/// again. A tensor that cannot be read is a [`Value::Opaque`] that says why.
#[track_caller]
#[doc(alias = "torch.load")]
pub fn load_value(path: impl AsRef<Path>, device: Device) -> Result<Value> {
    read::value(FileOp { op: Op::new("pt::load_value"), path: path.as_ref() }, device)
}

/// Writes named tensors as a state dict, in the way of [`save_value`]. If `path` ends in `.json` it
/// becomes an index, and the tensors go to shards of up to 5 GB beside it.
#[track_caller]
pub fn save(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
) -> Result<()> {
    let (job, tensors) =
        (FileOp { op: Op::new("pt::save"), path: path.as_ref() }, collect(tensors));
    job.check_names(&tensors)?;
    let draft = |job: FileOp<'_>, tensors| write::draft(job, &Value::dict(tensors));
    if shards::is_index(job.path) {
        return shards::write(job, tensors, "bin", None, draft);
    }
    job.publish(draft(job, tensors)?)
}

/// Writes a value to a file that `torch.load` opens with `weights_only=True`, and with `mmap=True`.
///
/// Tensors may have any strides and be on any device. They are stored as contiguous CPU tensors,
/// and one that appears twice, as tied weights do, is stored once. The write is atomic.
///
/// A [`Value::Object`] or a [`Value::Opaque`] is an error, and so is a key that a dict has twice.
#[track_caller]
#[doc(alias = "torch.save")]
pub fn save_value(path: impl AsRef<Path>, value: &Value) -> Result<()> {
    let job = FileOp { op: Op::new("pt::save_value"), path: path.as_ref() };
    if shards::is_index(job.path) {
        let cause = "a path that ends in .json is an index, which only pt::save writes";
        return Err(job.error(ErrorKind::InvalidArgument, cause));
    }
    job.publish(write::draft(job, value)?)
}
