//! The `copy` family.

use super::Table;

pub(super) const TABLE: Table = &[];
