//! The `image` family.
