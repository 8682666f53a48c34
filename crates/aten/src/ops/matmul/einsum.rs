//! Einstein's summation convention.

use super::contract::{LabelList, Term, contract};
use super::order::Label;
use crate::base::op::{Op, bail, ensure};
use crate::tensor::Precision::Lower;
use crate::{MAX_RANK, Result, Tensor};

/// The labels of an ellipsis follow those of the letters, and end here.
const END: Label = 52 + MAX_RANK as Label;

/// Multiplies the operands, and sums over the subscripts that the output lacks.
///
/// The equation has a letter for each dimension of each operand, with commas between the operands,
/// and then `->` and the letters of the output. Without those, the output has the letters that
/// occur once, in alphabetical order with capitals first. A letter that an operand repeats takes
/// its diagonal, `...` stands for any other dimensions, and sizes of 1 broadcast.
///
/// Up to eight operands are multiplied in the order that takes the fewest multiplications, and more
/// in an order that is found greedily.
///
/// ```
/// let q = aten::ones([2, 5, 8], aten::Device::CPU)?;
/// let k = aten::ones([2, 7, 8], aten::Device::CPU)?;
/// assert_eq!(aten::einsum("...qd,...kd->...qk", &[&q, &k])?.sizes(), [2, 5, 7]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn einsum(equation: &str, operands: &[impl AsRef<Tensor>]) -> Result<Tensor> {
    run(Op::new("einsum"), equation, &Vec::from_iter(operands.iter().map(AsRef::as_ref)))
}

fn run(op: Op, equation: &str, operands: &[&Tensor]) -> Result<Tensor> {
    let (inputs, output) =
        equation.split_once("->").map_or((equation, None), |(a, b)| (a, Some(b)));
    let (named, given) = (inputs.split(',').count(), operands.len());
    ensure!(op, named == given, InvalidArgument, "{equation:?} has {named} operands, not {given}");

    let (mut terms, mut counts, mut widest) = (Vec::new(), [0_usize; END as usize], 0);
    for (text, operand) in inputs.split(',').zip(operands) {
        let (subscripts, sizes) = (Subscripts::parse(op, text)?, operand.sizes());
        let rest = sizes.len().checked_sub(subscripts.letters.len());
        let Some(rest) = rest.filter(|&rest| rest == 0 || subscripts.ellipsis.is_some()) else {
            bail!(op, Shape, "the subscripts {text:?} do not fit sizes {sizes:?}");
        };
        let labels = subscripts.labels(rest);
        labels.iter().for_each(|&label| counts[usize::from(label)] += 1);
        widest = widest.max(rest);
        terms.push(Term::new(&*Lower.cast(op, operand)?, labels));
    }

    let count = |label: &Label| counts[usize::from(*label)];
    let output = match output {
        Some(text) => Subscripts::parse(op, text)?,
        None => {
            let letters = (0..52).filter(|label| count(label) == 1).collect();
            Subscripts { letters, ellipsis: Some(0) }
        }
    };
    for (at, label) in output.letters.iter().enumerate() {
        ensure!(
            op,
            count(label) > 0 && !output.letters[..at].contains(label),
            InvalidArgument,
            "the output of {equation:?} repeats a subscript, or has one that no operand has"
        );
    }
    op.composite(|| contract(op, terms, &output.labels(widest)))
}

/// Those of one operand, or of the output.
struct Subscripts {
    letters: LabelList,
    /// How many of the letters come before the ellipsis.
    ellipsis: Option<usize>,
}

impl Subscripts {
    fn parse(op: Op, text: &str) -> Result<Self> {
        let label = |letter: char| match letter {
            'A'..='Z' => Ok(letter as Label - b'A'),
            'a'..='z' => Ok(letter as Label - b'a' + 26),
            _ => bail!(op, InvalidArgument, "expected letters and at most one `...`, got {text:?}"),
        };
        let letters = |part: &str| -> Result<LabelList> {
            part.chars().filter(|&letter| letter != ' ').map(label).collect()
        };
        let Some((before, after)) = text.split_once("...") else {
            return Ok(Self { letters: letters(text)?, ellipsis: None });
        };
        let mut all = letters(before)?;
        let ellipsis = Some(all.len());
        all.extend(letters(after)?);
        Ok(Self { letters: all, ellipsis })
    }

    /// The labels, where an ellipsis stands for `rest` dimensions. Ellipses are aligned at their
    /// ends.
    fn labels(&self, rest: usize) -> LabelList {
        let mut labels = self.letters.clone();
        if let Some(at) = self.ellipsis {
            labels.insert_many(at, END - rest as Label..END);
        }
        labels
    }
}
