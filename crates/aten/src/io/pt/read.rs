//! Reading a file, a folder or the shards of an index.

use std::collections::BTreeMap;

use super::elements::Elements;
use super::form::Forms;
use super::tree::Builder;
use super::{Value, container, names};
use crate::io::file::FileOp;
use crate::io::shards;
use crate::io::signature::Signature;
use crate::{Device, Result, Tensor};

/// What transformers calls the weights in a model's folder.
const IN_FOLDER: &str = "pytorch_model.bin";

pub(super) fn tensors(job: FileOp<'_>, device: Device) -> Result<BTreeMap<String, Tensor>> {
    let job = FileOp { path: &shards::locate(job, IN_FOLDER)?, ..job };
    if is_index(job)? { sharded(job, device) } else { file_tensors(job, device) }
}

pub(super) fn value(job: FileOp<'_>, device: Device) -> Result<Value> {
    let job = FileOp { path: &shards::locate(job, IN_FOLDER)?, ..job };
    if is_index(job)? {
        return sharded(job, device).map(Value::dict);
    }
    let failed = |error| job.io_error(error);
    let (file, len, found) = job.open()?;
    let (saved, storages) = container::open(file, len, found).map_err(failed)?;
    let forms = &Forms::new(&saved).map_err(failed)?;
    let elements = Elements::new(job, storages, device);
    Builder { job, forms, elements, device, enclosing: Vec::new() }.value(saved.root)
}

/// `torch.save` writes its own format under any name.
fn is_index(job: FileOp<'_>) -> Result<bool> {
    Ok(shards::is_index(job.path) && job.open()?.2 == Signature::Unknown)
}

fn file_tensors(job: FileOp<'_>, device: Device) -> Result<BTreeMap<String, Tensor>> {
    let failed = |error| job.io_error(error);
    let (file, len, found) = job.open()?;
    let (saved, storages) = container::open(file, len, found).map_err(failed)?;
    let views = Forms::new(&saved).and_then(|forms| names::tensors(&forms, saved.root));
    drop(saved);
    Elements::new(job, storages, device).separate(views.map_err(failed)?, len)
}

fn sharded(job: FileOp<'_>, device: Device) -> Result<BTreeMap<String, Tensor>> {
    let mut tensors = BTreeMap::new();
    for (path, names) in shards::read(job)? {
        let mut shard = file_tensors(FileOp { path: &path, ..job }, device)?;
        for name in names {
            let tensor = shard.remove(&name).ok_or_else(|| shards::missing(job, &name, &path))?;
            tensors.insert(name, tensor);
        }
        // As in transformers, a tensor that the index leaves out still counts.
        for (name, tensor) in shard {
            tensors.entry(name).or_insert(tensor);
        }
    }
    Ok(tensors)
}
