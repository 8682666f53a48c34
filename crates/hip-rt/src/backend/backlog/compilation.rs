//! A module that another thread compiles, and the kernels that stand in for its own meanwhile.

use std::{
    borrow::Cow,
    cell::RefCell,
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock},
    thread::{self, JoinHandle},
};

use super::Backlog;
use crate::{
    backend::{Command, DeviceProperties, KernelCall, KernelInfo, NativeKernel, NativeModule},
    base::Process,
    error::{Result, error},
};

type Kernels = Vec<Arc<dyn NativeKernel>>;

/// It has as much stack as a main thread, since compilers recurse deeply.
pub(super) fn compiler_thread() -> thread::Builder {
    thread::Builder::new().name("hip-rt compiler".into()).stack_size(8 << 20)
}

pub(crate) struct Compilation {
    names: Vec<String>,
    device: DeviceProperties,
    kernels: OnceLock<Result<Kernels>>,
}

impl Compilation {
    /// Has another thread find the kernels of these names with `build`, unless the backlog is closed
    /// or no thread starts.
    pub(crate) fn start(
        backlog: &Arc<Backlog>,
        device: &DeviceProperties,
        names: &[&str],
        build: impl FnOnce(&[String]) -> Result<Kernels> + Send + 'static,
    ) -> Option<Arc<Self>> {
        if !backlog.begin() {
            return None;
        }
        let names = names.iter().map(|&name| name.into()).collect();
        let this = Arc::new(Self { names, device: device.clone(), kernels: OnceLock::new() });
        let (own, own_backlog) = (this.clone(), backlog.clone());
        let work = move || {
            let kernels = catch_unwind(AssertUnwindSafe(|| build(&own.names)));
            let panicked = |_| Err(error!(Unknown, "the thread that compiled a kernel panicked"));
            own.kernels.get_or_init(|| kernels.unwrap_or_else(panicked));
            own_backlog.end();
        };
        let thread = compiler_thread().spawn(work).inspect_err(|_| backlog.end());
        let started = Started(Process::current(), this.clone(), thread.ok());
        let has_started = started.2.is_some();
        // A thread that is ending drops it here, and so waits.
        _ = STARTED.try_with(|all| {
            let mut all = all.borrow_mut();
            all.retain(|old| old.2.as_ref().is_some_and(|thread| !thread.is_finished()));
            all.push(started);
        });
        has_started.then_some(this)
    }

    /// Waits until the modules that the calling thread asked for are loaded.
    pub(super) fn wait_for_own() {
        _ = STARTED.try_with(|all| {
            all.borrow()
                .iter()
                .filter(|own| own.2.is_some())
                .for_each(|own| _ = own.1.kernels.wait())
        });
    }
}

impl NativeModule for Compilation {
    fn kernel(self: Arc<Self>, symbol: &str) -> Result<Arc<dyn NativeKernel>> {
        let at = self.names.iter().position(|name| name == symbol);
        let at = at.ok_or_else(|| error!(NotFound, "the kernel `{symbol}` was not asked for"))?;
        let info = KernelInfo {
            name: symbol.into(),
            parameters: None,
            offsets: None,
            max_threads_per_block: self.device.max_threads_per_block,
            static_shared_bytes: 0,
        };
        let late = Late { compilation: self, at, info };
        if late.is_compiling() { Ok(Arc::new(late)) } else { late.wait().cloned() }
    }

    fn global(&self, symbol: &str) -> Result<(u64, usize)> {
        Err(error!(NotSupported, "`{symbol}`: a module that compiles meanwhile has only kernels"))
    }
}

/// A kernel that was asked for before it had been compiled.
pub(crate) struct Late {
    compilation: Arc<Compilation>,
    at: usize,
    /// Lets any launch pass that the device could run.
    info: KernelInfo,
}

impl Late {
    pub(crate) fn is_compiling(&self) -> bool {
        self.compilation.kernels.get().is_none()
    }

    /// The kernel itself.
    pub(crate) fn wait(&self) -> Result<&Arc<dyn NativeKernel>> {
        Ok(&self.compilation.kernels.wait().as_ref().map_err(Clone::clone)?[self.at])
    }
}

impl NativeKernel for Late {
    fn info(&self) -> &KernelInfo {
        &self.info
    }

    fn late(&self) -> Option<&Late> {
        Some(self)
    }
}

impl Command {
    #[inline]
    pub(crate) fn late(&self) -> Option<(&Late, &KernelCall)> {
        let Self::Kernel(call) = self else { return None };
        Some((call.kernel.late()?, call))
    }

    /// Whether it launches a kernel that is still being compiled.
    pub(crate) fn is_waiting(&self) -> bool {
        self.late().is_some_and(|(late, _)| late.is_compiling())
    }

    /// The command for a back end. It waits for a late kernel, and checks the launch against that.
    pub(crate) fn compiled(&self) -> Result<Cow<'_, Self>> {
        let Some((late, call)) = self.late() else { return Ok(Cow::Borrowed(self)) };
        let call = KernelCall { kernel: late.wait()?.clone(), ..call.clone() };
        call.check(&late.compilation.device)?;
        Ok(Cow::Owned(Self::Kernel(call)))
    }
}

thread_local! {
    /// A thread waits for its compilations when it ends. At the process's exit that comes before the
    /// destructors of the compiler and the driver.
    static STARTED: RefCell<Vec<Started>> = const { RefCell::new(Vec::new()) };
}

struct Started(Process, Arc<Compilation>, Option<JoinHandle<()>>);

impl Drop for Started {
    fn drop(&mut self) {
        match self.2.take() {
            Some(thread) if self.0.is_current() => _ = thread.join(),
            // A forked child has no such thread, and cannot unload a module.
            Some(thread) => mem::forget((thread, self.1.clone())),
            None => {}
        }
    }
}
