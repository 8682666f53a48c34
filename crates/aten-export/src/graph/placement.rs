//! What becomes of the devices and dtypes that a graph names.
//!
//! Note [Casting a graph]
//! A graph spells out the dtype that it was traced in, so casting its weights is not enough. Usually each
//! mention of the old dtype becomes the new one. From float32 to 16 bits that would spoil the parts which
//! the model keeps in float32 on purpose, such as a norm's sum of squares or a rotary embedding's angles:
//! `x.float()` and the later `to(x.dtype)` are both spelt `to(float32)`. So there the graph keeps its
//! dtypes, and its constants theirs. A float32 tensor is narrowed only where an op takes it together with a
//! narrow one, which is where the model's own code would have had to cast it.

use aten::ScalarType::{Double, Float};
use aten::{Device, Result, ScalarType, finfo};

use super::action::items;
use crate::Value;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub(crate) device: Device,
    /// Whether the program was exported on some other device than the CPU.
    pub(crate) was_on_gpu: bool,
    /// The dtype that it was exported in, and another that it is to run in.
    pub(crate) cast: Option<(ScalarType, ScalarType)>,
}

impl Placement {
    /// What a program on a GPU kept on the CPU stays there.
    pub(crate) fn device(&self, was_on_cpu: bool) -> Device {
        if was_on_cpu && self.was_on_gpu { Device::CPU } else { self.device }
    }

    /// The dtype of a weight, an input or an output.
    pub(crate) fn dtype(&self, dtype: ScalarType) -> ScalarType {
        match self.cast {
            Some((from, to)) if dtype == from || (dtype, to) == (Float, Double) => to,
            _ => dtype,
        }
    }

    /// The dtype that the graph means, which is also that of a constant.
    pub(crate) fn inner_dtype(&self, dtype: ScalarType) -> ScalarType {
        if self.narrow().is_some() { dtype } else { self.dtype(dtype) }
    }

    /// The dtype that a float32 program is narrowed to.
    pub(crate) fn narrow(&self) -> Option<ScalarType> {
        self.cast.filter(|&(from, to)| from == Float && to != Double).map(|(_, to)| to)
    }

    /// A mask's least number becomes that of the new dtype, where it would overflow.
    pub(super) fn number(&self, value: f64) -> f64 {
        match self.cast.map(|(_, to)| finfo(to)) {
            Some(Ok(to)) if value.is_finite() && value.abs() >= 1e30 => value.clamp(to.min, to.max),
            _ => value,
        }
    }
}

/// If some tensors are float32 and some are `narrow`, makes them all narrow, or all like the first
/// if the op writes to that.
pub(super) fn narrow_mixed(
    arguments: &mut [Value],
    narrow: ScalarType,
    keeps_first: bool,
) -> Result<()> {
    let dtypes = || arguments.iter().flat_map(items).filter_map(|x| Some(x.as_tensor()?.dtype()));
    if !dtypes().any(|dtype| dtype == narrow) || !dtypes().any(|dtype| dtype == Float) {
        return Ok(());
    }
    let widens = keeps_first && dtypes().next() == Some(Float);
    let (from, to) = if widens { (narrow, Float) } else { (Float, narrow) };
    for argument in arguments {
        let values = match argument {
            Value::List(items) => items,
            value => std::slice::from_mut(value),
        };
        for value in values {
            if let Value::Tensor(tensor) = value
                && tensor.dtype() == from
            {
                *tensor = tensor.to(to)?;
            }
        }
    }
    Ok(())
}
