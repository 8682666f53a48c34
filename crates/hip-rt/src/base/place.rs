//! Where memory is.

/// Where memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// On the device with this index.
    Device(usize),
    /// On the host, where every device can reach it.
    Pinned,
}

impl Place {
    pub(crate) fn device(self) -> Option<usize> {
        match self {
            Self::Device(index) => Some(index),
            Self::Pinned => None,
        }
    }
}
