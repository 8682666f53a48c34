//! What the derive gives a struct.

use std::collections::BTreeMap;

use aten::{Device, ErrorKind, Result, ScalarType, Tensor};
use aten_nn::{Dropout, Embedding, Linear, LoadOptions, Module};
use aten_tests::gpu;

use super::{assert_refused, numbers};

#[derive(Clone, Module)]
enum Head {
    Tied {
        out: Linear,
    },
    #[expect(dead_code, reason = "the derive must take a variant with no fields")]
    Absent,
}

#[derive(Clone, Module)]
struct Model<T> {
    tokens: Embedding,
    #[module(buffer)]
    count: Tensor,
    #[module(transient)]
    cache: Option<Tensor>,
    #[module(flatten)]
    head: Head,
    extras: BTreeMap<String, T>,
    dropout: Dropout,
    gain: Tensor,
    #[module(skip)]
    _notes: std::ops::Range<u8>,
}

fn model() -> Result<Model<Linear>> {
    let tokens = Embedding::new(3, 2)?;
    Ok(Model {
        head: Head::Tied { out: Linear::from_parts(tokens.weight.clone(), None) },
        tokens,
        count: aten::tensor(7, Device::CPU)?,
        cache: Some(aten::ones([1], Device::CPU)?),
        extras: [("a".into(), Linear::new(2, 1)?)].into(),
        dropout: Dropout::new(0.5)?,
        gain: aten::rand([2], Device::CPU)?.with_requires_grad(true)?,
        _notes: 0..1,
    })
}

fn names(tensors: Vec<(String, Tensor)>) -> String {
    Vec::from_iter(tensors.into_iter().map(|(name, _)| name)).join(" ")
}

#[test]
fn names_come_in_pytorchs_order() -> Result<()> {
    let model = model()?;
    assert_eq!(
        names(model.state_dict()),
        "gain count tokens.weight out.weight extras.a.weight extras.a.bias"
    );
    assert_eq!(names(model.named_parameters()), "gain tokens.weight extras.a.weight extras.a.bias");
    assert_eq!(names(model.named_buffers()), "count cache");
    Ok(())
}

#[test]
fn moving_keeps_ties_gradients_and_integers() -> Result<()> {
    let model = model()?;
    model.tokens.weight.sum()?.backward()?;
    model.extras.requires_grad_(false)?;
    let model = model.to((gpu(), ScalarType::Half))?;
    let Head::Tied { out } = &model.head else { unreachable!() };
    assert_eq!(out.weight.id(), model.tokens.weight.id());
    assert!(out.weight.is_leaf() && out.weight.grad().is_some_and(|grad| grad.is_cuda()));
    assert!(model.gain.requires_grad() && !model.extras["a"].weight.requires_grad());
    assert_eq!(
        Vec::from_iter(model.buffers().iter().map(Tensor::dtype)),
        [ScalarType::Long, ScalarType::Half]
    );
    assert!(model.buffers().iter().all(Tensor::is_cuda));
    Ok(())
}

#[test]
fn a_deep_clone_shares_nothing() -> Result<()> {
    let model = model()?;
    let (handle, copy) = (model.clone(), model.deep_clone()?);
    model.eval();
    assert_eq!([handle.dropout.chance(), copy.dropout.chance()], [0.0, 0.5]);
    assert_eq!(numbers(copy.parameters()), numbers(model.parameters()));
    assert!(handle.gain.is_alias_of(&model.gain) && !copy.gain.is_alias_of(&model.gain));
    Ok(())
}

#[test]
fn a_file_has_tied_weights_once_and_loads_whole() -> Result<()> {
    let (folder, source, target) = (tempfile::tempdir().unwrap(), model()?, model()?.to(gpu())?);
    let path = folder.path().join("model.safetensors");
    source.save(&path)?;
    assert!(!aten::safetensors::load(&path, Device::CPU)?.contains_key("out.weight"));
    target.load(folder.path())?;
    assert_eq!(numbers(target.parameters()), numbers(source.parameters()));
    assert_refused(Linear::new(1, 1)?.load(&path), ErrorKind::Shape, &["missing: weight, bias"]);
    Ok(())
}

#[test]
fn loading_lists_every_fault_and_changes_nothing() -> Result<()> {
    let (target, mut tensors) = (model()?, BTreeMap::from_iter(model()?.state_dict()));
    let before = numbers(target.parameters());
    let bias = tensors.remove("extras.a.bias").unwrap();
    tensors.insert("stray".into(), bias.clone());
    let gain = tensors.insert("gain".into(), bias).unwrap();
    let faults =
        ["wrong sizes: gain ([1], not [2])", "missing: extras.a.bias", "unexpected: stray"];
    assert_refused(target.load_state_dict(&tensors), ErrorKind::Shape, &faults);
    let lenient = LoadOptions::new().with_strict(false);
    assert_refused(target.load_state_dict_with(&tensors, lenient), ErrorKind::Shape, &faults[..1]);
    assert_eq!(numbers(target.parameters()), before);

    tensors.insert("gain".into(), gain.to(ScalarType::Double)?);
    let mismatch = target.load_state_dict_with(&tensors, lenient)?;
    assert!(mismatch.missing == ["extras.a.bias"] && mismatch.unexpected == ["stray"]);
    assert_eq!(numbers([&target.gain]), numbers([gain]));
    Ok(())
}
