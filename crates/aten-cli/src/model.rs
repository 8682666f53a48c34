//! What `run` and `bench` share: loading a model and its inputs.

use std::path::PathBuf;

use anyhow::{Context, Result};
use aten::{Device, ScalarType, Tensor, cuda};
use aten_export::{LoadOptions, Program};

use crate::files::{Choice, Contents};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// A file that torch.export.save wrote
    #[arg(value_name = "MODEL.pt2")]
    pub(crate) model: PathBuf,
    /// The inputs, named 0, 1, .. in flattened order or by their names [default: the model's samples]
    #[arg(long, value_name = "FILE")]
    pub(crate) inputs: Option<PathBuf>,
    /// Cast the floating-point weights and inputs, as in bfloat16
    #[arg(long, value_parser = floating_dtype)]
    dtype: Option<ScalarType>,
    /// Let float32 products on a GPU round their inputs to TF32, which is faster and less exact
    #[arg(long)]
    tf32: bool,
    /// The seed of the model's random ops, as in torch.manual_seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    choice: Choice,
}

impl Args {
    /// Makes `device` the current one, and gives the model and its inputs there.
    pub(crate) fn load(&self, device: Device, trainable: bool) -> Result<(Program, Vec<Tensor>)> {
        select(device).with_context(|| format!("cannot use the device {device}"))?;
        aten::set_allow_tf32(self.tf32);
        // This is the quicker of the two to read, so a mistake in it shows sooner.
        let given = self.inputs.as_deref().map(|path| Contents::load(path, device)).transpose()?;

        let mut options = LoadOptions::new().with_trainable(trainable);
        if let Some(dtype) = self.dtype {
            options = options.with_dtype(dtype);
        }
        if let Some(name) = &self.choice.name {
            options = options.with_model(name);
        }
        let program = Program::load_with(&self.model, device, options)?;
        let inputs = match given.zip(self.inputs.as_ref()) {
            Some((named, path)) => {
                program.arrange(named).with_context(|| path.display().to_string())?
            }
            None => program.sample_inputs().context("cannot run without --inputs")?,
        };
        aten::manual_seed(self.seed)?;
        let inputs = self.cast(&program, inputs)?;
        Ok((program, inputs))
    }

    /// Gives the inputs the floating-point dtypes that `--dtype` has made the model take.
    fn cast(&self, program: &Program, mut inputs: Vec<Tensor>) -> aten::Result<Vec<Tensor>> {
        for (input, spec) in inputs.iter_mut().zip(program.inputs()) {
            if self.dtype == Some(spec.dtype()) && input.dtype().is_floating_point() {
                *input = input.to(spec.dtype())?;
            }
        }
        Ok(inputs)
    }
}

fn select(device: Device) -> aten::Result<()> {
    if device.is_cuda() {
        cuda::check_available()?;
        cuda::set_device(device.index().unwrap_or(0))?;
    }
    Ok(())
}

pub(crate) fn floating_dtype(text: &str) -> Result<ScalarType, &'static str> {
    let dtype = text.parse().ok().filter(|dtype: &ScalarType| dtype.is_floating_point());
    dtype.ok_or("expected a floating-point dtype, such as float32, float16 or bfloat16")
}
