//! Copies with the elements in other places: repeated, reversed, rotated or padded.

use crate::array::{Array, Axis, Walk};
use crate::base::op::{Op, bail, composite, ensure};
use crate::base::shape::{self, Dims};
use crate::iter::Plan;
use crate::tensor::{Derivatives, Primitive};
use crate::{CopyOptions, MemoryFormat, Result, Scalar, Tensor, TensorOptions};

impl Tensor {
    /// Tiles the whole tensor `repeats[i]` times along each dimension. Extra entries add leading
    /// dimensions.
    #[track_caller]
    pub fn repeat(&self, repeats: impl AsRef<[i64]>) -> Result<Tensor> {
        Op::new("repeat").call(Repeat(repeats.as_ref()), self)
    }

    /// Like [`repeat`](Self::repeat), but `repeats` may leave out leading dimensions.
    #[track_caller]
    pub fn tile(&self, repeats: impl AsRef<[i64]>) -> Result<Tensor> {
        let mut all = Dims::from_elem(1, self.rank().saturating_sub(repeats.as_ref().len()));
        all.extend_from_slice(repeats.as_ref());
        Op::new("tile").call(Repeat(&all), self)
    }

    /// A copy with the order reversed along each of `dims`.
    #[track_caller]
    pub fn flip(&self, dims: impl AsRef<[i64]>) -> Result<Tensor> {
        Op::new("flip").call(Flip(dims.as_ref()), self)
    }

    /// [`flip`](Self::flip) along dimension 1, which turns a matrix from left to right.
    #[track_caller]
    pub fn fliplr(&self) -> Result<Tensor> {
        let (op, sizes) = (Op::new("fliplr"), self.sizes());
        ensure!(op, sizes.len() > 1, Shape, "expected at least 2 dimensions, got sizes {sizes:?}");
        op.call(Flip(&[1]), self)
    }

    /// [`flip`](Self::flip) along dimension 0, which turns a matrix upside down.
    #[track_caller]
    pub fn flipud(&self) -> Result<Tensor> {
        let op = Op::new("flipud");
        op.axis(0, self.rank())?;
        op.call(Flip(&[0]), self)
    }

    /// A copy that is turned `turns` times by a right angle, from dimension `from` towards dimension
    /// `to`. With 0 and 1, a matrix turns anticlockwise.
    #[track_caller]
    pub fn rot90(&self, turns: i64, from: i64, to: i64) -> Result<Tensor> {
        composite("rot90", |op| {
            let sizes = self.sizes();
            let differ = op.wrap_dim(from, sizes.len())? != op.wrap_dim(to, sizes.len())?;
            ensure!(op, differ, Index, "{from} and {to} are the same dimension of sizes {sizes:?}");
            match turns.rem_euclid(4) {
                0 => self.to_with(MemoryFormat::Contiguous, CopyOptions::new().with_copy(true)),
                1 => self.flip([to])?.transpose(from, to),
                2 => self.flip([from, to]),
                _ => self.flip([from])?.transpose(from, to),
            }
        })
    }

    /// A copy with the elements moved on by `shifts[i]` along `dims[i]`, and the last ones coming
    /// round to the front. With no `dims`, one shift moves them in row-major order.
    #[track_caller]
    pub fn roll(&self, shifts: impl AsRef<[i64]>, dims: impl AsRef<[i64]>) -> Result<Tensor> {
        composite("roll", |op| roll(op, self, shifts.as_ref(), dims.as_ref()))
    }

    /// A copy with `value` around it. `pad` has the widths before and after the last dimension,
    /// then those of the one before it, and so on. A negative width cuts entries off.
    ///
    /// ```
    /// let x = aten::arange(4, aten::Device::CPU)?;
    /// assert_eq!(x.constant_pad_nd([2, -1], 9)?.to_vec::<i64>()?, [9, 9, 0, 1, 2]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "pad")]
    pub fn constant_pad_nd(
        &self,
        pad: impl AsRef<[i64]>,
        value: impl Into<Scalar>,
    ) -> Result<Tensor> {
        composite("constant_pad_nd", |op| surround(op, self, pad.as_ref(), value.into()))
    }
}

/// The whole tensor, this many times along each dimension.
struct Repeat<'a>(&'a [i64]);

impl Primitive for Repeat<'_> {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, array: Self::Inputs<'_>) -> Result<Array> {
        let repeats = self.0;
        let old = array.sizes();
        let Some(lead) = repeats.len().checked_sub(old.len()) else {
            bail!(op, Shape, "repeats {repeats:?} are too few for sizes {old:?}");
        };
        shape::checked_numel(op, repeats)?;
        let mut sizes = Dims::from_slice(repeats);
        for (size, &old_size) in sizes[lead..].iter_mut().zip(old) {
            let Some(product) = size.checked_mul(old_size) else {
                bail!(op, Shape, "sizes {old:?} repeated {repeats:?} times overflow");
            };
            *size = product;
        }
        let out = op.empty(&sizes, array.dtype(), array.device())?;
        if out.is_empty() {
            return Ok(out);
        }

        // Each dimension is a loop over the tiles around one within a tile.
        let (mut loops, mut strides) = (Dims::new(), Dims::new());
        for (dim, &count) in repeats.iter().enumerate() {
            let within = dim.checked_sub(lead).map(|dim| (old[dim], array.strides()[dim]));
            for (size, stride) in [(count, 0)].into_iter().chain(within).filter(|&(n, _)| n > 1) {
                loops.push(size);
                strides.push(stride);
            }
        }
        let source = array.restride(loops.clone(), strides, array.storage_offset());
        copy_any_rank(
            op,
            &out.restride(loops.clone(), shape::contiguous_strides(&loops), 0),
            &source,
        )?;
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (repeats, sizes) = (Dims::from_slice(self.0), d.sizes(0));
        d.of(0, [], move |grad, []| {
            let tiled =
                (1..=sizes.len()).map(|back| (repeats.len() - back, sizes[sizes.len() - back]));
            tiled.filter(|&(dim, _)| repeats[dim] != 1).try_fold(
                grad.clone(),
                |grad, (dim, size)| {
                    let mut result = Dims::from_slice(grad.sizes());
                    result[dim] = size;
                    let [outer, inner] =
                        [&result[..dim], &result[dim..]].map(|part| part.iter().product());
                    grad.reshape([outer, repeats[dim], inner])?.sum_with(1)?.view(result)
                },
            )
        });
    }
}

/// Copies between views of the same sizes that may have more dimensions than a kernel takes.
fn copy_any_rank(op: Op, out: &Array, source: &Array) -> Result<()> {
    if out.rank() <= shape::MAX_RANK {
        return op.copy(out, source);
    }
    let shortest = (0..out.rank()).min_by_key(|&dim| out.sizes()[dim]).unwrap_or(0);
    (0..out.sizes()[shortest]).try_for_each(|index| {
        copy_any_rank(op, &out.entry(shortest, index), &source.entry(shortest, index))
    })
}

/// The order reversed along these dimensions.
struct Flip<'a>(&'a [i64]);

impl Primitive for Flip<'_> {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, array: Self::Inputs<'_>) -> Result<Array> {
        let dims = self.0;
        let mut flipped = 0_u32;
        for &dim in dims {
            let dim = op.wrap_dim(dim, array.rank())?;
            ensure!(op, flipped & (1 << dim) == 0, Index, "{dims:?} has dimension {dim} twice");
            flipped |= 1 << dim;
        }
        let out = op.empty_like(array, TensorOptions::new())?;
        if out.is_empty() {
            return Ok(out);
        }
        let mut source_start = 0;
        let moving =
            shape::by_stride(out.strides()).into_iter().filter(|&dim| out.sizes()[dim] > 1);
        let walk = Walk::new(moving.map(|dim| {
            let size = out.sizes()[dim] as usize;
            let [to, mut from] =
                [&out, array].map(|t| t.strides()[dim] as usize * t.element_size());
            if flipped & (1 << dim) != 0 {
                source_start += (size - 1) * from;
                from = from.wrapping_neg();
            }
            Axis { size, steps: [to, from, 0, 0] }
        }));
        op.run_copy(&Plan { out: &out, inputs: &[array.arg()], walk, source_start })?;
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let dims = Dims::from_slice(self.0);
        d.of(0, [], move |grad, []| grad.flip(&dims));
    }
}

fn roll(op: Op, tensor: &Tensor, shifts: &[i64], dims: &[i64]) -> Result<Tensor> {
    if let ([_], []) = (shifts, dims) {
        return tensor.reshape([tensor.numel()])?.roll(shifts, [0])?.view(tensor.sizes());
    }
    let paired = !shifts.is_empty() && shifts.len() == dims.len();
    ensure!(op, paired, InvalidArgument, "shifts {shifts:?} do not pair with dims {dims:?}");
    if tensor.is_empty() {
        return tensor.deep_clone();
    }
    shifts.iter().zip(dims).try_fold(tensor.clone(), |tensor, (&shift, &dim)| {
        let size = tensor.size(dim)?;
        let start = (size - shift.rem_euclid(size)) % size;
        crate::cat(&[tensor.slice(dim, start..)?, tensor.slice(dim, ..start)?], dim)
    })
}

fn surround(op: Op, tensor: &Tensor, pad: &[i64], value: Scalar) -> Result<Tensor> {
    let (rank, old) = (tensor.rank(), tensor.sizes());
    let (pairs, odd) = pad.as_chunks::<2>();
    ensure!(
        op,
        odd.is_empty() && pairs.len() <= rank,
        InvalidArgument,
        "expected two widths for each of at most {rank} dimensions, got {pad:?}"
    );
    let padded = || (0..rank).rev().zip(pairs);
    let (mut kept, mut sizes) = (tensor.clone(), Dims::from_slice(old));
    for (dim, &[before, after]) in padded() {
        let left = (old[dim] + before.min(0)).saturating_add(after.min(0));
        ensure!(op, left >= 0, Shape, "widths {pad:?} cut more than sizes {old:?} have");
        if left < old[dim] {
            kept = kept.narrow(dim as i64, -before.min(0), left)?;
        }
        let size = left.checked_add(before.max(0)).and_then(|n| n.checked_add(after.max(0)));
        let Some(size) = size else { bail!(op, Shape, "widths {pad:?} overflow") };
        sizes[dim] = size;
    }
    if *sizes == *kept.sizes() {
        return kept.deep_clone();
    }
    let starts = padded().map(|(dim, &[before, _])| (dim, before.max(0))).collect();
    op.call(Frame { sizes, starts, value, format: tensor.array().suggested_format() }, &kept)
}

/// The tensor inside a larger one of one value.
struct Frame {
    sizes: Dims,
    /// Each padded dimension, and where the inside starts in it.
    starts: Vec<(usize, i64)>,
    value: Scalar,
    format: MemoryFormat,
}

impl Primitive for Frame {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, array: &Array) -> Result<Array> {
        let out =
            op.full(&self.sizes, self.value, array.options().with_memory_format(self.format))?;
        let narrow =
            |all: Array, &(dim, start): &(usize, i64)| all.part(dim, start, array.sizes()[dim], 1);
        op.copy(&self.starts.iter().fold(out.clone(), narrow), array).and(Ok(out))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (starts, sizes) = (self.starts.clone(), d.sizes(0));
        d.of(0, [], move |grad, []| {
            starts.iter().try_fold(grad.clone(), |all, &(dim, start)| {
                all.narrow(dim as i64, start, sizes[dim])
            })
        });
    }
}
