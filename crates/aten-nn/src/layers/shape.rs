//! The `shape` layers.
