//! What a loop computes at each position, and the memory that it names.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use super::Index;
use crate::ScalarType;
use crate::array::Array;

/// The place of a value in its loop. Its inputs come before it.
pub(crate) type Id = usize;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Value {
    pub(crate) kind: Kind,
    pub(crate) dtype: ScalarType,
    pub(crate) inputs: SmallVec<[Id; 3]>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// These bits. They are an argument of the kernel, as they are of an eager one, so that the
    /// compiler treats both alike.
    Constant(u64),
    /// This number, as an int64.
    Number(Index),
    /// An element, which an input that is a [`Lookup`](Self::Lookup) may move on.
    Load(Element),
    /// An index times a stride, plus any earlier lookup. It is -1, and a fault, if an index is out of range.
    Lookup {
        size: i64,
        stride: i64,
        wraps: bool,
    },
    Cast,
    /// The same bits in another dtype.
    Bits,
    /// A float as memory would give it back: no sum may take the product that it was rounded from.
    Rounded,
    /// An element-wise op's own function, with its result rounded to the dtype.
    Call(Callee),
    /// An expression in C++, where `$0` is the first input.
    Formula(Cow<'static, str>),
    /// The input over the position's whole row.
    Reduce(Combine),
    /// The sum over the row of the products of two inputs.
    Dot,
    /// The first input over its row's deviation, with the second as `eps`.
    Normalize {
        centered: bool,
    },
}

/// As in collective.h.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Combine {
    Sum,
    Max,
    Min,
}

/// The scalar function of an element-wise op, as its eager kernel has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Callee {
    pub(crate) name: &'static str,
    pub(crate) helpers: &'static str,
    pub(crate) source: &'static str,
    pub(crate) is_predicate: bool,
}

impl Callee {
    /// It in C++, for the frame in function.h.
    pub(crate) fn definition(self) -> String {
        let Self { name, helpers, source, is_predicate } = self;
        format!("{helpers}\nFUNCTION {} {name}{source}\n", if is_predicate { "bool" } else { "M" })
    }

    /// A call of the math library starts with `::`.
    fn is_plain_arithmetic(self) -> bool {
        self.helpers.is_empty()
            && self.source.split("::").skip(1).all(|call| call.starts_with("fma("))
    }
}

impl Kind {
    /// Whether the threads of a row compute it together.
    pub(crate) fn spans_row(&self) -> bool {
        matches!(self, Self::Reduce(_) | Self::Dot | Self::Normalize { .. })
    }

    /// Roughly how many simple ops it is worth.
    pub(super) fn cost(&self) -> usize {
        match self {
            Self::Constant(_) | Self::Load(_) | Self::Cast | Self::Bits | Self::Rounded => 0,
            Self::Call(callee) if callee.is_plain_arithmetic() => 1 + callee.source.len() / 100,
            _ => 8,
        }
    }
}

/// One element for each position.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Element {
    /// The address of the storage.
    pub(crate) base: u64,
    /// The bytes in an element.
    pub(crate) width: usize,
    pub(crate) index: Index,
    /// How much further on it may be, if the index alone does not tell.
    pub(crate) reach: Option<i64>,
}

impl Element {
    /// The element that is `index` after the array's first.
    pub(crate) fn of(array: &Array, index: Index) -> Self {
        let (base, index) =
            (array.storage().as_ptr().addr() as u64, index + array.storage_offset());
        Self { base, width: array.element_size(), index, reach: None }
    }

    pub(crate) fn at(&self, position: &Index) -> Self {
        Self { index: self.index.at(position), ..*self }
    }

    /// It lies within these. They may reach a little past its storage.
    pub(crate) fn bytes(&self) -> Range<u64> {
        let [low, high] = self.index.bounds();
        let address = |index: i64| self.base + index.max(0) as u64 * self.width as u64;
        address(low)..address(high + self.reach.unwrap_or(0) + 1)
    }

    pub(crate) fn use_as(&self, writes: bool) -> Use {
        Use { base: self.base, bytes: self.bytes(), writes }
    }
}

/// A read or a write of some of the bytes of the memory at `base`.
#[derive(Clone, Debug)]
pub(crate) struct Use {
    pub(crate) base: u64,
    pub(crate) bytes: Range<u64>,
    pub(crate) writes: bool,
}

impl Use {
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }

    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes) && self.overlaps(other)
    }
}
