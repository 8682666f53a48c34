//! [`ProcessGroup`], and the way from its calls to an engine.

mod checking;
mod collectives;
mod spawn;
mod split;
mod staging;
mod turns;

use std::fmt;
use std::sync::Arc;

use aten::{Device, Result};

pub use self::spawn::Pending;
use self::turns::Turns;
use crate::base::ensure;
use crate::engine::{Backend, Engine, Seat};

/// Processes that call collectives together. [`init`](crate::init) gives the group of the whole job, and a clone
/// is another handle on the same group.
///
/// Every rank must make the same calls in the same order, with tensors of the same sizes and dtype. Those may have
/// any strides. The methods that return a tensor have gradients, and those whose names end in `_` or `_out`
/// have none.
///
/// # Devices
///
/// On a GPU a call is queued on the current stream like any op, after the group's earlier calls on whichever
/// streams, and can be captured. On the CPU it returns when it is done. A tensor that is not on the group's
/// [device](Self::device) is copied there and back. So a call on CPU tensors always waits, and inside a
/// capture it runs at once.
///
/// # Errors
///
/// A call fails with [`Distributed`](aten::ErrorKind::Distributed) if the others do not answer within the
/// [timeout](crate::InitOptions::with_timeout), and so does each later one. Where the call had been queued on a
/// GPU, the error is a [`Fault`](aten::ErrorKind::Fault) of all that was computed from its result.
#[derive(Clone)]
pub struct ProcessGroup(Arc<Inner>);

struct Inner {
    seat: Seat,
    device: Device,
    /// `None` for one rank.
    engine: Option<Box<dyn Engine>>,
    is_checking: bool,
    turns: Turns,
    #[cfg(feature = "cuda")]
    stream: Option<aten::cuda::Stream>,
}

impl ProcessGroup {
    /// A GPU has its index.
    pub(crate) fn new(seat: Seat, device: Device, engine: Option<Box<dyn Engine>>) -> Result<Self> {
        #[cfg(feature = "cuda")]
        let stream = device.index().map(|index| {
            use aten::cuda::{Priority, Stream, StreamOptions};
            Stream::new_with(StreamOptions::new().with_device(index).with_priority(Priority::High))
        });
        Ok(Self(Arc::new(Inner {
            seat,
            device,
            engine,
            is_checking: false,
            turns: Turns::default(),
            #[cfg(feature = "cuda")]
            stream: stream.transpose()?,
        })))
    }

    /// Only for a group that is new, and on all its ranks alike.
    pub(crate) fn set_checking(&mut self, is_checking: bool) {
        Arc::get_mut(&mut self.0).expect("it has no other handle yet").is_checking = is_checking;
    }

    /// This process's number in the group, from 0.
    #[doc(alias = "get_rank")]
    pub fn rank(&self) -> usize {
        self.0.seat.rank
    }

    /// The number of ranks.
    #[doc(alias = "get_world_size", alias = "world_size")]
    pub fn size(&self) -> usize {
        self.0.seat.size
    }

    /// The CPU, or this rank's GPU.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// The library that it talks through.
    #[doc(alias = "get_backend")]
    pub fn backend(&self) -> Backend {
        self.0.engine.as_ref().map_or(Backend::Alone, |engine| engine.backend())
    }

    /// The stream that [`spawn`](Self::spawn) uses, if the device is a GPU. It has a high priority.
    #[cfg(feature = "cuda")]
    pub fn stream(&self) -> Option<&aten::cuda::Stream> {
        self.0.stream.as_ref()
    }

    pub(crate) fn check_rank(&self, rank: usize) -> Result<()> {
        let size = self.size();
        ensure!(rank < size, InvalidArgument, "there is no rank {rank}: the group has {size}");
        Ok(())
    }
}

/// Only handles on one group are equal.
impl PartialEq for ProcessGroup {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for ProcessGroup {}

impl fmt::Debug for ProcessGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rank, size, device, backend) =
            (self.rank(), self.size(), self.device(), self.backend());
        write!(f, "ProcessGroup(rank {rank} of {size} on {device}, {backend:?})")
    }
}
