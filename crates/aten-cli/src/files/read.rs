//! Reading a file of any format.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use aten::{Device, ErrorKind, ScalarType, Tensor, npy, safetensors};
use aten_export::{Archive, WeightKind};

use super::python::Checkpoint;
use super::{BARE, Format, Other};
use crate::console;

#[derive(clap::Args, Default)]
pub(crate) struct Choice {
    /// The model to take from a .pt2 file that has several
    #[arg(long)]
    pub(crate) name: Option<String>,
}

/// All that a file holds.
pub(crate) struct Contents {
    pub(crate) format: Format,
    /// The tensors, by name, with `layers.2` before `layers.10`.
    pub(crate) entries: Vec<Entry>,
    pub(crate) others: BTreeMap<String, Other>,
    /// The free-form text in a safetensors header.
    pub(crate) metadata: BTreeMap<String, String>,
    /// Whether the file is one tensor with no name of its own.
    pub(crate) is_bare: bool,
    /// Whether some of the other values are numbers that aten cannot read, such as a sparse tensor.
    has_unreadable: bool,
    pub(crate) source: Source,
}

/// A tensor, without its elements.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) dtype: ScalarType,
    pub(crate) sizes: Vec<i64>,
    /// Another name of the same tensor.
    pub(crate) tied_to: Option<String>,
    /// What it is to an exported program.
    pub(crate) kind: Option<WeightKind>,
}

/// Where the elements are. The formats that allow it are read one tensor at a time.
pub(crate) enum Source {
    Safetensors(safetensors::Reader),
    Program(Box<Archive>),
    Loaded(BTreeMap<String, Tensor>),
}

impl Contents {
    pub(crate) fn open(path: &Path, choice: &Choice) -> Result<Self> {
        let format = Format::detect(path)?;
        let (mut others, mut metadata) = (BTreeMap::new(), BTreeMap::new());
        let (mut is_bare, mut has_unreadable) = (false, false);
        let source = match format {
            Format::Safetensors => {
                let reader = safetensors::Reader::open(path)?;
                for name in reader.names().filter(|name| reader.dtype(name).is_none()) {
                    let text = "a tensor of a dtype that aten lacks".into();
                    others.insert(name.into(), Other { text, is_whole: false });
                }
                (metadata, has_unreadable) = (reader.metadata().clone(), !others.is_empty());
                Source::Safetensors(reader)
            }
            Format::Program => Source::Program(Box::new(match &choice.name {
                Some(name) => Archive::open_model(path, name)?,
                None => Archive::open(path)?,
            })),
            Format::Pt => {
                let checkpoint = Checkpoint::load(path)?;
                (others, is_bare) = (checkpoint.others, checkpoint.is_bare);
                has_unreadable = checkpoint.has_unreadable;
                Source::Loaded(checkpoint.tensors)
            }
            Format::Npy => {
                is_bare = true;
                Source::Loaded([(BARE.into(), npy::load(path, Device::CPU)?)].into())
            }
            Format::Npz => {
                let tensors;
                (tensors, has_unreadable) = arrays(path, &mut others)?;
                Source::Loaded(tensors)
            }
        };
        let mut entries = source.entries();
        entries.sort_by_cached_key(|entry| {
            let part = |part: &str| (part.parse::<u64>().ok(), part.to_owned());
            Vec::from_iter(entry.name.split('.').map(part))
        });
        Ok(Self { format, entries, others, metadata, is_bare, has_unreadable, source })
    }

    /// Refuses a file some of whose numbers would be passed over.
    pub(crate) fn check_readable(&self, path: &Path) -> Result<()> {
        ensure!(
            !self.has_unreadable,
            "{}: it has tensors that aten cannot read, which `aten inspect` lists among its other \
             values; --skip-unreadable goes on without them",
            path.display()
        );
        Ok(())
    }

    /// Every tensor, on `device`, for a caller that has no use for other values.
    pub(crate) fn load(path: &Path, device: Device) -> Result<Vec<(String, Tensor)>> {
        let Self { entries, others, mut source, .. } = Self::open(path, &Choice::default())?;
        if !others.is_empty() {
            let names = console::some_of(&Vec::from_iter(others.keys()));
            console::warn(format_args!("{}: only tensors are used, not {names}", path.display()));
        }
        let load = |Entry { name, .. }| {
            let tensor = source.take(&name)?.to(device)?;
            Ok((name, tensor))
        };
        entries.into_iter().map(load).collect()
    }
}

impl Entry {
    /// Whether it is something that a module's `state_dict()` has.
    pub(crate) fn is_state(&self) -> bool {
        matches!(self.kind, None | Some(WeightKind::Parameter | WeightKind::Buffer))
    }

    pub(crate) fn elements(&self) -> u128 {
        self.sizes.iter().fold(1_u64, |count, &size| count.saturating_mul(size as u64)).into()
    }

    pub(crate) fn bytes(&self) -> u128 {
        self.elements() * self.dtype.element_size() as u128
    }
}

impl Source {
    /// Gives up a tensor, on the CPU. Ask for each name once.
    pub(crate) fn take(&mut self, name: &str) -> Result<Tensor> {
        match self {
            Self::Safetensors(reader) => Ok(reader.read(name, Device::CPU)?),
            Self::Program(archive) => Ok(archive.read(name, Device::CPU)?),
            Self::Loaded(tensors) => {
                tensors.remove(name).with_context(|| format!("no tensor is named {name:?}"))
            }
        }
    }

    fn entries(&self) -> Vec<Entry> {
        let entry = |name: &str, dtype, sizes: &[i64]| Entry {
            name: name.into(),
            dtype,
            sizes: sizes.into(),
            tied_to: None,
            kind: None,
        };
        match self {
            Self::Safetensors(reader) => reader
                .names()
                .filter_map(|name| Some(entry(name, reader.dtype(name)?, &reader.sizes(name)?)))
                .collect(),
            Self::Program(archive) => Vec::from_iter(archive.weights().iter().map(|it| Entry {
                tied_to: it.tied_to().map(Into::into),
                kind: Some(it.kind()),
                ..entry(it.name(), it.dtype(), it.sizes())
            })),
            Self::Loaded(tensors) => {
                let mut first_names = HashMap::new();
                Vec::from_iter(tensors.iter().map(|(name, x)| {
                    let place = (x.data_ptr(), x.dtype(), x.sizes(), x.strides());
                    let first = *first_names.entry(place).or_insert(name);
                    let tied_to = (first != name && x.numel() > 0).then(|| first.clone());
                    Entry { tied_to, ..entry(name, x.dtype(), x.sizes()) }
                }))
            }
        }
    }
}

/// The arrays of a `.npz` archive that tensors can hold, and whether any of the rest may have numbers.
/// The rest go to `others`.
fn arrays(
    path: &Path,
    others: &mut BTreeMap<String, Other>,
) -> Result<(BTreeMap<String, Tensor>, bool)> {
    // This passes over arrays of strings, and refuses any other that it cannot read.
    let (mut tensors, has_unreadable) = match npy::load_npz(path, Device::CPU) {
        Err(error) if error.kind() == ErrorKind::Unsupported => (BTreeMap::new(), true),
        tensors => (tensors?, false),
    };
    let reader = npy::Reader::open(path)?;
    for name in Vec::from_iter(reader.names().filter(|&name| !tensors.contains_key(name))) {
        match reader.read(name, Device::CPU) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                let place = format!("{}[{name}.npy]: ", path.display());
                let text = error.message().to_string().trim_start_matches(&place).into();
                others.insert(name.into(), Other { text, is_whole: false });
            }
            tensor => _ = tensors.insert(name.into(), tensor?),
        }
    }
    Ok((tensors, has_unreadable))
}
