//! The `bag` layers.
