//! The size of a grid or a block.

use std::fmt;

/// A size in three dimensions, made from one, two or three numbers.
#[doc(alias = "dim3")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Dim3 {
    /// The dimension that varies fastest.
    pub x: u32,
    /// The second dimension.
    pub y: u32,
    /// The dimension that varies slowest.
    pub z: u32,
}

impl Dim3 {
    /// The product of the three dimensions, or `u64::MAX` if it is more than that.
    pub const fn count(self) -> u64 {
        (self.x as u64 * self.y as u64).saturating_mul(self.z as u64)
    }

    /// The position of the element that has this rank.
    pub(crate) fn index(self, rank: u64) -> Self {
        let (row, x) = (rank / u64::from(self.x), rank % u64::from(self.x));
        let (z, y) = (row / u64::from(self.y), row % u64::from(self.y));
        Self { x: x as u32, y: y as u32, z: z as u32 }
    }

    /// Whether each dimension is between 1 and that of `limit`.
    pub(crate) fn fits(self, limit: Self) -> bool {
        self.count() > 0 && self.x <= limit.x && self.y <= limit.y && self.z <= limit.z
    }
}

impl From<u32> for Dim3 {
    fn from(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }
}

impl From<[u32; 2]> for Dim3 {
    fn from([x, y]: [u32; 2]) -> Self {
        Self { x, y, z: 1 }
    }
}

impl From<[u32; 3]> for Dim3 {
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {}, {}]", self.x, self.y, self.z)
    }
}
