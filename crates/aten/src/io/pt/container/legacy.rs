//! The layout before PyTorch 1.6: five pickles, and then the storages. The pickles are a magic
//! number, a version, facts about the machine, the saved object, and the keys of the storages in
//! the order that they follow. Each storage starts with its count of elements.

use std::collections::HashMap;
use std::fs::File;
use std::io;

use super::{Saved, Section, Storages};
use crate::io::file::invalid;
use crate::io::pt::pickle::{Graph, Node};
use crate::io::pt::view::{self, View};

const MAGIC: &[u8] = &[0x6c, 0xfc, 0x9c, 0x46, 0xf9, 0x20, 0x6a, 0xa8, 0x50, 0x19];
const VERSION: i64 = 1001;

/// A file that starts with any other pickle than the magic number is read as just that pickle,
/// which is what `pickle.dump` writes.
pub(super) fn open(file: File, len: u64) -> io::Result<(Saved, Storages)> {
    let (mut graph, mut ranges) = (Graph::new(len), HashMap::new());
    let mut section = Section::new(&file, 0..len)?;
    let mut root = section.pickle(&mut graph)?;
    if matches!(graph.get(root)?, Node::BigInt(number) if **number == *MAGIC) {
        let version = section.pickle(&mut graph)?;
        if !matches!(graph.get(version)?, Node::Int(VERSION)) {
            return Err(invalid(format_args!("its version is not {VERSION}")));
        }
        section.pickle(&mut graph)?;
        root = section.pickle(&mut graph)?;
        let keys = section.pickle(&mut graph)?;

        // Only the references to a storage tell the size of its elements.
        let mut storages = HashMap::new();
        for (_, node) in graph.nodes() {
            if let Node::Persistent(id) = *node
                && let Some(storage) = View::persistent(&graph, id)?
            {
                storages.entry(storage.source.key.clone()).or_insert(storage);
            }
        }
        for &key in graph.items(keys)? {
            let key = view::key(&graph, key)?;
            let Some(storage) = storages.remove(&key) else {
                return Err(invalid(format_args!("nothing refers to its storage {key:?}")));
            };
            let whole = View { sizes: vec![section.natural()?], ..storage };
            ranges.insert(key, section.elements(&whole)?);
        }
    } else if !matches!(graph.get(root)?, Node::Dict(_) | Node::Call(_) | Node::List(_)) {
        // A damaged magic number must not pass for a saved object that has no tensors.
        return Err(invalid(
            "not a state dict: it starts with neither a container nor the magic number",
        ));
    }
    Ok((Saved { graph, root, described: HashMap::new() }, Storages::Ranges { file, ranges }))
}
