//! Moving the channels of images among themselves, and to and from the pixels.

use crate::base::op::{Op, bail, composite, ensure};
use crate::base::shape::Dims;
use crate::{CopyOptions, MemoryFormat, Result, Tensor};

impl Tensor {
    /// Spreads each run of `factor²` channels over a square of pixels, so that sizes
    /// `[.., C * factor², H, W]` become `[.., C, H * factor, W * factor]`. A channels-last batch
    /// stays so.
    ///
    /// ```
    /// let x = aten::arange(8, aten::Device::CPU)?.view([4, 1, 2])?.pixel_shuffle(2)?;
    /// assert_eq!(x.sizes(), [1, 2, 4]);
    /// assert_eq!(x.to_vec::<i64>()?, [0, 2, 1, 3, 4, 6, 5, 7]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "depth_to_space")]
    pub fn pixel_shuffle(&self, factor: i64) -> Result<Tensor> {
        composite("pixel_shuffle", |op| {
            let (batch, [c, h, w], area) = images(op, self, factor)?;
            ensure!(op, c % area == 0, Shape, "{factor} squared does not divide {c} channels");
            let (Some(height), Some(width)) = (h.checked_mul(factor), w.checked_mul(factor)) else {
                bail!(op, Shape, "sizes {:?} overflow when scaled by {factor}", self.sizes());
            };
            let parts = self.reshape([batch.iter().product(), c / area, factor, factor, h, w])?;
            let sizes = [batch, &[c / area, height, width]].concat();
            let channels_last = self.array().suggested_format() == MemoryFormat::ChannelsLast;
            pack(&parts.permute([0, 1, 4, 2, 5, 3])?, 1, channels_last)?.view(sizes)
        })
    }

    /// The reverse of [`pixel_shuffle`](Self::pixel_shuffle).
    #[track_caller]
    #[doc(alias = "space_to_depth")]
    pub fn pixel_unshuffle(&self, factor: i64) -> Result<Tensor> {
        composite("pixel_unshuffle", |op| {
            let (batch, [c, h, w], area) = images(op, self, factor)?;
            let divides = h % factor == 0 && w % factor == 0;
            ensure!(op, divides, Shape, "{factor} does not divide images of {h} by {w}");
            let (height, width) = (h / factor, w / factor);
            let parts = self.reshape([batch.iter().product(), c, height, factor, width, factor])?;
            // The reshape has shown that this product fits.
            let sizes = [batch, &[c * area, height, width]].concat();
            let channels_last = self.array().suggested_format() == MemoryFormat::ChannelsLast;
            pack(&parts.permute([0, 1, 3, 5, 2, 4])?, 3, channels_last)?.view(sizes)
        })
    }

    /// Cuts the channels of sizes `[N, C, ..]` into `groups` runs, and takes one from each in turn. A
    /// channels-last batch stays so.
    #[track_caller]
    pub fn channel_shuffle(&self, groups: i64) -> Result<Tensor> {
        composite("channel_shuffle", |op| {
            let sizes = self.sizes();
            let &[_, channels, _, ..] = sizes else {
                bail!(op, Shape, "expected at least 3 dimensions, got sizes {sizes:?}");
            };
            ensure!(op, groups > 0, InvalidArgument, "expected at least one group, got {groups}");
            let divides = channels % groups == 0;
            ensure!(op, divides, Shape, "{groups} groups do not divide {channels} channels");
            let mixed = self.unflatten(1, [groups, channels / groups])?.transpose(1, 2)?;
            let channels_last = self.array().suggested_format() != MemoryFormat::Contiguous;
            pack(&mixed, 2, channels_last)?.view(sizes)
        })
    }
}

/// The sizes of the batch, those of one image, and the square of `factor`.
fn images(op: Op, tensor: &Tensor, factor: i64) -> Result<(&[i64], [i64; 3], i64)> {
    let sizes = tensor.sizes();
    let Some((batch, &image)) = sizes.split_last_chunk::<3>() else {
        bail!(op, Shape, "expected at least 3 dimensions, got sizes {sizes:?}");
    };
    ensure!(op, factor > 0, InvalidArgument, "expected a positive factor, got {factor}");
    let Some(area) = factor.checked_mul(factor) else {
        bail!(op, InvalidArgument, "the square of the factor {factor} overflows");
    };
    Ok((batch, image, area))
}

/// A packed copy of a view in which the channels are the `count` dimensions after the first.
fn pack(view: &Tensor, count: i64, channels_last: bool) -> Result<Tensor> {
    let moved = if channels_last { count } else { 0 };
    let (channels, last) = (Dims::from_iter(1..=moved), Dims::from_iter(-moved..0));
    let always = CopyOptions::new().with_copy(true);
    let packed = view.movedims(&channels, &last)?.to_with(MemoryFormat::Contiguous, always)?;
    packed.movedims(last, channels)
}
