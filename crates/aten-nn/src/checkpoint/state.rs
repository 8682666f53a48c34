//! [`State`], what a part of a training run can do to be saved.

use std::cell::Cell;
use std::collections::BTreeMap;

use aten::pt::Value;
use aten::{Error, ErrorKind, Generator, Result, Tensor};

use crate::base::call;
use crate::module::Loading;
use crate::{LoadOptions, Module};

/// A part of a training run that can be saved and restored: a module, an optimiser, a scheduler, a scaler, a
/// data loader, a generator, a number in a `Cell`, or a type of your own.
///
/// The values of modules, optimisers and scalers are PyTorch's `state_dict`s, so [`aten::pt`] carries them to
/// and from PyTorch.
pub trait State {
    /// The state as it is now. Its tensors may share their elements with the part.
    #[track_caller]
    #[doc(alias = "state_dict")]
    fn to_value(&self) -> Result<Value>;

    /// Fails if [`restore`](Self::restore) would refuse the value, and changes nothing.
    #[track_caller]
    fn check(&self, value: &Value) -> Result<()>;

    /// Takes on a saved state. Tensors are written in place, so a captured graph goes on working.
    #[track_caller]
    #[doc(alias = "load_state_dict")]
    fn restore(&self, value: &Value) -> Result<()>;

    /// [`to_value`](Self::to_value), with every tensor that a later value may have.
    #[doc(hidden)]
    fn outline(&self) -> Result<Value> {
        self.to_value()
    }
}

impl<M: Module> State for M {
    fn to_value(&self) -> Result<Value> {
        Ok(Value::dict(self.state_dict()))
    }

    fn check(&self, value: &Value) -> Result<()> {
        call("load_state_dict", || {
            Loading::of_tensors(self, &tensors(value)?, LoadOptions::new()).map(drop)
        })
    }

    fn restore(&self, value: &Value) -> Result<()> {
        call("load_state_dict", || self.load_state_dict(tensors(value)?))
    }
}

fn tensors(dict: &Value) -> Result<BTreeMap<String, Tensor>> {
    let named = |(name, value): &(Value, Value)| {
        Some((name.as_str()?.to_owned(), value.as_tensor()?.clone()))
    };
    expected(
        "a dict of tensors",
        dict.entries().and_then(|entries| entries.iter().map(named).collect()),
    )
}

#[track_caller]
fn expected<T>(what: &str, found: Option<T>) -> Result<T> {
    found.ok_or(Error::new(ErrorKind::Format, format!("the saved value is not {what}")))
}

/// The value is PyTorch's `get_state()`.
impl State for Generator {
    fn to_value(&self) -> Result<Value> {
        let bytes = self.state()?;
        Tensor::from_slice(&bytes, [bytes.len() as i64]).map(Value::from)
    }

    fn check(&self, value: &Value) -> Result<()> {
        Generator::new(self.device()?).restore(value)
    }

    fn restore(&self, value: &Value) -> Result<()> {
        Ok(self.set_state(&expected("a generator's state", value.as_tensor())?.to_vec()?)?)
    }
}

macro_rules! numbers {
    ($($type:ty => $read:ident),+) => {$(
        impl State for Cell<$type> {
            fn to_value(&self) -> Result<Value> {
                Ok(self.get().into())
            }

            fn check(&self, value: &Value) -> Result<()> {
                self.clone().restore(value)
            }

            fn restore(&self, value: &Value) -> Result<()> {
                expected(concat!("of type ", stringify!($type)), value.$read()).map(|number| self.set(number))
            }
        }
    )+};
}

numbers!(u64 => as_u64, i64 => as_i64, f64 => as_f64);
