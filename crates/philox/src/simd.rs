//! Choosing the instruction set at run time.
//!
//! Kernels are plain loops that the compiler vectorises, built once for each instruction set.
//! Rust never fuses or reorders floating-point operations, so all of them give the same bits.

/// Runs `kernel` compiled for this processor. It and its callees must be `#[inline(always)]`,
/// and it must own its parameters (`move`): the compiler reloads a borrowed one after every store.
#[inline(always)]
pub(crate) fn vectorize<R>(kernel: impl FnOnce() -> R) -> R {
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    match *ARCH {
        pulp::Arch::V4(simd) => return simd.vectorize(kernel),
        pulp::Arch::V3(simd) => return simd.vectorize(kernel),
        _ => {}
    }
    kernel()
}

/// Proof that [`vectorize`] uses AVX-512, for the rare loop that needs an intrinsic.
#[cfg(all(feature = "std", target_arch = "x86_64"))]
#[inline(always)]
pub(crate) fn avx512() -> Option<pulp::x86::V4> {
    if let pulp::Arch::V4(simd) = *ARCH { Some(simd) } else { None }
}

/// The best instruction set, unless `ATEN_CPU_CAPABILITY` lowers it to `default` or `avx2`.
#[cfg(all(feature = "std", target_arch = "x86_64"))]
static ARCH: std::sync::LazyLock<pulp::Arch> =
    std::sync::LazyLock::new(|| match std::env::var("ATEN_CPU_CAPABILITY").as_deref() {
        Ok("default") => pulp::Arch::Scalar,
        Ok("avx2") => pulp::x86::V3::try_new().map_or(pulp::Arch::Scalar, pulp::Arch::V3),
        _ => pulp::Arch::new(),
    });

/// Horner's rule with fused steps. The highest coefficient comes first.
#[cfg(feature = "std")]
#[inline(always)]
pub(crate) fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}
