//! The inputs that a program was exported with.

use aten::{Device, Result, Tensor, pt};

use super::{Loaded, Program};
use crate::error::{bail, in_file};
use crate::signature::{Form, Spec, Turn};

impl Program {
    /// Reads the inputs that the model was exported with, ready for a call. It is an error if the file
    /// has none.
    #[track_caller]
    #[doc(alias = "example_inputs")]
    pub fn sample_inputs(&self) -> Result<Vec<Tensor>> {
        let Loaded { file, placement, .. } = &*self.0;
        in_file("sample_inputs", &file.path, || {
            let saved = file.samples()?;
            let sample = |spec: &Spec| match (&spec.form, find(&saved, &spec.way)) {
                (&Form::Integer { sample: Some(value), .. }, _) => aten::tensor(value, Device::CPU),
                (&Form::Tensor { was_on_cpu }, Some(pt::Value::Tensor(tensor))) => tensor
                    .detach()
                    .to((placement.dtype(tensor.dtype()), placement.device(was_on_cpu))),
                _ => bail!(
                    Unsupported,
                    "its sample inputs do not show `{}`, so give inputs of your own",
                    spec.name()
                ),
            };
            self.inputs().iter().map(sample).collect()
        })
    }
}

/// Follows the way to a leaf through a pickled object. Only Python knows how a class of the user's is
/// flattened, so that works where its keys are its attributes, and the order of those is never guessed.
fn find<'a>(value: &'a pt::Value, way: &[Turn]) -> Option<&'a pt::Value> {
    let [(at, key), rest @ ..] = way else { return Some(value) };
    let child = match (value, &**key, rest) {
        (pt::Value::Tuple(items) | pt::Value::List(items), ..) => items.get(*at),
        (pt::Value::Dict(entries), key, _) => value.get(key).or_else(|| Some(&entries.get(*at)?.1)),
        // The cache of transformers holds layers, and is flattened as a list of keys and one of values.
        (_, "key_cache" | "value_cache", [(layer, _)]) if value.get("layers").is_some() => {
            let part = if &**key == "key_cache" { "keys" } else { "values" };
            return value.get("layers")?.get(*layer as i64)?.get(part);
        }
        // A named tuple is pickled as the arguments of its class.
        (_, key, _) => value.get(key).or_else(|| value.get(*at as i64)),
    };
    find(child?, rest)
}
