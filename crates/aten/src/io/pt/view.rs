//! How a file describes storages, and the tensors on them.

use std::collections::HashMap;
use std::io;

use super::pickle::{BYTES_PER_STEP, Graph, Id, Node};
use crate::ScalarType;
use crate::io::file::invalid;

/// The classes of typed storages. The other dtypes are saved on untyped ones.
pub(super) const STORAGE_CLASSES: [(&str, ScalarType); 12] = [
    ("BoolStorage", ScalarType::Bool),
    ("ByteStorage", ScalarType::Byte),
    ("CharStorage", ScalarType::Char),
    ("ShortStorage", ScalarType::Short),
    ("IntStorage", ScalarType::Int),
    ("LongStorage", ScalarType::Long),
    ("HalfStorage", ScalarType::Half),
    ("BFloat16Storage", ScalarType::BFloat16),
    ("FloatStorage", ScalarType::Float),
    ("DoubleStorage", ScalarType::Double),
    ("ComplexFloatStorage", ScalarType::ComplexFloat),
    ("ComplexDoubleStorage", ScalarType::ComplexDouble),
];

/// The classes that are read as the plain integers which they hold.
const OTHER_CLASSES: [(&str, ScalarType); 6] = [
    ("UntypedStorage", ScalarType::Byte),
    ("QInt8Storage", ScalarType::Char),
    ("QInt32Storage", ScalarType::Int),
    ("QUInt8Storage", ScalarType::Byte),
    ("QUInt4x2Storage", ScalarType::Byte),
    ("QUInt2x4Storage", ScalarType::Byte),
];

/// A stored run of bytes, and the numbers that they stand for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Source {
    /// The storage's name in its container.
    pub(super) key: String,
    pub(super) dtype: ScalarType,
    /// PyTorch negates and conjugates lazily, and saves the flags with the unchanged bytes.
    pub(super) is_neg: bool,
    pub(super) is_conj: bool,
}

/// A tensor that has not been read or checked.
#[derive(Clone, PartialEq)]
pub(super) struct View {
    pub(super) source: Source,
    pub(super) sizes: Vec<i64>,
    pub(super) strides: Vec<i64>,
    pub(super) offset: i64,
}

impl View {
    /// All `len` elements of a storage of the class `class`.
    pub(super) fn storage(graph: &Graph, key: Id, class: Id, len: i64) -> io::Result<Self> {
        let (Node::Global(class) | Node::Str(class)) = graph.get(class)? else {
            return Err(invalid("a storage has no class"));
        };
        // The module is `torch`, `torch.cuda` or `torch.storage`.
        let name = class.rsplit('.').next().unwrap_or_default();
        let known = STORAGE_CLASSES.iter().chain(&OTHER_CLASSES).find(|(known, _)| *known == name);
        let &(_, dtype) = known.ok_or_else(|| invalid(format_args!("{class} is not a storage")))?;
        let source = Source { key: self::key(graph, key)?, dtype, is_neg: false, is_conj: false };
        Ok(Self { source, sizes: vec![len], strides: vec![1], offset: 0 })
    }

    /// The storage that a persistent id refers to, if it refers to one. The id is
    /// `("storage", class, key, device, length)`, and old files add the part of it that is meant.
    pub(super) fn persistent(graph: &Graph, id: Id) -> io::Result<Option<Self>> {
        let Node::Tuple(fields) = graph.get(id)? else { return Ok(None) };
        let [tag, class, key, _device, len, ref part @ ..] = fields[..] else { return Ok(None) };
        if graph.text(tag)? != Some("storage") {
            return Ok(None);
        }
        let whole = Self::storage(graph, key, class, graph.natural(len)?)?;
        match part.first().map(|&part| graph.get(part)).transpose()? {
            None | Some(Node::None) => Ok(Some(whole)),
            Some(Node::Tuple(part)) if part.len() == 3 => whole
                .part(vec![graph.natural(part[2])?], vec![1], graph.natural(part[1])?)
                .map(Some),
            Some(_) => Err(invalid("a storage has an invalid view")),
        }
    }

    /// The row of a tar file's tables that has this key.
    pub(super) fn described(
        graph: &Graph,
        rows: &HashMap<String, Self>,
        key: Id,
    ) -> io::Result<Self> {
        let key = self::key(graph, key)?;
        let row =
            rows.get(&key).ok_or_else(|| invalid(format_args!("{key:?} is not in the file")))?;
        graph.spend(row.sizes.len() + row.source.key.len() / BYTES_PER_STEP)?;
        Ok(row.clone())
    }

    /// A tensor on the storage that `self` is.
    pub(super) fn part(self, sizes: Vec<i64>, strides: Vec<i64>, offset: i64) -> io::Result<Self> {
        let offset =
            offset.checked_add(self.offset).ok_or_else(|| invalid("an offset overflows"))?;
        Ok(Self { source: self.source, sizes, strides, offset })
    }
}

/// The name of a storage, which the oldest files give as a number.
pub(super) fn key(graph: &Graph, id: Id) -> io::Result<String> {
    match graph.get(id)? {
        Node::Str(key) => Ok(key.to_string()),
        Node::Int(key) => Ok(key.to_string()),
        _ => Err(invalid("a storage's key is neither a string nor an integer")),
    }
}
