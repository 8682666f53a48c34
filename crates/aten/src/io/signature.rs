//! Telling what a file is from its first bytes, whatever its name.

use std::fmt;

/// The format's limit on the length of a safetensors header.
pub(super) const MAX_SAFETENSORS_HEADER: u64 = 100_000_000;

/// The kinds of file that our readers are given, on purpose or by mistake.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signature {
    Safetensors,
    Npy,
    Zip,
    Pickle,
    Tar,
    LfsPointer,
    /// A format that no reader takes, in words that complete "it is".
    Foreign(&'static str),
    Unknown,
}

impl Signature {
    /// The bytes that [`Self::of`] looks at.
    pub(super) const LEN: u64 = 262;

    pub(super) fn of(start: &[u8]) -> Self {
        const PREFIXES: [(&[u8], Signature); 14] = [
            (b"\x93NUMPY", Signature::Npy),
            (b"PK\x03\x04", Signature::Zip),
            (b"PK\x05\x06", Signature::Zip),
            // PyTorch's magic number, as the protocols before 2 spell it.
            (b"L119547037146038801333356L", Signature::Pickle),
            (b"version https://git-lfs", Signature::LfsPointer),
            (b"\x1f\x8b\x08", Signature::Foreign("compressed with gzip")),
            (b"BZh", Signature::Foreign("compressed with bzip2")),
            (b"\xfd7zXZ", Signature::Foreign("compressed with xz")),
            (b"\x28\xb5\x2f\xfd", Signature::Foreign("compressed with Zstandard")),
            (b"\x89HDF", Signature::Foreign("an HDF5 file")),
            (b"GGUF", Signature::Foreign("a GGUF file")),
            (b"<!DOCTYPE", Signature::Foreign("a web page")),
            (b"<!doctype", Signature::Foreign("a web page")),
            (b"<html", Signature::Foreign("a web page")),
        ];
        // This goes first, since the length of a header can spell any short prefix.
        if let Some((length, [b'{', ..])) = start.split_first_chunk()
            && u64::from_le_bytes(*length) <= MAX_SAFETENSORS_HEADER
        {
            return Self::Safetensors;
        }
        if let Some(&(_, known)) = PREFIXES.iter().find(|(prefix, _)| start.starts_with(prefix)) {
            return known;
        }
        match start {
            [0x80, 2..=5, ..] => Self::Pickle,
            _ if start.get(257..262) == Some(b"ustar") => Self::Tar,
            _ => Self::Unknown,
        }
    }
}

/// Completes "it is ...".
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Safetensors => "a safetensors file, which safetensors::load reads",
            Self::Npy => "a .npy file, which npy::load reads",
            Self::Zip => "a ZIP archive, such as npy::load_npz and pt::load read",
            Self::Pickle => "a pickle, such as pt::load reads",
            Self::Tar => "a tar archive",
            Self::LfsPointer => "a Git LFS pointer; fetch it with `git lfs pull`",
            Self::Foreign(what) => what,
            Self::Unknown => "of no known format, or too short to tell",
        })
    }
}
