//! A recorded case. `tests/reference/ops/case.py` describes the fields.

use std::fmt;

use aten::ScalarType;
use indexmap::IndexMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Deserialize)]
pub(super) struct Case {
    pub(super) op: String,
    pub(super) args: Vec<Value>,
    #[serde(default)]
    pub(super) kwargs: IndexMap<String, Value>,
    #[serde(default)]
    pub(super) out: Vec<Expected>,
    #[serde(default)]
    pub(super) grads: Vec<Option<Expected>>,
    #[serde(default)]
    pub(super) second: Vec<Option<Expected>>,
    pub(super) text: Option<String>,
    pub(super) error: Option<String>,
    #[serde(default)]
    pub(super) cpu_only: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Value {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Name(String),
    List(Vec<Value>),
    NonFinite { float: String },
    Slice { slice: [Option<i64>; 3] },
    Tensor(Input),
}

#[derive(Deserialize)]
pub(super) struct Input {
    #[serde(deserialize_with = "dtype")]
    pub(super) dtype: ScalarType,
    pub(super) sizes: Vec<i64>,
    pub(super) strides: Vec<i64>,
    pub(super) offset: i64,
    data: Hex,
    #[serde(default)]
    pub(super) host: bool,
    #[serde(default)]
    pub(super) constant: bool,
}

#[derive(Deserialize)]
pub(super) struct Expected {
    #[serde(deserialize_with = "dtype")]
    pub(super) dtype: ScalarType,
    pub(super) sizes: Vec<i64>,
    pub(super) strides: Vec<i64>,
    pub(super) offset: Option<i64>,
    pub(super) step: Option<usize>,
    pub(super) sha256: Option<Hex>,
    pub(super) data: Hex,
    pub(super) precise: Option<Hex>,
}

pub(super) struct Hex(pub(super) Vec<u8>);

impl Case {
    pub(super) fn is_in_place(&self) -> bool {
        self.op.ends_with('_')
    }
}

impl Input {
    /// The bytes of the whole storage. A long one picks its elements from `data` by a hash.
    pub(super) fn storage(&self) -> Vec<u8> {
        let last: i64 = self.sizes.iter().zip(&self.strides).map(|(n, step)| (n - 1) * step).sum();
        let len = (self.offset + if self.sizes.contains(&0) { 0 } else { last + 1 }) as usize;
        let pool: Vec<_> = self.data.0.chunks(self.dtype.element_size()).collect();
        if len <= pool.len() {
            return self.data.0.clone();
        }
        let pick = |i: usize| pool[((i * 2_654_435_761 % (1 << 31)).pow(2) >> 24) % pool.len()];
        (0..len).map(pick).collect::<Vec<_>>().concat()
    }
}

fn dtype<'de, D: Deserializer<'de>>(from: D) -> Result<ScalarType, D::Error> {
    String::deserialize(from)?.parse().map_err(D::Error::custom)
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
        let bytes: Option<_> = (0..text.len()).step_by(2).map(byte).collect();
        bytes.map(Self).ok_or_else(|| D::Error::custom("expected pairs of hexadecimal digits"))
    }
}

/// The call, much as Python would spell it.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = self.kwargs.iter().map(|(name, value)| format!("{name}={value}"));
        let args: Vec<_> = self.args.iter().map(Value::to_string).chain(named).collect();
        write!(f, "{}({})", self.op, args.join(", "))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Name(text) | Self::NonFinite { float: text } => f.write_str(text),
            Self::List(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Slice { slice } => f.write_str(
                &slice.map(|at| at.map_or(String::new(), |at| at.to_string())).join(":"),
            ),
            Self::Tensor(Input { dtype, sizes, strides, offset, host, .. }) => {
                let place = if *host { " on the CPU" } else { "" };
                write!(f, "{dtype}{sizes:?} by {strides:?} from {offset}{place}")
            }
        }
    }
}
