//! Reading and writing NumPy's `.npy` files, of one array, and `.npz` archives, of several.
//!
//! ```
//! use aten::{Device, ScalarType, npy};
//!
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("grid.npy");
//! npy::save(&path, &aten::ones([2, 3], ScalarType::Double)?)?;
//! assert_eq!(npy::load(&path, Device::CPU)?.sizes(), [2, 3]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Arrays of bools and numbers are read in either byte order. One in Fortran order becomes a
//! column-major tensor, and such a tensor is written in Fortran order. No tensor can hold an array
//! of objects, strings, dates or records, and nothing is unpickled. Writes are atomic.

mod array;
mod header;
mod reader;

use std::collections::BTreeMap;
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub use self::reader::Reader;
use super::archive::zip_error;
use super::file::{FileOp, collect};
use crate::base::op::Op;
use crate::{Device, Result, Tensor};

/// The optional arguments of [`save_npz_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct SaveOptions {
    compressed: bool,
}

impl SaveOptions {
    /// No compression.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to deflate the arrays.
    #[must_use]
    #[doc(alias = "savez_compressed")]
    pub fn with_compressed(mut self, compressed: bool) -> Self {
        self.compressed = compressed;
        self
    }
}

/// Reads a `.npy` file to `device`.
#[track_caller]
pub fn load(path: impl AsRef<Path>, device: Device) -> Result<Tensor> {
    let job = FileOp { op: Op::new("npy::load"), path: path.as_ref() };
    let (mut file, len, _) = job.open()?;
    array::read(job, &mut file, len, device)
}

/// Writes a tensor, of any strides and on any device, to a `.npy` file. NumPy has no bfloat16,
/// float8 or complex32, so those are errors.
#[track_caller]
pub fn save(path: impl AsRef<Path>, tensor: &Tensor) -> Result<()> {
    let job = FileOp { op: Op::new("npy::save"), path: path.as_ref() };
    job.publish(job.draft(|out| array::write(job, tensor, out))?)
}

/// Reads the arrays of a `.npz` archive, compressed or not, to `device`.
///
/// Arrays of strings are left out. Any other array that no tensor can hold is an error, so that no
/// numbers are lost unnoticed. A [`Reader`] reads the rest of such an archive.
#[track_caller]
pub fn load_npz(path: impl AsRef<Path>, device: Device) -> Result<BTreeMap<String, Tensor>> {
    let op = Op::new("npy::load_npz");
    Reader::new(op, path.as_ref())?.tensors(op, device)
}

/// Writes named tensors to a `.npz` archive, each as [`save`] would.
#[track_caller]
#[doc(alias = "savez")]
pub fn save_npz(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
) -> Result<()> {
    save_npz_with(path, tensors, SaveOptions::new())
}

/// [`save_npz`] with optional arguments.
#[track_caller]
pub fn save_npz_with(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
    options: impl Into<SaveOptions>,
) -> Result<()> {
    let job = FileOp { op: Op::new("npy::save_npz"), path: path.as_ref() };
    write_archive(job, &collect(tensors), options.into())
}

fn write_archive(job: FileOp<'_>, tensors: &[(String, Tensor)], how: SaveOptions) -> Result<()> {
    job.check_names(tensors)?;
    let failed = |error| job.io_error(zip_error(error));
    let method =
        if how.compressed { CompressionMethod::Deflated } else { CompressionMethod::Stored };
    let options = SimpleFileOptions::default().compression_method(method).large_file(true);
    job.publish(job.draft(|out| {
        let mut archive = ZipWriter::new(out);
        for (name, tensor) in tensors {
            archive.start_file(format!("{name}.npy"), options).map_err(failed)?;
            let path = format!("{}[{name}.npy]", job.path.display());
            array::write(FileOp { path: Path::new(&path), ..job }, tensor, &mut archive)?;
        }
        archive.finish().map(drop).map_err(failed)
    })?)
}
