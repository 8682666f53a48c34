//! What a launch tells the compiler about itself. See Note [Compiling a graph].

use hip_rt::{Access, Work};

use super::{Launch, Launcher};
use crate::Result;
use crate::array::Array;
use crate::base::op::During;
use crate::ir::Loop;

/// The tag of a captured node.
#[derive(Clone, Debug)]
pub(crate) enum Note {
    /// It does what these loops do, in any order.
    Loops(Vec<Loop>),
    /// It does nothing but read and write what it declares.
    Closed,
    /// Likewise, and the storages at these two addresses, its output and an input, may share their bytes.
    Overlay([u64; 2]),
    /// It is a user's kernel.
    Users,
}

impl Launch<'_> {
    /// States what the kernel does, if that is wanted and `loops` can tell.
    #[inline]
    pub(crate) fn describe<L>(&mut self, loops: impl FnOnce() -> Option<L>) -> &mut Self
    where
        L: Into<Vec<Loop>>,
    {
        if self.launcher().is_compiling() {
            self.note = loops().map(|loops| Box::new(Note::Loops(loops.into())));
        }
        self
    }

    /// States that each element of the new array `out` may take the place of that element of `input`.
    pub(crate) fn may_overlay(&mut self, out: &Array, input: &Array) -> &mut Self {
        if self.launcher().is_compiling() && out.byte_range() == input.byte_range() {
            let addresses = [out, input].map(|array| array.storage().as_ptr().addr() as u64);
            self.note = Some(Box::new(Note::Overlay(addresses)));
        }
        self
    }
}

impl From<Loop> for Vec<Loop> {
    fn from(only: Loop) -> Self {
        vec![only]
    }
}

impl Launcher {
    /// Whether the work goes to a capture that is going to be compiled.
    #[inline]
    pub(crate) fn is_compiling(&self) -> bool {
        self.stream.is_drafting()
    }

    /// Captures loops that have no kernel of their own. Only for work that [is compiled](Self::is_compiling).
    pub(crate) fn promise<'a>(
        &self,
        loops: impl Into<Vec<Loop>>,
        writes: impl IntoIterator<Item = &'a Array>,
        reads: impl IntoIterator<Item = &'a Array>,
    ) -> Result<()> {
        let work =
            Work::promised(&self.accesses(writes, reads)?, self.op.label()).during(self.op)?;
        self.stream.as_hip().submit(&work.with_tag(Note::Loops(loops.into()))).during(self.op)
    }

    pub(crate) fn accesses<'s, 'a: 's>(
        &'s self,
        writes: impl IntoIterator<Item = &'a Array>,
        reads: impl IntoIterator<Item = &'a Array>,
    ) -> Result<Vec<Access<'s>>> {
        let writes = writes.into_iter().map(|array| self.span(array).map(Access::write));
        let reads = reads.into_iter().map(|array| self.span(array).map(Access::read));
        writes.chain(reads).collect()
    }
}

/// Launches a kernel, with a note if it is going to be compiled.
///
/// # Safety
///
/// As for [`hip_rt::Stream::launch`].
#[inline]
pub(crate) unsafe fn launch_noted(
    stream: &c10_cuda::Stream,
    launch: &hip_rt::Launch<'_>,
    note: impl FnOnce() -> Note,
) -> hip_rt::Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match stream.is_drafting() {
            true => stream.as_hip().submit(&Work::kernel(launch)?.with_tag(note())),
            false => stream.as_hip().launch(launch),
        }
    }
}
