//! Convolution on the CPU, as a product with the matrix of the input's patches. Only a block of that
//! exists at a time.
//!
//! The micro-kernel runs its vectors along whatever lies side by side in the result: the pixels of a
//! plane, or the channels of a pixel. So neither format is ever converted to the other.

mod depthwise;
mod patches;
mod product;
mod simd;

use std::cell::RefCell;

use self::patches::{Dense, Interleaved, Matrix, Planar};
use self::product::{Order, Product};
use self::simd::Number;
use super::geometry::Geometry;
use crate::Result;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::borrow;

/// The sizes of a geometry that has elements, as indices.
#[derive(Clone, Copy)]
struct Counts {
    batch: usize,
    groups: usize,
    outputs: usize,
    pixels: usize,
    /// The elements of one patch.
    terms: usize,
}

impl Counts {
    fn of(geometry: &Geometry) -> Self {
        let Geometry { batch, groups, inputs, outputs, .. } = *geometry;
        let [batch, groups, outputs, pixels, terms] =
            [batch, groups, outputs, geometry.pixels(), inputs * geometry.taps()]
                .map(|count| count as usize);
        Self { batch, groups, outputs, pixels, terms }
    }
}

fn is_depthwise(geometry: &Geometry) -> bool {
    geometry.inputs == 1 && geometry.outputs == 1
}

/// The dimensions of an input or an output, and of a weight, in the order that the kernels need them in
/// memory.
fn orders(geometry: &Geometry) -> [&'static [i64]; 2] {
    match (geometry.is_interleaved(), is_depthwise(geometry)) {
        (false, _) => [&[0, 1, 2, 3, 4], &[0, 1, 2, 3, 4, 5]],
        (true, false) => [&[0, 2, 3, 4, 1], &[0, 1, 3, 4, 5, 2]],
        (true, true) => [&[0, 2, 3, 4, 1], &[3, 4, 5, 0, 1, 2]],
    }
}

fn packed(op: Op, array: &Array, order: &[i64]) -> Result<Array> {
    op.contiguous(&op.permute(array, order)?)
}

/// Lets `compute` fill `out` as a contiguous array with its dimensions in `order`.
fn write_packed(
    op: Op,
    out: &Array,
    order: &[i64],
    compute: impl FnOnce(&Array) -> Result<()>,
) -> Result<()> {
    let out = op.permute(out, order)?;
    op.produce(Some(&out), (out.sizes(), out.dtype(), out.device()), [], compute).map(drop)
}

pub(super) fn correlate(
    op: Op,
    geometry: &Geometry,
    out: &Array,
    [x, weight]: [&Array; 2],
    bias: Option<&Array>,
) -> Result<()> {
    let [of_images, of_weight] = orders(geometry);
    let (x, weight) = (packed(op, x, of_images)?, packed(op, weight, of_weight)?);
    write_packed(op, out, of_images, |out| {
        dispatch!(op, out.dtype(), [Float, Double, Long], T => {
            borrow(op, [out], [Some(&x), Some(&weight), bias], |[out], [x, weight, bias]| {
                forward::<T>(geometry, out.slice(), x.slice(), weight.slice(), bias.slice());
            })
        })
    })
}

fn forward<T: Number>(geometry: &Geometry, out: &mut [T], x: &[T], weight: &[T], bias: &[T]) {
    if is_depthwise(geometry) {
        return depthwise::forward(geometry, out, x, weight, bias);
    }
    let Counts { batch, groups, outputs, pixels, terms } = Counts::of(geometry);
    let weight = Dense { elements: weight, group_step: outputs * terms, line_step: terms };
    if geometry.is_interleaved() {
        let (a, sizes) = (&Interleaved(geometry, x), [batch * pixels, outputs, terms]);
        let product = Product { groups, sizes, a, b: &weight, b_is_transposed: true };
        product.write(out, Order::Interleaved, bias);
    } else {
        let (b, sizes) = (&Planar(geometry, x), [outputs, batch * pixels, terms]);
        let product = Product { groups, sizes, a: &weight, b, b_is_transposed: false };
        product.write(out, Order::Planes(pixels), bias);
    }
}

pub(super) fn weight_gradient(
    op: Op,
    geometry: &Geometry,
    out: &Array,
    [x, y]: [&Array; 2],
) -> Result<()> {
    let [of_images, of_weight] = orders(geometry);
    let of_y = if is_depthwise(geometry) { of_images } else { &[1, 0, 2, 3, 4] };
    let (x, y) = (packed(op, x, of_images)?, packed(op, y, of_y)?);
    write_packed(op, out, of_weight, |out| {
        dispatch!(op, out.dtype(), [Float, Double], T => {
            borrow(op, [out], [&x, &y], |[out], [x, y]| {
                sum_patches::<T>(geometry, out.slice(), x.slice(), y.slice());
            })
        })
    })
}

fn sum_patches<T: Number>(geometry: &Geometry, out: &mut [T], x: &[T], y: &[T]) {
    if is_depthwise(geometry) {
        return depthwise::weight_gradient(geometry, out, x, y);
    }
    let Counts { batch, groups, outputs, pixels, terms } = Counts::of(geometry);
    let a = &Dense { elements: y, group_step: outputs * batch * pixels, line_step: batch * pixels };
    let (is_planar, sizes) = (!geometry.is_interleaved(), [outputs, terms, batch * pixels]);
    let b: &dyn Matrix<T> =
        if is_planar { &Planar(geometry, x) } else { &Interleaved(geometry, x) };
    let product = Product { groups, sizes, a, b, b_is_transposed: is_planar };
    product.write(out, Order::Planes(terms), &[]);
}

/// Lends `len` elements of any value, from the start of a cache line. Each thread keeps its memory,
/// since clearing new memory would take as long as a small convolution.
fn with_scratch<T: Number, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    const LINE: usize = 64;
    thread_local! {
        static WORDS: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
    }
    WORDS.with_borrow_mut(|words| {
        let needed = (len * size_of::<T>() + LINE).div_ceil(size_of::<u64>());
        words.resize(needed.max(words.len()), 0);
        let start = words.as_ptr().addr().wrapping_neg() % LINE / size_of::<T>();
        work(&mut bytemuck::cast_slice_mut(words)[start..][..len])
    })
}
