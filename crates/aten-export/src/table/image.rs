//! Padding, resizing, sampling and patches.

use aten::Interpolation::{self, Cubic, Linear, Nearest, NearestExact};
use aten::{
    Error, ErrorKind, GridPadding, GridSampleOptions, InterpolateOptions, PadMode, PadOptions,
    PatchOptions, Result, Scalar, Tensor,
};

use super::Table;

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

/// A list whose length the overload's name fixes.
fn exactly<T: std::fmt::Debug>(count: usize, list: Vec<T>) -> Result<Vec<T>> {
    if list.len() == count {
        Ok(list)
    } else {
        invalid(format!("expected {count} values, got {list:?}"))
    }
}

pub(super) fn pad_mode(name: &str) -> Result<PadMode> {
    match name {
        "constant" => Ok(PadMode::Constant),
        "reflect" => Ok(PadMode::Reflect),
        "replicate" => Ok(PadMode::Replicate),
        "circular" => Ok(PadMode::Circular),
        _ => invalid(format!("there is no mode of padding {name:?}")),
    }
}

macro_rules! paddings {
    ($($name:literal $mode:ident $widths:literal)+) => {
        overloads! {$(
            $name (this: &Tensor, padding: Vec<i64>) =>
                this.pad_with(exactly($widths, padding)?, PadMode::$mode);
        )+}
    };
}

/// Checks the number of dimensions that follow the batch and the channels.
fn spatial(dims: usize, tensor: &Tensor) -> Result<&Tensor> {
    exactly(dims + 2, tensor.sizes().into()).and(Ok(tensor))
}

fn resize(
    input: &Tensor,
    dims: usize,
    to: (Option<Vec<i64>>, Option<Vec<f64>>),
    options: InterpolateOptions,
) -> Result<Tensor> {
    let to: aten::Resize = match to {
        (Some(sizes), None) => exactly(dims, sizes)?[..].into(),
        (None, Some(factors)) => exactly(dims, factors)?[..].into(),
        _ => return invalid("expected either sizes or factors".into()),
    };
    spatial(dims, input)?.interpolate_with(to, options)
}

/// The three overloads of each kind of resizing. `$align` names the parameter of those that have it.
macro_rules! resizings {
    ($($name:literal $mode:ident $antialias:literal $dims:literal [$($align:ident)?] [$($scale:ident)+];)+) => {
        &[$(
            entry!(
                &[concat!($name, ".vec")],
                (input: &Tensor, output_size: Option<Vec<i64>>, $($align: bool,)? scale_factors: Option<Vec<f64>>) => {
                    let options = resizings!(@options $mode $antialias $($align)?);
                    resize(input, $dims, (output_size, scale_factors), options)
                }
            ),
            entry!(
                &[$name],
                (this: &Tensor, output_size: Vec<i64>, $($align: bool,)? $($scale: f64 = 0),+) => {
                    let options = resizings!(@options $mode $antialias $($align)?);
                    resize(this, $dims, (Some(output_size), None), options.with_scales([$($scale),+]))
                }
            ),
            entry!(
                &[concat!($name, "_backward")],
                (
                    grad_output: &Tensor, output_size: Vec<i64>, input_size: Vec<i64>, $($align: bool,)?
                    $($scale: f64 = 0),+
                ) => {
                    let options = resizings!(@options $mode $antialias $($align)?);
                    let sizes = spatial($dims, grad_output)?.sizes();
                    match sizes[2..] == output_size {
                        true => aten::interpolate_backward(grad_output, input_size, options.with_scales([$($scale),+])),
                        false => invalid(format!("sizes {sizes:?} do not end in {output_size:?}")),
                    }
                }
            ),
        )+]
    };
    (@options $mode:ident $antialias:literal $($align:ident)?) => {
        InterpolateOptions::from($mode).with_antialias($antialias)$(.with_align_corners($align))?
    };
}

fn sampling(mode: i64, padding: i64, align_corners: bool) -> Result<GridSampleOptions> {
    const MODES: [Interpolation; 3] = [Linear, Nearest, Cubic];
    const PADDINGS: [GridPadding; 3] =
        [GridPadding::Zeros, GridPadding::Border, GridPadding::Reflection];
    let (Some(&mode), Some(&padding)) = (MODES.get(mode as usize), PADDINGS.get(padding as usize))
    else {
        return invalid(format!("the modes must be from 0 to 2, and are {mode} and {padding}"));
    };
    Ok(GridSampleOptions::from(mode).with_padding_mode(padding).with_align_corners(align_corners))
}

macro_rules! samplers {
    ($($name:literal $check:expr;)+) => {
        overloads! {$(
            $name (
                input: &Tensor, grid: &Tensor, interpolation_mode: i64, padding_mode: i64, align_corners: bool,
            ) => {
                let options = sampling(interpolation_mode, padding_mode, align_corners)?;
                $check.map_or(Ok(input), |dims| spatial(dims, input))?.grid_sample_with(grid, options)
            };
        )+}
    };
}

fn patches(dilation: Vec<i64>, padding: Vec<i64>, stride: Vec<i64>) -> PatchOptions {
    PatchOptions::new().with_dilation(dilation).with_padding(padding).with_stride(stride)
}

pub(super) const TABLE: Table = &[
    resizings! {
        "upsample_nearest1d" Nearest false 1 [] [scales];
        "upsample_nearest2d" Nearest false 2 [] [scales_h scales_w];
        "upsample_nearest3d" Nearest false 3 [] [scales_d scales_h scales_w];
        "_upsample_nearest_exact1d" NearestExact false 1 [] [scales];
        "_upsample_nearest_exact2d" NearestExact false 2 [] [scales_h scales_w];
        "_upsample_nearest_exact3d" NearestExact false 3 [] [scales_d scales_h scales_w];
        "upsample_linear1d" Linear false 1 [align_corners] [scales];
        "upsample_bilinear2d" Linear false 2 [align_corners] [scales_h scales_w];
        "upsample_trilinear3d" Linear false 3 [align_corners] [scales_d scales_h scales_w];
        "upsample_bicubic2d" Cubic false 2 [align_corners] [scales_h scales_w];
        "_upsample_bilinear2d_aa" Linear true 2 [align_corners] [scales_h scales_w];
        "_upsample_bicubic2d_aa" Cubic true 2 [align_corners] [scales_h scales_w];
    },
    samplers! { "grid_sampler" None; "grid_sampler_2d" Some(2); "grid_sampler_3d" Some(3); },
    paddings! {
        "reflection_pad1d" Reflect 2 "reflection_pad2d" Reflect 4 "reflection_pad3d" Reflect 6
        "replication_pad1d" Replicate 2 "replication_pad2d" Replicate 4 "replication_pad3d" Replicate 6
    },
    overloads! {
        "pad" (this: &Tensor, pad: Vec<i64>, mode: &str = "constant", value: Scalar = 0) =>
            this.pad_with(pad, PadOptions::from(pad_mode(mode)?).with_value(value));
        "_pad_circular" (this: &Tensor, pad: Vec<i64>) => this.pad_with(pad, PadMode::Circular);
        "affine_grid_generator" (theta: &Tensor, size: Vec<i64>, align_corners: bool) =>
            aten::affine_grid(theta, size, align_corners);
        "im2col" (
            this: &Tensor, kernel_size: Vec<i64>, dilation: Vec<i64>, padding: Vec<i64>, stride: Vec<i64>,
        ) => this.im2col_with(kernel_size, patches(dilation, padding, stride));
        "col2im" (
            this: &Tensor, output_size: Vec<i64>, kernel_size: Vec<i64>, dilation: Vec<i64>,
            padding: Vec<i64>, stride: Vec<i64>,
        ) => this.col2im_with(output_size, kernel_size, patches(dilation, padding, stride));
    },
];
