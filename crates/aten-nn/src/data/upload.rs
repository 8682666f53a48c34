//! Taking batches to a GPU on a stream of their own, so that the copies overlap the training.

#[cfg(feature = "cuda")]
use aten::{CopyOptions, cuda};
use aten::{Device, Result, Tensor};

#[derive(Clone, Debug)]
pub(super) struct Uploader {
    device: Option<Device>,
    #[cfg(feature = "cuda")]
    stream: Option<cuda::Stream>,
}

/// The copies of one batch, which may still be on their way.
#[derive(Default)]
pub(super) struct Arrival(#[cfg(feature = "cuda")] Option<(cuda::Event, Vec<Tensor>)>);

type Place<'a> = dyn FnMut(Tensor) -> Result<Tensor> + 'a;

impl Uploader {
    /// With no device, tensors stay where they are.
    pub(super) fn new(device: Option<Device>) -> Result<Self> {
        // This names the GPU that is current now, which the workers would not know.
        let device = device
            .map(|device| aten::empty([0], device).map(|tensor| tensor.device()))
            .transpose()?;
        #[cfg(feature = "cuda")]
        let stream = device
            .and_then(Device::index)
            .map(|gpu| cuda::Stream::new_with(cuda::StreamOptions::new().with_device(gpu)));
        Ok(Self {
            device,
            #[cfg(feature = "cuda")]
            stream: stream.transpose()?,
        })
    }

    /// Runs `collate` with a function that starts to take a tensor to the device.
    pub(super) fn upload<T>(
        &self,
        collate: impl FnOnce(&mut Place<'_>) -> Result<T>,
    ) -> Result<(T, Arrival)> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = &self.stream {
            let mut sent = Vec::new();
            let batch = collate(&mut |tensor| {
                if tensor.is_cuda() {
                    return tensor.to(stream.device());
                }
                let (pinned, how) =
                    (tensor.pin_memory()?, CopyOptions::new().with_non_blocking(true));
                Ok(sent.push_mut(stream.scope(|| pinned.to_with(stream.device(), how))?).clone())
            })?;
            return Ok((batch, Arrival(Some((stream.record_event()?, sent)))));
        }
        let batch = collate(&mut |tensor| tensor.to(self.device.unwrap_or(tensor.device())))?;
        Ok((batch, Arrival::default()))
    }
}

impl Arrival {
    /// Makes the stream that will use the batch wait for it. The host does not wait.
    pub(super) fn await_on_current_stream(self) -> Result<()> {
        #[cfg(feature = "cuda")]
        if let Some((event, tensors)) = self.0 {
            for tensor in tensors {
                let stream = cuda::current_stream(tensor.device().index())?;
                stream.wait_event(&event)?;
                tensor.record_stream(stream)?;
            }
        }
        Ok(())
    }
}
