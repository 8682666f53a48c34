//! Reading.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ::safetensors::Dtype;
use ::safetensors::tensor::TensorInfo;

use super::DTYPES;
use super::shard::Shard;
use crate::ErrorKind::{InvalidArgument, Unsupported};
use crate::base::op::Op;
use crate::io::file::FileOp;
use crate::io::shards;
use crate::{Device, Result, ScalarType, Tensor};

/// The shards that a reader keeps open, well within any system's limit on open files.
const MAX_OPEN_SHARDS: usize = 32;

/// Reads every tensor of a checkpoint to `device`. See [`Reader::open`] and [`Reader::read`].
#[track_caller]
#[doc(alias = "load_file", alias = "load_sharded_checkpoint")]
pub fn load(path: impl AsRef<Path>, device: Device) -> Result<BTreeMap<String, Tensor>> {
    let op = Op::new("safetensors::load");
    let reader = Reader::new(op, path.as_ref())?;
    reader.names().map(|name| Ok((name.to_owned(), reader.tensor(op, name, device)?))).collect()
}

/// An open checkpoint whose tensors are read one at a time.
#[derive(Debug)]
#[doc(alias = "safe_open")]
pub struct Reader {
    path: PathBuf,
    /// The file that holds each tensor.
    tensors: BTreeMap<String, Arc<Shard>>,
    metadata: BTreeMap<String, String>,
}

impl Reader {
    /// Opens a file, the index of a sharded checkpoint, or a folder with `model.safetensors` or
    /// `model.safetensors.index.json`. It checks that each header is sound and accounts for every
    /// byte of its file.
    ///
    /// The reader holds the first 32 shards open. It opens any other for each read, which fails if
    /// that file has changed in the meantime.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Op::new("safetensors::open"), path.as_ref())
    }

    /// The names of the tensors, in alphabetical order.
    #[doc(alias = "keys")]
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    /// Whether there is a tensor of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// The sizes of the tensor of this name, if there is one, from its header alone.
    #[doc(alias = "get_shape")]
    pub fn sizes(&self, name: &str) -> Option<Vec<i64>> {
        Some(crate::dims(&self.tensors.get(name)?.header.info(name)?.shape))
    }

    /// The dtype of the tensor of this name, from its header alone. It is `None` if there is no such
    /// tensor, or if aten lacks its dtype.
    #[doc(alias = "get_dtype")]
    pub fn dtype(&self, name: &str) -> Option<ScalarType> {
        scalar_type(self.tensors.get(name)?.header.info(name)?.dtype)
    }

    /// The free-form text in the headers.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Reads one tensor to `device`. On its way to a GPU it is uploaded on the current stream, and
    /// host memory holds only this one tensor.
    #[track_caller]
    #[doc(alias = "get_tensor")]
    pub fn read(&self, name: &str, device: Device) -> Result<Tensor> {
        self.tensor(Op::new("safetensors::read"), name, device)
    }

    fn new(op: Op, path: &Path) -> Result<Self> {
        let path = &shards::locate(FileOp { op, path }, "model.safetensors")?;
        let job = FileOp { op, path };
        let mut reader =
            Self { path: path.clone(), tensors: BTreeMap::new(), metadata: BTreeMap::new() };
        if !shards::is_index(path) {
            let shard = Shard::open(job)?;
            reader.add(shard.header.offset_keys(), shard);
            return Ok(reader);
        }
        for (number, (file, names)) in shards::read(job)?.into_iter().enumerate() {
            let mut shard = Shard::open(FileOp { op, path: &file })?;
            if let Some(name) = names.iter().find(|name| shard.header.info(name).is_none()) {
                return Err(shards::missing(job, name, &file));
            }
            if number >= MAX_OPEN_SHARDS {
                shard.close();
            }
            reader.add(names, shard);
        }
        Ok(reader)
    }

    fn add(&mut self, names: Vec<String>, shard: Shard) {
        let shard = Arc::new(shard);
        self.metadata.extend(shard.header.metadata().clone().into_iter().flatten());
        self.tensors.extend(names.into_iter().map(|name| (name, shard.clone())));
    }

    fn tensor(&self, op: Op, name: &str, device: Device) -> Result<Tensor> {
        let found = self.tensors.get(name).and_then(|s| Some((s, s.header.info(name)?)));
        let Some((shard, TensorInfo { dtype, shape, data_offsets: (start, _) })) = found else {
            let job = FileOp { op, path: &self.path };
            return Err(job.error(InvalidArgument, format_args!("no tensor is named {name:?}")));
        };
        let job = FileOp { op, path: &shard.path };
        let Some(dtype) = scalar_type(*dtype) else {
            let cause = format_args!("{name:?} has the unsupported dtype {dtype}");
            return Err(job.error(Unsupported, cause));
        };
        let sizes = job.sizes(format_args!("{name:?}"), shape)?;
        let host = job.read_elements(&sizes, dtype, |bytes| shard.read(*start as u64, bytes))?;
        job.send(&host, device)
    }
}

fn scalar_type(stored: Dtype) -> Option<ScalarType> {
    DTYPES.iter().find(|(known, _)| *known == stored).map(|&(_, dtype)| dtype)
}
