//! safetensors files and sharded checkpoints.

use std::fs;

use aten::ErrorKind::{Dtype, Format, InvalidArgument, Io, Unsupported};
use aten::safetensors::{Reader, SaveOptions, load, save, save_with};
use aten::{Device, Result, ScalarType};

use super::support::{Folder, assert_fails, assert_ramps, assert_survives_damage, fixture, ramp};

const INDEX: (&str, &[u8]) = fixture!("model.safetensors.index.json");
const SHARDS: [(&str, &[u8]); 2] =
    [fixture!("model-00001-of-00002.safetensors"), fixture!("model-00002-of-00002.safetensors")];

fn file_of(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

fn header_of(dtype: &str, shape: &str, end: u64) -> String {
    format!(r#"{{"x":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[0,{end}]}}}}"#)
}

#[test]
fn reads_every_dtype_to_either_device() -> Result<()> {
    let folder = Folder::new();
    let path = folder.put(fixture!("dtypes.safetensors"));
    for device in aten_tests::devices() {
        assert_ramps(&load(&path, device)?, 16, device);
    }
    let reader = Reader::open(&path)?;
    assert_eq!(reader.metadata()["format"], "pt");
    assert!(reader.contains("int8") && !reader.contains("int9"));
    assert_fails(reader.read("int9", Device::CPU), &path, InvalidArgument, "\"int9\"");
    Ok(())
}

#[test]
fn reads_a_sharded_checkpoint_by_its_index_or_its_folder() -> Result<()> {
    let folder = Folder::new();
    assert_fails(Reader::open(folder.path("")), &folder.path(""), Io, "neither model.safetensors");
    let [index, ..] = [INDEX, SHARDS[0], SHARDS[1]].map(|file| folder.put(file));
    assert_ramps(&load(index, Device::CPU)?, 3, Device::CPU);
    assert_ramps(&load(folder.path(""), Device::CPU)?, 3, Device::CPU);
    Ok(())
}

#[test]
fn reads_an_index_as_windows_editors_save_it() -> Result<()> {
    let folder = Folder::new();
    let text = format!("\u{feff}{}", str::from_utf8(INDEX.1).unwrap().replace('\n', "\r\n"));
    let [index, ..] =
        [(INDEX.0, text.as_bytes()), SHARDS[0], SHARDS[1]].map(|file| folder.put(file));
    assert_ramps(&load(index, Device::CPU)?, 3, Device::CPU);
    Ok(())
}

#[test]
fn writes_the_same_shards_and_index_as_python() -> Result<()> {
    let folder = Folder::new();
    let dtypes = [ScalarType::Float, ScalarType::Char, ScalarType::BFloat16];
    let tensors = dtypes.map(|dtype| (dtype.name(), ramp(dtype)));
    save_with(folder.path(INDEX.0), tensors, SaveOptions::new().with_max_shard_size(30))?;
    assert_eq!(folder.names().len(), 3);
    for (name, bytes) in [INDEX, SHARDS[0], SHARDS[1]] {
        assert_eq!(fs::read(folder.path(name)).unwrap(), bytes, "{name}");
    }
    Ok(())
}

#[test]
fn a_wrong_index_is_refused() {
    let folder = Folder::new();
    folder.put(SHARDS[0]);
    let index = folder.put(INDEX);
    assert_fails(Reader::open(&index), &folder.path(SHARDS[1].0), Io, "No such file");
    let map = |entry: &str| format!(r#"{{"weight_map": {{"x": {entry}}}}}"#);
    for (text, cause) in [
        ("{".into(), "not valid JSON"),
        (r#"{"model_type": "gpt2"}"#.into(), "no \"weight_map\""),
        (map("7"), "expected a string"),
        (map(r#""../model.safetensors""#), "not a file in the index's folder"),
        (map(r#""/model.safetensors""#), "not a file in the index's folder"),
        (map(&format!("{:?}", SHARDS[0].0)), "\"x\" is not in its shard"),
    ] {
        folder.put((INDEX.0, text.as_bytes()));
        assert_fails(Reader::open(&index), &index, Format, cause);
    }
}

#[test]
fn a_lying_file_is_refused() {
    let folder = Folder::new();
    let huge = 1 << 50;
    for (bytes, kind, cause) in [
        (u64::MAX.to_le_bytes().into(), Format, "claims a header of"),
        (file_of(&header_of("U8", &format!("[{huge}]"), huge), b"x"), Format, "the file holds 1"),
        (file_of(&header_of("F32", "[2]", 4), b"xxxx"), Format, "invalid header"),
        (file_of(&header_of("U8", &format!("[{huge},{huge}]"), 0), b""), Format, "overflow"),
        (file_of(&header_of("U8", &format!("[0,{huge},{huge}]"), 0), b""), Format, "overflow"),
        (file_of(&header_of("U8", &format!("{:?}", [1; 17]), 1), b"x"), Unsupported, "rank 17"),
        (file_of(&header_of("F4", "[2]", 1), b"x"), Unsupported, "F4"),
        (b"version https://git-lfs.github.com/spec/v1\n".into(), Format, "git lfs pull"),
    ] {
        let path = folder.put(("lying.safetensors", &bytes));
        assert_fails(load(&path, Device::CPU), &path, kind, cause);
    }
    assert_survives_damage(SHARDS[0], |path| load(path, Device::CPU));
}

#[test]
fn any_byte_but_zero_is_true() -> Result<()> {
    let folder = Folder::new();
    let path = folder.put(("b.safetensors", &file_of(&header_of("BOOL", "[3]", 3), &[0, 2, 255])));
    for device in aten_tests::devices() {
        assert_eq!(load(&path, device)?["x"].to_vec::<bool>()?, [false, true, true]);
    }
    Ok(())
}

#[test]
fn a_failed_save_leaves_everything_as_it_was() -> Result<()> {
    let folder = Folder::new();
    let (path, index) = (folder.put(("old.safetensors", b"old")), folder.path(INDEX.0));
    let (x, wide) = (ramp(ScalarType::Float), ramp(ScalarType::ComplexDouble));
    let shards = SaveOptions::new().with_max_shard_size(1);
    assert_fails(save(&path, [("x", &x), ("x", &x)]), &path, InvalidArgument, "two tensors");
    assert_fails(save(&path, [("__metadata__", &x)]), &path, InvalidArgument, "reserved");
    assert_fails(save_with(&path, [("x", &x)], shards.clone()), &path, InvalidArgument, "index");
    let second = folder.path(SHARDS[1].0);
    assert_fails(
        save_with(&index, [("x", &x), ("y", &wide)], shards),
        &second,
        Dtype,
        "complex128",
    );
    // This fails only once the first tensor has been written.
    let endless = x.select(0, 0)?.expand([1 << 55, 3])?;
    assert_eq!(
        save(&path, [("x", &x), ("y", &endless)]).unwrap_err().kind(),
        aten::ErrorKind::OutOfMemory
    );
    assert_eq!(folder.names(), ["old.safetensors"]);
    assert_eq!(fs::read(&path).unwrap(), b"old");
    let astray = folder.path("missing/x.safetensors");
    assert_fails(save(&astray, [("x", &x)]), &astray, Io, "No such file");
    Ok(())
}

#[test]
fn a_reader_outlives_the_replacement_of_its_file() -> Result<()> {
    let folder = Folder::new();
    let path = folder.put(SHARDS[0]);
    let reader = Reader::open(&path)?;
    save(&path, [("other", ramp(ScalarType::Double))])?;
    assert_eq!(reader.read("int8", Device::CPU)?.to_vec::<i8>()?, [0, 1, 2, 3, 4, 5]);
    Ok(())
}

#[test]
fn metadata_is_written_in_order_so_equal_saves_are_equal_files() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("empty.safetensors");
    let add = |options: SaveOptions, key| options.with_metadata(key, "\"");
    let options = ["d", "b", "e", "a", "c"].into_iter().fold(SaveOptions::new(), add);
    save_with(&path, Vec::<(&str, aten::Tensor)>::new(), options)?;
    let header = r#"{"__metadata__":{"a":"\"","b":"\"","c":"\"","d":"\"","e":"\""}} "#;
    assert_eq!(fs::read(path).unwrap(), file_of(header, &[]));
    Ok(())
}
