//! Folders of compiled kernels.
//!
//! Note [Trusting a cache]
//!
//! An entry is one file, named by the hash of all that decides its contents. It is written under
//! another name and renamed, so readers and racing writers see all of it or none, with no lock that
//! a killed process could keep. It begins with a hash of its key and contents, so a file that is cut
//! short, damaged or misnamed is a miss. Hashes do not stop someone who can write the file, and its
//! code will run in our process: so the folder and the open file must belong to this user or to
//! root, and be writable by nobody else.

use std::{
    env,
    fs::{self, DirBuilder, File, Metadata, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use super::{Object, Source, Target, key::Key, object::Output};
use crate::error::{Result, error};

/// A folder of compiled kernels that can be shipped with a program.
///
/// [`Source::compile`] looks first in the folders that `HIP_RT_KERNEL_PATH` lists, and needs no
/// compiler for what it finds there. An entry that an earlier release of hip-rt made is used only
/// where there is no compiler to make it again.
///
/// ```
/// use hip_rt::compile::{Cache, Source, Target};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let folder = folder.path().join("kernels");
/// let source = Source::new("nothing.hip", r#"extern "C" __global__ void nothing() {}"#);
/// let cache = Cache::new(folder);
/// cache.insert(&source, &Target::EMULATED)?;
/// assert!(cache.get(&source, &Target::EMULATED)?.is_some());
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// The first [`insert`](Self::insert) makes the folder, if need be.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// Where the entries are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Compiles the source as [`Source::compile`] does, and stores the object here.
    ///
    /// # Errors
    ///
    /// Those of compiling, or `OperatingSystem` if the object cannot be stored.
    pub fn insert(&self, source: &Source, target: &Target) -> Result<Object> {
        let object = source.compile(target)?;
        self.write(&Key::new(source, target), object.output())?;
        Ok(object)
    }

    /// The object that was stored for this source and target. For an AMD target with features,
    /// such as `gfx942:sramecc+:xnack-`, one that was stored without some of them will do.
    ///
    /// # Errors
    ///
    /// `OperatingSystem` if the entry is unreadable or damaged, or other users could have written it.
    pub fn get(&self, source: &Source, target: &Target) -> Result<Option<Object>> {
        let mut keys = Key::current(source, target).chain(Key::released(source, target));
        let output = keys.find_map(|key| self.read(&key).transpose()).transpose()?;
        Ok(output.map(|output| Object::new(target, output)))
    }

    pub(super) fn shipped() -> Vec<Self> {
        let list = env::var_os("HIP_RT_KERNEL_PATH").unwrap_or_default();
        env::split_paths(&list)
            .filter(|folder| !folder.as_os_str().is_empty())
            .map(Self::new)
            .collect()
    }

    pub(super) fn of_user() -> Option<Self> {
        let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = || folder("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        folder("HIP_RT_CACHE_DIR").or_else(|| Some(caches()?.join("hip-rt"))).map(Self::new)
    }

    /// Where the user's cache is, or why kernels are compiled again in every run.
    pub(crate) fn describe_users() -> Result<String> {
        let cache = Self::of_user()
            .ok_or_else(|| error!(OperatingSystem, "there is no home: set HIP_RT_CACHE_DIR"))?;
        cache.store(|_| Ok(()))?;
        Ok(cache.folder.display().to_string())
    }

    pub(super) fn read(&self, key: &Key) -> Result<Option<Output>> {
        let path = self.folder.join(key.file_name());
        let read = || {
            let mut file = File::open(&path)?;
            check_private("its folder", &fs::metadata(&self.folder)?)?;
            check_private("it", &file.metadata()?)?;
            let mut entry = Vec::new();
            file.read_to_end(&mut entry)?;
            decode(key, &entry).ok_or_else(|| io::Error::other("it is damaged"))
        };
        match read() {
            Ok(output) => Ok(Some(output)),
            Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(why) => Err(error!(OperatingSystem, "{} was not loaded: {why}", path.display())),
        }
    }

    pub(super) fn write(&self, key: &Key, output: &Output) -> Result<()> {
        self.store(|mut file| {
            file.write_all(&encode(key, output))?;
            file.persist(self.folder.join(key.file_name()))?;
            Ok(())
        })
    }

    /// Gives `finish` a new file in the folder, which is removed unless it is persisted.
    fn store(&self, finish: impl FnOnce(NamedTempFile) -> io::Result<()>) -> Result<()> {
        let write = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o755).create(&self.folder)?;
            check_private("it", &fs::metadata(&self.folder)?)?;
            let mut options = tempfile::Builder::new();
            finish(options.permissions(Permissions::from_mode(0o644)).tempfile_in(&self.folder)?)
        };
        write().map_err(|why| {
            error!(OperatingSystem, "cannot store a kernel in {}: {why}", self.folder.display())
        })
    }
}

fn check_private(what: &str, file: &Metadata) -> io::Result<()> {
    // SAFETY: the call has no conditions.
    let user = unsafe { libc::geteuid() };
    if ![0, user].contains(&file.uid()) {
        Err(io::Error::other(format!(
            "{what} belongs to another user (chown it to this one or root)"
        )))
    } else if file.mode() & 0o022 != 0 {
        Err(io::Error::other(format!("{what} can be written by other users (chmod go-w it)")))
    } else {
        Ok(())
    }
}

/// An entry is a checksum, a line of JSON with the log and the lowered names, and the code.
fn encode(key: &Key, output: &Output) -> Vec<u8> {
    let line = serde_json::json!([output.log, output.lowered]).to_string() + "\n";
    let contents = [line.as_bytes(), &output.bytes].concat();
    [&key.checksum(&contents)[..], &contents].concat()
}

fn decode(key: &Key, entry: &[u8]) -> Option<Output> {
    let (checksum, contents) = entry.split_first_chunk()?;
    if *checksum != key.checksum(contents) {
        return None;
    }
    let (line, bytes) = contents.split_at(contents.iter().position(|&byte| byte == b'\n')? + 1);
    let (log, lowered) = serde_json::from_slice(line).ok()?;
    Some(Output { bytes: bytes.to_vec(), log, lowered })
}
