//! MPI, for the CPU and the emulated device.

mod abi;
mod requests;
mod server;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aten::{Device, Error, Result, ScalarType, Tensor};

pub(crate) use self::abi::Family;
use self::requests::{Buffer, Load};
use self::server::{Order, Server};
#[cfg(feature = "cuda")]
use super::device::{Addresses, Queue};
use super::{Admission, Backend, Ends, Engine, Seat, Transfer};
use crate::base::{PEERS, Site, ensure};

pub(crate) struct Mpi {
    /// The streams' way to it, if the device is the emulated one.
    #[cfg(feature = "cuda")]
    queue: Option<Queue>,
    communicator: Arc<Communicator>,
    device: Device,
}

struct Communicator {
    server: &'static Server,
    number: usize,
    seat: Seat,
    timeout: Duration,
    /// After one, the ranks no longer agree on which call is next.
    failure: OnceLock<Error>,
}

impl Mpi {
    /// Joins the whole job, in which the launcher has given this process `seat`.
    pub(crate) fn join(
        family: Family,
        device: Device,
        seat: Seat,
        timeout: Duration,
    ) -> Result<Self> {
        let server = Server::get(family, timeout)?;
        ensure!(
            server.world == seat,
            Distributed,
            "the launcher started rank {} of {}, and MPI has rank {} of {}: use the `mpirun` that belongs to \
             the library, or give `srun` an `--mpi` that it was built for",
            seat.rank,
            seat.size,
            server.world.rank,
            server.world.size
        );
        Ok(Self::part_of(server, 0, Some((0, seat)), device, timeout)?.expect("it has a colour"))
    }

    fn part_of(
        server: &'static Server,
        parent: usize,
        place: Option<(usize, Seat)>,
        device: Device,
        timeout: Duration,
    ) -> Result<Option<Self>> {
        let (color, key) = (place.map(|(color, _)| color), place.map_or(0, |(_, seat)| seat.rank));
        let number =
            server.ask(|reply| Order::Split { parent, color, key, reply }, timeout, PEERS)?;
        let Some((number, (_, seat))) = number.zip(place) else { return Ok(None) };
        let communicator = Communicator { server, number, seat, timeout, failure: OnceLock::new() };
        Ok(Some(Self {
            #[cfg(feature = "cuda")]
            queue: device.index().map(Queue::new).transpose()?,
            communicator: communicator.into(),
            device,
        }))
    }
}

impl Communicator {
    /// Runs a transfer, and gives its output. `read` copies the output if it is given `true`, and else the input.
    fn run(&self, transfer: Transfer, read: impl Fn(bool) -> Result<Buffer>) -> Result<Buffer> {
        self.failure.get().map_or(Ok(()), |earlier| Err(earlier.clone()))?;
        let output = if transfer.pattern.is_in_place() {
            read(true)
        } else {
            Buffer::zeros(transfer.output)
        };
        let load = Load { transfer, seat: self.seat, input: read(false)?, output: output? };
        let output =
            self.server.ask(|reply| Order::Run(self.number, load, reply), self.timeout, PEERS);
        output.inspect_err(|error| _ = self.failure.set(error.clone()))
    }

    fn run_on_cpu(&self, transfer: Transfer, Ends { input, output }: Ends<'_>) -> Result<()> {
        let bytes = |end: Option<&Tensor>| {
            end.map(|end| end.view([-1])?.view_dtype(ScalarType::Byte)).transpose()
        };
        let ends = [bytes(input)?, bytes(output)?];
        let mut result = self.run(transfer, |is_output| match &ends[usize::from(is_output)] {
            Some(end) => Buffer::copy_of(&end.as_slice()?),
            None => Ok(Buffer::default()),
        })?;
        if let Some(output) = &ends[1] {
            output.as_mut_slice()?.copy_from_slice(result.bytes());
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The addresses are those of the transfer's ends in host memory, and nothing else writes to them meanwhile.
    #[cfg(feature = "cuda")]
    unsafe fn run_on_addresses(&self, transfer: &Transfer, at: Addresses) -> Result<()> {
        let ends = [(at.input, transfer.input), (at.output, transfer.output)];
        let mut result =
            self.run(transfer.clone(), |is_output| match ends[usize::from(is_output)] {
                (_, 0) => Ok(Buffer::default()),
                // SAFETY: the caller's promise.
                (start, len) => Buffer::copy_of(unsafe { std::slice::from_raw_parts(start, len) }),
            })?;
        if transfer.output > 0 {
            // SAFETY: the caller's promise, and the result is as long as the output.
            unsafe { at.output.copy_from_nonoverlapping(result.bytes().as_ptr(), transfer.output) };
        }
        Ok(())
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        if self.failure.get().is_none() {
            self.server.tell(Order::Free(self.number));
        }
    }
}

impl Engine for Mpi {
    fn backend(&self) -> Backend {
        Backend::Mpi
    }

    fn reduces(&self, dtype: ScalarType) -> bool {
        abi::DTYPES.iter().any(|&(known, _)| known == dtype)
    }

    fn averages(&self) -> bool {
        false
    }

    fn run(&self, _site: Site, transfer: Transfer, ends: Ends<'_>) -> Result<()> {
        #[cfg(feature = "cuda")]
        if let Some(queue) = &self.queue {
            let communicator = self.communicator.clone();
            // SAFETY: the emulated device's memory is the host's, and the ends are declared.
            return unsafe {
                queue.submit(_site, ends, move |at| communicator.run_on_addresses(&transfer, at))
            };
        }
        self.communicator.run_on_cpu(transfer, ends)
    }

    fn invitation(&self, _: bool) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn split(&self, admission: Option<Admission<'_>>) -> Result<Option<Box<dyn Engine>>> {
        let Communicator { server, number, timeout, .. } = *self.communicator;
        let place = admission.map(|admission| (admission.leader, admission.seat));
        let part = Self::part_of(server, number, place, self.device, timeout)?;
        Ok(part.map(|part| Box::new(part) as _))
    }
}
