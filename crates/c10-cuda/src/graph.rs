//! Graphs that own what they touch.

use std::fmt;

use hip_rt::{GraphExec, Label, Work};
use parking_lot::Mutex;

use crate::{
    Attachment, Capture, DeviceIndex, Draft, Error, Result, Stream, StreamOptions,
    capture::{Phase, Session},
    current_stream,
};

/// The optional arguments of [`Graph::capture_with`].
#[derive(Clone, Debug, Default)]
pub struct CaptureOptions {
    device: Option<DeviceIndex>,
}

impl CaptureOptions {
    /// The current device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the device, which is also current inside the capture.
    #[must_use]
    pub fn with_device(mut self, device: DeviceIndex) -> Self {
        self.device = Some(device);
        self
    }
}

/// Captured work, which one driver call runs again.
///
/// It holds all the memory that its work uses, and a replay is ordered against other streams like
/// any op, so replaying is always safe.
///
/// ```
/// use c10_cuda::{Allocation, Graph, current_stream};
/// # c10_cuda::fall_back_to_emulation()?;
///
/// let (graph, block) = Graph::capture(|| {
///     let stream = current_stream(None)?;
///     let block = Allocation::new(&stream, 4)?;
///     stream.as_hip().fill(block.span(&stream, 0..4)?, 7).map(|()| block)
/// })?;
/// drop(block); // the graph holds its memory
/// graph.replay()?;
/// # Ok::<(), c10_cuda::Error>(())
/// ```
#[doc(alias = "CUDAGraph")]
pub struct Graph {
    nodes: hip_rt::Graph,
    exec: GraphExec,
    device: DeviceIndex,
    has_work: bool,
    capture: Capture,
    /// The graphs whose outputs it reads.
    sources: Vec<Capture>,
    attachments: Mutex<Vec<Box<dyn Attachment>>>,
}

impl Graph {
    /// Captures what `work` queues, with a private stream current. Nothing runs until a replay.
    ///
    /// Another stream takes part once it has waited for one that does, and is joined back at the
    /// end. An error or a panic leaves everything as it was.
    ///
    /// Other threads carry on, and their work runs at once and is not in the graph, unless they use
    /// the capture's stream or a fork of it that is not [pooled](Stream::pooled). It is an error for
    /// work that runs to use bytes that the capture writes, and for the capture to use bytes that
    /// such work has written since it began. Any other work that `work` hands to another thread
    /// cannot be told from unrelated work: it runs once, and replays do not repeat it.
    pub fn capture<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<(Self, T), E> {
        Self::capture_with(CaptureOptions::new(), work)
    }

    /// [`capture`](Self::capture), with options.
    pub fn capture_with<T, E: From<Error>>(
        options: impl Into<CaptureOptions>,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(Self, T), E> {
        Self::record(options.into(), work, None)
    }

    /// [`capture_with`](Self::capture_with), where `rewrite` says what the graph runs. It gives work
    /// with no placeholders, as [`hip_rt::Graph::rewritten`] takes it.
    #[doc(hidden)]
    pub fn capture_draft<T, E: From<Error>>(
        options: CaptureOptions,
        work: impl FnOnce() -> Result<T, E>,
        rewrite: &mut Rewrite<'_>,
    ) -> Result<(Self, T), E> {
        Self::record(options, work, Some(rewrite))
    }

    fn record<T, E: From<Error>>(
        options: CaptureOptions,
        work: impl FnOnce() -> Result<T, E>,
        rewrite: Option<&mut Rewrite<'_>>,
    ) -> Result<(Self, T), E> {
        let (origin, session) = Origin::begin(options, rewrite.is_some())?;
        let value = origin.0.scope(work)?;
        Ok((Self::finish(&origin.0, session, rewrite)?, value))
    }

    fn finish(
        origin: &Stream,
        session: Session,
        rewrite: Option<&mut Rewrite<'_>>,
    ) -> Result<Self> {
        let has_work = origin.scope(|| session.join(origin))?;
        let mut nodes = origin.as_hip().join_and_end_capture()?;
        if let Some((rewrite, slots)) = rewrite.zip(session.take_slots()) {
            nodes.check()?;
            nodes = nodes.rewritten(rewrite(Draft::new(&nodes, origin, &session.0, slots)?)?)?;
        }
        let exec = nodes.instantiate()?;
        let (capture, device) = (session.0.clone(), origin.device_index());
        let (attachments, sources) = session.finish();
        Ok(Self {
            nodes,
            exec,
            device,
            has_work,
            capture,
            sources,
            attachments: Mutex::new(attachments),
        })
    }

    /// Queues its work on the current stream of its device. Replays of one graph run in turn.
    #[track_caller]
    pub fn replay(&self) -> Result<()> {
        let (stream, label) = (current_stream(Some(self.device))?, Label::new("replay"));
        Session::refuse_inside("replay a graph")?;
        if !self.sources.iter().all(|source| source.is(Phase::Replayed)) {
            return Err(error!(
                IllegalState,
                "it uses an output of a graph that has not been replayed"
            ));
        }
        launch_inside(&mut self.attachments.lock(), &stream, &mut || {
            stream.as_hip().labelled(label).launch_graph(&self.exec)
        })?;
        self.capture.set_phase(Phase::Replayed);
        Ok(())
    }

    /// Whether any work was captured.
    #[doc(hidden)]
    pub fn has_work(&self) -> bool {
        self.has_work
    }

    /// The index of its device.
    pub fn device_index(&self) -> DeviceIndex {
        self.device
    }

    /// Its nodes, under their ops' names, in Graphviz's language.
    #[doc(alias = "debug_dump")]
    pub fn to_dot(&self) -> Result<String> {
        self.nodes.to_dot()
    }
}

type Rewrite<'a> = dyn FnMut(Draft<'_>) -> Result<Vec<(Work, bool)>> + 'a;

fn launch_inside(
    attachments: &mut [Box<dyn Attachment>],
    stream: &Stream,
    launch: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    match attachments {
        [] => launch(),
        [first, rest @ ..] => {
            first.around_replay(stream, &mut || launch_inside(rest, stream, launch))
        }
    }
}

/// The stream that a capture began on. Dropping it ends the capture, if that is still open.
struct Origin(Stream);

impl Origin {
    fn begin(options: CaptureOptions, is_draft: bool) -> Result<(Self, Session)> {
        Session::refuse_inside("begin a capture")?;
        let home = current_stream(options.device)?;
        let origin = Self(Stream::new_with(StreamOptions::new().with_device(home.device_index()))?);
        let id = origin.0.as_hip().begin_guarded_capture()?;
        Ok((origin, Session::begin(id, &home, is_draft)))
    }
}

impl Drop for Origin {
    fn drop(&mut self) {
        // The caller's own error or panic is the one to report.
        _ = self.0.as_hip().end_capture();
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", &self.device).finish_non_exhaustive()
    }
}
