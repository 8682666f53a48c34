//! Printing tensors as PyTorch does.

mod number;

use std::fmt;

use self::number::Cells;
use crate::base::op::Op;
use crate::base::shape::{self, Dims};
use crate::{MAX_RANK, Result, Scalar, ScalarType, Tensor, cpu};

const PREFIX: &str = "tensor(";
const LINE_WIDTH: usize = 80;
const DEFAULT_PRECISION: usize = 4;
/// A tensor with more elements than this shows only the ends of each long dimension.
const THRESHOLD: i64 = 1000;
/// The items that show at each end.
const EDGE: i64 = 3;

/// Prints as Python's `print(tensor)` does. A precision, as in `{:.2}`, sets the decimals.
///
/// This waits for a GPU tensor, and copies only the elements that show. If they cannot be read, as
/// inside a capture, the reason is printed in their place.
///
/// ```
/// let x = aten::Tensor::from_slice(&[1.5_f64, -2.0, 30.0, 4.0], [2, 2])?;
/// assert_eq!(
///     format!("{x:.2}"),
///     "tensor([[ 1.50, -2.00],\n        [30.00,  4.00]], dtype=torch.float64)"
/// );
/// # Ok::<(), aten::Error>(())
/// ```
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::from(PREFIX);
        let mut needs_sizes = self.is_empty() && self.rank() > 1;
        if self.is_empty() {
            text += "[]";
        } else {
            let abridged = self.numel() > THRESHOLD;
            match shown_values(Op::new("print"), self, abridged) {
                Ok(values) => {
                    let precision = f.precision().unwrap_or(DEFAULT_PRECISION);
                    let cells = Cells::new(&values, self.dtype(), precision);
                    let (out, values) = (&mut text, &mut values.iter());
                    Page { out, values, cells, abridged }.block(self.sizes(), PREFIX.len());
                }
                Err(error) => {
                    text += &format!("<{error}>");
                    needs_sizes = true;
                }
            }
        }

        // PyTorch's count of the columns in use starts two too high.
        let mut column = text.rsplit('\n').next().map_or(0, str::len) + 2;
        f.write_str(&text)?;
        for note in notes(self, needs_sizes) {
            column += note.len() + 2;
            if column > LINE_WIDTH {
                column = PREFIX.len() + note.len();
                write!(f, ",\n{note:>column$}")?;
            } else {
                write!(f, ", {note}")?;
            }
        }
        f.write_str(")")
    }
}

/// What the values do not tell of the tensor.
fn notes(tensor: &Tensor, needs_sizes: bool) -> impl Iterator<Item = String> {
    let (dtype, default) = (tensor.dtype(), crate::default_dtype());
    let complex = match default {
        ScalarType::Double => ScalarType::ComplexDouble,
        _ => ScalarType::ComplexFloat,
    };
    let is_evident =
        !tensor.is_empty() && [ScalarType::Bool, ScalarType::Long, complex].contains(&dtype);
    let sizes = || tensor.sizes().iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
    let notes = [
        tensor.is_cuda().then(|| format!("device='{}'", tensor.device())),
        needs_sizes.then(|| format!("size=({})", sizes())),
        (dtype != default && !is_evident).then(|| format!("dtype=torch.{dtype}")),
        match tensor.grad_fn() {
            Some(op) => Some(format!("grad_fn=<{op}>")),
            None => tensor.requires_grad().then(|| "requires_grad=True".into()),
        },
    ];
    notes.into_iter().flatten()
}

fn is_cut(size: i64, abridged: bool) -> bool {
    abridged && size > 2 * EDGE
}

/// The elements that are printed, in row-major order.
fn shown_values(op: Op, tensor: &Tensor, abridged: bool) -> Result<Vec<Scalar>> {
    // The two ends of a dimension are a view, with one more dimension to choose the end. Any long
    // dimension that finds the rank used up is copied whole.
    let (mut sizes, mut strides, mut copied) = (Dims::new(), Dims::new(), Dims::new());
    let mut spare = MAX_RANK - tensor.rank();
    for (&size, &stride) in tensor.sizes().iter().zip(tensor.strides()) {
        if is_cut(size, abridged) && spare > 0 {
            spare -= 1;
            sizes.extend([2, EDGE]);
            strides.extend([(size - EDGE) * stride, stride]);
            copied.push(2 * EDGE);
        } else {
            sizes.push(size);
            strides.push(stride);
            copied.push(size);
        }
    }
    let ends = tensor.array().restride(sizes, strides, tensor.storage_offset());
    let host = op.on_host(&ends)?;

    let mut places = vec![0];
    for (&size, stride) in copied.iter().zip(shape::contiguous_strides(&copied)) {
        let shown = (0..size).filter(|&i| !is_cut(size, abridged) || i < EDGE || i >= size - EDGE);
        places = places.iter().flat_map(|at| shown.clone().map(move |i| at + i * stride)).collect();
    }
    let (dtype, width) = (host.dtype(), host.element_size());
    cpu::borrow(op, [], [&host], |[], [host]| {
        let element = |at: &i64| &host.bytes()[*at as usize * width..][..width];
        places.iter().map(|at| cpu::cast::to_scalar(element(at), dtype)).collect()
    })
}

/// Lays out the values in nested brackets.
struct Page<'a, 'v> {
    out: &'a mut String,
    values: &'a mut std::slice::Iter<'v, Scalar>,
    cells: Cells,
    abridged: bool,
}

impl Page<'_, '_> {
    /// Prints a block of these sizes, whose bracket is in column `indent`.
    fn block(&mut self, sizes: &[i64], indent: usize) {
        let Some((&size, inner)) = sizes.split_first() else {
            return self.out.extend(self.values.next().map(|&value| self.cells.print(value)));
        };
        let gap = is_cut(size, self.abridged).then_some(EDGE as usize);
        let items = gap.map_or(size as usize, |edge| 2 * edge + 1);
        let (per_line, ellipsis) = match inner {
            [] => (((LINE_WIDTH - indent) / (self.cells.width() + 2)).max(1), " ..."),
            _ => (1, "..."),
        };
        let new_line = format!(",{}{}", "\n".repeat(inner.len().max(1)), " ".repeat(indent + 1));

        self.out.push('[');
        for item in 0..items {
            if item > 0 {
                *self.out += if item % per_line == 0 { &new_line } else { ", " };
            }
            if gap == Some(item) {
                *self.out += ellipsis;
            } else {
                self.block(inner, indent + 1);
            }
        }
        self.out.push(']');
    }
}
