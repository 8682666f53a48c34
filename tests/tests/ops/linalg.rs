//! The `linalg` family.
