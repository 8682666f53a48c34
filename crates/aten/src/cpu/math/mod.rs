//! Transcendental functions that vectorise.
//!
//! They have no branches and no calls, so a loop over them under [`vectorize`](super::vectorize) becomes
//! SIMD code. They are within 2 units in the last place, except that `normal_share`, the share of a
//! standard normal distribution below a point, is within that of 1. A polynomial is a minimax or a Chebyshev fit over
//! the stated interval, or else a Taylor series.

mod double;
mod single;

use crate::Element;

macro_rules! functions {
    ($($name:ident),+) => {
        /// A type that floating-point kernels compute in.
        pub(crate) trait Real: Element {
            $(fn $name(self) -> Self;)+

            fn pow(self, exponent: Self) -> Self;

            /// Up to here, three pieces of π are enough to find what is left of an angle.
            const NEAR: Self;

            /// The sine and the cosine, if this is within [`NEAR`](Self::NEAR) of 0.
            fn near_sin_cos(self) -> [Self; 2];

            fn near_tan(self) -> Self;
        }

        $(#[inline(always)]
        pub(crate) fn $name<T: Real>(x: T) -> T {
            x.$name()
        })+
    };
}

functions!(
    normal_share,
    exp,
    exp2,
    expm1,
    erf,
    log,
    log2,
    log10,
    log1p,
    asin,
    acos,
    atan,
    sinh,
    cosh,
    tanh,
    asinh,
    acosh,
    atanh
);

#[inline(always)]
pub(crate) fn pow<T: Real>(base: T, exponent: T) -> T {
    base.pow(exponent)
}

/// The result of a quick formula that is right for ordinary arguments, and a slow way for the others. An
/// element-wise loop vectorises the first, and comes back to any element that needs the second.
pub(crate) struct Guess<T, F> {
    pub(crate) value: T,
    pub(crate) is_right: bool,
    pub(crate) exact: F,
}

impl<T, F: Fn() -> T> Guess<T, F> {
    #[inline(always)]
    pub(crate) fn get(self) -> T {
        if self.is_right { self.value } else { (self.exact)() }
    }
}

macro_rules! circular {
    ($($name:ident: |$x:ident| $value:expr,)+) => {$(
        #[inline(always)]
        pub(crate) fn $name<T: Real + num_traits::Float>($x: T) -> Guess<T, impl Fn() -> T + Copy> {
            let exact = move || Element::cast::<f64>($x).$name().cast();
            Guess { value: $value, is_right: $x.abs() < T::NEAR, exact }
        }
    )+};
}

circular! {
    sin: |x| x.near_sin_cos()[0],
    cos: |x| x.near_sin_cos()[1],
    tan: |x| x.near_tan(),
}

/// The hyperbolic tangent. `near` is a polynomial for (tanh(x) / x - 1) / x^2 in x^2, for |x| <= 0.625.
#[inline(always)]
fn tanh_from<T: Real + num_traits::Float, const N: usize>(signed: T, near: [T; N]) -> T {
    let (x, square, one) = (signed.abs(), signed * signed, T::one());
    let near = (polynomial(square, near) * square).mul_add(x, x);
    let far = one - (one + one) / (exp(x + x) + one);
    (if x < 0.625_f64.cast() { near } else { far }).copysign(signed)
}

/// Horner's rule, with the highest power first.
#[inline(always)]
fn polynomial<T: num_traits::Float, const N: usize>(x: T, coefficients: [T; N]) -> T {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

#[cfg(test)]
mod tests {
    const SPECIAL: [f64; 16] = [
        0.0,
        -0.0,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
        88.72,
        88.73,
        -103.9,
        709.78,
        709.79,
        -745.1,
        1.0,
        -1.0,
        2.0,
        -3.0,
        0.5,
    ];

    macro_rules! check {
        ($got:expr, $expected:expr, $at:expr) => {
            let (got, expected) = ($got, $expected);
            let is_close = got.to_bits().abs_diff(expected.to_bits()) <= 2;
            let agrees = if expected.is_nan() { got.is_nan() } else { is_close };
            assert!(agrees, "at {:?}: {got}, not {expected}", $at);
        };
    }

    fn check(single: fn(f32) -> f32, double: fn(f64) -> f64, exact: fn(f64) -> f64) {
        for x in (0..=u32::MAX).step_by(65_521).map(f32::from_bits).chain(SPECIAL.map(|x| x as f32))
        {
            check!(single(x), exact(x.into()) as f32, x);
        }
        let ordinary = (-20_000..20_000).map(|step| f64::from(step) / 997.0);
        let all = (0..=u64::MAX).step_by((1 << 48) - 59).map(f64::from_bits);
        for x in ordinary.chain(all).chain(SPECIAL) {
            check!(double(x), exact(x), x);
        }
    }

    macro_rules! within_two_ulp {
        ($($name:ident $(.$get:ident)?: $exact:expr,)+) => {$(
            #[test]
            fn $name() {
                check(|x| super::$name(x)$(.$get())?, |x| super::$name(x)$(.$get())?, $exact);
            }
        )+};
    }

    within_two_ulp! {
        exp: f64::exp, exp2: f64::exp2, expm1: f64::exp_m1, erf: libm::erf,
        log: f64::ln, log2: f64::log2, log10: f64::log10, log1p: f64::ln_1p,
        sin.get: f64::sin, cos.get: f64::cos, tan.get: f64::tan,
        asin: f64::asin, acos: f64::acos, atan: f64::atan,
        sinh: f64::sinh, cosh: f64::cosh, tanh: f64::tanh, asinh: libm::asinh, atanh: libm::atanh,
        acosh: |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
    }

    #[test]
    fn normal_share() {
        for x in (-9000..9000).map(|step| step as f32 / 997.0) {
            let exact = 0.5 * libm::erfc(-f64::from(x) / 2_f64.sqrt());
            assert!((f64::from(super::normal_share(x)) - exact).abs() < 1.2e-7, "at {x}");
            assert!((super::normal_share(f64::from(x)) - exact).abs() < 3e-16, "at {x}");
        }
    }

    #[test]
    fn pow() {
        let all = (0..=u32::MAX).step_by(9_999_991).map(f32::from_bits);
        let numbers = Vec::from_iter(all.chain(SPECIAL.map(|x| x as f32)));
        for (x, y) in numbers.iter().flat_map(|&x| numbers.iter().map(move |&y| (x, y))) {
            check!(super::pow(x, y), f64::from(x).powf(y.into()) as f32, (x, y));
        }
    }
}
