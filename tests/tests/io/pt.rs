//! The files that `torch.save` writes.

use std::path::Path;

use aten::ErrorKind::{Format, Io};
use aten::pt::load;
use aten::{Device, Result, ScalarType};

use super::support::{
    Folder, assert_fails, assert_ramps, assert_survives_damage, contents, fixture, ramp,
};

#[test]
fn reads_every_dtype_to_either_device() -> Result<()> {
    let folder = Folder::new();
    for device in aten_tests::devices() {
        assert_ramps(&load(folder.put(fixture!("dtypes.pt")), device)?, 13, device);
        assert_ramps(&load(folder.put(fixture!("complex.pt")), device)?, 1, device);
    }
    Ok(())
}

#[test]
fn unusual_strides_give_the_same_values() -> Result<()> {
    let folder = Folder::new();
    let transposed: Vec<u8> = (0..24).map(|i| i % 4 * 6 + i / 4).collect();
    let expected: [(&str, &[i64], &[u8]); 7] = [
        ("transposed", &[6, 4], &transposed),
        ("stepped", &[2, 2], &[8, 11, 20, 23]),
        ("expanded", &[3, 2], &[5, 6, 5, 6, 5, 6]),
        ("overlapping", &[3, 3], &[4, 5, 6, 5, 6, 7, 6, 7, 8]),
        ("channels_last", &[1, 2, 3, 4], &(0..24).collect::<Vec<_>>()),
        ("scalar", &[], &[7]),
        ("empty", &[0, 3], &[]),
    ];
    for file in [fixture!("strides.pt"), fixture!("strides-legacy.bin")] {
        let tensors = load(folder.put(file), Device::CPU)?;
        for (name, sizes, values) in expected {
            assert_eq!(tensors[name].sizes(), sizes, "{name}");
            assert_eq!(tensors[name].to(ScalarType::Byte)?.to_vec::<u8>()?, values, "{name}");
        }
    }
    Ok(())
}

#[test]
fn nested_names_are_joined_and_no_code_runs() -> Result<()> {
    let folder = Folder::new();
    let tensors = load(folder.put(fixture!("nested.pt")), Device::CPU)?;
    assert_eq!(tensors.keys().collect::<Vec<_>>(), ["model.fc.weight", "moments.0"]);
    assert_eq!(contents(&tensors["model.fc.weight"]), contents(&ramp(ScalarType::Float)));
    assert!(!Path::new("the-pickle-was-run").exists());
    Ok(())
}

#[test]
fn what_cannot_be_read_is_refused() {
    let folder = Folder::new();
    let missing = folder.path("missing.pt");
    assert_fails(load(&missing, Device::CPU), &missing, Io, "No such file");
    for (file, kind, cause) in [
        (fixture!("dtypes.safetensors"), Format, "not a state dict"),
        (fixture!("dtypes.npz"), Format, "not a state dict"),
    ] {
        let path = folder.put(file);
        assert_fails(load(&path, Device::CPU), &path, kind, cause);
    }
}

#[test]
fn a_damaged_file_is_refused() {
    assert_survives_damage(fixture!("strides.pt"), |path| load(path, Device::CPU));
    assert_survives_damage(fixture!("strides-legacy.bin"), |path| load(path, Device::CPU));
}
