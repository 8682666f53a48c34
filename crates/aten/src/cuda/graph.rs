//! Graphs of tensor ops.

use c10_cuda::CaptureOptions;

use crate::base::op::{During, Op, composite};
use crate::compile::{CompileOptions, CompileReport, compile};
use crate::gpu::Watch;
use crate::{Device, Error, ErrorKind, Result};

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
pub struct Graph(c10_cuda::Graph, Option<CompileReport>);

impl Graph {
    /// Captures the GPU ops that `work` calls. It needs no warm-up.
    ///
    /// Nothing runs until a replay, so reading a value to the host inside `work` is an error, and
    /// so is using a tensor that it made before the first replay. Another stream takes part once it
    /// has waited for the current one, and is joined back at the end. An error or a panic leaves
    /// streams, memory and generators as they were.
    ///
    /// # Other threads
    ///
    /// Other threads carry on. Their ops, those in a rayon `par_iter` too, go to their own current
    /// streams, where they run at once and are not in the graph. To capture them, make the capture's
    /// stream current there, or a fork of it that is not [pooled](super::Stream::pooled):
    ///
    /// ```
    /// use aten::{ScalarType, cuda};
    /// # cuda::fall_back_to_emulation()?;
    ///
    /// let x = aten::ones([2], (ScalarType::Float, aten::Device::CUDA))?;
    /// let (graph, y) = cuda::Graph::capture(|| {
    ///     let stream = cuda::current_stream(None)?;
    ///     std::thread::scope(|s| s.spawn(|| stream.scope(|| x.neg())).join().unwrap())
    /// })?;
    /// graph.replay()?;
    /// assert_eq!(y.to_vec::<f32>()?, [-1.0, -1.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    ///
    /// Where work has been left out by mistake and that shows, it is an error of kind
    /// [`Capture`](crate::ErrorKind::Capture):
    ///
    /// - Another thread's op uses a tensor that the capture has made or written.
    /// - A captured op uses a tensor that another thread has written since the capture began.
    /// - Nothing was captured, while rayon's threads ran GPU ops.
    ///
    /// In every other case no code can tell such an op from another thread's unrelated work. So if
    /// it uses only older tensors, and no captured op uses its result, **it runs once and replays do
    /// not repeat it**. Nor can code tell an unrelated op that reaches the capture's streams: one
    /// that another thread queues on a fork that is not pooled, or a job that this thread steals
    /// while it waits inside a rayon pool, is captured.
    #[track_caller]
    pub fn capture<T>(work: impl FnOnce() -> Result<T>) -> Result<(Self, T)> {
        Self::try_capture(work)
    }

    /// [`capture`](Self::capture) with optional arguments.
    #[track_caller]
    pub fn capture_with<T>(
        options: impl Into<CaptureOptions>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(Self, T)> {
        Self::try_capture_with(options, work)
    }

    /// [`capture`](Self::capture), for a closure that returns an error type of your own.
    ///
    /// ```
    /// # aten::cuda::fall_back_to_emulation()?;
    /// type AnyError = Box<dyn std::error::Error>;
    ///
    /// let x = aten::ones([2], aten::Device::CUDA)?;
    /// let scaled = || -> Result<_, AnyError> { Ok(x.mul("0.5".parse::<f64>()?)?) };
    /// let (graph, y) = aten::cuda::Graph::try_capture(scaled)?;
    /// graph.replay()?;
    /// assert_eq!(y.to_vec::<f32>()?, [0.5, 0.5]);
    /// # Ok::<(), AnyError>(())
    /// ```
    #[track_caller]
    pub fn try_capture<T, E: From<Error>>(
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(Self, T), E> {
        Self::try_capture_with(CaptureOptions::new(), work)
    }

    /// [`try_capture`](Self::try_capture) with optional arguments.
    #[track_caller]
    pub fn try_capture_with<T, E: From<Error>>(
        options: impl Into<CaptureOptions>,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(Self, T), E> {
        Self::record(Op::new("capture"), options.into(), None, work)
    }

    /// [`capture`](Self::capture), and fuses the ops, so that a replay has fewer kernels and takes less memory.
    ///
    /// ```
    /// use aten::cuda::Graph;
    /// # aten::cuda::fall_back_to_emulation()?;
    ///
    /// let x = aten::full([2, 2], 3.0, aten::Device::CUDA)?;
    /// let (graph, y) = Graph::compile(|| ((&x * &x)? + 1)?.relu()?.sum_with(1))?;
    /// graph.replay()?;
    /// assert_eq!(y.to_vec::<f32>()?, [20.0, 20.0]);
    /// assert_eq!(graph.report().unwrap().nodes().len(), 1);
    /// # Ok::<(), aten::Error>(())
    /// ```
    ///
    /// The graph has all the guarantees of a captured one. Element-wise ops and random ops give the bits that
    /// they give without it, and only a reduction, a normalisation or a product may add in another order.
    /// What cannot be fused stays a node as it is.
    ///
    /// A tensor that was made inside `work`, and has been dropped by the time that it returns, may never be
    /// written. So return, or keep, only what you need. [`report`](Self::report) says what was fused.
    #[doc(alias = "torch.compile")]
    #[track_caller]
    pub fn compile<T>(work: impl FnOnce() -> Result<T>) -> Result<(Self, T)> {
        Self::try_compile(work)
    }

    /// [`compile`](Self::compile) with optional arguments.
    #[track_caller]
    pub fn compile_with<T>(
        options: impl Into<CompileOptions>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(Self, T)> {
        Self::try_compile_with(options, work)
    }

    /// [`compile`](Self::compile), for a closure that returns an error type of your own.
    #[track_caller]
    pub fn try_compile<T, E: From<Error>>(
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(Self, T), E> {
        Self::try_compile_with(CompileOptions::new(), work)
    }

    /// [`try_compile`](Self::try_compile) with optional arguments.
    #[track_caller]
    pub fn try_compile_with<T, E: From<Error>>(
        options: impl Into<CompileOptions>,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(Self, T), E> {
        let options = options.into();
        Self::record(Op::new("compile"), options.capture.clone(), Some(&options), work)
    }

    fn record<T, E: From<Error>>(
        op: Op,
        capture: CaptureOptions,
        compiling: Option<&CompileOptions>,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(Self, T), E> {
        let (watch, mut report) = (Watch::begin(), None);
        let work = || {
            let _generators = crate::ops::random::capture_scope();
            work().map_err(Failure::Work)
        };
        let captured = match compiling {
            None => c10_cuda::Graph::capture_with(capture, work),
            Some(options) => c10_cuda::Graph::capture_draft(capture, work, &mut |draft| {
                compile(draft, options).map(|(works, made)| (report = Some(made), works).1)
            }),
        };
        let (graph, value) = match captured {
            Ok(captured) => captured,
            Err(Failure::Work(error)) => return Err(error),
            Err(Failure::Capture(error)) => return Ok(Err(error).during(op)?),
        };
        if !graph.has_work() && watch.saw_rayon_ops() {
            let cause = "nothing was captured, while rayon's threads ran GPU ops that replays would \
                         not repeat: make the capture's stream current on them with `stream.scope`";
            return Err(op.error(ErrorKind::Capture, cause).into());
        }
        Ok((Self(graph, report), value))
    }

    /// What was fused, and why the rest was not, if the graph was [compiled](Self::compile).
    pub fn report(&self) -> Option<&CompileReport> {
        self.1.as_ref()
    }

    /// Queues its ops on the current stream of its device. Replays of one graph run in turn.
    #[track_caller]
    pub fn replay(&self) -> Result<()> {
        composite("replay", |_| Ok(self.0.replay()?))
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device::cuda(self.0.device_index())
    }

    /// Its nodes, under their ops' names, in Graphviz's language.
    #[doc(alias = "debug_dump")]
    #[track_caller]
    pub fn to_dot(&self) -> Result<String> {
        self.0.to_dot().during(Op::new("to_dot"))
    }
}

/// Keeps the closure's error as it is, apart from one of the capture's own.
enum Failure<E> {
    Work(E),
    Capture(c10_cuda::Error),
}

impl<E> From<c10_cuda::Error> for Failure<E> {
    fn from(error: c10_cuda::Error) -> Self {
        Self::Capture(error)
    }
}
