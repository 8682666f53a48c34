//! Making a program from a file. Everything that can be refused is, before a weight is read.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use aten::ScalarType::{BFloat16, Double, Float, Half};
use aten::{Device, Result, ScalarType, Tensor};

use super::{LoadOptions, Loaded, Source};
use crate::error::{bail, damaged};
use crate::file::schema::{GraphModule, InputSpec, OutputSpec};
use crate::file::{File, Weight, WeightKind};
use crate::graph::{self, Placement};
use crate::signature::{Form, Signature};

const FLOATS: [ScalarType; 4] = [Half, BFloat16, Double, Float];

pub(super) fn load(path: &Path, device: Device, options: &LoadOptions) -> Result<Loaded> {
    let (file, program) = File::open(path, options.model.as_deref())?;
    let (module, mut signature) = (&program.graph_module, Signature::new(&program)?);
    let placement = Placement {
        // This finds a GPU that is missing, and gives one that is there its index.
        device: aten::empty([0], device)?.device(),
        was_on_gpu: was_on_gpu(module),
        cast: cast(&file.weights, &signature, options.dtype)?,
    };
    let mut graph = graph::compile(&module.graph, placement, &options.ops)?;
    for spec in &module.signature.input_specs {
        if let InputSpec::CustomObj { custom_obj_name: name } = spec {
            bail!(Unsupported, "`{name}` is an object of a C++ class, which only PyTorch can run");
        }
    }
    for spec in signature.inputs.iter_mut().chain(&mut signature.outputs) {
        if let Form::Tensor { .. } = spec.form {
            spec.dtype = placement.dtype(spec.dtype);
        }
    }

    let mut sources = vec![Source::Nothing; module.graph.inputs.len()];
    for (at, spec) in signature.inputs.iter().enumerate() {
        sources[spec.position] = Source::Input(at);
    }
    let mutations = mutations(module, &file.weights)?;
    let mut changes = Vec::from_iter((0..sources.len()).map(|input| graph.writes_input(input)));
    mutations.iter().for_each(|&(_, input)| changes[input] = true);
    let is_constant = |weight: &Weight| {
        matches!(weight.kind(), WeightKind::Transient | WeightKind::Constant)
            && weight.input.is_some_and(|input| !changes[input])
    };
    for (at, weight) in file.weights.iter().enumerate() {
        let Some(input) = weight.input else { continue };
        sources[input] = match weight.kind() != WeightKind::Parameter && changes[input] {
            true => Source::State(at),
            false => Source::Weight(at),
        };
    }
    let has_fixed_steps = graph.assign_roles(|input| match sources[input] {
        Source::Weight(at) => is_constant(&file.weights[at]),
        Source::Input(at) => matches!(signature.inputs[at].form, Form::Integer { .. }),
        Source::State(_) | Source::Nothing => false,
    });

    let tensors = read_weights(&file, placement, is_constant, options.trainable)?;
    let constants = file.weights.iter().zip(&tensors).filter(|(weight, _)| is_constant(weight));
    Ok(Loaded {
        constants: has_fixed_steps.then(|| constants.map(|(_, tensor)| tensor.clone()).collect()),
        output_names: signature.outputs.iter().map(|spec| spec.name().to_owned()).collect(),
        memos: Default::default(),
        file,
        signature,
        placement,
        graph,
        sources,
        mutations,
        tensors,
    })
}

/// A graph with no inputs shows its device only in what it makes.
fn was_on_gpu(GraphModule { graph, .. }: &GraphModule) -> bool {
    let values = if graph.inputs.is_empty() { &graph.outputs } else { &graph.inputs };
    let mut metas = values.iter().filter_map(|value| graph.tensor_values.get(value.name()?));
    metas.any(|meta| !meta.device.is_cpu())
}

/// The dtype of most of the parameters, or else of the other weights or the inputs, and the one to take
/// its place.
fn cast(
    weights: &[Weight],
    signature: &Signature,
    to: Option<ScalarType>,
) -> Result<Option<(ScalarType, ScalarType)>> {
    let Some(to) = to else { return Ok(None) };
    if !FLOATS.contains(&to) {
        bail!(Dtype, "a program can be cast to float16, bfloat16, float32 or float64, not to {to}");
    }
    let share = |&dtype: &ScalarType| {
        let own = || weights.iter().filter(|weight| weight.dtype() == dtype);
        let parameters = own().filter(|weight| weight.kind() == WeightKind::Parameter);
        let inputs = signature.inputs.iter().filter(|spec| spec.dtype == dtype);
        (
            parameters.map(|weight| weight.numel() as u128).sum::<u128>(),
            inputs.count(),
            own().count(),
        )
    };
    Ok(FLOATS.into_iter().max_by_key(share).filter(|&from| from != to).map(|from| (from, to)))
}

/// The outputs of a functional graph that are the new values of its inputs, each with that input.
fn mutations(module: &GraphModule, weights: &[Weight]) -> Result<Vec<(usize, usize)>> {
    let by_name =
        HashMap::<_, _>::from_iter(weights.iter().map(|weight| (weight.name(), weight.input)));
    let inputs = module.graph.inputs.iter().enumerate();
    let by_placeholder = HashMap::<_, _>::from_iter(inputs.map(|(at, input)| (input.name(), at)));
    let mut mutations = Vec::new();
    for (output, spec) in module.signature.output_specs.iter().enumerate() {
        let (name, input) = match spec {
            OutputSpec::BufferMutation { buffer_name: name }
            | OutputSpec::ParameterMutation { parameter_name: name } => {
                (name, by_name.get(name.as_str()).copied().flatten())
            }
            OutputSpec::UserInputMutation { user_input_name: name } => {
                (name, by_placeholder.get(&Some(name.as_str())).copied())
            }
            OutputSpec::GradientToParameter {} | OutputSpec::GradientToUserInput {} => bail!(
                Unsupported,
                "its graph includes a backward pass; export the forward pass alone, which can be trained here"
            ),
            OutputSpec::UserOutput {} | OutputSpec::LossOutput {} | OutputSpec::Token {} => {
                continue;
            }
        };
        let missing = || damaged(format_args!("it changes `{name}`, which it does not take"));
        mutations.push((output, input.ok_or_else(missing)?));
    }
    Ok(mutations)
}

/// Reads one storage at a time, and sends it on before the next.
fn read_weights(
    file: &File,
    placement: Placement,
    is_constant: impl Fn(&Weight) -> bool,
    trainable: bool,
) -> Result<Vec<Tensor>> {
    let (mut storages, mut by_name) = (HashMap::new(), HashMap::<_, Tensor>::new());
    let mut tensors = Vec::new();
    for weight in &file.weights {
        if let Some(first) = weight.tied_to().and_then(|name| by_name.get(name)) {
            tensors.push(first.clone());
            continue;
        }
        let dtype = match is_constant(weight) {
            true => placement.inner_dtype(weight.dtype()),
            false => placement.dtype(weight.dtype()),
        };
        let device = placement.device(weight.was_on_cpu);
        let storage = match storages.entry((weight.storage(), dtype, device)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(file.storage(weight)?.to((dtype, device))?),
        };
        let learns = trainable && weight.kind() == WeightKind::Parameter && weight.requires_grad;
        let tensor = weight.within(storage)?.with_requires_grad(learns)?;
        by_name.insert(weight.name(), tensor.clone());
        tensors.push(tensor);
    }
    Ok(tensors)
}
