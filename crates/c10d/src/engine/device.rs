//! Transfers as work on a stream.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use aten::cuda::hip_rt::{self, Channel, ErrorCode, Label};
use aten::cuda::{self, Launcher};
use aten::{Device, DeviceIndex, Result};

use super::Ends;
use crate::base::{Site, failure};

/// The calls of one communicator on one GPU. Dropping it waits for them, since the other ranks count on them.
pub(super) struct Queue {
    pub(super) device: DeviceIndex,
    pub(super) channel: Arc<Channel>,
}

/// What a queued transfer is given. An end that is missing is null.
#[derive(Clone, Copy)]
pub(super) struct Addresses {
    pub(super) stream: *mut c_void,
    pub(super) input: *mut u8,
    pub(super) output: *mut u8,
}

impl Queue {
    pub(super) fn new(device: DeviceIndex) -> Result<Self> {
        let channel = Channel::new(&cuda::runtime()?.device(device.into())?)?;
        Ok(Self { device, channel: channel.into() })
    }

    /// # Safety
    ///
    /// `transfer` reads only the two ends and writes only the output. See [`Channel::submit`].
    pub(super) unsafe fn submit(
        &self,
        site: Site,
        Ends { input, output }: Ends<'_>,
        transfer: impl Fn(Addresses) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let gpu =
            Launcher::labelled(Label::at(site.name, site.location), Device::cuda(self.device))?;
        let places = [input.map(|_| usize::from(output.is_some())), output.map(|_| 0)];
        let call = move |stream, operands: &[*mut c_void]| {
            let [input, output] =
                places.map(|at| at.map_or(ptr::null_mut(), |at| operands[at].cast()));
            transfer(Addresses { stream, input, output }).map_err(|error| {
                hip_rt::Error::new(ErrorCode::LaunchFailure, error.message().to_string())
            })
        };
        // SAFETY: the caller's promise.
        let queued =
            unsafe { gpu.call_through(&self.channel, output.as_slice(), input.as_slice(), call) };
        queued.map_err(|error| self.channel.failure().map_or(error, failure))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Whoever reads a result hears of a failure.
        _ = self.channel.synchronize();
    }
}
