//! Writing PyTorch's ZIP layout.

use std::io::Write;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::Value;
use super::pickler::{self, Refusal};
use crate::io::archive::zip_error;
use crate::io::draft::Draft;
use crate::io::file::{FileOp, byte_len};
use crate::{ErrorKind, Result};

/// With `mmap=True`, PyTorch uses the members in place, so they are aligned and not compressed.
const ALIGNMENT: u16 = 64;

pub(super) fn draft(job: FileOp<'_>, value: &Value) -> Result<Draft> {
    let (pickle, storages) = pickler::pickle(value).map_err(|Refusal { place, cause }| {
        job.error(ErrorKind::InvalidArgument, format_args!("cannot save value{place}: {cause}"))
    })?;
    let failed = |error| job.io_error(zip_error(error));
    job.draft(|out| {
        let mut archive = ZipWriter::new(out);
        let start = |archive: &mut ZipWriter<_>, name: &str, len: u64| {
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Stored)
                .with_alignment(ALIGNMENT)
                .large_file(len >= u32::MAX.into());
            archive.start_file(format!("archive/{name}"), options).map_err(failed)
        };
        let records = [("data.pkl", &pickle[..]), ("byteorder", b"little"), ("version", b"3\n")];
        for (name, bytes) in records {
            start(&mut archive, name, bytes.len() as u64)?;
            archive.write_all(bytes).map_err(|error| job.io_error(error))?;
        }
        for (key, tensor) in storages.into_iter().enumerate() {
            start(&mut archive, &format!("data/{key}"), byte_len(tensor))?;
            job.write_elements(tensor, &mut archive)?;
        }
        archive.finish().map(drop).map_err(failed)
    })
}
