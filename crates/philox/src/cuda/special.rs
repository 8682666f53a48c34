//! A GPU's fast logarithm, sine and cosine, bit for bit. See Note [The special function unit].
//!
//! The table is read in a loop of its own, because the compiler does not vectorise one that does.

use std::f32::consts::LN_2;

use super::fill::CHUNK;
use crate::device::{LOG2, Row, SINE};
use crate::simd::vectorize;

/// A quarter of a turn, in the steps that the hardware counts angles in.
const QUARTER: u32 = 1 << 23;

/// `__log2f` of zero or a positive normal number.
pub(super) fn log2(value: f32) -> f32 {
    log2_from(row(&LOG2, value.to_bits()), value)
}

/// `__logf`, likewise.
pub(super) fn log(value: f32) -> f32 {
    log2(value) * LN_2
}

/// [`log`] of at most a chunk of values.
pub(super) fn logs(values: &[f32], out: &mut [f32]) {
    vectorize(
        #[inline(always)]
        move || {
            let mut rows = [(0, 0); CHUNK];
            rows.iter_mut().zip(values).for_each(|(out, value)| *out = row(&LOG2, value.to_bits()));
            for i in 0..values.len().min(out.len()).min(CHUNK) {
                out[i] = log2_from(rows[i], values[i]) * LN_2;
            }
        },
    );
}

/// `__sincosf` of at most a chunk of angles, each within a turn of zero.
pub(super) fn sines_and_cosines(angles: &[f32], sines: &mut [f32], cosines: &mut [f32]) {
    vectorize(
        #[inline(always)]
        move || {
            let len = angles.len().min(sines.len()).min(cosines.len()).min(CHUNK);
            let (mut steps, mut places) = ([0; CHUNK], [0; CHUNK]);
            let (mut squares, mut mirrored) = ([0; CHUNK], [0; CHUNK]);
            for i in 0..len {
                steps[i] = to_steps(angles[i].abs());
                // The second and fourth quarters mirror the first.
                places[i] = steps[i] ^ (steps[i] >> 23 & 1).wrapping_neg();
                squares[i] = top_of_x(places[i]);
            }
            // A loop of 16-bit values alone gets twice the lanes.
            for i in 0..len {
                (squares[i], mirrored[i]) = (square(squares[i]), square(squares[i] ^ 0x7FFF));
            }
            let mut columns = [[0; CHUNK]; 4];
            read_sines(&places, len, &mut columns);
            let [a, b, c, d] = &columns;
            for i in 0..len {
                let sine = sine_from((a[i], b[i]), places[i], squares[i]);
                let sign = (steps[i] >> 24) << 31 ^ angles[i].to_bits() & 1 << 31;
                sines[i] = f32::from_bits(sine.to_bits() | sign);
                let cosine = sine_from((c[i], d[i]), !places[i], mirrored[i]);
                let sign = (steps[i].wrapping_add(QUARTER) >> 24) << 31;
                cosines[i] = f32::from_bits(cosine.to_bits() | sign);
            }
        },
    );
}

/// Each row of the sine's table with its mirror image, so that one load serves both functions.
const SINE_AND_COSINE: [[u32; 4]; 64] = {
    let (mut rows, mut at) = ([[0; 4]; 64], 0);
    while at < 64 {
        let (own, mirror) = (SINE[at], SINE[63 - at]);
        rows[at] = [own.0, own.1, mirror.0, mirror.1];
        at += 1;
    }
    rows
};

/// The rows of [`SINE_AND_COSINE`] for the first `len` places, column by column.
#[inline(always)]
fn read_sines(places: &[u32; CHUNK], len: usize, columns: &mut [[u32; CHUNK]; 4]) {
    // With AVX-512 a whole column fits in four registers.
    #[cfg(target_arch = "x86_64")]
    if let Some(pulp::x86::V4 { avx512f: simd, .. }) = crate::simd::avx512() {
        use {pulp::cast, std::arch::x86_64::__m512i};
        for (column, out) in columns.iter_mut().enumerate() {
            let [t0, t1, t2, t3]: [__m512i; 4] = cast(SINE_AND_COSINE.map(|row| row[column]));
            let pairs = places.as_chunks::<16>().0.iter().zip(out.as_chunks_mut::<16>().0);
            for (&places, out) in pairs.take(len.div_ceil(16)) {
                let at = simd._mm512_srli_epi32::<17>(cast(places));
                let upper = simd._mm512_test_epi32_mask(at, simd._mm512_set1_epi32(32));
                let low = simd._mm512_permutex2var_epi32(t0, at, t1);
                let high = simd._mm512_permutex2var_epi32(t2, at, t3);
                *out = cast(simd._mm512_mask_blend_epi32(upper, low, high));
            }
        }
        return;
    }
    let mut rows = [[0; 4]; CHUNK];
    for i in 0..len.min(CHUNK) {
        rows[i] = row(&SINE_AND_COSINE, places[i]);
    }
    let [a, b, c, d] = columns;
    for i in 0..len.min(CHUNK) {
        [a[i], b[i], c[i], d[i]] = rows[i];
    }
}

/// An angle that is not negative in steps, rounded down.
#[inline(always)]
fn to_steps(angle: f32) -> u32 {
    const STEPS_PER_RADIAN: f32 = 0.159_154_94 * (4 * QUARTER) as f32;
    let nearest = angle * STEPS_PER_RADIAN;
    let steps = step_down(nearest, angle.mul_add(STEPS_PER_RADIAN, -nearest) < 0.0).to_bits();
    // The significand, moved to the top and shifted by the exponent. A cast would check its range.
    let shift = (127 + 31_u32).wrapping_sub(steps >> 23).min(31);
    (steps << 8 | 1 << 31) >> shift & u32::from(steps >> 23 >= 127).wrapping_neg()
}

#[inline(always)]
fn sine_from((a, b_and_c): Row, position: u32, square: u16) -> f32 {
    let (x, square) = (x_of(position), u32::from(square));
    let rise =
        (b_and_c >> 16).wrapping_mul(x).wrapping_sub((b_and_c & 0xFFFF).wrapping_mul(square));
    // The sum has 37 bits. It is cut in two that each fit a float.
    let upper = a.wrapping_add(rise >> 11);
    let (high, low) =
        ((upper & !3) as i32 as f32 * 2048.0, ((upper & 3) << 11 | rise & 2047) as i32 as f32);
    let nearest = high + low;
    step_down(nearest, nearest - high > low) / (1_u64 << 37) as f32
}

#[inline(always)]
fn log2_from((a, b_and_c): Row, value: f32) -> f32 {
    const STEPS: f64 = (1_u64 << 36) as f64;
    let (x, square) = (x_of(value.to_bits()), u32::from(square(top_of_x(value.to_bits()))));
    let real = |whole: u32| f64::from(whole as i32);
    let bend = real((b_and_c & 0xFFFF).wrapping_mul(square));
    let fraction = (real(a) * 4096.0 + real(b_and_c >> 16) * real(x) - bend + 837.0) / 4.0;
    let fixed = real((value.to_bits() >> 23).wrapping_sub(127)) * STEPS + fraction.floor();
    // The hardware negates by flipping bits, which loses a step, and then truncates.
    let exact = (fixed + if fixed < 0.0 { 1.0 } else { 0.0 }) / STEPS;
    let log = f64::from_bits(exact.to_bits() & !0 << 29) as f32;
    // The two special cases, in forms that do not become branches.
    let log = f32::from_bits(log.to_bits() & u32::from(value != 1.0).wrapping_neg());
    log + if value == 0.0 { f32::NEG_INFINITY } else { 0.0 }
}

/// The coefficients for the low 23 bits of `position`.
#[inline(always)]
fn row<R: Copy>(table: &[R; 64], position: u32) -> R {
    table[(position >> 17 & 63) as usize]
}

/// The place within a segment.
#[inline(always)]
fn x_of(position: u32) -> u32 {
    position & 0x1_FFFF
}

/// The 15 bits of it that the squarer sees.
#[inline(always)]
fn top_of_x(position: u32) -> u16 {
    (x_of(position) >> 2) as u16
}

/// The hardware's short square of those bits.
#[inline(always)]
fn square(top: u16) -> u16 {
    let mut square = (top >> 8).wrapping_mul((top >> 8).wrapping_add(top >> 7 & 1)) << 1;
    for bit in 0..7 {
        square = square.wrapping_add((top >> bit & 1).wrapping_neg() & top >> (14 - bit));
    }
    square
}

/// Turns rounding to the nearest into truncation, for a positive number that was `rounded_up`.
#[inline(always)]
fn step_down(nearest: f32, rounded_up: bool) -> f32 {
    f32::from_bits(nearest.to_bits().wrapping_sub(rounded_up.into()))
}
