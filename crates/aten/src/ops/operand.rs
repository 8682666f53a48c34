//! [`Operand`], a tensor or a scalar.

use std::borrow::Cow;

use crate::iter::Arg;
use crate::{Scalar, Tensor};

/// A tensor or a scalar, wherever an element-wise op takes either.
///
/// It converts from `Tensor`, `&Tensor`, [`Scalar`] and Rust's numbers, so it seldom needs naming.
/// As in PyTorch, a scalar can raise the kind of the result (bool, integer, floating point) but
/// never its width.
#[derive(Clone, Debug)]
pub struct Operand<'a>(Repr<'a>);

#[derive(Clone, Debug)]
enum Repr<'a> {
    Tensor(Cow<'a, Tensor>),
    Scalar(Scalar),
}

impl Operand<'_> {
    #[inline]
    pub(crate) fn arg(&self) -> Arg<'_> {
        match &self.0 {
            Repr::Tensor(tensor) => Arg::Tensor(tensor),
            Repr::Scalar(value) => Arg::Scalar(*value),
        }
    }
}

impl<'a> From<&'a Tensor> for Operand<'a> {
    #[inline]
    fn from(tensor: &'a Tensor) -> Self {
        Self(Repr::Tensor(Cow::Borrowed(tensor)))
    }
}

impl From<Tensor> for Operand<'_> {
    #[inline]
    fn from(tensor: Tensor) -> Self {
        Self(Repr::Tensor(Cow::Owned(tensor)))
    }
}

macro_rules! from_scalar {
    ($($type:ty),+) => {$(
        impl From<$type> for Operand<'_> {
            #[inline]
            fn from(value: $type) -> Self {
                Self(Repr::Scalar(value.into()))
            }
        }
    )+};
}

from_scalar!(Scalar, bool, u8, u16, u32, u64, i8, i16, i32, i64, half::f16, half::bf16, f32, f64);
