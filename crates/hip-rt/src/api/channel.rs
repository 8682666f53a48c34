//! [`Channel`], for the calls of a library that waits on other processes.
//!
//! Note [A channel's token]
//!
//! Every call of a channel declares a write to one word of pinned memory, so the happens-before model
//! keeps the calls in order on any streams and in graphs. A fill before each call puts its number in that
//! word and in the next, and a fill after it clears the first. The host reads them with no lock and no
//! driver call, both of which a thread that waits for a stuck kernel may be holding.

use std::{
    ffi::c_void,
    fmt,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{Device, PinnedBuffer, Stream};
use crate::{
    backend::{Command, NativePlan, RoutineCall},
    base::{BackendKind, Label},
    error::{Result, error},
    fault::Witness,
    memory::Access,
    work::Work,
};

/// The calls of a library such as NCCL, which must run in the order that they were made and may never finish.
///
/// A call is a closure that is given a stream and addresses. It is ordered like a launch, and can be captured.
/// Another thread can ask whether one [has stalled](Self::stalled), and [declare them failed](Self::fail).
///
/// ```
/// use hip_rt::{Access, BackendKind, Channel, Config, Label, Runtime};
///
/// let runtime = Runtime::new(&Config::new().with_backend(BackendKind::Emulated))?;
/// let device = runtime.device(0)?;
/// let (stream, channel) = (device.stream()?, Channel::new(&device)?);
/// let x = stream.to_device(&[1_u8])?;
/// // SAFETY: the closure writes the one declared byte, which the host can reach on this back end.
/// unsafe {
///     channel.submit(&stream, Label::new("receive"), &[Access::write(&x)], |_, addresses| {
///         Ok(addresses[0].cast::<u8>().write(7))
///     })?;
/// }
/// assert_eq!(stream.to_vec(&x)?, [7]);
/// # Ok::<(), hip_rt::Error>(())
/// ```
pub struct Channel {
    device: Device,
    /// See Note [A channel's token].
    token: PinnedBuffer<u32>,
    failure: Arc<Failure>,
    /// Keeps each call's three commands together.
    submitting: Mutex<()>,
    /// The distinct labels so far. A call's number is one more than its place here.
    labels: Mutex<Vec<Label>>,
    /// When the running call was first seen.
    seen: Mutex<Instant>,
}

#[derive(Default)]
struct Failure(OnceLock<String>);

impl Witness for Failure {
    fn address(&self) -> u64 {
        0
    }

    fn take(&self) -> Option<String> {
        self.0.get().cloned()
    }
}

struct Call<F> {
    function: F,
    failure: Arc<Failure>,
    /// Whether it runs on a stream's own thread, where only the witness can report an error.
    is_emulated: bool,
}

impl<F> NativePlan for Call<F>
where
    F: Fn(*mut c_void, &[*mut c_void]) -> Result<()> + Send + Sync,
{
    fn workspace_bytes(&self) -> usize {
        0
    }

    unsafe fn queue(&self, stream: *mut c_void, call: &RoutineCall) -> Result<()> {
        let addresses = Vec::from_iter(call.operands.iter().map(|&at| at as *mut c_void));
        let result = self.failure.check().and_then(|()| (self.function)(stream, &addresses));
        result.or_else(|error| {
            self.failure.0.get_or_init(|| error.message().into());
            if self.is_emulated { Ok(()) } else { Err(error) }
        })
    }

    fn rehearse(&self, _: &RoutineCall) -> Result<()> {
        Ok(())
    }
}

impl Failure {
    fn check(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |cause| Err(error!(LaunchFailure, "{cause}")))
    }
}

impl Channel {
    /// A channel for the streams of `device`.
    pub fn new(device: &Device) -> Result<Self> {
        let mut token = device.runtime().relaxed(|| device.alloc_pinned(2))?;
        token.write()?.fill(0);
        token.memory().exempt_from_checking();
        Ok(Self {
            device: device.clone(),
            token,
            failure: Arc::default(),
            submitting: Mutex::default(),
            labels: Mutex::default(),
            seen: Mutex::new(Instant::now()),
        })
    }

    /// Queues or captures a call, after all the earlier ones. An error from it [fails](Self::fail) the channel.
    ///
    /// `call` gets the vendor's stream and the address of each operand, and queues its work there. In a graph it
    /// is called at instantiation, when the addresses are final. On the emulated device it is called each
    /// time that the stream reaches it, with a null stream, and does the work itself.
    ///
    /// # Safety
    ///
    /// The work touches only `operands`, as they are declared, and `call` keeps neither the stream nor the
    /// addresses. It does not use the runtime, and does not panic.
    pub unsafe fn submit(
        &self,
        stream: &Stream,
        label: Label,
        operands: &[Access<'_>],
        call: impl Fn(*mut c_void, &[*mut c_void]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let (core, device, running) = (stream.core(), self.device.index(), self.token.slice(..1)?);
        let is_emulated = core.kind == BackendKind::Emulated;
        let call = RoutineCall {
            plan: Arc::new(Call { function: call, failure: self.failure.clone(), is_emulated }),
            operands: operands.iter().map(|operand| operand.span.address()).collect(),
            workspace: 0,
        };
        let accesses = [operands, &[Access::write(running)]].concat();
        let witness: Arc<dyn Witness> = self.failure.clone();

        let _submitting = self.submitting.lock();
        self.failure.check()?;
        let is_deferred = is_emulated || core.is_capturing(stream.handle())?;
        let begin = Work::fill(&self.token, self.number(label))?;
        stream.submit(&begin.with_label(label.renamed("begin a call")))?;
        // SAFETY: the caller's promise.
        let queued = unsafe {
            if is_deferred {
                let command = Command::Routine(call);
                core.enqueue(
                    stream.handle(),
                    &command,
                    Some(device),
                    &accesses,
                    Some(&witness),
                    label,
                )
            } else {
                // The library may wait for its peers, so it is not called under the core's lock.
                let queue = |native| self.device.with_current(|| call.plan.queue(native, &call));
                core.run_foreign(stream.handle(), &accesses, Some(&witness), label, queue)
                    .flatten()
                    .flatten()
            }
        };
        let end = Work::fill(running, 0_u32)?;
        queued.and(stream.submit(&end.with_label(label.renamed("end a call"))))
    }

    fn number(&self, label: Label) -> u32 {
        let mut labels = self.labels.lock();
        let place = labels.iter().position(|&known| known == label).unwrap_or_else(|| {
            labels.push(label);
            labels.len() - 1
        });
        place as u32 + 1
    }

    /// The call that the device is running, and for how long this method has found it so. It never waits.
    pub fn stalled(&self) -> Option<(Label, Duration)> {
        // SAFETY: the two words are aligned and alive, and only whole words are ever stored there.
        let [running, begun] =
            unsafe { &*(self.token.memory().address() as *const [AtomicU32; 2]) };
        let (number, mut seen) = (running.load(Relaxed), self.seen.lock());
        if number == 0 || begun.load(Relaxed) != 0 {
            begun.store(0, Relaxed);
            *seen = Instant::now();
        }
        let label = *self.labels.lock().get((number as usize).checked_sub(1)?)?;
        Some((label, seen.elapsed()))
    }

    /// Spoils the results of the calls that are unfinished, and of later replays, as a kernel's fault would.
    /// Later calls are refused. It is for the caller to make the library give up. The first cause stays.
    pub fn fail(&self, cause: impl Into<String>) {
        self.failure.0.get_or_init(|| cause.into());
    }

    /// Why the channel has failed, if it has.
    pub fn failure(&self) -> Option<&str> {
        self.failure.0.get().map(String::as_str)
    }

    /// Waits for all the calls so far.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let _submitting = self.submitting.lock();
        self.token.read().and_then(|_| self.failure.check())
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Channel(on device {})", self.device.index())
    }
}
