//! The ZIP archives that `.npz` and `.pt` files are.

use std::fs::File;
use std::io::{self, BufReader, Read};

use zip::read::{ArchiveOffset, Config};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive, ZipReadOptions};

use super::file::{invalid, unsupported};
use super::signature::Signature;

/// Deflate cannot shrink anything by more than this factor.
const MAX_DEFLATE_RATIO: u64 = 1032;

/// An archive whose members' sizes can be trusted with an allocation.
#[derive(Debug)]
pub(super) struct Archive(ZipArchive<BufReader<File>>);

impl Archive {
    /// Reads the directory of a file of `len` bytes.
    pub(super) fn open(file: File, len: u64, found: Signature) -> io::Result<Self> {
        // Left to guess whether other bytes come first, the crate goes wrong on PyTorch's archives
        // whenever their first entry is as long as their ZIP64 records.
        let archive_offset =
            if found == Signature::Zip { ArchiveOffset::Known(0) } else { ArchiveOffset::Detect };
        let archive = ZipArchive::with_config(Config { archive_offset }, BufReader::new(file));
        let archive = archive.map_err(|error| match error {
            ZipError::InvalidArchive(why) => {
                invalid(format_args!("truncated or damaged: no sound ZIP directory: {why}"))
            }
            error => zip_error(error),
        })?;
        // Members that overlap could make a small file unpack to any size.
        let mut rest = len;
        for index in 0..archive.len() {
            let stored = archive.by_index_data(index).map_err(zip_error)?.compressed_size();
            rest = rest.checked_sub(stored).ok_or_else(|| {
                invalid(format_args!("its members claim more than its {len} bytes"))
            })?;
        }
        Ok(Self(archive))
    }

    pub(super) fn directory(&self) -> &ZipArchive<BufReader<File>> {
        &self.0
    }

    /// The contents of a member, and their length. [`finish`] verifies their checksum.
    pub(super) fn member(&mut self, index: usize) -> io::Result<(impl Read, u64)> {
        let entry = self.0.by_index_data(index).map_err(zip_error)?;
        let (stored, len) = (entry.compressed_size(), entry.size());
        let most = match entry.compression() {
            CompressionMethod::Stored => stored,
            CompressionMethod::Deflated => stored.saturating_mul(MAX_DEFLATE_RATIO),
            other => {
                let cause = format_args!("it is compressed with {other}, and only deflate is read");
                return Err(unsupported(cause));
            }
        };
        if len > most {
            return Err(invalid(format_args!("{stored} bytes cannot unpack to {len}")));
        }
        // PyTorch writes 0 when it is told not to compute checksums.
        let options = ZipReadOptions::new().ignore_crc32(entry.crc32() == 0);
        Ok((self.0.by_index_with_options(index, options).map_err(zip_error)?, len))
    }
}

/// Reads a member to its end, which is where its checksum is verified.
pub(super) fn finish(mut member: impl Read) -> io::Result<()> {
    io::copy(&mut member, &mut io::sink()).map(drop)
}

pub(super) fn zip_error(error: ZipError) -> io::Error {
    match error {
        ZipError::Io(error) => error,
        ZipError::UnsupportedArchive(_) => unsupported(error),
        _ => invalid(error),
    }
}
