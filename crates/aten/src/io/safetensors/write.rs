//! Writing.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use ::safetensors::tensor::{Metadata, TensorInfo};

use super::{DTYPES, MAX_HEADER, PREFIX};
use crate::ErrorKind::{Dtype, InvalidArgument, Shape};
use crate::base::op::Op;
use crate::io::draft::Draft;
use crate::io::file::{FileOp, byte_len, collect};
use crate::io::shards;
use crate::{Result, Tensor};

/// The optional arguments of [`save_with`].
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    metadata: BTreeMap<String, String>,
    max_shard_size: Option<u64>,
}

impl SaveOptions {
    /// No metadata, and shards of up to 5 GB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entry of free-form text to each header. transformers writes `"format"`: `"pt"`.
    #[must_use]
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// The most bytes of elements in one shard. A larger tensor gets a shard to itself. The path
    /// must then be that of an index.
    #[must_use]
    pub fn with_max_shard_size(mut self, bytes: u64) -> Self {
        self.max_shard_size = Some(bytes);
        self
    }
}

/// Writes named tensors, of any strides and on any device, to a file. If `path` ends in `.json` it
/// becomes an index, and the tensors go to shards beside it.
///
/// Each file is written atomically: after a failure or a crash it is as it was before. No shard
/// gets its name until all are on the disk, and the index comes last.
#[track_caller]
#[doc(alias = "save_file")]
pub fn save(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
) -> Result<()> {
    save_with(path, tensors, SaveOptions::new())
}

/// [`save`] with optional arguments.
#[track_caller]
pub fn save_with(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
    options: impl Into<SaveOptions>,
) -> Result<()> {
    let job = FileOp { op: Op::new("safetensors::save"), path: path.as_ref() };
    write(job, collect(tensors), &options.into())
}

fn write(job: FileOp<'_>, tensors: Vec<(String, Tensor)>, options: &SaveOptions) -> Result<()> {
    job.check_names(&tensors)?;
    if shards::is_index(job.path) {
        let limit = options.max_shard_size;
        return shards::write(job, tensors, "safetensors", limit, |job, shard| {
            draft(job, shard, options)
        });
    }
    if options.max_shard_size.is_some() {
        let cause = "shards need the path of an index, such as model.safetensors.index.json";
        return Err(job.error(InvalidArgument, cause));
    }
    job.publish(draft(job, tensors, options)?)
}

fn draft(
    job: FileOp<'_>,
    mut tensors: Vec<(String, Tensor)>,
    options: &SaveOptions,
) -> Result<Draft> {
    // With the widest elements first, every tensor is aligned.
    tensors.sort_by_cached_key(|(name, tensor)| (Reverse(tensor.element_size()), name.clone()));
    let header = header(job, &tensors, options)?;
    job.draft(|out| {
        out.write_all(&(header.len() as u64).to_le_bytes())
            .and_then(|()| out.write_all(&header))
            .map_err(|error| job.io_error(error))?;
        tensors.iter().try_for_each(|(_, tensor)| job.write_elements(tensor, out))
    })
}

fn header(job: FileOp<'_>, tensors: &[(String, Tensor)], options: &SaveOptions) -> Result<Vec<u8>> {
    let (mut entries, mut end) = (Vec::new(), 0_usize);
    for (name, tensor) in tensors {
        if name == "__metadata__" {
            return Err(job.error(InvalidArgument, format_args!("the name {name:?} is reserved")));
        }
        let Some(&(dtype, _)) = DTYPES.iter().find(|(_, dtype)| *dtype == tensor.dtype()) else {
            let cause = format_args!("the format has no {} for {name:?}", tensor.dtype());
            return Err(job.error(Dtype, cause));
        };
        let shape = tensor.sizes().iter().map(|&size| size as usize).collect();
        let start = end;
        // The crate's own check, below, reports an overflow.
        end = end.saturating_add(byte_len(tensor) as usize);
        entries.push((name.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) }));
    }

    let comma = if entries.is_empty() { "" } else { "," };
    let header = Metadata::new(None, entries).map_err(|cause| job.error(Shape, cause))?;
    let mut text = serde_json::to_vec(&header).map_err(|cause| job.io_error(cause.into()))?;
    if !options.metadata.is_empty() {
        // The crate would write these in a random order, and equal saves would differ.
        let sorted = serde_json::json!(options.metadata);
        text.splice(1..1, format!("\"__metadata__\":{sorted}{comma}").bytes());
    }
    text.resize(text.len().next_multiple_of(PREFIX), b' ');
    if text.len() as u64 > MAX_HEADER {
        let cause = format_args!("a header of {} bytes is more than {MAX_HEADER}", text.len());
        return Err(job.error(InvalidArgument, cause));
    }
    Ok(text)
}
