//! [`Program`], a model that is ready to be called.

mod call;
#[cfg(feature = "cuda")]
mod graphed;
mod load;
mod options;
mod outputs;
mod samples;
mod state;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use aten::{Device, Result, Tensor};

use self::call::Key;
#[cfg(feature = "cuda")]
pub use self::graphed::Graphed;
pub use self::options::LoadOptions;
pub use self::outputs::Outputs;
use crate::error::{during, in_file};
use crate::file::File;
use crate::graph::{Clock, Graph, Memo, Placement, Timing};
use crate::signature::{Signature, Spec};

/// A model that `torch.export.save` wrote, with its weights on a device.
///
/// ```no_run
/// use aten_export::{Program, aten};
///
/// let model = Program::load("resnet.pt2", aten::Device::CUDA)?;
/// let images = aten::randn([8, 3, 224, 224], model.device())?;
/// let classes = model.call([&images])?[0].argmax_with(1)?;
/// # Ok::<(), aten::Error>(())
/// ```
///
/// A call is the model's ops, so it follows the current stream, [`autocast`](aten::autocast) and
/// [`no_grad`](aten::no_grad), has gradients, and can be part of a captured graph. Any number of threads
/// may call at once. A clone shares the weights, and so the buffers that calls change.
#[derive(Clone)]
#[doc(alias = "ExportedProgram")]
pub struct Program(Arc<Loaded>);

struct Loaded {
    file: File,
    signature: Signature,
    output_names: Arc<[String]>,
    placement: Placement,
    graph: Graph,
    /// Where each of the graph's inputs comes from.
    sources: Vec<Source>,
    /// The results of the graph that are copied to its inputs, each with that input.
    mutations: Vec<(usize, usize)>,
    /// The tensor of each of the file's weights.
    tensors: Vec<Tensor>,
    /// The weights that fixed steps may read, if there are such steps. See Note [Work that sizes decide].
    constants: Option<Vec<Tensor>>,
    /// The newest comes first.
    memos: Mutex<Vec<(Key, Arc<Memo>)>>,
}

#[derive(Clone, Copy)]
enum Source {
    /// A token, or a constant that the graph has built in.
    Nothing,
    Weight(usize),
    /// A buffer that calls change.
    State(usize),
    Input(usize),
}

impl Program {
    /// Reads a `.pt2` file, and puts its weights on `device`, whichever device it was exported on.
    ///
    /// Every op and argument is resolved here, so an op that is not known is an error now, and so is a
    /// file that is damaged or of another kind. Nothing in the file is run as code.
    #[track_caller]
    #[doc(alias = "torch.export.load")]
    pub fn load(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        Self::load_with(path, device, LoadOptions::new())
    }

    /// [`load`](Self::load) with optional arguments.
    #[track_caller]
    pub fn load_with(
        path: impl AsRef<Path>,
        device: Device,
        options: impl Into<LoadOptions>,
    ) -> Result<Self> {
        let (path, options) = (path.as_ref(), options.into());
        in_file("Program::load", path, || Ok(Self(Arc::new(load::load(path, device, &options)?))))
    }

    /// The device of its weights, which its inputs must be on too.
    pub fn device(&self) -> Device {
        self.0.placement.device
    }

    /// What a call takes: the tensors among `forward`'s arguments, in flattened order.
    ///
    /// An integer that was exported as dynamic is an int64 tensor of rank 0, on any device. The other
    /// arguments were built into the graph, and are left out.
    pub fn inputs(&self) -> &[Spec] {
        &self.0.signature.inputs
    }

    /// What a call returns: the tensors in `forward`'s result, in flattened order.
    ///
    /// A number is a CPU tensor of rank 0. `None` and strings are left out.
    pub fn outputs(&self) -> &[Spec] {
        &self.0.signature.outputs
    }

    /// Runs the model on tensors in the order of its [`inputs`](Self::inputs).
    ///
    /// An input of the wrong dtype, sizes or device is an error before any op runs. An op's error names
    /// the line of Python that it comes from.
    #[track_caller]
    #[doc(alias = "forward")]
    pub fn call(&self, inputs: impl IntoIterator<Item = impl AsRef<Tensor>>) -> Result<Outputs> {
        during("call", || self.0.call(&in_order(inputs), None))
    }

    /// Like [`call`](Self::call), with the inputs in any order. Each goes by its [name](Spec::name), by its
    /// position such as `"0"`, or by its name in PyTorch's graph.
    #[track_caller]
    pub fn call_named(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
    ) -> Result<Outputs> {
        during("call_named", || self.0.call(&self.0.signature.arrange(&mut owned(inputs))?, None))
    }

    /// Puts inputs that are named as for [`call_named`](Self::call_named) in their order.
    #[track_caller]
    pub fn arrange(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
    ) -> Result<Vec<Tensor>> {
        during("arrange", || self.0.signature.arrange(&mut owned(inputs)))
    }

    /// Makes one call, and returns the time of each op that ran, in their order.
    #[track_caller]
    pub fn profile(
        &self,
        inputs: impl IntoIterator<Item = impl AsRef<Tensor>>,
    ) -> Result<Vec<Timing>> {
        during("profile", || {
            let mut clock = Clock::new(self.device())?;
            self.0.call(&in_order(inputs), Some(&mut clock))?;
            clock.finish()
        })
    }
}

fn in_order(inputs: impl IntoIterator<Item = impl AsRef<Tensor>>) -> Vec<Tensor> {
    inputs.into_iter().map(|tensor| tensor.as_ref().clone()).collect()
}

fn owned(
    named: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
) -> impl Iterator<Item = (String, Tensor)> {
    named.into_iter().map(|(name, tensor)| (name.as_ref().into(), tensor.as_ref().clone()))
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, device) = (&self.0.file.path, self.device());
        f.debug_struct("Program")
            .field("path", path)
            .field("device", &device)
            .finish_non_exhaustive()
    }
}
