//! A stream's copies, fills and graph launches under a label of the caller's.

use bytemuck::Pod;

use super::{GraphExec, Stream};
use crate::{base::Label, error::Result, memory::Span, work::Work};

/// A stream whose work gets a given [`Label`].
#[derive(Clone, Copy, Debug)]
pub struct Labelled<'s> {
    pub(super) stream: &'s Stream,
    pub(super) label: Label,
}

impl Labelled<'_> {
    /// See [`Stream::copy`].
    pub fn copy<'a>(self, to: impl Into<Span<'a>>, from: impl Into<Span<'a>>) -> Result<()> {
        self.stream.core().copy(self.stream.handle(), to.into(), from.into(), self.label)
    }

    /// See [`Stream::fill`].
    pub fn fill<'a>(self, to: impl Into<Span<'a>>, byte: u8) -> Result<()> {
        self.stream.submit(&Work::fill(to, byte)?.with_label(self.label))
    }

    /// See [`Stream::upload`].
    pub fn upload<'a, T: Pod>(self, to: impl Into<Span<'a>>, values: &[T]) -> Result<()> {
        self.stream.core().upload(
            self.stream.handle(),
            to.into(),
            bytemuck::cast_slice(values),
            self.label,
        )
    }

    /// See [`Stream::download`].
    pub fn download<'a, T: Pod>(self, values: &mut [T], from: impl Into<Span<'a>>) -> Result<()> {
        self.stream.core().download(
            self.stream.handle(),
            bytemuck::cast_slice_mut(values),
            from.into(),
            self.label,
        )
    }

    /// See [`Stream::launch_graph`].
    pub fn launch_graph(self, graph: &GraphExec) -> Result<()> {
        self.stream.core().exec_launch_as(graph.handle(), self.stream.handle(), self.label)
    }
}
