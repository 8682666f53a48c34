//! What work declares about the memory that it uses.

use super::{Memory, Span};
use crate::{
    base::{Id, Label, Place},
    error::{Result, ensure},
};

/// A declaration that some work reads or writes a span.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub(crate) span: Span<'a>,
    pub(crate) writes: bool,
    /// It writes every byte, and reads none that it does not also declare as read.
    pub(crate) overwrites: bool,
}

impl<'a> Access<'a> {
    /// The work only reads these bytes.
    #[inline]
    pub fn read(span: impl Into<Span<'a>>) -> Self {
        Self { span: span.into(), writes: false, overwrites: false }
    }

    /// The work writes these bytes, and may read them too.
    #[inline]
    pub fn write(span: impl Into<Span<'a>>) -> Self {
        Self { span: span.into(), writes: true, overwrites: false }
    }

    /// A write, of every byte if `whole`, by work that does not read them.
    pub(crate) fn store(span: Span<'a>, whole: bool) -> Self {
        Self { span, writes: true, overwrites: whole }
    }

    pub(crate) fn is_on_host(&self) -> bool {
        self.span.memory().place() == Place::Pinned
    }

    #[inline]
    pub(crate) fn check_runtime(&self, runtime: Id, label: Label) -> Result<()> {
        let same = self.span.memory().runtime_id() == runtime;
        ensure!(same, InvalidValue, "{}: the memory belongs to another runtime", label.name());
        Ok(())
    }

    /// Checks that code running on `device` can reach the memory.
    #[inline]
    pub(crate) fn check_device(&self, device: usize, label: Label) -> Result<()> {
        let on = self.span.memory().place().device().unwrap_or(device);
        ensure!(
            on == device,
            InvalidDevice,
            "{}: it runs on device {device}, and its memory is on {on}",
            label.name()
        );
        Ok(())
    }
}

/// An [`Access`] that keeps its memory alive.
#[derive(Clone)]
pub(crate) struct HeldAccess {
    pub(crate) memory: Memory,
    pub(crate) range: std::ops::Range<u64>,
    pub(crate) writes: bool,
    /// It writes every byte, and reads none that it does not also declare as read.
    pub(crate) overwrites: bool,
}

impl HeldAccess {
    pub(crate) fn new(access: &Access<'_>) -> Self {
        Self {
            memory: access.span.memory().clone(),
            range: access.span.range(),
            writes: access.writes,
            overwrites: access.overwrites,
        }
    }

    pub(crate) fn borrow(&self) -> Access<'_> {
        Access {
            span: Span::within(&self.memory, self.range.clone()),
            writes: self.writes,
            overwrites: self.overwrites,
        }
    }
}
