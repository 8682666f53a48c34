//! The optional arguments of the transforms.

use smallvec::SmallVec;

use crate::Result;
use crate::base::op::{Op, ensure};
use crate::base::shape::Dims;

/// Which of a transform and its inverse divides by the number of points. Both need the same one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Normalization {
    /// The inverse does.
    #[default]
    Backward,
    /// The forward transform does.
    Forward,
    /// Each divides by its square root, and so keeps the norm.
    Ortho,
}

/// The optional arguments of a transform over one dimension. It converts from a [`Normalization`].
#[derive(Clone, Copy, Debug, Default)]
pub struct FftOptions {
    length: Option<i64>,
    dim: Option<i64>,
    norm: Normalization,
}

impl FftOptions {
    /// The whole of the last dimension, with [`Normalization::Backward`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of points. The input is cut or padded with zeros to suit. Where one side is
    /// half of a spectrum, this is the length of the real side.
    #[must_use]
    #[doc(alias = "n")]
    pub fn with_length(mut self, length: i64) -> Self {
        self.length = Some(length);
        self
    }

    /// Sets the dimension.
    #[must_use]
    pub fn with_dim(mut self, dim: i64) -> Self {
        self.dim = Some(dim);
        self
    }

    /// Sets the normalisation.
    #[must_use]
    pub fn with_norm(mut self, norm: Normalization) -> Self {
        self.norm = norm;
        self
    }

    pub(super) fn along_one(self, op: Op, rank: usize) -> Result<Request> {
        let dim = op.axis(self.dim.unwrap_or(-1), rank)?;
        Ok(Request { axes: SmallVec::from_slice(&[(dim, self.length)]), norm: self.norm })
    }
}

impl From<Normalization> for FftOptions {
    fn from(norm: Normalization) -> Self {
        Self::new().with_norm(norm)
    }
}

/// The optional arguments of a transform over several dimensions. It converts from a
/// [`Normalization`]. Where one side is half of a spectrum, only the last of the dimensions is halved.
#[derive(Clone, Debug, Default)]
pub struct FftnOptions {
    lengths: Option<Dims>,
    dims: Option<Dims>,
    norm: Normalization,
}

impl FftnOptions {
    /// The whole of the transform's usual dimensions, with [`Normalization::Backward`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of points in each dimension, as [`FftOptions::with_length`] does. A length of
    /// -1 is left as it would be. Unless dimensions are named, a transform over every dimension then
    /// takes only as many of the last ones.
    #[must_use]
    #[doc(alias = "s")]
    pub fn with_lengths(mut self, lengths: impl AsRef<[i64]>) -> Self {
        self.lengths = Some(lengths.as_ref().into());
        self
    }

    /// Sets the dimensions.
    #[must_use]
    pub fn with_dims(mut self, dims: impl AsRef<[i64]>) -> Self {
        self.dims = Some(dims.as_ref().into());
        self
    }

    /// Sets the normalisation.
    #[must_use]
    pub fn with_norm(mut self, norm: Normalization) -> Self {
        self.norm = norm;
        self
    }

    pub(super) fn along_two(mut self, op: Op, rank: usize) -> Result<Request> {
        self.dims.get_or_insert_with(|| Dims::from_slice(&[-2, -1]));
        self.along_any(op, rank)
    }

    pub(super) fn along_any(self, op: Op, rank: usize) -> Result<Request> {
        let Self { lengths, dims, norm } = self;
        let count = lengths.as_ref().or(dims.as_ref()).map_or(rank, Dims::len);
        ensure!(op, count <= rank, Shape, "cannot transform {count} dimensions of {rank}");
        let dims = dims.unwrap_or_else(|| (-(count as i64)..0).collect());
        let lengths = lengths.unwrap_or_else(|| Dims::from_elem(-1, count));
        let paired = dims.len() == count;
        ensure!(op, paired, InvalidArgument, "lengths {lengths:?} do not pair with dims {dims:?}");
        let mut request = Request { axes: SmallVec::new(), norm };
        for (&dim, length) in dims.iter().zip(lengths) {
            let dim = op.axis(dim, rank)?;
            let is_new = request.axes.iter().all(|&(other, _)| other != dim);
            ensure!(op, is_new, Index, "{dims:?} has dimension {dim} twice");
            request.axes.push((dim, (length != -1).then_some(length)));
        }
        Ok(request)
    }
}

impl From<Normalization> for FftnOptions {
    fn from(norm: Normalization) -> Self {
        Self::new().with_norm(norm)
    }
}

/// What either kind of options asks for.
pub(super) struct Request {
    /// Distinct dimensions of the input, each with the number of points if that is given.
    pub(super) axes: SmallVec<[(usize, Option<i64>); 4]>,
    pub(super) norm: Normalization,
}
