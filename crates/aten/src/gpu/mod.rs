//! What GPU kernels are built from: sources, launches, and the headers that they share.

mod kernels;
mod launch;
mod launcher;
mod note;
mod offsets;
mod routine;
mod watch;

pub use self::kernels::Kernels;
pub(crate) use self::kernels::{VECTOR_BYTES, constants, cpp_type, source_with_headers};
pub use self::launch::Launch;
pub(crate) use self::launch::blocks;
pub use self::launcher::Launcher;
pub(crate) use self::note::{Note, launch_noted};
pub(crate) use self::offsets::{Divider, Offsets};
pub(crate) use self::routine::number;
pub(crate) use self::watch::Watch;

/// The header of sums across a block, for the sources that ask for it.
pub(crate) const GROUP_HEADER: (&str, &str) =
    ("aten/group.h", include_str!("include/aten/group.h"));

/// The header of tiled products, which needs [`GROUP_HEADER`] and [`TILE`] among the constants.
pub(crate) const TILE_HEADER: (&str, &str) = ("aten/tile.h", include_str!("include/aten/tile.h"));

/// The side of a tile.
pub(crate) const TILE: usize = 64;
