//! From a closure over numbers to the CPU's inner loop.
//!
//! A closure takes one argument for each input, and then an array of the parameters if there are any:
//! `|x: T, [beta, threshold]: [T; 2]|`. Parameters are numbers that take no part in promotion.

use std::{array, ptr::NonNull};

use super::quick::{Cheap, Quick};
use super::{OPERANDS, PARAMETERS, Signature};
use crate::cpu::cast::Value;
use crate::cpu::math::Guess;
use crate::cpu::vectorize;
use crate::{Complex, Element, ScalarType, bf16, f16};

/// `loops!([f32, f64] { |x: T| -x })` compiles a closure once for each type, which it calls `T`.
macro_rules! loops {
    ([$($type:ty),+] $closure:tt) => {
        &[$({
            type T = $type;
            $crate::iter::loops!(@one $closure)
        }),+]
    };
    (@one { $($closure:tt)+ }) => {
        $crate::iter::Loop::new(<T as $crate::Element>::DTYPE, #[inline(always)] $($closure)+)
    };
}

/// The loop of a closure in which `T` is `bool`.
macro_rules! bools {
    ($($closure:tt)+) => { $crate::iter::loops!([bool] { $($closure)+ }) };
}

/// The loops of a closure in which `T` is each integer type that ops compute on.
macro_rules! integers {
    ($($closure:tt)+) => { $crate::iter::loops!([u8, i8, i16, i32, i64] { $($closure)+ }) };
}

/// The loops of a closure in which `T` is `f32` and `f64`.
macro_rules! floats {
    ($($closure:tt)+) => { $crate::iter::loops!([f32, f64] { $($closure)+ }) };
}

/// The loops of a closure in which `T` is `f16` and `bf16`, for an op that only changes bits.
macro_rules! halves {
    ($($closure:tt)+) => { $crate::iter::loops!([$crate::f16, $crate::bf16] { $($closure)+ }) };
}

/// The loops of a closure in which `T` is `bool`, each integer type and each float.
macro_rules! every_type {
    ($($closure:tt)+) => {
        $crate::iter::loops!([bool, u8, i8, i16, i32, i64, f32, f64] { $($closure)+ })
    };
}

/// The loops of a closure in which `T` is `Complex<f32>` and `Complex<f64>`.
macro_rules! complexes {
    ($($closure:tt)+) => {
        $crate::iter::loops!([$crate::Complex<f32>, $crate::Complex<f64>] { $($closure)+ })
    };
}

/// The loops of the function of this name in [`cpu::complex`](crate::cpu::complex).
macro_rules! analytic {
    ($function:ident) => {
        $crate::iter::complexes!(|z: T| {
            $crate::Element::cast::<T>($crate::cpu::complex::$function($crate::Element::cast(z)))
        })
    };
}

pub(crate) use {analytic, bools, complexes, every_type, floats, halves, integers, loops};

/// An inner loop: `(output and inputs, parameters, len)`. It returns false if it has stopped at an
/// integer division by zero.
///
/// Each pointer that the op uses must lead to `len` packed, aligned elements of the loop's type
/// for that operand. The inputs must be valid, and the output must be the caller's to write and
/// overlap none of them.
pub(super) type Run = unsafe fn([*mut u8; OPERANDS], &[Value; PARAMETERS], usize) -> bool;

/// An inner loop, with the types that it reads and writes.
pub(crate) struct Loop {
    pub(super) run: Run,
    pub(super) quick: Option<Quick>,
    /// The dtype that arithmetic is done in.
    pub(super) dtype: ScalarType,
    pub(super) inputs: usize,
    pub(super) parameters: usize,
    out: ScalarType,
    arguments: &'static [(ScalarType, usize)],
}

impl Loop {
    pub(crate) const fn new<F: Closure<A>, A>(dtype: ScalarType, _: F) -> Self {
        assert!(size_of::<F>() == 0, "a scalar function captures nothing");
        let arguments = F::ARGUMENTS;
        let (inputs, (_, parameters)) = (F::INPUTS, arguments[arguments.len() - 1]);
        assert!(inputs < OPERANDS && parameters <= PARAMETERS, "there are too many arguments");
        let out = <F::Outcome as Outcome>::Element::DTYPE;
        Self { run: F::run, quick: None, dtype, inputs, parameters, out, arguments }
    }

    /// The loop for float32, with its [`Quick`] ones.
    pub(crate) const fn with_quick_ones<F: Cheap<A>, A>(closure: F) -> Self {
        Self { quick: Some(Quick::of::<F, A>()), ..Self::new(ScalarType::Float, closure) }
    }

    /// Whether the types are those that the iterator prepares for an op of this signature.
    pub(super) const fn fits(&self, signature: Signature) -> bool {
        let mut fits = self.out as u8 == signature.result_dtype(self.dtype) as u8;
        let mut index = 0;
        while index < self.arguments.len() {
            let (dtype, parameters) = self.arguments[index];
            fits &= dtype as u8 == signature.input_dtype(index, self.dtype) as u8;
            fits &= (parameters > 0) == (index == self.inputs);
            index += 1;
        }
        fits
    }
}

/// An argument of a closure: an element of an input, or the array of parameters.
pub(crate) trait Argument: Copy {
    /// Its dtype, and the number of parameters that it stands for.
    const KIND: (ScalarType, usize);
    /// What stays the same throughout a loop.
    type Source: Copy;

    fn source(input: Option<*mut u8>, parameters: &[Value; PARAMETERS]) -> Self::Source;

    /// # Safety
    ///
    /// The source of an input has a valid element at `index`.
    unsafe fn at(source: Self::Source, index: usize) -> Self;
}

macro_rules! elements {
    ($($type:ty),+) => {$(
        impl Argument for $type {
            const KIND: (ScalarType, usize) = (Self::DTYPE, 0);
            type Source = *mut Self;

            #[inline(always)]
            fn source(input: Option<*mut u8>, _: &[Value; PARAMETERS]) -> *mut Self {
                input.unwrap_or_default().cast()
            }

            #[inline(always)]
            unsafe fn at(source: *mut Self, index: usize) -> Self {
                // SAFETY: the caller's promise.
                unsafe { *source.add(index) }
            }
        }

        impl Outcome for $type {
            type Element = Self;

            #[inline(always)]
            fn value(self) -> Option<Self> {
                Some(self)
            }
        }
    )+};
}

elements!(bool, u8, i8, i16, i32, i64, f16, bf16, f32, f64, Complex<f32>, Complex<f64>);

impl<T: Element, const N: usize> Argument for [T; N] {
    const KIND: (ScalarType, usize) = (T::DTYPE, N);
    type Source = Self;

    #[inline(always)]
    fn source(_: Option<*mut u8>, parameters: &[Value; PARAMETERS]) -> Self {
        array::from_fn(|index| parameters[index].get())
    }

    #[inline(always)]
    unsafe fn at(source: Self, _: usize) -> Self {
        source
    }
}

/// What a closure returns: an element, a [`Guess`], or an `Option` that is `None` for a division by zero.
pub(crate) trait Outcome {
    type Element: Element;

    fn value(self) -> Option<Self::Element>;

    /// The value, if `value` was only a guess.
    #[inline(always)]
    fn correction(&self) -> Option<impl Fn() -> Self::Element> {
        None::<fn() -> _>
    }
}

impl<T: Element, F: Fn() -> T + Copy> Outcome for Guess<T, F> {
    type Element = T;

    #[inline(always)]
    fn value(self) -> Option<T> {
        Some(self.value)
    }

    #[inline(always)]
    fn correction(&self) -> Option<impl Fn() -> T> {
        (!self.is_right).then_some(self.exact)
    }
}

impl<T: Element> Outcome for Option<T> {
    type Element = T;

    #[inline(always)]
    fn value(self) -> Self {
        self
    }
}

/// A closure with the tuple of arguments `A`.
pub(crate) trait Closure<A>: Copy {
    const ARGUMENTS: &'static [(ScalarType, usize)];
    const INPUTS: usize =
        Self::ARGUMENTS.len() - (Self::ARGUMENTS[Self::ARGUMENTS.len() - 1].1 > 0) as usize;
    type Outcome: Outcome;

    /// # Safety
    ///
    /// The closure has no size, and the contract of [`Run`] holds.
    unsafe fn run(
        operands: [*mut u8; OPERANDS],
        parameters: &[Value; PARAMETERS],
        len: usize,
    ) -> bool;
}

macro_rules! closure {
    ($($argument:ident: $Type:ident),+) => {
        impl<F, O: Outcome, $($Type: Argument),+> Closure<($($Type,)+)> for F
        where
            F: Copy + Fn($($Type),+) -> O,
        {
            const ARGUMENTS: &'static [(ScalarType, usize)] = &[$($Type::KIND),+];
            type Outcome = O;

            unsafe fn run(
                [out, inputs @ ..]: [*mut u8; OPERANDS],
                parameters: &[Value; PARAMETERS],
                len: usize,
            ) -> bool {
                // SAFETY: a value of no size can be read from any aligned address.
                let function: F = unsafe { NonNull::dangling().read() };
                let (out, mut inputs) = (out.cast::<O::Element>(), inputs.into_iter());
                $(let $argument = $Type::source(inputs.next(), parameters);)+
                vectorize(#[inline(always)] move || {
                    let mut has_guessed = false;
                    for index in 0..len {
                        // SAFETY: the contract of `Run`.
                        let outcome = unsafe { function($($Type::at($argument, index)),+) };
                        has_guessed |= outcome.correction().is_some();
                        let Some(value) = outcome.value() else { return false };
                        // SAFETY: the contract of `Run`.
                        unsafe { out.add(index).write(value) };
                    }
                    for index in 0..if has_guessed { len } else { 0 } {
                        // SAFETY: the contract of `Run`.
                        unsafe {
                            if let Some(exact) = function($($Type::at($argument, index)),+).correction() {
                                out.add(index).write(exact());
                            }
                        }
                    }
                    true
                })
            }
        }
    };
}

closure!(a: A);
closure!(a: A, b: B);
closure!(a: A, b: B, c: C);
closure!(a: A, b: B, c: C, d: D);
