//! Rust's operators. Each gives a `Result<Tensor>`, and takes tensors, references to them and
//! scalars on either side. They mean what Python's do, so `/` is true division, `%` has the sign of
//! the divisor, and `!` is `~`.
//!
//! One of the two sides may be the `Result` of another op, if the other side is a tensor. Rust lets
//! no crate define an operator for two results, or for a result and a number.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use super::arithmetic::{MUL, add, sub};
use super::division::{div, remainder};
use super::logic::{AND, LEFT_SHIFT, OR, RIGHT_SHIFT, XOR};
use crate::base::op::Op;
use crate::tensor::Input;
use crate::{IntoOperand, Result, Tensor};

macro_rules! binary {
    ($($Trait:ident::$method:ident = $name:literal $($function:ident).+,)+) => {$(
        binary!(@tensor $Trait::$method, $name, Tensor, $($function).+);
        binary!(@tensor $Trait::$method, $name, &Tensor, $($function).+);
        binary!(@result $Trait::$method, Tensor);
        binary!(@result $Trait::$method, &Tensor);
        // One integer and one float type, so that the type of a bare literal can be inferred.
        binary!(@scalar $Trait::$method, $name, i64, Tensor, $($function).+);
        binary!(@scalar $Trait::$method, $name, i64, &Tensor, $($function).+);
        binary!(@scalar $Trait::$method, $name, f64, Tensor, $($function).+);
        binary!(@scalar $Trait::$method, $name, f64, &Tensor, $($function).+);
    )+};
    (@tensor $Trait:ident::$method:ident, $name:literal, $Left:ty, $($function:tt)+) => {
        impl<'a, Right: IntoOperand<'a>> $Trait<Right> for $Left {
            type Output = Result<Tensor>;

            #[track_caller]
            fn $method(self, right: Right) -> Result<Tensor> {
                $($function)+(Op::new($name), None, [self.input(), right.into().input()?])
            }
        }
    };
    (@result $Trait:ident::$method:ident, $Right:ty) => {
        impl $Trait<$Right> for Result<Tensor> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: $Right) -> Self {
                $Trait::$method(self?, right)
            }
        }
    };
    (@scalar $Trait:ident::$method:ident, $name:literal, $Left:ty, $Right:ty, $($function:tt)+) => {
        impl $Trait<$Right> for $Left {
            type Output = Result<Tensor>;

            #[track_caller]
            fn $method(self, right: $Right) -> Result<Tensor> {
                $($function)+(Op::new($name), None, [Input::Scalar(self.into()), right.input()])
            }
        }
    };
}

binary! {
    Add::add = "add" add,
    Sub::sub = "sub" sub,
    Mul::mul = "mul" MUL.call,
    Div::div = "div" div,
    Rem::rem = "remainder" remainder,
    BitAnd::bitand = "bitwise_and" AND.call,
    BitOr::bitor = "bitwise_or" OR.call,
    BitXor::bitxor = "bitwise_xor" XOR.call,
    Shl::shl = "bitwise_left_shift" LEFT_SHIFT.call,
    Shr::shr = "bitwise_right_shift" RIGHT_SHIFT.call,
}

macro_rules! unary {
    ($($Trait:ident::$method:ident = $name:ident for $Operand:ty,)+) => {$(
        impl $Trait for $Operand {
            type Output = Result<Tensor>;

            #[track_caller]
            fn $method(self) -> Result<Tensor> {
                Tensor::$name(self.as_ref())
            }
        }
    )+};
}

unary! {
    Neg::neg = neg for Tensor,
    Neg::neg = neg for &Tensor,
    Not::not = bitwise_not for Tensor,
    Not::not = bitwise_not for &Tensor,
}
