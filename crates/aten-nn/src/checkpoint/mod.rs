//! Saving all that a training run has, and going on from there.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use aten::pt::{self, Value};
use aten::{Device, DeviceIndex, Error, ErrorKind, Generator, Result, Tensor};

use crate::base::{call, ensure, entry};
use crate::module::Loading;
use crate::{LoadOptions, Module};

const FORMAT: &str = "aten-nn checkpoint";
const VERSION: i64 = 1;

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

/// The named parts of a training run, which are saved to one file together with the default generators. A
/// run that loads it goes on as if it had never stopped.
///
/// ```
/// use aten_nn::optim::{Adam, Optimizer};
/// use aten_nn::schedule::{Schedule, Scheduler};
/// use aten_nn::{Checkpoint, Linear, Module};
///
/// # let folder = tempfile::tempdir()?;
/// let (path, model) = (folder.path().join("run.pt"), Linear::new(2, 2)?);
/// let optimizer = Optimizer::new(model.parameters(), Adam::new(0.1))?;
/// let scheduler = Scheduler::new(&optimizer, Schedule::cosine(10, 0.0))?;
/// let run = Checkpoint::new().with("model", &model).with("optimizer", &optimizer).with("schedule", &scheduler);
/// if path.exists() {
///     run.load(&path)?;
/// }
/// while scheduler.steps() < 10 {
///     optimizer.step()?;
///     scheduler.step()?;
///     run.save(&path)?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The file is one that `torch.load` opens. It holds a dict with `format`, `version`, which is 1, `generators`,
/// which has each default generator's state under its device, and `parts`, which has each part under its name.
#[derive(Default)]
pub struct Checkpoint<'a> {
    parts: Vec<(String, &'a dyn State)>,
}

impl<'a> Checkpoint<'a> {
    /// No parts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a part.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, part: &'a dyn State) -> Self {
        self.parts.push((name.into(), part));
        self
    }

    /// Writes the file atomically: after a failure or a crash, it is as it was before.
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let save = |parts: &[(String, &dyn State)]| {
            let entry = |(name, part): &(String, &dyn State)| Ok((name.into(), part.to_value()?));
            parts.iter().map(entry).collect::<Result<_>>().map(Value::Dict)
        };
        call("Checkpoint::save", || {
            let (generators, parts) = (save(&generators())?, save(&self.parts)?);
            let entries = [
                ("format", FORMAT.into()),
                ("version", VERSION.into()),
                ("generators", generators),
                ("parts", parts),
            ];
            pt::save_value(path, &Value::dict(entries))
        })
    }

    /// Restores every part, and the default generators. It checks them all first, so a file of another run
    /// changes nothing. The file may have further parts.
    #[track_caller]
    pub fn load(&self, path: impl AsRef<Path>) -> Result<()> {
        let (place, path) = (path.as_ref(), path.as_ref().display());
        call("Checkpoint::load", || {
            let file = pt::load_value(place, Device::CPU)?;
            let is_ours = file.get("format").and_then(Value::as_str) == Some(FORMAT);
            ensure!(
                is_ours,
                Format,
                "{path} is not a training checkpoint; `aten::pt::load_value` reads it"
            );
            let version = entry(&file, "version", Value::as_i64)?;
            ensure!(
                version == VERSION,
                Format,
                "{path} has version {version}, and this release reads {VERSION}"
            );

            let (generators, mut checked) = (generators(), Vec::new());
            for (section, parts) in [("parts", &self.parts), ("generators", &generators)] {
                for (name, part) in parts {
                    let fault = |kind, cause: &dyn fmt::Display| {
                        Error::new(kind, format!("`{name}` in {path}: {cause}"))
                    };
                    let value = entry(&file, section, Some)?.get(name);
                    let value =
                        value.ok_or_else(|| fault(ErrorKind::Format, &"there is no such part"))?;
                    part.check(value).map_err(|error| fault(error.kind(), &error.message()))?;
                    checked.push((part, value));
                }
            }
            checked.into_iter().try_for_each(|(part, value)| part.restore(value))
        })
    }
}

/// The default generators. Those of GPUs that are not there are only numbers.
fn generators() -> Vec<(String, &'static dyn State)> {
    let devices = [Device::CPU].into_iter().chain((0..=DeviceIndex::MAX).map(Device::cuda));
    devices
        .map(|device| (device.to_string(), aten::default_generator(device) as &dyn State))
        .collect()
}

impl fmt::Debug for Checkpoint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Checkpoint")
            .field(&Vec::from_iter(self.parts.iter().map(|part| &part.0)))
            .finish()
    }
}
