//! Conversions of the 16-bit floats that a compiler can vectorise. Those of the `half` crate are calls.

use crate::{bf16, f16};

#[inline(always)]
pub(crate) fn from_bf16(x: bf16) -> f32 {
    f32::from_bits(u32::from(x.to_bits()) << 16)
}

#[inline(always)]
pub(crate) fn to_bf16(x: f32) -> bf16 {
    let bits = x.to_bits();
    let rounded = if x.is_nan() { bits | 1 << 22 } else { bits + 0x7fff + (bits >> 16 & 1) };
    bf16::from_bits((rounded >> 16) as u16)
}

/// What the exponent of an `f32` has more than that of the same `f16`.
const REBIAS: u32 = (127 - 15) << 23;

#[inline(always)]
pub(crate) fn from_f16(x: f16) -> f32 {
    let (sign, magnitude) = (u32::from(x.to_bits() & 0x8000), x.to_bits() & 0x7fff);
    let moved = u32::from(magnitude) << 13;
    let bits = match magnitude {
        ..0x0400 => (f32::from(magnitude) / (1 << 24) as f32).to_bits(),
        0x7c00.. => moved | 0x7f80_0000,
        _ => moved + REBIAS,
    };
    f32::from_bits(sign << 16 | bits)
}

#[inline(always)]
pub(crate) fn to_f16(x: f32) -> f16 {
    let (sign, magnitude) = (x.to_bits() >> 16 & 0x8000, x.to_bits() & 0x7fff_ffff);
    let bits = match magnitude {
        // Beside a half, the last place of an `f32` is that of a subnormal `f16`.
        ..0x3880_0000 => (f32::from_bits(magnitude) + 0.5).to_bits() - 0.5_f32.to_bits(),
        0x7f80_0001.. => 0x7e00 | magnitude >> 13 & 0x3ff,
        0x4780_0000.. => 0x7c00,
        _ => (magnitude - REBIAS + 0xfff + (magnitude >> 13 & 1)) >> 13,
    };
    f16::from_bits((sign | bits) as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_half_crate() {
        let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        for bits in 0..=u16::MAX {
            let (half, brain) = (f16::from_bits(bits), bf16::from_bits(bits));
            assert!(same(from_f16(half), half.to_f32()) && same(from_bf16(brain), brain.to_f32()));
            // Ties of either type, and their neighbours.
            for low in [0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xf000] {
                let x = f32::from_bits(u32::from(bits) << 16 | low);
                assert_eq!(to_f16(x).to_bits(), f16::from_f32(x).to_bits(), "{x}");
                assert_eq!(to_bf16(x).to_bits(), bf16::from_f32(x).to_bits(), "{x}");
            }
        }
    }
}
