//! [`Routine`], which says what is done to each matrix, and the arrays that it works in.

use crate::array::Array;
use crate::base::op::{Op, ensure};
use crate::base::shape::{self, Dims};
use crate::{Device, Result, ScalarType};

/// What is done to each matrix. Each fills some of [`Work`], in LAPACK's formats.
#[derive(Clone, Copy)]
pub(super) enum Routine {
    /// Multiplies the matrix by the inverse of a triangle of the given one.
    Triangular {
        upper: bool,
        unit: bool,
    },
    /// Exchanges the rows as the pivots say, or undoes that.
    Exchange {
        undo: bool,
    },
    Lu {
        pivot: bool,
    },
    /// The values are the determinant, its sign and the logarithm of its magnitude.
    Determinant,
    Cholesky,
    /// The values are the factors of the reflectors.
    Qr,
    Ldl {
        hermitian: bool,
    },
    /// Multiplies the matrix by the inverse of the one whose factors are given.
    LdlSolve {
        hermitian: bool,
    },
    Svd {
        vectors: bool,
        full: bool,
    },
    Eigh {
        vectors: bool,
    },
    /// The matrix is complex.
    Eig {
        vectors: bool,
    },
}

impl Routine {
    /// For matrices of `m` by `n`: the numbers of values and pivots, and of vectors on each side.
    fn counts(self, m: i64, n: i64) -> [i64; 4] {
        let k = m.min(n);
        match self {
            Self::Triangular { .. } | Self::Exchange { .. } | Self::LdlSolve { .. } => [0; 4],
            Self::Cholesky => [0; 4],
            Self::Lu { .. } | Self::Ldl { .. } => [0, k, 0, 0],
            Self::Determinant => [3, k, 0, 0],
            Self::Svd { vectors: true, full: true } => [k, 0, m, n],
            Self::Svd { vectors: true, full: false } => [k, 0, k, k],
            Self::Eigh { vectors: true } | Self::Eig { vectors: true } => [k, 0, k, 0],
            Self::Qr | Self::Svd { .. } | Self::Eigh { .. } | Self::Eig { .. } => [k, 0, 0, 0],
        }
    }
}

/// The matrices, and any square matrices and pivots that a routine reads.
pub(super) type Inputs<'a> = (&'a Array, [Option<&'a Array>; 2]);

/// Copies of the inputs, and room for the results. All are packed, with the whole batch and with their
/// matrices by columns, and all but `given` are new. Those that a routine does not have are empty.
pub(super) struct Work {
    pub(super) matrix: Array,
    pub(super) given: Option<Array>,
    pub(super) values: Array,
    pub(super) vectors: [Array; 2],
    pub(super) pivots: Array,
    /// It has the batch's sizes.
    pub(super) info: Array,
}

impl Work {
    pub(super) fn new(
        op: Op,
        routine: Routine,
        inputs: Inputs<'_>,
        device: Device,
    ) -> Result<Self> {
        let (input, [square, order]) = inputs;
        let [ref own @ .., m, n] = *input.sizes() else { unreachable!("it is a matrix") };
        let fits = i32::try_from(m.max(n)).is_ok();
        ensure!(op, fits, Shape, "a matrix of {m} by {n} is too large");
        let mut batch = Dims::from(own);
        for (array, rank) in [(square, 2), (order, 1)] {
            if let Some(array) = array {
                batch = shape::broadcast(op, &batch, &array.sizes()[..array.rank() - rank])?;
            }
        }
        let empty = |sizes: &[i64], dtype| op.empty(&[&batch, sizes].concat(), dtype, device);
        let by_columns = |rows: i64, columns: i64| {
            let transposed = empty(&[columns, rows], input.dtype())?;
            Result::<_>::Ok(transposed.swap_with_last(batch.len()))
        };
        let filled = |array: Array, from: Option<&Array>| {
            from.map(|from| op.copy(&array, from)).transpose().and(Ok(array))
        };

        let given = |square: &Array| {
            let is_packed = square.rank() == batch.len() + 2
                && square.swap_with_last(batch.len()).is_contiguous();
            match is_packed
                && square.sizes()[..batch.len()] == batch[..]
                && square.device() == device
            {
                true => Ok(square.clone()),
                false => filled(by_columns(m, m)?, Some(square)),
            }
        };

        let [values, pivots, left, right] = routine.counts(m, n);
        let pivots = order.map_or(pivots, |order| order.sizes()[order.rank() - 1]);
        Ok(Self {
            matrix: filled(by_columns(m, n)?, Some(input))?,
            given: square.map(given).transpose()?,
            values: empty(&[values], input.dtype())?,
            vectors: [by_columns(m, left)?, by_columns(n, right)?],
            pivots: filled(empty(&[pivots], ScalarType::Int)?, order)?,
            info: empty(&[], ScalarType::Int)?,
        })
    }

    /// The matrices, the values, both vectors, the pivots and the info.
    pub(super) fn results(&self) -> [&Array; 6] {
        let Self { matrix, values, vectors: [u, v], pivots, info, .. } = self;
        [matrix, values, u, v, pivots, info]
    }
}
