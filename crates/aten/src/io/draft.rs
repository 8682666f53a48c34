//! Atomic writes: a file is written whole under another name, and only then takes its place.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::file::FileOp;
use crate::Result;

/// A finished file that is not yet in its place. It is closed, and dropping it removes it.
pub(super) struct Draft {
    path: TempPath,
    /// The file to replace, or `None` for a pipe or a device, which is written to instead.
    target: Option<PathBuf>,
}

impl FileOp<'_> {
    /// Has `write` fill a new file, and flushes it to the disk. Until [`publish`](Self::publish)
    /// takes it, the path is as it was.
    pub(super) fn draft(
        self,
        write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
    ) -> Result<Draft> {
        let failed = |error| self.io_error(error);
        let target = target(self.path).map_err(failed)?;
        let draft = match &target {
            Some(target) => {
                let folder = target.parent().unwrap_or(Path::new("."));
                // Created as any file is, rather than for its owner alone.
                let create = |path: &Path| File::create_new(path);
                let draft = tempfile::Builder::new().make_in(folder, create).map_err(failed)?;
                if let Ok(replaced) = fs::metadata(target) {
                    draft.as_file().set_permissions(replaced.permissions()).map_err(failed)?;
                }
                draft
            }
            None => tempfile::NamedTempFile::new().map_err(failed)?,
        };
        let mut out = BufWriter::new(draft.as_file());
        write(&mut out)?;
        out.flush().and_then(|()| draft.as_file().sync_all()).map_err(failed)?;
        drop(out);
        Ok(Draft { path: draft.into_temp_path(), target })
    }

    /// Gives a draft its name in one step, or sends its bytes down a pipe.
    pub(super) fn publish(self, draft: Draft) -> Result<()> {
        let published = match draft.target {
            Some(target) => draft.path.persist(target).map_err(|error| error.error),
            None => File::create(self.path)
                .and_then(|mut out| io::copy(&mut File::open(&draft.path)?, &mut out))
                .map(drop),
        };
        published.map_err(|error| self.io_error(error))
    }
}

/// The regular file that writing to `path` would change or create, behind any symbolic links.
fn target(path: &Path) -> io::Result<Option<PathBuf>> {
    match fs::metadata(path) {
        // A link in /proc can lead to an open file that has no name.
        Ok(found) if found.is_file() => Ok(fs::canonicalize(path).ok()),
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) => Ok(None),
        // The system has followed the links to their end, so they do not form a loop.
        Err(error) if error.kind() == io::ErrorKind::NotFound => match fs::read_link(path) {
            Ok(next) => target(&path.parent().unwrap_or(Path::new(".")).join(next)),
            Err(_) => Ok(Some(path.to_owned())),
        },
        Err(error) => Err(error),
    }
}
