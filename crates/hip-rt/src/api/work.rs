//! Work that is made from a launch, a function, a graph or an event.

use super::{Event, Graph, Launch, Runtime};
use crate::{
    base::Place,
    error::{Result, ensure, error},
    memory::{Access, HeldAccess, Span},
    work::Work,
};

impl Work {
    /// A kernel launch.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`](crate::Stream::launch), each time that the work runs.
    #[doc(alias = "hipGraphAddKernelNode")]
    pub unsafe fn kernel(launch: &Launch<'_>) -> Result<Self> {
        let core = launch
            .kernel
            .core()
            .ok_or_else(|| error!(ContextIsDestroyed, "the kernel's runtime has been dropped"))?;
        launch.check(&core)?;
        launch
            .accesses
            .iter()
            .try_for_each(|access| access.check_runtime(core.id, launch.label))?;
        let (command, device) = (launch.command.clone(), Some(launch.kernel.device()));
        let work = Self::new(Some(core.id), command, device, &launch.accesses, launch.label);
        Ok(work.with_witness(launch.witness.as_ref()))
    }

    /// A call of `function` on another thread, which holds up what comes after it.
    ///
    /// The function cannot use the runtime: such calls fail with `NotPermitted`. If it panics,
    /// the next synchronisation fails.
    #[doc(alias = "hipGraphAddHostNode")]
    #[track_caller]
    pub fn host(runtime: &Runtime, function: impl Fn() + Send + Sync + 'static) -> Self {
        runtime.raw().host_work(function)
    }

    /// A [host function](Self::host) that gets the bytes of a pinned span, after the work that
    /// uses them before it and ahead of the work that uses them after.
    #[track_caller]
    pub fn host_on<'a>(
        span: impl Into<Span<'a>>,
        function: impl Fn(&mut [u8]) + Send + Sync + 'static,
    ) -> Result<Self> {
        let span = span.into();
        ensure!(
            span.memory().place() == Place::Pinned,
            InvalidValue,
            "a host function cannot use device memory"
        );
        let core = span
            .memory()
            .core()
            .ok_or_else(|| error!(ContextIsDestroyed, "the memory's runtime has been dropped"))?;
        let (address, len) = (span.pointer::<u8>() as usize, span.len());
        let mut work = core.host_work(move || {
            // SAFETY: the work declares a write of the span, so nothing else uses it meanwhile.
            function(unsafe { std::slice::from_raw_parts_mut(address as *mut u8, len) })
        });
        work.held.push(HeldAccess::new(&Access::write(span)));
        Ok(work)
    }

    /// Running a copy of `graph` as it is now. Only for a node.
    #[doc(alias = "hipGraphAddChildGraphNode")]
    #[track_caller]
    pub fn child(graph: &Graph) -> Result<Self> {
        graph.core().child_work(graph.handle())
    }

    /// Recording an event. Only for a node.
    #[doc(alias = "hipGraphAddEventRecordNode")]
    #[track_caller]
    pub fn record(event: &Event) -> Result<Self> {
        event.core().event_record_work(event.handle())
    }

    /// Waiting for an event. Only for a node.
    #[doc(alias = "hipGraphAddEventWaitNode")]
    #[track_caller]
    pub fn wait(event: &Event) -> Result<Self> {
        event.core().event_wait_work(event.handle())
    }
}
