//! The kernels that keep a tile in registers: products and transpositions. They are written with vectors,
//! since a compiler that is left to find them will not reliably keep so many out of memory.
//!
//! `tiles.rs` has each kernel once, for any [`Vector`](tiles::Vector). [`Kernels`] holds them as they were
//! compiled for this processor and one stored type, so the code that cuts up the work depends on neither.
//!
//! Note [Pairs]
//!
//! Some processors multiply two pairs of bfloat16 and add both products to a float32, as fast as they do
//! one float32 product. A pair has the size of a float32, and is zero when that is. So a product whose
//! terms have been paired up is a float32 product with half as many terms and another kernel, and all that
//! moves its factors about stays the same. As in PyTorch, those processors take subnormal numbers for zero.

mod tiles;
#[cfg(target_arch = "x86_64")]
mod x86;

use bytemuck::Pod;
use half::{bf16, f16};

use crate::{Element, ScalarType};

/// The most rows and columns in a [`Tile`] that is multiplied.
pub(crate) const ROWS: usize = 6;
pub(crate) const MOST_COLUMNS: usize = 64;

/// What the CPU multiplies in.
pub(crate) trait Number: Stored<Sum = Self> {
    fn plus(self, other: Self) -> Self;

    fn times(self, other: Self) -> Self;

    /// `self * factor + addend`, rounded once.
    fn times_plus(self, factor: Self, addend: Self) -> Self;

    /// The kernels for pairs of bfloat16, if this type holds them here. See Note [Pairs].
    fn pair_kernels() -> Option<&'static Kernels<Self>> {
        None
    }

    fn kernels_for(pairs: bool) -> &'static Kernels<Self> {
        if pairs {
            Self::pair_kernels().expect("only such a type is paired")
        } else {
            Self::kernels()
        }
    }
}

macro_rules! numbers {
    ($($type:ty: |$a:ident, $b:ident, $c:ident| $plus:expr, $times:expr, $times_plus:expr $(, $pairs:ident)?;)+) => {$(
        impl Number for $type {
            #[inline(always)]
            fn plus(self, $b: Self) -> Self {
                let $a = self;
                $plus
            }

            #[inline(always)]
            fn times(self, $b: Self) -> Self {
                let $a = self;
                $times
            }

            $(#[cfg(target_arch = "x86_64")]
            fn pair_kernels() -> Option<&'static Kernels<Self>> {
                let has_them = philox::vector_bytes() == 64 && is_x86_feature_detected!("avx512bf16");
                has_them.then_some(&x86::$pairs)
            })?

            #[inline(always)]
            fn times_plus(self, $b: Self, $c: Self) -> Self {
                let $a = self;
                $times_plus
            }
        }
    )+};
}

numbers! {
    i64: |a, b, c| a.wrapping_add(b), a.wrapping_mul(b), a.wrapping_mul(b).wrapping_add(c);
    f32: |a, b, c| a + b, a * b, a.mul_add(b, c), AVX512_PAIRS;
    f64: |a, b, c| a + b, a * b, a.mul_add(b, c);
}

/// What the factors of a product can be in memory.
pub(crate) trait Stored: Element + Pod {
    type Sum: Number;

    fn kernels() -> &'static Kernels<Self::Sum>;
}

macro_rules! stored {
    ($($type:ty => $sum:ty $(, $avx2:ident $avx512:ident)?;)+) => {$(
        impl Stored for $type {
            type Sum = $sum;

            #[inline]
            fn kernels() -> &'static Kernels<$sum> {
                $(#[cfg(target_arch = "x86_64")]
                match philox::vector_bytes() {
                    64 => return &x86::$avx512,
                    32 => return &x86::$avx2,
                    _ => {}
                })?
                &const { tiles::kernels!([$sum; 4], $type) }
            }
        }
    )+};
}

stored! {
    i64 => i64;
    f64 => f64, AVX2_F64 AVX512_F64;
    f32 => f32, AVX2_F32 AVX512_F32;
    bf16 => f32, AVX2_BF16 AVX512_BF16;
    f16 => f32, AVX2_F16 AVX512_F16;
}

/// Whether this processor has kernels for pairs of `dtype`. See Note [Pairs].
pub(crate) fn multiplies_pairs(dtype: ScalarType) -> bool {
    dtype == ScalarType::BFloat16 && f32::pair_kernels().is_some()
}

/// `c = a @ b`. It has elements, and each matrix is its first element and the distance between its lines.
#[derive(Clone, Copy)]
pub(crate) struct Tile<T> {
    pub(crate) a: (*const T, usize),
    /// Of the kernel's stored type.
    pub(crate) b: (*const u8, usize),
    pub(crate) c: (*mut T, usize),
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) depth: usize,
    /// Whether the product is added to `c`.
    pub(crate) adds: bool,
}

/// The kernels that read one stored type, and compute in `T`.
pub(crate) struct Kernels<T> {
    /// The size of a stored element.
    pub(crate) size: usize,
    pub(crate) lanes: usize,
    /// The most columns that `multiply` takes: a power of two.
    pub(crate) columns: usize,
    /// The lines of `b` are its rows. The terms of each sum are added in order.
    pub(crate) multiply: unsafe fn(&Tile<T>),
    /// The lines of `b` are its columns, and the tile can have any size.
    pub(crate) dots: unsafe fn(&Tile<T>),
    pub(crate) copy: Mover<T>,
    /// The lines of the source become the columns.
    pub(crate) turn: Mover<T>,
}

type Lines<P> = (P, usize);

/// Fills some rows and columns from stored elements.
pub(crate) struct Mover<T>(unsafe fn(Lines<*mut T>, Lines<*const u8>, [usize; 2]));

impl<T> Mover<T> {
    /// # Safety
    ///
    /// Each side is a first element and the distance between lines, which exist and do not overlap.
    #[inline]
    pub(crate) unsafe fn run(&self, to: Lines<*mut T>, from: Lines<*const u8>, sizes: [usize; 2]) {
        // SAFETY: the caller's, and only kernels that suit the processor are given out.
        unsafe { self.0(to, from, sizes) }
    }
}

/// Rounds packed elements.
///
/// # Safety
///
/// Both have `len` elements.
pub(super) unsafe fn narrow_to_half(to: *mut f16, from: *const f32, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if philox::vector_bytes() >= 32 {
        // SAFETY: the caller's, and the processor has F16C.
        return unsafe { x86::narrow_to_half(to, from, len) };
    }
    // SAFETY: the caller's.
    (0..len).for_each(|i| unsafe { to.add(i).write(f16::from_f32(*from.add(i))) });
}

/// Sets each of `out` to a function of the inputs' elements, which it converts in registers if the processor can.
/// An input that is not `used` counts as zeros.
///
/// # Safety
///
/// The output and the inputs that are used have `len` packed elements, and it overlaps none of them.
#[inline(always)]
pub(crate) unsafe fn map_halves<const N: usize>(
    out: *mut f16,
    inputs: [*const f16; N],
    used: impl Fn(usize) -> bool,
    len: usize,
    function: impl Fn([f32; N]) -> f32,
) {
    #[cfg(target_arch = "x86_64")]
    if philox::vector_bytes() >= 32 {
        // SAFETY: the caller's, and the processor has F16C.
        return unsafe { x86::map_halves(out, inputs, used, len, function) };
    }
    for at in 0..len {
        // SAFETY: the caller's.
        unsafe {
            let wide = std::array::from_fn(|place| {
                if used(place) { (*inputs[place].add(at)).cast() } else { 0.0 }
            });
            out.add(at).write(function(wide).cast());
        }
    }
}

/// Starts to bring `len` elements into the cache. It is no access, so they need not exist.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch<T>(first: *const T, len: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..(len * size_of::<T>()).div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(first.cast::<i8>().wrapping_add(64 * line)) };
    }
}
