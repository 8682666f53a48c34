//! Gives any bytes to the `.pt2` loader, which must neither panic, hang nor fill the memory.
//!
//! An input that does not start as an archive does is three documents, each on a line: the indices of the
//! weights and of the constants, and the graph. Inside an archive they could not change their lengths.

#![no_main]

mod checksums;

use std::fs;
use std::io::{Cursor, Write};
use std::sync::LazyLock;

use aten::{Device, ScalarType};
use aten_export::{Archive, Program};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use self::checksums::without_checksums;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

const DOCUMENTS: [&str; 3] = [
    "data/weights/model_weights_config.json",
    "data/constants/model_constants_config.json",
    "models/model.json",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let path = FOLDER.path().join("input.pt2");
    let bytes = if input.starts_with(b"PK") { without_checksums(input) } else { archive_of(input) };
    fs::write(&path, bytes).unwrap();
    let archive = match Archive::open(&path) {
        Ok(archive) => archive,
        Err(error) => return assert!(error.to_string().contains("input.pt2"), "{error}"),
    };
    _ = (archive.ops(), archive.unknown_ops());
    for weight in archive.weights().iter().take(8) {
        _ = archive.read(weight.name(), Device::CPU);
    }
    // A sound program may loop for ever or ask for any amount of memory, so none is called.
    match Program::load_with(&path, Device::CPU, ScalarType::BFloat16) {
        Ok(program) => _ = program.sample_inputs(),
        Err(error) => assert!(error.to_string().contains("input.pt2"), "{error}"),
    }
});

/// An archive with these documents and a few storages for them to refer to.
fn archive_of(documents: &[u8]) -> Vec<u8> {
    static STORAGES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        add(&mut archive, "archive_format", b"pt2");
        for key in 0..8 {
            add(&mut archive, &format!("data/weights/weight_{key}"), &[1; 256]);
            add(&mut archive, &format!("data/constants/tensor_{key}"), &[1; 256]);
        }
        archive.finish().unwrap().into_inner()
    });
    let mut archive = ZipWriter::new_append(Cursor::new(STORAGES.clone())).unwrap();
    for (name, document) in DOCUMENTS.into_iter().zip(documents.splitn(3, |&byte| byte == b'\n')) {
        add(&mut archive, name, document);
    }
    archive.finish().unwrap().into_inner()
}

fn add(archive: &mut ZipWriter<Cursor<Vec<u8>>>, name: &str, bytes: &[u8]) {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    archive.start_file(name, options).unwrap();
    archive.write_all(bytes).unwrap();
}
