//! The vectors of AVX2 and AVX-512.

use std::arch::x86_64::*;

use half::{bf16, f16};

use super::Kernels;
use super::tiles::{Load, Vector, kernels};

macro_rules! statics {
    ($features:literal: $($name:ident = $vector:ty, $stored:ty;)+) => {$(
        pub(super) static $name: Kernels<<$vector as Vector>::Lane> = kernels!($vector, $stored, $features);
    )+};
}

statics! { "avx2,fma,f16c":
    AVX2_F64 = __m256d, f64; AVX2_F32 = __m256, f32; AVX2_BF16 = __m256, bf16; AVX2_F16 = __m256, f16;
}
statics! { "avx512f,avx512bw,avx512vl,bmi2":
    AVX512_F64 = __m512d, f64; AVX512_F32 = __m512, f32; AVX512_BF16 = __m512, bf16; AVX512_F16 = __m512, f16;
}
statics! { "avx512f,avx512bw,avx512vl,bmi2,avx512bf16": AVX512_PAIRS = Pairs, f32; }

/// Defines methods that consist of intrinsics.
macro_rules! intrinsics {
    ($($name:ident($($parameters:tt)*) $(-> $result:ty)? $body:block)+) => {$(
        #[inline(always)]
        unsafe fn $name($($parameters)*) $(-> $result)? {
            // SAFETY: the caller vouches for the instruction set, and for `count` elements.
            unsafe { $body }
        }
    )+};
}

macro_rules! vector {
    ($type:ty, $lane:ty, $roomy:literal: $splat:ident $add:ident $fma:ident; $($others:tt)+) => {
        impl Vector for $type {
            type Lane = $lane;
            const IS_ROOMY: bool = $roomy;

            intrinsics! {
                splat(value: $lane) -> Self { $splat(value) }
                plus(self, other: Self) -> Self { $add(self, other) }
                times_plus(self, factor: Self, addend: Self) -> Self { $fma(self, factor, addend) }
                $($others)+
            }
        }
    };
}

macro_rules! loads {
    ($($type:ty, $stored:ty: |$from:ident, $count:ident| $body:expr;)+) => {$(
        impl Load<$stored> for $type {
            intrinsics! { load($from: *const $stored, $count: usize) -> Self { $body } }
        }
    )+};
}

/// AVX-512's mask of the first lanes.
#[inline(always)]
fn first(count: usize) -> u16 {
    ((1_u32 << count) - 1) as u16
}

/// AVX2's mask of the first words.
#[inline(always)]
unsafe fn words(count: usize) -> __m256i {
    // SAFETY: the caller vouches for the instruction set.
    unsafe {
        _mm256_cmpgt_epi32(
            _mm256_set1_epi32(count as i32),
            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
        )
    }
}

/// Up to eight elements of 16 bits.
#[inline(always)]
unsafe fn halves(from: *const u16, count: usize) -> __m128i {
    #[cold]
    unsafe fn some(from: *const u16, count: usize) -> __m128i {
        let mut all = [0; 8];
        // SAFETY: the caller vouches for the elements.
        unsafe { all.as_mut_ptr().copy_from_nonoverlapping(from, count) };
        bytemuck::cast(all)
    }
    // SAFETY: the caller vouches for the elements.
    unsafe { if count == 8 { _mm_loadu_si128(from.cast()) } else { some(from, count) } }
}

vector! { __m512, f32, true: _mm512_set1_ps _mm512_add_ps _mm512_fmadd_ps;
    zip(self, other: Self) -> [Self; 2] {
        let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
        [_mm512_permutex2var_ps(self, low, other), _mm512_permutex2var_ps(self, high, other)]
    }
    store(self, to: *mut f32, count: usize) { _mm512_mask_storeu_ps(to, first(count), self) }
}

vector! { __m512d, f64, true: _mm512_set1_pd _mm512_add_pd _mm512_fmadd_pd;
    zip(self, other: Self) -> [Self; 2] {
        let low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
        let high = _mm512_add_epi64(low, _mm512_set1_epi64(4));
        [_mm512_permutex2var_pd(self, low, other), _mm512_permutex2var_pd(self, high, other)]
    }
    store(self, to: *mut f64, count: usize) { _mm512_mask_storeu_pd(to, first(count) as u8, self) }
}

vector! { __m256, f32, false: _mm256_set1_ps _mm256_add_ps _mm256_fmadd_ps;
    zip(self, other: Self) -> [Self; 2] {
        let (low, high) = (_mm256_unpacklo_ps(self, other), _mm256_unpackhi_ps(self, other));
        [_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high)]
    }
    store(self, to: *mut f32, count: usize) {
        if count == 8 { _mm256_storeu_ps(to, self) } else { _mm256_maskstore_ps(to, words(count), self) }
    }
}

vector! { __m256d, f64, false: _mm256_set1_pd _mm256_add_pd _mm256_fmadd_pd;
    zip(self, other: Self) -> [Self; 2] {
        let (low, high) = (_mm256_unpacklo_pd(self, other), _mm256_unpackhi_pd(self, other));
        [_mm256_permute2f128_pd::<0x20>(low, high), _mm256_permute2f128_pd::<0x31>(low, high)]
    }
    store(self, to: *mut f64, count: usize) {
        if count == 4 { _mm256_storeu_pd(to, self) } else { _mm256_maskstore_pd(to, words(2 * count), self) }
    }
}

/// Its factors are pairs of bfloat16. See Note [Pairs].
#[derive(Clone, Copy)]
pub(super) struct Pairs(__m512);

impl Vector for Pairs {
    type Lane = f32;
    const IS_ROOMY: bool = true;

    intrinsics! {
        splat(value: f32) -> Self { Self(Vector::splat(value)) }
        plus(self, other: Self) -> Self { Self(self.0.plus(other.0)) }
        times_plus(self, factor: Self, addend: Self) -> Self {
            let pairs = std::mem::transmute::<__m512, __m512bh>;
            Self(_mm512_dpbf16_ps(addend.0, pairs(self.0), pairs(factor.0)))
        }
        zip(self, other: Self) -> [Self; 2] {
            let [low, high] = self.0.zip(other.0);
            [Self(low), Self(high)]
        }
        store(self, to: *mut f32, count: usize) { self.0.store(to, count) }
    }
}

loads! {
    Pairs, f32: |from, count| Self(Load::load(from, count));
    __m512, f32: |from, count| _mm512_maskz_loadu_ps(first(count), from);
    __m512d, f64: |from, count| _mm512_maskz_loadu_pd(first(count) as u8, from);
    __m512, f16: |from, count| _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(first(count), from.cast()));
    __m512, bf16: |from, count| {
        let wide = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(first(count), from.cast()));
        _mm512_castsi512_ps(_mm512_slli_epi32::<16>(wide))
    };
    __m256, f32: |from, count| {
        if count == 8 { _mm256_loadu_ps(from) } else { _mm256_maskload_ps(from, words(count)) }
    };
    __m256d, f64: |from, count| {
        if count == 4 { _mm256_loadu_pd(from) } else { _mm256_maskload_pd(from, words(2 * count)) }
    };
    __m256, f16: |from, count| _mm256_cvtph_ps(halves(from.cast(), count));
    __m256, bf16: |from, count| {
        _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(halves(from.cast(), count))))
    };
}

#[target_feature(enable = "avx2,f16c")]
pub(super) unsafe fn narrow_to_half(to: *mut f16, from: *const f32, len: usize) {
    let round = |eight| _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(eight);
    let (whole, rest) = (len / 8 * 8, len % 8);
    // SAFETY: the caller vouches for the elements.
    unsafe {
        for at in (0..whole).step_by(8) {
            _mm_storeu_si128(to.add(at).cast(), round(_mm256_loadu_ps(from.add(at))));
        }
        if rest > 0 {
            let last = round(Load::load(from.add(whole), rest));
            to.add(whole).copy_from_nonoverlapping((&raw const last).cast(), rest);
        }
    }
}

/// See [`map_halves`](super::map_halves).
#[target_feature(enable = "avx2,fma,f16c")]
pub(super) unsafe fn map_halves<const N: usize>(
    out: *mut f16,
    inputs: [*const f16; N],
    used: impl Fn(usize) -> bool,
    len: usize,
    function: impl Fn([f32; N]) -> f32,
) {
    macro_rules! step {
        ($at:expr, $count:expr) => {
            let mut wide = [[0.0; 8]; N];
            for (place, wide) in wide.iter_mut().enumerate() {
                if used(place) {
                    *wide =
                        bytemuck::cast(<__m256 as Load<f16>>::load(inputs[place].add($at), $count));
                }
            }
            let mut results = [0.0_f32; 8];
            for (lane, result) in results.iter_mut().enumerate() {
                *result = function(std::array::from_fn(|place| wide[place][lane]));
            }
            let narrow = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bytemuck::cast(results));
            out.add($at).copy_from_nonoverlapping((&raw const narrow).cast(), $count);
        };
    }
    // SAFETY: the caller vouches for the elements.
    unsafe {
        for eight in 0..len / 8 {
            step!(8 * eight, 8);
        }
        if !len.is_multiple_of(8) {
            step!(len / 8 * 8, len % 8);
        }
    }
}
