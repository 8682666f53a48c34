//! [`Spec`], the description of an input or an output.

use std::fmt;
use std::ops::RangeInclusive;

use aten::ScalarType;

use super::Turn;
use crate::symbolic::Expr;

/// An input or an output of a program. It prints as `int64 [s0, 24]`.
#[derive(Clone, Debug)]
pub struct Spec {
    pub(super) name: String,
    pub(crate) way: Vec<Turn>,
    /// Its name in the graph.
    pub(super) placeholder: String,
    pub(super) sizes: Vec<Size>,
    pub(crate) dtype: ScalarType,
    /// Its place among the graph's inputs or outputs.
    pub(crate) position: usize,
    pub(crate) form: Form,
}

/// What an input or an output is in Python.
#[derive(Clone, Debug)]
pub(crate) enum Form {
    Tensor {
        was_on_cpu: bool,
    },
    /// An integer input, with the value that it was traced with.
    Integer {
        value: Size,
        sample: Option<i64>,
    },
    /// A number that is returned.
    Number,
}

impl Spec {
    /// The way to it through `forward`'s arguments or its result, joined with dots: `input_ids`,
    /// `batch.mask`, `logits`, or `1.0` for the first item of the second of two results. A result that is
    /// a single tensor is named `0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn dtype(&self) -> ScalarType {
        self.dtype
    }

    /// The size of each dimension. What is a number in Python has none.
    pub fn sizes(&self) -> &[Size] {
        &self.sizes
    }

    /// The integers that a call gives for it: its sizes, or its own value.
    pub(super) fn extents(&self) -> &[Size] {
        match &self.form {
            Form::Integer { value, .. } => std::slice::from_ref(value),
            _ => &self.sizes,
        }
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = Vec::from_iter(self.sizes.iter().map(|size| size.text.as_str()));
        f.pad(&format!("{} [{}]", self.dtype, sizes.join(", ")))
    }
}

/// The size of one dimension. It prints as a number, or as a formula such as `2 * s0 + 1` of the symbols
/// that PyTorch gave the dynamic sizes. Sizes of one symbol must agree.
#[derive(Clone, Debug)]
pub struct Size {
    pub(super) text: String,
    pub(super) range: RangeInclusive<i64>,
    /// It is `None` for a formula that we cannot read.
    pub(super) formula: Option<Expr>,
}

impl Size {
    /// The size, unless it is dynamic.
    pub fn fixed(&self) -> Option<i64> {
        (self.range.start() == self.range.end()).then(|| *self.range.start())
    }

    /// The least and the greatest value, which is `i64::MAX` if there is no bound. The program's
    /// guards may refuse some of those between.
    pub fn range(&self) -> RangeInclusive<i64> {
        self.range.clone()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
