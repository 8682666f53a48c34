//! Stream attributes.

use super::Core;
use crate::{
    base::{StreamHandle, SyncPolicy},
    error::{ErrorCode, Result, ensure, error},
};

/// The attribute that holds a [`SyncPolicy`], as its number.
#[doc(alias = "hipStreamAttributeSynchronizationPolicy")]
pub const ATTRIBUTE_SYNCHRONIZATION_POLICY: i32 = 3;

/// The attribute that holds a stream's priority. It can only be read.
#[doc(alias = "hipStreamAttributePriority")]
pub const ATTRIBUTE_PRIORITY: i32 = 8;

impl Core {
    /// Reads an attribute.
    #[doc(alias = "hipStreamGetAttribute")]
    pub fn stream_attribute(&self, stream: StreamHandle, attribute: i32) -> Result<i32> {
        self.read_stream(stream, |stream| match attribute {
            ATTRIBUTE_SYNCHRONIZATION_POLICY => Ok(stream.policy as i32),
            ATTRIBUTE_PRIORITY => Ok(stream.priority),
            _ => Err(error!(InvalidValue, "{attribute} is not a stream attribute")),
        })?
    }

    /// Sets an attribute. A capture forbids this as it forbids waiting for the stream.
    #[doc(alias = "hipStreamSetAttribute")]
    pub fn stream_set_attribute(
        &self,
        stream: StreamHandle,
        attribute: i32,
        value: i32,
    ) -> Result<()> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::InvalidHandle)?;
        state.refuse_on_stream(self, id, "setting a stream attribute")?;
        ensure!(
            attribute == ATTRIBUTE_SYNCHRONIZATION_POLICY,
            InvalidValue,
            "{attribute} is not a stream attribute that can be set"
        );
        state.stream_mut(id).policy = SyncPolicy::try_from(value)?;
        Ok(())
    }

    /// Gives `to` the sync policy of `from`.
    #[doc(alias = "hipStreamCopyAttributes")]
    pub fn stream_copy_attributes(&self, to: StreamHandle, from: StreamHandle) -> Result<()> {
        let mut state = self.lock()?;
        let to = state.find_stream(self, to, ErrorCode::InvalidHandle)?;
        let from = state.find_stream(self, from, ErrorCode::InvalidHandle)?;
        state.stream_mut(to).policy = state.streams[&from].policy;
        Ok(())
    }
}
