//! Checkpoints as people really save them, against the tensors that Python finds in them.

use std::collections::BTreeMap;

use aten::ErrorKind::{Format, Unsupported};
use aten::pt::{self, Value};
use aten::{Device, Result, Tensor, safetensors};

use super::support::{Folder, assert_fails, assert_survives_damage, checkpoint, contents};

const SHARDED: [(&str, &[u8]); 3] = [
    checkpoint!("pytorch_model.bin.index.json"),
    checkpoint!("pytorch_model-00001-of-00002.bin"),
    checkpoint!("pytorch_model-00002-of-00002.bin"),
];

/// Checks that a file's tensors are exactly those of `expected.safetensors` that bear its name.
#[track_caller]
fn assert_expected(file: &str, tensors: &BTreeMap<String, Tensor>) -> Result<()> {
    let folder = Folder::new();
    let all = safetensors::load(folder.put(checkpoint!("expected.safetensors")), Device::CPU)?;
    let prefix = format!("{file}/");
    let expected = all.iter().filter_map(|(k, x)| Some((k.strip_prefix(&prefix)?, contents(x))));
    let found = tensors.iter().map(|(name, x)| (name.as_str(), contents(x)));
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{file}");
    assert!(!tensors.is_empty() && tensors.values().all(Tensor::is_contiguous), "{file}");
    Ok(())
}

#[track_caller]
fn assert_read(files: &[(&str, &[u8])]) -> Result<()> {
    let folder = Folder::new();
    for &file in files {
        for device in aten_tests::devices() {
            let tensors = pt::load(folder.put(file), device)?;
            assert!(tensors.values().all(|tensor| tensor.device() == device));
            assert_expected(file.0, &tensors)?;
        }
        pt::load_value(folder.path(file.0), Device::CPU)?;
    }
    Ok(())
}

#[test]
fn what_is_referred_to_twice_is_found_twice() -> Result<()> {
    assert_read(&[checkpoint!("one_dict_twice.pt"), checkpoint!("one_list_twice.pt")])?;
    let folder = Folder::new();
    let tensors = pt::load(folder.put(checkpoint!("one_dict_twice.pt")), Device::CPU)?;
    assert!(!tensors["model.weight"].is_alias_of(&tensors["best.weight"]));
    Ok(())
}

#[test]
fn any_container_and_any_key_lead_to_their_tensors() -> Result<()> {
    assert_read(&[
        checkpoint!("defaultdict.pt"),
        checkpoint!("deque.pt"),
        checkpoint!("dict_subclass.pt"),
        checkpoint!("tuple_keys.pt"),
        checkpoint!("list.pt"),
        checkpoint!("tuple.pt"),
        checkpoint!("bare.pt"),
        checkpoint!("tangled.pt"),
    ])
}

#[test]
fn objects_and_modules_give_their_tensors_in_every_protocol() -> Result<()> {
    assert_read(&[
        checkpoint!("objects-2.pt"),
        checkpoint!("objects-5.pt"),
        checkpoint!("protocol-1.pt"),
        checkpoint!("module-legacy.pt"),
        checkpoint!("training.pt"),
    ])
}

#[test]
fn unusual_tensors_keep_their_values() -> Result<()> {
    assert_read(&[
        checkpoint!("empty_slice.pt"),
        checkpoint!("negated.pt"),
        checkpoint!("float8.pt"),
        checkpoint!("complex.pt"),
    ])
}

#[test]
fn every_layout_of_file_is_read() -> Result<()> {
    assert_read(&[
        checkpoint!("checkpoint_epoch_0010.pt"),
        checkpoint!("deflated-cuda.pt"),
        checkpoint!("big-endian.pt"),
        checkpoint!("no-checksums.pt"),
        checkpoint!("first-layout.pt"),
    ])
}

#[test]
fn shards_are_read_by_their_index_or_their_folder() -> Result<()> {
    let folder = Folder::new();
    let [index, _, second] = SHARDED.map(|file| folder.put(file));
    assert_expected(SHARDED[0].0, &pt::load(&index, Device::CPU)?)?;
    assert_expected(SHARDED[0].0, &pt::load(folder.path(""), Device::CPU)?)?;
    assert!(pt::load_value(&index, Device::CPU)?.get("z").is_some());

    std::fs::write(second, SHARDED[1].1).unwrap();
    assert_fails(pt::load(&index, Device::CPU), &index, Format, "\"z\" is not in its shard");
    Ok(())
}

#[test]
fn a_tensor_that_cannot_be_read_is_named() -> Result<()> {
    let folder = Folder::new();
    for (file, what) in [
        (checkpoint!("sparse.pt"), "a sparse tensor"),
        (checkpoint!("quantized.pt"), "a quantized tensor"),
        (checkpoint!("meta.pt"), "a meta tensor"),
        (checkpoint!("bits.pt"), "a tensor of torch.bits8"),
    ] {
        let (path, cause) = (folder.put(file), format!("\"odd.0\": cannot read {what}"));
        assert_fails(pt::load(&path, Device::CPU), &path, Unsupported, &cause);
        let value = pt::load_value(&path, Device::CPU)?;
        assert_eq!(value.get("x").and_then(Value::as_tensor).unwrap().sizes(), [2, 3]);
        let odd = value.get("odd").and_then(|list| list.get(0));
        assert!(matches!(odd, Some(Value::Opaque(why)) if why.contains(what)), "{odd:?}");
    }
    Ok(())
}

#[test]
fn two_tensors_of_one_name_are_refused() {
    let folder = Folder::new();
    let path = folder.put(checkpoint!("collision.pt"));
    assert_fails(pt::load(&path, Device::CPU), &path, Unsupported, "two tensors are named \"a.b\"");
}

#[test]
fn a_changed_element_fails_its_checksum() -> Result<()> {
    let folder = Folder::new();
    let path = folder.path("changed.pt");
    pt::save(&path, [("x", Tensor::from_slice(b"elements", [8])?)])?;
    let mut bytes = std::fs::read(&path).unwrap();
    let at = bytes.windows(8).position(|window| window == b"elements").unwrap();
    bytes[at] ^= 1;
    folder.put(("changed.pt", &bytes));
    assert_fails(pt::load(&path, Device::CPU), &path, Format, "checksum");
    Ok(())
}

#[test]
fn damage_to_objects_is_refused() {
    assert_survives_damage(checkpoint!("protocol-1.pt"), |path| pt::load(path, Device::CPU));
    assert_survives_damage(checkpoint!("module-legacy.pt"), |p| pt::load_value(p, Device::CPU));
}
