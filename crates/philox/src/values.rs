//! Slices whose type is known at run time, so that each kernel is compiled once, in this crate.

use std::mem;

use c10_core::{Element, ScalarType, bf16, f16};
use half::slice::HalfFloatSliceExt;

use self::sealed::{Erase, EraseReal};
pub(crate) use self::sealed::{Reals, Values};
use crate::simd::vectorize;

/// A type that can be drawn: `bool`, an integer, or a [`Real`].
pub trait Sample: Element + Erase {}

/// `f32`, `f64`, or one of the two 16-bit floats.
pub trait Real: Sample + EraseReal {}

macro_rules! erased {
    ($($Variant:ident: $type:ty),+; $($RealVariant:ident: $real:ty),+) => {
        mod sealed {
            use c10_core::{bf16, f16};

            #[derive(Debug)]
            pub enum Values<'a> {
                $($Variant(&'a mut [$type]),)+
                $($RealVariant(&'a mut [$real]),)+
            }

            #[derive(Clone, Copy, Debug)]
            pub enum Reals<'a> {
                $($RealVariant(&'a [$real]),)+
            }

            pub trait Erase: Sized {
                fn values(slice: &mut [Self]) -> Values<'_>;
            }

            pub trait EraseReal: Sized {
                fn reals(slice: &[Self]) -> Reals<'_>;
            }
        }

        $(erased!(@sample $Variant: $type);)+
        $(
            erased!(@sample $RealVariant: $real);

            impl Real for $real {}

            impl EraseReal for $real {
                fn reals(slice: &[Self]) -> Reals<'_> {
                    Reals::$RealVariant(slice)
                }
            }
        )+

        /// Evaluates the body with the typed slice of some [`Values`].
        macro_rules! typed {
            ($values:expr, $slice:ident => $body:expr) => {
                match $values {
                    $($crate::values::Values::$Variant($slice) => $body,)+
                    $($crate::values::Values::$RealVariant($slice) => $body,)+
                }
            };
        }

        macro_rules! typed_reals {
            ($reals:expr, $slice:ident => $body:expr) => {
                match $reals {
                    $(Reals::$RealVariant($slice) => $body,)+
                }
            };
        }
    };
    (@sample $Variant:ident: $type:ty) => {
        impl Sample for $type {}

        impl Erase for $type {
            fn values(slice: &mut [Self]) -> Values<'_> {
                Values::$Variant(slice)
            }
        }
    };
}

erased! {
    Bool: bool, U8: u8, U16: u16, U32: u32, U64: u64, I8: i8, I16: i16, I32: i32, I64: i64;
    F16: f16, BF16: bf16, F32: f32, F64: f64
}

fn dtype_of<T: Element>(_: &[T]) -> ScalarType {
    T::DTYPE
}

impl<'a> Values<'a> {
    pub(crate) fn new<T: Sample>(slice: &'a mut [T]) -> Self {
        T::values(slice)
    }

    pub(crate) fn len(&self) -> usize {
        typed!(self, slice => slice.len())
    }

    pub(crate) fn dtype(&self) -> ScalarType {
        typed!(self, slice => dtype_of(slice))
    }

    pub(crate) fn reborrow(&mut self) -> Values<'_> {
        typed!(self, slice => Values::new(slice))
    }

    /// Takes off the first `len` values, or as many as there are.
    pub(crate) fn take(&mut self, len: usize) -> Self {
        typed!(self, slice => {
            let len = len.min(slice.len());
            let (head, rest) = mem::take(slice).split_at_mut(len);
            *slice = rest;
            Values::new(head)
        })
    }

    /// Casts `source` into the values from `at` on, as far as they go.
    #[inline(never)]
    pub(crate) fn store<W: Sample>(&mut self, at: usize, source: &mut [W]) {
        let at = at.min(self.len());
        let len = source.len().min(self.len() - at);
        if let (Values::F16(out), Values::F32(source)) = (&mut *self, Values::new(source)) {
            return out[at..at + len].convert_from_f32_slice(&source[..len]);
        }
        typed!(self, out => cast(&source[..len], &mut out[at..]));
    }

    #[inline]
    pub(crate) fn set(&mut self, at: usize, value: f64) {
        typed!(self, out => out[at] = value.cast());
    }

    /// Turns each value that equals `old` into `new`.
    pub(crate) fn replace(&mut self, old: f64, new: f64) {
        typed!(self, out => replace(out, old.cast(), new.cast()));
    }
}

fn cast<W: Element, T: Element>(source: &[W], out: &mut [T]) {
    vectorize(
        #[inline(always)]
        move || {
            for (out, value) in out.iter_mut().zip(source) {
                *out = value.cast();
            }
        },
    );
}

fn replace<T: Element>(values: &mut [T], old: T, new: T) {
    vectorize(
        #[inline(always)]
        move || {
            for value in values {
                *value = if *value == old { new } else { *value };
            }
        },
    );
}

impl<'a> Reals<'a> {
    pub(crate) fn new<T: Real>(slice: &'a [T]) -> Self {
        T::reals(slice)
    }

    pub(crate) fn len(self) -> usize {
        typed_reals!(self, slice => slice.len())
    }

    pub(crate) fn dtype(self) -> ScalarType {
        typed_reals!(self, slice => dtype_of(slice))
    }

    #[inline(always)]
    pub(crate) fn get(self, at: usize) -> f64 {
        typed_reals!(self, slice => slice[at].cast())
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = f64> {
        (0..self.len()).map(move |at| self.get(at))
    }

    pub(crate) fn slice(self, start: usize, len: usize) -> Self {
        typed_reals!(self, slice => Reals::new(&slice[start..start + len]))
    }
}

/// The nearest value of a floating-point dtype. On the sum, product or quotient of two such
/// values, it gives what arithmetic in that dtype would.
#[inline(always)]
pub(crate) fn round(dtype: ScalarType, value: f64) -> f64 {
    match dtype {
        ScalarType::Half => value.cast::<f16>().cast(),
        ScalarType::BFloat16 => value.cast::<bf16>().cast(),
        ScalarType::Float => value.cast::<f32>().cast(),
        _ => value,
    }
}

/// The bits of precision and the largest finite value of a dtype, if it is a [`Real`]'s.
pub(crate) fn float_limits(dtype: ScalarType) -> Option<(u32, f64)> {
    match dtype {
        ScalarType::Half => Some((f16::MANTISSA_DIGITS, f16::MAX.into())),
        ScalarType::BFloat16 => Some((bf16::MANTISSA_DIGITS, bf16::MAX.into())),
        ScalarType::Float => Some((f32::MANTISSA_DIGITS, f32::MAX.into())),
        ScalarType::Double => Some((f64::MANTISSA_DIGITS, f64::MAX)),
        _ => None,
    }
}
