//! The `aten` command.

use aten_export as _;

fn main() {}
