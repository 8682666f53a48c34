//! Tells a compiler's files from those of any other build, for the cache's key.
//!
//! Version numbers do not: NVRTC's has no patch level, hiprtc's is the same in many releases of
//! ROCm, and a wrapper script reports that of whatever it runs.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use sha2::{Digest, Sha256};

/// The bytes that stand for a file's contents. They have its headers and its build ID, and hashing
/// the whole of a compiler would take longer than the rest of a program's start.
const HEAD: u64 = 64 << 10;

/// The hash of what a compiler says of itself, and of each file's real path, size, time of
/// modification and first bytes. A file that cannot be read counts by its name.
pub(super) fn identify(says: &[u8], files: impl IntoIterator<Item: AsRef<Path>>) -> [u8; 32] {
    let mut identity = says.to_vec();
    for file in files {
        if append(file.as_ref(), &mut identity).is_err() {
            identity.extend(file.as_ref().as_os_str().as_bytes());
        }
    }
    Sha256::digest(identity).into()
}

fn append(path: &Path, identity: &mut Vec<u8>) -> io::Result<()> {
    let path = path.canonicalize()?;
    let about = path.metadata()?;
    let stamp = (&path, about.len(), about.mtime(), about.mtime_nsec());
    identity.extend(format!("{stamp:?}").bytes());
    File::open(path)?.take(HEAD).read_to_end(identity).map(drop)
}
