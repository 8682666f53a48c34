//! What a piece of work is called, and who asked for it.

use std::panic::Location;

/// An op's name and the source line that called it, for errors, race reports, Graphviz and
/// timelines. It is two pointers and a length, so every launch has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    name: &'static str,
    location: &'static Location<'static>,
}

impl Label {
    /// Names the caller's work.
    #[inline]
    #[track_caller]
    pub const fn new(name: &'static str) -> Self {
        Self::at(name, Location::caller())
    }

    /// Names work that was asked for at `location`.
    #[inline]
    pub const fn at(name: &'static str, location: &'static Location<'static>) -> Self {
        Self { name, location }
    }

    /// The op's name.
    pub const fn name(self) -> &'static str {
        self.name
    }

    /// The line that called it.
    pub const fn location(self) -> &'static Location<'static> {
        self.location
    }

    pub(crate) const fn renamed(self, name: &'static str) -> Self {
        Self::at(name, self.location)
    }
}
