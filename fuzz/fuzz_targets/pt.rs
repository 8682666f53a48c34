//! Gives any bytes to the `.pt` reader, which must neither panic, hang nor fill the memory.

#![no_main]

mod checksums;

use std::fs;
use std::io::{Cursor, Write};
use std::sync::LazyLock;

use aten::{Device, pt};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use self::checksums::without_checksums;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if input.starts_with(b"PK") {
        read(&without_checksums(input));
    } else if input.get(257..262) == Some(b"ustar") {
        read(&with_tar_checksums(input));
    } else {
        read(input);
        // Inside an archive, a pickle could not change its length without breaking the directory.
        read(&archive_of(input));
    }
});

fn read(bytes: &[u8]) {
    let path = FOLDER.path().join("input.pt");
    fs::write(&path, bytes).unwrap();
    let (tensors, value) = (pt::load(&path, Device::CPU), pt::load_value(&path, Device::CPU));
    for error in [tensors.err(), value.err()].into_iter().flatten() {
        assert!(error.to_string().contains("input.pt"), "{error}");
    }
}

/// Gives each header of a tar archive the checksum of its bytes.
fn with_tar_checksums(archive: &[u8]) -> Vec<u8> {
    let mut archive = archive.to_vec();
    for header in archive.chunks_exact_mut(512).filter(|block| block[257..262] == *b"ustar") {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().map(|&byte| u32::from(byte)).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
    archive
}

/// An archive with this pickle and a few storages for it to refer to.
fn archive_of(pickle: &[u8]) -> Vec<u8> {
    static STORAGES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for key in 0..10 {
            add(&mut archive, &format!("data/{key}"), &Vec::from_iter(0..128));
        }
        archive.finish().unwrap().into_inner()
    });
    let mut archive = ZipWriter::new_append(Cursor::new(STORAGES.clone())).unwrap();
    add(&mut archive, "data.pkl", pickle);
    archive.finish().unwrap().into_inner()
}

fn add(archive: &mut ZipWriter<Cursor<Vec<u8>>>, name: &str, bytes: &[u8]) {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    archive.start_file(name, options).unwrap();
    archive.write_all(bytes).unwrap();
}
