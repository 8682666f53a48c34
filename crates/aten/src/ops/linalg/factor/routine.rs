//! The primitive behind every factorisation. See Note [Factorisations].

use std::fmt::Display;

use super::host::{self, Failure};
use crate::array::Array;
use crate::base::op::{Op, bail, composite, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::{Derivatives, Primitive};
use crate::{Device, Result, ScalarType, Tensor};

/// What is done to each matrix. Each fills some of [`Found`], in LAPACK's formats.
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

/// The results of a routine. Those that it does not have are empty.
pub(super) struct Found {
    /// What has become of the matrix.
    pub(super) matrix: Tensor,
    /// They have the matrix's dtype, even if they are always real.
    pub(super) values: Tensor,
    /// The left singular vectors or the eigenvectors, and the right singular vectors.
    pub(super) vectors: [Tensor; 2],
    pub(super) pivots: Tensor,
    /// 0, or else the number from 1 of the first pivot that is zero or, for Cholesky, not positive.
    pub(super) info: Tensor,
}

impl Routine {
    /// The results, with no history. The batches broadcast, and the other sizes have been checked.
    pub(super) fn of(self, op: Op, matrix: &Tensor) -> Result<Found> {
        self.given(op, matrix, [None, None])
    }

    /// [`of`](Self::of), with a square matrix and pivots that the routine reads.
    pub(super) fn given(
        self,
        op: Op,
        matrix: &Tensor,
        given: [Option<&Tensor>; 2],
    ) -> Result<Found> {
        crate::no_grad(|| self.with_no_derivative(op, matrix, given))
    }

    /// [`given`](Self::given), where a backward pass through the resulting matrix is an error.
    pub(super) fn with_no_derivative(
        self,
        op: Op,
        matrix: &Tensor,
        given: [Option<&Tensor>; 2],
    ) -> Result<Found> {
        let ((matrix, values), (u, v), (pivots, info)) = op.call(self, (matrix, given))?;
        Ok(Found { matrix, values, vectors: [u, v], pivots, info })
    }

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

impl Primitive for Routine {
    type Inputs<'a> = (&'a Array, [Option<&'a Array>; 2]);
    type Output = ((Array, Array), (Array, Array), (Array, Array));

    fn run(&self, op: Op, (input, [square, order]): Self::Inputs<'_>) -> Result<Self::Output> {
        let [ref own @ .., m, n] = *input.sizes() else { unreachable!("it is a matrix") };
        let fits = i32::try_from(m.max(n)).is_ok();
        ensure!(op, fits, Shape, "a matrix of {m} by {n} is too large");
        let mut batch = Dims::from(own);
        for (array, rank) in [(square, 2), (order, 1)] {
            if let Some(array) = array {
                batch = shape::broadcast(op, &batch, &array.sizes()[..array.rank() - rank])?;
            }
        }
        let empty = |sizes: &[i64], dtype| op.empty(&[&batch, sizes].concat(), dtype, Device::CPU);
        let by_columns = |rows: i64, columns: i64| {
            let transposed = empty(&[columns, rows], input.dtype())?;
            Result::<_>::Ok(transposed.swap_with_last(batch.len()))
        };
        let filled = |array: Array, from: Option<&Array>| {
            from.map(|from| op.copy(&array, from)).transpose().and(Ok(array))
        };

        let [values, pivots, left, right] = self.counts(m, n);
        let pivots = order.map_or(pivots, |order| order.sizes()[order.rank() - 1]);
        let pivots = filled(empty(&[pivots], ScalarType::Int)?, order)?;
        let matrix = filled(by_columns(m, n)?, Some(input))?;
        let square = square.map(|square| filled(by_columns(m, m)?, Some(square))).transpose()?;
        let (values, info) = (empty(&[values], input.dtype())?, empty(&[], ScalarType::Int)?);
        let (u, v) = (by_columns(m, left)?, by_columns(n, right)?);
        let arrays = [&matrix, &values, &u, &v, &pivots, &info];
        if let Some((at, failure)) = host::run(op, *self, arrays, square.as_ref())? {
            let which = place(at, &batch);
            match failure {
                Failure::NotFinite => {
                    bail!(op, InvalidArgument, "{which} has an infinity or a NaN")
                }
                Failure::BadPivots => bail!(op, Index, "{which} has pivots outside its {m} rows"),
                Failure::Diverged => bail!(op, InvalidArgument, "it did not converge for {which}"),
                Failure::OutOfMemory => bail!(op, OutOfMemory, "it has no memory for {which}"),
            }
        }
        Ok(((matrix, values), (u, v), (pivots, info)))
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // The callers add those that there are.
    }
}

/// Fails if the `info` of a function that ends in `_ex` says that a matrix is singular or indefinite.
#[track_caller]
#[doc(alias = "_linalg_check_errors", alias = "check_errors")]
pub fn check_info(info: &Tensor) -> Result<()> {
    composite("check_info", |op| refuse(op, info, "singular or indefinite"))
}

/// Fails at the first matrix whose `info` is not 0, saying that it is `what`.
pub(super) fn refuse(op: Op, info: &Tensor, what: impl Display) -> Result<()> {
    match info.to_vec::<i32>()?.into_iter().enumerate().find(|&(_, info)| info != 0) {
        None => Ok(()),
        Some((at, pivot)) => {
            let (which, pivot) = (place(at, info.sizes()), i64::from(pivot) - 1);
            bail!(
                op,
                InvalidArgument,
                "{which} is {what}, as element {pivot} of its factor's diagonal shows"
            )
        }
    }
}

/// Names the matrix of this number in a batch.
fn place(mut at: usize, batch: &[i64]) -> String {
    let mut index = vec![0; batch.len()];
    for (index, &size) in index.iter_mut().zip(batch).rev() {
        (*index, at) = (at % size as usize, at / size as usize);
    }
    if batch.is_empty() { "the matrix".into() } else { format!("batch element {index:?}") }
}
