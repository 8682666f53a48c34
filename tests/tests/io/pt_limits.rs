//! Large and hostile checkpoints, whose pickles are written out here.

use std::path::PathBuf;

use aten::ErrorKind::{Format, Unsupported};
use aten::pt::{self, Value};
use aten::{Device, Result, ScalarType};

use super::support::{Folder, assert_fails};

/// A file in the layout before PyTorch 1.6, whose one storage holds the bytes 1 to 4.
fn file_of(folder: &Folder, parts: &[&[u8]]) -> PathBuf {
    let start = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\x03.}.";
    let end = b".]V0\na.\x04\0\0\0\0\0\0\0\x01\x02\x03\x04";
    folder.put(("written.pt", &[start, &parts.concat()[..], end].concat()))
}

/// The opcodes of a tensor on that storage.
fn tensor(sizes: &[i64], strides: &[i64], offset: i64) -> Vec<u8> {
    let tuple = |dims: &[i64]| String::from_iter(dims.iter().map(|dim| format!("I{dim}\n")));
    let storage = "(Vstorage\nctorch\nByteStorage\nV0\nVcpu\nI4\ntQ";
    let (sizes, strides) = (tuple(sizes), tuple(strides));
    format!("ctorch._utils\n_rebuild_tensor\n({storage}I{offset}\n({sizes}t({strides}ttR").into()
}

fn whole() -> Vec<u8> {
    tensor(&[4], &[1], 0)
}

/// Opcodes that put the top of the stack in a pair with itself, 64 times over.
fn doubling() -> Vec<u8> {
    b"2\x86".repeat(64)
}

#[test]
fn fifty_thousand_tensors_are_read() -> Result<()> {
    let folder = Folder::new();
    let (path, all) = (folder.path("many.pt"), aten::arange(50_000, ScalarType::Long)?);
    let tensors = (0..50_000).map(|i| (format!("layer.{i}"), all.narrow(0, i, 1).unwrap()));
    pt::save(&path, tensors)?;
    let tensors = pt::load(&path, Device::CPU)?;
    assert_eq!(tensors.len(), 50_000);
    for i in 0..50_000 {
        assert_eq!(tensors[&format!("layer.{i}")].to_vec::<i64>()?, [i]);
    }
    Ok(())
}

#[test]
fn a_hundred_thousand_numpy_floats_are_read() -> Result<()> {
    let folder = Folder::new();
    let shared =
        b"cnumpy.core.multiarray\nscalar\nq\x000cnumpy\ndtype\nVf8\n\x85RK\x03V<\n\x86bq\x010";
    let float = |i| [b"h\0h\x01C\x08", &f64::from(i).to_le_bytes()[..], b"\x86R"].concat();
    let floats = Vec::from_iter((0..100_000).flat_map(float));
    let path = file_of(&folder, &[shared, &whole(), b"(", &floats, b"l\x86"]);
    assert!(pt::load(&path, Device::CPU)?.keys().eq(["0"]));
    let value = pt::load_value(&path, Device::CPU)?;
    let losses = value.get(1).and_then(Value::items).unwrap();
    assert!(losses.iter().map(Value::as_f64).eq((0..100_000).map(|i| Some(f64::from(i)))));
    Ok(())
}

#[test]
fn shared_references_cannot_blow_up() -> Result<()> {
    let folder = Folder::new();
    let path = file_of(&folder, &[&whole(), &doubling()]);
    assert_fails(pt::load(&path, Device::CPU), &path, Unsupported, "repeats them too often");

    // What holds no tensor is in the way only of those who ask for it.
    let path = file_of(&folder, &[&whole(), b"N", &doubling(), b"\x86"]);
    assert_eq!(pt::load(&path, Device::CPU)?["0"].to_vec::<u8>()?, [1, 2, 3, 4]);
    assert_fails(pt::load_value(&path, Device::CPU), &path, Unsupported, "repeats them too often");
    Ok(())
}

#[test]
fn no_depth_overflows_the_stack() -> Result<()> {
    let folder = Folder::new();
    let path = file_of(&folder, &[&whole(), &b"\x85".repeat(100_000)]);
    assert!(pt::load(&path, Device::CPU)?.keys().eq([&vec!["0"; 100_000].join(".")]));
    assert_fails(pt::load_value(&path, Device::CPU), &path, Unsupported, "more than 128 deep");

    let path = file_of(&folder, &[&whole(), &b"\x85".repeat(128)]);
    pt::save_value(&path, &pt::load_value(&path, Device::CPU)?)?;
    assert!(pt::load(&path, Device::CPU)?.keys().eq([&vec!["0"; 128].join(".")]));
    Ok(())
}

#[test]
fn a_huge_expanded_tensor_stays_a_view() -> Result<()> {
    let folder = Folder::new();
    let path = file_of(&folder, &[&tensor(&[1 << 50, 2], &[0, 1], 2)]);
    for device in aten_tests::devices() {
        let huge = &pt::load(&path, device)?[""];
        assert_eq!((huge.sizes(), huge.strides()), (&[1 << 50, 2][..], &[0, 1][..]));
        assert_eq!(huge.select(0, -1)?.to_vec::<u8>()?, [3, 4]);
    }
    Ok(())
}

#[test]
fn a_stride_or_offset_that_reaches_nothing_can_be_anything() -> Result<()> {
    let folder = Folder::new();
    let (row, empty) = (tensor(&[1, 2], &[i64::MAX, 2], 1), tensor(&[0, 2], &[7, 7], i64::MAX));
    let tensors = pt::load(file_of(&folder, &[&row, &empty, b"\x86"]), Device::CPU)?;
    assert_eq!((tensors["0"].to_vec::<u8>()?, tensors["1"].sizes()), (vec![2, 4], &[0, 2][..]));
    Ok(())
}

#[test]
fn a_lying_pickle_is_refused() {
    let folder = Folder::new();
    for (opcodes, kind, cause) in [
        (tensor(&[5], &[1], 0), Format, "does not fit its storage of 4 elements"),
        (tensor(&[2], &[i64::MAX], 1), Format, "does not fit"),
        (tensor(&[2], &[1, 1], 0), Format, "does not fit"),
        (tensor(&[2], &[-1], 1), Format, "between 0 and"),
        (tensor(&[1 << 40, 1 << 40], &[0, 0], 0), Format, "overflow"),
        (tensor(&[1; 17], &[1; 17], 0), Unsupported, "rank 17"),
        (b"\x8e\xff\xff\xff\xff\xff\xff\xff\x7f".into(), Format, "truncated"),
        (b"h\x07".into(), Format, "recalls an unknown value"),
        (b"(\x85".into(), Format, "takes more from its stack"),
        (b"\x82\x01".into(), Unsupported, "opcode 0x82"),
    ] {
        let path = file_of(&folder, &[&opcodes]);
        assert_fails(pt::load(&path, Device::CPU), &path, kind, cause);
        assert_fails(pt::load_value(&path, Device::CPU), &path, kind, cause);
    }
}
