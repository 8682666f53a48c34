//! Sharded checkpoints of any format. Their index is a JSON object whose `weight_map` gives each
//! tensor's file.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::draft::Draft;
use super::file::{FileOp, byte_len};
use crate::{Error, ErrorKind, Result, Tensor};

const MAX_INDEX: u64 = 100_000_000;
const DEFAULT_SHARD_SIZE: u64 = 5_000_000_000;

pub(super) fn is_index(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// The file to read for a path. In a folder it is the one named `whole`, or that name's index.
pub(super) fn locate(job: FileOp<'_>, whole: &str) -> Result<PathBuf> {
    if !job.path.is_dir() {
        return Ok(job.path.to_owned());
    }
    let index = format!("{whole}.index.json");
    let (whole_path, index_path) = (job.path.join(whole), job.path.join(&index));
    match (whole_path.is_file(), index_path.is_file()) {
        (true, false) => Ok(whole_path),
        (false, true) => Ok(index_path),
        (false, false) => {
            Err(job
                .error(ErrorKind::Io, format_args!("the folder has neither {whole} nor {index}")))
        }
        (true, true) => {
            // Some tools index even a single file, and some leave an index when they remove its
            // shards. Otherwise one of the two is stale, and a copied file's time does not say which.
            let shards = read(FileOp { path: &index_path, ..job })?;
            if shards.keys().all(|shard| *shard == whole_path || !shard.exists()) {
                return Ok(whole_path);
            }
            if shards.contains_key(&whole_path) {
                return Ok(index_path);
            }
            let cause = format_args!(
                "the folder has two checkpoints, {whole} and the shards of {index}; remove the \
                 stale one, or give the path of the one to read"
            );
            Err(job.error(ErrorKind::InvalidArgument, cause))
        }
    }
}

/// The path of each shard of an index, with the names of its tensors.
pub(super) fn read(job: FileOp<'_>) -> Result<BTreeMap<PathBuf, Vec<String>>> {
    let (file, len, _) = job.open()?;
    if len > MAX_INDEX {
        return Err(job.damaged(format_args!("{len} bytes are too many for an index")));
    }
    let invalid = |why: &dyn Display| job.damaged(format_args!("not valid JSON in UTF-8: {why}"));
    let text = io::read_to_string(file).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => invalid(&error),
        _ => job.io_error(error),
    })?;
    // Windows editors put a byte order mark first.
    let mut index: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|why| invalid(&why))?;
    let Some(map) = index.get_mut("weight_map") else {
        return Err(job.damaged("not the index of a checkpoint: it has no \"weight_map\""));
    };
    let map: BTreeMap<String, String> = serde_json::from_value(map.take())
        .map_err(|error| job.damaged(format_args!("invalid \"weight_map\": {error}")))?;

    let mut shards = BTreeMap::<_, Vec<_>>::new();
    for (name, shard) in map {
        let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if shard.is_empty() || !Path::new(&shard).components().all(is_plain) {
            return Err(job.damaged(format_args!(
                "{name:?} is said to be in {shard:?}, which is not a file in the index's folder"
            )));
        }
        shards.entry(job.path.with_file_name(shard)).or_default().push(name);
    }
    Ok(shards)
}

/// The error for a tensor that is not where the index says.
pub(super) fn missing(job: FileOp<'_>, name: &str, shard: &Path) -> Error {
    job.damaged(format_args!("{name:?} is not in its shard, {}", shard.display()))
}

/// Writes the index and its shards, which get transformers' names and at most `limit` bytes of
/// elements. No shard gets its name until all are on the disk, and the index comes last.
pub(super) fn write(
    job: FileOp<'_>,
    tensors: Vec<(String, Tensor)>,
    extension: &str,
    limit: Option<u64>,
    draft: impl Fn(FileOp<'_>, Vec<(String, Tensor)>) -> Result<Draft>,
) -> Result<()> {
    let mut shards: Vec<Vec<(String, Tensor)>> = Vec::new();
    let (mut used, mut total) = (0_u64, 0_u64);
    for (name, tensor) in tensors {
        let bytes = byte_len(&tensor);
        (used, total) = (used.saturating_add(bytes), total.saturating_add(bytes));
        match shards.last_mut() {
            Some(shard) if used <= limit.unwrap_or(DEFAULT_SHARD_SIZE) => {
                shard.push((name, tensor))
            }
            _ => {
                shards.push(vec![(name, tensor)]);
                used = bytes;
            }
        }
    }

    let stem = job.path.file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.trim_end_matches(".index").trim_end_matches(&format!(".{extension}"));
    let (count, mut map, mut drafts) = (shards.len(), BTreeMap::new(), Vec::new());
    for (number, shard) in (1..).zip(shards) {
        let file = format!("{stem}-{number:05}-of-{count:05}.{extension}");
        map.extend(shard.iter().map(|(name, _)| (name.clone(), file.clone())));
        let path = job.path.with_file_name(file);
        drafts.push((draft(FileOp { path: &path, ..job }, shard)?, path));
    }
    let index = json!({"metadata": {"total_size": total}, "weight_map": map});
    let index = job.draft(|out| writeln!(out, "{index:#}").map_err(|error| job.io_error(error)))?;
    drafts.push((index, job.path.to_owned()));
    drafts.into_iter().try_for_each(|(draft, path)| FileOp { path: &path, ..job }.publish(draft))
}
