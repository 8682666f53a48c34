//! One call: from checked inputs to the graph's, and from its results to outputs and changed state.

use std::sync::{Arc, MutexGuard, PoisonError};

use aten::{Device, Result, ScalarType, Tensor};

use super::{Loaded, Outputs, Source};
use crate::Value;
use crate::error::{bail, damaged};
use crate::graph::{Call, Clock, Memo, Reuse};
use crate::signature::{Extents, Form, Spec};

/// The number of sets of sizes whose memos are kept.
const MAX_MEMOS: usize = 4;

/// All that the results of the fixed steps depend on, besides the constants.
#[derive(Debug, PartialEq)]
pub(super) struct Key {
    pub(super) extents: Extents,
    autocast: [Option<ScalarType>; 2],
    default_dtype: ScalarType,
    /// No other stream could order itself after work that it does not know of.
    #[cfg(feature = "cuda")]
    stream: Option<aten::cuda::Stream>,
}

impl Key {
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    pub(super) fn new(extents: Extents, device: Device) -> Result<Self> {
        Ok(Self {
            extents,
            autocast: [Device::CPU, Device::CUDA].map(aten::autocast_dtype),
            default_dtype: aten::default_dtype(),
            #[cfg(feature = "cuda")]
            stream: device
                .is_cuda()
                .then(|| aten::cuda::current_stream(device.index()))
                .transpose()?,
        })
    }

    /// A user's graph could outlive a memo's truth, so it gets every op.
    fn is_capturing(&self) -> Result<bool> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = &self.stream {
            return Ok(stream.is_capturing()?);
        }
        Ok(false)
    }

    #[cfg(feature = "cuda")]
    pub(super) fn on_any_stream(self) -> Self {
        Self { stream: None, ..self }
    }
}

impl Loaded {
    pub(super) fn call(&self, inputs: &[Tensor], clock: Option<&mut Clock>) -> Result<Outputs> {
        let key = Key::new(self.signature.check(inputs)?, self.placement.device)?;
        let Some(constants) =
            self.constants.as_ref().filter(|_| !key.is_capturing().unwrap_or(true))
        else {
            return self.run(inputs, &key.extents, &mut Reuse::Nothing, clock);
        };
        let known = self.memos().iter().find(|(own, _)| *own == key).map(|(_, memo)| memo.clone());
        if let Some(memo) = known.filter(|memo| memo.is_usable()) {
            return self.run(inputs, &key.extents, &mut Reuse::recall(&memo), clock);
        }
        let mut memo = Memo::new(constants);
        let outputs = self.run(inputs, &key.extents, &mut Reuse::Record(&mut memo), clock)?;
        let mut memos = self.memos();
        memos.retain(|(own, _)| *own != key);
        if memo.is_usable() {
            memos.insert(0, (key, Arc::new(memo)));
            memos.truncate(MAX_MEMOS);
        }
        Ok(outputs)
    }

    fn memos(&self) -> MutexGuard<'_, Vec<(Key, Arc<Memo>)>> {
        self.memos.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn run(
        &self,
        inputs: &[Tensor],
        extents: &[i64],
        reuse: &mut Reuse<'_>,
        clock: Option<&mut Clock>,
    ) -> Result<Outputs> {
        let mut arguments = self.arguments(inputs, extents)?;
        let targets = self.targets(&mut arguments)?;
        let mut call = Call { narrow: self.placement.narrow(), clock };
        let mut results = self.graph.run(arguments, &mut call, reuse)?;

        // What is about to be overwritten, or serves later calls, cannot be given away.
        for result in &mut results {
            if let Value::Tensor(tensor) = result
                && (targets.iter().any(|target| target.is_alias_of(tensor))
                    || reuse.memo().is_some_and(|memo| memo.shares(tensor)))
            {
                *tensor = tensor.deep_clone()?;
            }
        }
        for (&(output, input), target) in self.mutations.iter().zip(&targets) {
            let Some(value) = results[output].as_tensor() else {
                return Err(damaged("the new value of a tensor is not a tensor"));
            };
            match self.sources[input] {
                Source::Input(_) => _ = target.copy_(value)?,
                _ => _ = target.detach().copy_(&value.detach())?,
            }
        }
        let output = |spec: &Spec| match (&results[spec.position], &spec.form) {
            (Value::Tensor(tensor), _) if call.narrow == Some(spec.dtype) => tensor.to(spec.dtype),
            (Value::Tensor(tensor), _) => Ok(tensor.clone()),
            (&Value::Scalar(number), Form::Number) => {
                aten::full([], number, (spec.dtype, Device::CPU))
            }
            (other, _) => {
                bail!(InvalidArgument, "the output `{}` is {}", spec.name(), other.kind())
            }
        };
        let tensors = self.signature.outputs.iter().map(output).collect::<Result<_>>()?;
        Ok(Outputs { tensors, names: self.output_names.clone() })
    }

    /// The graph's inputs.
    pub(super) fn arguments(&self, inputs: &[Tensor], extents: &[i64]) -> Result<Vec<Value>> {
        let argument = |source: &Source| match *source {
            Source::Nothing => Ok(Value::None),
            Source::Weight(at) => Ok(Value::from(&self.tensors[at])),
            // What the call writes to it must leave it no history.
            Source::State(at) => Ok(self.tensors[at].detach().into()),
            Source::Input(at) => self.argument(at, &inputs[at], extents),
        };
        self.sources.iter().map(argument).collect()
    }

    fn argument(&self, at: usize, tensor: &Tensor, extents: &[i64]) -> Result<Value> {
        let (spec, device) = (&self.signature.inputs[at], self.placement.device);
        match spec.form {
            Form::Tensor { was_on_cpu } if self.placement.device(was_on_cpu) != device => {
                tensor.to(Device::CPU).map(Value::from)
            }
            Form::Tensor { .. } if tensor.device() == device => Ok(tensor.into()),
            Form::Tensor { .. } => bail!(
                Device,
                "input {at} (`{}`) is on {}, and the program on {device}; move it there with `to`",
                spec.name(),
                tensor.device()
            ),
            _ => Ok(extents[self.signature.first_extent(at)].into()),
        }
    }

    /// The tensors that a functional graph's results are copied to. The backward pass may need their old
    /// values, so if there can be one, the graph is given copies.
    fn targets(&self, arguments: &mut [Value]) -> Result<Vec<Tensor>> {
        let needs_gradient = |value: &Value| value.as_tensor().is_some_and(Tensor::requires_grad);
        let records = !self.mutations.is_empty()
            && aten::is_grad_enabled()
            && arguments.iter().any(needs_gradient);
        let target = |&(_, input): &(usize, usize)| match &mut arguments[input] {
            Value::Tensor(tensor) if records => Ok(std::mem::replace(tensor, tensor.deep_clone()?)),
            Value::Tensor(tensor) => Ok(tensor.clone()),
            _ => Err(damaged("it changes an input that is not a tensor")),
        };
        self.mutations.iter().map(target).collect()
    }
}
