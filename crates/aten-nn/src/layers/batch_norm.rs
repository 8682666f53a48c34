//! The `batch_norm` layers.
