//! What the file formats share: errors that name the file, and raw elements.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use super::signature::Signature;
use crate::base::op::Op;
use crate::base::shape::{self, Dims};
use crate::{Device, Error, ErrorKind, MAX_RANK, Result, ScalarType, Tensor, cpu};

// Elements move between files and memory as they are, and the formats are little-endian.
const _: () = assert!(cfg!(target_endian = "little"));

/// An op at work on one file.
#[derive(Clone, Copy)]
pub(super) struct FileOp<'a> {
    pub(super) op: Op,
    pub(super) path: &'a Path,
}

impl FileOp<'_> {
    #[cold]
    pub(super) fn error(self, kind: ErrorKind, cause: impl Display) -> Error {
        self.op.error(kind, format_args!("{}: {cause}", self.path.display()))
    }

    /// Tells a damaged file from one that the system could not read or write.
    #[cold]
    pub(super) fn io_error(self, error: io::Error) -> Error {
        match error.kind() {
            _ if error.raw_os_error().is_some() => self.error(ErrorKind::Io, error),
            io::ErrorKind::Unsupported => self.error(ErrorKind::Unsupported, error),
            io::ErrorKind::UnexpectedEof => self.damaged(format_args!("truncated: {error}")),
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => self.damaged(error),
            _ => self.error(ErrorKind::Io, error),
        }
    }

    #[cold]
    pub(super) fn damaged(self, cause: impl Display) -> Error {
        self.error(ErrorKind::Format, cause)
    }

    /// Opens the file at its start, and returns its length and what it seems to be.
    pub(super) fn open(self) -> Result<(File, u64, Signature)> {
        let open = || {
            // Asked first, since opening a pipe waits for a writer.
            if !fs::metadata(self.path)?.is_file() {
                return Err(io::Error::other("it is a folder, a pipe or a device, not a file"));
            }
            let (mut file, mut start) = (File::open(self.path)?, Vec::new());
            (&file).take(Signature::LEN).read_to_end(&mut start)?;
            file.rewind()?;
            Ok((file.metadata()?.len(), file, Signature::of(&start)))
        };
        match open().map_err(|error| self.io_error(error))? {
            (.., found @ Signature::LfsPointer) => Err(self.damaged(format_args!("it is {found}"))),
            (len, file, found) => Ok((file, len, found)),
        }
    }

    /// The sizes that a file gives for `what`, if a tensor can have them.
    pub(super) fn sizes(self, what: impl Display, sizes: &[usize]) -> Result<Dims> {
        if sizes.len() > MAX_RANK {
            let cause = format_args!("{what} has rank {}; the most is {MAX_RANK}", sizes.len());
            return Err(self.error(ErrorKind::Unsupported, cause));
        }
        let dims: Dims = sizes.iter().map(|&size| size.try_into().unwrap_or(-1)).collect();
        match shape::checked_numel(self.op, &dims) {
            Ok(_) => Ok(dims),
            Err(_) => Err(self.damaged(format_args!("the sizes of {what} overflow: {sizes:?}"))),
        }
    }

    /// A contiguous CPU tensor whose bytes come from `fill`.
    pub(super) fn read_elements(
        self,
        sizes: &[i64],
        dtype: ScalarType,
        fill: impl FnOnce(&mut [u8]) -> io::Result<()>,
    ) -> Result<Tensor> {
        // A file may hold any byte as a bool. See Note [Valid bools].
        let stored = if dtype == ScalarType::Bool { ScalarType::Byte } else { dtype };
        let host = self.op.empty(sizes, stored, Device::CPU)?;
        cpu::borrow(self.op, [&host], [None; 0], |[host], []| fill(host.bytes()))?
            .map_err(|error| self.io_error(error))?;
        self.op.cast(&host, dtype).map(Tensor::from_outside)
    }

    /// What has been read, on the device that the user asked for.
    pub(super) fn send(self, host: &Tensor, device: Device) -> Result<Tensor> {
        self.op.composite(|| host.to(device))
    }

    /// Writes the elements of any tensor in row-major order.
    pub(super) fn write_elements(self, tensor: &Tensor, out: &mut dyn Write) -> Result<()> {
        let host = self.op.on_host(tensor.array())?;
        cpu::borrow(self.op, [], [&host], |[], [host]| out.write_all(host.bytes()))?
            .map_err(|error| self.io_error(error))
    }

    /// Refuses a name that is given twice.
    pub(super) fn check_names(self, tensors: &[(String, Tensor)]) -> Result<()> {
        let mut seen = std::collections::BTreeSet::new();
        match tensors.iter().find(|(name, _)| !seen.insert(name)) {
            Some((name, _)) => Err(self
                .error(ErrorKind::InvalidArgument, format_args!("two tensors are named {name:?}"))),
            None => Ok(()),
        }
    }
}

/// The error for a file that contradicts its format or itself.
#[cfg(any(feature = "npy", feature = "pt"))]
pub(super) fn invalid(cause: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

/// The error for a file that may well be sound, but that we cannot read.
#[cfg(any(feature = "npy", feature = "pt"))]
pub(super) fn unsupported(cause: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, cause.to_string())
}

pub(super) fn byte_len(tensor: &Tensor) -> u64 {
    (tensor.numel() as u64).saturating_mul(tensor.element_size() as u64)
}

/// Takes named tensors out of whatever collection the user has.
pub(super) fn collect(
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
) -> Vec<(String, Tensor)> {
    tensors.into_iter().map(|(name, t)| (name.as_ref().to_owned(), t.as_ref().clone())).collect()
}
