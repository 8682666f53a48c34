//! Timing each op of a call.

use std::sync::Arc;
use std::time::{Duration, Instant};

#[cfg(feature = "cuda")]
use aten::cuda::{self, Event};
use aten::{Device, Result};

use crate::Value;
use crate::file::Line;

/// The time that one op took, from [`Program::profile`](crate::Program::profile).
#[derive(Clone, Debug)]
pub struct Timing {
    op: Arc<str>,
    line: Line,
    time: Duration,
}

impl Timing {
    /// The op's short name, such as `linear` or `add.Tensor`.
    pub fn op(&self) -> &str {
        &self.op
    }

    /// The line of Python that it comes from, if the file has it.
    pub fn line(&self) -> Option<&str> {
        self.line.get()
    }

    /// How long it took. On a GPU that is the time between events before and after it, which includes
    /// any wait for the host to launch it.
    pub fn time(&self) -> Duration {
        self.time
    }
}

pub(crate) struct Clock {
    timings: Vec<Timing>,
    /// On a GPU, the stream and the events around each op.
    #[cfg(feature = "cuda")]
    events: Option<(cuda::Stream, Vec<[Event; 2]>)>,
}

impl Clock {
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    pub(crate) fn new(device: Device) -> Result<Self> {
        Ok(Self {
            timings: Vec::new(),
            #[cfg(feature = "cuda")]
            events: match device.is_cuda() {
                true => Some((cuda::current_stream(device.index())?, Vec::new())),
                false => None,
            },
        })
    }

    pub(super) fn time(
        &mut self,
        op: &Arc<str>,
        line: &Line,
        work: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        #[cfg(feature = "cuda")]
        let work = || {
            let Some((stream, events)) = &mut self.events else { return work() };
            let _device = cuda::DeviceGuard::new(stream.device_index())?;
            let [before, after] = [Event::with_timing()?, Event::with_timing()?];
            before.record(stream)?;
            let result = work()?;
            after.record(stream)?;
            events.push([before, after]);
            Ok(result)
        };
        let start = Instant::now();
        let result = work()?;
        self.timings.push(Timing { time: start.elapsed(), op: op.clone(), line: line.clone() });
        Ok(result)
    }

    /// Waits for the device, and returns the times in the order of the ops.
    #[cfg_attr(not(feature = "cuda"), allow(unused_mut))]
    pub(crate) fn finish(mut self) -> Result<Vec<Timing>> {
        #[cfg(feature = "cuda")]
        if let Some((stream, events)) = self.events {
            stream.synchronize()?;
            for (timing, [before, after]) in self.timings.iter_mut().zip(events) {
                timing.time = before.elapsed_time(&after)?;
            }
        }
        Ok(self.timings)
    }
}
