//! Named tensors out of a checkpoint, checked against the sizes that its settings imply.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use aten::{Device, Tensor, TensorOptions, safetensors};
use serde::Deserialize;

use crate::{Checkpoint, is_plain_name, read};

/// The files that a model's weights may be in, whole or sharded, best first.
const SAFETENSORS: [&str; 2] = ["model.safetensors", "model.safetensors.index.json"];
const PICKLES: [&str; 2] = ["pytorch_model.bin", "pytorch_model.bin.index.json"];

/// A checkpoint's tensors, which go to one device and dtype as they are asked for.
#[derive(Debug)]
pub struct Weights {
    path: PathBuf,
    source: Source,
    prefix: &'static str,
    options: TensorOptions,
}

#[derive(Debug)]
enum Source {
    Safetensors(safetensors::Reader),
    Loaded(BTreeMap<String, Tensor>),
}

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl Checkpoint {
    /// Opens the weights. A model that was saved with a head has `prefix` before its names.
    pub fn weights(&self, prefix: &'static str, options: TensorOptions) -> Result<Weights> {
        let path = self.file(&[SAFETENSORS, PICKLES].concat())?;
        if path.extension().is_some_and(|extension| extension == "json") {
            let index: Index = read(&path, |text| Ok(serde_json::from_str(text)?))?;
            for shard in index.weight_map.values() {
                ensure!(is_plain_name(shard), "{}: {shard:?} is no file name", path.display());
                self.file(&[shard])?;
            }
        }
        // Given the folder, a reader refuses to choose between a whole file and shards beside it.
        let source = match PICKLES.iter().any(|name| path.ends_with(name)) {
            true => Source::Loaded(aten::pt::load(&self.folder, Device::CPU)?),
            false => Source::Safetensors(safetensors::Reader::open(&self.folder)?),
        };
        Ok(Weights { path, source, prefix, options })
    }
}

impl Weights {
    /// Whether there is a tensor of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.key(name).is_some()
    }

    /// The tensor of this name, which must have these sizes.
    pub fn get(&self, name: &str, sizes: &[i64]) -> Result<Tensor> {
        let path = self.path.display();
        let key = self.key(name).with_context(|| format!("{path} has no tensor {name}"))?;
        let tensor = match &self.source {
            Source::Safetensors(file) => file.read(&key, self.options.device())?,
            Source::Loaded(tensors) => tensors[&key].clone(),
        };
        let (found, dtype) = (tensor.sizes(), tensor.dtype());
        ensure!(
            found == sizes,
            "{path}: {key} has sizes {found:?}, but config.json implies {sizes:?}"
        );
        ensure!(
            dtype.is_floating_point(),
            "{path}: {key} holds {dtype}, not floating-point numbers"
        );
        Ok(tensor.to(self.options)?)
    }

    /// `layer.weight`, with these sizes, and `layer.bias`, with `outputs` elements.
    pub fn pair(&self, layer: &str, sizes: &[i64], outputs: i64) -> Result<[Tensor; 2]> {
        Ok([
            self.get(&format!("{layer}.weight"), sizes)?,
            self.get(&format!("{layer}.bias"), &[outputs])?,
        ])
    }

    fn key(&self, name: &str) -> Option<String> {
        [format!("{}{name}", self.prefix), name.to_owned()].into_iter().find(|key| {
            match &self.source {
                Source::Safetensors(file) => file.contains(key),
                Source::Loaded(tensors) => tensors.contains_key(key),
            }
        })
    }
}
