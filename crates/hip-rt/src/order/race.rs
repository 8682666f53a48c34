//! What checking mode says.

use std::fmt;

use crate::{
    base::Label,
    error::{Error, error},
};

/// One of the two uses in a race.
pub(crate) struct Party {
    pub(crate) label: Label,
    pub(crate) writes: bool,
    /// "on stream 7", or "in one branch of the graph".
    pub(crate) place: String,
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.writes { "writes" } else { "reads" };
        write!(f, "`{}` at {} {verb} them {}", self.label.name(), self.label.location(), self.place)
    }
}

/// Reports that nothing orders `second` after `first`, whose memory may have been freed since.
#[cold]
pub(crate) fn race(first: &Party, second: &Party, freed: bool) -> Error {
    let (earlier, later) = (first.label.name(), second.label.name());
    let (what, fix) = if freed {
        (
            "freed memory was reused while in use",
            format!(
                "call `record_stream` with the stream of `{earlier}` before dropping what it uses"
            ),
        )
    } else {
        (
            "two uses of the same bytes are not ordered",
            format!(
                "before `{later}`, make its stream wait for that of `{earlier}` (`wait_stream`, or an event)"
            ),
        )
    };
    error!(Race, "race: {what}\n  first: {first}\n  then:  {second}\n  fix:   {fix}")
}
