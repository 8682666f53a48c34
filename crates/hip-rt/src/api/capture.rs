//! Capturing a stream's work into a graph.

use super::{Graph, Stream};
use crate::{
    base::{CaptureMode, CaptureStatus},
    error::{Error, Result},
};

impl Stream {
    /// Captures the work that `work` queues on this stream, and on the streams that it forks by
    /// making them wait for this one. Nothing runs until the graph is launched.
    ///
    /// The capture ends even if `work` fails or panics.
    ///
    /// ```
    /// # use hip_rt::{CaptureMode, Config, Runtime};
    /// # let runtime = Runtime::new(&Config::from_env()?.with_emulated_fallback(true))?;
    /// let device = runtime.device(0)?;
    /// let (stream, bytes) = (device.stream()?, device.alloc::<u8>(4)?);
    /// let (graph, ()) = stream.capture(CaptureMode::Global, || stream.fill(&bytes, 7))?;
    /// stream.launch_graph(&graph.instantiate()?)?;
    /// assert_eq!(stream.to_vec(&bytes)?, [7; 4]);
    /// # Ok::<(), hip_rt::Error>(())
    /// ```
    pub fn capture<T, E: From<Error>>(
        &self,
        mode: CaptureMode,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        struct Abandon<'a>(&'a Stream);
        impl Drop for Abandon<'_> {
            fn drop(&mut self) {
                // The caller's own error or panic is the one to report.
                _ = self.0.end_capture();
            }
        }
        self.begin_capture(mode)?;
        let abandon = Abandon(self);
        let value = work()?;
        std::mem::forget(abandon);
        Ok((self.end_capture()?, value))
    }

    /// Begins a capture that [`end_capture`](Self::end_capture) must end.
    #[doc(alias = "hipStreamBeginCapture")]
    pub fn begin_capture(&self, mode: CaptureMode) -> Result<()> {
        self.core().stream_begin_capture(self.handle(), mode as i32)
    }

    /// Ends the capture that began on this stream. Every fork must have been joined back.
    #[doc(alias = "hipStreamEndCapture")]
    pub fn end_capture(&self) -> Result<Graph> {
        Ok(Graph::adopt(self.runtime(), self.core().end_capture(self.handle(), false)?))
    }

    /// Ends the capture that began on this stream, joining whatever forks are still open.
    pub fn join_and_end_capture(&self) -> Result<Graph> {
        Ok(Graph::adopt(self.runtime(), self.core().end_capture(self.handle(), true)?))
    }

    /// Whether the stream is in a capture.
    #[doc(alias = "hipStreamIsCapturing")]
    pub fn capture_status(&self) -> Result<CaptureStatus> {
        Ok(self
            .core()
            .stream_capture_info(self.handle())?
            .map_or(CaptureStatus::None, |info| info.status))
    }

    /// The number of the capture that the stream is in. No other capture ever has it.
    #[doc(alias = "hipStreamGetCaptureInfo")]
    pub fn capture_id(&self) -> Result<Option<u64>> {
        self.core().read_capture(self.handle(), |_, _, capture| capture.0)
    }
}

/// What c10-cuda needs for its captures. See Note [Captures and other threads].
#[doc(hidden)]
impl Stream {
    /// Begins a guarded capture, which forbids nothing to other threads, and gives its number.
    pub fn begin_guarded_capture(&self) -> Result<u64> {
        self.core().begin_guarded_capture(self.handle())
    }

    /// Makes this stream's next node come after all the nodes of its guarded capture, and says
    /// whether there are any.
    pub fn join_forks(&self) -> Result<bool> {
        self.core().join_forks(self.id())
    }

    /// Says that threads which know nothing of each other may have this stream.
    pub fn share_between_threads(&self) -> Result<()> {
        self.core().share_between_threads(self.id())
    }
}
