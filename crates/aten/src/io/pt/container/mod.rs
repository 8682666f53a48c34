//! The three layouts of file that PyTorch has had. Each holds a pickle, and apart from it the bytes
//! of the storages that it refers to.

mod legacy;
mod tar;
mod zip;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use super::pickle::{Graph, Id};
use super::view::View;
use crate::io::archive::Archive;
use crate::io::file::invalid;
use crate::io::signature::Signature;

/// The saved object of a file.
pub(super) struct Saved {
    pub(super) graph: Graph,
    pub(super) root: Id,
    /// The tensors and storages that a tar file describes outside its pickle, by their keys.
    pub(super) described: HashMap<String, View>,
}

/// Where the bytes of the storages are.
pub(super) enum Storages {
    Members {
        archive: Archive,
        folder: Vec<u8>,
        is_big_endian: bool,
    },
    /// These layouts are little-endian on every machine.
    Ranges {
        file: File,
        ranges: HashMap<String, Range<u64>>,
    },
}

pub(super) fn open(file: File, len: u64, found: Signature) -> io::Result<(Saved, Storages)> {
    let foreign = || invalid(format_args!("not a state dict: it is {found}"));
    match found {
        Signature::Zip => zip::open(file, len),
        Signature::Tar => tar::open(file, len),
        Signature::Pickle => legacy::open(file, len),
        // Before protocol 2, only parsing tells a pickle from any other bytes.
        Signature::Unknown => legacy::open(file, len)
            .map_err(|error| if error.raw_os_error().is_some() { error } else { foreign() }),
        _ => Err(foreign()),
    }
}

impl Storages {
    /// The bytes of a storage, and their count, which the file has been seen to back.
    pub(super) fn bytes(&mut self, key: &str) -> io::Result<(Box<dyn Read + '_>, u64)> {
        let missing = || invalid(format_args!("its storage {key:?} is not in the file"));
        match self {
            Self::Members { archive, folder, .. } => {
                let index = zip::find(archive, folder, &format!("data/{key}"));
                let (bytes, len) = archive.member(index.ok_or_else(missing)?)?;
                Ok((Box::new(bytes), len))
            }
            Self::Ranges { file, ranges } => {
                let Range { start, end } = *ranges.get(key).ok_or_else(missing)?;
                file.seek(SeekFrom::Start(start))?;
                Ok((Box::new(file.take(end - start)), end - start))
            }
        }
    }

    pub(super) fn is_big_endian(&self) -> bool {
        matches!(self, Self::Members { is_big_endian: true, .. })
    }
}

/// A part of a file in which pickles and raw bytes follow each other.
struct Section<'a> {
    rest: io::Take<BufReader<&'a File>>,
    end: u64,
}

impl<'a> Section<'a> {
    fn new(mut file: &'a File, range: Range<u64>) -> io::Result<Self> {
        file.seek(SeekFrom::Start(range.start))?;
        Ok(Self { rest: BufReader::new(file).take(range.end - range.start), end: range.end })
    }

    fn pickle(&mut self, graph: &mut Graph) -> io::Result<Id> {
        let rest = self.rest.limit();
        graph.parse(&mut self.rest, rest)
    }

    /// A count, a size, a stride or an offset.
    fn natural(&mut self) -> io::Result<i64> {
        let mut bytes = [0; 8];
        self.rest.read_exact(&mut bytes)?;
        match i64::from_le_bytes(bytes) {
            value @ 0.. => Ok(value),
            value => Err(invalid(format_args!("{value} is not a size"))),
        }
    }

    /// Passes over the elements of a whole storage, and returns where they are.
    fn elements(&mut self, storage: &View) -> io::Result<Range<u64>> {
        let (rest, key) = (self.rest.limit(), &storage.source.key);
        let len = storage.sizes[0].saturating_mul(storage.source.dtype.element_size() as i64);
        if len as u64 > rest {
            let cause = format!("storage {key:?} takes {len} bytes, and only {rest} are left");
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause));
        }
        self.rest.get_mut().seek_relative(len)?;
        self.rest.set_limit(rest - len as u64);
        Ok(self.end - rest..self.end - self.rest.limit())
    }
}
