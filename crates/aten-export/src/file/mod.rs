//! Reading a `.pt2` file: one model's graph, the index of its weights, and on request their elements.

mod line;
mod members;
pub(crate) mod schema;
mod weights;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use aten::{Device, Result, pt};

pub(crate) use self::line::Line;
pub(crate) use self::members::Members;
use self::schema::{Payloads, Version, Versions};
pub use self::weights::{Weight, WeightKind};
use crate::error::{bail, damaged, error, listed};

/// The newest schema that we know. Later minor versions only add to it.
const SCHEMA: Version = Version { major: 8, minor: 17 };

const MAX_JSON_BYTES: u64 = 256 << 20;

const NEWER: &str = "it is from a newer PyTorch than aten-export reads: update aten-export, or \
                     export the model with PyTorch 2.11";
const SAVE_AGAIN: &str = "export and save it again with PyTorch 2.11";

/// One model of an open file.
#[derive(Debug)]
pub(crate) struct File {
    pub(crate) path: PathBuf,
    pub(crate) models: Vec<String>,
    pub(crate) weights: Vec<Weight>,
    model: String,
    members: Mutex<Members>,
}

impl File {
    /// Reads the graph and the indices of the model of this name, or of the only one.
    pub(crate) fn open(path: &Path, model: Option<&str>) -> Result<(Self, schema::Program)> {
        let mut members = Members::open(path)?;
        let models = members.models()?;
        let model = match (model, &models[..]) {
            (None, [only]) => only,
            _ if models.iter().any(|name| name == model.unwrap_or("model")) => {
                model.unwrap_or("model")
            }
            (None, _) => bail!(InvalidArgument, "choose one of its models: {}", listed(&models)),
            (Some(name), _) => {
                bail!(InvalidArgument, "it has no model `{name}`, only {}", listed(&models))
            }
        }
        .to_owned();
        let program = program(&mut members, &format!("models/{model}.json"))?;
        if members.has(&format!("data/weights/{model}.pt")) {
            bail!(Unsupported, "its weights are pickled, as PyTorch 2.8 saved them; {SAVE_AGAIN}");
        }
        let mut index = |part: &str| {
            let name = format!("data/{part}/{model}_{part}_config.json");
            let bytes = members.bytes(&name, MAX_JSON_BYTES)?;
            serde_json::from_slice::<Payloads>(&bytes).map_err(|cause| unreadable(&name, &cause))
        };
        let indices = [index("weights")?, index("constants")?];
        let weights = weights::list(&program.graph_module, &indices, &members)?;
        let members = Mutex::new(members);
        Ok((Self { path: path.into(), models, weights, model, members }, program))
    }

    fn members(&self) -> MutexGuard<'_, Members> {
        self.members.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The arguments and the keywords that the model was traced with.
    pub(crate) fn samples(&self) -> Result<pt::Value> {
        let (mut members, name) = (self.members(), format!("data/sample_inputs/{}.pt", self.model));
        if !members.has(&name) || members.len(&name)? == 0 {
            bail!(InvalidArgument, "it has no sample inputs, so give inputs of your own");
        }
        // They are a `.pt` file, whose reader parses the pickle and never runs it.
        let mut copy = tempfile::NamedTempFile::new().map_err(members::failed)?;
        members.read(&name, |member| io::copy(member, &mut copy))?;
        pt::load_value(copy.path(), Device::CPU).map_err(|cause| {
            let (message, path) = (cause.message().to_string(), copy.path().display().to_string());
            let message = message.strip_prefix(&path).unwrap_or(&message);
            error(cause.kind(), format_args!("its sample inputs cannot be read{message}"))
        })
    }
}

fn program(members: &mut Members, name: &str) -> Result<schema::Program> {
    let bytes = members.bytes(name, MAX_JSON_BYTES)?;
    let cause = match serde_json::from_slice::<schema::Program>(&bytes) {
        Ok(program) if program.schema_version.major == SCHEMA.major => return Ok(program),
        other => other.err(),
    };
    let versions = serde_json::from_slice(&bytes).map_err(|cause| unreadable(name, &cause))?;
    let Versions { schema_version: version @ Version { major, minor }, torch_version } = versions;
    let found = format!("its schema has version {major}.{minor} (PyTorch {torch_version})");
    match cause {
        Some(cause) if major == SCHEMA.major && version <= SCHEMA => Err(unreadable(name, &cause)),
        _ if version > SCHEMA => bail!(Unsupported, "{found}, so {NEWER}"),
        _ => bail!(Unsupported, "{found}, which is too old; {SAVE_AGAIN}"),
    }
}

pub(crate) fn unreadable(name: &str, cause: &serde_json::Error) -> aten::Error {
    let cause = String::from_iter(cause.to_string().chars().take(200));
    match cause.starts_with("recursion limit") {
        true => error(
            aten::ErrorKind::Unsupported,
            format_args!("its `{name}` is nested more deeply than the limit of 128 levels"),
        ),
        false => damaged(format_args!("`{name}`: {cause}")),
    }
}
