//! Makes a sample's calls through the table of ATen's overloads.

use anyhow::{Context, Result, bail};
use aten::{Complex, Device, Layout, MemoryFormat, Scalar, Tensor};
use aten_export::{Overload, Value};
use serde_json::Value as Json;

use super::case::{Call, Case, tagged};
use crate::conform::recorded::from_bytes;

/// The values of a sample that is under way.
pub(super) struct Run {
    device: Device,
    /// For each input, its whole storage.
    pub(super) storages: Vec<Tensor>,
    pub(super) inputs: Vec<Tensor>,
    results: Vec<Value>,
}

impl Run {
    /// With `history`, the inputs that are not constant require a gradient.
    pub(super) fn new(case: &Case, device: Device, history: bool) -> Result<Self> {
        let mut run =
            Self { device, storages: Vec::new(), inputs: Vec::new(), results: Vec::new() };
        for input in &case.inputs {
            let storage = match input.storage_of {
                Some(at) => run.storages.get(at).context("there is no such storage")?.clone(),
                None => from_bytes(&input.storage(), input.dtype)?.to(device)?,
            };
            let tensor = storage.as_strided(&input.sizes, &input.strides, input.offset)?.detach();
            tensor.requires_grad_(history && !input.constant)?;
            run.inputs.push(tensor);
            run.storages.push(storage);
        }
        Ok(run)
    }

    /// The outer error is a fault of the recording, and the inner one the op's refusal.
    pub(super) fn call(&mut self, call: &Call) -> Result<aten::Result<()>> {
        let op = Overload::find(&call.op).context("the table has no such op")?;
        let args = call.args.iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
        let keywords = call.kwargs.iter().map(|(name, arg)| Ok((&**name, self.value(arg)?)));
        let keywords = keywords.collect::<Result<Vec<_>>>()?;
        call.seed.map(aten::manual_seed).transpose()?;
        Ok(op.call(args, keywords).map(|value| self.results.extend(value.flatten())))
    }

    pub(super) fn call_all(&mut self, calls: &[Call]) -> Result<()> {
        calls.iter().try_for_each(|call| self.call(call)?.context("refused"))
    }

    pub(super) fn value(&self, arg: &Json) -> Result<Value> {
        Ok(match arg {
            Json::Null => Value::None,
            Json::Bool(flag) => (*flag).into(),
            Json::Number(_) => number(arg)?.into(),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => {
                Value::List(items.iter().map(|item| self.value(item)).collect::<Result<_>>()?)
            }
            Json::Object(_) => {
                let (tag, value) = tagged(arg).context("an argument is empty")?;
                let at = value.as_u64().map_or(usize::MAX, |at| at as usize);
                match (tag, value.as_str().unwrap_or_default()) {
                    ("input", _) => self.inputs.get(at).context("there is no such input")?.into(),
                    ("result", _) => self.results.get(at).context("a result is missing")?.clone(),
                    ("float" | "complex", _) => number(arg)?.into(),
                    ("dtype", name) => Value::Dtype(name.parse()?),
                    ("device", "cpu") => self.device.into(),
                    ("layout", "strided") => Layout::Strided.into(),
                    ("layout", _) => Layout::Sparse.into(),
                    ("memory_format", "contiguous_format") => MemoryFormat::Contiguous.into(),
                    ("memory_format", "preserve_format") => MemoryFormat::Preserve.into(),
                    ("memory_format", "channels_last") => MemoryFormat::ChannelsLast.into(),
                    ("memory_format", "channels_last_3d") => MemoryFormat::ChannelsLast3d.into(),
                    _ => bail!("{arg} is not an argument"),
                }
            }
        })
    }
}

fn number(arg: &Json) -> Result<Scalar> {
    Ok(match tagged(arg) {
        Some(("float", Json::String(text))) => text.parse::<f64>()?.into(),
        Some(("complex", parts)) => {
            Scalar::Complex(Complex::new(number(&parts[0])?.cast(), number(&parts[1])?.cast()))
        }
        _ => (arg.as_i64().map(Scalar::from))
            .or(arg.as_u64().map(Scalar::from))
            .or(arg.as_f64().map(Scalar::from))
            .with_context(|| format!("{arg} is not a number"))?,
    })
}
