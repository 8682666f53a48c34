//! NumPy's names for dtypes, which its own files and pickled arrays share.

use crate::ScalarType;

/// The names, less the byte order.
pub(super) const DTYPES: [(&str, ScalarType); 14] = [
    ("b1", ScalarType::Bool),
    ("u1", ScalarType::Byte),
    ("u2", ScalarType::UInt16),
    ("u4", ScalarType::UInt32),
    ("u8", ScalarType::UInt64),
    ("i1", ScalarType::Char),
    ("i2", ScalarType::Short),
    ("i4", ScalarType::Int),
    ("i8", ScalarType::Long),
    ("f2", ScalarType::Half),
    ("f4", ScalarType::Float),
    ("f8", ScalarType::Double),
    ("c8", ScalarType::ComplexFloat),
    ("c16", ScalarType::ComplexDouble),
];

pub(super) fn dtype(name: &str) -> Option<ScalarType> {
    DTYPES.iter().find(|(known, _)| *known == name).map(|&(_, dtype)| dtype)
}

/// Turns big-endian elements into little-endian ones. A complex number's parts stay in order.
pub(super) fn swap_bytes(elements: &mut [u8], dtype: ScalarType) {
    elements.chunks_exact_mut(dtype.to_real().element_size()).for_each(<[u8]>::reverse);
}
