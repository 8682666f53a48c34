//! Recurrent networks, and their cells.

mod cells;
mod networks;

use aten::{Result, RnnWeights, Tensor};

pub use self::cells::{CellConfig, GruCell, LstmCell, RnnCell};
pub use self::networks::{Gru, Lstm, Rnn, RnnConfig};
use crate::base::ensure;
use crate::{Module, init};

/// The activation of an [`Rnn`] or an [`RnnCell`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RnnNonlinearity {
    /// The hyperbolic tangent.
    #[default]
    Tanh,
    /// The positive part.
    Relu,
}

/// The parameters of one cell, as [`aten::RnnWeights`] describes them.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct CellWeights {
    /// Of sizes `[gates * width, inputs]`.
    pub weight_ih: Tensor,
    /// Of sizes `[gates * width, outputs]`.
    pub weight_hh: Tensor,
    /// Of sizes `[gates * width]`.
    pub bias_ih: Option<Tensor>,
    /// Of sizes `[gates * width]`.
    pub bias_hh: Option<Tensor>,
    /// An LSTM's projection, of sizes `[outputs, width]`. Without one, there are `width` outputs.
    pub weight_hr: Option<Tensor>,
}

impl CellWeights {
    /// PyTorch's initial values.
    fn new(
        gates: i64,
        inputs: i64,
        width: i64,
        bias: bool,
        projection: Option<i64>,
    ) -> Result<Self> {
        ensure!(
            inputs > 0 && width > 0,
            Shape,
            "a cell cannot have {inputs} inputs and width {width}"
        );
        let (rows, bound) = (gates.saturating_mul(width), 1.0 / (width as f64).sqrt());
        let drawn = |sizes: &[i64]| {
            let parameter = init::parameter(sizes)?;
            init::uniform_(&parameter, -bound, bound).and(Ok(parameter))
        };
        Ok(Self {
            weight_ih: drawn(&[rows, inputs])?,
            weight_hh: drawn(&[rows, projection.unwrap_or(width)])?,
            bias_ih: bias.then(|| drawn(&[rows])).transpose()?,
            bias_hh: bias.then(|| drawn(&[rows])).transpose()?,
            weight_hr: projection.map(|outputs| drawn(&[outputs, width])).transpose()?,
        })
    }

    fn borrowed(&self) -> RnnWeights<'_> {
        RnnWeights::new(&self.weight_ih, &self.weight_hh)
            .with_biases(&self.bias_ih, &self.bias_hh)
            .with_projection(&self.weight_hr)
    }

    /// The width of the hidden state, and that of an LSTM's cell state.
    fn widths(&self) -> Result<[i64; 2]> {
        Ok([self.weight_hh.size(1)?, self.weight_hr.as_ref().unwrap_or(&self.weight_hh).size(1)?])
    }
}

/// Which network or cell a module is.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Plain(RnnNonlinearity),
    Gru,
    Lstm,
}

impl Kind {
    /// This kind with a nonlinearity, which only a plain one can choose.
    fn with(self, nonlinearity: Option<RnnNonlinearity>) -> Result<Self> {
        let Some(nonlinearity) = nonlinearity else { return Ok(self) };
        ensure!(self.gates() == 1, InvalidArgument, "a gated cell has no choice of nonlinearity");
        Ok(Self::Plain(nonlinearity))
    }

    fn gates(self) -> i64 {
        match self {
            Self::Plain(_) => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    /// A state of zeros, with the leading sizes `outer` and the dtype and device of `x`.
    fn zeros(self, weights: &CellWeights, outer: &[i64], x: &Tensor) -> Result<Vec<Tensor>> {
        let widths = weights.widths()?.into_iter().take(1 + usize::from(self == Self::Lstm));
        widths.map(|width| aten::zeros([outer, &[width]].concat(), x.options())).collect()
    }
}

/// What a module carries from one step to the next: one tensor, or an LSTM's two.
trait State {
    fn parts(&self) -> Vec<Tensor>;

    fn from_parts(parts: &[Tensor]) -> Self;
}

impl State for Tensor {
    fn parts(&self) -> Vec<Tensor> {
        vec![self.clone()]
    }

    fn from_parts(parts: &[Tensor]) -> Self {
        parts[0].clone()
    }
}

impl State for (Tensor, Tensor) {
    fn parts(&self) -> Vec<Tensor> {
        vec![self.0.clone(), self.1.clone()]
    }

    fn from_parts(parts: &[Tensor]) -> Self {
        (parts[0].clone(), parts[1].clone())
    }
}

fn each(parts: Vec<Tensor>, change: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Vec<Tensor>> {
    parts.iter().map(change).collect()
}
