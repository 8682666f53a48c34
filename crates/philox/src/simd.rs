//! Choosing the instruction set at run time.
//!
//! Kernels are plain loops that the compiler vectorises, built once for each instruction set.
//! Rust never fuses or reorders floating-point operations, so all of them give the same bits.

/// Runs `kernel` compiled for the best instruction set of this processor. aten's kernels use it too.
///
/// Only what is inlined gets that treatment: mark the closure, and whatever it calls in its loops,
/// `#[inline(always)]`. Let it own its parameters (`move`), since the compiler reloads a borrowed
/// one after every store. Call this inside a parallel loop, not around it.
#[inline(always)]
#[cfg_attr(all(feature = "std", target_arch = "x86_64"), expect(unsafe_code))]
pub fn vectorize<R>(kernel: impl FnOnce() -> R) -> R {
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    match *x86::LEVEL {
        // SAFETY: `LEVEL` is a level whose features were all detected.
        x86::Level::Avx512 => return unsafe { x86::avx512(kernel) },
        // SAFETY: as above.
        x86::Level::Avx2 => return unsafe { x86::avx2(kernel) },
        x86::Level::Portable => {}
    }
    kernel()
}

/// The width of the vectors that [`vectorize`] uses: 64 with AVX-512, 32 with AVX2 and FMA, or else 16.
pub fn vector_bytes() -> usize {
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    match *x86::LEVEL {
        x86::Level::Avx512 => return 64,
        x86::Level::Avx2 => return 32,
        x86::Level::Portable => {}
    }
    16
}

/// Proof that [`vectorize`] uses AVX-512, for the rare loop that needs an intrinsic.
#[cfg(all(feature = "std", target_arch = "x86_64"))]
#[inline(always)]
pub(crate) fn avx512() -> Option<pulp::x86::V4> {
    matches!(*x86::LEVEL, x86::Level::Avx512).then(pulp::x86::V4::try_new)?
}

#[cfg(all(feature = "std", target_arch = "x86_64"))]
mod x86 {
    use std::sync::LazyLock;

    #[derive(Clone, Copy)]
    pub(super) enum Level {
        Portable,
        Avx2,
        Avx512,
    }

    /// The best level, unless `ATEN_CPU_CAPABILITY` lowers it to `default` or `avx2`.
    pub(super) static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        macro_rules! has {
            ($($feature:tt),+) => { $(is_x86_feature_detected!($feature))&&+ };
        }
        let limit = std::env::var("ATEN_CPU_CAPABILITY").unwrap_or_default();
        let has_avx512 = has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
        if limit == "default" || !has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt") {
            Level::Portable
        } else if limit == "avx2" || !has_avx512 {
            Level::Avx2
        } else {
            Level::Avx512
        }
    });

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    pub(super) fn avx2<R>(kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
    pub(super) fn avx512<R>(kernel: impl FnOnce() -> R) -> R {
        kernel()
    }
}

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
