//! The micro-kernel, which keeps a tile of a product in registers. It is written with vectors, since
//! a compiler that is left to find them will not reliably keep so many out of memory.

use std::array;

use bytemuck::Pod;

use crate::Element;
use crate::cpu::vectorize;

/// The most rows and columns in a tile.
pub(super) const ROWS: usize = 6;
pub(super) const MOST_COLUMNS: usize = 64;

/// What the CPU convolves in.
pub(super) trait Number: Element + Pod {
    fn plus(self, other: Self) -> Self;

    /// `self * factor + addend`, rounded once.
    fn times_plus(self, factor: Self, addend: Self) -> Self;

    fn kernel() -> Kernel<Self> {
        Kernel::PORTABLE
    }

    #[inline(always)]
    fn transpose(rows: [[Self; 4]; 4]) -> [[Self; 4]; 4] {
        array::from_fn(|column| rows.map(|row| row[column]))
    }
}

macro_rules! arithmetic {
    (|$a:ident, $b:ident, $c:ident| $plus:expr, $times_plus:expr) => {
        #[inline(always)]
        fn plus(self, $b: Self) -> Self {
            let $a = self;
            $plus
        }

        #[inline(always)]
        fn times_plus(self, $b: Self, $c: Self) -> Self {
            let $a = self;
            $times_plus
        }
    };
}

impl Number for i64 {
    arithmetic!(|a, b, c| a.wrapping_add(b), a.wrapping_mul(b).wrapping_add(c));
}

impl Number for f64 {
    arithmetic!(|a, b, c| a + b, a.mul_add(b, c));
}

impl Number for f32 {
    arithmetic!(|a, b, c| a + b, a.mul_add(b, c));

    #[cfg(target_arch = "x86_64")]
    fn kernel() -> Kernel<Self> {
        x86::best()
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn transpose(rows: [[Self; 4]; 4]) -> [[Self; 4]; 4] {
        let [mut a, mut b, mut c, mut d]: [std::arch::x86_64::__m128; 4] = bytemuck::cast(rows);
        // SAFETY: every x86-64 processor has SSE.
        unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
        bytemuck::cast([a, b, c, d])
    }
}

/// Starts to bring `len` elements into the cache. It is no access, so they need not exist.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(super) fn prefetch<T>(first: *const T, len: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..(len * size_of::<T>()).div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(first.cast::<i8>().wrapping_add(64 * line)) };
    }
}

/// `c = a @ b`, for `rows` rows of `vectors` vectors.
pub(super) struct Tile<T> {
    /// Rows of `depth` terms, and the distance between them.
    pub(super) a: (*const T, usize),
    /// `depth` lines of the kernel's `columns`.
    pub(super) b: *const T,
    pub(super) c: (*mut T, usize),
    pub(super) rows: usize,
    pub(super) vectors: usize,
    pub(super) depth: usize,
    /// Whether the product is added to `c`.
    pub(super) adds: bool,
}

/// The micro-kernel for this processor.
#[derive(Clone, Copy)]
pub(super) struct Kernel<T> {
    pub(super) lanes: usize,
    /// The most in a tile: a power of two, and at least 8.
    pub(super) columns: usize,
    /// It needs a tile that has elements, fits the kernel, and points to what it describes.
    pub(super) multiply: unsafe fn(&Tile<T>),
}

impl<T: Number> Kernel<T> {
    const PORTABLE: Self = Self { lanes: 8, columns: 8, multiply: portable };
}

unsafe fn portable<T: Number>(tile: &Tile<T>) {
    vectorize(
        #[inline(always)]
        // SAFETY: the caller vouches for the tile, and arrays need no instruction set.
        || unsafe { multiply::<T, [T; 8], ROWS, 1, 1>(tile) },
    );
}

/// Numbers side by side. Its functions need its instruction set.
trait Vector<T>: Copy {
    unsafe fn splat(value: T) -> Self;
    unsafe fn plus(self, other: Self) -> Self;
    unsafe fn times_plus(self, factor: Self, addend: Self) -> Self;
}

impl<T: Number> Vector<T> for [T; 8] {
    #[inline(always)]
    unsafe fn splat(value: T) -> Self {
        [value; 8]
    }

    #[inline(always)]
    unsafe fn plus(mut self, other: Self) -> Self {
        for lane in 0..8 {
            self[lane] = self[lane].plus(other[lane]);
        }
        self
    }

    #[inline(always)]
    unsafe fn times_plus(mut self, factor: Self, addend: Self) -> Self {
        for lane in 0..8 {
            self[lane] = self[lane].times_plus(factor[lane], addend[lane]);
        }
        self
    }
}

/// A tile of up to `R` rows of `N` vectors, from a panel that is `WIDTH` vectors wide.
#[inline(always)]
unsafe fn multiply<T: Number, V: Vector<T>, const R: usize, const N: usize, const WIDTH: usize>(
    tile: &Tile<T>,
) {
    let Tile { a: (a, a_step), b, c: (c, c_step), rows, depth, adds, .. } = *tile;
    let mut lines = [a; R];
    for (row, line) in lines.iter_mut().enumerate() {
        *line = a.wrapping_add(row.min(rows - 1) * a_step);
        prefetch(c.wrapping_add(row * c_step).cast::<V>(), N);
    }
    // SAFETY: the caller vouches for the tile and for the instruction set.
    unsafe {
        let mut sums = [[V::splat(T::default()); N]; R];
        for term in 0..depth {
            let factors = b.cast::<V>().add(term * WIDTH).cast::<[V; N]>().read_unaligned();
            for (sums, line) in sums.iter_mut().zip(&lines) {
                let x = V::splat(*line.add(term));
                for at in 0..N {
                    sums[at] = x.times_plus(factors[at], sums[at]);
                }
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            if row < rows {
                for (at, &sum) in sums.iter().enumerate() {
                    let out = c.add(row * c_step).cast::<V>().add(at);
                    out.write_unaligned(if adds { out.read_unaligned().plus(sum) } else { sum });
                }
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Kernel, ROWS, Tile, Vector, multiply};

    pub(super) fn best() -> Kernel<f32> {
        match philox::vector_bytes() {
            64 => Kernel { lanes: 16, columns: 64, multiply: avx512 },
            32 => Kernel { lanes: 8, columns: 16, multiply: avx2 },
            _ => Kernel::PORTABLE,
        }
    }

    macro_rules! kernel {
        ($name:ident $features:literal $type:ty: $splat:ident $add:ident $fma:ident,
         $width:literal, $($fewer:literal)+) => {
            #[target_feature(enable = $features)]
            unsafe fn $name(tile: &Tile<f32>) {
                // SAFETY: the caller vouches for the tile and for the instruction set.
                unsafe {
                    match (tile.vectors, tile.rows) {
                        $(($fewer, _) => multiply::<f32, $type, ROWS, $fewer, $width>(tile),)+
                        (_, ..=2) => multiply::<f32, $type, 2, $width, $width>(tile),
                        (_, 3..=4) => multiply::<f32, $type, 4, $width, $width>(tile),
                        _ => multiply::<f32, $type, ROWS, $width, $width>(tile),
                    }
                }
            }

            impl Vector<f32> for $type {
                #[inline(always)]
                unsafe fn splat(value: f32) -> Self {
                    // SAFETY: the caller vouches for the instruction set.
                    unsafe { $splat(value) }
                }

                #[inline(always)]
                unsafe fn plus(self, other: Self) -> Self {
                    // SAFETY: as above.
                    unsafe { $add(self, other) }
                }

                #[inline(always)]
                unsafe fn times_plus(self, factor: Self, addend: Self) -> Self {
                    // SAFETY: as above.
                    unsafe { $fma(self, factor, addend) }
                }
            }
        };
    }

    kernel!(avx2 "avx2,fma" __m256: _mm256_set1_ps _mm256_add_ps _mm256_fmadd_ps, 2, 1);
    kernel!(avx512 "avx512f" __m512: _mm512_set1_ps _mm512_add_ps _mm512_fmadd_ps, 4, 1 2 3);
}
