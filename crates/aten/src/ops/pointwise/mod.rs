//! Element-wise ops. Each is an [`Elementwise`](crate::tensor::Elementwise), with its scalar functions
//! for both devices and its derivatives, and an entry in `methods!`.

mod activation;
mod arithmetic;
mod clamp;
mod compare;
mod division;
mod divisors;
mod logarithms;
mod logic;
mod map;
mod methods;
mod operators;
mod options;
mod piecewise;
mod power;
mod rectifiers;
mod representation;
mod scaled;
mod slopes;
pub mod special;
mod trigonometry;
mod unary;

pub use self::activation::{Activation, GeluApproximation, GeluOptions, SoftplusOptions};
pub use self::clamp::Limit;
pub use self::compare::{r#where, where_out};
pub use self::division::{DivOptions, RoundingMode};
pub use self::logarithms::LogitOptions;
pub use self::piecewise::{HardtanhOptions, ShrinkOptions};
pub use self::power::pow;
pub use self::rectifiers::{CeluOptions, EluOptions, LeakyReluOptions, RreluOptions};
pub use self::representation::{NanToNumOptions, RoundOptions};
pub use self::scaled::{AddOptions, AddcOptions};

#[cfg(feature = "cuda")]
pub(super) fn kernels() -> impl Iterator<Item = &'static crate::gpu::Kernels> {
    let files = [
        activation::FUNCTIONS,
        arithmetic::FUNCTIONS,
        clamp::FUNCTIONS,
        compare::FUNCTIONS,
        division::FUNCTIONS,
        divisors::FUNCTIONS,
        logarithms::FUNCTIONS,
        logic::FUNCTIONS,
        piecewise::FUNCTIONS,
        power::FUNCTIONS,
        rectifiers::FUNCTIONS,
        representation::FUNCTIONS,
        scaled::FUNCTIONS,
        slopes::FUNCTIONS,
        trigonometry::FUNCTIONS,
        unary::FUNCTIONS,
    ];
    files.into_iter().chain(special::FILES).flatten().map(|op| op.function.kernels())
}
