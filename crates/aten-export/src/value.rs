//! [`Value`], an argument or a result of any op.

use aten::{Device, Layout, MemoryFormat, Scalar, ScalarType, Tensor, TensorOptions};

/// An argument or a result of an op. Several results are a list.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[doc(alias = "IValue")]
pub enum Value {
    /// Python's `None`. As an argument it asks for the default.
    #[default]
    None,
    /// A bool or a number.
    Scalar(Scalar),
    /// A string.
    Text(String),
    /// A dtype.
    Dtype(ScalarType),
    /// A device.
    Device(Device),
    /// A layout.
    Layout(Layout),
    /// A memory format.
    MemoryFormat(MemoryFormat),
    /// The keywords of a factory, taken together.
    Options(TensorOptions),
    /// A tensor.
    Tensor(Tensor),
    /// A list or a tuple.
    List(Vec<Value>),
}

impl Value {
    /// The tensor, if this is one.
    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// The values that are not lists, in order.
    pub fn flatten(self) -> Vec<Value> {
        match self {
            Self::List(items) => items.into_iter().flat_map(Self::flatten).collect(),
            value => vec![value],
        }
    }

    /// What kind of value this is, for a message.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::None => "None",
            Self::Scalar(_) => "a number",
            Self::Text(_) => "a string",
            Self::Dtype(_) => "a dtype",
            Self::Device(_) => "a device",
            Self::Layout(_) => "a layout",
            Self::MemoryFormat(_) => "a memory format",
            Self::Options(_) => "a factory's options",
            Self::Tensor(_) => "a tensor",
            Self::List(_) => "a list",
        }
    }
}

macro_rules! from {
    ($($variant:ident: $($type:ty),+;)+) => {$($(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)+};
}

from! {
    Scalar: Scalar, bool, i32, i64, f64;
    Text: &str, String;
    Dtype: ScalarType;
    Device: Device;
    Layout: Layout;
    MemoryFormat: MemoryFormat;
    Tensor: Tensor;
}

impl From<&Tensor> for Value {
    fn from(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, T::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(T::into).collect())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

macro_rules! tuple {
    ($($item:ident: $Item:ident),*) => {
        impl<$($Item: Into<Value>),*> From<($($Item,)*)> for Value {
            fn from(($($item,)*): ($($Item,)*)) -> Self {
                Self::List(vec![$($item.into()),*])
            }
        }
    };
}

tuple!();
tuple!(a: A, b: B);
tuple!(a: A, b: B, c: C);
tuple!(a: A, b: B, c: C, d: D);
tuple!(a: A, b: B, c: C, d: D, e: E);
