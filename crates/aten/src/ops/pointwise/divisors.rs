//! Common divisors and multiples of integers.

use super::methods::methods;
use crate::iter::{Function, Signature, integers};
use crate::tensor::Elementwise;

static GCD: Elementwise = Function::new("gcd", Signature::Arithmetic)
    .on_cpu(integers!(|a: T, b: T| divisor(magnitude(a), magnitude(b)) as T))
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu("(M a, M b) { return divisor(magnitude(a), magnitude(b)); }")
    .with_no_gradient();

static LCM: Elementwise = Function::new("lcm", Signature::Arithmetic)
    .on_cpu(integers!(|a: T, b: T| {
        let (a, b) = (magnitude(a), magnitude(b));
        magnitude((a / divisor(a, b).max(1)).wrapping_mul(b) as T) as T
    }))
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu(
        "(M a, M b) {
            if (a == 0) return 0;
            return magnitude(M(magnitude(a) / divisor(magnitude(a), magnitude(b)) * magnitude(b)));
        }",
    )
    .with_no_gradient();

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[&GCD, &LCM];

const GPU_HELPERS: &str = "
    FUNCTION Wrapping<M> magnitude(M x) { return x + 0 < 0 ? -Wrapping<M>(x) : Wrapping<M>(x); }
    FUNCTION M divisor(M a, M b) {
        while (b != 0) {
            const M rest = a % b;
            a = b, b = rest;
        }
        return a;
    }
";

fn magnitude(x: impl Into<i64>) -> u64 {
    x.into().unsigned_abs()
}

fn divisor(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

methods! {
    /// The greatest common divisor of each two integers. That of two zeros is zero.
    gcd(other) [gcd_] [gcd_out] => GCD.call;
    /// The least common multiple of each two integers, which is zero if either is.
    lcm(other) [lcm_] [lcm_out] => LCM.call;
}
