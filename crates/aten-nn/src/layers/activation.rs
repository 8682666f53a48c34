//! The `activation` layers.
