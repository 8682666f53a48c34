//! The ranks' safetensors files, as one set of whole tensors.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use aten::safetensors::{self, Reader, SaveOptions};
use aten::{Device, Error, ErrorKind, Result, Tensor};

use crate::base::ensure;
use crate::shard::rows_of;

fn file(folder: &Path, rank: usize) -> PathBuf {
    folder.join(format!("rank-{rank:05}.safetensors"))
}

/// Writes a rank's tensors, each with the first row that it has of the whole.
pub(super) fn write(folder: &Path, rank: usize, pieces: Vec<(String, Tensor, i64)>) -> Result<()> {
    let note = |options: SaveOptions, (name, _, first): &(String, _, i64)| {
        options.with_metadata(name, first.to_string())
    };
    let options = pieces.iter().fold(SaveOptions::new(), note);
    safetensors::save_with(
        file(folder, rank),
        pieces.into_iter().map(|(name, tensor, _)| (name, tensor)),
        options,
    )
}

/// Where the rows of each tensor are.
pub(super) struct Pieces {
    files: Vec<PathBuf>,
    /// For each name, the rank and the sizes of each piece, by its first row.
    places: BTreeMap<String, BTreeMap<i64, (usize, Vec<i64>)>>,
    /// The files that have been read from.
    open: BTreeMap<usize, Reader>,
}

/// The files that are kept open, well within any system's limit.
const MOST_OPEN: usize = 64;

impl Pieces {
    pub(super) fn find(folder: &Path, ranks: usize) -> Result<Self> {
        let mut found = Self { files: Vec::new(), places: BTreeMap::new(), open: BTreeMap::new() };
        for rank in 0..ranks {
            let file = found.files.push_mut(file(folder, rank));
            let reader = Reader::open(&file)?;
            for name in reader.names() {
                let first = reader.metadata().get(name).and_then(|first| first.parse::<i64>().ok());
                let Some((first, sizes)) =
                    first.filter(|&first| first >= 0).zip(reader.sizes(name))
                else {
                    let cause =
                        format!("{} does not say which rows of `{name}` it has", file.display());
                    return Err(Error::new(ErrorKind::Format, cause));
                };
                found.places.entry(name.into()).or_default().insert(first, (rank, sizes));
            }
        }
        Ok(found)
    }

    /// The pieces that make up these rows of a tensor, each as its rank and the rows of its own to take.
    pub(super) fn locate(
        &self,
        name: &str,
        sizes: &[i64],
        rows: Range<i64>,
    ) -> Result<Vec<(usize, Range<i64>)>> {
        let (mut parts, mut next) = (Vec::new(), rows.start);
        // No rows still need a piece, for the dtype.
        while next < rows.end || parts.is_empty() {
            let place = self.places.get(name).and_then(|places| places.range(..=next).next_back());
            let place = place.filter(|(_, (_, own))| {
                own.get(1..).unwrap_or_default() == sizes.get(1..).unwrap_or_default()
            });
            let end = place
                .map_or(0, |(first, (_, own))| first.saturating_add(rows_of(own)).min(rows.end));
            let is_there = place.is_some() && (end > next || rows.is_empty());
            ensure!(
                is_there,
                Format,
                "no rank's file has row {next} of `{name}`, whose sizes are {sizes:?}"
            );
            parts.extend(place.map(|(first, (rank, _))| {
                (*rank, if rows.is_empty() { 0..0 } else { next - first..end - first })
            }));
            next = end.max(next);
        }
        Ok(parts)
    }

    /// These rows of a tensor, on the CPU. One of no dimensions counts as one row.
    pub(super) fn read(&mut self, name: &str, sizes: &[i64], rows: Range<i64>) -> Result<Tensor> {
        let mut parts = Vec::new();
        for (rank, own) in self.locate(name, sizes, rows)? {
            if !self.open.contains_key(&rank) {
                (self.open.len() == MOST_OPEN).then(|| self.open.pop_last());
                self.open.insert(rank, Reader::open(&self.files[rank])?);
            }
            let piece = self.open[&rank].read(name, Device::CPU)?.atleast_1d()?;
            parts.push(piece.narrow(0, own.start, own.end - own.start)?);
        }
        aten::cat(&parts, 0)
    }
}
