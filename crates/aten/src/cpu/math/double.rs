//! The `f64` functions. The rare ones call the scalar library.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, SQRT_2};

use super::{Real, exp, log, polynomial};

/// Adding this leaves the nearest integer in the low bits of the sum.
const ROUND: f64 = 1.5 * (1_u64 << 52) as f64;
/// What the constants lack of ln(2) and of π / 2.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
const FRAC_PI_2_REST: [f64; 2] = [6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// `sign^k / (first + k * step)!` for each `k`, with the last first.
const fn series<const N: usize>(first: usize, step: usize, sign: f64) -> [f64; N] {
    let (mut terms, mut n, mut factorial, mut own_sign) = ([0.0; N], 1, 1.0, 1.0);
    while n <= first + (N - 1) * step {
        factorial *= n as f64;
        if n >= first && (n - first).is_multiple_of(step) {
            terms[N - 1 - (n - first) / step] = own_sign / factorial;
            own_sign *= sign;
        }
        n += 1;
    }
    terms
}

macro_rules! scalar {
    ($($name:ident: $function:expr,)+) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            $function(self)
        }
    )+};
}

impl Real for f64 {
    #[inline(always)]
    fn exp(self) -> Self {
        // Below the range the result is 0. Computing that as an underflow would be slow.
        let vanishes = self < -746.0;
        let (rise, [low, high]) = split_exp(if vanishes { 0.0 } else { self });
        if vanishes { 0.0 } else { (rise + 1.0) * low * high }
    }

    #[inline(always)]
    fn expm1(self) -> Self {
        let (rise, [low, high]) = split_exp(if self < -40.0 { -40.0 } else { self });
        let near = rise.mul_add(low * high, low * high - 1.0).copysign(self);
        if self < 40.0 { near } else { (rise + 1.0) * low * high }
    }

    #[inline(always)]
    fn tanh(self) -> Self {
        #[rustfmt::skip]
        const NEAR: [f64; 12] = [
            6.485163482793113e-6, -3.12011014257974e-5, 9.257116129556769e-5, -0.0002375906496055562,
            0.0005896606577757043, -0.0014557754120478055, 0.0035921217511549622, -0.008863235103240878,
            0.021869488519008305, -0.05396825396789699, 0.13333333333333042, -0.3333333333333333,
        ];

        super::tanh_from(self, NEAR)
    }

    #[inline(always)]
    fn erf(self) -> Self {
        /// erf(x) / x - 1 in x^2, for |x| <= 1.
        #[rustfmt::skip]
        const NEAR: [f64; 13] = [
            5.957176147748911e-11, -1.1372848856791674e-9, 1.4659775274047436e-8, -1.6350312701054695e-7,
            1.6461000484121368e-6, -1.4925595266831182e-5, 0.0001205533111164271, -0.000854832698083379,
            0.0052239776248180145, -0.026866170645076792, 0.11283791670954879, -0.3761263890318375,
            0.1283791670955126,
        ];
        /// erfc(x) e^(x^2) in (x - 2) / (x + 2), for x from 1 to 6, past which erf rounds to 1.
        #[rustfmt::skip]
        const FAR: [f64; 16] = [
            -2.22812957637235e-7, 4.146302183268488e-6, 1.859427387429402e-6, -1.4166339069117108e-5,
            -2.7640727821912852e-5, 2.7560352756678313e-5, 0.00017436477257256738, 4.355265359817883e-5,
            -0.0009819771114740715, -0.0008471431229415333, 0.006997461739200575, 0.0037328924016564484,
            -0.07897858101571269, 0.24165819424248763, -0.4271858474139585, 0.2553956763105057,
        ];

        let x = if self.abs() > 6.0 { 6.0 } else { self.abs() };
        let near = polynomial(x * x, NEAR).mul_add(x, x);
        let far = polynomial((x - 2.0) / (x + 2.0), FAR).mul_add(-exp(-x * x), 1.0);
        (if x < 1.0 { near } else { far }).copysign(self)
    }

    #[inline(always)]
    fn normal_share(self) -> Self {
        0.5 * (1.0 + super::erf(self * FRAC_1_SQRT_2))
    }

    #[inline(always)]
    fn log(self) -> Self {
        let (exponent, rest) = split_log(self);
        exponent.mul_add(LN_2, exponent.mul_add(LN_2_REST, rest))
    }

    #[inline(always)]
    fn log2(self) -> Self {
        let (exponent, rest) = split_log(self);
        rest.mul_add(LOG2_E, exponent)
    }

    #[inline(always)]
    fn log1p(self) -> Self {
        // The first-order effect of rounding the sum. It is NaN where the logarithm is infinite.
        let sum = 1.0 + self;
        let correction = (self - (sum - 1.0)) / sum;
        (log(sum) + if correction.is_nan() { 0.0 } else { correction }).copysign(self)
    }

    #[inline(always)]
    fn atan(self) -> Self {
        /// (atan(t) / t - 1) / t^2 in t^2, for |t| <= √2 - 1.
        #[rustfmt::skip]
        const TAIL: [f64; 11] = [
            -0.019162068915902577, 0.03921955253255129, -0.05085030492810941, 0.058580687568615106,
            -0.06664502215671447, 0.07692182535116648, -0.09090904549884611, 0.11111111014561013,
            -0.14285714284657894, 0.1999999999999548, -0.3333333333333333,
        ];

        // The tangent of what is left after some eighths of a turn.
        let x = self.abs();
        let (eighths, above, below) = if x > SQRT_2 + 1.0 {
            (2.0, -1.0, x)
        } else if x > SQRT_2 - 1.0 {
            (1.0, x - 1.0, x + 1.0)
        } else {
            (0.0_f64, x, 1.0)
        };
        let t = above / below;
        let rest =
            (polynomial(t * t, TAIL) * (t * t)).mul_add(t, eighths * (0.5 * FRAC_PI_2_REST[0]));
        eighths.mul_add(FRAC_PI_4, t + rest).copysign(self)
    }

    // The standard library's inverse hyperbolic functions lose accuracy at the ends of their domains.
    scalar! {
        exp2: f64::exp2, log10: f64::log10, asin: f64::asin, acos: f64::acos, sinh: f64::sinh,
        cosh: f64::cosh, asinh: libm::asinh, atanh: libm::atanh,
        acosh: |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
    }

    #[inline(always)]
    fn pow(self, exponent: Self) -> Self {
        self.powf(exponent)
    }

    const NEAR: Self = 1e9;

    #[inline(always)]
    fn near_tan(self) -> Self {
        let [sine, cosine] = self.near_sin_cos();
        sine / cosine
    }

    #[inline(always)]
    fn near_sin_cos(self) -> [f64; 2] {
        sin_cos::<8>(self)
    }
}

/// e^x / 2^n - 1 for the whole number n that brings it nearest to 0, and 2^n as two factors, since it may
/// itself be subnormal or infinite.
#[inline(always)]
fn split_exp(x: f64) -> (f64, [f64; 2]) {
    let x = if x > 710.0 { 710.0 } else { x };
    let shifted = x.mul_add(LOG2_E, ROUND);
    let n = shifted - ROUND;
    let r = n.mul_add(-LN_2_REST, n.mul_add(-LN_2, x));
    let rise = polynomial(r, const { series::<12>(2, 1, 1.0) }).mul_add(r * r, r);
    let biased = shifted.to_bits().wrapping_sub(ROUND.to_bits()).wrapping_add(2 * 1023);
    (
        rise,
        [f64::from_bits(biased >> 1 << 52), f64::from_bits(biased.wrapping_sub(biased >> 1) << 52)],
    )
}

/// The whole number n, and ln(x / 2^n) for a quotient that is between √½ and √2.
#[inline(always)]
fn split_log(x: f64) -> (f64, f64) {
    const N: usize = 10;
    let tail = const {
        let (mut terms, mut k) = ([0.0; N], 0);
        while k < N {
            terms[k] = 2.0 / (2 * (N - k) + 1) as f64;
            k += 1;
        }
        terms
    };
    let (normal, scale) =
        if x < f64::MIN_POSITIVE { (x * (1_u64 << 52) as f64, 52.0) } else { (x, 0.0) };
    let biased = normal.to_bits().wrapping_add(1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let f = f64::from_bits(normal.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52)) - 1.0;
    // ln(1 + f) is 2 atanh(s), and 2s is f - sf.
    let s = f / (2.0 + f);
    let rest = if x > 0.0 && x < f64::INFINITY {
        s.mul_add((s * s).mul_add(polynomial(s * s, tail), -f), f)
    } else if x == 0.0 {
        f64::NEG_INFINITY
    } else if x < 0.0 {
        f64::NAN
    } else {
        x
    };
    (f64::from_bits(ROUND.to_bits() | biased) - (ROUND + 1023.0) - scale, rest)
}

/// The sine and the cosine from `N` terms after the first, if `x` is within [`NEAR`](Real::NEAR) of 0.
#[inline(always)]
pub(super) fn sin_cos<const N: usize>(x: f64) -> [f64; 2] {
    let shifted = x.mul_add(FRAC_2_PI, ROUND);
    let (quarters, back) = (shifted.to_bits(), ROUND - shifted);
    let r = back.mul_add(FRAC_PI_2_REST[0], back.mul_add(FRAC_PI_2, x));
    let r = back.mul_add(FRAC_PI_2_REST[1], r);
    let square = r * r;
    let sine = (-square * r).mul_add(polynomial(square, const { series::<N>(3, 2, -1.0) }), r);
    let cosine = (-square).mul_add(polynomial(square, const { series::<N>(2, 2, -1.0) }), 1.0);
    let [sine, cosine] = if quarters & 1 == 0 { [sine, cosine] } else { [cosine, -sine] };
    let sign = if quarters & 2 == 0 { 1.0 } else { -1.0 };
    [if x == 0.0 { x } else { sign * sine }, sign * cosine]
}
