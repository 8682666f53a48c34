//! The `complex` family.
