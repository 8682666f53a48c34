//! Telling a file's format.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use aten::npy;
use aten_export::Archive;

/// What transformers calls the weights in a model's folder, in the order that it prefers.
const IN_FOLDER: [&str; 4] = [
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Safetensors,
    Pt,
    Npy,
    Npz,
    #[value(skip)]
    Program,
}

impl Format {
    /// The format that a path's ending stands for. An index is named after its shards.
    pub(crate) fn from_name(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        match name.trim_end_matches(".index.json").rsplit_once('.')?.1 {
            "safetensors" => Some(Self::Safetensors),
            "pt" | "pth" | "bin" | "ckpt" => Some(Self::Pt),
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            "pt2" => Some(Self::Program),
            _ => None,
        }
    }

    /// The format of a file, an index or a folder, whatever its name. Where the contents do not tell,
    /// the name picks the reader whose error will say what is wrong.
    pub(super) fn detect(path: &Path) -> Result<Self> {
        let found = if path.is_dir() {
            let Some(file) = checkpoints(path).next() else {
                let names = IN_FOLDER.join(", ");
                bail!("{}: the folder has none of {names}; name a file in it", path.display());
            };
            Self::from_name(&file)
        } else if is_index(path) {
            Self::from_contents(path).or_else(|| Self::from_contents(&first_shard(path)?))
        } else {
            Self::from_contents(path)
        };
        Ok(found.or_else(|| Self::from_name(path)).unwrap_or(Self::Pt))
    }

    fn from_contents(path: &Path) -> Option<Self> {
        match start(path, 9)?[..] {
            // The length of a header, which is far less than 2³², and then the header.
            [_, _, _, _, 0, 0, 0, 0, b'{'] => Some(Self::Safetensors),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some(Self::Npy),
            [0x80, 2..=5, ..] => Some(Self::Pt),
            [b'P', b'K', ..] if Archive::recognizes(path) => Some(Self::Program),
            [b'P', b'K', ..] => {
                let is_pickle = |name: &str| name.rsplit('/').next() == Some("data.pkl");
                let has_pickle = npy::Reader::open(path).ok()?.names().any(is_pickle);
                Some(if has_pickle { Self::Pt } else { Self::Npz })
            }
            _ => None,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Safetensors => "safetensors",
            Self::Pt => "PyTorch checkpoint",
            Self::Npy => "NumPy array",
            Self::Npz => "NumPy archive",
            Self::Program => "exported program",
        })
    }
}

/// The files that a model's folder stands for.
pub(super) fn checkpoints(folder: &Path) -> impl Iterator<Item = PathBuf> {
    IN_FOLDER.iter().map(move |name| folder.join(name)).filter(|file| file.is_file())
}

pub(super) fn is_index(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
}

fn first_shard(index: &Path) -> Option<PathBuf> {
    let text = String::from_utf8(start(index, 100_000_000)?).ok()?;
    let json: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    Some(index.with_file_name(json.get("weight_map")?.as_object()?.values().next()?.as_str()?))
}

/// The first bytes of a regular file. Opening a pipe would wait for a writer.
fn start(path: &Path, len: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    path.is_file().then(|| File::open(path)?.take(len).read_to_end(&mut bytes))?.ok()?;
    Some(bytes)
}
