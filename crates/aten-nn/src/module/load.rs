//! Matching saved tensors to a module's, by name.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use aten::safetensors::Reader;
use aten::{Device, Result, Tensor};

use super::walk::{Kind, Visit, Walk};
use crate::base::{config, ensure};
use crate::shard::Shard;

config! {
    /// The optional arguments of [`Module::load_state_dict_with`](super::Module::load_state_dict_with).
    LoadOptions {
        /// With `false`, names that only one side has are returned and are no error. Wrong sizes still are.
        with_strict => strict: bool = true,
    }
}

/// The names that did not match when a module was loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The module's tensors that the source lacks. They keep their values.
    pub missing: Vec<String>,
    /// The source's tensors that the module lacks.
    pub unexpected: Vec<String>,
}

/// A load that has been checked: the name in the source for each of the module's tensors.
pub(crate) struct Loading {
    pairs: Vec<(String, Tensor)>,
    mismatch: Mismatch,
}

impl Loading {
    fn new(
        module: &(impl Visit + ?Sized),
        mut offered: BTreeMap<&str, Vec<i64>>,
        options: LoadOptions,
    ) -> Result<Self> {
        let (mut pairs, mut lacking, mut misfits) = (Vec::new(), Vec::new(), Vec::new());
        for found in
            Walk::over(module).found.into_iter().filter(|found| found.kind != Kind::Transient)
        {
            let (name, sizes) = (&found.name, Shard::whole_sizes(&found.tensor));
            match offered.remove(name.as_str()) {
                Some(got) if !Shard::takes(&found.tensor, &got) => {
                    misfits.push(format!("{name} ({got:?}, not {sizes:?})"))
                }
                Some(_) => pairs.push((found.name, found.tensor)),
                None => lacking.push(found),
            }
        }
        let filled: HashSet<_> = pairs.iter().map(|(_, tensor)| tensor.id()).collect();
        lacking.retain(|found| !filled.contains(&found.tensor.id()));
        let missing = Vec::from_iter(lacking.into_iter().map(|found| found.name));
        let unexpected = Vec::from_iter(offered.into_keys().map(String::from));

        let lists =
            [("of the wrong sizes", &misfits), ("missing", &missing), ("unexpected", &unexpected)];
        let lists = lists[..if options.strict { 3 } else { 1 }]
            .iter()
            .filter(|(_, names)| !names.is_empty());
        let faults =
            Vec::from_iter(lists.map(|(what, names)| format!("{what}: {}", names.join(", "))));
        ensure!(
            faults.is_empty(),
            Shape,
            "the tensors are not this module's; {}",
            faults.join("; ")
        );
        Ok(Self { pairs, mismatch: Mismatch { missing, unexpected } })
    }

    pub(crate) fn of_tensors(
        module: &(impl Visit + ?Sized),
        tensors: &BTreeMap<String, Tensor>,
        options: LoadOptions,
    ) -> Result<Self> {
        let sizes = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor.sizes().to_vec()));
        Self::new(module, sizes.collect(), options)
    }

    pub(crate) fn run(self, read: impl Fn(&str) -> Result<Tensor>) -> Result<Mismatch> {
        for (name, tensor) in &self.pairs {
            Shard::load(tensor, &read(name)?)?;
        }
        Ok(self.mismatch)
    }
}

pub(super) fn from_tensors(
    module: &impl Visit,
    tensors: &BTreeMap<String, Tensor>,
    options: LoadOptions,
) -> Result<Mismatch> {
    Loading::of_tensors(module, tensors, options)?.run(|name| Ok(tensors[name].clone()))
}

pub(super) fn from_file(
    module: &impl Visit,
    path: &Path,
    options: LoadOptions,
) -> Result<Mismatch> {
    let reader = Reader::open(path)?;
    let sizes = reader.names().filter_map(|name| Some((name, reader.sizes(name)?)));
    Loading::new(module, sizes.collect(), options)?.run(|name| reader.read(name, Device::CPU))
}
