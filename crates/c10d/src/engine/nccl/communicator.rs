//! The life of a communicator.
//!
//! Note [The watchdog]
//!
//! NCCL's kernels wait for their peers for ever. So each communicator has a thread, which asks its channel
//! whether a call has stalled and asks NCCL whether a connection has broken. If so it fails the channel, which
//! spoils the unfinished results, and only then aborts the communicator, which makes the kernels return. The
//! same thread closes a sound communicator, since closing can wait for other processes too.

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use aten::Result;
use aten::cuda::hip_rt::{Channel, Device};
use parking_lot::Mutex;

use super::api::{Api, Comm, Config, Status, UniqueId};
use crate::base::{PEERS, failure, pause, spawn, timed_out};
use crate::engine::Seat;

const POLL: Duration = Duration::from_millis(100);
/// How long a process that is ending waits for NCCL to send what it still holds.
const CLOSING: Duration = Duration::from_secs(5);

/// It is dropped once its group and the graphs that use it have been.
pub(super) struct Communicator {
    pub(super) shared: Arc<Shared>,
    /// The watchdog hears when the first is dropped, and drops the other end of the second when it is done.
    watchdog: Mutex<(Option<Sender<()>>, Receiver<()>)>,
}

pub(super) struct Shared {
    pub(super) api: Api,
    pub(super) timeout: Duration,
    /// `None` until it is made, and once the watchdog has taken it.
    comm: Mutex<Option<Comm>>,
    channel: Arc<Channel>,
}

impl Communicator {
    /// Waits until all the ranks have joined.
    pub(super) fn join(
        device: &Device,
        channel: Arc<Channel>,
        id: UniqueId,
        Seat { rank, size }: Seat,
        timeout: Duration,
    ) -> Result<Self> {
        let shared =
            Arc::new(Shared { api: Api::load()?, timeout, comm: Mutex::default(), channel });
        let ((alive, dropped), (busy, done)) = (mpsc::channel(), mpsc::channel());
        let watched = shared.clone();
        spawn("c10d watchdog", move || {
            watched.watch(&dropped);
            drop(busy);
        })?;
        let this = Self { shared, watchdog: Mutex::new((Some(alive), done)) };

        let (mut comm, mut config) = (Comm(ptr::null_mut()), Config::NOT_BLOCKING);
        let (shared, mut slot) = (&this.shared, this.shared.comm.lock());
        // SAFETY: the pointers are to values of the right types.
        let status = device.with_current(|| unsafe {
            (shared.api.init_rank)(&raw mut comm, size as c_int, id, rank as c_int, &raw mut config)
        })?;
        *slot = Some(comm).filter(|comm| !comm.0.is_null());
        let awaited = "the other ranks to connect through NCCL: one has died, or NCCL_SOCKET_IFNAME must \
                       name the network that they share";
        let joined = shared.finish(comm, status, awaited);
        drop(slot);
        joined.inspect_err(|error| shared.channel.fail(error.message().to_string()))?;
        Ok(this)
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        let (alive, done) = self.watchdog.get_mut();
        drop(alive.take());
        _ = done.recv_timeout(CLOSING);
    }
}

impl Shared {
    /// Makes a call, and waits until NCCL has put its work on the stream.
    pub(super) fn call(&self, call: impl FnOnce(&Api, Comm) -> Status) -> Result<()> {
        let slot = self.comm.lock();
        let comm = slot.ok_or_else(|| failure(self.channel.failure().unwrap_or("it is closed")))?;
        self.finish(comm, call(&self.api, comm), PEERS)
    }

    /// Waits for the call that returned `status`. The caller holds the communicator's lock.
    fn finish(&self, comm: Comm, status: Status, awaited: &str) -> Result<()> {
        let (start, mut is_done) = (Instant::now(), self.api.check(status)?);
        while !is_done {
            self.channel.failure().map_or(Ok(()), |cause| Err(failure(cause)))?;
            if start.elapsed() > self.timeout {
                return Err(timed_out(self.timeout, awaited));
            }
            pause(start);
            // SAFETY: a call is in progress only on a live communicator.
            is_done = unsafe { self.api.poll(comm) }?;
        }
        Ok(())
    }

    /// See Note [The watchdog].
    fn watch(&self, dropped: &Receiver<()>) {
        while self.channel.failure().is_none()
            && dropped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout)
        {
            if let Err(error) = self.inspect() {
                self.channel.fail(error.message().to_string());
            }
        }
        let Some(comm) = self.comm.lock().take() else { return };
        // SAFETY: nobody else has the communicator now, and it is not used after it has been freed.
        unsafe {
            let is_flushed = self.channel.failure().is_none()
                && self.finish(comm, (self.api.finalize)(comm), PEERS).is_ok();
            _ = if is_flushed { (self.api.destroy)(comm) } else { (self.api.abort)(comm) };
        }
    }

    fn inspect(&self) -> Result<()> {
        let Some((label, time)) = self.channel.stalled() else { return Ok(()) };
        if time > self.timeout {
            let awaited =
                format_args!("{PEERS} (it stopped in `{}` at {})", label.name(), label.location());
            return Err(timed_out(self.timeout, awaited));
        }
        // A thread that holds the lock is polling by itself.
        let slot = self.comm.try_lock();
        // SAFETY: it is live, and locked.
        slot.as_deref()
            .copied()
            .flatten()
            .map_or(Ok(()), |comm| unsafe { self.api.poll(comm) }.map(drop))
    }
}
