//! Work as a value: what a node of a graph runs, and graphs of it as plain data.

mod gemm;
mod graph;
mod relocate;

use std::{any::Any, fmt, sync::Arc};

use smallvec::SmallVec;

pub use self::gemm::{Gemm, Matrix};
pub(crate) use self::graph::{GraphData, Kept, NodeData};
use crate::{
    backend::{Command, CopyCall, FillCall},
    base::{EventHandle, Id, Label, Place},
    error::{Result, ensure, error},
    fault::Witness,
    memory::{Access, Block, HeldAccess, Span},
};

/// A checked description of one piece of work, which keeps its memory alive.
///
/// [Add it to a graph](crate::Graph::add), or [submit it](crate::Stream::submit) any number of times.
///
/// ```
/// # let runtime = hip_rt::Runtime::new(&hip_rt::Config::from_env()?.with_emulated_fallback(true))?;
/// let stream = runtime.device(0)?.stream()?;
/// let values = stream.alloc::<f32>(2)?;
/// stream.submit(&hip_rt::Work::fill(&values, 1.5_f32)?)?;
/// assert_eq!(stream.to_vec(&values)?, [1.5, 1.5]);
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[derive(Clone)]
pub struct Work {
    /// `None` for work that fits any runtime.
    pub(crate) runtime: Option<Id>,
    pub(crate) command: Command,
    pub(crate) detail: Detail,
    /// Set for work that only one device can run.
    pub(crate) device: Option<usize>,
    pub(crate) held: SmallVec<[HeldAccess; 3]>,
    pub(crate) label: Label,
    pub(crate) witness: Option<Arc<dyn Witness>>,
    tag: Option<Arc<dyn Any + Send + Sync>>,
}

/// What the core knows of some work beyond the back end's command.
#[derive(Clone)]
pub(crate) enum Detail {
    Plain,
    /// A copy with an end in pageable memory; for an upload the other end is on a device.
    Pageable {
        upload: bool,
    },
    Event(Id),
    Child(Arc<GraphData>),
    Alloc(Arc<Block>),
    Free(Arc<Block>),
}

/// What kind of work a node runs.
#[doc(alias = "hipGraphNodeType")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NodeKind {
    /// A kernel, or a call of the BLAS or of another maths library.
    Kernel,
    /// A copy.
    Copy,
    /// A fill.
    Fill,
    /// A function on the host.
    Host,
    /// Another graph.
    Child,
    /// Nothing: it joins its dependencies.
    Empty,
    /// A wait for an event from outside the graph.
    EventWait,
    /// A record of an event for those outside the graph.
    EventRecord,
    /// A stream-ordered allocation.
    Alloc,
    /// A stream-ordered release.
    Free,
    /// What another library queued in [`Stream::with_native`](crate::Stream::with_native).
    Foreign,
}

impl Work {
    pub(crate) fn new(
        runtime: Option<Id>,
        command: Command,
        device: Option<usize>,
        accesses: &[Access<'_>],
        label: Label,
    ) -> Self {
        let held = accesses.iter().map(HeldAccess::new).collect();
        Self {
            runtime,
            command,
            detail: Detail::Plain,
            device,
            held,
            label,
            witness: None,
            tag: None,
        }
    }

    /// Work whose runtime is that of its memory.
    fn on_memory(
        command: Command,
        device: Option<usize>,
        accesses: &[Access<'_>],
        label: Label,
    ) -> Result<Self> {
        let runtime = accesses[0].span.memory().runtime_id();
        accesses.iter().try_for_each(|access| access.check_runtime(runtime, label))?;
        Ok(Self::new(Some(runtime), command, device, accesses, label))
    }

    /// A node for which the back end has nothing of its own to run.
    pub(crate) fn bookkeeping(runtime: Id, detail: Detail, label: Label) -> Self {
        Self { detail, ..Self::new(Some(runtime), Command::Empty, None, &[], label) }
    }

    pub(crate) fn for_event(runtime: Id, event: Id, command: Command, label: Label) -> Self {
        Self { detail: Detail::Event(event), ..Self::new(Some(runtime), command, None, &[], label) }
    }

    /// Nothing.
    #[doc(alias = "hipGraphAddEmptyNode")]
    #[track_caller]
    pub fn empty() -> Self {
        Self::new(None, Command::Empty, None, &[], Label::new("empty"))
    }

    /// Nothing, in the place of work with these accesses, which a library adds when it rewrites the graph.
    #[doc(hidden)]
    pub fn promised(accesses: &[Access<'_>], label: Label) -> Result<Self> {
        Self::on_memory(Command::Empty, None, accesses, label)
    }

    /// A copy between two spans of one size that do not overlap, in any memory.
    #[doc(alias = "hipGraphAddMemcpyNode")]
    #[track_caller]
    pub fn copy<'a>(to: impl Into<Span<'a>>, from: impl Into<Span<'a>>) -> Result<Self> {
        let (to, from) = (to.into(), from.into());
        let len = to.len();
        ensure!(len == from.len(), InvalidValue, "cannot copy {} bytes into {len}", from.len());
        Self::copy_2d((to, len), (from, len), len, 1)
    }

    /// A copy of `rows` rows of `width` bytes. Each end is a span and its bytes from row to row.
    #[doc(alias = "hipMemcpy2DAsync")]
    #[track_caller]
    pub fn copy_2d<'a>(
        (to, to_pitch): (impl Into<Span<'a>>, usize),
        (from, from_pitch): (impl Into<Span<'a>>, usize),
        width: usize,
        rows: usize,
    ) -> Result<Self> {
        if width == 0 || rows == 0 {
            return Ok(Self::empty());
        }
        let to = to.into().slice(..extent(to_pitch, width, rows)?)?;
        let from = from.into().slice(..extent(from_pitch, width, rows)?)?;
        let apart = to.range().end <= from.address() || from.range().end <= to.address();
        ensure!(apart, InvalidValue, "the two ends of the copy overlap");
        let on_host = [to, from].iter().all(|end| end.memory().place() == Place::Pinned);
        let copy = CopyCall {
            to: to.address(),
            to_pitch,
            from: from.address(),
            from_pitch,
            width,
            rows,
            on_host,
        };
        Self::on_memory(
            Command::Copy(copy),
            None,
            &[Access::store(to, to.len() == width * rows), Access::read(from)],
            Label::new("copy"),
        )
    }

    /// A fill of a span with a value of 1, 2 or 4 bytes.
    #[doc(alias = "hipGraphAddMemsetNode", alias = "hipMemsetD32Async")]
    #[track_caller]
    pub fn fill<'a, T: bytemuck::NoUninit>(to: impl Into<Span<'a>>, value: T) -> Result<Self> {
        const { assert!(matches!(size_of::<T>(), 1 | 2 | 4), "a fill's value has 1, 2 or 4 bytes") };
        let (to, element_size) = (to.into(), size_of::<T>());
        if to.is_empty() {
            return Ok(Self::empty());
        }
        let mut word = [0; 4];
        word[..element_size].copy_from_slice(bytemuck::bytes_of(&value));
        let (value, width) = (u32::from_le_bytes(word), to.len() / element_size);
        ensure!(
            to.len() % element_size == 0,
            InvalidValue,
            "cannot fill {} bytes with a value of {element_size}",
            to.len()
        );
        let fill =
            FillCall { to: to.address(), pitch: to.len(), value, element_size, width, rows: 1 };
        Self::on_memory(
            Command::Fill(fill.checked()?),
            None,
            &[Access::store(to, true)],
            Label::new("fill"),
        )
    }

    /// A matrix product by the vendor's BLAS.
    pub fn gemm(gemm: &Gemm<'_>) -> Result<Self> {
        let (call, device) = gemm.check()?;
        let command = call.map_or(Command::Empty, Command::Gemm);
        Self::on_memory(command, Some(device), &gemm.accesses(), gemm.label)
    }

    /// Names the work.
    #[must_use]
    pub fn with_label(mut self, label: Label) -> Self {
        self.label = label;
        self
    }

    pub(crate) fn with_witness(mut self, witness: Option<&Arc<dyn Witness>>) -> Self {
        self.witness = witness.cloned();
        self
    }

    /// Attaches a value of the caller's, which clones of the work and of its graph share.
    #[must_use]
    pub fn with_tag(mut self, tag: impl Any + Send + Sync) -> Self {
        self.tag = Some(Arc::new(tag));
        self
    }

    /// The attached value, if it has this type.
    pub fn tag<T: Any>(&self) -> Option<&T> {
        self.tag.as_deref()?.downcast_ref()
    }

    /// Its name and source line.
    pub fn label(&self) -> Label {
        self.label
    }

    /// The event that it records or waits for.
    pub fn event(&self) -> Option<EventHandle> {
        if let Detail::Event(id) = self.detail { Some(EventHandle(id)) } else { None }
    }

    /// What kind of work it is.
    #[doc(alias = "hipGraphNodeGetType")]
    pub fn kind(&self) -> NodeKind {
        match (&self.command, &self.detail) {
            (Command::Graph(_), _) | (_, Detail::Child(_)) => NodeKind::Child,
            (_, Detail::Alloc(_)) => NodeKind::Alloc,
            (Command::Free(_), _) | (_, Detail::Free(_)) => NodeKind::Free,
            (Command::Kernel(_) | Command::Gemm(_) | Command::Routine(_), _) => NodeKind::Kernel,
            (Command::Copy(_), _) => NodeKind::Copy,
            (Command::Fill(_), _) => NodeKind::Fill,
            (Command::Host(_), _) => NodeKind::Host,
            (Command::Record(_), _) => NodeKind::EventRecord,
            (Command::Wait(_), _) => NodeKind::EventWait,
            (Command::Foreign(_), _) => NodeKind::Foreign,
            (Command::Empty, _) => NodeKind::Empty,
        }
    }

    pub(crate) fn accesses(&self) -> SmallVec<[Access<'_>; 6]> {
        self.held.iter().map(HeldAccess::borrow).collect()
    }
}

impl fmt::Debug for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Work({:?} `{}` at {})", self.kind(), self.label.name(), self.label.location())
    }
}

/// The bytes from the start of the first of some rows to the end of the last.
pub(crate) fn extent(pitch: usize, width: usize, rows: usize) -> Result<usize> {
    ensure!(
        rows == 1 || width <= pitch,
        InvalidPitchValue,
        "rows of {width} bytes do not fit a pitch of {pitch}"
    );
    let len = (rows - 1)
        .checked_mul(pitch)
        .and_then(|len| len.checked_add(width))
        .filter(|&len| isize::try_from(len).is_ok());
    len.ok_or_else(|| error!(InvalidValue, "{rows} rows of {width} bytes are too many"))
}
