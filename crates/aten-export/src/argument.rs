//! From a [`Value`] to the type that a parameter declares.

use aten::{
    Device, Error, ErrorKind, Layout, MemoryFormat, Operand, Result, Scalar, ScalarType, Tensor,
    TensorOptions,
};
use smallvec::{SmallVec, smallvec};

use crate::Value;

/// A type that a parameter can have.
pub(crate) trait Argument<'a>: Sized {
    /// The value as this type, or the part of it that does not fit.
    fn read(value: &'a Value) -> Result<Self, &'a Value>;
}

/// The argument for the parameter `name`. `default` takes the place of `None`.
pub(crate) fn read<'a, T: Argument<'a>>(
    value: Option<&'a Value>,
    name: &str,
    default: Option<fn() -> T>,
) -> Result<T> {
    match (value.unwrap_or(&Value::None), default) {
        (Value::None, Some(default)) => Ok(default()),
        (value, _) => T::read(value).map_err(|wrong| unfit(name, wrong)),
    }
}

#[cold]
fn unfit(name: &str, value: &Value) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("`{name}` cannot be {}", value.kind()))
}

macro_rules! arguments {
    ($($type:ty: $($pattern:pat $(if $guard:expr)? => $result:expr),+;)+) => {$(
        impl<'a> Argument<'a> for $type {
            fn read(value: &'a Value) -> Result<Self, &'a Value> {
                match value {
                    $($pattern $(if $guard)? => Ok($result),)+
                    _ => Err(value),
                }
            }
        }
    )+};
}

arguments! {
    &'a Tensor: Value::Tensor(tensor) => tensor;
    Tensor: Value::Tensor(tensor) => tensor.clone();
    Operand<'a>: Value::Tensor(tensor) => tensor.into(), Value::Scalar(number) => (*number).into();
    Scalar: Value::Scalar(number) => *number;
    bool: Value::Scalar(number) => number.cast();
    i64: Value::Scalar(number) if !number.is_floating_point() => number.cast();
    f64: Value::Scalar(number) => number.cast();
    &'a str: Value::Text(text) => text;
    ScalarType: Value::Dtype(dtype) => *dtype;
    Device: Value::Device(device) => *device;
    Layout: Value::Layout(layout) => *layout;
    MemoryFormat: Value::MemoryFormat(format) => *format;
    TensorOptions: Value::Options(options) => *options, Value::None => TensorOptions::new();
}

/// Takes anything, or nothing. It is also the type of a parameter that has no effect here.
impl<'a> Argument<'a> for &'a Value {
    fn read(value: &'a Value) -> Result<Self, &'a Value> {
        Ok(value)
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    fn read(value: &'a Value) -> Result<Self, &'a Value> {
        if let Value::None = value { Ok(None) } else { T::read(value).map(Some) }
    }
}

/// As in ATen's `int[1]`, one item may stand for a list.
impl<'a, T: Argument<'a>> Argument<'a> for Vec<T> {
    fn read(value: &'a Value) -> Result<Self, &'a Value> {
        match value {
            Value::List(items) => items.iter().map(T::read).collect(),
            item => T::read(item).map(|item| vec![item]),
        }
    }
}

/// A short list, such as sizes or dimensions, which needs no allocation.
impl<'a, T: Argument<'a>> Argument<'a> for SmallVec<[T; 6]> {
    fn read(value: &'a Value) -> Result<Self, &'a Value> {
        match value {
            Value::List(items) => items.iter().map(T::read).collect(),
            item => T::read(item).map(|item| smallvec![item]),
        }
    }
}
