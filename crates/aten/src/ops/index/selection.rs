//! [`Selection`], the elements that index tensors pick, and moving them in and out.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use smallvec::{SmallVec, smallvec};

use crate::array::{Array, Walk};
use crate::base::dispatch::COMPUTE;
use crate::base::op::{Op, ensure};
use crate::base::shape::{self, Dims};
use crate::{MemoryFormat, Result, Scalar, ScalarType};

static DETERMINISTIC: AtomicBool = AtomicBool::new(false);

/// Makes every op give the same bits on every run, for the whole process.
///
/// Only the ops that write through indices on a GPU change, and with them the gradients of indexing and
/// of `embedding`. Where an index repeats, they then add exactly and round once, or let the last value
/// win as the CPU does. That takes some more launches and scratch memory. A product of floats takes its
/// factors one after another. All other ops always repeat.
#[doc(alias = "use_deterministic_algorithms")]
pub fn set_deterministic(deterministic: bool) {
    DETERMINISTIC.store(deterministic, Relaxed);
}

/// What [`set_deterministic`] last set.
#[doc(alias = "are_deterministic_algorithms_enabled")]
pub fn is_deterministic() -> bool {
    DETERMINISTIC.load(Relaxed)
}

/// The dtypes that indices may have. Kernels see them widened to int64.
pub(super) const INDEX_DTYPES: &[ScalarType] =
    &[ScalarType::Long, ScalarType::Int, ScalarType::UInt32];

/// An int64 tensor of indices into one dimension.
pub(super) struct Lookup {
    pub(super) index: Array,
    pub(super) size: i64,
    pub(super) stride: i64,
}

impl Lookup {
    /// `index` has one of [`INDEX_DTYPES`]. A tensor of rank 0 counts as one of size 1.
    pub(super) fn new(op: Op, tensor: &Array, dim: usize, index: &Array) -> Result<Self> {
        op.check_same_device(tensor, index)?;
        let dtype = index.dtype();
        ensure!(op, INDEX_DTYPES.contains(&dtype), Dtype, "expected int64 indices, got {dtype}");
        let index = op.cast(index, ScalarType::Long)?;
        let size = tensor.sizes().get(dim).copied().unwrap_or(1);
        ensure!(op, size > 0 || index.is_empty(), Index, "cannot index empty dimension {dim}");
        Ok(Self { index, size, stride: if size > 1 { tensor.strides()[dim] } else { 0 } })
    }
}

/// Like a view of `tensor`, but each element is further on by what the lookups find for it.
pub(super) struct Selection<'a> {
    pub(super) tensor: &'a Array,
    pub(super) sizes: Dims,
    /// Into `tensor`. They are 0 where the indices move, and reach no dimension of a lookup.
    pub(super) strides: Dims,
    pub(super) lookups: SmallVec<[Lookup; 1]>,
    /// Into the index tensors, which all have these.
    pub(super) index_strides: Dims,
    /// Whether negative indices count from the end.
    pub(super) wraps: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Read,
    Write,
    /// Adds the plain tensor times a factor, which is 1 unless it has 16-bit floats.
    Add(f32),
    /// Only for int32, int64, float32 and float64.
    Combine(Combination),
}

/// What an element and a value make, other than their sum. `selection.hip` has them in this order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Combination {
    Product,
    Greatest,
    Least,
}

/// Checked work for a back end, between a selection with elements and a `plain` tensor of its
/// dtype. The one that is written has distinct elements, and overlaps no other tensor.
pub(super) struct Plan<'a> {
    pub(super) direction: Direction,
    pub(super) plain: &'a Array,
    pub(super) indexed: &'a Array,
    pub(super) lookups: &'a [Lookup],
    pub(super) wraps: bool,
    /// The bytes that are packed on both sides, and share their indices.
    pub(super) chunk: usize,
    /// Over the chunks: in the plain tensor, the indexed one and the indices, in bytes.
    pub(super) walk: Walk<3>,
}

impl<'a> Selection<'a> {
    /// The entries of dimension `dim` that `index` lists, with its dimensions in place of that one.
    pub(super) fn entries(op: Op, tensor: &'a Array, dim: usize, index: &Array) -> Result<Self> {
        let lookup = Lookup::new(op, tensor, dim, index)?;
        let (index, rank) = (&lookup.index, tensor.rank());
        let splice = |outer: &[i64], middle: &[i64]| -> Dims {
            outer[..dim].iter().chain(middle).chain(outer.iter().skip(dim + 1)).copied().collect()
        };
        let zeros = [0; crate::MAX_RANK];
        Ok(Self {
            tensor,
            sizes: splice(tensor.sizes(), index.sizes()),
            strides: splice(tensor.strides(), &zeros[..index.rank()]),
            index_strides: splice(&zeros[..rank], index.strides()),
            lookups: smallvec![lookup],
            wraps: false,
        })
    }

    /// A contiguous copy of the elements.
    pub(super) fn read(&self, op: Op) -> Result<Array> {
        let out = op.empty(&self.sizes, self.tensor.dtype(), self.tensor.device())?;
        self.read_into(op, &out)?;
        Ok(out)
    }

    /// `out` is new, and has the selection's sizes.
    pub(super) fn read_into(&self, op: Op, out: &Array) -> Result<()> {
        self.run(op, Direction::Read, out, shape::by_stride(out.strides()))
    }

    /// Writes or adds `source`, whose sizes broadcast to the selection's. An argument that shares
    /// memory with the tensor is read as it was before.
    pub(super) fn write(mut self, op: Op, direction: Direction, source: &Array) -> Result<()> {
        let tensor = self.tensor;
        op.check_same_dtype(tensor, source)?;
        op.check_same_device(tensor, source)?;
        op.check_writable(tensor)?;
        if matches!(direction, Direction::Add(_)) && tensor.dtype().is_complex() {
            return self.add_by_parts(op, direction, source);
        }
        if matches!(direction, Direction::Add(_)) && !COMPUTE.contains(&tensor.dtype()) {
            return Err(op.unsupported(tensor.dtype()));
        }
        for Lookup { index, .. } in self.lookups.iter_mut().filter(|l| l.index.overlaps(tensor)) {
            *index = copy_with_strides(op, index)?;
        }
        let source = match source.overlaps(tensor) {
            true => Cow::Owned(op.deep_clone(source, MemoryFormat::Preserve)?),
            false => Cow::Borrowed(source),
        };
        self.run(op, direction, &source, (0..self.sizes.len()).rev().collect())
    }

    /// Adds complex numbers as pairs of real ones.
    fn add_by_parts(self, op: Op, direction: Direction, source: &Array) -> Result<()> {
        let Self { tensor, mut sizes, mut strides, mut lookups, mut index_strides, wraps } = self;
        let all = strides.iter_mut().chain(lookups.iter_mut().map(|lookup| &mut lookup.stride));
        all.for_each(|stride| *stride = stride.saturating_mul(2));
        sizes.push(2);
        strides.push(1);
        index_strides.push(0);
        let tensor = &tensor.view_as_real();
        let parts = Selection { tensor, sizes, strides, lookups, index_strides, wraps };
        parts.write(op, direction, &source.view_as_real())
    }

    pub(super) fn fill(self, op: Op, value: Scalar) -> Result<()> {
        let source = op.full(&[], value, self.tensor.options())?;
        self.write(op, Direction::Write, &source)
    }

    fn run(&self, op: Op, direction: Direction, plain: &Array, order: shape::Order) -> Result<()> {
        if shape::checked_numel(op, &self.sizes)? == 0 {
            return Ok(());
        }
        let size = plain.element_size();
        let strides = shape::broadcast_strides(plain.sizes(), plain.strides(), &self.sizes);
        let operands = [(&*strides, size), (&*self.strides, size), (&*self.index_strides, 8)];
        let elements = Walk::over(&self.sizes, order, operands);
        let (chunk, walk) = match elements.axes() {
            [inner, outer @ ..] if inner.steps == [size, size, 0] => {
                (inner.size * size, Walk::new(outer.iter().copied()))
            }
            _ => (size, elements),
        };
        let Self { tensor: indexed, ref lookups, wraps, .. } = *self;
        let plan = Plan { direction, plain, indexed, lookups, wraps, chunk, walk };
        if plain.is_cpu() {
            return super::cpu::run(op, &plan);
        }
        on_gpu!(op, super::gpu::run(op, &plan))
    }
}

/// A copy of everything from the first element to the last, so that the strides still hold.
fn copy_with_strides(op: Op, tensor: &Array) -> Result<Array> {
    let len = (tensor.byte_range().len() / tensor.element_size()) as i64;
    let span = tensor.restride(smallvec![len], smallvec![1], tensor.storage_offset());
    let copy = op.deep_clone(&span, MemoryFormat::Contiguous)?;
    Ok(copy.restride(tensor.sizes().into(), tensor.strides().into(), 0))
}
