//! Our side of a case: the ATen calls that PyTorch made for it, as `peer/record.py` writes them down.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use aten::autograd::{BackwardOptions, grad_with};
use aten::{Device, MemoryFormat, Tensor, TensorOptions};
use aten_export::{Overload, Value};
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Program {
    /// The calls that make the inputs, which are not timed.
    setup: Vec<Step>,
    work: Vec<Step>,
    /// The results whose gradients the work also finds.
    trained: Vec<usize>,
    output: usize,
}

#[derive(Deserialize)]
struct Step {
    op: String,
    positional: Vec<Argument>,
    keywords: BTreeMap<String, Argument>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Argument {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    Dtype(String),
    Device,
    ChannelsLast(bool),
    /// Results are numbered from the first step's on.
    Result(usize),
    List(Vec<Argument>),
}

/// The results so far.
#[derive(Clone)]
struct Results {
    device: Device,
    values: Vec<Value>,
}

impl Results {
    fn value(&self, argument: &Argument) -> Value {
        match argument {
            Argument::None => Value::None,
            &Argument::Bool(value) => value.into(),
            &Argument::Int(value) => value.into(),
            &Argument::Float(value) => value.into(),
            Argument::Str(text) => text.as_str().into(),
            Argument::Dtype(name) => Value::Dtype(name.parse().expect("PyTorch has our dtypes")),
            Argument::Device => self.device.into(),
            Argument::ChannelsLast(true) => MemoryFormat::ChannelsLast.into(),
            Argument::ChannelsLast(false) => MemoryFormat::Contiguous.into(),
            &Argument::Result(at) => self.values[at].clone(),
            Argument::List(items) => {
                Value::List(items.iter().map(|item| self.value(item)).collect())
            }
        }
    }

    fn run(&mut self, steps: &[Step]) -> Result<()> {
        for Step { op, positional, keywords } in steps {
            let op = Overload::find(op).with_context(|| format!("we have no {op}"))?;
            let positional = positional.iter().map(|argument| self.value(argument));
            let keywords = keywords.iter().map(|(name, argument)| (&**name, self.value(argument)));
            let result = op.call(positional, keywords)?;
            self.values.extend(result.flatten());
        }
        Ok(())
    }

    fn tensor(&self, at: usize) -> Result<Tensor> {
        self.values[at].as_tensor().cloned().context("a result is no tensor")
    }
}

impl Program {
    /// Makes the inputs, with the seeds of `Peer.prepare`, and gives the work to time.
    pub(super) fn prepare(self, device: Device) -> Result<impl Fn() -> Result<Tensor>> {
        let mut inputs = Results { device, values: Vec::new() };
        aten::manual_seed(0)?;
        inputs.run(&self.setup)?;
        let trained =
            self.trained.iter().map(|&at| Ok(inputs.tensor(at)?.with_requires_grad(true)?));
        let trained: Vec<Tensor> = trained.collect::<Result<_>>()?;
        let forward = move || {
            let mut results = inputs.clone();
            results.run(&self.work)?;
            results.tensor(self.output)
        };
        let mut cotangent = None;
        if !trained.is_empty() {
            let output = forward()?;
            aten::manual_seed(2)?;
            let plain = aten::randn(output.sizes(), (output.dtype(), device))?;
            cotangent =
                Some(aten::empty_like(&output, TensorOptions::new())?.copy_(&plain)?.clone());
        }
        aten::manual_seed(1)?;
        Ok(move || match &cotangent {
            None => forward(),
            Some(cotangent) => {
                let options = BackwardOptions::new().with_gradient(cotangent);
                Ok(grad_with(&[forward()?], &trained, options)?.swap_remove(0))
            }
        })
    }
}
