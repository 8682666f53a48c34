//! The product of two matrices on one thread.
//!
//! With few rows, memory sets the speed, so the right factor is read once, where it lies and in its own
//! type. Otherwise blocks of it are packed into panels as wide as the kernel, which stay in the level 2
//! cache while the rows go by. The terms of a sum are cut by their number alone, so no result depends on
//! how a product is shared among threads.

use std::marker::PhantomData;
use std::ops::Range;

use super::simd::{Kernels, Number, ROWS, Stored, Tile, prefetch};
use super::{pieces, with_scratch};

/// The most terms that one call of a kernel adds up: from panels, from columns, and from rows in place.
const DEPTH: usize = 384;
const DEPTH_OF_COLUMNS: usize = 4096;
const DEPTH_OF_ROWS: usize = 16;
/// The most rows that count as few, for contiguous columns and for contiguous rows on the right.
const FEW_FOR_COLUMNS: usize = 32;
const FEW_FOR_ROWS: usize = 2 * ROWS;
/// A right factor of so many bytes stays in the level 1 cache, and needs no packing.
const SMALL: usize = 16 << 10;
/// The most rows on the left that are converted at a time.
const HEIGHT: usize = 170 * ROWS;

/// A factor that is computed on in `T`, and has contiguous rows or contiguous columns.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, T: 'static> {
    first: *const u8,
    sizes: [usize; 2],
    /// Between rows and between columns, in elements.
    steps: [usize; 2],
    kernels: &'static Kernels<T>,
    elements: PhantomData<&'a [u8]>,
}

impl<'a, T: Number> Matrix<'a, T> {
    /// Neither size is 0.
    pub(crate) fn new<E: Stored<Sum = T>>(
        elements: &'a [E],
        sizes: [usize; 2],
        steps: [usize; 2],
    ) -> Self {
        let steps =
            [0, 1].map(|dim| if sizes[dim] == 1 && steps[1 - dim] != 1 { 1 } else { steps[dim] });
        assert!(
            steps.contains(&1)
                && (sizes[0] - 1) * steps[0] + (sizes[1] - 1) * steps[1] < elements.len()
        );
        Self {
            first: elements.as_ptr().cast(),
            sizes,
            steps,
            kernels: E::kernels(),
            elements: PhantomData,
        }
    }

    pub(crate) fn sizes(self) -> [usize; 2] {
        self.sizes
    }

    pub(crate) fn t(self) -> Self {
        Self {
            sizes: [self.sizes[1], self.sizes[0]],
            steps: [self.steps[1], self.steps[0]],
            ..self
        }
    }

    #[inline]
    pub(crate) fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(!rows.is_empty() && !columns.is_empty());
        assert!(rows.end <= self.sizes[0] && columns.end <= self.sizes[1]);
        Self {
            first: self.at(rows.start, columns.start),
            sizes: [rows.len(), columns.len()],
            ..self
        }
    }

    fn at(self, row: usize, column: usize) -> *const u8 {
        self.first.wrapping_add((row * self.steps[0] + column * self.steps[1]) * self.kernels.size)
    }

    fn is_wide(self) -> bool {
        self.kernels.size == size_of::<T>()
    }

    /// Copies it to rows that are `step` apart.
    pub(crate) fn copy_to(self, to: &mut [T], step: usize) {
        let Self { first, sizes, steps, kernels, .. } = self;
        assert!((sizes[0] - 1) * step + sizes[1] <= to.len());
        // SAFETY: both sides were checked.
        unsafe {
            match steps[1] {
                1 => kernels.copy.run((to.as_mut_ptr(), step), (first, steps[0]), sizes),
                _ => kernels.turn.run((to.as_mut_ptr(), step), (first, steps[1]), sizes),
            }
        }
    }

    /// Copies it to panels of `width` columns that are `step` apart.
    pub(crate) fn pack(self, to: &mut [T], width: usize, step: usize) {
        let [rows, columns] = self.sizes;
        // Memory is read in long runs.
        for rows in pieces(0..rows, if self.steps[1] == 1 { 8 } else { rows }) {
            for (panel, columns) in pieces(0..columns, width).enumerate() {
                if self.steps[1] == 1 {
                    for row in rows.start + 8..rows.end + 8 {
                        prefetch(self.at(row, columns.start), columns.len() * self.kernels.size);
                    }
                }
                self.part(rows.clone(), columns)
                    .copy_to(&mut to[panel * step + rows.start * width..], width);
            }
        }
    }

    /// Lends it as contiguous rows of `T`, with the distance between them.
    #[inline]
    fn with_rows(self, work: impl FnOnce(*const T, usize)) {
        if self.is_wide() && self.steps[1] == 1 {
            return work(self.first.cast(), self.steps[0]);
        }
        // A line more keeps the rows out of each other's sets of the cache.
        let step = self.sizes[1].next_multiple_of(32) + 16;
        with_scratch(self.sizes[0] * step, |rows| {
            self.copy_to(rows, step);
            work(rows.as_ptr(), step);
        });
    }
}

// SAFETY: it stands for a shared slice.
unsafe impl<T> Sync for Matrix<'_, T> {}

/// Evenly spaced matrices.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a, T: 'static> {
    first: Matrix<'a, T>,
    len: usize,
    step: usize,
}

impl<'a, T: Number> Batch<'a, T> {
    pub(crate) fn new<E: Stored<Sum = T>>(
        elements: &'a [E],
        [len, sizes @ ..]: [usize; 3],
        [step, steps @ ..]: [usize; 3],
    ) -> Self {
        let last = Matrix::new(&elements[(len - 1) * step..], sizes, steps);
        Self { first: Matrix { first: elements.as_ptr().cast(), ..last }, len, step }
    }

    /// See Note [Pairs].
    pub(crate) fn of_pairs(mut self, is_paired: bool) -> Self {
        if is_paired {
            assert!(self.first.is_wide());
            self.first.kernels = T::kernels_for(true);
        }
        self
    }

    pub(crate) fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn get(self, index: usize) -> Matrix<'a, T> {
        assert!(index < self.len);
        let Self { first, step, .. } = self;
        Matrix { first: first.first.wrapping_add(index * step * first.kernels.size), ..first }
    }
}

/// How the right factor is read. All parts of one product go the same way.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    Columns,
    Rows { depth: usize },
    Panels,
}

impl Way {
    pub(crate) fn choose<T: Number>(rows: usize, b: Matrix<'_, T>) -> Self {
        let ([terms, columns], [row_step, column_step]) = (b.sizes, b.steps);
        // Summing the lanes of each result costs as much as some dozens of terms.
        let has_few_rows = rows <= FEW_FOR_COLUMNS.min(terms / 16).max(4) || columns <= 4;
        let is_tiny = column_step != 1 && rows * columns <= 32;
        if row_step == 1 && ((has_few_rows && terms >= 16) || is_tiny) {
            Self::Columns
        } else if column_step == 1 && terms * row_step.max(columns) * b.kernels.size <= SMALL {
            Self::Rows { depth: DEPTH }
        } else if column_step == 1 && rows <= FEW_FOR_ROWS {
            Self::Rows { depth: if columns <= 256 { 4 * DEPTH_OF_ROWS } else { DEPTH_OF_ROWS } }
        } else {
            Self::Panels
        }
    }

    /// Sets `c` to `a @ b`, or adds that to it.
    ///
    /// # Safety
    ///
    /// `c` points to the rows of the result, `c_step` apart, which nothing else uses meanwhile.
    #[inline]
    pub(crate) unsafe fn multiply<T: Number>(
        self,
        (c, c_step): (*mut T, usize),
        a: Matrix<'_, T>,
        b: Matrix<'_, T>,
        adds: bool,
    ) {
        let ([m, k], n) = (a.sizes, b.sizes[1]);
        assert!(k == b.sizes[0]);
        let most = match self {
            Self::Columns => DEPTH_OF_COLUMNS,
            Self::Rows { depth } => depth,
            Self::Panels => DEPTH,
        };
        let depth = if k <= most { k } else { k.div_ceil(k.div_ceil(most)).next_multiple_of(16) };
        let height = if self == Self::Columns { FEW_FOR_COLUMNS } else { HEIGHT };
        for rows in pieces(0..m, height) {
            for terms in pieces(0..k, depth) {
                let (a, b) = (a.part(rows.clone(), terms.clone()), b.part(terms.clone(), 0..n));
                a.with_rows(|first, step| {
                    let tile = Tile {
                        a: (first, step),
                        b: (b.first, b.steps[usize::from(self == Self::Columns)]),
                        c: (c.wrapping_add(rows.start * c_step), c_step),
                        rows: rows.len(),
                        columns: n,
                        depth: terms.len(),
                        adds: adds || terms.start > 0,
                    };
                    // SAFETY: the caller vouches for `c`, and the rest are parts of checked matrices.
                    unsafe { self.run(tile, b) };
                });
            }
        }
    }

    /// # Safety
    ///
    /// The tile points to what it describes, and its right factor is `b`.
    unsafe fn run<T: Number>(self, tile: Tile<T>, b: Matrix<'_, T>) {
        let kernels = b.kernels;
        assert!(self == Self::Panels || b.steps[usize::from(self != Self::Columns)] == 1);
        // SAFETY: the caller's, and the lines of `b` are those that each kernel takes.
        unsafe {
            match self {
                Self::Columns => (kernels.dots)(&tile),
                Self::Rows { .. } => cover(tile, kernels, kernels.columns * kernels.size),
                Self::Panels => {
                    let kernels = if b.is_wide() { kernels } else { T::kernels() };
                    let (width, step) = (kernels.columns, tile.depth * kernels.columns + 16);
                    // Processors with wider vectors have larger caches.
                    let bytes =
                        if kernels.lanes * size_of::<T>() == 64 { 400 << 10 } else { 200 << 10 };
                    let (needed, most) =
                        (tile.columns.div_ceil(width), bytes / size_of::<T>() / step);
                    let panels = needed.div_ceil(needed.div_ceil(most));
                    with_scratch(panels * step, |packed: &mut [T]| {
                        for columns in pieces(0..tile.columns, panels * width) {
                            b.part(0..tile.depth, columns.clone()).pack(packed, width, step);
                            let (b, c) = (packed.as_ptr().cast(), tile.c.0.add(columns.start));
                            let block = Tile {
                                b: (b, width),
                                c: (c, tile.c.1),
                                columns: columns.len(),
                                ..tile
                            };
                            cover(block, kernels, step * size_of::<T>());
                        }
                    });
                }
            }
        }
    }
}

/// Multiplies a block of any size, whose right factor has a panel at every `panel_bytes`.
///
/// # Safety
///
/// The block points to what it describes.
pub(crate) unsafe fn cover<T>(block: Tile<T>, kernels: &Kernels<T>, panel_bytes: usize) {
    let Tile { a: (a, a_step), b: (b, b_step), c: (c, c_step), rows, columns, depth, adds } = block;
    let panels = (columns + kernels.columns - 1) >> kernels.columns.trailing_zeros();
    for top in (0..rows).step_by(ROWS) {
        for panel in 0..panels {
            // The next rows may have to come from memory, so each panel fetches a share.
            let mut row = top + ROWS + panel;
            while row < rows.min(top + 2 * ROWS) {
                prefetch(a.wrapping_add(row * a_step), depth);
                row += panels;
            }
            let left = panel * kernels.columns;
            // SAFETY: the caller's.
            unsafe {
                (kernels.multiply)(&Tile {
                    a: (a.add(top * a_step), a_step),
                    b: (b.add(panel * panel_bytes), b_step),
                    c: (c.add(top * c_step + left), c_step),
                    rows: ROWS.min(rows - top),
                    columns: kernels.columns.min(columns - left),
                    depth,
                    adds,
                });
            }
        }
    }
}

/// Sets the rows of `c`, which are `step` apart, to `a @ b`, or adds that to them.
pub(crate) fn gemm<T: Number>(
    c: &mut [T],
    step: usize,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    adds: bool,
) {
    assert!((a.sizes[0] - 1) * step + b.sizes[1] <= c.len());
    // SAFETY: that was checked.
    unsafe { Way::choose(a.sizes[0], b).multiply((c.as_mut_ptr(), step), a, b, adds) };
}
