//! The `shapes` family.
