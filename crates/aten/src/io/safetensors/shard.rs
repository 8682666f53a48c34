//! One file of a checkpoint.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{self, PathBuf};
use std::time::SystemTime;

use ::safetensors::tensor::Metadata;
use parking_lot::Mutex;

use super::{MAX_HEADER, PREFIX};
use crate::Result;
use crate::io::file::FileOp;
use crate::io::signature::Signature;

/// A file whose header has been read and checked.
#[derive(Debug)]
pub(super) struct Shard {
    pub(super) path: PathBuf,
    pub(super) header: Metadata,
    /// Where in the file the tensors' offsets count from.
    data_start: u64,
    file: Option<Mutex<File>>,
    /// How to find the file again once it is closed, and to know that it is the same.
    absolute: PathBuf,
    stamp: Stamp,
}

impl Shard {
    pub(super) fn open(job: FileOp<'_>) -> Result<Self> {
        let failed = |error| job.io_error(error);
        let (mut file, total, found) = job.open()?;
        let Some(rest) = total.checked_sub(PREFIX as u64) else {
            return Err(job.damaged(format_args!("truncated: it has only {total} bytes")));
        };
        let mut prefix = [0; PREFIX];
        file.read_exact(&mut prefix).map_err(failed)?;
        let length = u64::from_le_bytes(prefix);
        if length > rest.min(MAX_HEADER) {
            let claim = format!("it has {total} bytes, and claims a header of {length}");
            return Err(job.damaged(match found {
                Signature::Safetensors => format!("truncated: {claim}"),
                Signature::Unknown if length <= MAX_HEADER => format!("damaged: {claim}"),
                Signature::Unknown => format!("not a safetensors file: {claim}"),
                _ => format!("not a safetensors file: it is {found}"),
            }));
        }

        let mut text = vec![0; length as usize];
        file.read_exact(&mut text).map_err(failed)?;
        let header: Metadata = serde_json::from_slice(&text)
            .map_err(|error| job.damaged(format_args!("invalid header: {error}")))?;
        let (described, held) = (header.data_len() as u64, rest - length);
        if described != held {
            let fault = if held < described { "truncated or damaged" } else { "too long" };
            return Err(job.damaged(format_args!(
                "{fault}: the header describes {described} bytes of data, but the file holds {held}"
            )));
        }
        Ok(Self {
            path: job.path.into(),
            header,
            data_start: total - held,
            absolute: path::absolute(job.path).map_err(failed)?,
            stamp: Stamp::of(&file).map_err(failed)?,
            file: Some(Mutex::new(file)),
        })
    }

    /// Gives up the open file. Each read then opens it again.
    pub(super) fn close(&mut self) {
        self.file = None;
    }

    /// Fills `bytes` from a tensor's offset.
    pub(super) fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut read = |mut file: &File| {
            file.seek(SeekFrom::Start(self.data_start + offset))?;
            file.read_exact(bytes)
        };
        if let Some(file) = &self.file {
            return read(&file.lock());
        }
        let file = File::open(&self.absolute)?;
        if Stamp::of(&file)? != self.stamp {
            return Err(io::Error::other("it has changed since the checkpoint was opened"));
        }
        read(&file)
    }
}

/// What differs once a file has been written to or replaced.
#[derive(Debug, PartialEq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: u64,
}

impl Stamp {
    fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: std::os::unix::fs::MetadataExt::ino(&metadata),
        })
    }
}
