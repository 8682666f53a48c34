//! Tensors in slots, the ops on them, and ordering those ops by hand.

use std::sync::{Arc, Mutex};

use aten::{CopyOptions, Device, Generator, Result, ScalarType, Tensor, cuda};

use super::program::{Op, SLOTS};

/// An event after each use of some bytes since their last write, and whether that use wrote.
type Uses = Arc<Mutex<Vec<(Arc<cuda::Event>, bool)>>>;

#[derive(Clone)]
pub(super) struct Value {
    pub(super) tensor: Tensor,
    /// Views share this only if they overlap.
    uses: Uses,
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self { tensor, uses: Uses::default() }
    }
}

/// How a program's ops run.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub(super) len: i64,
    pub(super) by_hand: bool,
}

impl Setting {
    /// Runs `work`. By hand, that is with the calls that a careful PyTorch user would add.
    pub(super) fn ordered<T>(
        self,
        uses: &[(&Value, bool)],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if !self.by_hand {
            return work();
        }
        let stream = cuda::current_stream(None)?;
        for (value, writes) in uses {
            value.tensor.record_stream(&stream)?;
            for (event, _) in
                value.uses.lock().unwrap().iter().filter(|(_, wrote)| *wrote || *writes)
            {
                stream.wait_event(event)?;
            }
        }
        let result = work();
        let event = Arc::new(stream.record_event()?);
        for (value, writes) in uses {
            let mut earlier = value.uses.lock().unwrap();
            earlier.retain(|_| !writes);
            earlier.push((event.clone(), *writes));
        }
        result
    }

    /// Wraps a tensor that the current stream has just written.
    pub(super) fn written(self, tensor: Tensor) -> Result<Value> {
        let value = Value::from(tensor);
        if self.by_hand {
            let event = Arc::new(cuda::current_stream(None)?.record_event()?);
            value.uses.lock().unwrap().push((event, true));
        }
        Ok(value)
    }

    pub(super) fn full(self, value: f32) -> Result<Tensor> {
        aten::full([self.len], value, OPTIONS)
    }
}

const OPTIONS: (ScalarType, Device) = (ScalarType::Float, Device::CUDA);

/// The gradient of `sum(sin(a) * b + cos(a))` by `a`.
fn gradient(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let (leaf, main, fork) =
        (a.detach().with_requires_grad(true)?, cuda::current_stream(None)?, cuda::Stream::new()?);
    a.record_stream(&fork)?;
    fork.wait_stream(&main)?;
    let aside = fork.scope(|| leaf.cos());
    main.wait_stream(&fork)?;
    let aside = aside?;
    aside.record_stream(&main)?;
    let total = (leaf.sin()? * b + aside)?.sum()?;
    let pass = || main.scope(|| total.backward());
    std::thread::scope(|scope| scope.spawn(pass).join().expect("a backward pass panicked"))?;
    Ok(leaf.grad().expect("the pass has reached the leaf"))
}

#[derive(Clone, Default)]
pub(super) struct Slots(pub(super) [Option<Value>; SLOTS]);

impl Slots {
    /// Runs an op on the current stream. One that names an empty slot does nothing.
    pub(super) fn apply(&mut self, op: Op, generator: &Generator, setting: Setting) -> Result<()> {
        let used =
            op.uses().into_iter().map(|(slot, writes)| Some((self.0[slot].as_ref()?, writes)));
        let Some(uses) = used.collect::<Option<Vec<_>>>() else { return Ok(()) };
        let (len, tensor) = (setting.len, |at: usize| &uses[at].0.tensor);
        let made = setting.ordered(&uses, || match op {
            Op::Full { value, .. } => setting.full(value).map(Some),
            Op::Rand { .. } => aten::rand_with([len], OPTIONS, generator).map(Some),
            Op::Views { .. } => aten::rand_with([2 * len], OPTIONS, generator).map(Some),
            Op::Add { .. } => tensor(0).add(tensor(1)).map(Some),
            Op::Gradient { .. } => gradient(tensor(0), tensor(1)).map(Some),
            Op::Subtract { .. } => tensor(0).sub_(tensor(1)).map(|_| None),
            Op::Copy { .. } => tensor(0).copy_(tensor(1)).map(|_| None),
            Op::Uniform { .. } => tensor(0).uniform_with_(-1.0, 1.0, generator).map(|_| None),
            Op::Upload { value, pinned, .. } => {
                let host = Tensor::from_slice(&vec![value; len as usize], [len])?;
                let host = if pinned { host.pin_memory()? } else { host };
                tensor(0).copy_with_(&host, CopyOptions::new().with_non_blocking(true))?;
                // Outside a capture this must wait for the copy. Inside one it would precede it.
                if !cuda::current_stream(None)?.is_capturing()? {
                    host.copy_(&Tensor::from_slice(&vec![f32::NAN; len as usize], [len])?)?;
                }
                Ok(None)
            }
            Op::Drop { .. } => Ok(None),
        })?;
        let made = made.map(|tensor| setting.written(tensor)).transpose()?;
        match (op, made) {
            (Op::Views { to, interleaved }, Some(Value { tensor, uses })) => {
                for (side, slot) in (0..).zip(to) {
                    let (view, uses) = match interleaved {
                        true => (tensor.view([len, 2])?.select(1, side)?, uses.clone()),
                        false => {
                            let own = Mutex::new(uses.lock().unwrap().clone());
                            (tensor.narrow(0, side * len, len)?, Arc::new(own))
                        }
                    };
                    self.0[slot] = Some(Value { tensor: view, uses });
                }
            }
            (
                Op::Full { to, .. }
                | Op::Rand { to }
                | Op::Add { to, .. }
                | Op::Gradient { to, .. }
                | Op::Drop { slot: to },
                made,
            ) => {
                self.0[to] = made;
            }
            _ => {}
        }
        Ok(())
    }

    /// The sum of two slots, or zeros if one is empty.
    pub(super) fn sum(&self, [a, b]: [usize; 2], setting: Setting) -> Result<Tensor> {
        match (&self.0[a], &self.0[b]) {
            (Some(a), Some(b)) => a.tensor.add(&b.tensor),
            _ => setting.full(0.0),
        }
    }
}
