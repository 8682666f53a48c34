//! Compiled code on a device.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    fmt,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Core;
use crate::{
    backend::{
        NativeKernel, NativeModule,
        backlog::{Compilation, Late},
    },
    base::{Id, Place, thread},
    compile::{Job, Object, Source},
    error::{Result, ensure, error},
    memory::Memory,
};

/// A compiled object, loaded on one device. Clones share it.
///
/// It stays loaded as long as one of its kernels is held, queued or in a graph.
///
/// ```
/// # let runtime = hip_rt::Runtime::new(&hip_rt::Config::from_env()?.with_emulated_fallback(true))?;
/// let text = r#"__device__ int calls = 7; extern "C" __global__ void call() { ++calls; }"#;
/// let device = runtime.device(0)?;
/// let module = device.compile(&hip_rt::compile::Source::new("calls.hip", text))?;
/// assert_eq!(module.kernel("call")?.name(), "call");
///
/// let mut calls = [0];
/// device.stream()?.download(&mut calls, &module.global("calls")?)?;
/// assert_eq!(calls, [7]);
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[doc(alias = "hipModule_t")]
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    core: Weak<Core>,
    runtime: Id,
    device: usize,
    /// It has the symbols of template instances.
    object: Option<Object>,
    native: Arc<dyn NativeModule>,
    /// A variable has one history, however often it is asked for.
    globals: Mutex<FxHashMap<u64, Memory>>,
}

impl Core {
    /// A source, with what this runtime adds to each.
    pub(crate) fn source_to_compile<'a>(&self, source: &'a Source) -> Cow<'a, Source> {
        if self.sanitized {
            Cow::Owned(source.clone().with_sanitizer())
        } else {
            Cow::Borrowed(source)
        }
    }
}

impl Module {
    pub(crate) fn load(core: &Core, device: usize, object: &Object) -> Result<Self> {
        core.process.check()?;
        ensure!(!thread::in_host_function(), NotPermitted, "a host function cannot load a module");
        let (built, own) = (object.target(), core.device_properties(device)?.target());
        ensure!(
            built.backend() == own.backend(),
            NoBinaryForGpu,
            "the object was compiled for {built}, and the device is {own}"
        );
        Ok(Self::adopt(core, device, Some(object), core.backend.load(device, object)?))
    }

    /// See Note [Compiling behind the launches].
    pub(crate) fn start(core: &Core, device: usize, job: Arc<Job>, names: &[&str]) -> Result<Self> {
        ensure!(!thread::in_host_function(), NotPermitted, "a host function cannot load a module");
        let (backend, shared) = (core.backend.clone(), job.clone());
        let build = move |names: &[String]| {
            let module = backend.load(device, &shared.run()?)?;
            names.iter().map(|name| module.clone().kernel(name)).collect()
        };
        match Compilation::start(&core.backlog, core.device_properties(device)?, names, build) {
            Some(compilation) => Ok(Self::adopt(core, device, None, compilation)),
            None => Self::load(core, device, &job.run()?),
        }
    }

    pub(crate) fn adopt(
        core: &Core,
        device: usize,
        object: Option<&Object>,
        native: Arc<dyn NativeModule>,
    ) -> Self {
        Self(Arc::new(Loaded {
            core: core.this.clone(),
            runtime: core.id,
            device,
            object: object.cloned(),
            native,
            globals: Mutex::default(),
        }))
    }

    fn symbol<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.object.as_ref().and_then(|object| object.lowered_name(name)).unwrap_or(name)
    }

    /// An `extern "C"` kernel by its name, or a template instance as the source listed it.
    #[doc(alias = "hipModuleGetFunction")]
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let native = self.0.native.clone().kernel(self.symbol(name))?;
        Ok(Kernel { native, module: self.clone(), label_name: intern(name) })
    }

    /// The memory of a `__device__` or `__constant__` variable. A launch that uses it declares so
    /// with [`Launch::also_reads`](crate::Launch::also_reads) or `also_writes`.
    #[doc(alias = "hipModuleGetGlobal")]
    pub fn global(&self, name: &str) -> Result<Memory> {
        let (address, len) = self.0.native.global(self.symbol(name))?;
        let mut globals = self.0.globals.lock();
        if let Some(known) = globals.get(&address) {
            return Ok(known.clone());
        }
        let core =
            self.0.core.upgrade().ok_or_else(|| {
                error!(ContextIsDestroyed, "the module's runtime has been dropped")
            })?;
        let memory = Memory::owned_by(
            &core,
            Place::Device(self.0.device),
            address,
            len,
            self.0.native.clone(),
        )?;
        Ok(globals.entry(address).or_insert(memory).clone())
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let (device, native) = (self.device, self.native.clone());
        if let Some(core) = self.core.upgrade() {
            core.release(move |state| state.retire_on(device, native));
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("device", &self.0.device).finish_non_exhaustive()
    }
}

/// A `__global__` function of a [`Module`], to [launch](crate::Launch). Clones share it.
#[doc(alias = "hipFunction_t")]
#[derive(Clone)]
pub struct Kernel {
    pub(crate) native: Arc<dyn NativeKernel>,
    module: Module,
    label_name: &'static str,
}

/// Keeps one copy of each kernel name for good, since labels outlive modules.
fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    names.get(name).copied().unwrap_or_else(|| {
        let name = String::leak(name.into());
        names.insert(name);
        name
    })
}

impl Kernel {
    /// Its symbol.
    pub fn name(&self) -> &str {
        &self.native.info().name
    }

    /// The size in bytes of each parameter, if the back end can tell.
    pub fn parameter_sizes(&self) -> Option<&[usize]> {
        self.compiled().info().parameters.as_deref()
    }

    /// The largest block that it can run, given its registers and its `__launch_bounds__`.
    pub fn max_threads_per_block(&self) -> u32 {
        self.compiled().info().max_threads_per_block
    }

    /// The bytes of its `__shared__` variables.
    pub fn static_shared_memory(&self) -> usize {
        self.compiled().info().static_shared_bytes
    }

    /// Whether another thread is still [compiling](crate::Device::start_compiling) it. After that, its
    /// module gives a kernel that is quicker to launch, or the error.
    #[doc(hidden)]
    pub fn is_compiling(&self) -> bool {
        self.native.late().is_some_and(Late::is_compiling)
    }

    fn compiled(&self) -> &Arc<dyn NativeKernel> {
        self.native.late().and_then(|late| late.wait().ok()).unwrap_or(&self.native)
    }

    #[inline]
    pub(crate) fn label_name(&self) -> &'static str {
        self.label_name
    }

    #[inline]
    pub(crate) fn device(&self) -> usize {
        self.module.0.device
    }

    #[inline]
    pub(crate) fn runtime_id(&self) -> Id {
        self.module.0.runtime
    }

    pub(crate) fn core(&self) -> Option<Arc<Core>> {
        self.module.0.core.upgrade()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
