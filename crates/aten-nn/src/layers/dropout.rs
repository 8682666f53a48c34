//! The `dropout` layers.
