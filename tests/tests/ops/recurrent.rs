//! The `recurrent` family.
