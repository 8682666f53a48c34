//! Real architectures at a tiny size give PyTorch's outputs and gradients.
//!
//! The files are from `record_models.py`.

use std::collections::BTreeMap;

use aten::{Device, Result, Tensor, autograd, safetensors};
use aten_export::{LoadOptions, Program};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/export/models");

/// The recorded tensors of one kind, by their keys.
fn part(model: &str, part: &str, device: Device) -> Result<BTreeMap<String, Tensor>> {
    let all = safetensors::load(format!("{FOLDER}/{model}.safetensors"), device)?;
    let own = |(name, x): (String, Tensor)| {
        Some((name.strip_prefix(part)?.strip_prefix('/')?.to_owned(), x))
    };
    let found = BTreeMap::from_iter(all.into_iter().filter_map(own));
    assert!(!found.is_empty(), "{model} has no {part}");
    Ok(found)
}

fn norm(tensor: &Tensor) -> Result<f64> {
    tensor.detach().to(Device::CPU)?.vector_norm()?.item()
}

/// The error must be within a share of the expected norm, plus `floor`.
fn assert_near(name: &str, got: &Tensor, expected: &Tensor, share: f64, floor: f64) -> Result<()> {
    assert_eq!((got.sizes(), got.dtype()), (expected.sizes(), expected.dtype()), "{name}");
    let error = norm(&(got.detach().to(Device::CPU)? - expected)?)?;
    let allowed = share * norm(expected)? + floor;
    assert!(error <= allowed, "{name} has an error of {error:e}, where {allowed:e} is allowed");
    Ok(())
}

fn assert_outputs(model: &str, outputs: &[Tensor]) -> Result<()> {
    let expected = part(model, "outputs", Device::CPU)?;
    assert_eq!(outputs.len(), expected.len());
    let check = |(at, output): (usize, _)| {
        assert_near(&format!("output {at}"), output, &expected[&at.to_string()], 1e-4, 0.0)
    };
    outputs.iter().enumerate().try_for_each(check)
}

fn forward_and_backward(model: &str) -> Result<()> {
    let options = LoadOptions::new().with_trainable(true);
    let program = Program::load_with(format!("{FOLDER}/{model}.pt2"), Device::CPU, options)?;
    let outputs = program.call_named(part(model, "inputs", Device::CPU)?)?;
    assert_outputs(model, &outputs)?;

    let cotangents = part(model, "cotangents", Device::CPU)?;
    let term = |(key, cotangent): (&String, _)| {
        (&outputs[key.parse::<usize>().unwrap()] * cotangent)?.sum()
    };
    autograd::backward(&cotangents.iter().map(term).collect::<Result<Vec<_>>>()?)?;
    let (parameters, expected) =
        (BTreeMap::from_iter(program.named_parameters()), part(model, "gradients", Device::CPU)?);
    let largest =
        expected.values().map(norm).try_fold(0.0, |most, norm| norm.map(|norm| norm.max(most)))?;
    for (name, expected) in &expected {
        let gradient = parameters[name].grad().unwrap_or_else(|| panic!("{name} has no gradient"));
        assert_near(name, &gradient, expected, 1e-3, 1e-5 * largest)?;
    }
    Ok(())
}

#[test]
fn a_mixture_of_experts() -> Result<()> {
    forward_and_backward("mixtral")
}

#[test]
fn a_state_space_model() -> Result<()> {
    forward_and_backward("mamba")
}

#[test]
fn a_decomposed_encoder_and_decoder_with_tied_weights() -> Result<()> {
    forward_and_backward("t5")
}

#[test]
fn a_decomposed_vision_transformer() -> Result<()> {
    forward_and_backward("vit")
}

#[test]
fn a_transposed_convolution_with_instance_norm() -> Result<()> {
    forward_and_backward("upsampler")
}

#[test]
fn a_mixture_of_experts_runs_as_a_graph_and_compiled() -> Result<()> {
    let device = aten_tests::gpu();
    let program = Program::load(format!("{FOLDER}/mixtral.pt2"), device)?;
    let [graphed, compiled] = [program.graphed(), program.compiled()];
    for each in [&graphed, &compiled] {
        assert_outputs("mixtral", &each.call_named(part("mixtral", "inputs", device)?)?)?;
    }
    let report = compiled.report().unwrap();
    assert!(
        graphed.report().is_none() && 3 * report.nodes().len() < 2 * report.captured_nodes(),
        "{report}"
    );
    Ok(())
}
