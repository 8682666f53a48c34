//! NumPy's ways of cutting a tensor into views.

use super::slice::views;
use crate::base::op::{Op, composite, ensure};
use crate::{Result, Slice, Tensor};

/// Where [`Tensor::tensor_split`] cuts. It converts from a count, and from a list of indices.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sections {
    /// Into this many parts. If they cannot be equal, the first ones are longer by one.
    Count(i64),
    /// Before each of these indices, which are the bounds of slices by Python's rules.
    At(Vec<i64>),
}

impl From<i64> for Sections {
    fn from(count: i64) -> Self {
        Self::Count(count)
    }
}

impl From<Vec<i64>> for Sections {
    fn from(indices: Vec<i64>) -> Self {
        Self::At(indices)
    }
}

impl From<&[i64]> for Sections {
    fn from(indices: &[i64]) -> Self {
        Self::At(indices.into())
    }
}

impl<const N: usize> From<[i64; N]> for Sections {
    fn from(indices: [i64; N]) -> Self {
        Self::At(indices.into())
    }
}

impl Tensor {
    /// Cuts dimension `dim` into an exact number of views, or at given indices.
    ///
    /// ```
    /// let x = aten::arange(7, aten::Device::CPU)?;
    /// assert_eq!(x.tensor_split(3, 0)?[1].to_vec::<i64>()?, [3, 4]);
    /// assert_eq!(x.tensor_split([1, 5], 0)?[2].to_vec::<i64>()?, [5, 6]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn tensor_split(&self, sections: impl Into<Sections>, dim: i64) -> Result<Vec<Tensor>> {
        let sections = sections.into();
        composite("tensor_split", |op| cut(op, self, &sections, dim))
    }

    /// [`tensor_split`](Self::tensor_split) along dimension 1, or 0 of a vector. A count must divide
    /// the size.
    #[track_caller]
    pub fn hsplit(&self, sections: impl Into<Sections>) -> Result<Vec<Tensor>> {
        cut_evenly("hsplit", self, &sections.into(), i64::from(self.rank() > 1), 1)
    }

    /// Like [`hsplit`](Self::hsplit), along dimension 0 of at least two.
    #[track_caller]
    pub fn vsplit(&self, sections: impl Into<Sections>) -> Result<Vec<Tensor>> {
        cut_evenly("vsplit", self, &sections.into(), 0, 2)
    }

    /// Like [`hsplit`](Self::hsplit), along dimension 2.
    #[track_caller]
    pub fn dsplit(&self, sections: impl Into<Sections>) -> Result<Vec<Tensor>> {
        cut_evenly("dsplit", self, &sections.into(), 2, 3)
    }
}

fn cut(op: Op, tensor: &Tensor, sections: &Sections, dim: i64) -> Result<Vec<Tensor>> {
    let size = tensor.size(dim)?;
    match *sections {
        Sections::Count(count) => {
            ensure!(op, count > 0, InvalidArgument, "expected at least one section, got {count}");
            let start = |part: i64| part * (size / count) + part.min(size % count);
            views(op, count, |part| tensor.slice(dim, start(part)..start(part + 1)))
        }
        Sections::At(ref indices) => {
            let (starts, ends) = ([&0].into_iter().chain(indices), indices.iter().chain([&size]));
            starts.zip(ends).map(|(&from, &to)| tensor.slice(dim, Slice::new(from, to))).collect()
        }
    }
}

#[track_caller]
fn cut_evenly(
    name: &'static str,
    tensor: &Tensor,
    sections: &Sections,
    dim: i64,
    rank: usize,
) -> Result<Vec<Tensor>> {
    composite(name, |op| {
        let sizes = tensor.sizes();
        let fits = sizes.len() >= rank;
        ensure!(op, fits, Shape, "expected at least {rank} dimensions, got sizes {sizes:?}");
        if let Sections::Count(count @ 1..) = *sections {
            let even = sizes[dim as usize] % count == 0;
            ensure!(op, even, Shape, "{count} does not divide dimension {dim} of sizes {sizes:?}");
        }
        cut(op, tensor, sections, dim)
    })
}
