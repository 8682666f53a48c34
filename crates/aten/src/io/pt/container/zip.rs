//! The layout since PyTorch 1.6: a ZIP archive with one folder, which holds `data.pkl` and a member
//! `data/KEY` for each storage.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};

use super::{Saved, Storages};
use crate::io::archive::{self, Archive};
use crate::io::file::{invalid, unsupported};
use crate::io::pt::pickle::Graph;
use crate::io::signature::Signature;

pub(super) fn open(file: File, len: u64) -> io::Result<(Saved, Storages)> {
    let mut archive = Archive::open(file, len, Signature::Zip)?;
    // The folder has the name that the file was saved under, and other tools may write none.
    let folders = archive.directory().file_names_raw().enumerate().filter_map(|(index, name)| {
        let folder = name.strip_suffix(b"data.pkl")?;
        matches!(folder, [] | [.., b'/']).then(|| (index, folder.to_vec()))
    });
    let Some((pickle, folder)) = folders.min_by_key(|(_, folder)| folder.len()) else {
        return Err(invalid("not a state dict: it is a ZIP archive with no data.pkl"));
    };
    if find(&archive, &folder, "constants.pkl").is_some() {
        return Err(unsupported("it is a TorchScript archive; save the module's state_dict()"));
    }

    let mut order = Vec::new();
    if let Some(index) = find(&archive, &folder, "byteorder") {
        archive.member(index)?.0.take(16).read_to_end(&mut order)?;
    }
    let is_big_endian = match order.trim_ascii() {
        b"" | b"little" => false,
        b"big" => true,
        other => return Err(invalid(format_args!("unknown byte order {}", other.escape_ascii()))),
    };

    let mut graph = Graph::new(len);
    let (member, member_len) = archive.member(pickle)?;
    let mut member = BufReader::new(member);
    let root = graph.parse(&mut member, member_len)?;
    archive::finish(member)?;
    let saved = Saved { graph, root, described: HashMap::new() };
    Ok((saved, Storages::Members { archive, folder, is_big_endian }))
}

pub(super) fn find(archive: &Archive, folder: &[u8], name: &str) -> Option<usize> {
    archive.directory().index_for_name_raw(&[folder, name.as_bytes()].concat())
}
