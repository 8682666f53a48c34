//! The `image` layers.
