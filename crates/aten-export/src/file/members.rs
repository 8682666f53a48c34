//! The ZIP archive that a `.pt2` file is, and what else such a file may turn out to be.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use aten::{Error, ErrorKind, Result};
use zip::read::{ArchiveOffset, Config};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive, ZipReadOptions};

use crate::error::{bail, damaged, error};

/// Deflate cannot shrink anything by more than this factor.
const MAX_DEFLATE_RATIO: u64 = 1032;

const SAVE: &str =
    "save the model with `torch.export.save(torch.export.export(model, inputs), path)`";

/// An archive whose members' lengths can be trusted with an allocation.
#[derive(Debug)]
pub(crate) struct Members {
    zip: ZipArchive<BufReader<File>>,
    indices: BTreeMap<String, usize>,
    /// The folder of the members. It has the name that the file was saved under, or whichever another
    /// tool gave it.
    root: String,
}

impl Members {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // Asked first, since opening a pipe waits for a writer.
        if !fs::metadata(path).map_err(failed)?.is_file() {
            bail!(Io, "it is a folder, a pipe or a device, not a file");
        }
        let (mut file, mut start) = (File::open(path).map_err(failed)?, Vec::new());
        (&file).take(32).read_to_end(&mut start).and_then(|_| file.rewind()).map_err(failed)?;
        check_start(&start)?;
        let mut rest = file.metadata().map_err(failed)?.len();
        let config = Config { archive_offset: ArchiveOffset::Known(0) };
        let zip = match ZipArchive::with_config(config, BufReader::new(file)) {
            Ok(zip) => zip,
            Err(ZipError::Io(cause)) if cause.raw_os_error().is_some() => {
                return Err(failed(cause));
            }
            Err(_) => bail!(
                Format,
                "it is truncated, or damaged at its end, where a ZIP archive has its directory; \
                 download or export it again"
            ),
        };
        // Members that overlap could make a small file unpack to any size.
        for index in 0..zip.len() {
            let stored = zip.by_index_data(index).map_err(zip_failed)?.compressed_size();
            let left = rest.checked_sub(stored);
            rest = left.ok_or_else(|| damaged("its members claim more bytes than it has"))?;
        }
        let names =
            zip.file_names_raw().map(|name| String::from_utf8_lossy(name).replace('\\', "/"));
        let indices = BTreeMap::from_iter(names.zip(0..));
        let mut members = Self { zip, indices, root: String::new() };
        members.root = members.folder_of("archive_format").unwrap_or_default().to_owned();
        Ok(members)
    }

    /// The outermost folder that has a member of this name.
    fn folder_of(&self, name: &str) -> Option<&str> {
        let folders = self.indices.keys().filter_map(|path| path.strip_suffix(name));
        folders.filter(|folder| folder.is_empty() || folder.ends_with('/')).min_by_key(|f| f.len())
    }

    fn is_compiled(&self) -> bool {
        self.indices.keys().any(|name| name.contains("data/aotinductor/"))
    }

    fn is_of_first_layout(&self) -> bool {
        self.folder_of("serialized_exported_program.json").is_some()
    }

    /// Whether it is a `.pt2` file of any kind or age.
    pub(crate) fn is_pt2(&self) -> bool {
        self.has("archive_format") || self.is_compiled() || self.is_of_first_layout()
    }

    /// The names of the exported programs, of which there is at least one.
    pub(super) fn models(&mut self) -> Result<Vec<String>> {
        let folder = format!("{}models/", self.root);
        let names = self.indices.keys().filter_map(|path| path.strip_prefix(&folder));
        let names = names.filter_map(|name| name.strip_suffix(".json"));
        let models = Vec::from_iter(names.filter(|name| !name.starts_with("._")).map(String::from));
        if models.is_empty() && self.is_compiled() {
            bail!(Unsupported, "it is an AOTInductor package, which holds compiled code; {SAVE}");
        } else if self.is_of_first_layout() {
            bail!(
                Unsupported,
                "it is in the layout of PyTorch 2.7 or older; {}",
                super::SAVE_AGAIN
            );
        } else if !self.has("archive_format") {
            if self.folder_of("constants.pkl").is_some() {
                bail!(Unsupported, "it is a TorchScript archive, not an exported program; {SAVE}");
            } else if self.folder_of("data.pkl").is_some() {
                bail!(
                    Format,
                    "it is a checkpoint of `torch.save`, with weights and no graph; {SAVE}"
                );
            }
            bail!(
                Format,
                "it is a ZIP archive with no `archive_format`, so not a .pt2 file; {SAVE}"
            );
        }
        match self.word("archive_format")?.as_str() {
            "pt2" => {}
            other => return Err(damaged(format_args!("its format is {other:?}, not \"pt2\""))),
        }
        match self.word("archive_version")?.as_str() {
            "" | "0" => {}
            other => bail!(Unsupported, "its archive has version {other}; {}", super::NEWER),
        }
        if !matches!(self.word("byteorder")?.as_str(), "" | "little") {
            bail!(Unsupported, "it is not little-endian; save it again on a machine that is");
        }
        if models.is_empty() {
            bail!(Format, "it holds no exported program; {SAVE}");
        }
        Ok(models)
    }

    /// The text of a short member, which is empty if there is none.
    fn word(&mut self, name: &str) -> Result<String> {
        let bytes = if self.has(name) { self.bytes(name, 256)? } else { Vec::new() };
        Ok(String::from_utf8_lossy(bytes.trim_ascii()).into_owned())
    }

    fn index(&self, name: &str) -> Result<usize> {
        let index = self.indices.get(&format!("{}{name}", self.root));
        index.copied().ok_or_else(|| damaged(format_args!("it has no member `{name}`")))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.index(name).is_ok()
    }

    /// The length of a member's contents, which the file is long enough to back.
    pub(super) fn len(&self, name: &str) -> Result<u64> {
        let entry = self.zip.by_index_data(self.index(name)?).map_err(zip_failed)?;
        let (stored, len) = (entry.compressed_size(), entry.size());
        let most = match entry.compression() {
            CompressionMethod::Stored => stored,
            CompressionMethod::Deflated => stored.saturating_mul(MAX_DEFLATE_RATIO),
            other => bail!(Unsupported, "it is compressed with {other}; zip it again with deflate"),
        };
        if len > most {
            return Err(damaged(format_args!(
                "the {stored} bytes of `{name}` cannot unpack to {len}"
            )));
        }
        Ok(len)
    }

    /// Lends the contents of a member to `take`, and then verifies their checksum.
    pub(super) fn read<T>(
        &mut self,
        name: &str,
        take: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T> {
        let (index, len) = (self.index(name)?, self.len(name)?);
        // PyTorch writes 0 when it is told not to compute checksums.
        let is_unchecked = self.zip.by_index_data(index).map_err(zip_failed)?.crc32() == 0;
        let options = ZipReadOptions::new().ignore_crc32(is_unchecked);
        let mut member = self.zip.by_index_with_options(index, options).map_err(zip_failed)?;
        let taken = take(&mut member.by_ref().take(len));
        let taken = taken.and_then(|taken| match member.read(&mut [0])? {
            0 => Ok(taken),
            _ => Err(io::Error::other("it is longer than the directory says")),
        });
        taken.map_err(|cause| match cause.raw_os_error() {
            Some(_) => failed(cause),
            None => damaged(format_args!("`{name}` cannot be unpacked: {cause}")),
        })
    }

    /// The contents of a member that may have `most` bytes.
    pub(super) fn bytes(&mut self, name: &str, most: u64) -> Result<Vec<u8>> {
        let len = self.len(name)?;
        if len > most {
            bail!(Unsupported, "its `{name}` has {len} bytes, and the limit is {most}");
        }
        let mut bytes = Vec::new();
        self.read(name, |member| member.read_to_end(&mut bytes))?;
        Ok(bytes)
    }
}

/// Says what a file is that does not start as a ZIP archive does.
fn check_start(start: &[u8]) -> Result<()> {
    let what = match start {
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => "a safetensors file, with weights and no graph",
        [b'P', b'K', ..] => return Ok(()),
        [] | [b'P'] => bail!(Format, "it is empty or truncated; download or export it again"),
        _ if start.starts_with(b"version https://git-lfs") => {
            bail!(Format, "it is a Git LFS pointer; fetch it with `git lfs pull`")
        }
        [0x1f, 0x8b, ..] => bail!(Format, "it is compressed with gzip; unpack it first"),
        [b'<', ..] => bail!(Format, "it is a web page; check the address, and download it again"),
        [0x80, 2..=5, ..] => "a pickle, not an exported program",
        [b'G', b'G', b'U', b'F', ..] => "a GGUF file, not an exported program",
        _ => "damaged at its start, or is not a ZIP archive and so not a .pt2 file",
    };
    bail!(Format, "it is {what}; {SAVE}")
}

pub(super) fn failed(cause: io::Error) -> Error {
    error(ErrorKind::Io, cause)
}

fn zip_failed(cause: ZipError) -> Error {
    match cause {
        ZipError::Io(cause) if cause.raw_os_error().is_some() => failed(cause),
        ZipError::UnsupportedArchive(_) => error(ErrorKind::Unsupported, cause),
        _ => damaged(cause),
    }
}
