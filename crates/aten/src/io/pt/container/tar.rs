//! The first layout, which some of torchvision's weights still have: a tar archive whose members
//! `storages` and `tensors` are tables, and whose `pickle` refers to their rows by key.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::ops::Range;

use super::{Saved, Section, Storages};
use crate::io::file::invalid;
use crate::io::pt::pickle::{Graph, Id};
use crate::io::pt::view::{self, View};

const MEMBERS: [&str; 3] = ["storages", "tensors", "pickle"];

pub(super) fn open(file: File, len: u64) -> io::Result<(Saved, Storages)> {
    // The tar crate reports a damaged header as an error of no particular kind.
    let [storages, tensors, pickle] = members(&file, len).map_err(|error| match error.kind() {
        io::ErrorKind::Other => invalid(error),
        _ => error,
    })?;
    let (mut graph, mut ranges, mut described) = (Graph::new(len), HashMap::new(), HashMap::new());

    let mut section = Section::new(&file, storages)?;
    let count = section.pickle(&mut graph)?;
    for _ in 0..graph.natural(count)? {
        let [key, _device, class] = section.pickle(&mut graph).and_then(|id| row(&graph, id))?;
        let storage = View::storage(&graph, key, class, section.natural()?)?;
        ranges.insert(storage.source.key.clone(), section.elements(&storage)?);
        described.insert(storage.source.key.clone(), storage);
    }
    let parts = section.pickle(&mut graph)?;
    for &part in graph.items(parts)? {
        let [key, whole, offset, len] = row(&graph, part)?;
        let (len, offset) = (graph.natural(len)?, graph.natural(offset)?);
        let part = View::described(&graph, &described, whole)?.part(vec![len], vec![1], offset)?;
        described.insert(view::key(&graph, key)?, part);
    }

    let mut section = Section::new(&file, tensors)?;
    let count = section.pickle(&mut graph)?;
    for _ in 0..graph.natural(count)? {
        let [key, storage, _class] = section.pickle(&mut graph).and_then(|id| row(&graph, id))?;
        let rank = section.rank()?;
        let mut dims = || (0..rank).map(|_| section.natural()).collect::<io::Result<Vec<_>>>();
        let (sizes, strides, offset) = (dims()?, dims()?, section.natural()?);
        let tensor = View::described(&graph, &described, storage)?.part(sizes, strides, offset)?;
        described.insert(view::key(&graph, key)?, tensor);
    }

    let root = Section::new(&file, pickle)?.pickle(&mut graph)?;
    Ok((Saved { graph, root, described }, Storages::Ranges { file, ranges }))
}

/// Where each of [`MEMBERS`] is in the file.
fn members(file: &File, len: u64) -> io::Result<[Range<u64>; 3]> {
    let mut found = [None, None, None];
    for entry in tar::Archive::new(BufReader::new(file)).entries_with_seek()?.raw(true) {
        let entry = entry?;
        let start = entry.raw_file_position();
        let end = start.saturating_add(entry.size());
        if end > len {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "a member passes its end"));
        }
        let path = entry.path_bytes();
        let name = path.strip_prefix(b"./").unwrap_or(&path);
        if let Some(index) = MEMBERS.iter().position(|member| member.as_bytes() == name) {
            found[index] = Some(start..end);
        }
    }
    match found {
        [Some(storages), Some(tensors), Some(pickle)] => Ok([storages, tensors, pickle]),
        _ => {
            Err(invalid(format_args!("not a state dict: it is a tar archive without {MEMBERS:?}")))
        }
    }
}

impl Section<'_> {
    /// A tensor's rank, of whose eight bytes only the first four count.
    fn rank(&mut self) -> io::Result<u32> {
        let mut halves = [[0; 4]; 2];
        io::Read::read_exact(&mut self.rest, halves.as_flattened_mut())?;
        Ok(u32::from_le_bytes(halves[0]))
    }
}

fn row<const N: usize>(graph: &Graph, id: Id) -> io::Result<[Id; N]> {
    graph.items(id)?.try_into().map_err(|_| invalid(format_args!("expected a row of {N} fields")))
}
