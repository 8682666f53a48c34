//! Other views of an array's storage.

use super::{Array, allocate};
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::{self, Dims};
use crate::{Result, ScalarType};

impl Array {
    /// The view at index 0 of every dimension that is not kept, none of which may be empty.
    pub(crate) fn keep_dims(&self, keep: impl Fn(usize) -> bool) -> Array {
        let kept = (0..self.rank()).filter(|&dim| keep(dim));
        let (sizes, strides) = kept.map(|dim| (self.sizes()[dim], self.strides()[dim])).unzip();
        self.restride(sizes, strides, self.storage_offset())
    }

    /// `length` entries of `dim`, `step` apart from `start`, all of which must exist.
    pub(crate) fn part(&self, dim: usize, start: i64, length: i64, step: i64) -> Array {
        let mut sizes = Dims::from_slice(self.sizes());
        let mut strides = Dims::from_slice(self.strides());
        // These saturate only where no element is reached through them.
        let offset = self.storage_offset().saturating_add(start.saturating_mul(strides[dim]));
        sizes[dim] = length;
        strides[dim] = strides[dim].saturating_mul(step);
        self.restride(sizes, strides, offset)
    }

    pub(crate) fn entry(&self, dim: usize, index: i64) -> Array {
        self.part(dim, index, 1, 1).keep_dims(|other| other != dim)
    }

    /// A view with two dimensions exchanged. They may be one dimension, even of an array of rank 0.
    #[inline]
    pub(crate) fn transposed(&self, a: usize, b: usize) -> Array {
        let mut sizes = Dims::from_slice(self.sizes());
        let mut strides = Dims::from_slice(self.strides());
        if a != b {
            sizes.swap(a, b);
            strides.swap(a, b);
        }
        self.restride(sizes, strides, self.storage_offset())
    }

    /// A view with `dim` and the last dimension exchanged, for kernels that work on rows.
    pub(crate) fn swap_with_last(&self, dim: usize) -> Array {
        self.transposed(dim, self.rank().saturating_sub(1))
    }

    /// The size of the last dimension. A tensor of rank 0 is one row of one element.
    pub(crate) fn row_length(&self) -> usize {
        self.sizes().last().map_or(1, |&size| size as usize)
    }
}

impl Op {
    #[inline]
    pub(crate) fn view(self, array: &Array, sizes: &[i64]) -> Result<Array> {
        let sizes = resolve(self, sizes, array.numel())?;
        match view_strides(array, &sizes) {
            Some(strides) => Ok(array.restride(sizes, strides, array.storage_offset())),
            None => bail!(
                self,
                Shape,
                "sizes {:?} with strides {:?} cannot be viewed as {sizes:?}; use reshape",
                array.sizes(),
                array.strides()
            ),
        }
    }

    /// Whether [`view`](Self::view) needs no copy first. Sizes that cannot fit may be an error.
    #[inline]
    pub(crate) fn can_view(self, array: &Array, sizes: &[i64]) -> Result<bool> {
        Ok(array.is_contiguous()
            || view_strides(array, &resolve(self, sizes, array.numel())?).is_some())
    }

    /// The storage of `array` as another dtype, with sizes, strides and an offset that cover the same
    /// bytes.
    pub(crate) fn reinterpret(
        self,
        array: &Array,
        dtype: ScalarType,
        (sizes, strides, offset): (Dims, Dims, i64),
    ) -> Result<Array> {
        // See Note [Valid bools].
        let (from, storage) = (array.dtype, array.storage.clone());
        let keeps_bools = (from == ScalarType::Bool) == (dtype == ScalarType::Bool);
        ensure!(self, keeps_bools, Dtype, "cannot view {from} as {dtype}; convert it with `to`");
        let align = allocate::alignment(dtype, array.device());
        let aligned = storage.len() == 0 || storage.as_ptr().addr().is_multiple_of(align);
        ensure!(
            self,
            aligned,
            InvalidArgument,
            "its memory is not aligned for {dtype}; copy it first"
        );
        shape::checked_numel(self, &sizes)?;
        Ok(Array { storage, sizes, strides, offset, dtype }.checked())
    }

    pub(crate) fn permute(self, array: &Array, dims: &[i64]) -> Result<Array> {
        let rank = array.rank();
        ensure!(self, dims.len() == rank, Shape, "{dims:?} is not an order of {rank} dimensions");
        let (mut sizes, mut strides, mut seen) = (Dims::new(), Dims::new(), 0_u32);
        for &dim in dims {
            let dim = self.wrap_dim(dim, rank)?;
            ensure!(self, seen & (1 << dim) == 0, Index, "{dims:?} has dimension {dim} twice");
            seen |= 1 << dim;
            sizes.push(array.sizes()[dim]);
            strides.push(array.strides()[dim]);
        }
        Ok(array.restride(sizes, strides, array.storage_offset()))
    }

    pub(crate) fn expand(self, array: &Array, wanted: &[i64]) -> Result<Array> {
        let old = array.sizes();
        let mut sizes = Dims::from_slice(wanted);
        for (size, &old) in sizes.iter_mut().rev().zip(old.iter().rev()) {
            if *size == -1 {
                *size = old;
            }
        }
        shape::checked_numel(self, &sizes)?;
        ensure!(
            self,
            shape::broadcasts_to(old, &sizes),
            Shape,
            "sizes {old:?} do not expand to {wanted:?}"
        );
        let mut strides = shape::broadcast_strides(old, array.strides(), &sizes);
        // As in ATen, a new dimension of size 1 gets the stride that `unsqueeze` would give it.
        for dim in (0..sizes.len() - old.len()).rev() {
            if sizes[dim] == 1 && !old.is_empty() {
                strides[dim] = sizes[dim + 1].saturating_mul(strides[dim + 1]);
            }
        }
        Ok(array.restride(sizes, strides, array.storage_offset()))
    }

    pub(crate) fn unsqueeze(self, array: &Array, dim: usize) -> Result<Array> {
        let mut sizes = Dims::from_slice(array.sizes());
        let mut strides = Dims::from_slice(array.strides());
        strides.insert(dim, sizes.get(dim).map_or(1, |size| size.saturating_mul(strides[dim])));
        sizes.insert(dim, 1);
        shape::checked_numel(self, &sizes)?;
        Ok(array.restride(sizes, strides, array.storage_offset()))
    }
}

/// Fills in a -1, and checks that the sizes make `numel` elements.
#[inline]
fn resolve(op: Op, wanted: &[i64], numel: i64) -> Result<Dims> {
    let mut sizes = Dims::from_slice(wanted);
    let free = wanted.iter().position(|&size| size == -1);
    if let Some(free) = free {
        ensure!(op, !wanted[free + 1..].contains(&-1), Shape, "sizes {wanted:?} have two of -1");
        sizes[free] = 1;
    }
    let known = shape::checked_numel(op, &sizes)?;
    match free {
        None if known == numel => {}
        Some(free) if known > 0 && numel % known == 0 => sizes[free] = numel / known,
        Some(_) if numel == 0 => bail!(op, Shape, "the -1 in sizes {wanted:?} could be any size"),
        _ => bail!(op, Shape, "sizes {wanted:?} do not fit {numel} elements"),
    }
    Ok(sizes)
}

/// The strides under which `tensor` reads as one of `sizes`, if there are any.
///
/// The old dimensions fall into runs that are evenly spaced in memory. A view exists if the new
/// dimensions split at the ends of those runs.
#[inline]
fn view_strides(array: &Array, sizes: &[i64]) -> Option<Dims> {
    let (old_sizes, old_strides) = (array.sizes(), array.strides());
    if array.is_empty() && sizes == old_sizes {
        return Some(Dims::from_slice(old_strides));
    }
    if array.is_empty() || old_sizes.is_empty() {
        return Some(shape::contiguous_strides(sizes));
    }
    let mut strides = Dims::from_slice(sizes);
    let (mut old, mut new) = (old_sizes.len(), sizes.len());
    while old > 0 {
        old -= 1;
        let (step, mut run) = (old_strides[old], old_sizes[old]);
        while old > 0
            && (old_sizes[old - 1] == 1 || old_strides[old - 1] == step.saturating_mul(run))
        {
            old -= 1;
            run *= old_sizes[old];
        }
        let mut covered = 1;
        while new > 0 && (covered < run || sizes[new - 1] == 1) {
            new -= 1;
            strides[new] = step.saturating_mul(covered);
            covered *= sizes[new];
        }
        if covered != run {
            return None;
        }
    }
    Some(strides)
}
