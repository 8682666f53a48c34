//! Lists of indices: of triangles, of combinations and of flat positions.
//!
//! Their lengths follow from the arguments, so they are made on the device, and can be captured.

use crate::base::op::{Op, bail, composite, ensure};
use crate::base::shape;
use crate::{
    ArangeOptions, RepeatInterleaveOptions, Result, ScalarType, Tensor, TensorOptions, arange,
};

/// The longest combination. PyTorch gives each place a dimension, and its kernels take this many.
const MAX_COMBINATION: i64 = 64;

/// The optional arguments of [`Tensor::combinations_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct CombinationsOptions {
    replacement: bool,
}

impl CombinationsOptions {
    /// No element is taken twice.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets a combination have an element more than once.
    #[must_use]
    pub fn with_replacement(mut self, replacement: bool) -> Self {
        self.replacement = replacement;
        self
    }
}

/// The places that [`Tensor::tril`] keeps, in row-major order, as a row of their rows above a row of
/// their columns. The dtype is `Long` unless the options ask for `Int`.
///
/// ```
/// let places = aten::tril_indices(2, 2, 0, aten::Device::CPU)?;
/// assert_eq!(places.to_vec::<i64>()?, [0, 1, 1, 0, 0, 1]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn tril_indices(
    rows: i64,
    columns: i64,
    diagonal: i64,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    let options = options.into();
    composite("tril_indices", |op| triangle(op, [rows, columns], diagonal, false, options))
}

/// Like [`tril_indices`], for [`Tensor::triu`].
#[track_caller]
pub fn triu_indices(
    rows: i64,
    columns: i64,
    diagonal: i64,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    let options = options.into();
    composite("triu_indices", |op| triangle(op, [rows, columns], diagonal, true, options))
}

impl Tensor {
    /// A row for each way to choose `length` elements of this vector, in the order of their positions.
    /// As in PyTorch, a length of 0 gives an empty vector.
    #[track_caller]
    pub fn combinations(&self, length: i64) -> Result<Tensor> {
        self.combinations_with(length, CombinationsOptions::new())
    }

    /// [`combinations`](Self::combinations) with optional arguments.
    #[track_caller]
    pub fn combinations_with(
        &self,
        length: i64,
        options: impl Into<CombinationsOptions>,
    ) -> Result<Tensor> {
        let replacement = options.into().replacement;
        composite("combinations", |op| combine(op, self, length, replacement))
    }

    /// For each dimension of a tensor of `sizes`, the int64 coordinates of these positions in its
    /// row-major order. As in PyTorch, a position past either end wraps around.
    #[track_caller]
    pub fn unravel_index(&self, sizes: impl AsRef<[i64]>) -> Result<Vec<Tensor>> {
        let (sizes, dtype) = (sizes.as_ref(), self.dtype());
        composite("unravel_index", |op| {
            ensure!(op, dtype.is_integral(), Dtype, "expected integer positions, got {dtype}");
            let has_places = shape::checked_numel(op, sizes)? > 0 || self.is_empty();
            ensure!(op, has_places, Shape, "sizes {sizes:?} have no positions");
            let (positions, strides) =
                (self.to(ScalarType::Long)?, shape::contiguous_strides(sizes));
            let dims = sizes.iter().zip(strides);
            dims.map(|(&size, stride)| positions.floor_divide(stride)?.remainder(size.max(1)))
                .collect()
        })
    }
}

fn triangle(
    op: Op,
    [rows, columns]: [i64; 2],
    diagonal: i64,
    upper: bool,
    options: TensorOptions,
) -> Result<Tensor> {
    ensure!(op, rows >= 0 && columns >= 0, Shape, "no matrix is {rows} by {columns}");
    let dtype = options.dtype_opt().unwrap_or(ScalarType::Long);
    if !matches!(dtype, ScalarType::Int | ScalarType::Long) {
        return Err(op.unsupported(dtype));
    }
    // In row `r`, the columns before `r + edge` are those of the lower side.
    let edge = diagonal.saturating_add(i64::from(!upper)).clamp(-rows, columns);
    let (height, width, shift) = (i128::from(rows), i128::from(columns), i128::from(edge));
    // The sum of `min(n, width)` for `n` from 1 to `last`.
    let area = |last: i128| {
        let slope = last.clamp(0, width);
        slope * (slope + 1) / 2 + (last - slope).max(0) * width
    };
    let lower = area(height + shift - 1) - area(shift - 1);
    let Ok(count) = i64::try_from(if upper { height * width - lower } else { lower }) else {
        bail!(op, Shape, "the number of places in a triangle of {rows} by {columns} overflows");
    };
    let out = crate::empty([2, count], options.with_dtype(dtype))?;
    if count == 0 {
        return Ok(out);
    }

    let (top, bottom) = match upper {
        true => (0, rows.min(columns.saturating_sub(edge))),
        false => ((1 - edge).max(0), rows),
    };
    let long = (ScalarType::Long, out.device());
    let used = crate::arange_with(bottom, long, ArangeOptions::new().with_start(top))?;
    let edges = used.add(edge)?.clamp(0, columns)?;
    let (run, column) = match upper {
        true => runs(&edges, &(columns - &edges)?, count)?,
        false => runs(&crate::zeros([], long)?, &edges, count)?,
    };
    out.select(0, 0)?.copy_(&run.add(top)?)?;
    out.select(0, 1)?.copy_(&column)?;
    Ok(out)
}

/// The work of `combinations`. Adding 0, 1, 2, .. to positions that never fall gives ones that rise,
/// so one enumeration serves with and without replacement.
fn combine(op: Op, vector: &Tensor, length: i64, replacement: bool) -> Result<Tensor> {
    let &[size] = vector.sizes() else {
        bail!(op, Shape, "expected a vector, got sizes {:?}", vector.sizes());
    };
    ensure!(
        op,
        (0..=MAX_COMBINATION).contains(&length),
        InvalidArgument,
        "expected a length from 0 to {MAX_COMBINATION}, got {length}"
    );
    if length == 0 {
        return crate::empty([0], vector.options());
    }
    let choices = if replacement { size } else { (size - (length - 1)).max(0) };
    // How many prefixes there are of each length.
    let mut counts = vec![1_i64];
    for taken in 0..i128::from(length) {
        let next = i128::from(counts[taken as usize]) * (i128::from(choices) + taken) / (taken + 1);
        let Ok(next) = i64::try_from(next) else {
            bail!(op, Shape, "the number of combinations of {length} from {size} overflows");
        };
        counts.push(next);
    }
    let (count, long) = (counts[length as usize], (ScalarType::Long, vector.device()));
    let positions = crate::empty([count, length], long)?;
    if count > 0 {
        // For each prefix, the shorter one that it extends, and its last position.
        let (mut levels, mut last) = (Vec::new(), crate::zeros([1], long)?);
        for &count in &counts[1..] {
            let (parent, position) = runs(&last, &(choices - &last)?, count)?;
            last = position.clone();
            levels.push((parent, position));
        }
        let mut prefix = arange(count, long)?;
        for (place, (parent, position)) in levels.iter().enumerate().rev() {
            let rise = if replacement { 0 } else { place as i64 };
            position
                .index_select(0, &prefix)?
                .add_out(rise, &positions.select(1, place as i64)?)?;
            prefix = parent.index_select(0, &prefix)?;
        }
    }
    vector.index_select(0, &positions.view([count * length])?)?.view([count, length])
}

/// Lays runs of consecutive integers end to end, whose `lengths` add up to `count`. For each integer it
/// gives the number of its run, and itself.
fn runs(starts: &Tensor, lengths: &Tensor, count: i64) -> Result<(Tensor, Tensor)> {
    let how = RepeatInterleaveOptions::new().with_output_size(count);
    let run = arange(lengths.numel(), lengths.options())?.repeat_interleave_with(lengths, how)?;
    let shifts = lengths.sub(lengths.cumsum(0)?)?.add(starts)?;
    let values = shifts.index_select(0, &run)?.add(arange(count, lengths.options())?)?;
    Ok((run, values))
}
