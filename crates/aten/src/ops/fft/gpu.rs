//! Transforms on a GPU: by the vendor's library, or else through the host.

use bytemuck::NoUninit;
use hip_rt::routine::{self, Routine};
use rustfft::FftDirection;

use super::cpu;
use super::transform::{Fourier, Kind};
use crate::MemoryFormat::Contiguous;
use crate::array::Array;
use crate::base::op::Op;
use crate::base::shape::Dims;
use crate::gpu::{Divider, Kernels, Launcher, blocks, number};
use crate::{Result, ScalarType};

pub(crate) static WEIGH: Kernels =
    Kernels::new("fft_weigh.hip", include_str!("weigh.hip"), &["weigh"])
        .with_dtypes(&[ScalarType::Float, ScalarType::Double]);

/// The most dimensions in one of the library's transforms.
const RANK: usize = 3;

/// `Weights` in weigh.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Weights {
    real: [f64; 2],
    pairs: i64,
    imaginary: [f64; 2],
}

pub(super) fn transform(op: Op, fourier: &Fourier, input: &Array) -> Result<Array> {
    let gpu = op.launcher(input.device())?;
    if let Some(result) = by_library(&gpu, fourier, input)? {
        return Ok(result);
    }
    if !input.is_empty() {
        gpu.refuse_capture("without cuFFT, a Fourier transform of a GPU tensor")?;
    }
    op.copy_to(&cpu::transform(op, fourier, &op.on_host(input)?)?, input.device().into(), false)
}

fn by_library(gpu: &Launcher, fourier: &Fourier, input: &Array) -> Result<Option<Array>> {
    let Fourier { ref axes, kind, .. } = *fourier;
    if input.is_empty() {
        return Ok(None);
    }
    // The library takes no half of a spectrum that is not symmetric, and only in one dimension can
    // any half be made so.
    let (others, last) =
        axes.split_at(axes.len() - if kind == Kind::ToReal { 1 } else { axes.len().min(RANK) });
    let whole = Fourier { kind: Kind::Whole, scale: 1.0, paired: 1.0, ..fourier.clone() };
    let mut passes = Vec::from_iter(others.chunks(RANK).map(|axes| (&whole, axes)));
    passes.insert(if kind == Kind::ToReal { passes.len() } else { 0 }, (fourier, last));
    passes.into_iter().try_fold(Some(input.clone()), |x, (fourier, axes)| {
        x.map_or(Ok(None), |x| pass(gpu, fourier, axes, &x))
    })
}

/// One of the library's transforms. The result has its dimensions innermost in memory.
fn pass(
    gpu: &Launcher,
    fourier: &Fourier,
    axes: &[(usize, i64)],
    x: &Array,
) -> Result<Option<Array>> {
    let (op, Fourier { kind, direction, scale, paired, .. }) = (gpu.op(), fourier.clone());
    let (dims, length) =
        (Dims::from_iter(axes.iter().map(|axis| axis.0 as i64)), axes[axes.len() - 1].1);
    let mut order = Dims::from_iter((0..x.rank() as i64).filter(|dim| !dims.contains(dim)));
    let batch = order.iter().map(|&dim| x.sizes()[dim as usize]).product();
    order.extend(dims);

    let part = x.dtype().to_real();
    let dtype = part.to_complex().filter(|_| kind != Kind::ToReal).unwrap_or(part);
    let (Some(from), Some(to)) = (number(x.dtype()), number(dtype)) else { return Ok(None) };
    let lengths = [0, 1, 2].map(|at| axes.get(at).map_or(0, |axis| axis.1));
    // Between real and complex numbers it goes one way only. The other is that with conjugates.
    let is_inverse = direction == FftDirection::Inverse;
    let inverse = if kind == Kind::Whole { is_inverse } else { kind == Kind::ToReal };
    let routine = routine::Fourier { numbers: [from, to], lengths, batch, inverse };
    let Some(plan) = gpu.plan(Routine::Fourier(routine)) else { return Ok(None) };

    let (real, sign) = ([scale * paired, scale], if inverse == is_inverse { 1.0 } else { -1.0 });
    let mut weights = Weights { real, pairs: (length - 1) / 2, imaginary: real.map(|x| x * sign) };
    let mut x = gpu.packed(&op.permute(x, &order)?, Contiguous)?;
    if kind == Kind::ToReal {
        // The library also overwrites its input.
        let symmetric = op.empty(x.sizes(), x.dtype(), x.device())?;
        weights.imaginary[1] = 0.0;
        weigh(gpu, &symmetric, &x, weights)?;
        x = symmetric;
    }
    let mut sizes = Dims::from_slice(x.sizes());
    sizes[x.rank() - 1] = if kind == Kind::FromReal { length / 2 + 1 } else { length };
    let out = op.empty(&sizes, dtype, x.device())?;
    // SAFETY: both are packed, with the plan's sizes, and the result is new.
    if !unsafe { gpu.run_plan(&plan, &[(&x, kind == Kind::ToReal), (&out, true)]) }? {
        return Ok(None);
    }
    if kind != Kind::ToReal && (scale, paired, sign) != (1.0, 1.0, 1.0) {
        weigh(gpu, &out, &out, weights)?;
    }
    let mut back = order.clone();
    (0..).zip(order).for_each(|(place, dim)| back[dim as usize] = place);
    op.permute(&out, &back).map(Some)
}

fn weigh(gpu: &Launcher, out: &Array, x: &Array, weights: Weights) -> Result<()> {
    let kernel = gpu.kernel(&WEIGH, "weigh", x.dtype().to_real())?;
    let mut launch = gpu.launch(kernel, blocks(x.numel() as usize, 256), 256);
    launch.writing(out).reading(x).arg(x.numel()).arg(Divider::new(x.row_length() as u64));
    // SAFETY: both are packed alike.
    unsafe { launch.arg(weights).run() }
}
