//! Writing a value as a pickle, with only the opcodes and calls that
//! `torch.load(weights_only=True)` allows.

use std::collections::{HashMap, HashSet};

use super::Value;
use super::pickle::opcode::*;
use super::value::MAX_DEPTH;
use super::view::STORAGE_CLASSES;
use crate::base::shape;
use crate::io::file::byte_len;
use crate::{Device, ScalarType, Tensor};

/// The pickle of a value, and the tensors whose elements are its storages `0`, `1` and so on.
pub(super) fn pickle(value: &Value) -> Result<(Vec<u8>, Vec<&Tensor>), Refusal> {
    let mut pickler = Pickler { out: vec![PROTO, 2], storages: Vec::new(), keys: HashMap::new() };
    pickler.value(value, 0)?;
    pickler.out.push(STOP);
    Ok((pickler.out, pickler.storages))
}

/// Why a value cannot be saved.
pub(super) struct Refusal {
    /// The way to it, such as `["state"][0]`.
    pub(super) place: String,
    pub(super) cause: String,
}

impl Refusal {
    fn new(cause: impl Into<String>) -> Self {
        Self { place: String::new(), cause: cause.into() }
    }

    fn within(self, key: &Value) -> Self {
        let key = match key {
            Value::Str(text) => format!("{text:?}"),
            Value::Int(number) => number.to_string(),
            other => format!("{other:?}"),
        };
        Self { place: format!("[{key}]{}", self.place), ..self }
    }
}

/// What makes two tensors the same view of the same memory.
type Identity<'a> = (Device, usize, ScalarType, &'a [i64], &'a [i64]);

struct Pickler<'a> {
    out: Vec<u8>,
    storages: Vec<&'a Tensor>,
    keys: HashMap<Identity<'a>, usize>,
}

impl<'a> Pickler<'a> {
    fn value(&mut self, value: &'a Value, depth: usize) -> Result<(), Refusal> {
        if depth > MAX_DEPTH {
            return Err(Refusal::new(format!("it is nested more than {MAX_DEPTH} deep")));
        }
        match value {
            Value::None => self.out.push(NONE),
            Value::Bool(value) => self.out.push(if *value { NEWTRUE } else { NEWFALSE }),
            Value::Int(value) => self.int(*value),
            Value::BigInt(bytes) => {
                let too_long = |_| Refusal::new("an integer has more than 255 bytes");
                self.out.extend([LONG1, bytes.len().try_into().map_err(too_long)?]);
                self.out.extend(bytes);
            }
            Value::Float(value) => self.float(*value),
            Value::Complex(value) => {
                self.open_call("builtins", "complex");
                self.float(value.re);
                self.float(value.im);
                self.close_call();
            }
            Value::Str(text) => self.text(text)?,
            Value::Bytes(bytes) => {
                self.open_call("_codecs", "encode");
                self.text(&String::from_iter(bytes.iter().map(|&byte| char::from(byte))))?;
                self.text("latin1")?;
                self.close_call();
            }
            Value::Tuple(items) => self.items(&[MARK], items, TUPLE, depth)?,
            Value::List(items) => self.items(&[EMPTY_LIST, MARK], items, APPENDS, depth)?,
            Value::Set(items) => {
                self.open_call("builtins", "set");
                self.items(&[EMPTY_LIST, MARK], items, APPENDS, depth)?;
                self.close_call();
                check_keys(items)?;
            }
            Value::Dict(entries) => {
                self.out.extend([EMPTY_DICT, MARK]);
                for (key, value) in entries {
                    self.value(key, depth + 1)?;
                    self.value(value, depth + 1).map_err(|refusal| refusal.within(key))?;
                }
                self.out.push(SETITEMS);
                check_keys(entries.iter().map(|(key, _)| key))?;
            }
            Value::Tensor(tensor) | Value::Array(tensor) => self.tensor(tensor)?,
            Value::Dtype(dtype) => self.global("torch", dtype.name()),
            Value::Object { class: what, .. } | Value::Opaque(what) => {
                return Err(Refusal::new(format!("it is not plain data, but {what}")));
            }
        }
        Ok(())
    }

    fn items(
        &mut self,
        open: &[u8],
        items: &'a [Value],
        close: u8,
        depth: usize,
    ) -> Result<(), Refusal> {
        self.out.extend(open);
        for (index, item) in items.iter().enumerate() {
            self.value(item, depth + 1).map_err(|refusal| refusal.within(&index.into()))?;
        }
        self.out.push(close);
        Ok(())
    }

    /// A tensor is stored contiguous, and once however often it appears.
    fn tensor(&mut self, tensor: &'a Tensor) -> Result<(), Refusal> {
        let (dtype, sizes, next) = (tensor.dtype(), tensor.sizes(), self.storages.len());
        let identity = (tensor.device(), tensor.data_ptr().addr(), dtype, sizes, tensor.strides());
        let key = *self.keys.entry(identity).or_insert(next);
        if key == next {
            self.storages.push(tensor);
        }
        let class = STORAGE_CLASSES.iter().find(|(_, known)| *known == dtype);

        let rebuild = if class.is_some() { "_rebuild_tensor_v2" } else { "_rebuild_tensor_v3" };
        self.open_call("torch._utils", rebuild);
        self.out.push(MARK);
        self.text("storage")?;
        match class {
            Some((class, _)) => self.global("torch", class),
            None => self.global("torch.storage", "UntypedStorage"),
        }
        self.text(&key.to_string())?;
        self.text("cpu")?;
        self.int(if class.is_some() { tensor.numel() } else { byte_len(tensor) as i64 });
        self.out.extend([TUPLE, BINPERSID]);

        self.int(0);
        for dims in [sizes, &shape::contiguous_strides(sizes)] {
            self.out.push(MARK);
            dims.iter().for_each(|&dim| self.int(dim));
            self.out.push(TUPLE);
        }
        // It requires no gradient, and has no hooks.
        self.out.push(NEWFALSE);
        self.open_call("collections", "OrderedDict");
        self.close_call();
        if class.is_none() {
            self.global("torch", dtype.name());
        }
        self.close_call();
        Ok(())
    }

    fn int(&mut self, value: i64) {
        let (opcode, len): (&[u8], _) = match value {
            0..0x100 => (&[BININT1], 1),
            -0x8000_0000..0x8000_0000 => (&[BININT], 4),
            _ => (&[LONG1, 8], 8),
        };
        self.out.extend(opcode.iter().chain(&value.to_le_bytes()[..len]));
    }

    fn float(&mut self, value: f64) {
        self.out.push(BINFLOAT);
        self.out.extend(value.to_be_bytes());
    }

    fn text(&mut self, text: &str) -> Result<(), Refusal> {
        let len = u32::try_from(text.len()).map_err(|_| Refusal::new("it takes 4 GiB or more"))?;
        self.out.push(BINUNICODE);
        self.out.extend(len.to_le_bytes().iter().chain(text.as_bytes()));
        Ok(())
    }

    fn global(&mut self, module: &str, name: &str) {
        self.out.push(GLOBAL);
        self.out.extend(format!("{module}\n{name}\n").bytes());
    }

    fn open_call(&mut self, module: &str, name: &str) {
        self.global(module, name);
        self.out.push(MARK);
    }

    fn close_call(&mut self) {
        self.out.extend([TUPLE, REDUCE]);
    }
}

/// Refuses keys that Python cannot hash, and keys that it takes for equal and so keeps one of.
fn check_keys<'a>(keys: impl IntoIterator<Item = &'a Value>) -> Result<(), Refusal> {
    let mut seen = HashSet::new();
    for key in keys {
        match hashed(key) {
            None => return Err(Refusal::new("a list, set or dict cannot be a key").within(key)),
            Some(text) if seen.contains(&text) => {
                return Err(Refusal::new("this key is given twice").within(key));
            }
            Some(text) => seen.insert(text),
        };
    }
    Ok(())
}

/// A text that is the same for keys that are equal in Python, such as `1`, `1.0` and `True`.
fn hashed(key: &Value) -> Option<String> {
    Some(match key {
        Value::List(_) | Value::Set(_) | Value::Dict(_) => return None,
        Value::Tuple(items) => {
            format!("({})", items.iter().map(hashed).collect::<Option<Vec<_>>>()?.join(","))
        }
        Value::Bool(value) => u8::from(*value).to_string(),
        Value::Float(value) if value.fract() == 0.0 => format!("{:.0}", value + 0.0),
        Value::Complex(value) if value.im == 0.0 => hashed(&Value::Float(value.re))?,
        // Each tensor is an object of its own, and is hashed by its address.
        Value::Tensor(_) | Value::Array(_) => format!("{key:p}"),
        _ => key.as_i128().map_or_else(|| format!("{key:?}"), |value| value.to_string()),
    })
}
