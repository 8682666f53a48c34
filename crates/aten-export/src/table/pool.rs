//! The `pool` family.

use super::Table;

pub(super) const TABLE: Table = &[];
