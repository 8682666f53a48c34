//! Moving runs of elements between any dtypes and strides.
//!
//! Copies and fills are this and nothing more. Other kernels use it to gather what is not
//! contiguous, or not of their dtype, into a small buffer, so that each needs only one loop.

use std::mem::MaybeUninit;
use std::slice;

use c10_core::{Complex, Float8E4m3fn, Float8E4m3fnuz, Float8E5m2, Float8E5m2fnuz, Float8E8m0fnu};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::vectorize;
use crate::{Element, Scalar, ScalarType};

/// Evenly spaced elements in host memory.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub(crate) first: *mut u8,
    /// In bytes.
    pub(crate) step: usize,
    pub(crate) dtype: ScalarType,
}

impl Run {
    #[inline]
    pub(crate) fn is_packed(self) -> bool {
        self.step == self.dtype.element_size()
    }

    #[inline(always)]
    fn at<T>(self, index: usize) -> *mut T {
        self.first.wrapping_add(index.wrapping_mul(self.step)).cast()
    }
}

/// Room on the stack for [`Buffer::LEN`] elements of up to 8 bytes.
#[repr(align(64))]
pub(crate) struct Buffer(MaybeUninit<[u64; Buffer::LEN]>);

impl Buffer {
    pub(crate) const LEN: usize = 512;

    #[inline(always)]
    pub(crate) const fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    #[inline]
    pub(crate) fn run(&mut self, dtype: ScalarType) -> Run {
        Run { first: self.0.as_mut_ptr().cast(), step: dtype.element_size(), dtype }
    }
}

/// Evaluates `$body` with `$T` as the Rust type of a compute dtype, or else `$other`.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr, else $other:expr) => {
        with_type!(
            $dtype, $T => $body, $other,
            [Bool: bool, Byte: u8, Char: i8, Short: i16, Int: i32, Long: i64, Half: f16,
             BFloat16: bf16, Float: f32, Double: f64]
        )
    };
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!($dtype, $T => $body, else with_type!(
            $dtype, $T => $body, unreachable!("every dtype has a Rust type"),
            [UInt16: u16, UInt32: u32, UInt64: u64, ComplexHalf: Complex<f16>,
             ComplexFloat: Complex<f32>, ComplexDouble: Complex<f64>, Float8E5m2: Float8E5m2,
             Float8E4m3fn: Float8E4m3fn, Float8E5m2fnuz: Float8E5m2fnuz,
             Float8E4m3fnuz: Float8E4m3fnuz, Float8E8m0fnu: Float8E8m0fnu]
        ))
    };
    ($dtype:expr, $T:ident => $body:expr, $other:expr, [$($variant:ident: $type:ty),+]) => {
        match $dtype {
            $(ScalarType::$variant => {
                type $T = $type;
                $body
            })+
            _ => $other,
        }
    };
}

/// One element of any dtype, as the bytes that a tensor would hold.
#[derive(Clone, Copy, Default)]
pub(crate) struct Value([u64; 2]);

impl Value {
    pub(crate) fn new(value: Scalar, dtype: ScalarType) -> Self {
        let mut words = [0; 2];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        with_type!(dtype, T => {
            bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value.cast::<T>()));
        });
        Self(words)
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn from_word(word: u64) -> Self {
        Self([word, 0])
    }

    pub(crate) fn words(self) -> [u64; 2] {
        self.0
    }

    /// `T` must be the dtype that the value was made for.
    #[inline(always)]
    pub(crate) fn get<T: Element>(&self) -> T {
        bytemuck::checked::pod_read_unaligned(&bytemuck::bytes_of(&self.0)[..size_of::<T>()])
    }

    /// For reading only.
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.0.as_ptr().cast_mut().cast()
    }
}

/// `value` as a tensor of `dtype` would hold it.
pub(crate) fn rounded(value: Scalar, dtype: ScalarType) -> Scalar {
    with_type!(dtype, T => value.cast::<T>().to_scalar())
}

/// The element of `dtype` that `bytes` starts with.
pub(crate) fn to_scalar(bytes: &[u8], dtype: ScalarType) -> Scalar {
    with_type!(dtype, T => {
        bytemuck::checked::pod_read_unaligned::<T>(&bytes[..size_of::<T>()]).to_scalar()
    })
}

/// Converts `len` elements, at least one, of `from` into `to`.
///
/// # Safety
///
/// Both runs must be aligned and have `len` elements, and must not overlap. Those of `from` must be
/// valid, and no other thread may write to them or use those of `to`.
pub(crate) unsafe fn cast(to: Run, from: Run, len: usize) {
    use ScalarType::{BFloat16, ComplexDouble, ComplexFloat, Double, Float, Half};

    let packed = to.is_packed() && from.is_packed();
    // SAFETY: each arm accesses the two runs as their own dtypes, or as integers of the same size
    // and no greater alignment, and the caller vouches for the runs.
    unsafe {
        match (to.dtype, from.dtype) {
            (a, b) if a == b && packed => {
                to.first.copy_from_nonoverlapping(from.first, len * to.step);
            }
            (a, b) if a == b => match a.element_size() {
                1 => map(to, from, len, |x: [u8; 1]| x),
                2 => map(to, from, len, |x: [u8; 2]| x),
                4 => map(to, from, len, |x: [u8; 4]| x),
                8 => map(to, from, len, |x: [u8; 8]| x),
                _ => map(to, from, len, |x: [u8; 16]| x),
            },
            (Float, Half) if packed => {
                to.first.write_bytes(0, len * to.step);
                slice::from_raw_parts(from.at::<f16>(0), len)
                    .convert_to_f32_slice(slice::from_raw_parts_mut(to.at(0), len));
            }
            (Half, Float) if packed => {
                to.first.write_bytes(0, len * to.step);
                slice::from_raw_parts_mut(to.at::<f16>(0), len)
                    .convert_from_f32_slice(slice::from_raw_parts(from.at(0), len));
            }
            (Float, BFloat16) => vectorize(
                #[inline(always)]
                || map(to, from, len, |x: u16| u32::from(x) << 16),
            ),
            (BFloat16, Float) => vectorize(
                #[inline(always)]
                || map(to, from, len, bf16::from_f32),
            ),
            (ComplexFloat, Float) => map(to, from, len, |x: f32| Complex::new(x, 0.0)),
            (ComplexDouble, Double) => map(to, from, len, |x: f64| Complex::new(x, 0.0)),
            (Float, ComplexFloat) => map(to, from, len, |z: Complex<f32>| z.re),
            (Double, ComplexDouble) => map(to, from, len, |z: Complex<f64>| z.re),
            _ => with_type!(
                to.dtype,
                T => with_type!(
                    from.dtype,
                    U => map(to, from, len, U::cast::<T>),
                    else cast_rare(to, from, len)
                ),
                else cast_rare(to, from, len)
            ),
        }
    }
}

/// # Safety
///
/// As for [`cast`], and the runs must hold `T` and `U`.
#[inline(always)]
unsafe fn map<T: Copy, U: Copy>(to: Run, from: Run, len: usize, convert: impl Fn(U) -> T) {
    let (out, input) = (to.at::<T>(0), from.at::<U>(0));
    // SAFETY: every index is below `len`.
    unsafe {
        if to.step == size_of::<T>() && from.step == 0 {
            let value = MaybeUninit::new(convert(*input));
            slice::from_raw_parts_mut(out.cast(), len).fill(value);
        } else if to.step == size_of::<T>() && from.step == size_of::<U>() {
            for i in 0..len {
                out.add(i).write(convert(*input.add(i)));
            }
        } else {
            for i in 0..len {
                to.at::<T>(i).write(convert(*from.at(i)));
            }
        }
    }
}

/// Casts through [`Scalar`], for the dtypes that ops do not compute on.
///
/// # Safety
///
/// As for [`cast`].
unsafe fn cast_rare(to: Run, from: Run, len: usize) {
    for i in 0..len {
        // SAFETY: `i` is below `len`, and `value` holds one element of `to`'s dtype.
        unsafe {
            let bytes = slice::from_raw_parts(from.at(i), from.dtype.element_size());
            let value = Value::new(to_scalar(bytes, from.dtype), to.dtype);
            to.at::<u8>(i).copy_from_nonoverlapping(value.as_ptr(), to.dtype.element_size());
        }
    }
}
