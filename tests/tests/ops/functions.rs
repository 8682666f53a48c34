//! The `functions` family.
