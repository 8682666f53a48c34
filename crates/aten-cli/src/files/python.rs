//! Sorting the object in a PyTorch checkpoint into tensors and other values.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use aten::pt::{self, Value};
use aten::{Device, ErrorKind, Scalar, Tensor};

use super::{BARE, Other};

/// What a checkpoint holds, with the names that `pt::load` would give.
#[derive(Default)]
pub(super) struct Checkpoint {
    pub(super) tensors: BTreeMap<String, Tensor>,
    pub(super) others: BTreeMap<String, Other>,
    /// Whether the saved object is one tensor.
    pub(super) is_bare: bool,
    pub(super) has_unreadable: bool,
    arrays: Vec<(String, Tensor)>,
    /// Whether the file has objects, odd keys or clashing names, whose rules `pt::load` knows.
    is_intricate: bool,
}

impl Checkpoint {
    pub(super) fn load(path: &Path) -> Result<Self> {
        let mut found = Self::walk(path)?;
        // Only `pt::load` can tell whether an opaque value is a tensor, by refusing the file.
        if found.is_intricate || found.others.values().any(|other| !other.is_whole) {
            found.tensors.clear();
            match pt::load(path, Device::CPU) {
                Err(error) if error.kind() == ErrorKind::Unsupported && !found.is_intricate => {
                    found = Self { has_unreadable: true, ..Self::walk(path)? };
                }
                tensors => found.tensors = tensors?,
            }
        }
        for (name, array) in found.arrays.drain(..) {
            let is_new = !found.tensors.contains_key(&name);
            ensure!(is_new, "{}: two arrays are named {name:?}", path.display());
            found.tensors.insert(name, array);
        }
        Ok(found)
    }

    fn walk(path: &Path) -> Result<Self> {
        let root = pt::load_value(path, Device::CPU)?;
        let mut found = Self { is_bare: root.as_tensor().is_some(), ..Self::default() };
        found.visit(found.is_bare.then_some(BARE), &root);
        Ok(found)
    }

    /// The saved object itself has no name. A `Value` has a limited depth, so this can recurse.
    fn visit(&mut self, name: Option<&str>, value: &Value) {
        let own = || name.unwrap_or("(the saved object)").to_owned();
        let inner = |part: String| name.map(|name| format!("{name}.{part}")).unwrap_or(part);
        if let Some(text) = literal(value) {
            self.others.insert(own(), Other { text, is_whole: true });
            return;
        }
        self.is_intricate |= matches!(value, Value::Object { .. });
        match value {
            Value::Tensor(tensor) => {
                self.is_intricate |= self.tensors.insert(own(), tensor.clone()).is_some();
            }
            Value::Array(array) => self.arrays.push((own(), array.clone())),
            Value::Tuple(items) | Value::List(items) | Value::Set(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit(Some(&inner(index.to_string())), item);
                }
            }
            Value::Object { class, .. } if value.get("_parameters").is_some() => {
                let text = format!("a module of the class {class}, apart from its state dict");
                self.others.insert(own(), Other { text, is_whole: false });
            }
            Value::Dict(entries) | Value::Object { fields: entries, .. } => {
                for (index, (key, item)) in entries.iter().enumerate() {
                    self.is_intricate |= !matches!(key, Value::Str(_) | Value::Int(_));
                    let part = key.as_str().map(str::to_owned).or_else(|| literal(key));
                    self.visit(Some(&inner(part.unwrap_or(format!("{index}.1")))), item);
                }
            }
            other => {
                let text = if let Value::Opaque(what) = other { what } else { "an unknown value" };
                self.others.insert(own(), Other { text: text.into(), is_whole: false });
            }
        }
    }
}

/// A number, a string or a sequence of those, much as Python prints it.
fn literal(value: &Value) -> Option<String> {
    let each = |items: &[Value]| items.iter().map(literal).collect::<Option<Vec<_>>>();
    Some(match value {
        Value::None => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Int(number) => number.to_string(),
        Value::BigInt(bytes) => match value.as_u64() {
            Some(number) => number.to_string(),
            None => format!("int.from_bytes({bytes:?}, 'little', signed=True)"),
        },
        Value::Float(number) => format!("{number:?}"),
        Value::Complex(number) => Scalar::Complex(*number).to_string(),
        Value::Str(text) => format!("{text:?}"),
        Value::Bytes(bytes) => format!("b\"{}\"", bytes.escape_ascii()),
        Value::Dtype(dtype) => format!("torch.{dtype}"),
        Value::Tuple(items) => format!("({})", each(items)?.join(", ")),
        Value::List(items) => format!("[{}]", each(items)?.join(", ")),
        Value::Set(items) => {
            // Python saves equal sets in different orders.
            let mut items = each(items)?;
            items.sort();
            format!("{{{}}}", items.join(", "))
        }
        _ => return None,
    })
}
