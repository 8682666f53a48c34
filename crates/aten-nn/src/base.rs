//! What the rest of the crate shares: errors, structs of settings, reading saved values, and sorting tensors.

use aten::pt::Value;
use aten::{Error, ErrorKind, Result, Tensor};

/// Runs the body of the public function `name`, whose errors then show the line that called that.
#[track_caller]
pub(crate) fn call<T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    match body() {
        Ok(value) => Ok(value),
        Err(error) => Err(error.during(name)),
    }
}

/// `ensure!(condition, Kind, "format", ..)` returns an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err(aten::Error::new(aten::ErrorKind::$kind, format!($($message)+))),
        }
    };
}
pub(crate) use ensure;

/// Defines a struct of optional arguments, from entries `setter => field: Type = default`. The
/// setter of an `Option` also takes its value alone.
macro_rules! config {
    (@argument $type:ident) => { $type };
    (@argument $type:ident $inner:ty) => { impl Into<$type<$inner>> };
    ($(#[$doc:meta])+ $name:ident $(<$life:lifetime>)? {
        $($(#[$about:meta])+ $setter:ident => $field:ident: $type:ident $(<$inner:ty>)? = $default:expr,)+
    }) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug)]
        pub struct $name $(<$life>)? {
            $(pub(crate) $field: $type $(<$inner>)?,)+
        }

        impl $(<$life>)? $name $(<$life>)? {
            /// PyTorch's defaults.
            pub fn new() -> Self {
                Self { $($field: $default,)+ }
            }

            $(
                $(#[$about])+
                #[must_use]
                #[allow(clippy::useless_conversion, reason = "only an option is converted")]
                pub fn $setter(mut self, $field: config!(@argument $type $($inner)?)) -> Self {
                    self.$field = $field.into();
                    self
                }
            )+
        }

        impl $(<$life>)? Default for $name $(<$life>)? {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}
pub(crate) use config;

/// What a saved dict has under `key`, in the form that `read` takes.
pub(crate) fn entry<'a, T>(
    dict: &'a Value,
    key: &str,
    read: impl FnOnce(&'a Value) -> Option<T>,
) -> Result<T> {
    let cause = || format!("`{key}` is missing, or is not of the expected type");
    dict.get(key).and_then(read).ok_or_else(|| Error::new(ErrorKind::Format, cause()))
}

/// The tensors' numbers, in lists that each have one device and one dtype.
pub(crate) fn same_kind(tensors: &[Tensor]) -> Vec<Vec<usize>> {
    let kind = |index: usize| (tensors[index].device(), tensors[index].dtype());
    let mut lists = Vec::<Vec<usize>>::new();
    for index in 0..tensors.len() {
        match lists.iter_mut().find(|list| kind(list[0]) == kind(index)) {
            Some(list) => list.push(index),
            None => lists.push(vec![index]),
        }
    }
    lists
}
