//! The `conv` family.
