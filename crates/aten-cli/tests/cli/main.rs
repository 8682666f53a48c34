//! Tests of the `aten` command.
