//! NumPy's files.

use std::fs;
use std::path::Path;

use aten::ErrorKind::{Dtype, Format, InvalidArgument, Unsupported};
use aten::npy::{Reader, load, load_npz, save, save_npz};
use aten::{Device, Result, ScalarType};

use super::support::{
    Folder, assert_fails, assert_ramps, assert_survives_damage, contents, fixture, ramp,
};

fn file_of(descr: &str, shape: &str) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat()
}

#[test]
fn reads_every_dtype_in_either_byte_order() -> Result<()> {
    let folder = Folder::new();
    for device in aten_tests::devices() {
        assert_ramps(&load_npz(folder.put(fixture!("dtypes.npz")), device)?, 14, device);
        assert_ramps(&load_npz(folder.put(fixture!("big-endian.npz")), device)?, 14, device);
    }
    Ok(())
}

#[test]
fn fortran_order_is_a_column_major_tensor() -> Result<()> {
    let folder = Folder::new();
    let path = folder.put(fixture!("fortran.npy"));
    for device in aten_tests::devices() {
        let tensor = load(&path, device)?;
        assert_eq!((tensor.sizes(), tensor.strides()), (&[2, 3, 4][..], &[1, 2, 6][..]));
        assert_eq!(tensor.to_vec::<f32>()?, (0..24_u8).map(f32::from).collect::<Vec<_>>());
        save(&path, &tensor)?;
    }
    Ok(())
}

#[test]
fn reads_a_scalar_and_the_newest_header() -> Result<()> {
    let folder = Folder::new();
    let scalar = load(folder.put(fixture!("scalar.npy")), Device::CPU)?;
    assert_eq!((scalar.dim(), scalar.item::<f64>()?), (0, 2.5));
    let newest = load(folder.put(fixture!("version-3.npy")), Device::CPU)?;
    assert_eq!(contents(&newest), contents(&ramp(ScalarType::Int)));
    Ok(())
}

#[test]
fn what_no_tensor_can_hold_is_refused() {
    let folder = Folder::new();
    for (file, kind, cause) in [
        (fixture!("objects.npy"), Unsupported, "'|O'"),
        (fixture!("records.npy"), Unsupported, "records"),
        (fixture!("dtypes.npz"), Format, "load_npz"),
        (("text.npy", &file_of("'<U4'", "(0,)")), Unsupported, "'<U4'"),
    ] {
        let path = folder.put(file);
        assert_fails(load(&path, Device::CPU), &path, kind, cause);
    }
    assert!(!Path::new("the-pickle-was-run").exists());
}

#[test]
fn strings_do_not_block_an_archive_and_no_numbers_are_dropped() -> Result<()> {
    let folder = Folder::new();
    assert_ramps(&load_npz(folder.put(fixture!("labelled.npz")), Device::CPU)?, 1, Device::CPU);

    let path = folder.put(fixture!("ragged.npz"));
    assert_fails(load_npz(&path, Device::CPU), &path, Unsupported, "[rows.npy]");
    assert_fails(load_npz(&path, Device::CPU), &path, Unsupported, "npy::Reader");
    let archive = Reader::open(&path)?;
    assert!(archive.names().eq(["codes", "int32", "names", "rows"]));
    assert_eq!(contents(&archive.read("int32", Device::CPU)?), contents(&ramp(ScalarType::Int)));
    assert_fails(archive.read("names", Device::CPU), &path, Unsupported, "'<U3'");
    assert_fails(archive.read("other", Device::CPU), &path, InvalidArgument, "\"other\"");
    Ok(())
}

#[test]
fn reads_the_long_integers_of_python_2() -> Result<()> {
    let folder = Folder::new();
    for (shape, sizes) in [("(2L, 3L)", &[2, 3][..]), ("(6L,)", &[6])] {
        let bytes = [file_of("'|u1'", shape), (0..6).collect()].concat();
        let tensor = load(folder.put(("old.npy", &bytes)), Device::CPU)?;
        assert_eq!((tensor.sizes(), tensor.to_vec::<u8>()?), (sizes, (0..6).collect()));
    }
    Ok(())
}

#[test]
fn a_lying_file_is_refused() {
    let folder = Folder::new();
    let nested = format!("{}1{}", "(".repeat(2000), ")".repeat(2000));
    for (bytes, kind, cause) in [
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".into(), Format, "a header of 4294967295 bytes"),
        (file_of("'<f8'", "(1000000000000,)"), Format, "the file holds 0"),
        (file_of("'<f8'", "(4294967296, 4294967296)"), Format, "overflow"),
        (file_of("'<f8'", "(0x100000000, 0x100000000)"), Format, "invalid size"),
        (file_of("'<f8'", "(-1,)"), Format, "invalid size"),
        (file_of("'<f8'", &nested), Unsupported, "records"),
        (file_of("'<f3'", "(0,)"), Format, "invalid header"),
    ] {
        let path = folder.put(("lying.npy", &bytes));
        assert_fails(load(&path, Device::CPU), &path, kind, cause);
    }
    assert_survives_damage(fixture!("fortran.npy"), |path| load(path, Device::CPU));
}

#[test]
fn a_damaged_archive_is_refused() -> Result<()> {
    let folder = Folder::new();
    let path = folder.path("one.npz");
    save_npz(&path, [("x", ramp(ScalarType::Byte))])?;
    let mut bytes = fs::read(&path).unwrap();
    assert_survives_damage(("one.npz", &bytes), |path| load_npz(path, Device::CPU));

    let data = bytes.windows(6).position(|window| window == [0, 1, 2, 3, 4, 5]).unwrap();
    bytes[data] = 9;
    folder.put(("one.npz", &bytes));
    assert_fails(load_npz(&path, Device::CPU), &path, Format, "checksum");
    Ok(())
}

#[test]
fn a_failed_save_leaves_everything_as_it_was() {
    let folder = Folder::new();
    let path = folder.put(("old", b"old"));
    let (x, y) = (ramp(ScalarType::Float), ramp(ScalarType::BFloat16));
    assert_fails(save(&path, &y), &path, Dtype, "NumPy has no bfloat16");
    assert_fails(save_npz(&path, [("x", x), ("y", y)]), &path, Dtype, "[y.npy]");
    assert_eq!((folder.names(), fs::read(&path).unwrap()), (vec!["old".into()], b"old".into()));
}
