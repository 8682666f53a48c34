//! Reading an archive of arrays.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::array;
use crate::ErrorKind::{InvalidArgument, Unsupported};
use crate::base::op::Op;
use crate::io::archive::{self, Archive, zip_error};
use crate::io::file::FileOp;
use crate::io::signature::Signature;
use crate::{Device, Error, Result, Tensor};

/// An open `.npz` archive whose arrays are read one at a time, so that one which no tensor can
/// hold does not stand in the way of the others.
///
/// ```
/// use aten::{Device, ScalarType, npy};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("data.npz");
/// npy::save_npz(&path, [("x", aten::ones([4], ScalarType::Float)?)])?;
/// let archive = npy::Reader::open(&path)?;
/// assert!(archive.names().eq(["x"]));
/// assert_eq!(archive.read("x", Device::CPU)?.sizes(), [4]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[doc(alias = "NpzFile")]
pub struct Reader {
    path: PathBuf,
    archive: Mutex<Archive>,
    /// Each array's place in the archive, and its name there.
    members: BTreeMap<String, (usize, String)>,
}

impl Reader {
    /// Opens an archive and reads its list of members.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Op::new("npy::open"), path.as_ref())
    }

    /// The names of all the arrays, readable or not, in alphabetical order.
    #[doc(alias = "files")]
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.members.keys().map(String::as_str)
    }

    /// Reads one array to `device`. The error's kind is `Unsupported` if no tensor can hold it.
    #[track_caller]
    pub fn read(&self, name: &str, device: Device) -> Result<Tensor> {
        self.tensor(Op::new("npy::read"), name, device)
    }

    pub(super) fn new(op: Op, path: &Path) -> Result<Self> {
        let job = FileOp { op, path };
        let (file, len, found) = job.open()?;
        // An archive is found from its end, so unknown bytes may come before it.
        let archive = Archive::open(file, len, found).map_err(|error| match found {
            Signature::Zip => job.io_error(error),
            _ => job.damaged(format_args!("not a .npz archive: it is {found}")),
        })?;
        let mut members = BTreeMap::new();
        for (index, member) in archive.directory().file_names().enumerate() {
            let member = member.map_err(|error| job.io_error(zip_error(error)))?;
            let name = member.strip_suffix(".npy").unwrap_or(&member);
            let is_folder = member.ends_with(['/', '\\']);
            if !is_folder && members.insert(name.to_owned(), (index, member.to_string())).is_some()
            {
                return Err(job.damaged(format_args!("two arrays are named {name:?}")));
            }
        }
        Ok(Self { path: path.to_owned(), archive: Mutex::new(archive), members })
    }

    /// Every array but those of strings.
    pub(super) fn tensors(&self, op: Op, device: Device) -> Result<BTreeMap<String, Tensor>> {
        let mut tensors = BTreeMap::new();
        for name in self.names() {
            let is_text = || self.member(op, name, |job, member, _| array::is_text(job, member));
            match self.tensor(op, name, device) {
                Ok(tensor) => _ = tensors.insert(name.to_owned(), tensor),
                Err(error) if error.kind() != Unsupported => return Err(error),
                Err(_) if is_text().unwrap_or(false) => {}
                Err(error) => {
                    let cause = format!("{error}; npy::Reader reads the other arrays");
                    return Err(Error::new(Unsupported, cause));
                }
            }
        }
        Ok(tensors)
    }

    fn tensor(&self, op: Op, name: &str, device: Device) -> Result<Tensor> {
        self.member(op, name, |job, member, len| {
            let tensor = array::read(job, member, len, device)?;
            archive::finish(member).map_err(|error| job.io_error(error))?;
            Ok(tensor)
        })
    }

    /// Gives `read` the contents of a member and their length.
    fn member<T>(
        &self,
        op: Op,
        name: &str,
        read: impl FnOnce(FileOp<'_>, &mut dyn Read, u64) -> Result<T>,
    ) -> Result<T> {
        let Some((index, member)) = self.members.get(name) else {
            let job = FileOp { op, path: &self.path };
            return Err(job.error(InvalidArgument, format_args!("no array is named {name:?}")));
        };
        let path = format!("{}[{member}]", self.path.display());
        let job = FileOp { op, path: Path::new(&path) };
        let mut archive = self.archive.lock();
        let (mut contents, len) = archive.member(*index).map_err(|error| job.io_error(error))?;
        read(job, &mut contents, len)
    }
}
