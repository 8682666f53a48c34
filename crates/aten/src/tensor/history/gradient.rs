//! The forms that a gradient takes on its way back.

use crate::base::op::{Op, ensure};
use crate::base::shape::{self, Dims};
use crate::{Device, Result, ScalarType, Tensor};

/// What a node finds for one of its inputs. It may have any dtype and device.
pub(crate) enum Gradient {
    /// A tensor with the input's sizes, or with sizes that the input was broadcast to.
    Whole(Tensor),
    Zero,
    /// Zero but for `values` in a window. The parts of a tensor add up with no zeros made for each.
    Within {
        values: Tensor,
        window: Box<Window>,
    },
}

impl From<Tensor> for Gradient {
    fn from(tensor: Tensor) -> Self {
        Self::Whole(tensor)
    }
}

/// What a tensor's gradient has in common with it.
#[derive(Clone, PartialEq)]
pub(crate) struct Shape {
    pub(crate) sizes: Dims,
    pub(crate) dtype: ScalarType,
    pub(crate) device: Device,
}

impl Shape {
    pub(crate) fn of(tensor: &Tensor) -> Self {
        Self { sizes: tensor.sizes().into(), dtype: tensor.dtype(), device: tensor.device() }
    }

    /// Refuses a user's gradient, which the error calls `name`, unless it has this shape.
    pub(crate) fn check(&self, op: Op, name: &str, gradient: &Tensor) -> Result<()> {
        let (Self { sizes, dtype, device }, got) = (self, Self::of(gradient));
        ensure!(op, got.sizes == *sizes, Shape, "{name} has sizes {:?}, not {sizes:?}", got.sizes);
        ensure!(op, got.dtype == *dtype, Dtype, "{name} is {}, not {dtype}", got.dtype);
        ensure!(op, got.device == *device, Device, "{name} is on {}, not {device}", got.device);
        Ok(())
    }
}

/// Where a tensor's elements lie in its storage.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) sizes: Dims,
    pub(crate) strides: Dims,
    pub(crate) offset: i64,
}

impl Place {
    pub(crate) fn of(tensor: &Tensor) -> Self {
        let (sizes, strides) = (tensor.sizes().into(), tensor.strides().into());
        Self { sizes, strides, offset: tensor.storage_offset() }
    }

    /// The place of a packed copy, which keeps the tensor's order in memory if that is packed too.
    pub(crate) fn packed(tensor: &Tensor) -> Self {
        let strides = match tensor.array().is_dense() {
            true => tensor.strides().into(),
            false => shape::contiguous_strides(tensor.sizes()),
        };
        Self { sizes: tensor.sizes().into(), strides, offset: 0 }
    }

    /// The position after the last element.
    pub(crate) fn end(&self) -> i64 {
        shape::extent(&self.sizes, &self.strides, self.offset).map_or(0, |end| end as i64)
    }

    pub(crate) fn is_dense(&self) -> bool {
        shape::is_packed(&self.sizes, &self.strides, shape::by_stride(&self.strides))
    }

    pub(crate) fn has_distinct_elements(&self) -> bool {
        shape::has_distinct_elements(&self.sizes, &self.strides)
    }
}

/// How one tensor views another: the places of both in one storage. If only one of them is complex,
/// its place is that of its `view_as_real`.
#[derive(Clone)]
pub(crate) struct Window {
    pub(crate) whole: Place,
    pub(crate) part: Place,
}

impl Window {
    pub(super) fn on(base: &Tensor, view: &Tensor) -> Box<Self> {
        let is_mixed = base.dtype().is_complex() != view.dtype().is_complex();
        let place = |tensor: &Tensor| match is_mixed && tensor.dtype().is_complex() {
            true => Place::of(&Tensor::from_outside(tensor.array().view_as_real())),
            false => Place::of(tensor),
        };
        Box::new(Self { whole: place(base), part: place(view) })
    }

    /// The gradient of the whole, given that of the part.
    pub(crate) fn around(&self, values: &Tensor) -> Gradient {
        Gradient::Within { values: values.clone(), window: Box::new(self.clone()) }
    }
}
