//! The 8-bit floating-point types. They are for storage: convert to `f32` to compute.

use std::fmt;

use bytemuck::{Pod, Zeroable};

const SIGN: u8 = 0x80;

/// A signed format with subnormals.
struct Format {
    mantissa_bits: u32,
    bias: i32,
    /// The code of the greatest finite value.
    max: u8,
    specials: Specials,
}

#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// Infinity follows the greatest finite value, and NaNs follow it.
    Ieee,
    /// No infinity; the last code of each sign is NaN.
    Finite,
    /// No infinity; the code of negative zero is the one NaN.
    FiniteUnsignedZero,
}

impl Format {
    #[inline(always)]
    fn decode(&self, bits: u8) -> f32 {
        let code = bits & !SIGN;
        let magnitude = match self.specials {
            Specials::FiniteUnsignedZero if bits == SIGN => return f32::NAN,
            Specials::Ieee if code == self.max + 1 => f32::INFINITY,
            _ if code > self.max => f32::NAN,
            _ => {
                let binade = (code >> self.mantissa_bits).max(1) - 1;
                let steps = code - (binade << self.mantissa_bits);
                f32::from(steps) * power_of_two(self.step_exponent(binade.into()))
            }
        };
        if bits & SIGN == 0 { magnitude } else { -magnitude }
    }

    #[inline(always)]
    fn encode(&self, value: f32) -> u8 {
        let sign = if value.is_sign_negative() { SIGN } else { 0 };
        let exponent = (value.abs().to_bits() >> 23) as i32 - 127;
        let binade = (exponent + self.bias - 1).clamp(0, 32);
        // Rounding up to the next binade carries into the exponent by itself.
        let steps = (value.abs() * power_of_two(-self.step_exponent(binade))).min(1024.0);
        // The sum has the nearest whole number in its low bits. Unlike a cast, that vectorises.
        let code =
            (binade << self.mantissa_bits) + ((steps + 8_388_608.0).to_bits() & 0xffff) as i32;
        let out_of_range = value.is_nan() || code > self.max.into();
        match self.specials {
            Specials::FiniteUnsignedZero if out_of_range => SIGN,
            Specials::FiniteUnsignedZero if code == 0 => 0,
            _ if value.is_nan() => sign | !SIGN,
            _ if out_of_range => sign | (self.max + 1),
            _ => sign | code as u8,
        }
    }

    /// The base-2 logarithm of the gap between values in a binade. Binade 0 has the subnormals too.
    #[inline(always)]
    fn step_exponent(&self, binade: i32) -> i32 {
        binade + 1 - self.bias - self.mantissa_bits as i32
    }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

/// The unsigned format that is all exponent.
struct PowersOfTwo;

impl PowersOfTwo {
    #[inline(always)]
    fn decode(&self, bits: u8) -> f32 {
        match bits {
            0 => f32::MIN_POSITIVE / 2.0,
            255 => f32::NAN,
            _ => f32::from_bits(u32::from(bits) << 23),
        }
    }

    #[inline(always)]
    fn encode(&self, value: f32) -> u8 {
        const HALF_WAY: u32 = 1 << 22;
        let exponent = (value.to_bits() >> 23) as u8;
        let mantissa = value.to_bits() & (2 * HALF_WAY - 1);
        // A tie rounds up, since the implicit leading 1 is odd. A subnormal has none.
        let round_up = mantissa > HALF_WAY || (mantissa == HALF_WAY && exponent > 0);
        exponent.saturating_add(round_up.into())
    }
}

macro_rules! float8 {
    ($(#[$doc:meta])* $name:ident = $format:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// The value with these bits.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// The value's bits.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// Rounds to the nearest value. One too large gives infinity if the type has it, and
            /// otherwise NaN.
            #[inline(always)]
            pub fn from_f32(value: f32) -> Self {
                Self($format.encode(value))
            }

            /// Widens, without loss.
            #[inline(always)]
            pub fn to_f32(self) -> f32 {
                $format.decode(self.0)
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_f32().fmt(f)
            }
        }
    };
}

float8! {
    /// Five exponent bits and two of mantissa, with infinities and NaNs.
    #[doc(alias = "Float8_e5m2")]
    Float8E5m2 = Format { mantissa_bits: 2, bias: 15, max: 0x7b, specials: Specials::Ieee }
}

float8! {
    /// Four exponent bits and three of mantissa, with NaNs but no infinity.
    #[doc(alias = "Float8_e4m3fn")]
    Float8E4m3fn = Format { mantissa_bits: 3, bias: 7, max: 0x7e, specials: Specials::Finite }
}

float8! {
    /// Five exponent bits and two of mantissa, with one NaN, no infinity and no negative zero.
    #[doc(alias = "Float8_e5m2fnuz")]
    Float8E5m2fnuz =
        Format { mantissa_bits: 2, bias: 16, max: 0x7f, specials: Specials::FiniteUnsignedZero }
}

float8! {
    /// Four exponent bits and three of mantissa, with one NaN, no infinity and no negative zero.
    #[doc(alias = "Float8_e4m3fnuz")]
    Float8E4m3fnuz =
        Format { mantissa_bits: 3, bias: 8, max: 0x7f, specials: Specials::FiniteUnsignedZero }
}

float8! {
    /// A power of two from 2⁻¹²⁷ to 2¹²⁷, or NaN. It has no sign and no zero.
    #[doc(alias = "Float8_e8m0fnu")]
    Float8E8m0fnu = PowersOfTwo
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that every code survives a round trip, and that the codes of all 65,536 bfloat16
    /// values, each times its position, have the sum that PyTorch 2.11 gives.
    macro_rules! matches_pytorch {
        ($test:ident, $type:ty, $checksum:literal) => {
            #[test]
            fn $test() {
                for value in (0..=255).map(<$type>::from_bits).filter(|x| !x.to_f32().is_nan()) {
                    assert_eq!(<$type>::from_f32(value.to_f32()).to_bits(), value.to_bits());
                }
                let code = |i: u32| <$type>::from_f32(f32::from_bits(i << 16)).to_bits();
                let sum: u64 = (0..1 << 16).map(|i| u64::from(i) * u64::from(code(i))).sum();
                assert_eq!(sum, $checksum);
            }
        };
    }

    matches_pytorch!(e5m2, Float8E5m2, 373_001_992_704);
    matches_pytorch!(e4m3fn, Float8E4m3fn, 376_690_229_064);
    matches_pytorch!(e5m2fnuz, Float8E5m2fnuz, 199_839_426_752);
    matches_pytorch!(e4m3fnuz, Float8E4m3fnuz, 188_023_551_232);
    matches_pytorch!(e8m0fnu, Float8E8m0fnu, 320_680_726_464);
}
