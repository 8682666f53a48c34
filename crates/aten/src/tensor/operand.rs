//! [`Operand`], a tensor or a scalar.

use std::borrow::Cow;

use super::history::Slot;
use super::{Lower, Tensor};
use crate::iter::Arg;
use crate::{Complex, Error, Result, Scalar, ScalarType};

/// A tensor or a scalar, wherever an element-wise op takes either.
///
/// It converts from `Tensor`, `&Tensor`, [`Scalar`] and Rust's numbers, so it seldom needs naming.
/// As in PyTorch, a scalar can raise the kind of the result (bool, integer, floating point,
/// complex) but never its width.
///
/// It also converts from the `Result` of another op, whose error the op that takes it passes on:
///
/// ```
/// let x = aten::arange(3, aten::Device::CPU)?;
/// let y = (&x * &x + &x)?.maximum(x.flip([0]))?;
/// assert_eq!(y.to_vec::<i64>()?, [2, 2, 6]);
/// # Ok::<(), aten::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Operand<'a>(Repr<'a>);

#[derive(Clone, Debug)]
enum Repr<'a> {
    Tensor(Cow<'a, Tensor>),
    Scalar(Scalar),
    Failed(Error),
}

/// Whatever converts to an [`Operand`]. The trait gives a wrong argument a helpful compile error.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor or a number",
    label = "expected a `Tensor`, a `&Tensor`, a `Result<Tensor>`, a number or a `bool`",
    note = "`aten::tensor` makes a tensor of an array, a slice or a `Vec`"
)]
pub trait IntoOperand<'a>: Into<Operand<'a>> {}

#[diagnostic::do_not_recommend]
impl<'a, T: Into<Operand<'a>>> IntoOperand<'a> for T {}

impl Operand<'_> {
    /// The tensor or the scalar, unless the op that was to make it failed.
    #[inline]
    pub(crate) fn input(&self) -> Result<Input<'_>> {
        match &self.0 {
            Repr::Tensor(tensor) => Ok(Input::Tensor(tensor)),
            Repr::Scalar(value) => Ok(Input::Scalar(*value)),
            Repr::Failed(error) => Err(error.clone()),
        }
    }
}

/// An operand, borrowed for the length of a call.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Tensor(&'a Tensor),
    Scalar(Scalar),
}

impl<'a> Input<'a> {
    #[inline]
    pub(crate) fn tensor(self) -> Option<&'a Tensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            Self::Scalar(_) => None,
        }
    }

    #[inline]
    pub(crate) fn dtype(self) -> ScalarType {
        self.lower().dtype()
    }
}

impl<'a> Lower for Input<'a> {
    type Arrays = Arg<'a>;

    #[inline]
    fn lower(self) -> Arg<'a> {
        match self {
            Self::Tensor(tensor) => Arg::Array(tensor.lower()),
            Self::Scalar(value) => Arg::Scalar(value),
        }
    }

    #[inline]
    fn visit<'s>(&self, visitor: &mut impl FnMut(Slot<'s>))
    where
        Self: 's,
    {
        visitor(match *self {
            Self::Tensor(tensor) => Slot::Read(tensor),
            Self::Scalar(value) => Slot::Number(value),
        });
    }
}

impl Tensor {
    #[inline]
    pub(crate) fn input(&self) -> Input<'_> {
        Input::Tensor(self)
    }
}

impl From<Result<Tensor>> for Operand<'_> {
    #[inline]
    fn from(result: Result<Tensor>) -> Self {
        result.map_or_else(|error| Self(Repr::Failed(error)), Self::from)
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

from_scalar!(Scalar, bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
from_scalar!(half::f16, half::bf16, f32, f64, Complex<f32>, Complex<f64>);
