//! Graphs of tensor ops.

use c10_cuda::CaptureOptions;

use crate::op::{During, Op};
use crate::{Device, Result};

/// Captured ops, which one driver call runs again on the same tensors.
///
/// ```
/// use aten::{ScalarType, cuda};
/// # cuda::fall_back_to_emulation()?;
///
/// let x = aten::ones([2], (ScalarType::Float, aten::Device::CUDA))?;
/// let (graph, y) = cuda::Graph::capture(|| &x * 2.0)?;
/// x.fill_(21.0)?;
/// graph.replay()?;
/// assert_eq!(y.to_vec::<f32>()?, [42.0, 42.0]);
/// # Ok::<(), aten::Error>(())
/// ```
///
/// The graph holds the memory of every tensor that it uses, a replay is ordered against other
/// streams like any op, and its random ops draw what they would have drawn without a graph.
#[doc(alias = "CUDAGraph")]
#[derive(Debug)]
pub struct Graph(c10_cuda::Graph);

impl Graph {
    /// Captures the GPU ops that `work` calls. It needs no warm-up.
    ///
    /// Nothing runs until a replay, so reading a value to the host inside `work` is an error, and
    /// so is using a tensor that it made before the first replay. Another stream takes part once it
    /// has waited for the current one, and is joined back at the end. An error or a panic leaves
    /// streams, memory and generators as they were, and other threads are not disturbed.
    pub fn capture<T>(work: impl FnOnce() -> Result<T>) -> Result<(Self, T)> {
        Self::capture_with(CaptureOptions::new(), work)
    }

    /// [`capture`](Self::capture) with optional arguments.
    pub fn capture_with<T>(
        options: impl Into<CaptureOptions>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(Self, T)> {
        let options = options.into();
        let (graph, value) = c10_cuda::Graph::capture_with(options, || {
            let _generators = crate::random::capture_scope();
            work()
        })?;
        Ok((Self(graph), value))
    }

    /// Queues its ops on the current stream of its device. Replays of one graph run in turn.
    #[track_caller]
    pub fn replay(&self) -> Result<()> {
        self.0.replay().during(Op::new("replay"))
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device::cuda(self.0.device_index())
    }

    /// Its nodes, under their ops' names, in Graphviz's language.
    #[doc(alias = "debug_dump")]
    pub fn to_dot(&self) -> Result<String> {
        self.0.to_dot().during(Op::new("to_dot"))
    }
}
