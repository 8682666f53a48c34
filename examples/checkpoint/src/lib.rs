//! What the example models share: finding a Hugging Face checkpoint, in a folder or on the Hub,
//! and reading its settings, tokenizer and weights. Every error is one line that names the file.

mod download;
mod weights;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use anyhow::{Context, Error, Result, ensure};
use aten::{Device, cuda};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use tokenizers;
use tokenizers::Tokenizer;

pub use crate::weights::Weights;

/// A folder of model files. One that mirrors a Hub repository fills up on demand.
#[derive(Debug)]
pub struct Checkpoint {
    folder: PathBuf,
    url: Option<String>,
}

impl Checkpoint {
    /// Takes a folder, or else a name on the Hub such as `distilbert/distilgpt2`.
    pub fn find(model: &str) -> Result<Self> {
        if Path::new(model).is_dir() {
            return Ok(Self { folder: model.into(), url: None });
        }
        let is_name = !Path::new(model).exists() && model.splitn(2, '/').all(is_plain_name);
        ensure!(is_name, "{model:?} is neither a folder nor a name like distilbert/distilgpt2");

        let cache = dirs::cache_dir().context("this user has no cache folder to download to")?;
        let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        Ok(Self {
            folder: cache.join("aten-models").join(model.replace('/', "--")),
            url: Some(format!("{}/{model}/resolve/main", hub.trim_end_matches('/'))),
        })
    }

    /// The settings in `config.json`, which must be those of a `model_type` model.
    pub fn config<T: DeserializeOwned>(&self, model_type: &str) -> Result<T> {
        self.config_of(&[model_type])
    }

    /// The settings in `config.json`, which must be those of one of these `model_types`.
    pub fn config_of<T: DeserializeOwned>(&self, model_types: &[&str]) -> Result<T> {
        read(&self.file(&["config.json"])?, |text| {
            // The architecture goes first: another one's settings need not parse as ours.
            let settings: Value = serde_json::from_str(text)?;
            let found = &settings["model_type"];
            ensure!(
                model_types.iter().any(|model_type| found == model_type),
                "expected the model_type \"{}\", found {found}",
                model_types.join("\" or \"")
            );
            Ok(serde_json::from_str(text)?)
        })
    }

    /// What the JSON file `name` holds, if there is such a file.
    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let parse = |path: PathBuf| read(&path, |text| Ok(serde_json::from_str(text)?));
        self.optional_file(&[name])?.map(parse).transpose()
    }

    /// The tokenizer in `tokenizer.json`, without the padding and truncation of its training.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        read(&self.file(&["tokenizer.json"])?, |text| {
            let mut tokenizer: Tokenizer = serde_json::from_str(text)?;
            tokenizer.with_padding(None).with_truncation(None).map_err(Error::from_boxed)?;
            Ok(tokenizer)
        })
    }

    /// The path of the first of these files that exists, downloaded if need be.
    fn file(&self, names: &[&str]) -> Result<PathBuf> {
        let place = self.url.clone().unwrap_or_else(|| self.folder.display().to_string());
        self.optional_file(names)?.with_context(|| format!("{place} has no {}", names.join(" or ")))
    }

    fn optional_file(&self, names: &[&str]) -> Result<Option<PathBuf>> {
        if let Some(path) = names.iter().map(|name| self.folder.join(name)).find(|p| p.exists()) {
            return Ok(Some(path));
        }
        let Some(place) = &self.url else { return Ok(None) };
        for name in names {
            let url = format!("{place}/{name}");
            let found = download::download(&url, &self.folder, name);
            if found.with_context(|| format!("cannot download {url}"))? {
                return Ok(Some(self.folder.join(name)));
            }
        }
        Ok(None)
    }
}

/// Makes `device` the current one while the guard lives, if it is a GPU.
pub fn use_device(device: Device) -> Result<Option<cuda::DeviceGuard>> {
    if device.is_cpu() {
        return Ok(None);
    }
    cuda::check_available()?;
    Ok(device.index().map(cuda::DeviceGuard::new).transpose()?)
}

/// Whether a word is safe as one part of a path and of a URL.
fn is_plain_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    // Windows editors put a byte order mark first.
    let result = || parse(fs::read_to_string(path)?.trim_start_matches('\u{feff}'));
    result().with_context(|| path.display().to_string())
}

/// Prints a program's error as one line. A reader that closed the pipe early is no error.
pub fn report(result: Result<()>) -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match result {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
