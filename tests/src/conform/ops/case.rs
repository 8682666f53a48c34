//! A recorded case. `tests/reference/ops/case.py` describes the fields.

use std::fmt;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::conform::recorded::{Expected, Input};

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

impl Case {
    pub(super) fn is_in_place(&self) -> bool {
        self.op.ends_with('_')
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
