//! The kernels, for any instruction set. Each needs that of its vectors, and memory as its arguments say.

use std::array;

use super::{Lines, Number, ROWS, Stored, Tile, prefetch};
use crate::{Element, ScalarType};

/// Numbers side by side. Its functions need its instruction set.
pub(super) trait Vector: Copy {
    type Lane: Number;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Lane>();
    /// Whether there are 32 registers, and not 16.
    const IS_ROOMY: bool;

    unsafe fn splat(value: Self::Lane) -> Self;
    unsafe fn plus(self, other: Self) -> Self;
    unsafe fn times_plus(self, factor: Self, addend: Self) -> Self;
    /// The lanes of both in turn.
    unsafe fn zip(self, other: Self) -> [Self; 2];
    /// Stores the first `count` lanes.
    unsafe fn store(self, to: *mut Self::Lane, count: usize);
}

pub(super) trait Load<E>: Vector {
    /// Widens `count` elements. Any other lanes are zero.
    unsafe fn load(from: *const E, count: usize) -> Self;
}

impl<T: Number> Vector for [T; 4] {
    type Lane = T;
    const IS_ROOMY: bool = cfg!(target_arch = "aarch64") && size_of::<T>() == 4;

    #[inline(always)]
    unsafe fn splat(value: T) -> Self {
        [value; 4]
    }

    #[inline(always)]
    unsafe fn plus(self, other: Self) -> Self {
        array::from_fn(|lane| self[lane].plus(other[lane]))
    }

    #[inline(always)]
    unsafe fn times_plus(self, factor: Self, addend: Self) -> Self {
        array::from_fn(|lane| self[lane].times_plus(factor[lane], addend[lane]))
    }

    #[inline(always)]
    unsafe fn zip(self, other: Self) -> [Self; 2] {
        [[self[0], other[0], self[1], other[1]], [self[2], other[2], self[3], other[3]]]
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T, count: usize) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            to.cast::<u8>().copy_from_nonoverlapping(self.as_ptr().cast(), count * size_of::<T>())
        };
    }
}

impl<T: Number, E: Stored> Load<E> for [T; 4] {
    #[inline(always)]
    unsafe fn load(from: *const E, count: usize) -> Self {
        // No bit may change, since a transposition moves elements of other types.
        let widen = |x: E| match E::DTYPE {
            ScalarType::BFloat16 => bytemuck::cast(u32::from(bytemuck::cast::<E, u16>(x)) << 16),
            ScalarType::Half => Element::cast(x),
            _ => bytemuck::cast(x),
        };
        array::from_fn(|lane| {
            if lane < count {
                // SAFETY: the caller vouches for `count` elements.
                widen(unsafe { from.add(lane).read_unaligned() })
            } else {
                T::default()
            }
        })
    }
}

/// The [`Kernels`](super::Kernels) of a vector and a stored type, compiled with some features.
macro_rules! kernels {
    ($vector:ty, $stored:ty $(, $features:literal)?) => {{
        use $crate::cpu::simd::{Kernels, Lines, Mover, Tile, tiles};
        type Lane = <$vector as tiles::Vector>::Lane;
        tiles::kernels!(@one [$($features)?] multiply<$vector, $stored>(tile: &Tile<Lane>));
        tiles::kernels!(@one [$($features)?] dots<$vector, $stored>(tile: &Tile<Lane>));
        tiles::kernels!(@one [$($features)?] copy<$vector, $stored>(to: Lines<*mut Lane>, from: Lines<*const u8>, sizes: [usize; 2]));
        tiles::kernels!(@one [$($features)?] turn<$vector, $stored>(to: Lines<*mut Lane>, from: Lines<*const u8>, sizes: [usize; 2]));
        let lanes = <$vector as tiles::Vector>::LANES;
        let columns = if <$vector as tiles::Vector>::IS_ROOMY { 4 * lanes } else { 2 * lanes };
        Kernels { size: size_of::<$stored>(), lanes, columns, multiply, dots, copy: Mover(copy), turn: Mover(turn) }
    }};
    (@one [$($features:literal)?] $name:ident<$vector:ty, $stored:ty>($($argument:ident: $type:ty),+)) => {
        $(#[target_feature(enable = $features)])?
        unsafe fn $name($($argument: $type),+) {
            // SAFETY: the caller vouches for the arguments and for the instruction set.
            unsafe { tiles::$name::<$vector, $stored>($($argument),+) }
        }
    };
}
pub(super) use kernels;

#[inline(always)]
pub(super) unsafe fn multiply<V: Load<E> + Load<<V as Vector>::Lane>, E>(tile: &Tile<V::Lane>) {
    macro_rules! across {
        ($vectors:literal) => {
            match tile.rows {
                ..=2 => multiply_shape::<V, E, 2, $vectors>(tile),
                3..=4 => multiply_shape::<V, E, 4, $vectors>(tile),
                _ => multiply_shape::<V, E, ROWS, $vectors>(tile),
            }
        };
    }
    // SAFETY: the caller's.
    unsafe {
        match tile.columns.div_ceil(V::LANES) {
            4 if V::IS_ROOMY => across!(4),
            3 if V::IS_ROOMY => across!(3),
            2 => across!(2),
            _ => across!(1),
        }
    }
}

/// A tile of up to `R` rows, whose columns end in the last of `N` vectors.
#[inline(always)]
unsafe fn multiply_shape<
    V: Load<E> + Load<<V as Vector>::Lane>,
    E,
    const R: usize,
    const N: usize,
>(
    tile: &Tile<V::Lane>,
) {
    let Tile { a: (a, a_step), b: (b, b_step), c: (c, c_step), rows, columns, depth, adds } = *tile;
    let count = |at: usize| if at + 1 < N { V::LANES } else { columns - at * V::LANES };
    let mut lines = [a; R];
    for (row, line) in lines.iter_mut().enumerate() {
        *line = a.wrapping_add(row.min(rows - 1) * a_step);
        prefetch(c.wrapping_add(row * c_step).cast::<V>(), N);
    }
    // SAFETY: the caller's.
    unsafe {
        let zero = V::splat(Default::default());
        let (mut sums, mut factors) = ([[zero; N]; R], [zero; N]);
        for term in 0..depth {
            for (at, factor) in factors.iter_mut().enumerate() {
                *factor = V::load(b.cast::<E>().add(term * b_step + at * V::LANES), count(at));
            }
            for (sums, line) in sums.iter_mut().zip(&lines) {
                let x = V::splat(*line.add(term));
                for at in 0..N {
                    sums[at] = x.times_plus(factors[at], sums[at]);
                }
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            if row < rows {
                for (at, &sum) in sums.iter().enumerate() {
                    let out = c.add(row * c_step + at * V::LANES);
                    let sum =
                        if adds { V::load(out.cast_const(), count(at)).plus(sum) } else { sum };
                    sum.store(out, count(at));
                }
            }
        }
    }
}

/// It reads the four quarters of the columns side by side, since memory serves four long streams faster
/// than one. The first rows bring four columns into the cache, and the later ones fetch the next four.
#[inline(always)]
pub(super) unsafe fn dots<V: Load<E> + Load<<V as Vector>::Lane>, E>(tile: &Tile<V::Lane>) {
    let Tile { b: (b, b_step), rows, columns, .. } = *tile;
    let (quarter, most) = (columns.div_ceil(4), if V::IS_ROOMY { 4 } else { 3 });
    for first in 0..quarter {
        let places = [first, first + quarter, first + 2 * quarter, first + 3 * quarter];
        let line = |at: usize| b.cast::<E>().wrapping_add(places[at].min(columns - 1) * b_step);
        let lines = [line(0), line(1), line(2), line(3)];
        for (pass, top) in (0..rows).step_by(most).enumerate() {
            let ahead = lines[pass % 4].wrapping_add(b_step);
            // SAFETY: the caller's.
            unsafe {
                match (rows - top).min(most) {
                    4 if V::IS_ROOMY => dots_shape::<V, E, 4>(tile, top, lines, places, ahead),
                    3 => dots_shape::<V, E, 3>(tile, top, lines, places, ahead),
                    2 => dots_shape::<V, E, 2>(tile, top, lines, places, ahead),
                    _ => dots_shape::<V, E, 1>(tile, top, lines, places, ahead),
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn dots_shape<V: Load<E> + Load<<V as Vector>::Lane>, E, const R: usize>(
    tile: &Tile<V::Lane>,
    top: usize,
    lines: [*const E; 4],
    places: [usize; 4],
    ahead: *const E,
) {
    let Tile { a: (a, a_step), c: (c, c_step), columns, depth, adds, .. } = *tile;
    // SAFETY: the caller's.
    unsafe {
        let zero = V::splat(Default::default());
        let (mut sums, mut factors) = ([[zero; 4]; R], [zero; R]);
        macro_rules! step {
            ($term:expr, $count:expr) => {
                for (row, factor) in factors.iter_mut().enumerate() {
                    *factor = V::load(a.add((top + row) * a_step + $term), $count);
                }
                for (at, line) in lines.iter().enumerate() {
                    let y = V::load(line.add($term), $count);
                    for (sums, factor) in sums.iter_mut().zip(&factors) {
                        sums[at] = factor.times_plus(y, sums[at]);
                    }
                }
            };
        }
        let (whole, rest) = (depth / V::LANES, depth % V::LANES);
        for at in 0..whole {
            prefetch(ahead.wrapping_add(at * V::LANES), 1);
            step!(at * V::LANES, V::LANES);
        }
        if rest > 0 {
            step!(whole * V::LANES, rest);
        }
        for (row, &sums) in sums.iter().enumerate() {
            for (place, sum) in places.into_iter().zip(totals(sums)) {
                if place < columns {
                    let out = c.add((top + row) * c_step + place);
                    *out = if adds { (*out).plus(sum) } else { sum };
                }
            }
        }
    }
}

/// The sum of each one's lanes.
#[inline(always)]
unsafe fn totals<V: Vector>([a, b, c, d]: [V; 4]) -> [V::Lane; 4] {
    // SAFETY: the caller vouches for the instruction set, and no vector has more than 16 lanes.
    unsafe {
        let ([a, c], [b, d]) = (a.zip(c), b.zip(d));
        let [low, high] = a.plus(c).zip(b.plus(d));
        let mut fours = [[V::Lane::default(); 4]; 4];
        low.plus(high).store(fours.as_mut_ptr().cast(), V::LANES);
        let mut totals = fours[0];
        for &four in &fours[1..V::LANES / 4] {
            totals = Vector::plus(totals, four);
        }
        totals
    }
}

#[inline(always)]
pub(super) unsafe fn copy<V: Load<E>, E>(
    (to, to_step): Lines<*mut V::Lane>,
    (from, from_step): Lines<*const u8>,
    [rows, columns]: [usize; 2],
) {
    let (whole, rest) = (columns / V::LANES, columns % V::LANES);
    for row in 0..rows {
        // SAFETY: the caller's.
        unsafe {
            let (to, from) = (to.add(row * to_step), from.cast::<E>().add(row * from_step));
            for at in 0..whole {
                V::load(from.add(at * V::LANES), V::LANES).store(to.add(at * V::LANES), V::LANES);
            }
            if rest > 0 {
                V::load(from.add(whole * V::LANES), rest).store(to.add(whole * V::LANES), rest);
            }
        }
    }
}

#[inline(always)]
pub(super) unsafe fn turn<V: Load<E>, E>(
    (to, to_step): Lines<*mut V::Lane>,
    (from, from_step): Lines<*const u8>,
    [rows, columns]: [usize; 2],
) {
    // SAFETY: the caller's, and no vector has more than 16 lanes.
    unsafe {
        let zero = V::splat(Default::default());
        for left in (0..columns).step_by(V::LANES) {
            for top in (0..rows).step_by(V::LANES) {
                let (height, width) = (V::LANES.min(rows - top), V::LANES.min(columns - left));
                let (to, from) =
                    (to.add(top * to_step + left), from.cast::<E>().add(left * from_step + top));
                let mut square = [zero; 16];
                for (at, line) in square[..V::LANES].iter_mut().enumerate() {
                    prefetch(from.wrapping_add((at + V::LANES) * from_step), 1);
                    *line = V::load(from.add(at.min(width - 1) * from_step), height);
                }
                // Each perfect shuffle moves one bit from the number of the line to that of the lane.
                for _ in 0..V::LANES.ilog2() {
                    let old = square;
                    for at in 0..V::LANES / 2 {
                        [square[2 * at], square[2 * at + 1]] = old[at].zip(old[at + V::LANES / 2]);
                    }
                }
                for (at, line) in square[..V::LANES].iter().enumerate() {
                    if at < height {
                        line.store(to.add(at * to_step), width);
                    }
                }
            }
        }
    }
}
