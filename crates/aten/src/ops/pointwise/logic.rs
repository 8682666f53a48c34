//! Logical and bitwise ops.

use super::methods::methods;
use crate::iter::{Function, Signature, bools, complexes, every_type, integers};
use crate::tensor::Elementwise;

static LOGICAL_NOT: Elementwise = Function::new("logical_not", Signature::Predicate)
    .on_cpu(every_type!(|x: T| !truth(x)))
    .on_cpu(complexes!(|x: T| !truth(x)))
    .on_gpu("(M x) { return x == 0; }")
    .with_no_gradient();

static LOGICAL_AND: Elementwise = Function::new("logical_and", Signature::Predicate)
    .on_cpu(every_type!(|a: T, b: T| truth(a) & truth(b)))
    .on_cpu(complexes!(|a: T, b: T| truth(a) & truth(b)))
    .on_gpu("(M a, M b) { return a != 0 && b != 0; }")
    .with_no_gradient();

static LOGICAL_OR: Elementwise = Function::new("logical_or", Signature::Predicate)
    .on_cpu(every_type!(|a: T, b: T| truth(a) | truth(b)))
    .on_cpu(complexes!(|a: T, b: T| truth(a) | truth(b)))
    .on_gpu("(M a, M b) { return a != 0 || b != 0; }")
    .with_no_gradient();

static LOGICAL_XOR: Elementwise = Function::new("logical_xor", Signature::Predicate)
    .on_cpu(every_type!(|a: T, b: T| truth(a) ^ truth(b)))
    .on_cpu(complexes!(|a: T, b: T| truth(a) ^ truth(b)))
    .on_gpu("(M a, M b) { return (a != 0) != (b != 0); }")
    .with_no_gradient();

static NOT: Elementwise = Function::new("bitwise_not", Signature::Arithmetic)
    .on_cpu(bools!(|x: T| !x))
    .on_cpu(integers!(|x: T| !x))
    .on_gpu(
        "(M x) {
            if constexpr (is_same<M, bool>) return !x;
            else return ~x;
        }",
    )
    .with_no_gradient();

pub(super) static AND: Elementwise = Function::new("bitwise_and", Signature::Arithmetic)
    .on_cpu(bools!(|a: T, b: T| a & b))
    .on_cpu(integers!(|a: T, b: T| a & b))
    .on_gpu("(M a, M b) { return a & b; }")
    .with_no_gradient();

pub(super) static OR: Elementwise = Function::new("bitwise_or", Signature::Arithmetic)
    .on_cpu(bools!(|a: T, b: T| a | b))
    .on_cpu(integers!(|a: T, b: T| a | b))
    .on_gpu("(M a, M b) { return a | b; }")
    .with_no_gradient();

pub(super) static XOR: Elementwise = Function::new("bitwise_xor", Signature::Arithmetic)
    .on_cpu(bools!(|a: T, b: T| a ^ b))
    .on_cpu(integers!(|a: T, b: T| a ^ b))
    .on_gpu("(M a, M b) { return a ^ b; }")
    .with_no_gradient();

pub(super) static LEFT_SHIFT: Elementwise = Function::new("left_shift", Signature::Arithmetic)
    .on_cpu(integers!(|a: T, b: T| a.unbounded_shl(distance(b))))
    .on_gpu("(M a, M b) { return uint64_t(b) < 8 * sizeof(M) ? Wrapping<M>(a) << b : 0; }")
    .with_no_gradient();

pub(super) static RIGHT_SHIFT: Elementwise = Function::new("right_shift", Signature::Arithmetic)
    .on_cpu(integers!(|a: T, b: T| a.unbounded_shr(distance(b))))
    .on_gpu("(M a, M b) { return uint64_t(b) < 8 * sizeof(M) ? a >> b : -(a + 0 < 0); }")
    .with_no_gradient();

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[
    &LOGICAL_NOT,
    &LOGICAL_AND,
    &LOGICAL_OR,
    &LOGICAL_XOR,
    &NOT,
    &AND,
    &OR,
    &XOR,
    &LEFT_SHIFT,
    &RIGHT_SHIFT,
];

#[inline(always)]
fn truth<T: PartialEq + Default>(x: T) -> bool {
    x != T::default()
}

#[inline(always)]
fn distance(bits: impl TryInto<u32>) -> u32 {
    bits.try_into().unwrap_or(u32::MAX)
}

methods! {
    /// Whether each element is zero, as a `Bool` tensor.
    logical_not() [logical_not_] [logical_not_out] => LOGICAL_NOT.call;
    /// Whether neither element is zero, as a `Bool` tensor.
    logical_and(other) [logical_and_] [logical_and_out] => LOGICAL_AND.call;
    /// Whether either element is not zero, as a `Bool` tensor.
    logical_or(other) [logical_or_] [logical_or_out] => LOGICAL_OR.call;
    /// Whether just one of the two elements is zero, as a `Bool` tensor.
    logical_xor(other) [logical_xor_] [logical_xor_out] => LOGICAL_XOR.call;
    /// `!self`, for bools and integers. This is Python's `~`.
    bitwise_not() [bitwise_not_] [bitwise_not_out] => NOT.call;
    /// `self & other`, for bools and integers.
    bitwise_and(other) [bitwise_and_] [bitwise_and_out] => AND.call;
    /// `self | other`, for bools and integers.
    bitwise_or(other) [bitwise_or_] [bitwise_or_out] => OR.call;
    /// `self ^ other`, for bools and integers.
    bitwise_xor(other) [bitwise_xor_] [bitwise_xor_out] => XOR.call;
    /// `self << other`, for integers. A negative distance, or one past the width, moves every bit
    /// out.
    bitwise_left_shift(other) [bitwise_left_shift_] [bitwise_left_shift_out] => LEFT_SHIFT.call;
    /// `self >> other`, for integers, keeping the sign. A negative distance, or one past the width,
    /// moves every bit out.
    bitwise_right_shift(other) [bitwise_right_shift_] [bitwise_right_shift_out] => RIGHT_SHIFT.call;
}
