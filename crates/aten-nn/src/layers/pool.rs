//! The `pool` layers.
