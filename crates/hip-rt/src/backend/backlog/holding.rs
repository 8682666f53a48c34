//! A back end behind a backlog. Its streams and events know the tickets of their held commands.

use std::{
    ffi::c_void,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{Backlog, Compilation};
use crate::{
    backend::{
        Backend, Command, DeviceProperties, GemmCall, NativeEvent, NativeGraph, NativeModule,
        NativePlan, NativeRecording, NativeStream, Step, native, routine::Routine,
    },
    base::{MathLibrary, Place},
    compile::Object,
    error::Result,
};

impl Backlog {
    /// The back end that the core sees.
    pub(crate) fn before(self: &Arc<Self>, inner: Arc<dyn Backend>) -> Arc<dyn Backend> {
        Arc::new(Holding { inner, backlog: self.clone() })
    }
}

#[derive(Clone)]
struct Holding {
    inner: Arc<dyn Backend>,
    backlog: Arc<Backlog>,
}

impl Holding {
    fn wrap(&self, device: usize, inner: Arc<dyn NativeStream>) -> Arc<dyn NativeStream> {
        Arc::new(Stream { inner, backend: self.clone(), device, last: AtomicU64::new(0) })
    }
}

impl Backend for Holding {
    fn devices(&self) -> &[DeviceProperties] {
        self.inner.devices()
    }

    fn free_memory(&self, device: usize) -> Result<usize> {
        self.inner.free_memory(device)
    }

    fn allocate(&self, place: Place, bytes: usize) -> Result<u64> {
        self.inner.allocate(place, bytes)
    }

    unsafe fn free(&self, place: Place, address: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.inner.free(place, address) }
    }

    fn null_stream(&self, device: usize) -> Result<Arc<dyn NativeStream>> {
        Ok(self.wrap(device, self.inner.null_stream(device)?))
    }

    fn stream(&self, device: usize, priority: i32) -> Result<Arc<dyn NativeStream>> {
        Ok(self.wrap(device, self.inner.stream(device, priority)?))
    }

    unsafe fn external_stream(
        &self,
        device: usize,
        handle: *mut c_void,
    ) -> Result<Arc<dyn NativeStream>> {
        self.backlog.close();
        // SAFETY: the caller's promise.
        Ok(self.wrap(device, unsafe { self.inner.external_stream(device, handle) }?))
    }

    fn wait_for_foreign_streams(&self, device: usize) -> Result<()> {
        self.inner.wait_for_foreign_streams(device)
    }

    fn event(&self, device: usize, timing: bool) -> Result<Arc<dyn NativeEvent>> {
        let (inner, backlog) = (self.inner.event(device, timing)?, self.backlog.clone());
        Ok(Arc::new(Event { inner, backlog, recorded: AtomicU64::new(0), used: AtomicU64::new(0) }))
    }

    fn load(&self, device: usize, object: &Object) -> Result<Arc<dyn NativeModule>> {
        self.inner.load(device, object)
    }

    fn instantiate(&self, device: usize, mut steps: Vec<Step>) -> Result<Arc<dyn NativeGraph>> {
        let mut events = Vec::new();
        for Step { command, .. } in &mut steps {
            if let Some(inner) = unwrapped(command) {
                events.push(std::mem::replace(command, inner));
            }
        }
        Ok(Arc::new(Graph { inner: self.inner.instantiate(device, steps)?, events }))
    }

    fn record_foreign(
        &self,
        device: usize,
        work: &mut dyn FnMut(*mut c_void),
    ) -> Result<Arc<dyn NativeRecording>> {
        self.inner.record_foreign(device, work)
    }

    fn with_current(&self, device: usize, work: &mut dyn FnMut()) -> Result<()> {
        self.inner.with_current(device, work)
    }

    fn blas(&self) -> Result<&str> {
        self.inner.blas()
    }

    fn prepare_gemm(&self, device: usize, captured: Option<&GemmCall>) -> Result<()> {
        self.inner.prepare_gemm(device, captured)
    }

    fn math_library(&self, which: MathLibrary) -> Result<&str> {
        self.inner.math_library(which)
    }

    fn plan(&self, device: usize, routine: &Routine) -> Result<Arc<dyn NativePlan>> {
        self.inner.plan(device, routine)
    }
}

/// The command with the back end's own event or graph, if it names one.
#[inline]
fn unwrapped(command: &Command) -> Option<Command> {
    Some(match command {
        Command::Record(event) => Command::Record(native::<Event>(&**event).inner.clone()),
        Command::Wait(event) => Command::Wait(native::<Event>(&**event).inner.clone()),
        Command::Graph(graph) => Command::Graph(native::<Graph>(&**graph).inner.clone()),
        _ => return None,
    })
}

/// Calls `use_it` with each event that the command names, and whether it records that.
fn for_each_event(command: &Command, use_it: &mut impl FnMut(&Event, bool)) {
    match command {
        Command::Record(event) => use_it(native(&**event), true),
        Command::Wait(event) => use_it(native(&**event), false),
        Command::Graph(graph) => {
            native::<Graph>(&**graph).events.iter().for_each(|step| for_each_event(step, use_it))
        }
        _ => {}
    }
}

struct Stream {
    inner: Arc<dyn NativeStream>,
    backend: Holding,
    device: usize,
    last: AtomicU64,
}

impl Stream {
    /// # Safety
    ///
    /// As for [`NativeStream::submit`].
    unsafe fn submit_or_hold(&self, command: &Command) -> Result<()> {
        let Holding { inner: backend, backlog } = &self.backend;
        if let Command::Host(_) = command {
            // A driver may load a module only once the device is idle, which this could prevent.
            Compilation::wait_for_own();
        }
        let mut after = self.last.load(Relaxed);
        for_each_event(command, &mut |event, _| after = after.max(event.used.load(Relaxed)));
        // A library's refusal must reach the caller, who has another way.
        let may_be_refused = backlog.holds(after)
            && match command {
                Command::Gemm(call) => backend.prepare_gemm(self.device, Some(call)).is_err(),
                Command::Routine(call) => call.plan.rehearse(call).is_err(),
                _ => false,
            };
        if may_be_refused {
            backlog.flush(after);
        }

        let inner = unwrapped(command);
        let inner = inner.as_ref().unwrap_or(command);
        let may_wait = backlog.holds(after) || command.late().is_some();
        let Some(ticket) = may_wait.then(|| backlog.hold(&self.inner, inner, after)).flatten()
        else {
            // SAFETY: the caller's promise.
            return unsafe { self.inner.submit(&*inner.compiled()?) };
        };
        self.last.store(ticket, Relaxed);
        for_each_event(command, &mut |event, records| {
            event.used.store(ticket, Relaxed);
            if records {
                event.recorded.store(ticket, Relaxed);
            }
        });
        Ok(())
    }
}

impl NativeStream for Stream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        let is_plain = matches!(command, Command::Kernel(call) if call.kernel.late().is_none());
        // SAFETY: the caller's promise.
        unsafe {
            match is_plain && !self.backend.backlog.holds(self.last.load(Relaxed)) {
                true => self.inner.submit(command),
                false => self.submit_or_hold(command),
            }
        }
    }

    fn is_done(&self) -> Result<bool> {
        self.backend.backlog.poll(&self.last, || self.inner.is_done())
    }

    fn wait(&self) -> Result<()> {
        self.backend.backlog.wait(&self.last, || self.inner.wait())
    }

    fn handle(&self) -> *mut c_void {
        self.backend.backlog.flush(self.last.load(Relaxed));
        self.inner.handle()
    }
}

struct Event {
    inner: Arc<dyn NativeEvent>,
    backlog: Arc<Backlog>,
    /// The tickets of its last record, and of its last record or wait.
    recorded: AtomicU64,
    used: AtomicU64,
}

impl NativeEvent for Event {
    fn is_done(&self) -> Result<bool> {
        self.backlog.poll(&self.recorded, || self.inner.is_done())
    }

    fn wait(&self) -> Result<()> {
        self.backlog.wait(&self.recorded, || self.inner.wait())
    }

    fn millis_since(&self, start: &dyn NativeEvent) -> Result<f32> {
        self.inner.millis_since(&*native::<Self>(start).inner)
    }
}

struct Graph {
    inner: Arc<dyn NativeGraph>,
    /// Its steps that record an event or wait for one.
    events: Vec<Command>,
}

impl NativeGraph for Graph {}

impl Backlog {
    /// Whether the work up to a ticket has been submitted, and is done.
    fn poll(&self, ticket: &AtomicU64, is_done: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let is_done = !self.holds(ticket.load(Relaxed)) && is_done()?;
        if is_done { self.take_failure().and(Ok(true)) } else { Ok(false) }
    }

    fn wait(&self, ticket: &AtomicU64, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        self.flush(ticket.load(Relaxed));
        wait()?;
        self.take_failure()
    }
}
