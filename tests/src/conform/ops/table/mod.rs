//! How to make each recorded call. The modules follow those of `tests/reference/ops`.

/// Entries for functions of one form, which are named after them.
macro_rules! entries {
    (|$call:ident| $($name:literal => $body:expr),+ $(,)?) => {
        &[$(($name, |$call| Ok($body.into()))),+]
    };
}

/// Entries for methods of the first argument that take the same further arguments.
macro_rules! methods {
    (|$call:ident| $args:tt: $($method:ident)+) => {
        &[$((stringify!($method), |$call| Ok($call.this().$method $args?.into()))),+]
    };
}

/// `$options` with each `keyword => setter(type)` that the call has.
macro_rules! with {
    ($call:ident, $options:expr, $($keyword:literal => $setter:ident($type:expr)),+ $(,)?) => {{
        let mut options = $options;
        $(if let Some(arg) = $call[$keyword].given() {
            options = options.$setter($type(arg));
        })+
        options
    }};
}

/// Calls a method, or its twin with the options if the call has keywords.
macro_rules! either {
    ($call:ident.$plain:ident($($arg:expr),*), $twin:ident($options:expr)) => {
        match $call.has_keywords() {
            false => $call.this().$plain($($arg),*)?,
            true => $call.this().$twin($($arg,)* $options)?,
        }
    };
}

mod create;
mod index;
mod losses;
mod models;
mod pointwise;
mod reduce;
mod views;

use aten::{Element, Tensor};

use super::call::Call;

type Function = fn(&Call) -> aten::Result<Answer>;
type Table = &'static [&'static [(&'static str, Function)]];

const TABLES: &[Table] = &[
    create::TABLE,
    views::TABLE,
    pointwise::TABLE,
    reduce::TABLE,
    index::TABLE,
    models::TABLE,
    losses::TABLE,
];

pub(super) fn find(op: &str) -> Option<Function> {
    let mut entries = TABLES.iter().copied().flatten().copied().flatten();
    entries.find(|(name, _)| *name == op).map(|(_, function)| *function)
}

/// What an op returned.
pub(super) enum Answer {
    Tensors(Vec<Tensor>),
    /// A Rust value, as a CPU tensor.
    Value(Tensor),
    Text(String),
}

impl Answer {
    fn value(value: impl Element) -> Self {
        Self::Value(Tensor::from_slice(&[value], [1]).expect("one value fits"))
    }
}

impl From<Tensor> for Answer {
    fn from(tensor: Tensor) -> Self {
        Self::Tensors(vec![tensor])
    }
}

impl From<&Tensor> for Answer {
    fn from(tensor: &Tensor) -> Self {
        tensor.clone().into()
    }
}

impl From<(Tensor, Tensor)> for Answer {
    fn from(pair: (Tensor, Tensor)) -> Self {
        Self::Tensors(<[_; 2]>::from(pair).into())
    }
}

impl From<Vec<Tensor>> for Answer {
    fn from(tensors: Vec<Tensor>) -> Self {
        Self::Tensors(tensors)
    }
}
