//! [`CompileOptions`].

use c10_cuda::CaptureOptions;

use crate::DeviceIndex;

/// The optional arguments of [`Graph::compile_with`](crate::cuda::Graph::compile_with). It converts from
/// [`CaptureOptions`].
#[derive(Clone, Debug)]
pub struct CompileOptions {
    pub(crate) capture: CaptureOptions,
    pub(super) recompute_from: usize,
}

impl CompileOptions {
    /// The current device, and values of 32 MiB and more may be computed twice.
    pub fn new() -> Self {
        CaptureOptions::new().into()
    }

    /// Sets the device, which is also current inside the capture.
    #[must_use]
    pub fn with_device(mut self, device: DeviceIndex) -> Self {
        self.capture = self.capture.with_device(device);
        self
    }

    /// Sets the size from which an element-wise result is computed again for a backward pass, where that
    /// pass reads its inputs anyway. It then takes one more write, and no memory meanwhile.
    #[must_use]
    pub fn with_recompute_from(mut self, bytes: usize) -> Self {
        self.recompute_from = bytes;
        self
    }
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<CaptureOptions> for CompileOptions {
    fn from(capture: CaptureOptions) -> Self {
        Self { capture, recompute_from: 32 << 20 }
    }
}
