//! The `products` family.
