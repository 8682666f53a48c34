//! Describing a kernel launch.

use std::{fmt, sync::Arc};

use bytemuck::NoUninit;
use smallvec::SmallVec;

use crate::{
    backend::{Args, Command, KernelCall},
    base::{Dim3, Label},
    error::{Result, ensure},
    fault::Witness,
    memory::{Access, Span},
    raw::{Core, loaded::Kernel},
};

/// A kernel with its grid, its arguments, and the memory that it reads and writes.
///
/// Arguments are given in the order of the kernel's parameters. Building a launch of ordinary size
/// does not allocate. See the [crate's example](crate).
#[derive(Clone)]
pub struct Launch<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) command: Command,
    pub(crate) accesses: SmallVec<[Access<'a>; 6]>,
    pub(crate) label: Label,
    pub(crate) witness: Option<Arc<dyn Witness>>,
}

impl<'a> Launch<'a> {
    /// A launch of `grid` blocks of `block` threads, with no arguments yet.
    #[inline]
    #[track_caller]
    pub fn new(kernel: &'a Kernel, grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        let (grid, block) = (grid.into(), block.into());
        let call = KernelCall {
            kernel: kernel.native.clone(),
            grid,
            block,
            shared_bytes: 0,
            args: Args::default(),
            early: false,
            cooperative: false,
        };
        Self {
            kernel,
            command: Command::Kernel(call),
            accesses: SmallVec::new(),
            label: Label::new(kernel.label_name()),
            witness: None,
        }
    }

    #[inline]
    fn call(&mut self) -> &mut KernelCall {
        let Command::Kernel(call) = &mut self.command else {
            unreachable!("a launch holds a kernel")
        };
        call
    }

    /// Names the launch. By default it has the kernel's name and the line that made it.
    #[inline]
    pub fn label(&mut self, label: Label) -> &mut Self {
        self.label = label;
        self
    }

    /// Gives each block this many bytes of `extern __shared__` memory.
    #[inline]
    pub fn shared_memory(&mut self, bytes: usize) -> &mut Self {
        self.call().shared_bytes = bytes;
        self
    }

    /// Lets the kernel start while the one before it is finishing, which hides most of the gap
    /// between short kernels. Devices other than NVIDIA's from sm_90 on take no notice.
    ///
    /// On those, launching it is sound only if each of its threads runs `griddepcontrol.wait`
    /// before it returns, and before it touches memory that earlier kernels may be using.
    #[doc(alias = "programmatic dependent launch")]
    #[inline]
    pub fn start_early(&mut self) -> &mut Self {
        self.call().early = true;
        self
    }

    /// Passes a value.
    #[inline]
    pub fn arg(&mut self, value: impl NoUninit) -> &mut Self {
        self.arg_bytes(bytemuck::bytes_of(&value))
    }

    /// Passes one argument, given as its bytes.
    #[inline(always)]
    pub fn arg_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.call().args.push(bytes);
        self
    }

    /// Passes a pointer to memory that the kernel only reads.
    #[inline]
    pub fn reads(&mut self, span: impl Into<Span<'a>>) -> &mut Self {
        let span = span.into();
        self.also_reads(span).arg(span.address())
    }

    /// Passes a pointer to memory that the kernel writes, and may read too.
    #[inline]
    pub fn writes(&mut self, span: impl Into<Span<'a>>) -> &mut Self {
        let span = span.into();
        self.also_writes(span).arg(span.address())
    }

    /// Declares a read without passing a pointer, as for one inside a struct.
    #[inline]
    pub fn also_reads(&mut self, span: impl Into<Span<'a>>) -> &mut Self {
        self.accesses.push(Access::read(span));
        self
    }

    /// Declares a write without passing a pointer.
    #[inline]
    pub fn also_writes(&mut self, span: impl Into<Span<'a>>) -> &mut Self {
        self.accesses.push(Access::write(span));
        self
    }

    /// Says that the kernel writes every byte of the span that was declared last as written, and
    /// reads only what is declared as read. The result then does not depend on the old bytes.
    #[doc(hidden)]
    #[inline]
    pub fn overwrites(&mut self) -> &mut Self {
        self.accesses.last_mut().into_iter().for_each(|last| last.overwrites = last.writes);
        self
    }

    /// The place where the kernel reports a fault, which `make` gives if it has none yet. See
    /// Note [A fault follows the data].
    #[doc(hidden)]
    pub fn witness(
        &mut self,
        make: impl FnOnce() -> Result<Arc<dyn Witness>>,
    ) -> Result<&dyn Witness> {
        let witness = self.witness.take().map_or_else(make, Ok)?;
        Ok(&**self.witness.insert(witness))
    }

    /// Checks the launch against the device's limits and the kernel's parameters.
    #[inline]
    pub(crate) fn check(&self, core: &Core) -> Result<()> {
        let Command::Kernel(call) = &self.command else { unreachable!("a launch holds a kernel") };
        ensure!(
            self.kernel.runtime_id() == core.id,
            InvalidDeviceFunction,
            "{} was loaded in another runtime",
            self.kernel.name()
        );
        call.check(core.device_properties(self.kernel.device())?)?;
        self.accesses
            .iter()
            .try_for_each(|access| access.check_device(self.kernel.device(), self.label))
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("kernel", self.kernel)
            .field("accesses", &self.accesses)
            .finish_non_exhaustive()
    }
}
