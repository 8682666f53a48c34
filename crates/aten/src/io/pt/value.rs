//! [`Value`], the Python values that a checkpoint holds.

use crate::{Complex, ScalarType, Tensor};

/// The deepest that values are nested, since dropping, cloning and printing one all recurse.
pub(super) const MAX_DEPTH: usize = 128;

/// A Python value, as [`load_value`](super::load_value) reads it and
/// [`save_value`](super::save_value) writes it.
///
/// ```
/// use aten::pt::Value;
///
/// let group = Value::dict([("lr", Value::from(0.1)), ("params", Value::list([0, 1]))]);
/// let state = Value::dict([(0, Value::dict([("step", 7)]))]);
/// assert_eq!(group.get("lr").and_then(Value::as_f64), Some(0.1));
/// assert_eq!(state.get(0).and_then(|s| s.get("step")).and_then(Value::as_i64), Some(7));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// `None`.
    None,
    /// A `bool`, or NumPy's.
    Bool(bool),
    /// An `int`, or one of NumPy's.
    Int(i64),
    /// An `int` that `i64` cannot hold, such as a seed, in little-endian two's complement.
    BigInt(Vec<u8>),
    /// A `float`, or one of NumPy's.
    Float(f64),
    /// A `complex`, or one of NumPy's.
    Complex(Complex<f64>),
    /// A `str`.
    Str(String),
    /// A `bytes` or a `bytearray`.
    Bytes(Vec<u8>),
    /// A `tuple` or a `torch.Size`.
    Tuple(Vec<Value>),
    /// A `list`, a `deque` or a subclass of either.
    List(Vec<Value>),
    /// A `set` or a `frozenset`.
    Set(Vec<Value>),
    /// A `dict` or any subclass, such as `OrderedDict`: its keys and values, in their order.
    Dict(Vec<(Value, Value)>),
    /// A tensor or a parameter.
    Tensor(Tensor),
    /// A NumPy array of bools or numbers. It is saved as a tensor, since
    /// `torch.load(weights_only=True)` refuses NumPy's types.
    Array(Tensor),
    /// A `torch.dtype`.
    Dtype(ScalarType),
    /// An instance of any other class, such as a dataclass or a module. It cannot be saved.
    #[non_exhaustive]
    Object {
        /// The class, or the function that would make the object, as `module.name`.
        class: String,
        /// Its arguments, keyed by position, and then its attributes, keyed by name.
        fields: Vec<(Value, Value)>,
    },
    /// The name of a class or a function, or a description of what no other variant can stand for:
    /// a sparse tensor, say, or a reference to a value that encloses it. It cannot be saved.
    Opaque(String),
}

impl Value {
    /// A dict of these keys and values.
    pub fn dict(entries: impl IntoIterator<Item = (impl Into<Self>, impl Into<Self>)>) -> Self {
        Self::Dict(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    /// A list of these items.
    pub fn list(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// The value that a dict or an object has for a string or an integer, or the item that a list
    /// or a tuple has at an index. A dict is searched from its start, so to visit many of its
    /// values, go through [`entries`](Self::entries).
    pub fn get(&self, key: impl Into<Self>) -> Option<&Self> {
        let key = key.into();
        if let Self::Tuple(items) | Self::List(items) = self {
            return items.get(usize::try_from(key.as_i64()?).ok()?);
        }
        let is_key = |other: &Self| match (&key, other) {
            (Self::Str(key), Self::Str(other)) => key == other,
            _ => key.as_i128().is_some_and(|key| other.as_i128() == Some(key)),
        };
        self.entries()?.iter().find(|(other, _)| is_key(other)).map(|(_, value)| value)
    }

    /// The items of a tuple, a list or a set.
    pub fn items(&self) -> Option<&[Self]> {
        match self {
            Self::Tuple(items) | Self::List(items) | Self::Set(items) => Some(items),
            _ => None,
        }
    }

    /// The keys and values of a dict, or the fields of an object.
    pub fn entries(&self) -> Option<&[(Self, Self)]> {
        match self {
            Self::Dict(entries) | Self::Object { fields: entries, .. } => Some(entries),
            _ => None,
        }
    }

    /// The value of a bool.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = *self { Some(value) } else { None }
    }

    /// The value of an integer that `i64` can hold.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_i128()?.try_into().ok()
    }

    /// The value of an integer that `u64` can hold, such as a seed.
    pub fn as_u64(&self) -> Option<u64> {
        self.as_i128()?.try_into().ok()
    }

    /// The value of a float, or of an integer, as Python code often has `0` for `0.0`.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Float(value) => Some(value),
            _ => self.as_i128().map(|value| value as f64),
        }
    }

    /// The text of a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// A tensor, or the elements of a NumPy array.
    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) | Self::Array(tensor) = self { Some(tensor) } else { None }
    }

    pub(super) fn as_i128(&self) -> Option<i128> {
        match self {
            Self::Int(value) => Some((*value).into()),
            Self::BigInt(bytes) if bytes.len() <= size_of::<i128>() => {
                let sign = bytes.last().map_or(0, |&last| i128::from(last as i8 >> 7));
                Some(bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i128::from(byte)))
            }
            _ => None,
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions!(
    bool => Bool, i32 => Int, u32 => Int, i64 => Int, f32 => Float, f64 => Float,
    &str => Str, &String => Str, String => Str, Tensor => Tensor, ScalarType => Dtype
);

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        let big = |_| Self::BigInt([&value.to_le_bytes()[..], &[0]].concat());
        value.try_into().map_or_else(big, Self::Int)
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        (value as u64).into()
    }
}

impl From<&Tensor> for Value {
    fn from(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}
