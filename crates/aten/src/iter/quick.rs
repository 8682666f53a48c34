//! Further inner loops for the ops that do so little to each element that staging it would take longer.
//!
//! They convert 16-bit floats in registers, and hold there the last inputs if those repeat along a run.

use std::ptr::NonNull;

use super::loops::{Argument, Closure, Run};
use super::{OPERANDS, PARAMETERS};
use crate::ScalarType;
use crate::cpu::cast::Value;
use crate::cpu::simd::map_halves;
use crate::cpu::vectorize;

/// Like [`floats`](super::floats), with the [`Quick`] loops too.
macro_rules! cheap_floats {
    ($($closure:tt)+) => {
        &[
            {
                type T = f32;
                $crate::iter::Loop::with_quick_ones(#[inline(always)] $($closure)+)
            },
            {
                type T = f64;
                $crate::iter::loops!(@one { $($closure)+ })
            },
        ]
    };
}
pub(crate) use cheap_floats;

/// The loops for each of [`STORED`], by how many of the last inputs repeat. Such an input is one float32, and the
/// other operands are as for any [`Run`].
#[derive(Clone, Copy)]
pub(crate) struct Quick([[Option<Run>; OPERANDS - 1]; STORED.len()]);

const STORED: [ScalarType; 3] = [ScalarType::Float, ScalarType::BFloat16, ScalarType::Half];

impl Quick {
    pub(super) const NONE: Self = Self([[None; OPERANDS - 1]; STORED.len()]);

    #[inline]
    pub(super) fn get(&self, dtype: ScalarType, repeated: usize) -> Option<Run> {
        self.0[STORED.iter().position(|&stored| stored == dtype)?][repeated]
    }

    pub(super) const fn of<F: Cheap<A>, A>() -> Self {
        const fn one<F: Cheap<A>, A, const KIND: usize, const REPEATED: usize>() -> Option<Run> {
            if REPEATED < F::INPUTS { Some(F::run_quick::<KIND, REPEATED>) } else { None }
        }
        Self([
            [None, one::<F, A, 0, 1>(), one::<F, A, 0, 2>()],
            [one::<F, A, 1, 0>(), one::<F, A, 1, 1>(), one::<F, A, 1, 2>()],
            [one::<F, A, 2, 0>(), one::<F, A, 2, 1>(), one::<F, A, 2, 2>()],
        ])
    }
}

/// An input or the parameters, in float32.
pub(crate) trait Single: Argument {
    /// Its value if it repeats, and otherwise any.
    ///
    /// # Safety
    ///
    /// The source of an input that repeats has a float32.
    unsafe fn held(source: Self::Source, repeats: bool) -> Self;

    /// The element of an input whose bits `read` finds from its first. The parameters are as they are held.
    fn element(self, source: Self::Source, read: impl Fn(*mut u8) -> u32) -> Self;
}

/// Gives a NaN a lower half of zeros, as it has in a bfloat16.
#[inline(always)]
fn plain(x: f32) -> f32 {
    if x.is_nan() { f32::NAN } else { x }
}

/// The nearest bfloat16, in the upper half. A NaN must be [`plain`], and arithmetic on such numbers gives no other.
#[inline(always)]
fn rounded(x: f32) -> u32 {
    x.to_bits().wrapping_add(0x7fff + (x.to_bits() >> 16 & 1))
}

impl Single for f32 {
    #[inline(always)]
    unsafe fn held(source: *mut f32, repeats: bool) -> f32 {
        // SAFETY: the caller's.
        if repeats { plain(unsafe { *source }) } else { 0.0 }
    }

    #[inline(always)]
    fn element(self, source: *mut f32, read: impl Fn(*mut u8) -> u32) -> f32 {
        f32::from_bits(read(source.cast()))
    }
}

impl<const N: usize> Single for [f32; N] {
    #[inline(always)]
    unsafe fn held(source: Self, _: bool) -> Self {
        source.map(plain)
    }

    #[inline(always)]
    fn element(self, _: Self, _: impl Fn(*mut u8) -> u32) -> Self {
        self
    }
}

/// A closure from [`Single`]s to a float32.
pub(crate) trait Cheap<A>: Closure<A> {
    /// # Safety
    ///
    /// The closure has no size, and the contract of [`Quick`] holds for the dtype `STORED[KIND]`.
    unsafe fn run_quick<const KIND: usize, const REPEATED: usize>(
        operands: [*mut u8; OPERANDS],
        parameters: &[Value; PARAMETERS],
        len: usize,
    ) -> bool;
}

/// Which of an input's bits make the element at an index.
#[derive(Clone, Copy)]
enum Part {
    Float,
    /// Those of a pair of bfloat16, whose elements need no shuffle to become float32.
    Lower,
    Upper,
    Alone,
}

impl Part {
    /// # Safety
    ///
    /// The input has that element.
    #[inline(always)]
    unsafe fn read(self, first: *mut u8, index: usize) -> u32 {
        // SAFETY: the caller's.
        unsafe {
            let word = first.cast::<u32>().wrapping_add(index);
            match self {
                Self::Float => *word,
                Self::Lower => word.read_unaligned() << 16,
                Self::Upper => word.read_unaligned() & 0xffff_0000,
                Self::Alone => u32::from(*first.cast::<u16>().add(index)) << 16,
            }
        }
    }
}

/// Only as an argument can a closure have attributes.
#[inline(always)]
fn inlined<F: Fn(Part, usize) -> f32>(closure: F) -> F {
    closure
}

macro_rules! cheap {
    ($($argument:ident: $Type:ident at $place:literal),+) => {
        impl<F, $($Type: Single),+> Cheap<($($Type,)+)> for F
        where
            F: Copy + Fn($($Type),+) -> f32,
        {
            unsafe fn run_quick<const KIND: usize, const REPEATED: usize>(
                [out, inputs @ ..]: [*mut u8; OPERANDS],
                parameters: &[Value; PARAMETERS],
                len: usize,
            ) -> bool {
                // SAFETY: a value of no size can be read from any aligned address.
                let function: F = unsafe { NonNull::dangling().read() };
                let repeats = |place: usize| place + REPEATED >= Self::INPUTS;
                $(let $argument = $Type::source(inputs.get($place).copied(), parameters);)+
                // SAFETY: the contract of `Quick`, here and below.
                $(let $argument = ($argument, unsafe { $Type::held($argument, repeats($place)) });)+
                if const { matches!(STORED[KIND], ScalarType::Half) } {
                    let inputs = inputs.map(|input| input.cast_const().cast());
                    // SAFETY: as above.
                    unsafe {
                        map_halves(out.cast(), inputs, move |place| !repeats(place), len, #[inline(always)] move |wide| function($({
                            let ((source, held), own) = ($argument, wide.get($place).copied().unwrap_or_default());
                            if repeats($place) { held } else { held.element(source, |_| own.to_bits()) }
                        }),+));
                    }
                    return true;
                }
                // SAFETY: as above.
                vectorize(#[inline(always)] move || unsafe {
                    let apply = inlined(#[inline(always)] |part: Part, index: usize| function($({
                        let (source, held) = $argument;
                        if repeats($place) { held } else { held.element(source, |first| part.read(first, index)) }
                    }),+));
                    if const { matches!(STORED[KIND], ScalarType::Float) } {
                        for index in 0..len {
                            out.cast::<f32>().add(index).write(apply(Part::Float, index));
                        }
                        return;
                    }
                    for index in 0..len / 2 {
                        let (lower, upper) = (apply(Part::Lower, index), apply(Part::Upper, index));
                        let pair = rounded(lower) >> 16 | rounded(upper) & 0xffff_0000;
                        out.cast::<u32>().add(index).write_unaligned(pair);
                    }
                    if len % 2 == 1 {
                        out.cast::<u16>().add(len - 1).write((rounded(apply(Part::Alone, len - 1)) >> 16) as u16);
                    }
                });
                true
            }
        }
    };
}

cheap!(a: A at 0);
cheap!(a: A at 0, b: B at 1);
cheap!(a: A at 0, b: B at 1, c: C at 2);
cheap!(a: A at 0, b: B at 1, c: C at 2, d: D at 3);
