//! Moving runs of elements between any dtypes and strides.
//!
//! Copies and fills are this and nothing more. Other kernels use it to gather what is not
//! contiguous, or not of their dtype, into a small buffer, so that each needs only one loop.

use std::mem::MaybeUninit;
use std::slice;

use c10_core::{Complex, Float8E4m3fn, Float8E4m3fnuz, Float8E5m2, Float8E5m2fnuz, Float8E8m0fnu};
use half::{bf16, f16};

use super::simd::{self, Stored};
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
    pub(crate) const LEN: usize = 1024;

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

/// Converts the first elements of `from` into `to`.
pub(crate) fn convert<T: Element, U: Element>(to: &mut [T], from: &[U]) {
    let (len, from) = (to.len(), from[..to.len()].as_ptr().cast_mut());
    let to = Run { first: to.as_mut_ptr().cast(), step: size_of::<T>(), dtype: T::DTYPE };
    if len > 0 {
        // SAFETY: both runs are slices of their dtypes.
        unsafe { cast(to, Run { first: from.cast(), step: size_of::<U>(), dtype: U::DTYPE }, len) };
    }
}

/// Converts `len` elements, at least one, of `from` into `to`.
///
/// # Safety
///
/// Both runs must be aligned and have `len` elements, and must not overlap. Those of `from` must be
/// valid, and no other thread may write to them or use those of `to`.
pub(crate) unsafe fn cast(to: Run, from: Run, len: usize) {
    // SAFETY: the caller vouches for the runs, and the others are within buffers.
    unsafe {
        if to.dtype == from.dtype {
            return copy(to, from, len);
        }
        if from.step == 0 && len > 1 {
            let mut value = Value::default();
            let one = Run { first: value.0.as_mut_ptr().cast(), step: 0, dtype: to.dtype };
            cast(one, from, 1);
            return copy(to, one, len);
        }
        // Only packed runs are converted, and narrow floats only to and from float32.
        let is_packed = |run: Run| run.is_packed() || len == 1;
        let is_narrow = |dtype: ScalarType| dtype.is_floating_point() && dtype.element_size() < 4;
        let between = match [to.dtype, from.dtype] {
            [a, b] if a.is_complex() || b.is_complex() => return cast_complex(to, from, len),
            _ if !is_packed(from) => from.dtype,
            _ if !is_packed(to) => to.dtype,
            [ScalarType::Float, _] | [_, ScalarType::Float] => return cast_packed(to, from, len),
            [a, b] if is_narrow(a) || is_narrow(b) => ScalarType::Float,
            _ => return cast_packed(to, from, len),
        };
        cast_via(to, between, from, len);
    }
}

/// Like [`cast`], but converts to `via` on the way.
///
/// # Safety
///
/// As for [`cast`].
#[inline(never)]
pub(crate) unsafe fn cast_via(to: Run, via: ScalarType, from: Run, len: usize) {
    let (mut buffer, most) = (Buffer::new(), size_of::<Buffer>() / via.element_size());
    let between = buffer.run(via);
    for start in (0..len).step_by(most) {
        let count = most.min(len - start);
        // SAFETY: the caller vouches for the runs, and the buffer has room.
        unsafe {
            cast(between, Run { first: from.at(start), ..from }, count);
            cast(Run { first: to.at(start), ..to }, between, count);
        }
    }
}

/// Copies `rows` runs of so many bytes, each side of which starts at an address and goes on by a step.
///
/// # Safety
///
/// As for [`cast`].
pub(crate) unsafe fn copy_rows(
    to: (*mut u8, usize),
    from: (*const u8, usize),
    bytes: usize,
    rows: usize,
) {
    /// The last piece overlaps the one before. For a short run, a call would take longer than these do.
    #[inline(always)]
    unsafe fn in_pieces<const N: usize>(to: *mut u8, from: *const u8, bytes: usize) {
        // SAFETY: each piece lies inside the run.
        let piece = |at: usize| unsafe {
            to.add(at).cast::<[u8; N]>().write(from.add(at).cast::<[u8; N]>().read())
        };
        let mut at = 0;
        while at + N < bytes {
            piece(at);
            at += N;
        }
        piece(bytes - N);
    }
    vectorize(
        #[inline(always)]
        move || {
            for row in 0..rows {
                let (to, from) = (
                    to.0.wrapping_add(row.wrapping_mul(to.1)),
                    from.0.wrapping_add(row.wrapping_mul(from.1)),
                );
                // SAFETY: the caller's.
                unsafe {
                    match bytes {
                        64..=SHORT_RUN => in_pieces::<64>(to, from, bytes),
                        16..64 => in_pieces::<16>(to, from, bytes),
                        _ => to.copy_from_nonoverlapping(from, bytes),
                    }
                }
            }
        },
    );
}

/// The most bytes in a run that [`copy_rows`] is faster for.
pub(crate) const SHORT_RUN: usize = 1024;

/// Copies `rows` runs of `len` elements, which start `step` bytes apart, to packed elements of their dtype.
///
/// # Safety
///
/// As for [`cast`].
pub(crate) unsafe fn gather_rows(to: *mut u8, from: Run, len: usize, (rows, step): (usize, usize)) {
    unsafe fn of<T: Copy>(to: *mut T, from: Run, len: usize, (rows, step): (usize, usize)) {
        vectorize(
            #[inline(always)]
            move || {
                for row in 0..rows {
                    let from =
                        Run { first: from.first.wrapping_add(row.wrapping_mul(step)), ..from };
                    let (out, first) = (to.wrapping_add(row * len), from.at::<T>(0));
                    // SAFETY: every index is below `len`.
                    unsafe {
                        if from.step == 0 {
                            let value = first.read_unaligned();
                            (0..len).for_each(|i| out.add(i).write_unaligned(value));
                        } else {
                            (0..len).for_each(|i| {
                                out.add(i).write_unaligned(from.at::<T>(i).read_unaligned())
                            });
                        }
                    }
                }
            },
        );
    }
    // SAFETY: the caller vouches for the runs.
    unsafe {
        match from.dtype.element_size() {
            size if from.is_packed() => {
                copy_rows((to, len * size), (from.first, step), len * size, rows)
            }
            1 => of::<u8>(to, from, len, (rows, step)),
            2 => of::<u16>(to.cast(), from, len, (rows, step)),
            4 => of::<u32>(to.cast(), from, len, (rows, step)),
            8 => of::<u64>(to.cast(), from, len, (rows, step)),
            _ => of::<u128>(to.cast(), from, len, (rows, step)),
        }
    }
}

/// [`cast`] within one dtype.
#[inline]
unsafe fn copy(to: Run, from: Run, len: usize) {
    /// `T` has the size of an element.
    unsafe fn spaced<T: Copy>(to: Run, from: Run, len: usize) {
        // SAFETY: every index is below `len`.
        unsafe {
            if to.step == size_of::<T>() && from.step == 0 {
                let (out, value) = (to.at::<T>(0), from.at::<T>(0).read_unaligned());
                vectorize(
                    #[inline(always)]
                    move || (0..len).for_each(|i| out.add(i).write_unaligned(value)),
                );
            } else if to.step == size_of::<T>() && from.step == size_of::<T>().wrapping_neg() {
                let (out, last) = (to.at::<T>(0), from.at::<T>(0));
                vectorize(
                    #[inline(always)]
                    move || {
                        (0..len)
                            .for_each(|i| out.add(i).write_unaligned(last.sub(i).read_unaligned()))
                    },
                );
            } else {
                (0..len)
                    .for_each(|i| to.at::<T>(i).write_unaligned(from.at::<T>(i).read_unaligned()));
            }
        }
    }
    // SAFETY: the caller vouches for the runs.
    unsafe {
        match to.dtype.element_size() {
            size if to.step == size && from.step == size => {
                to.first.copy_from_nonoverlapping(from.first, len * size);
            }
            1 => spaced::<u8>(to, from, len),
            2 => spaced::<u16>(to, from, len),
            4 => spaced::<u32>(to, from, len),
            8 => spaced::<u64>(to, from, len),
            _ => spaced::<u128>(to, from, len),
        }
    }
}

/// [`cast`] between packed runs of two real dtypes. If one is a narrow float, the other is float32.
unsafe fn cast_packed(to: Run, from: Run, len: usize) {
    use ScalarType::{BFloat16, Double, Float, Half};

    macro_rules! with_float8 {
        ($dtype:expr, $T:ident => $body:expr, else $other:expr) => {
            with_type!($dtype, $T => $body, $other, [Float8E5m2: Float8E5m2, Float8E4m3fn: Float8E4m3fn,
                Float8E5m2fnuz: Float8E5m2fnuz, Float8E4m3fnuz: Float8E4m3fnuz, Float8E8m0fnu: Float8E8m0fnu])
        };
    }
    macro_rules! with_primitive {
        ($dtype:expr, $T:ident => $body:expr) => {
            with_type!($dtype, $T => $body, cast_rare(to, from, len),
                [Bool: bool, Byte: u8, Char: i8, Short: i16, Int: i32, Long: i64, Float: f32, Double: f64])
        };
    }
    let is_integer =
        !to.dtype.is_floating_point() && to.dtype.is_signed() || to.dtype == ScalarType::Byte;
    // SAFETY: each arm accesses the two runs as their own dtypes, or as integers of the same size,
    // and the caller vouches for the runs.
    unsafe {
        match (to.dtype, from.dtype) {
            (Float, Half) => f16::kernels().copy.run((to.at(0), 0), (from.first, 0), [1, len]),
            (Half, Float) => simd::narrow_to_half(to.at(0), from.at(0), len),
            (Float, BFloat16) => map(to, from, len, |x: u16| u32::from(x) << 16),
            (BFloat16, Float) => map(to, from, len, |x: f32| x.cast::<bf16>()),
            (_, Float) if is_integer && truncate::<f32>(to, from, len) => {}
            (_, Double) if is_integer && truncate::<f64>(to, from, len) => {}
            (Float, dtype) if dtype.is_floating_point() && dtype != Double => {
                with_float8!(dtype, T => map(to, from, len, T::to_f32), else unreachable!());
            }
            _ => with_float8!(to.dtype, T => map(to, from, len, T::from_f32), else {
                with_primitive!(to.dtype, T => with_primitive!(from.dtype, U => map(to, from, len, U::cast::<T>)));
            }),
        }
    }
}

/// Casts packed floats to integers if all fit an `i32`, and says whether they do. A cast that saturates
/// does not vectorise.
unsafe fn truncate<T: Element + num_traits::Float>(to: Run, from: Run, len: usize) -> bool {
    let mut buffer = Buffer::new();
    (0..len).step_by(Buffer::LEN).all(|start| {
        let out = Run { first: to.at(start), ..to };
        let integers = if to.dtype == ScalarType::Int { out } else { buffer.run(ScalarType::Int) };
        let count = Buffer::LEN.min(len - start);
        // SAFETY: the caller vouches for the runs, the buffer has room, and what is converted fits.
        unsafe {
            let floats = slice::from_raw_parts(from.at::<T>(start), count);
            let fit = vectorize(
                #[inline(always)]
                move || {
                    // A flag as wide as the elements needs no packing.
                    let mut misfits = 0_u32;
                    for (i, &x) in floats.iter().enumerate() {
                        let fits = x.abs() < 2e9_f64.cast();
                        let x = if fits { x } else { T::default() };
                        let whole = match T::DTYPE {
                            ScalarType::Float => x.cast::<f32>().to_int_unchecked(),
                            _ => x.cast::<f64>().to_int_unchecked(),
                        };
                        integers.first.cast::<i32>().add(i).write(whole);
                        misfits |= u32::from(!fits);
                    }
                    misfits == 0
                },
            );
            if to.dtype != ScalarType::Int {
                cast(out, integers, count);
            }
            fit
        }
    })
}

/// # Safety
///
/// As for [`cast`], and the runs must be packed, and hold `T` and `U`.
#[inline(always)]
unsafe fn map<T: Copy, U: Copy>(to: Run, from: Run, len: usize, convert: impl Fn(U) -> T) {
    let (out, input) = (to.at::<T>(0), from.at::<U>(0));
    vectorize(
        #[inline(always)]
        move || {
            for i in 0..len {
                // SAFETY: the index is below `len`.
                unsafe { out.add(i).write(convert(*input.add(i))) };
            }
        },
    );
}

/// [`cast`] where a dtype is complex.
unsafe fn cast_complex(to: Run, from: Run, len: usize) {
    let part = |run: Run, at: usize| {
        let dtype = run.dtype.to_real();
        Run { first: run.first.wrapping_add(at * dtype.element_size()), dtype, ..run }
    };
    let zero = Value::default();
    let zeros = Run { first: zero.as_ptr(), step: 0, dtype: to.dtype.to_real() };
    // SAFETY: the caller vouches for the runs, and a complex number is two real ones.
    unsafe {
        if to.dtype == ScalarType::Bool {
            return cast_rare(to, from, len);
        }
        cast(part(to, 0), part(from, 0), len);
        if to.dtype.is_complex() {
            cast(part(to, 1), if from.dtype.is_complex() { part(from, 1) } else { zeros }, len);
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
