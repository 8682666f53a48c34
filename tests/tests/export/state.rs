//! Parameters and buffers.

use aten::{Device, ErrorKind, Result, Tensor, safetensors};
use aten_export::{Archive, LoadOptions, Program, WeightKind};
use aten_nn::optim::{Optimizer, Sgd};

use crate::support::{assert_agree, assert_error, assert_recorded, inputs, load, path, recorded};

fn names(named: &[(String, Tensor)]) -> Vec<&str> {
    named.iter().map(|(name, _)| name.as_str()).collect()
}

#[test]
fn tied_weights_are_one_tensor_under_each_name() -> Result<()> {
    let program = load("language", Device::CPU)?;
    let named = program.named_parameters();
    assert_eq!(names(&named), ["tokens.weight", "head.weight", "head.bias"]);
    assert_eq!((named[0].1.id(), program.parameters().len()), (named[1].1.id(), 2));
    assert_eq!(names(&program.named_buffers()), ["places"]);
    assert!(!program.call(inputs("language", 0, Device::CPU))?[0].requires_grad());

    let program = load("views", Device::CPU)?;
    assert!(program.parameters()[0].is_alias_of(&program.named_buffers()[0].1));
    Ok(())
}

#[test]
fn a_trained_program_saves_and_loads() -> Result<()> {
    let options = LoadOptions::new().with_trainable(true);
    let program = Program::load_with(path("language"), Device::CPU, options)?;
    let (batch, optimizer) =
        (inputs("language", 1, Device::CPU), Optimizer::new(program.parameters(), Sgd::new(0.3))?);
    let loss = |program: &Program| program.call(&batch)?.named("logits")?.square()?.mean();
    let first = loss(&program)?.item::<f32>()?;
    for _ in 0..10 {
        optimizer.zero_grad();
        loss(&program)?.backward()?;
        optimizer.step()?;
    }
    let last = loss(&program)?.item::<f32>()?;
    assert!(last < first / 2.0, "{first} to {last}");

    let (folder, other) = (tempfile::tempdir().unwrap(), load("language.core", Device::CPU)?);
    let file = folder.path().join("trained.safetensors");
    safetensors::save(&file, program.state_dict())?;
    let mut saved = safetensors::load(&file, Device::CPU)?;
    saved.remove("head.weight").unwrap();
    other.load_state_dict(&saved)?;
    assert_agree(&loss(&other)?, &loss(&program)?, "loaded");
    Ok(())
}

#[test]
fn a_state_dict_that_does_not_fit_changes_nothing() -> Result<()> {
    let program = load("language", Device::CPU)?;
    let zeros = aten::zeros([11, 4], Device::CPU)?;
    let result = program.load_state_dict([("head.weight", &zeros), ("extra", &zeros)]);
    assert_error(result, ErrorKind::Shape, &["missing: `head.bias`; unexpected: `extra`"]);
    let result = program.load_state_dict([("head.weight", &zeros), ("head.bias", &zeros)]);
    assert_error(result, ErrorKind::Shape, &["head.bias: [11, 4], not [11]"]);
    assert_recorded(&program.call(inputs("language", 0, Device::CPU))?, "language", 0, "outputs");

    let program = load("views", Device::CPU)?;
    program.load_state_dict(recorded("views", 0, "state"))?;
    program.load_state_dict(program.state_dict())?;
    assert_recorded(&program.call(inputs("views", 0, Device::CPU))?, "views", 0, "outputs");
    Ok(())
}

#[test]
fn calls_see_what_is_written_to_a_buffer() -> Result<()> {
    let [used, fresh] = [load("language", Device::CPU)?, load("language", Device::CPU)?];
    let batch = inputs("language", 0, Device::CPU);
    used.call(&batch)?;
    for program in [&used, &fresh] {
        program.named_buffers()[0].1.mul_(2)?;
    }
    assert_agree(&used.call(&batch)?[0], &fresh.call(&batch)?[0], "doubled");
    used.named_buffers()[0].1.requires_grad_(true)?;
    assert!(used.call(&batch)?[0].requires_grad());
    Ok(())
}

#[test]
fn a_cache_takes_no_history_into_the_next_call() -> Result<()> {
    for name in ["cache", "cache.core"] {
        let program = load(name, Device::CPU)?;
        for call in 0..2 {
            let x = inputs(name, call, Device::CPU).remove(0).with_requires_grad(true)?;
            program.call([&x, &aten::zeros([3], Device::CPU)?])?[1].sum()?.backward()?;
            assert_eq!(x.grad().unwrap().to_vec::<f32>()?, [1.0; 3]);
        }
        assert!(program.named_buffers().iter().all(|(_, buffer)| !buffer.requires_grad()));
    }
    Ok(())
}

#[test]
fn an_archive_shows_a_model_without_running_it() -> Result<()> {
    let archive = Archive::open(path("language"))?;
    let weights =
        Vec::from_iter(archive.weights().iter().map(|x| (x.name(), x.kind(), x.tied_to())));
    let expected = [
        ("tokens.weight", WeightKind::Parameter, None),
        ("head.weight", WeightKind::Parameter, Some("tokens.weight")),
        ("head.bias", WeightKind::Parameter, None),
        ("places", WeightKind::Transient, None),
        ("scale", WeightKind::Constant, None),
    ];
    assert_eq!(weights, expected);
    assert_eq!((archive.ops()["matmul"], archive.unknown_ops().len()), (2, 0));
    assert!(archive.torch_version().starts_with("2."));

    let archive = Archive::open(path("views"))?;
    for (name, expected) in recorded("views", 0, "state") {
        assert_agree(&archive.read(&name, Device::CPU)?, &expected, name);
    }
    assert_error(
        archive.read("bottom", Device::CPU),
        ErrorKind::InvalidArgument,
        &["no weight `bottom`"],
    );
    assert_eq!(Archive::open(path("custom.core"))?.unknown_ops(), ["demo.bump", "demo.scale"]);
    Ok(())
}
