//! One step of a recurrent network.

use std::borrow::Cow;

use crate::base::op::{Op, bail, ensure};
use crate::tensor::Precision::Lower;
use crate::{LinearOptions, Result, Tensor};

/// The weights of one cell, which is one direction of one layer.
///
/// A cell of width `H` has `G` gates, whose rows are stacked: 1 in a plain cell, 3 in a GRU (reset,
/// update, new) and 4 in an LSTM (input, forget, cell, output).
#[derive(Clone, Copy, Debug)]
pub struct RnnWeights<'a> {
    input: &'a Tensor,
    hidden: &'a Tensor,
    biases: [Option<&'a Tensor>; 2],
    projection: Option<&'a Tensor>,
}

impl<'a> RnnWeights<'a> {
    /// The matrices for the input, `[G * H, inputs]`, and for the hidden state, `[G * H, H]`.
    pub fn new(weight_ih: &'a Tensor, weight_hh: &'a Tensor) -> Self {
        Self { input: weight_ih, hidden: weight_hh, biases: [None; 2], projection: None }
    }

    /// Sets the biases of the two products, each `[G * H]`.
    #[must_use]
    pub fn with_biases(
        mut self,
        bias_ih: impl Into<Option<&'a Tensor>>,
        bias_hh: impl Into<Option<&'a Tensor>>,
    ) -> Self {
        self.biases = [bias_ih.into(), bias_hh.into()];
        self
    }

    /// Lets an LSTM project its hidden state by a matrix `[P, H]`. That state, the output and the rows
    /// of `weight_hh` then have the width `P`.
    #[must_use]
    pub fn with_projection(mut self, weight_hr: impl Into<Option<&'a Tensor>>) -> Self {
        self.projection = weight_hr.into();
        self
    }
}

/// The next hidden state `tanh(W_ih x + b_ih + W_hh h + b_hh)`, for an input `[batch, inputs]` and a
/// state `[batch, H]`.
#[track_caller]
pub fn rnn_tanh_cell(input: &Tensor, hidden: &Tensor, weights: RnnWeights) -> Result<Tensor> {
    once(Op::new("rnn_tanh_cell"), Kind::Tanh, input, [hidden], weights).map(|[hidden]| hidden)
}

/// Like [`rnn_tanh_cell`], with `relu`.
#[track_caller]
pub fn rnn_relu_cell(input: &Tensor, hidden: &Tensor, weights: RnnWeights) -> Result<Tensor> {
    once(Op::new("rnn_relu_cell"), Kind::Relu, input, [hidden], weights).map(|[hidden]| hidden)
}

/// The next hidden state of a gated recurrent unit. The sizes are as for [`rnn_tanh_cell`].
#[track_caller]
pub fn gru_cell(input: &Tensor, hidden: &Tensor, weights: RnnWeights) -> Result<Tensor> {
    once(Op::new("gru_cell"), Kind::Gru, input, [hidden], weights).map(|[hidden]| hidden)
}

/// The next hidden state and cell state of an LSTM. The sizes are as for [`rnn_tanh_cell`].
#[track_caller]
pub fn lstm_cell(
    input: &Tensor,
    state: (&Tensor, &Tensor),
    weights: RnnWeights,
) -> Result<(Tensor, Tensor)> {
    once(Op::new("lstm_cell"), Kind::Lstm, input, state.into(), weights).map(Into::into)
}

fn once<const N: usize>(
    op: Op,
    kind: Kind,
    input: &Tensor,
    state: [&Tensor; N],
    weights: RnnWeights,
) -> Result<[Tensor; N]> {
    let (input, state, cell) =
        (lowered(op, input)?, all_lowered(op, &state)?, Cell::new(op, kind, weights)?);
    op.composite(|| {
        let &[batch, _] = input.sizes() else {
            bail!(op, Shape, "expected an input [batch, inputs], got sizes {:?}", input.sizes());
        };
        cell.check(op, &input, &state, batch)?;
        cell.step(&cell.of_input(&input)?, &state).map(into_array)
    })
}

/// The input as autocast gives it to any of these ops.
pub(super) fn lowered(op: Op, tensor: &Tensor) -> Result<Tensor> {
    Lower.cast(op, tensor).map(Cow::into_owned)
}

pub(super) fn all_lowered(op: Op, tensors: &[&Tensor]) -> Result<State> {
    tensors.iter().map(|tensor| lowered(op, tensor)).collect()
}

/// The hidden state, and after it an LSTM's cell state.
pub(super) type State = Vec<Tensor>;

pub(super) fn into_array<const N: usize>(state: State) -> [Tensor; N] {
    state.try_into().expect("a step keeps the number of states")
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Tanh,
    Relu,
    Gru,
    Lstm,
}

/// [`RnnWeights`] after autocast.
pub(super) struct Cell {
    kind: Kind,
    input: Tensor,
    hidden: Tensor,
    biases: [Option<Tensor>; 2],
    projection: Option<Tensor>,
}

impl Cell {
    /// This is called outside the composite, where autocast applies.
    pub(super) fn new(op: Op, kind: Kind, weights: RnnWeights) -> Result<Self> {
        let RnnWeights { input, hidden, biases: [of_input, of_hidden], projection } = weights;
        let any = |tensor: Option<&Tensor>| tensor.map(|tensor| lowered(op, tensor)).transpose();
        let (input, hidden) = (lowered(op, input)?, lowered(op, hidden)?);
        let (biases, projection) = ([any(of_input)?, any(of_hidden)?], any(projection)?);
        Ok(Self { kind, input, hidden, biases, projection })
    }

    /// `input` is a matrix with a row for each input. The state is for `batch` of them at a time.
    pub(super) fn check(&self, op: Op, input: &Tensor, state: &State, batch: i64) -> Result<()> {
        op.check_floating(input.dtype())?;
        let gates = match self.kind {
            Kind::Tanh | Kind::Relu => 1,
            Kind::Gru => 3,
            Kind::Lstm => 4,
        };
        let projects = self.projection.is_some();
        ensure!(op, !projects || gates == 4, InvalidArgument, "only an LSTM has a projection");
        let (rows, columns) = match *self.hidden.sizes() {
            [rows, columns] if rows > 0 && rows % gates == 0 => (rows, columns),
            ref sizes => bail!(op, Shape, "weight_hh of sizes {sizes:?} is not for {gates} gates"),
        };
        let width = rows / gates;
        let outputs = if projects { columns } else { width };
        let expected: [(&str, Option<&Tensor>, &[i64]); 7] = [
            ("weight_ih", Some(&self.input), &[rows, input.sizes()[1]]),
            ("weight_hh", Some(&self.hidden), &[rows, outputs]),
            ("bias_ih", self.biases[0].as_ref(), &[rows]),
            ("bias_hh", self.biases[1].as_ref(), &[rows]),
            ("weight_hr", self.projection.as_ref(), &[outputs, width]),
            ("a hidden state", state.first(), &[batch, outputs]),
            ("a cell state", state.get(1), &[batch, width]),
        ];
        for (name, tensor, expected) in expected {
            let Some(tensor) = tensor else { continue };
            let sizes = tensor.sizes();
            ensure!(
                op,
                sizes == expected,
                Shape,
                "expected {name} of sizes {expected:?}, got {sizes:?}"
            );
            op.check_same_dtype(input.array(), tensor.array())?;
            op.check_same_device(input.array(), tensor.array())?;
        }
        Ok(())
    }

    /// The part of the gates that does not depend on the state, for any number of steps at once.
    pub(super) fn of_input(&self, input: &Tensor) -> Result<Tensor> {
        let bias = match &self.biases {
            // A GRU's reset gate scales the other bias.
            [own, _] if self.kind == Kind::Gru => own.clone(),
            [Some(own), Some(other)] => Some((own + other)?),
            [own, other] => own.clone().or(other.clone()),
        };
        input.linear_with(&self.input, LinearOptions::new().with_bias(&bias))
    }

    /// The next state, given this step's rows of [`of_input`](Self::of_input).
    pub(super) fn step(&self, of_input: &Tensor, state: &State) -> Result<State> {
        let (hidden, dtype) = (&state[0], of_input.dtype());
        let (wide, gates) = (dtype.op_math(), || of_input.addmm(hidden, &self.hidden.t()?));
        Ok(match self.kind {
            Kind::Tanh => vec![gates()?.tanh()?],
            Kind::Relu => vec![gates()?.relu()?],
            Kind::Gru => {
                let options = LinearOptions::new().with_bias(&self.biases[1]);
                let of_hidden = hidden.linear_with(&self.hidden, options)?.to(wide)?;
                let widths = [2 * hidden.sizes()[1], hidden.sizes()[1]];
                let x = of_input.split_with_sizes(widths, 1)?;
                let h = of_hidden.split_with_sizes(widths, 1)?;
                let open = (&x[0] + &h[0])?.sigmoid()?.chunk(2, 1)?;
                let new = x[1].to(wide)?.addcmul(&open[0], &h[1])?.tanh()?;
                vec![new.lerp(&hidden.to(wide)?, &open[1])?.to(dtype)?]
            }
            Kind::Lstm => {
                let gates = gates()?.to(wide)?;
                let (open, width) = (gates.sigmoid()?.chunk(4, 1)?, state[1].sizes()[1]);
                let new = gates.narrow(1, 2 * width, width)?.tanh()?;
                let cell = (&open[1] * &state[1])?.addcmul(&open[0], &new)?;
                let mut hidden = (&open[3] * cell.tanh()?)?.to(dtype)?;
                if let Some(projection) = &self.projection {
                    hidden = hidden.linear(projection)?;
                }
                vec![hidden, cell.to(dtype)?]
            }
        })
    }
}
