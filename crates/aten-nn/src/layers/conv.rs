//! The `conv` layers.
