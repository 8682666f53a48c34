//! A copy to the host that can be polled or awaited.

use std::pin::Pin;
use std::task::{Context, Poll};

use c10_cuda::{Event, EventFuture};

use crate::base::op::{During, Op, composite, ensure};
use crate::{CopyOptions, Device, Result, Tensor};

/// A copy to the host that may still be on its way, from [`Tensor::to_host_async`].
///
/// Awaiting it gives the CPU tensor without blocking the thread, on any executor.
///
/// ```
/// # aten::cuda::fall_back_to_emulation()?;
/// let copy = aten::arange(3, aten::Device::CUDA)?.to_host_async()?;
/// // The host is free meanwhile. In async code, this is `copy.await?`.
/// assert_eq!(copy.wait()?.to_vec::<i64>()?, [0, 1, 2]);
/// # Ok::<(), aten::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "await it, or call `wait`, for the tensor"]
pub struct HostCopy {
    tensor: Tensor,
    arrival: Event,
    future: EventFuture,
}

const NAME: &str = "to_host_async";

impl Tensor {
    /// Starts copying a GPU tensor to pinned host memory, on the current stream of its device.
    #[track_caller]
    pub fn to_host_async(&self) -> Result<HostCopy> {
        composite(NAME, |op| {
            let device = self.device();
            ensure!(op, device.is_cuda(), Device, "expected a CUDA tensor, got one on {device}");
            let stream = c10_cuda::current_stream(device.index()).during(op)?;
            ensure!(
                op,
                !stream.is_capturing().during(op)?,
                Capture,
                "cannot read a value to the host inside a capture, where nothing has run yet"
            );
            let how = CopyOptions::new().with_non_blocking(true);
            let tensor = self.to_with(Device::CPU, how)?;
            let arrival = stream.record_event().during(op)?;
            Ok(HostCopy { tensor, future: (&arrival).into_future(), arrival })
        })
    }
}

impl HostCopy {
    /// Whether it has arrived, so that [`wait`](Self::wait) would return at once.
    #[track_caller]
    pub fn is_ready(&self) -> Result<bool> {
        self.arrival.query().during(Op::new(NAME))
    }

    /// Blocks until it has arrived.
    #[track_caller]
    pub fn wait(self) -> Result<Tensor> {
        self.arrival.synchronize().during(Op::new(NAME))?;
        self.arrived()
    }

    /// The tensor, unless it comes from an op that faulted, perhaps on another thread.
    fn arrived(&self) -> Result<Tensor> {
        self.tensor.array().storage().lock(Op::new(NAME), false)?;
        Ok(self.tensor.clone())
    }
}

impl Future for HostCopy {
    type Output = Result<Tensor>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Tensor>> {
        let arrived = Pin::new(&mut self.future).poll(context);
        arrived.map(|arrived| arrived.during(Op::new(NAME)).and_then(|()| self.arrived()))
    }
}
