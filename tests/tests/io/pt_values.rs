//! Whole saved objects: reading what is not a tensor, and saving.

use aten::ErrorKind::InvalidArgument;
use aten::pt::{self, Value};
use aten::{Complex, Device, Result, ScalarType, Tensor};

use super::support::{Folder, assert_fails, assert_ramps, checkpoint, contents, fixture, ramp};

/// Follows keys and indices that are joined with dots.
#[track_caller]
fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, key| {
        key.parse::<i64>().map_or_else(|_| value.get(key), |index| value.get(index)).expect(key)
    })
}

/// A text that is the same for equal values.
fn spelled(value: &Value) -> String {
    let all = |values: &mut dyn Iterator<Item = &Value>| Vec::from_iter(values.map(spelled));
    let kind = std::mem::discriminant(value);
    match (value.as_tensor(), value.items(), value.entries()) {
        (Some(tensor), ..) => format!("{:?}", contents(tensor)),
        (_, Some(items), _) => format!("{kind:?}[{}]", all(&mut items.iter()).join(",")),
        (.., Some(entries)) => {
            format!("{{{}}}", all(&mut entries.iter().flat_map(|(k, v)| [k, v])).join(","))
        }
        _ => format!("{value:?}"),
    }
}

fn plain_values() -> Value {
    Value::list([
        Value::None,
        true.into(),
        (-1_i64 << 40).into(),
        "naïve".into(),
        Value::Bytes(vec![0, 0xff]),
        Value::Bytes(vec![]),
        Value::Bytes(b"a".into()),
        Value::Complex(Complex { re: 1.0, im: 2.0 }),
    ])
}

#[test]
fn every_protocol_gives_the_same_values() -> Result<()> {
    let folder = Folder::new();
    let scalars = [0.5.into(), Value::Int(-3), true.into(), "é".into(), 2.0.into()];
    let expected = [
        ("step", 100.into()),
        ("lr", 3e-4.into()),
        ("plain", plain_values()),
        ("seed", u64::MAX.into()),
        ("set", Value::Set(vec![3.into()])),
        ("size", Value::Tuple(vec![2.into(), 3.into()])),
        ("dtype", ScalarType::BFloat16.into()),
        ("milestones", Value::dict([(30, 2), (80, 1)])),
        ("scalars", Value::list(scalars)),
        ("array", ramp(ScalarType::Short).into()),
        ("args", Value::dict([("epochs", 3)])),
        ("class", Value::Opaque("torch.nn.modules.activation.ReLU".into())),
    ];
    for file in [
        checkpoint!("values-2.pt"),
        checkpoint!("values-3.pt"),
        checkpoint!("values-4.pt"),
        checkpoint!("values-5.pt"),
    ] {
        let value = pt::load_value(folder.put(file), Device::CPU)?;
        assert_eq!(spelled(&value), spelled(&Value::dict(expected.clone())), "{}", file.0);
        assert_eq!(at(&value, "seed").as_u64(), Some(u64::MAX));
        assert_eq!(at(&value, "seed").as_i64(), None);
        assert!(matches!(at(&value, "array"), Value::Array(_)));
        let args = at(&value, "args");
        assert!(matches!(args, Value::Object { class, .. } if class == "argparse.Namespace"));
        assert!(pt::load(folder.path(file.0), Device::CPU)?.is_empty());
    }
    Ok(())
}

#[test]
fn a_training_checkpoint_is_read_whole_and_saved_again() -> Result<()> {
    let folder = Folder::new();
    let value = pt::load_value(folder.put(checkpoint!("training.pt")), Device::CPU)?;
    let tensor = |path| at(&value, path).as_tensor().unwrap();
    assert_eq!(at(&value, "step").as_i64(), Some(2));
    assert_eq!(at(&value, "optimizer.param_groups.0.lr").as_f64(), Some(0.005));
    assert_eq!(at(&value, "optimizer.param_groups.0.betas.1").as_f64(), Some(0.999));
    assert_eq!(at(&value, "optimizer.param_groups.0.amsgrad").as_bool(), Some(false));
    assert_eq!(tensor("optimizer.state.3.step").item::<f32>()?, 2.0);
    assert_eq!(at(&value, "scheduler.milestones.5").as_i64(), Some(1));
    assert_eq!(at(&value, "rng.python.1").items().unwrap().len(), 625);
    assert_eq!(at(&value, "rng.numpy.0").as_str(), Some("MT19937"));
    // The Mersenne Twister's state for the seed 0.
    assert_eq!(tensor("rng.numpy.1").to_vec::<u32>()?[..3], [0, 1, 1_812_433_255]);

    let path = folder.path("again.pt");
    for part in ["model", "optimizer", "scheduler", "rng.python", "rng.numpy"] {
        pt::save_value(&path, at(&value, part))?;
        assert_eq!(spelled(&pt::load_value(&path, Device::CPU)?), spelled(at(&value, part)));
    }
    let refusal = pt::save_value(&path, &value);
    assert_fails(refusal, &path, InvalidArgument, r#"value["rng"]["generator"]"#);
    Ok(())
}

#[test]
fn tensors_keep_their_strides_and_their_sharing() -> Result<()> {
    let folder = Folder::new();
    for device in aten_tests::devices() {
        let value = pt::load_value(folder.put(fixture!("strides.pt")), device)?;
        let [transposed, expanded] =
            ["transposed", "expanded"].map(|name| at(&value, name).as_tensor().unwrap());
        assert_eq!((transposed.strides(), expanded.strides()), (&[1, 6][..], &[0, 1][..]));
        assert!(transposed.is_alias_of(expanded) && expanded.device() == device);
        assert_eq!(expanded.to_vec::<f32>()?, [5.0, 6.0, 5.0, 6.0, 5.0, 6.0]);
    }
    Ok(())
}

#[test]
fn nothing_of_a_module_or_a_cycle_is_hidden() -> Result<()> {
    let folder = Folder::new();
    let module = pt::load_value(folder.put(checkpoint!("module-legacy.pt")), Device::CPU)?;
    assert_eq!(at(&module, "_buffers.cache").as_tensor().unwrap().to_vec::<f32>()?, [1.0; 2]);
    let tangled = pt::load_value(folder.put(checkpoint!("tangled.pt")), Device::CPU)?;
    assert!(matches!(at(&tangled, "self.0"), Value::Opaque(why) if why.contains("enclosing")));
    assert_eq!(at(&tangled, "tagged.data").as_tensor().unwrap().sizes(), [2, 3]);
    assert_eq!(at(&tangled, "tagged.scale").as_tensor().unwrap().sizes(), [4]);
    Ok(())
}

#[test]
fn every_dtype_is_saved_from_either_device_whole_or_sharded() -> Result<()> {
    let folder = Folder::new();
    for device in aten_tests::devices() {
        let strided = |dtype| ramp(dtype).t()?.contiguous()?.to(device)?.t();
        let tensors = ScalarType::ALL.iter().map(|&dtype| Ok((dtype.name(), strided(dtype)?)));
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        for name in ["all.pt", "pytorch_model.bin.index.json"] {
            pt::save(folder.path(name), tensors.clone())?;
            assert_ramps(&pt::load(folder.path(name), device)?, tensors.len(), device);
        }
    }
    assert_eq!(folder.names()[1], "pytorch_model-00001-of-00001.bin");
    Ok(())
}

#[test]
fn a_tensor_that_is_saved_twice_is_stored_once() -> Result<()> {
    let folder = Folder::new();
    let (path, x) = (folder.path("tied.pt"), ramp(ScalarType::Float));
    let integers = [0, 255, 256, -1, 1 << 31, -1 << 31, i64::MIN, i64::MAX];
    let tensors = [x.clone(), x.clone(), x.select(0, 0)?, Tensor::from_slice(&[0_u8; 0], [0, 2])?];
    let saved = Value::list([Value::list(tensors), plain_values(), Value::list(integers)]);
    pt::save_value(&path, &saved)?;
    let value = pt::load_value(&path, Device::CPU)?;
    assert_eq!(spelled(&value), spelled(&saved));
    let [first, second, row] = ["0.0", "0.1", "0.2"].map(|p| at(&value, p).as_tensor().unwrap());
    assert!(first.is_alias_of(second) && !first.is_alias_of(row));
    Ok(())
}

#[test]
fn what_python_could_not_load_whole_is_not_saved() {
    let folder = Folder::new();
    let path = folder.put(("old.pt", b"old"));
    for (value, cause) in [
        (Value::dict([("a", 1), ("a", 2)]), "[\"a\"]: this key is given twice"),
        (Value::dict([(Value::Int(1), 1), (1.0.into(), 2)]), "given twice"),
        (Value::dict([(Value::list([1]), 1)]), "cannot be a key"),
        (Value::list([Value::Opaque("a class".into())]), "value[0]: it is not plain data"),
        (Value::BigInt(vec![1; 256]), "more than 255 bytes"),
        ((0..200).fold(Value::None, |inner, _| Value::list([inner])), "more than 128 deep"),
    ] {
        assert_fails(pt::save_value(&path, &value), &path, InvalidArgument, cause);
    }
    assert_eq!((folder.names().len(), std::fs::read(&path).unwrap()), (1, b"old".into()));
}
