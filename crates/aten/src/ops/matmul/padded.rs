//! Large products of 16-bit floats whose rows do not start at multiples of 16 bytes.
//!
//! A BLAS's fast kernels need aligned rows, and its others take about five times as long. A
//! vocabulary of 50,257 is the usual cause. Copies that are padded with zeros cost much less.

use super::product::Product;
use crate::Result;
use crate::array::Array;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::gpu::VECTOR_BYTES;

/// The fewest multiplications that make up for the further launches, and for each copied element.
const LEAST: f64 = 2e9;
const LEAST_FOR_AN_ELEMENT: f64 = 384.0;

/// The sizes that `c`, `a` and `b` are padded to. One that can stay where it is has none.
pub(super) struct Padding([Option<[i64; 3]>; 3]);

impl Padding {
    /// The padding of a product that is faster with one.
    pub(super) fn of(Product { c, a, b, .. }: &Product) -> Option<Self> {
        let work = c.numel() as f64 * a.sizes()[2] as f64;
        if c.element_size() != 2 || work < LEAST {
            return None;
        }
        // Each matrix has two of the product's rows, columns and terms.
        let matrices = [(c, [0, 1]), (a, [0, 2]), (b, [2, 1])];
        let mut sizes = [c.sizes()[1], c.sizes()[2], a.sizes()[2]];
        for (matrix, axes) in matrices {
            let size = &mut sizes[axes[along(matrix) - 1]];
            *size = (*size as usize).next_multiple_of(VECTOR_BYTES / 2) as i64;
        }
        let padded = matrices.map(|(matrix, [rows, columns])| {
            let wanted = [c.sizes()[0], sizes[rows], sizes[columns]];
            (matrix.sizes() != wanted || !matrix.has_whole_pieces(along(matrix))).then_some(wanted)
        });
        let copied: f64 =
            padded.iter().flatten().map(|sizes| sizes.iter().product::<i64>() as f64).sum();
        (copied > 0.0 && copied * LEAST_FOR_AN_ELEMENT <= work).then_some(Self(padded))
    }

    /// The padded product. Its result goes back to the first one's with [`unpad`].
    pub(super) fn apply(self, op: Op, product: &Product) -> Result<Product> {
        let (Self([of_c, of_a, of_b]), Product { c, a, b, beta, .. }) = (self, product);
        let pad = |matrix: &Array, sizes: Option<[i64; 3]>, is_read: bool| -> Result<Array> {
            let Some(sizes @ [batches, rows, columns]) = sizes else { return Ok(matrix.clone()) };
            let padded = match along(matrix) {
                2 => op.empty(&sizes, c.dtype(), c.device())?,
                _ => op.empty(&[batches, columns, rows], c.dtype(), c.device())?.transposed(1, 2),
            };
            if is_read {
                for dim in [1, 2].into_iter().filter(|&dim| sizes[dim] > matrix.sizes()[dim]) {
                    let start = matrix.sizes()[dim];
                    op.fill(&padded.part(dim, start, sizes[dim] - start, 1), 0.into())?;
                }
                op.copy(&corner(&padded, matrix), matrix)?;
            }
            Ok(padded)
        };
        let (a, b) = (pad(a, of_a, true)?, pad(b, of_b, true)?);
        Ok(Product { c: pad(c, of_c, beta.cast())?, a, b, ..*product })
    }
}

pub(super) fn unpad(op: Op, padded: &Product, Product { c, .. }: &Product) -> Result<()> {
    if padded.c.is_alias_of(c) { Ok(()) } else { op.copy(c, &corner(&padded.c, c)) }
}

/// The dimension that is innermost in memory.
fn along(matrix: &Array) -> usize {
    let [_, row, column] = dims(matrix.strides());
    if row == 1 && column != 1 { 1 } else { 2 }
}

fn corner(padded: &Array, like: &Array) -> Array {
    padded.part(1, 0, like.sizes()[1], 1).part(2, 0, like.sizes()[2], 1)
}
