//! `aten run`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use aten::autograd::{self, BackwardOptions};
use aten::{Device, Tensor, TensorOptions, cuda};
use aten_export::{Outputs, Program};

use crate::console::{self, printable, say};
use crate::files::{Contents, Destination, Format, is_same_file};
use crate::model;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    model: model::Args,
    /// Write the outputs here, named 0, 1, .. in flattened order [default: print them]
    #[arg(long, value_name = "FILE")]
    outputs: Option<PathBuf>,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// Also run backward, from the gradient that this file has under each output's name
    #[arg(long, value_name = "FILE", requires = "gradients")]
    cotangents: Option<PathBuf>,
    /// Write each parameter's gradient here, under each of its names
    #[arg(long, value_name = "FILE", requires = "cotangents")]
    gradients: Option<PathBuf>,
    /// Run it all as one compiled graph. It needs a GPU
    #[arg(long)]
    compile: bool,
    /// Say what was fused, and why the rest was not, on the standard error
    #[arg(long, requires = "compile")]
    report: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(!args.compile || args.device.is_cuda(), "--compile needs --device cuda");
    let outputs_file = args.destination(&args.outputs, &args.gradients)?;
    let gradients_file = args.destination(&args.gradients, &args.outputs)?;
    let cotangents = args.cotangents.as_deref().map(|path| Contents::load(path, args.device));
    let cotangents = cotangents.transpose()?;

    let (program, inputs) = args.model.load(args.device, cotangents.is_some())?;
    let both_passes = || -> Result<Outputs> {
        let outputs = program.call(&inputs)?;
        if let Some((cotangents, path)) = cotangents.zip(args.cotangents.as_ref()) {
            let seeds = arrange(&program, &outputs, cotangents);
            backward(&outputs, &seeds.with_context(|| path.display().to_string())?)?;
        }
        Ok(outputs)
    };
    let outputs = if args.compile { args.compiled(both_passes)? } else { both_passes()? };
    // A kernel's fault shows only now, so nothing is written or printed before this.
    let on_host = |(index, output): (usize, &Tensor)| {
        Ok((index.to_string(), output.detach().to(Device::CPU)?))
    };
    let results: Vec<_> = outputs.iter().enumerate().map(on_host).collect::<Result<_>>()?;

    if let Some(file) = gradients_file {
        file.write(&gradients(&program)?)?;
    }
    if let Some(file) = outputs_file {
        file.write(&results)?;
    }
    let prints = args.outputs.as_ref().is_none_or(|path| {
        args.model.inputs.is_none() && !is_same_file(path, Path::new("/dev/stdout"))
    });
    if prints {
        for ((position, x), spec) in results.iter().zip(program.outputs()) {
            let name = Some(spec.name()).filter(|name| !name.is_empty() && name != position);
            let name = name.map(|name| format!(" ({})", printable(name))).unwrap_or_default();
            say(format_args!("{position}{name}: {} {:?}\n{x}", x.dtype(), x.sizes()))?;
        }
    }
    Ok(())
}

impl Args {
    /// Runs `work` once, as a compiled graph.
    fn compiled(&self, work: impl FnOnce() -> Result<Outputs>) -> Result<Outputs> {
        let (graph, outputs) =
            cuda::Graph::try_compile(work).context("cannot compile the model")?;
        graph.report().filter(|_| self.report).inspect(|report| eprintln!("{report}"));
        Ok(graph.replay().and(Ok(outputs))?)
    }

    /// A file to write, which is none of those that are read, nor the other one that is written.
    fn destination<'a>(
        &self,
        path: &'a Option<PathBuf>,
        other: &Option<PathBuf>,
    ) -> Result<Option<Destination<'a>>> {
        let Some(path) = path else { return Ok(None) };
        let optional = [&self.model.inputs, &self.cotangents, other].into_iter().flatten();
        let used = Vec::from_iter(optional.chain([&self.model.model]).map(PathBuf::as_path));
        let format = Format::from_name(path).unwrap_or(Format::Safetensors);
        Destination::new(path, format, &used).map(Some)
    }
}

/// The cotangent of each output, if it has one.
fn arrange(
    program: &Program,
    outputs: &[Tensor],
    cotangents: Vec<(String, Tensor)>,
) -> Result<Vec<Option<Tensor>>> {
    let mut seeds = vec![None; outputs.len()];
    for (name, cotangent) in cotangents {
        let position = (0..outputs.len()).find(|position| position.to_string() == name);
        let Some(at) = position.or_else(|| program.outputs().iter().position(|o| o.name() == name))
        else {
            let count = console::counted(outputs.len(), "output");
            bail!("no output is named {name:?}; the model has {count}, numbered from 0");
        };
        let (output, dtype) = (&outputs[at], outputs[at].dtype());
        ensure!(
            cotangent.sizes() == output.sizes(),
            "the cotangent {name:?} has sizes {:?}, and its output has {:?}",
            cotangent.sizes(),
            output.sizes()
        );
        ensure!(
            !output.requires_grad() || can_seed(&cotangent, output),
            "the cotangent {name:?} is {}, and its output is {dtype}",
            cotangent.dtype()
        );
        ensure!(seeds[at].replace(cotangent).is_none(), "output {at} has two cotangents");
    }
    Ok(seeds)
}

/// A cotangent may have another precision than its output, but is the same kind of number.
fn can_seed(cotangent: &Tensor, output: &Tensor) -> bool {
    let kind = |x: &Tensor| (x.dtype().is_floating_point(), x.dtype().is_complex());
    kind(cotangent) == kind(output)
}

fn backward(outputs: &[Tensor], seeds: &[Option<Tensor>]) -> Result<()> {
    let (mut roots, mut options, mut unseeded) = (Vec::new(), BackwardOptions::new(), Vec::new());
    for (position, (output, seed)) in outputs.iter().zip(seeds).enumerate() {
        match seed {
            _ if !output.requires_grad() => {}
            None => unseeded.push(position.to_string()),
            Some(seed) => {
                roots.push(output);
                options = options.with_gradient(seed);
            }
        }
    }
    if !unseeded.is_empty() {
        let names = console::some_of(&unseeded);
        console::warn(format_args!(
            "outputs with no cotangent add nothing to the gradients: {names}"
        ));
    }
    if !roots.is_empty() {
        autograd::backward_with(&roots, options)
            .map_err(|error| anyhow!("the backward pass failed in {error}"))?;
    }
    Ok(())
}

/// A frozen parameter has no gradient, and one that no output depends on has zeros.
fn gradients(program: &Program) -> Result<Vec<(String, Tensor)>> {
    let trainable = program.named_parameters().into_iter().filter(|(_, x)| x.requires_grad());
    let gradient = |(name, x): (String, Tensor)| match x.grad() {
        Some(gradient) => Ok((name, gradient)),
        None => Ok((name, aten::zeros_like(&x, TensorOptions::from(Device::CPU))?)),
    };
    trainable.map(gradient).collect()
}
