//! The `recurrent` layers.
