//! Tensor files: safetensors, its shards, npy and npz.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use aten::{Device, ScalarType, Tensor, npy, safetensors};
use aten_tests::conform::ops::{from_bytes, to_bytes};

use crate::{Files, assert_writes, files, unpack};

const V1: Files = files!("v1":
    "whole.safetensors",
    "model.safetensors.index.json",
    "model-00001-of-00002.safetensors",
    "model-00002-of-00002.safetensors",
    "rows.npy",
    "columns.npy",
    "plain.npz",
);
/// Its bytes depend on the version of the compressor, so it is only read.
const V1_COMPRESSED: Files = files!("v1": "compressed.npz");

const METADATA: (&str, &str) = ("note", "größer \"quoted\"");

type Tensors = BTreeMap<String, Tensor>;

/// A 2 × 3 tensor in which no two neighbouring bytes are alike.
fn pattern(dtype: ScalarType) -> Result<Tensor> {
    let limit = if dtype == ScalarType::Bool { 2 } else { 251 };
    let bytes: Vec<_> = (0..6 * dtype.element_size()).map(|i| (i * 37 % limit) as u8).collect();
    Ok(from_bytes(&bytes, dtype)?.view([2, 3])?)
}

/// A tensor of each dtype, and those whose sizes, strides or names are unusual.
fn tensors(dtypes: &[ScalarType]) -> Result<Tensors> {
    let mut tensors = Tensors::from([
        ("scalar".into(), Tensor::from_slice(&[-0.0_f64], [])?),
        ("empty".into(), aten::zeros([2, 0, 3], ScalarType::Int)?),
        ("transposed".into(), pattern(ScalarType::Float)?.t()?),
        ("blocks.0/größe".into(), Tensor::from_slice(&[f32::NAN, f32::INFINITY], [2])?),
    ]);
    for &dtype in dtypes {
        tensors.insert(dtype.to_string(), pattern(dtype)?);
    }
    Ok(tensors)
}

const COMMON: [ScalarType; 13] = {
    use ScalarType::*;
    [Bool, Byte, Char, Short, Int, Long, UInt16, UInt32, UInt64, Half, Float, Double, ComplexFloat]
};

fn for_safetensors() -> Result<Tensors> {
    use ScalarType::*;
    let more = [BFloat16, Float8E5m2, Float8E4m3fn, Float8E5m2fnuz, Float8E4m3fnuz, Float8E8m0fnu];
    tensors(&[&COMMON[..], &more].concat())
}

fn for_numpy() -> Result<Tensors> {
    tensors(&[&COMMON[..], &[ScalarType::ComplexDouble]].concat())
}

fn write(folder: &Path) -> Result<()> {
    let options = || safetensors::SaveOptions::new().with_metadata(METADATA.0, METADATA.1);
    safetensors::save_with(folder.join("whole.safetensors"), for_safetensors()?, options())?;
    let index = folder.join("model.safetensors.index.json");
    safetensors::save_with(index, for_safetensors()?, options().with_max_shard_size(256))?;

    npy::save(folder.join("rows.npy"), &pattern(ScalarType::Float)?)?;
    npy::save(folder.join("columns.npy"), &pattern(ScalarType::Long)?.t()?)?;
    npy::save_npz(folder.join("plain.npz"), for_numpy()?)?;
    let compressed = npy::SaveOptions::new().with_compressed(true);
    Ok(npy::save_npz_with(folder.join("compressed.npz"), for_numpy()?, compressed)?)
}

fn contents(tensor: &Tensor) -> (ScalarType, Vec<i64>, Vec<u8>) {
    (tensor.dtype(), tensor.sizes().into(), to_bytes(tensor).unwrap())
}

#[track_caller]
fn assert_same(found: &Tensors, expected: &Tensors) {
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()));
    for (name, tensor) in expected {
        assert_eq!(contents(&found[name]), contents(tensor), "{name}");
    }
}

#[test]
fn safetensors_of_version_1_open_whole() -> Result<()> {
    let folder = unpack(V1);
    for name in ["whole.safetensors", "model.safetensors.index.json", "."] {
        let path = folder.path().join(name);
        assert_same(&safetensors::load(&path, Device::CPU)?, &for_safetensors()?);
        assert_eq!(safetensors::Reader::open(&path)?.metadata()[METADATA.0], METADATA.1);
    }
    Ok(())
}

#[test]
fn numpy_files_of_version_1_open_whole() -> Result<()> {
    let (folder, compressed) = (unpack(V1), unpack(V1_COMPRESSED));
    let rows = npy::load(folder.path().join("rows.npy"), Device::CPU)?;
    assert_eq!(contents(&rows), contents(&pattern(ScalarType::Float)?));
    let columns = npy::load(folder.path().join("columns.npy"), Device::CPU)?;
    assert_eq!(contents(&columns), contents(&pattern(ScalarType::Long)?.t()?));
    assert_eq!(columns.strides(), [1, 3]);
    for path in [folder.path().join("plain.npz"), compressed.path().join("compressed.npz")] {
        assert_same(&npy::load_npz(path, Device::CPU)?, &for_numpy()?);
    }
    Ok(())
}

#[test]
fn files_are_written_in_version_1() {
    assert_writes(V1, write);
}
