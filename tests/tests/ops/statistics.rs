//! The `statistics` family.
