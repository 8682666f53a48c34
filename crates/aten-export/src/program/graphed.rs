//! [`Graphed`], a program that runs as GPU graphs.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use aten::{ErrorKind, Result, Tensor, cuda};

use super::call::Key;
use super::{Loaded, Outputs, Program, Source};
use crate::error::{bail, during, error};
use crate::graph::{Call, Memo, Reuse};
use crate::signature::Form;

/// The number of graphs that are kept. Each holds the memory that its call needs.
const MAX_GRAPHS: usize = 32;

/// A program whose calls replay a graph, so that a whole model is one launch. [`Program::graphed`] and
/// [`Program::compiled`] make it.
///
/// The first call with each set of sizes captures a graph, with no warm-up, and the 32 that were used last
/// are kept. A call copies its inputs in from any device, replays, and returns copies of the outputs.
/// It sees the weights as they are then, changes buffers and inputs as a plain call does, and records no
/// history. Calls from several threads take turns.
///
/// A program whose work depends on the values in a tensor, as with `cond`, `item` or `nonzero`, cannot be
/// captured, and its calls are errors of kind [`Capture`](aten::ErrorKind::Capture). A program on the CPU
/// is just called.
pub struct Graphed {
    program: Program,
    compiles: bool,
    /// The one that was used last comes last.
    captures: Mutex<Vec<Capture>>,
}

struct Capture {
    key: Key,
    graph: cuda::Graph,
    /// Each input, and whether the graph writes to it.
    inputs: Vec<(Tensor, bool)>,
    outputs: Outputs,
    /// What the graph reads in place of the steps that it leaves out.
    memo: Option<Memo>,
}

impl Program {
    /// The same program, with the same weights, for calls that replay a graph.
    pub fn graphed(&self) -> Graphed {
        Graphed { program: self.clone(), compiles: false, captures: Mutex::default() }
    }

    /// [`graphed`](Self::graphed), with graphs that are [compiled](cuda::Graph::compile).
    #[doc(alias = "torch.compile")]
    pub fn compiled(&self) -> Graphed {
        Graphed { compiles: true, ..self.graphed() }
    }
}

impl Graphed {
    /// Like [`Program::call`].
    #[track_caller]
    pub fn call(&self, inputs: impl IntoIterator<Item = impl AsRef<Tensor>>) -> Result<Outputs> {
        during("call", || aten::no_grad(|| self.replay(&super::in_order(inputs))))
    }

    /// Like [`Program::call_named`].
    #[track_caller]
    pub fn call_named(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
    ) -> Result<Outputs> {
        let inputs = self.program.0.signature.arrange(&mut super::owned(inputs));
        during("call_named", || aten::no_grad(|| self.replay(&inputs?)))
    }

    /// What was fused in the graph of the last call, if that was compiled.
    pub fn report(&self) -> Option<cuda::CompileReport> {
        let captures = self.captures.lock().unwrap_or_else(PoisonError::into_inner);
        captures.last()?.graph.report().cloned()
    }

    fn replay(&self, inputs: &[Tensor]) -> Result<Outputs> {
        let (program, device) = (&*self.program.0, self.program.device());
        let Some(index) = device.index().filter(|_| device.is_cuda()) else {
            return program.call(inputs, None);
        };
        let key = Key::new(program.signature.check(inputs)?, device)?.on_any_stream();
        let mut captures = self.captures.lock().unwrap_or_else(PoisonError::into_inner);
        let known =
            captures.iter().rposition(|capture| capture.key == key).map(|at| captures.remove(at));
        let capture = match known.filter(|known| known.memo.as_ref().is_none_or(Memo::is_usable)) {
            Some(known) => known,
            None => {
                let _device = cuda::DeviceGuard::new(index)?;
                if captures.len() == MAX_GRAPHS {
                    captures.remove(0);
                }
                Capture::new(program, key, inputs, self.compiles)?
            }
        };
        let outputs = capture.replay(inputs);
        captures.push(capture);
        outputs
    }
}

impl Capture {
    fn new(program: &Loaded, key: Key, given: &[Tensor], compiles: bool) -> Result<Self> {
        let (placement, mut inputs) = (program.placement, Vec::new());
        let on_cpu = |name: &str| {
            bail!(Capture, "`{name}` is on the CPU, where a graph cannot follow its changes")
        };
        for (spec, tensor) in program.signature.inputs.iter().zip(given) {
            inputs.push(match spec.form {
                Form::Tensor { was_on_cpu } if placement.device(was_on_cpu).is_cpu() => {
                    return on_cpu(spec.name());
                }
                Form::Tensor { .. } => aten::empty_like(tensor, placement.device)?,
                _ => aten::empty([], (spec.dtype, aten::Device::CPU))?,
            });
        }
        for source in &program.sources {
            if let &Source::State(at) = source
                && program.tensors[at].is_cpu()
            {
                return on_cpu(program.file.weights[at].name());
            }
        }

        let mut memo = program.constants.as_deref().map(Memo::new);
        if let Some(memo) = &mut memo {
            let mut call = Call { narrow: placement.narrow(), clock: None };
            let arguments = program.arguments(&inputs, &key.extents)?;
            program.graph.run(arguments, &mut call, &mut Reuse::Prepare(memo))?;
        }
        let versions = Vec::from_iter(inputs.iter().map(Tensor::version));
        loop {
            memo = memo.filter(Memo::is_usable);
            let mut reuse = memo.as_ref().map_or(Reuse::Nothing, Reuse::recall);
            let run = || program.run(&inputs, &key.extents, &mut reuse, None);
            let made = if compiles { cuda::Graph::compile(run) } else { cuda::Graph::capture(run) };
            let (graph, outputs) = made.map_err(|cause| match cause.kind() {
                kind @ ErrorKind::Capture => error(
                    kind,
                    format_args!("the program cannot run as a graph: {}", cause.message()),
                ),
                _ => cause,
            })?;
            // A graph that writes to the memo must be captured again without it.
            if memo.as_ref().is_none_or(Memo::is_usable) {
                let written =
                    |(input, before): (Tensor, u64)| (input.clone(), input.version() != before);
                let inputs = inputs.into_iter().zip(versions).map(written).collect();
                return Ok(Self { key, graph, inputs, outputs, memo });
            }
        }
    }

    fn replay(&self, given: &[Tensor]) -> Result<Outputs> {
        for ((own, _), given) in self.inputs.iter().zip(given).filter(|((own, _), _)| own.is_cuda())
        {
            own.copy_(given)?;
        }
        self.graph.replay()?;
        for ((own, _), given) in self.inputs.iter().zip(given).filter(|((_, written), _)| *written)
        {
            given.copy_(own)?;
        }
        let tensors = self.outputs.iter().map(Tensor::deep_clone).collect::<Result<_>>()?;
        Ok(Outputs { tensors, names: self.outputs.names.clone() })
    }
}

impl fmt::Debug for Graphed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graphed").field("program", &self.program).finish_non_exhaustive()
    }
}
