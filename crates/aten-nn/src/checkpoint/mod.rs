//! Saving all that a training run has, and going on from there.

#[cfg(feature = "distributed")]
mod pieces;
#[cfg(feature = "distributed")]
mod sharded;
mod state;
mod tree;

use std::fmt;
use std::path::Path;

use aten::pt::{self, Value};
use aten::{Device, DeviceIndex, Error, ErrorKind, Result};

pub use self::state::State;
use crate::base::{call, ensure, entry};
use crate::shard::Shard;

const FORMAT: &str = "aten-nn checkpoint";
const VERSION: i64 = 1;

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
    parts: Vec<Part<'a>>,
}

#[derive(Clone)]
struct Part<'a> {
    name: String,
    state: &'a dyn State,
    /// Whether it differs from rank to rank.
    #[cfg_attr(not(feature = "distributed"), expect(dead_code))]
    is_own: bool,
}

/// Parts, each with a value that it will take.
type Checked<'a> = Vec<(&'a dyn State, Value)>;

impl<'a> Checkpoint<'a> {
    /// No parts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a part.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, part: &'a dyn State) -> Self {
        self.parts.push(Part { name: name.into(), state: part, is_own: false });
        self
    }

    /// Adds a part that differs from rank to rank, such as a generator with a seed for each. Only
    /// [`save_sharded`](Self::save_sharded) tells it from any other.
    #[cfg(feature = "distributed")]
    #[must_use]
    pub fn with_own(mut self, name: impl Into<String>, part: &'a dyn State) -> Self {
        self.parts.push(Part { name: name.into(), state: part, is_own: true });
        self
    }

    /// Writes the file atomically: after a failure or a crash, it is as it was before.
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let save = |parts: &[Part<'_>]| {
            let entry = |part: &Part<'_>| Ok((Value::from(&part.name), part.whole_value()?));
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
        call("Checkpoint::load", || restore(self.read(path.as_ref())?))
    }

    fn read(&self, path: &Path) -> Result<Checked<'a>> {
        let (file, mut checked) = (open(path, FORMAT, VERSION)?, Vec::new());
        for (section, parts) in [("parts", &self.parts), ("generators", &generators())] {
            for part in parts {
                checked
                    .push(part.check(entry(&file, section, Some)?.get(&part.name).cloned(), path)?);
            }
        }
        Ok(checked)
    }
}

impl<'a> Part<'a> {
    fn whole_value(&self) -> Result<Value> {
        tree::map(&self.state.to_value()?, &self.name, &mut |name, value| {
            let check = |tensor| Shard::refuse(name, tensor, "use `save_sharded`");
            value.as_tensor().map_or(Ok(()), check).and(Ok(None))
        })
    }

    /// Checks what the file at `path` has for it.
    fn check(&self, saved: Option<Value>, path: &Path) -> Result<(&'a dyn State, Value)> {
        let fault = |kind, cause: &dyn fmt::Display| {
            Error::new(kind, format!("`{}` in {}: {cause}", self.name, path.display()))
        };
        let value = saved.ok_or_else(|| fault(ErrorKind::Format, &"there is no such part"))?;
        self.state.check(&value).map_err(|error| fault(error.kind(), &error.message()))?;
        Ok((self.state, value))
    }
}

/// Reads a file of one of our formats.
fn open(place: &Path, format: &str, known: i64) -> Result<Value> {
    let (file, path) = (pt::load_value(place, Device::CPU)?, place.display());
    let found =
        file.get("format").and_then(Value::as_str).filter(|found| found.starts_with("aten-nn "));
    let Some(found) = found else {
        let cause = format!("{path} is not a training checkpoint; `aten::pt::load_value` reads it");
        return Err(Error::new(ErrorKind::Format, cause));
    };
    ensure!(
        found == format,
        Format,
        "{path} is an {found}, and not an {format}: `load` takes a file, and `load_sharded` a folder"
    );
    let version = entry(&file, "version", Value::as_i64)?;
    ensure!(
        version == known,
        Format,
        "{path} has version {version}, and this release reads {known}"
    );
    Ok(file)
}

fn restore(checked: Checked<'_>) -> Result<()> {
    checked.iter().try_for_each(|(state, value)| state.restore(value))
}

/// The default generators. Those of GPUs that are not there are only numbers.
fn generators() -> Vec<Part<'static>> {
    let devices = [Device::CPU].into_iter().chain((0..=DeviceIndex::MAX).map(Device::cuda));
    let part = |device: Device| Part {
        name: device.to_string(),
        state: aten::default_generator(device),
        is_own: true,
    };
    devices.map(part).collect()
}

impl fmt::Debug for Checkpoint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Checkpoint")
            .field(&Vec::from_iter(self.parts.iter().map(|part| &part.name)))
            .finish()
    }
}
