//! NCCL and RCCL.

mod api;
mod communicator;

use std::ffi::c_int;
use std::sync::Arc;
use std::time::Duration;

use aten::{DeviceIndex, Result, ScalarType, cuda};

pub(crate) use self::api::UniqueId;
use self::api::{Api, BYTES, Comm, IN_PROGRESS, SUCCESS, Status, data_type, operation};
use self::communicator::Communicator;
use super::device::{Addresses, Queue};
use super::{Admission, Backend, Ends, Engine, Part, Pattern, Seat, Transfer};
use crate::base::Site;

pub(crate) struct Nccl {
    queue: Queue,
    communicator: Arc<Communicator>,
}

impl UniqueId {
    /// Opens the port of a new group on the rank that `leads` it. On any other it is zeros, and only shows
    /// that the library is there.
    pub(crate) fn new(leads: bool) -> Result<Self> {
        let (api, mut id) = (Api::load()?, Self([0; Self::LEN]));
        if leads {
            // SAFETY: the pointer is to an id.
            api.check(unsafe { (api.unique_id)(&raw mut id) })?;
        }
        Ok(id)
    }
}

impl Nccl {
    pub(crate) fn join(
        device: DeviceIndex,
        id: UniqueId,
        seat: Seat,
        timeout: Duration,
    ) -> Result<Self> {
        let (queue, gpu) = (Queue::new(device)?, cuda::runtime()?.device(device.into())?);
        let communicator = Communicator::join(&gpu, queue.channel.clone(), id, seat, timeout)?;
        Ok(Self { queue, communicator: communicator.into() })
    }
}

impl Engine for Nccl {
    fn backend(&self) -> Backend {
        Backend::Nccl
    }

    fn reduces(&self, dtype: ScalarType) -> bool {
        data_type(dtype).is_some()
    }

    fn averages(&self) -> bool {
        true
    }

    fn run(&self, site: Site, transfer: Transfer, ends: Ends<'_>) -> Result<()> {
        let communicator = self.communicator.clone();
        // SAFETY: the transfer has the sizes of the ends, and NCCL stays within them whatever its peers do.
        unsafe {
            self.queue.submit(site, ends, move |at| {
                communicator.shared.call(|api, comm| enqueue(api, comm, &transfer, at))
            })
        }
    }

    fn invitation(&self, leads: bool) -> Result<Vec<u8>> {
        UniqueId::new(leads).map(|id| id.0.into())
    }

    fn split(&self, admission: Option<Admission<'_>>) -> Result<Option<Box<dyn Engine>>> {
        let Some(Admission { seat, invitation, .. }) = admission else { return Ok(None) };
        let id = UniqueId(invitation.try_into().expect("all invitations have one length"));
        Ok(Some(Box::new(Self::join(
            self.queue.device,
            id,
            seat,
            self.communicator.shared.timeout,
        )?)))
    }
}

/// # Safety
///
/// The communicator and the stream are live, and the addresses are those of the transfer's ends.
unsafe fn enqueue(api: &Api, comm: Comm, transfer: &Transfer, at: Addresses) -> Status {
    let Addresses { stream, input, output } = at;
    // Where a rank has only one end, the call is in place.
    let (only, bytes) =
        if input.is_null() { (output, transfer.output) } else { (input, transfer.input) };
    let (dtype, width) =
        (data_type(transfer.dtype).unwrap_or(BYTES), transfer.dtype.element_size());
    // SAFETY: the caller's promise.
    unsafe {
        match transfer.pattern {
            Pattern::AllReduce(op) => {
                (api.all_reduce)(only, only, bytes / width, dtype, operation(op), comm, stream)
            }
            Pattern::Reduce(op, root) => (api.reduce)(
                only,
                only,
                bytes / width,
                dtype,
                operation(op),
                root as c_int,
                comm,
                stream,
            ),
            Pattern::ReduceScatter(op) => (api.reduce_scatter)(
                input,
                output,
                transfer.output / width,
                dtype,
                operation(op),
                comm,
                stream,
            ),
            Pattern::Broadcast(root) => {
                (api.broadcast)(only, only, bytes, BYTES, root as c_int, comm, stream)
            }
            Pattern::AllGather => (api.all_gather)(input, output, bytes, BYTES, comm, stream),
            Pattern::Exchange { ref sends, ref receives } => {
                let mut statuses = vec![(api.group_start)()];
                statuses.extend(sends.iter().map(|Part { peer, bytes }| {
                    (api.send)(
                        input.add(bytes.start),
                        bytes.len(),
                        BYTES,
                        *peer as c_int,
                        comm,
                        stream,
                    )
                }));
                statuses.extend(receives.iter().map(|Part { peer, bytes }| {
                    (api.recv)(
                        output.add(bytes.start),
                        bytes.len(),
                        BYTES,
                        *peer as c_int,
                        comm,
                        stream,
                    )
                }));
                let last = (api.group_end)();
                statuses
                    .into_iter()
                    .find(|status| !matches!(*status, SUCCESS | IN_PROGRESS))
                    .unwrap_or(last)
            }
        }
    }
}
