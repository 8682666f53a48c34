//! The ops that torchvision adds for detection, as formulas of plain ops.

use aten::{
    BagMode, Device, EmbeddingBagOptions, GridSampleOptions, Result, ScalarType, SortOptions,
    Tensor,
};

use super::Table;
use super::matmul::refuse;
use super::view::unfit;

pub(super) const TABLE: Table = &[overloads! {
    "torchvision.nms" (dets: &Tensor, scores: &Tensor, iou_threshold: f64) =>
        suppress(dets, scores, iou_threshold);
    "torchvision.roi_align" (
        input: &Tensor, rois: &Tensor, spatial_scale: f64, pooled_height: i64, pooled_width: i64,
        sampling_ratio: i64, aligned: bool,
    ) => {
        let sampling = Sampling { scale: spatial_scale, ratio: sampling_ratio, aligned };
        roi_align(input, &rois.detach(), [pooled_height, pooled_width], sampling)
    };
    "torchvision.deform_conv2d" (
        input: &Tensor, weight: &Tensor, offset: &Tensor, mask: &Tensor, bias: &Tensor, stride_h: i64,
        stride_w: i64, pad_h: i64, pad_w: i64, dilation_h: i64, dilation_w: i64, groups: i64,
        offset_groups: i64, use_mask: bool,
    ) => {
        let walk = [[stride_h, pad_h, dilation_h], [stride_w, pad_w, dilation_w]];
        let ([n, _, rows, columns], [outputs, _, height, width]) = (offset.shape()?, weight.shape()?);
        let mut taps = displaced(input, offset, offset_groups, [height, width], walk)?;
        if use_mask {
            taps = (taps * mask.reshape([n, offset_groups, 1, height * width, rows * columns])?)?;
        }
        let weight = weight.flatten(1, -1)?.unflatten(0, [groups, -1])?;
        let sums = weight.matmul(&taps.reshape([n, groups, weight.size(2)?, rows * columns])?)?;
        sums.reshape([n, outputs, rows, columns])? + bias.reshape([-1, 1, 1])?
    };
}];

/// The boxes that overlap no better box that is kept, from the best down. The host finds them.
fn suppress(boxes: &Tensor, scores: &Tensor, threshold: f64) -> Result<Tensor> {
    let [count] = scores.shape()?;
    if boxes.sizes() != [count, 4] {
        return Err(unfit(&format!("{count} boxes of 4 coordinates"), boxes));
    }
    let order = scores.argsort_with(SortOptions::from(0).with_descending(true))?.to_vec::<i64>()?;
    let corners = boxes.detach().to((Device::CPU, ScalarType::Double))?.to_vec::<f64>()?;
    let corners = corners.as_chunks::<4>().0;
    let overlaps = |a: i64, b: i64| {
        let (a, b) = (corners[a as usize], corners[b as usize]);
        let side = |d: usize| (a[d + 2].min(b[d + 2]) - a[d].max(b[d])).max(0.0);
        let area = |c: [f64; 4]| (c[2] - c[0]) * (c[3] - c[1]);
        let shared = side(0) * side(1);
        shared / (area(a) + area(b) - shared) > threshold
    };
    let mut kept = Vec::new();
    for candidate in order {
        if !kept.iter().any(|&better| overlaps(better, candidate)) {
            kept.push(candidate);
        }
    }
    Tensor::from_slice(&kept, [kept.len() as i64])?.to(boxes.device())
}

#[derive(Clone, Copy)]
struct Sampling {
    /// From a region's coordinates to pixels.
    scale: f64,
    /// The samples along each side of a bin. If it is not positive there is one for each pixel, and the
    /// host must wait to learn how many that is.
    ratio: i64,
    /// Whether a pixel's centre is at a half.
    aligned: bool,
}

impl Sampling {
    /// The pixels along one axis that each bin of each region reads, and their weights. Both have the
    /// sizes `[regions, bins, taps]`.
    fn taps(self, [from, to]: [Tensor; 2], bins: i64, pixels: i64) -> Result<[Tensor; 2]> {
        let in_pixels = |end: Tensor| {
            (end.reshape([end.numel(), 1, 1])? * self.scale)? - if self.aligned { 0.5 } else { 0.0 }
        };
        let from = in_pixels(from)?;
        let length = (in_pixels(to)? - &from)?;
        let bin = (if self.aligned { length } else { length.clamp_min(1)? } / bins)?;
        let (samples, most) = match self.ratio {
            1.. => (aten::full_like(&bin, self.ratio, bin.options())?, self.ratio),
            _ if bin.numel() == 0 => (bin.clone(), 1),
            _ => (bin.ceil()?, bin.ceil()?.max()?.item::<f64>()?.max(1.0) as i64),
        };
        let (numbers, share) = (aten::arange(most, bin.options())?, samples.clamp_min(1)?);
        let corners = (&from + aten::arange(bins, bin.options())?.unsqueeze(1)? * &bin)?;
        let at = (corners + ((&numbers + 0.5)? * &bin)? / &share)?;
        let counts = at.ge(-1)?.logical_and(at.le(pixels))?.logical_and(numbers.lt(&samples))?;

        let at = at.nan_to_num()?.clamp(0, pixels - 1)?;
        let low = at.floor()?;
        let (high, part) = ((&low + 1)?.clamp_max(pixels - 1)?, (at - &low)?);
        let weight = (counts / share)?;
        let weights = [((1.0 - &part)? * &weight)?, (part * weight)?];
        Ok([aten::cat(&[low, high], 2)?.to(ScalarType::Long)?, aten::cat(&weights, 2)?])
    }
}

/// Each bin is a weighted sum of pixels, which is a bag of the rows of a channels-last image.
fn roi_align(images: &Tensor, regions: &Tensor, bins: [i64; 2], how: Sampling) -> Result<Tensor> {
    let ([_, channels, height, width], [count, 5]) = (images.shape()?, regions.shape()?) else {
        return Err(unfit("regions of 5 numbers", regions));
    };
    let regions = regions.to(regions.dtype().op_math())?;
    let column = |at| regions.select(1, at);
    let [y, y_weight] = how.taps([column(2)?, column(4)?], bins[0], height)?;
    let [x, x_weight] = how.taps([column(1)?, column(3)?], bins[1], width)?;
    let down = |taps: &Tensor| taps.unsqueeze(2)?.unsqueeze(4);
    let across = |taps: &Tensor| taps.unsqueeze(1)?.unsqueeze(3);
    let bags = |taps: Tensor| taps.flatten(3, 4)?.flatten(0, 2);

    let first = (column(0)?.to(ScalarType::Long)? * height)?.reshape([count, 1, 1])?;
    let rows = bags((down(&((first + y)? * width)?)? + across(&x)?)?)?;
    let weights = bags((down(&y_weight)? * across(&x_weight)?)?)?.to(images.dtype())?;
    let options = EmbeddingBagOptions::new().with_mode(BagMode::Sum);
    let table = images.permute([0, 2, 3, 1])?.flatten(0, 2)?;
    let sums = aten::embedding_bag_with(&table, &rows, options.with_per_sample_weights(&weights))?;
    sums.reshape([count, bins[0], bins[1], channels])?.permute([0, 3, 1, 2])?.contiguous()
}

/// What each tap of a kernel sees after its offset, in the sizes
/// `[samples, groups, channels of a group, taps, places]`. A walk is a stride, a padding and a dilation.
fn displaced(
    images: &Tensor,
    offset: &Tensor,
    groups: i64,
    kernel: [i64; 2],
    walks: [[i64; 3]; 2],
) -> Result<Tensor> {
    let ([n, channels, height, width], [_, _, rows, columns]) = (images.shape()?, offset.shape()?);
    if !(1..=channels).contains(&groups) {
        return refuse(format!("{channels} channels cannot have {groups} groups of offsets"));
    }
    let dtype = images.dtype().op_math();
    let offset = offset.to(dtype)?.reshape([n * groups, kernel[0], kernel[1], 2, rows, columns])?;
    // As `grid_sample` takes it, with the image from -1 to 1.
    let coordinate = |axis: usize, pixels: i64| {
        let [stride, padding, dilation] = walks[axis];
        let steps = |dim: usize, count: i64, step: i64| {
            let mut sizes = [1; 4];
            sizes[dim] = count;
            (aten::arange(count, offset.options())? * step)?.view(sizes)
        };
        let tap = (steps(axis, kernel[axis], dilation)? - padding)?;
        let rest = (tap + steps(2 + axis, [rows, columns][axis], stride)?)?;
        let at = (offset.select(3, axis as i64)? + rest)?;
        (((at * 2)? + 1)? / pixels)? - 1
    };
    let grid = aten::stack(&[coordinate(1, width)?, coordinate(0, height)?], -1)?;
    let grid = grid.flatten(3, 4)?.flatten(1, 2)?;
    let split = images.to(dtype)?.unflatten(1, [groups, -1])?.flatten(0, 1)?;
    let seen = split.grid_sample_with(&grid, GridSampleOptions::new().with_align_corners(false))?;
    seen.unflatten(0, [n, groups])?.to(images.dtype())
}
