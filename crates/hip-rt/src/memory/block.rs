//! An allocation of a back end.

use std::sync::Arc;

use crate::{backend::Backend, base::Place};

/// Memory from the back end, freed on drop. Its owners drop it only when the device is done.
pub(crate) struct Block {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) place: Place,
    pub(crate) address: u64,
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the address came from this back end, and the owners have waited for its uses.
        unsafe { self.backend.free(self.place, self.address) };
    }
}
