//! The `losses` family.
