//! The `sampling` family.
