//! The run-time name of an element type.

use std::fmt;
use std::str::FromStr;

use crate::{
    Complex, Error, Float8E4m3fn, Float8E4m3fnuz, Float8E5m2, Float8E5m2fnuz, Float8E8m0fnu, bf16,
    f16,
};

macro_rules! scalar_types {
    ($($variant:ident = $code:literal, $name:literal, $element:ty;)*) => {
        /// A tensor's element type, or dtype. The discriminants are PyTorch's.
        ///
        /// It prints as in Python, without the `torch.` prefix. It parses from that name, from
        /// PyTorch's other names such as `half` and `long`, and from short ones such as `bf16`, `fp16`
        /// and `i64`. The prefix is allowed, and case does not matter.
        ///
        /// ```
        /// use c10_core::ScalarType;
        ///
        /// let dtype: ScalarType = "bfloat16".parse()?;
        /// assert_eq!((dtype, dtype.element_size()), (ScalarType::BFloat16, 2));
        /// # Ok::<(), c10_core::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(u8)]
        #[doc(alias = "dtype")]
        pub enum ScalarType {
            $(
                #[doc = concat!("`torch.", $name, "`, stored as `", stringify!($element), "`.")]
                $variant = $code,
            )*
        }

        impl ScalarType {
            /// Every dtype, in the order of the discriminants.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The name in Python, such as `"float32"`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The size of one element in bytes.
            #[doc(alias = "elementSize", alias = "itemsize")]
            #[inline]
            pub const fn element_size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$element>(),)*
                }
            }
        }
    };
}

scalar_types! {
    Byte = 0, "uint8", u8;
    Char = 1, "int8", i8;
    Short = 2, "int16", i16;
    Int = 3, "int32", i32;
    Long = 4, "int64", i64;
    Half = 5, "float16", f16;
    Float = 6, "float32", f32;
    Double = 7, "float64", f64;
    ComplexHalf = 8, "complex32", Complex<f16>;
    ComplexFloat = 9, "complex64", Complex<f32>;
    ComplexDouble = 10, "complex128", Complex<f64>;
    Bool = 11, "bool", bool;
    BFloat16 = 15, "bfloat16", bf16;
    Float8E5m2 = 23, "float8_e5m2", Float8E5m2;
    Float8E4m3fn = 24, "float8_e4m3fn", Float8E4m3fn;
    Float8E5m2fnuz = 25, "float8_e5m2fnuz", Float8E5m2fnuz;
    Float8E4m3fnuz = 26, "float8_e4m3fnuz", Float8E4m3fnuz;
    UInt16 = 27, "uint16", u16;
    UInt32 = 28, "uint32", u32;
    UInt64 = 29, "uint64", u64;
    Float8E8m0fnu = 44, "float8_e8m0fnu", Float8E8m0fnu;
}

impl ScalarType {
    /// Whether this is a real floating-point type, of any width.
    #[doc(alias = "isFloatingType")]
    #[inline]
    pub const fn is_floating_point(self) -> bool {
        matches!(self, Self::Float | Self::Double) || self.is_reduced_floating_point()
    }

    /// Whether this is a real floating-point type narrower than float32.
    #[doc(alias = "isReducedFloatingType")]
    #[inline]
    pub const fn is_reduced_floating_point(self) -> bool {
        matches!(self, Self::Half | Self::BFloat16) || self.is_float8()
    }

    /// Whether this is one of the 8-bit floating-point types.
    #[doc(alias = "isFloat8Type")]
    #[inline]
    pub const fn is_float8(self) -> bool {
        matches!(
            self,
            Self::Float8E5m2
                | Self::Float8E4m3fn
                | Self::Float8E5m2fnuz
                | Self::Float8E4m3fnuz
                | Self::Float8E8m0fnu
        )
    }

    /// Whether this is a complex type.
    #[doc(alias = "isComplexType")]
    #[inline]
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::ComplexHalf | Self::ComplexFloat | Self::ComplexDouble)
    }

    /// Whether this is an integer type. `Bool` is not one.
    #[doc(alias = "isIntegralType")]
    #[inline]
    pub const fn is_integral(self) -> bool {
        matches!(self, Self::Byte | Self::Char | Self::Short | Self::Int | Self::Long)
            || self.is_wide_unsigned()
    }

    /// Whether the type has negative values.
    #[doc(alias = "isSignedType")]
    #[inline]
    pub const fn is_signed(self) -> bool {
        !(matches!(self, Self::Byte | Self::Bool | Self::Float8E8m0fnu) || self.is_wide_unsigned())
    }

    pub(crate) const fn is_wide_unsigned(self) -> bool {
        matches!(self, Self::UInt16 | Self::UInt32 | Self::UInt64)
    }

    /// The type of a complex type's parts. Any other type is returned as it is.
    #[doc(alias = "toRealValueType")]
    pub const fn to_real(self) -> Self {
        match self {
            Self::ComplexHalf => Self::Half,
            Self::ComplexFloat => Self::Float,
            Self::ComplexDouble => Self::Double,
            other => other,
        }
    }

    /// The narrowest complex type that holds this floating-point or complex type, if there is one.
    #[doc(alias = "toComplexType")]
    pub const fn to_complex(self) -> Option<Self> {
        match self.to_real() {
            Self::Half => Some(Self::ComplexHalf),
            Self::BFloat16 | Self::Float => Some(Self::ComplexFloat),
            Self::Double => Some(Self::ComplexDouble),
            _ => None,
        }
    }

    /// The type in which arithmetic on this type is done: float32 for the narrower floats.
    #[doc(alias = "toOpMathType")]
    #[inline]
    pub const fn op_math(self) -> Self {
        match self {
            Self::ComplexHalf => Self::ComplexFloat,
            _ if self.is_reduced_floating_point() => Self::Float,
            _ => self,
        }
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for ScalarType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.to_ascii_lowercase();
        Ok(match lower.strip_prefix("torch.").unwrap_or(&lower) {
            "u8" => Self::Byte,
            "u16" => Self::UInt16,
            "u32" => Self::UInt32,
            "u64" => Self::UInt64,
            "i8" => Self::Char,
            "i16" | "short" => Self::Short,
            "i32" | "int" => Self::Int,
            "i64" | "long" => Self::Long,
            "bf16" => Self::BFloat16,
            "f16" | "fp16" | "half" => Self::Half,
            "f32" | "fp32" | "float" => Self::Float,
            "f64" | "fp64" | "double" => Self::Double,
            "chalf" => Self::ComplexHalf,
            "cfloat" => Self::ComplexFloat,
            "cdouble" => Self::ComplexDouble,
            name => *Self::ALL
                .iter()
                .find(|dtype| dtype.name() == name)
                .ok_or_else(|| Error::InvalidDtype(text.to_owned()))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip() {
        for &dtype in ScalarType::ALL {
            assert_eq!(dtype.to_string().parse(), Ok(dtype));
        }
        assert_eq!("F24".parse::<ScalarType>(), Err(Error::InvalidDtype("F24".into())));
    }

    #[test]
    fn other_names_parse_too() {
        use ScalarType::*;
        let names = ["bf16", "FP16", "f32", "torch.float", "torch.float64", "long", "U8"];
        let dtypes = [BFloat16, Half, Float, Float, Double, Long, Byte];
        assert_eq!(names.map(str::parse), dtypes.map(Ok));
    }

    #[test]
    fn every_dtype_is_of_one_kind() {
        for &dtype in ScalarType::ALL {
            let kinds = [
                dtype == ScalarType::Bool,
                dtype.is_integral(),
                dtype.is_floating_point(),
                dtype.is_complex(),
            ];
            assert_eq!(kinds.iter().filter(|&&kind| kind).count(), 1, "{dtype}");
        }
    }
}
