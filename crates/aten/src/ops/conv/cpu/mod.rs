//! Convolution on the CPU, as a product with the matrix of the input's patches. Only a block of that
//! exists at a time.
//!
//! The micro-kernel runs its vectors along whatever lies side by side in the result: the pixels of a
//! plane, or the channels of a pixel. So a format is converted to the other only where that is too short.

mod channelwise;
mod depthwise;
mod patches;
mod product;

use self::patches::{Dense, Interleaved, Matrix, Planar};
use self::product::{Order, Product};
use super::geometry::{Geometry, Side};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::simd::{self, Number};
use crate::cpu::{borrow, free_threads, pairs};
use crate::{MemoryFormat, Result};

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

/// The two factors of `side` with their terms in pairs, and the geometry of those, where that is faster.
/// See Note [Pairs].
pub(super) fn paired(
    op: Op,
    geometry: &Geometry,
    side: Side,
    factors: [&Array; 2],
) -> Result<Option<(Geometry, [Array; 2])>> {
    let mut halved = Geometry { is_paired: true, ..*geometry };
    let (terms, dims) = match side {
        Side::Output => (&mut halved.inputs, [1, 1]),
        Side::Input => (&mut halved.outputs, [1, 0]),
        Side::Weight => (&mut halved.batch, [0, 0]),
    };
    let can_pair = *terms > 1 && (*terms % 2 == 0 || geometry.groups == 1 || dims == [0, 0]);
    *terms = (*terms + 1) / 2;
    if !(can_pair && factors[0].is_cpu() && simd::multiplies_pairs(factors[0].dtype()))
        || is_depthwise(&halved)
    {
        return Ok(None);
    }
    let [a, b] = [0, 1].map(|at| pairs::pair_up(op, factors[at], dims[at]));
    Ok(Some((halved, [a?, b?])))
}

fn is_depthwise(geometry: &Geometry) -> bool {
    geometry.inputs == 1 && geometry.outputs == 1
}

/// The geometry in the format whose runs are long enough for vectors.
fn in_best_format(geometry: &Geometry) -> Geometry {
    let across = geometry.axes[2];
    let is_interleaved = match geometry.is_interleaved() {
        true if is_depthwise(geometry) => true,
        true => geometry.outputs > 4 || across.output < 16,
        false if is_depthwise(geometry) => geometry.pixels() <= 256 && geometry.groups >= 16,
        false => {
            let has_short_runs = across.stride > 2 || (across.stride == 2 && across.output <= 32);
            has_short_runs && geometry.outputs >= 16 && geometry.inputs >= 8
        }
    };
    let format = if is_interleaved { MemoryFormat::ChannelsLast } else { MemoryFormat::Contiguous };
    Geometry { format, ..*geometry }
}

/// How many samples to take at a time. 16-bit ones are widened, and the copies of a depthwise convolution
/// take longer than its arithmetic unless they stay in the cache.
pub(super) fn samples_at_once(geometry: &Geometry, x: &Array) -> i64 {
    let is_widened = x.is_cpu() && x.dtype().is_reduced_floating_point() && is_depthwise(geometry);
    let fit = ((free_threads() as i64) << 16) / (x.numel() / geometry.batch);
    if is_widened { fit.max(1) } else { geometry.batch }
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
    let geometry = &in_best_format(geometry);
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
        let kernel =
            if geometry.is_interleaved() { channelwise::forward } else { depthwise::forward };
        return kernel(geometry, out, x, weight, bias);
    }
    let Counts { batch, groups, outputs, pixels, terms } = Counts::of(geometry);
    let weight = Dense { elements: weight, group_step: outputs * terms, line_step: terms };
    if geometry.is_interleaved() {
        let (a, sizes) = (&Interleaved(geometry, x), [batch * pixels, outputs, terms]);
        let product = Product {
            kernels: T::kernels_for(geometry.is_paired),
            groups,
            sizes,
            a,
            b: &weight,
            b_is_transposed: true,
        };
        product.write(out, Order::Interleaved, bias);
    } else {
        let (b, sizes) = (&Planar(geometry, x), [outputs, batch * pixels, terms]);
        let product = Product {
            kernels: T::kernels_for(geometry.is_paired),
            groups,
            sizes,
            a: &weight,
            b,
            b_is_transposed: false,
        };
        product.write(out, Order::Planes(pixels), bias);
    }
}

pub(super) fn weight_gradient(
    op: Op,
    geometry: &Geometry,
    out: &Array,
    [x, y]: [&Array; 2],
) -> Result<()> {
    let geometry = &in_best_format(geometry);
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
        let kernel = if geometry.is_interleaved() {
            channelwise::weight_gradient
        } else {
            depthwise::weight_gradient
        };
        return kernel(geometry, out, x, y);
    }
    let Counts { batch, groups, outputs, pixels, terms } = Counts::of(geometry);
    let a = &Dense { elements: y, group_step: outputs * batch * pixels, line_step: batch * pixels };
    let (is_planar, sizes) = (!geometry.is_interleaved(), [outputs, terms, batch * pixels]);
    let b: &dyn Matrix<T> =
        if is_planar { &Planar(geometry, x) } else { &Interleaved(geometry, x) };
    let product = Product {
        kernels: T::kernels_for(geometry.is_paired),
        groups,
        sizes,
        a,
        b,
        b_is_transposed: is_planar,
    };
    product.write(out, Order::Planes(terms), &[]);
}
