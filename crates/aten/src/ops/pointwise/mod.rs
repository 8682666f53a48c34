//! Element-wise ops. Each is an [`Elementwise`](crate::tensor::Elementwise), with its scalar functions
//! for both devices and its derivatives, and an entry in `methods!`.

mod activation;
mod arithmetic;
mod clamp;
mod compare;
mod division;
mod logic;
mod map;
mod methods;
mod operators;
mod power;
mod scaled;
mod slopes;
pub mod special;
mod unary;

pub use self::activation::{Activation, GeluApproximation, GeluOptions, SoftplusOptions};
pub use self::clamp::Limit;
pub use self::compare::{r#where, where_out};
pub use self::division::{DivOptions, RoundingMode};
pub use self::power::pow;
pub use self::scaled::{AddOptions, AddcOptions};

#[cfg(feature = "cuda")]
pub(super) fn kernels() -> impl Iterator<Item = &'static crate::gpu::Kernels> {
    let files = [
        activation::FUNCTIONS,
        arithmetic::FUNCTIONS,
        clamp::FUNCTIONS,
        compare::FUNCTIONS,
        division::FUNCTIONS,
        logic::FUNCTIONS,
        power::FUNCTIONS,
        scaled::FUNCTIONS,
        slopes::FUNCTIONS,
        unary::FUNCTIONS,
    ];
    files.into_iter().flatten().map(|op| op.function.kernels())
}
