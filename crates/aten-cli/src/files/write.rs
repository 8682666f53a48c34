//! Writing a file of any format. The libraries' writers are atomic, so an error leaves none half written.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use aten::{Tensor, npy, pt, safetensors};

use super::format::{self, Format};

/// A file that will be written. Making one finds the usual mistakes before any work is done.
pub(crate) struct Destination<'a> {
    path: &'a Path,
    pub(crate) format: Format,
    pub(crate) metadata: BTreeMap<String, String>,
    shard_size: Option<u64>,
}

impl<'a> Destination<'a> {
    /// `others` are the rest of the command's files, none of which this may replace.
    pub(crate) fn new(path: &'a Path, format: Format, others: &[&Path]) -> Result<Self> {
        let shown = path.display();
        ensure!(
            format != Format::Program,
            "{shown}: only PyTorch writes exported programs; use .safetensors, .pt, .npz or .npy"
        );
        ensure!(
            !path.is_dir(),
            "{shown} is a folder; name a file in it, such as model.safetensors"
        );
        if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
            ensure!(
                folder.is_dir(),
                "cannot write {shown}: there is no folder {}",
                folder.display()
            );
        }
        for other in others {
            let mut files = format::checkpoints(other).chain([other.to_path_buf()]);
            ensure!(
                !files.any(|file| is_same_file(path, &file)),
                "writing {shown} would replace {}, which this command also uses",
                other.display()
            );
        }
        Ok(Self { path, format, metadata: BTreeMap::new(), shard_size: None })
    }

    pub(crate) fn set_shard_size(&mut self, bytes: u64) -> Result<()> {
        ensure!(
            self.format == Format::Safetensors && format::is_index(self.path),
            "--max-shard-size needs an output that is named like model.safetensors.index.json"
        );
        self.shard_size = Some(bytes);
        Ok(())
    }

    /// Writes a tensor with no name, or under the name that it has if the format needs one.
    pub(crate) fn write_bare(&self, only: &(String, Tensor)) -> Result<()> {
        if self.format == Format::Pt && !format::is_index(self.path) {
            return Ok(pt::save_value(self.path, &pt::Value::from(&only.1))?);
        }
        self.write(std::slice::from_ref(only))
    }

    pub(crate) fn write(&self, tensors: &[(String, Tensor)]) -> Result<()> {
        let named = tensors.iter().map(|(name, tensor)| (name, tensor));
        match (self.format, tensors) {
            (Format::Pt, _) => pt::save(self.path, named)?,
            (Format::Npz, _) => npy::save_npz(self.path, named)?,
            (Format::Npy, [(_, tensor)]) => npy::save(self.path, tensor)?,
            (Format::Npy, _) => bail!(
                "{}: a .npy file holds one tensor, and there are {}; write a .npz archive",
                self.path.display(),
                tensors.len()
            ),
            (Format::Safetensors, _) => {
                let mut options = safetensors::SaveOptions::new();
                for (key, value) in &self.metadata {
                    options = options.with_metadata(key, value);
                }
                if let Some(bytes) = self.shard_size {
                    options = options.with_max_shard_size(bytes);
                }
                safetensors::save_with(self.path, named, options)?;
            }
            (Format::Program, _) => unreachable!("`new` refuses it"),
        }
        Ok(())
    }
}

/// Whether two paths lead to one file, through any links. The file need not exist yet.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    let future = |file: &Path| -> Option<PathBuf> {
        Some(path::absolute(file).ok()?.parent()?.canonicalize().ok()?.join(file.file_name()?))
    };
    match (fs::metadata(a), fs::metadata(b)) {
        (Ok(a), Ok(b)) => (a.dev(), a.ino()) == (b.dev(), b.ino()),
        (Err(_), Err(_)) => future(a).is_some_and(|a| Some(a) == future(b)),
        _ => false,
    }
}
