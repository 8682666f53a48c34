//! A case's arguments as aten's values.

use std::collections::BTreeMap;
use std::ops::Index;

use anyhow::Result;
use aten::{Device, MemoryFormat, Operand, Scalar, ScalarType, Slice, Tensor, TensorOptions};

use super::case::{Case, Value};
use crate::conform::recorded::from_bytes;

/// Arguments by position and by keyword. One that was not given is [`Arg::None`].
pub(super) struct Call {
    pub(super) device: Device,
    args: Vec<Arg>,
    kwargs: BTreeMap<String, Arg>,
    /// The whole storage of each tensor, in order, with the bytes that it had at first.
    pub(super) storages: Vec<(Tensor, Vec<u8>)>,
    /// In a case of gradients, the tensors that require one.
    pub(super) leaves: Option<Vec<Tensor>>,
}

/// One argument. Asking it for another type than it has is a mistake in the table, and panics.
#[derive(Debug)]
pub(super) enum Arg {
    None,
    Scalar(Scalar),
    Name(String),
    List(Vec<Arg>),
    Slice(Slice),
    Tensor(Tensor),
}

impl Call {
    pub(super) fn new(case: &Case, device: Device) -> Result<Self> {
        let (args, kwargs, storages) = Default::default();
        let leaves = (!case.grads.is_empty()).then(Vec::new);
        let mut call = Self { device, args, kwargs, storages, leaves };
        call.args = case.args.iter().map(|value| call.make(value)).collect::<Result<_>>()?;
        for (name, value) in &case.kwargs {
            let arg = call.make(value)?;
            call.kwargs.insert(name.clone(), arg);
        }
        Ok(call)
    }

    /// The first argument, which is a tensor.
    pub(super) fn this(&self) -> &Tensor {
        self[0].tensor()
    }

    pub(super) fn replace_this(&mut self, tensor: Tensor) {
        self.args[0] = Arg::Tensor(tensor);
    }

    pub(super) fn has_keywords(&self) -> bool {
        !self.kwargs.is_empty()
    }

    /// The options of a factory.
    pub(super) fn options(&self) -> TensorOptions {
        let options = TensorOptions::from(self.device);
        let options = self["dtype"].given().map_or(options, |a| options.with_dtype(a.dtype()));
        self["memory_format"].given().map_or(options, |a| options.with_memory_format(a.format()))
    }

    fn make(&mut self, value: &Value) -> Result<Arg> {
        Ok(match value {
            Value::None => Arg::None,
            Value::Bool(value) => Arg::Scalar((*value).into()),
            Value::Int(value) => Arg::Scalar((*value).into()),
            Value::Float(value) => Arg::Scalar((*value).into()),
            Value::NonFinite { float } => Arg::Scalar(float.parse::<f64>()?.into()),
            Value::Name(name) => Arg::Name(name.clone()),
            Value::List(items) => {
                Arg::List(items.iter().map(|item| self.make(item)).collect::<Result<_>>()?)
            }
            Value::Slice { slice: [start, end, step] } => {
                let whole = Slice::new(start.unwrap_or(0), end.unwrap_or(i64::MAX));
                Arg::Slice(whole.with_step(step.unwrap_or(1)))
            }
            Value::Tensor(input) => {
                let bytes = input.storage();
                let device = if input.host { Device::CPU } else { self.device };
                let storage = from_bytes(&bytes, input.dtype)?.to(device)?;
                let tensor =
                    storage.as_strided(&input.sizes, &input.strides, input.offset)?.detach();
                if let Some(leaves) = self
                    .leaves
                    .as_mut()
                    .filter(|_| input.dtype.is_floating_point() && !input.constant)
                {
                    leaves.push(tensor.requires_grad_(true)?.clone());
                }
                self.storages.push((storage, bytes));
                Arg::Tensor(tensor)
            }
        })
    }
}

impl Index<usize> for Call {
    type Output = Arg;

    fn index(&self, position: usize) -> &Arg {
        self.args.get(position).unwrap_or(&Arg::None)
    }
}

impl Index<&str> for Call {
    type Output = Arg;

    fn index(&self, keyword: &str) -> &Arg {
        self.kwargs.get(keyword).unwrap_or(&Arg::None)
    }
}

impl Arg {
    pub(super) fn given(&self) -> Option<&Self> {
        (!matches!(self, Self::None)).then_some(self)
    }

    pub(super) fn tensor(&self) -> &Tensor {
        if let Self::Tensor(tensor) = self { tensor } else { self.is_not("tensor") }
    }

    pub(super) fn scalar(&self) -> Scalar {
        if let Self::Scalar(value) = self { *value } else { self.is_not("number") }
    }

    pub(super) fn name(&self) -> &str {
        if let Self::Name(name) = self { name } else { self.is_not("name") }
    }

    pub(super) fn slice(&self) -> Slice {
        if let Self::Slice(slice) = self { *slice } else { self.is_not("slice") }
    }

    /// A list, or one item as a list.
    pub(super) fn list(&self) -> &[Arg] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub(super) fn operand(&self) -> Operand<'_> {
        if let Self::Tensor(tensor) = self { tensor.into() } else { self.scalar().into() }
    }

    pub(super) fn flag(&self) -> bool {
        self.scalar().cast()
    }

    pub(super) fn int(&self) -> i64 {
        self.scalar().cast()
    }

    pub(super) fn float(&self) -> f64 {
        self.scalar().cast()
    }

    pub(super) fn ints(&self) -> Vec<i64> {
        self.list().iter().map(Self::int).collect()
    }

    pub(super) fn tensors(&self) -> Vec<Tensor> {
        self.list().iter().map(|item| item.tensor().clone()).collect()
    }

    pub(super) fn dtype(&self) -> ScalarType {
        self.name().parse().unwrap_or_else(|_| self.is_not("dtype"))
    }

    pub(super) fn format(&self) -> MemoryFormat {
        match self.name() {
            "contiguous_format" => MemoryFormat::Contiguous,
            "preserve_format" => MemoryFormat::Preserve,
            "channels_last" => MemoryFormat::ChannelsLast,
            "channels_last_3d" => MemoryFormat::ChannelsLast3d,
            _ => self.is_not("memory format"),
        }
    }

    pub(super) fn is_not(&self, expected: &str) -> ! {
        panic!("expected a {expected}, got {self:?}")
    }
}
