//! Modules for one step of a recurrent network.

use aten::{Result, Tensor};

use super::{CellWeights, Kind, RnnNonlinearity, State, each};
use crate::base::{call, config, ensure};
use crate::{Input, Module};

config! {
    /// The optional arguments of [`RnnCell::new_with`], [`GruCell::new_with`] and [`LstmCell::new_with`].
    CellConfig {
        /// With `false`, the cell has no biases.
        with_bias => bias: bool = true,
        /// Sets the activation of an [`RnnCell`], which is `tanh` otherwise.
        with_nonlinearity => nonlinearity: Option<RnnNonlinearity> = None,
    }
}

macro_rules! cells {
    ($($(#[$doc:meta])+ $cell:ident: $kind:expr, $state:ty;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Debug, Module)]
        #[non_exhaustive]
        pub struct $cell {
            /// The parameters, which have the names of its fields.
            #[module(flatten)]
            pub weights: CellWeights,
            #[module(skip)]
            kind: Kind,
        }

        impl $cell {
            /// A cell with PyTorch's initial values, and a state of `width` for each sample.
            #[track_caller]
            pub fn new(inputs: i64, width: i64) -> Result<Self> {
                Self::new_with(inputs, width, CellConfig::new())
            }

            /// [`new`](Self::new) with optional arguments.
            #[track_caller]
            pub fn new_with(inputs: i64, width: i64, config: CellConfig) -> Result<Self> {
                call(concat!(stringify!($cell), "::new"), || {
                    let kind = $kind.with(config.nonlinearity)?;
                    let weights = CellWeights::new(kind.gates(), inputs, width, config.bias, None)?;
                    Ok(Self { weights, kind })
                })
            }

            /// The state after `x`, which is `[batch, inputs]` or `[inputs]`. With `None`, the state
            /// before it is zeros.
            #[track_caller]
            pub fn forward<'a>(
                &self,
                x: impl Input,
                state: impl Into<Option<&'a $state>>,
            ) -> Result<$state> {
                let (x, state) = (x.into_tensor()?, state.into().map(State::parts));
                let next = call(stringify!($cell), || step(self.kind, &self.weights, &x, state))?;
                Ok(State::from_parts(&next))
            }
        }
    )+};
}

cells! {
    /// One step of an [`Rnn`](super::Rnn).
    #[doc(alias = "RNNCell")]
    RnnCell: Kind::Plain(RnnNonlinearity::Tanh), Tensor;
    /// One step of a [`Gru`](super::Gru).
    #[doc(alias = "GRUCell")]
    GruCell: Kind::Gru, Tensor;
    /// One step of an [`Lstm`](super::Lstm). Its state is the hidden state and the cell state.
    #[doc(alias = "LSTMCell")]
    LstmCell: Kind::Lstm, (Tensor, Tensor);
}

fn step(
    kind: Kind,
    own: &CellWeights,
    x: &Tensor,
    state: Option<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    if x.dim() == 1 {
        let state = state.map(|state| each(state, |part| part.unsqueeze(0))).transpose()?;
        return each(step(kind, own, &x.unsqueeze(0)?, state)?, |part| part.squeeze(0));
    }
    ensure!(x.dim() == 2, Shape, "expected an input of rank 1 or 2, got sizes {:?}", x.sizes());
    let state = state.map_or_else(|| kind.zeros(own, &x.sizes()[..1], x), Ok)?;
    let (hidden, weights) = (&state[0], own.borrowed());
    Ok(match kind {
        Kind::Plain(RnnNonlinearity::Tanh) => vec![aten::rnn_tanh_cell(x, hidden, weights)?],
        Kind::Plain(RnnNonlinearity::Relu) => vec![aten::rnn_relu_cell(x, hidden, weights)?],
        Kind::Gru => vec![aten::gru_cell(x, hidden, weights)?],
        Kind::Lstm => aten::lstm_cell(x, (hidden, &state[1]), weights)?.parts(),
    })
}
