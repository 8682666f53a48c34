//! Collectives that run beside other work.

use std::thread::JoinHandle;
use std::{fmt, panic};

use aten::{Result, no_grad};

use super::ProcessGroup;
use crate::base::{call, spawn};

/// Work from [`ProcessGroup::spawn`] that may be unfinished. On the CPU, dropping it waits.
#[must_use = "call `wait` for its result"]
#[doc(alias = "Work")]
pub struct Pending<T>(Option<State<T>>);

enum State<T> {
    Done(T),
    Running(JoinHandle<Result<T>>),
    #[cfg(feature = "cuda")]
    Queued(T, aten::cuda::Event, aten::Device),
}

impl ProcessGroup {
    /// Starts `work`, whose collectives then overlap with what the caller does next. They keep their place in the
    /// group's order, and record no history.
    ///
    /// On a GPU `work` is called at once, with the group's own stream current, which first waits for the caller's.
    /// That can be captured. On the CPU it runs on another thread. Keep the tensors that it uses, and leave
    /// them alone, until [`wait`](Pending::wait) has returned.
    ///
    /// ```
    /// use c10d::ReduceOp;
    ///
    /// let world = c10d::init(aten::Device::CPU)?;
    /// let x = aten::ones([64, 64], world.device())?;
    /// let sent = x.clone();
    /// let mean = world.spawn(move |world| world.all_reduce(&sent, ReduceOp::Avg))?;
    /// let square = x.matmul(&x)?; // meanwhile
    /// assert_eq!((mean.wait()? + square)?.max()?.item::<f32>()?, 65.0);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "async_op")]
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<Pending<T>> {
        let (group, work) = (self.clone(), |group: &Self| no_grad(|| work(group)));
        if self.size() == 1 {
            return Ok(Pending(Some(State::Done(work(self)?))));
        }
        #[cfg(feature = "cuda")]
        if let Some(stream) = self.stream() {
            stream.wait_stream(&aten::cuda::current_stream(self.device().index())?)?;
            let value = stream.scope(|| work(self))?;
            return Ok(Pending(Some(State::Queued(value, stream.record_event()?, self.device()))));
        }
        let Some(ticket) = self.0.turns.ticket() else {
            return Ok(Pending(Some(State::Done(work(self)?))));
        };
        let thread = spawn("c10d work", move || group.0.turns.take(Some(ticket), || work(&group)));
        let thread = thread.inspect_err(|_| self.0.turns.take(Some(ticket), || ()));
        call("spawn", |_| Ok(Pending(Some(State::Running(thread?)))))
    }
}

impl<T> Pending<T> {
    /// The result of the work. On a GPU it is the current stream that waits, and not the host.
    #[track_caller]
    pub fn wait(mut self) -> Result<T> {
        match self.0.take().expect("only this and `drop` take it") {
            State::Done(value) => Ok(value),
            State::Running(thread) => {
                thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
            }
            #[cfg(feature = "cuda")]
            State::Queued(value, end, device) => {
                aten::cuda::current_stream(device.index())?.wait_event(&end)?;
                Ok(value)
            }
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(State::Running(thread)) = self.0.take() {
            // The other ranks count on it, and nobody wants its result.
            _ = thread.join();
        }
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
