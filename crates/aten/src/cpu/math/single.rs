//! The `f32` functions. The most used have polynomials of their own, and the others compute in `f64`.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};
use std::f64::consts::{LOG10_2, LOG10_E};

use super::{Real, atan, double, exp, expm1, log, log1p, polynomial, tanh_from};

/// Adding this leaves the nearest integer in the low bits of the sum.
const ROUND: f32 = 1.5 * (1 << 23) as f32;

/// (2^f - 1) / f for |f| <= 1 / 2.
const POWER: [f32; 6] =
    [0.000_153_707_16, 0.001_339_985_8, 0.009_618_373, 0.055_503_29, 0.240_226_48, LN_2];

/// Defines each function by a formula in `f64`, whose errors vanish when it is rounded.
macro_rules! in_double {
    ($($name:ident: |$x:ident| $formula:expr,)+) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            let $x = f64::from(self);
            ($formula) as f32
        }
    )+};
}

impl Real for f32 {
    #[inline(always)]
    fn exp(self) -> Self {
        // Below the range the result is 0. Computing that as an underflow would be slow.
        let vanishes = self < -104.0;
        let x = if vanishes {
            0.0
        } else if self > 89.0 {
            89.0
        } else {
            self
        };
        let (e_r, n) = split_exp(x);
        let result = scale(e_r, n);
        if vanishes { 0.0 } else { result }
    }

    #[inline(always)]
    fn tanh(self) -> Self {
        /// (tanh(x) / x - 1) / x^2 in x^2, for |x| <= 0.625.
        const NEAR: [f32; 5] =
            [-0.005_717_032_6, 0.020_650_575, -0.053_743_493, 0.133_314_91, -0.333_332_84];

        tanh_from(self, NEAR)
    }

    #[inline(always)]
    fn erf(self) -> Self {
        /// erf(x) / x - 1 in x^2, for |x| <= 1.
        const NEAR: [f32; 7] = [
            7.889_107e-5,
            -0.000_802_083_76,
            0.005_189_534_7,
            -0.026_854_444,
            0.112_836,
            -0.376_126_26,
            0.128_379_17,
        ];
        /// ln(erfc(x)) in x - 1, for x from 1 to 4, past which erf rounds to 1.
        const FAR: [f32; 8] = [
            -1.804_881_5e-5,
            0.000_268_137_4,
            -0.001_965_837_8,
            0.010_000_764,
            -0.041_542_068,
            -0.843_111_46,
            -2.638_967_3,
            -1.849_605_6,
        ];

        let x = if self.abs() > 4.0 { 4.0 } else { self.abs() };
        let near = polynomial(x * x, NEAR).mul_add(x, x);
        let (e_r, n) = split_exp(polynomial(x - 1.0, FAR));
        let far = e_r.mul_add(-power_of_two(n), 1.0);
        (if x < 1.0 { near } else { far }).copysign(self)
    }

    #[inline(always)]
    fn normal_share(self) -> Self {
        /// log2(2 share(-x)) / x for x up to 5.5, past which the share is taken for 0.
        const TAIL: [f32; 8] = [
            -1.851_155_5e-6,
            2.863_834_4e-5,
            -0.000_140_622_43,
            -0.000_232_917_58,
            0.007_169_724,
            -0.052_556_273,
            -0.459_192_87,
            -1.151_106_5,
        ];

        let x = if self.abs() > 5.5 { 0.0 } else { self.abs() };
        let logarithm = polynomial(x, TAIL) * x;
        let shifted = logarithm + ROUND;
        let f = logarithm - (shifted - ROUND);
        let half_power = f32::from_bits(shifted.to_bits().wrapping_add(126) << 23);
        let tail =
            if self.abs() > 5.5 { 0.0 } else { polynomial(f, POWER).mul_add(f, 1.0) * half_power };
        if self > 0.0 { 1.0 - tail } else { tail }
    }

    #[inline(always)]
    fn expm1(self) -> Self {
        /// The series of (e^x - 1 - x) / x^2.
        const NEAR: [f32; 10] = {
            let (mut terms, mut k) = ([0.5; 10], 9);
            while k > 0 {
                terms[k - 1] = terms[k] / (12 - k) as f32;
                k -= 1;
            }
            terms
        };
        let near = polynomial(self, NEAR).mul_add(self * self, self).copysign(self);
        if self.abs() < 1.0 { near } else { exp(self) - 1.0 }
    }

    #[inline(always)]
    fn log(self) -> Self {
        let (exponent, rest) = split_log(self);
        exponent.mul_add(LN_2, rest)
    }

    #[inline(always)]
    fn log2(self) -> Self {
        let (exponent, rest) = split_log(self);
        rest.mul_add(LOG2_E, exponent)
    }

    #[inline(always)]
    fn log10(self) -> Self {
        let (exponent, rest) = split_log(self);
        (f64::from(exponent) * LOG10_2 + f64::from(rest) * LOG10_E) as f32
    }

    #[inline(always)]
    fn log1p(self) -> Self {
        // The first-order effect of rounding the sum. It is NaN where the logarithm is infinite.
        let sum = 1.0 + self;
        let correction = (self - (sum - 1.0)) / sum;
        (log(sum) + if correction.is_nan() { 0.0 } else { correction }).copysign(self)
    }

    in_double! {
        exp2: |x| exp(x * std::f64::consts::LN_2),
        atan: |x| atan(x),
        asin: |x| atan(x / ((1.0 - x) * (1.0 + x)).sqrt()),
        acos: |x| 2.0 * atan(((1.0 - x) / (1.0 + x)).sqrt()),
        sinh: |x| {
            let rise = expm1(x.abs());
            (0.5 * (rise + 1.0 / (1.0 + 1.0 / rise))).copysign(x)
        },
        cosh: |x| 0.5 * (exp(x) + 1.0 / exp(x)),
        asinh: |x| log1p(x.abs() + x.abs() / (1.0 / x.abs() + (1.0 + 1.0 / (x * x)).sqrt())).copysign(x),
        acosh: |x| log1p(x - 1.0 + (x - 1.0).sqrt() * (x + 1.0).sqrt()),
        atanh: |x| (0.5 * log1p(2.0 * x.abs() / (1.0 - x.abs()))).copysign(x),
    }

    #[inline(always)]
    fn pow(self, exponent: Self) -> Self {
        // With `&&` or an early way out, the compiler finds vectors not worth their cost.
        let (size, half) = (self.abs(), 0.5 * exponent);
        let is_whole = exponent.round_ties_even() == exponent;
        let is_odd = is_whole & (half.round_ties_even() != half);
        let is_one = (exponent == 0.0) | ((size == 1.0) & ((self > 0.0) | exponent.is_infinite()));
        let is_unreal = (self < 0.0) & (size < f32::INFINITY) & !is_whole;
        let [base, exponent] =
            [(size, 1.0), (exponent, 0.0)].map(|(x, or)| if is_one { or } else { x });
        let power = rough_pow(base, exponent).to_bits();
        let sign = if is_odd { self.to_bits() & 1 << 31 } else { 0 };
        f32::from_bits(power | sign | if is_unreal { f32::NAN.to_bits() } else { 0 })
    }

    const NEAR: Self = 2e5;

    #[inline(always)]
    fn near_sin_cos(self) -> [Self; 2] {
        const FRAC_PI_2_REST: [f32; 2] = [-4.371_139e-8, -1.715_124_5e-15];
        const SINE: [f32; 4] = [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0];
        const COSINE: [f32; 5] =
            [-1.0 / 3_628_800.0, 1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5];

        let shifted = self.mul_add(FRAC_2_PI, ROUND);
        let (quarters, back) = (shifted.to_bits(), ROUND - shifted);
        let r = back.mul_add(FRAC_PI_2_REST[0], back.mul_add(FRAC_PI_2, self));
        let r = back.mul_add(FRAC_PI_2_REST[1], r);
        let square = r * r;
        let sine = (square * r).mul_add(polynomial(square, SINE), r);
        let cosine = square.mul_add(polynomial(square, COSINE), 1.0);
        let [sine, cosine] = if quarters & 1 == 0 { [sine, cosine] } else { [cosine, -sine] };
        let turned = |x: f32| f32::from_bits(x.to_bits() ^ (quarters & 2) << 30);
        [if self == 0.0 { self } else { turned(sine) }, turned(cosine)]
    }

    #[inline(always)]
    fn near_tan(self) -> Self {
        let [sine, cosine] = double::sin_cos::<5>(self.into());
        (sine / cosine) as f32
    }
}

/// A power of a number that is not negative. Only the logarithm of the result needs an `f64`.
#[inline(always)]
fn rough_pow(base: f32, exponent: f32) -> f32 {
    /// log2((1 + s) / (1 - s)) / s in s^2.
    const LOG2: [f64; 6] = {
        let (mut terms, mut k) = ([0.0; 6], 0);
        while k < 6 {
            terms[k] = 2.0 * std::f64::consts::LOG2_E / (11 - 2 * k) as f64;
            k += 1;
        }
        terms
    };
    let (n, f) = split(base);
    let s = f64::from(f) / (2.0 + f64::from(f));
    let x = f64::from(exponent) * s.mul_add(polynomial(s * s, LOG2), n.into());
    let shifted = (x as f32).clamp(-160.0, 160.0) + ROUND;
    let fraction = ((x - f64::from(shifted - ROUND)) as f32).clamp(-1.0, 1.0);
    scale(polynomial(fraction, POWER).mul_add(fraction, 1.0), whole(shifted))
}

/// e^x / 2^n, and the whole number n that brings it nearest to 1.
#[inline(always)]
fn split_exp(x: f32) -> (f32, i32) {
    /// What `LN_2` lacks of ln(2).
    const LN_2_REST: f32 = -1.904_654_2e-9;
    /// (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
    const TAIL: [f32; 5] =
        [0.001_381_457_7, 0.008_368_736, 0.041_668_39, 0.166_665_21, 0.499_999_94];

    let shifted = x.mul_add(LOG2_E, ROUND);
    let n = shifted - ROUND;
    let r = n.mul_add(-LN_2_REST, n.mul_add(-LN_2, x));
    let e_r = polynomial(r, TAIL).mul_add(r * r, r) + 1.0;
    (e_r, whole(shifted))
}

/// The integer that a sum with [`ROUND`] holds.
#[inline(always)]
fn whole(shifted: f32) -> i32 {
    shifted.to_bits().wrapping_sub(ROUND.to_bits()) as i32
}

/// x 2^n. The power comes as two factors, as it may itself be subnormal or infinite.
#[inline(always)]
fn scale(x: f32, n: i32) -> f32 {
    x * power_of_two(n >> 1) * power_of_two(n.wrapping_sub(n >> 1))
}

/// The whole number n, and x / 2^n - 1 for a quotient that is between √½ and √2. Where the logarithm of x is
/// not finite, n is that logarithm.
#[inline(always)]
fn split(x: f32) -> (f32, f32) {
    let (normal, scale) = if x < f32::MIN_POSITIVE { (x * 8_388_608.0, 23) } else { (x, 0) };
    let n = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let f = f32::from_bits(normal.to_bits().wrapping_sub((n << 23) as u32)) - 1.0;
    let n = if x > 0.0 && x < f32::INFINITY {
        (n - scale) as f32
    } else if x == 0.0 {
        f32::NEG_INFINITY
    } else if x < 0.0 {
        f32::NAN
    } else {
        x
    };
    (n, f)
}

/// The n of [`split`], and ln(x / 2^n).
#[inline(always)]
fn split_log(x: f32) -> (f32, f32) {
    let (n, f) = split(x);
    // ln(1 + f) is 2 atanh(s), and 2s is f - sf.
    let s = f / (2.0 + f);
    let tail = s * s * polynomial(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0]);
    (n, s.mul_add(tail - f, f))
}

#[inline(always)]
fn power_of_two(n: i32) -> f32 {
    f32::from_bits((n.wrapping_add(127) << 23) as u32)
}
