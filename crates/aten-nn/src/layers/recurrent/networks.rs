//! Modules that run layers of cells over whole sequences.

use aten::{PackedSequence, Result, RnnOptions, Tensor};

use super::{CellWeights, Kind, RnnNonlinearity, State, each};
use crate::base::{call, config, ensure};
use crate::{Dropout, Input, Module, Visit, Walk, WalkMut};

config! {
    /// The optional arguments of [`Rnn::new_with`], [`Gru::new_with`] and [`Lstm::new_with`].
    RnnConfig {
        /// Sets the number of layers, each of which takes the outputs of the one before.
        with_num_layers => num_layers: i64 = 1,
        /// With `false`, the cells have no biases.
        with_bias => bias: bool = true,
        /// Takes and gives `[batch, steps, width]`, and not `[steps, batch, width]`.
        with_batch_first => batch_first: bool = false,
        /// Sets the chance that an output of any layer but the last is dropped in training.
        with_dropout => dropout: f64 = 0.0,
        /// Gives each layer a second cell, which runs backwards in time.
        with_bidirectional => bidirectional: bool = false,
        /// Lets an [`Lstm`] project its hidden state to this smaller width.
        with_proj_size => proj_size: Option<i64> = None,
        /// Sets the activation of an [`Rnn`], which is `tanh` otherwise.
        with_nonlinearity => nonlinearity: Option<RnnNonlinearity> = None,
    }
}

macro_rules! networks {
    ($($(#[$doc:meta])+ $network:ident: $kind:expr, $state:ty;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct $network {
            /// The cells of each layer in turn, the forward one first. Their parameters have PyTorch's
            /// names, such as `weight_ih_l0` and `bias_hh_l1_reverse`.
            pub weights: Vec<CellWeights>,
            plan: Plan,
        }

        impl $network {
            /// One layer with PyTorch's initial values, and a state of `width` for each sequence.
            #[track_caller]
            pub fn new(inputs: i64, width: i64) -> Result<Self> {
                Self::new_with(inputs, width, RnnConfig::new())
            }

            /// [`new`](Self::new) with optional arguments.
            #[track_caller]
            pub fn new_with(inputs: i64, width: i64, config: RnnConfig) -> Result<Self> {
                call(concat!(stringify!($network), "::new"), || {
                    let plan = Plan::new($kind, config)?;
                    Ok(Self { weights: plan.weights(inputs, width)?, plan })
                })
            }

            /// The last layer's output at each step of `x`, and the state after the last step. `x` is
            /// `[steps, batch, inputs]` or `[steps, inputs]`, and the state starts as zeros.
            #[track_caller]
            pub fn forward(&self, x: impl Input) -> Result<(Tensor, $state)> {
                self.forward_with(x, None)
            }

            /// [`forward`](Self::forward) from a given state, whose tensors are `[cells, batch, width]`,
            /// without the batch if `x` has none.
            #[track_caller]
            pub fn forward_with<'a>(
                &self,
                x: impl Input,
                state: impl Into<Option<&'a $state>>,
            ) -> Result<(Tensor, $state)> {
                let (x, state) = (x.into_tensor()?, state.into().map(State::parts));
                let (y, last) = call(stringify!($network), || self.plan.padded(&self.weights, &x, state))?;
                Ok((y, State::from_parts(&last)))
            }

            /// [`forward_with`](Self::forward_with) for sequences of different lengths. The states are in
            /// the order that the batch had before it was packed.
            #[track_caller]
            pub fn forward_packed<'a>(
                &self,
                x: &PackedSequence,
                state: impl Into<Option<&'a $state>>,
            ) -> Result<(PackedSequence, $state)> {
                let state = state.into().map(State::parts);
                let (y, last) = call(stringify!($network), || self.plan.packed(&self.weights, x, state))?;
                Ok((y, State::from_parts(&last)))
            }
        }

        impl Visit for $network {
            fn visit(&self, walk: &mut Walk) {
                self.plan.visit(&self.weights, walk);
            }

            fn visit_mut(&mut self, walk: &mut WalkMut<'_>) {
                walk.field(&mut self.weights);
                walk.field(&mut self.plan.dropout);
            }
        }

        impl Module for $network {}
    )+};
}

networks! {
    /// Layers of plain recurrent cells.
    #[doc(alias = "RNN")]
    Rnn: Kind::Plain(RnnNonlinearity::Tanh), Tensor;
    /// Layers of gated recurrent units.
    #[doc(alias = "GRU")]
    Gru: Kind::Gru, Tensor;
    /// Layers of long short-term memory. Its state is the hidden state and the cell state.
    #[doc(alias = "LSTM")]
    Lstm: Kind::Lstm, (Tensor, Tensor);
}

/// All of a network but its parameters.
#[derive(Clone, Debug)]
struct Plan {
    kind: Kind,
    config: RnnConfig,
    dropout: Dropout,
}

/// The tensors of a state.
type Parts = Vec<Tensor>;

impl Plan {
    fn new(kind: Kind, config: RnnConfig) -> Result<Self> {
        Ok(Self {
            kind: kind.with(config.nonlinearity)?,
            config,
            dropout: Dropout::new(config.dropout)?,
        })
    }

    fn directions(&self) -> usize {
        1 + usize::from(self.config.bidirectional)
    }

    fn weights(&self, mut inputs: i64, width: i64) -> Result<Vec<CellWeights>> {
        let RnnConfig { num_layers, bias, proj_size, .. } = self.config;
        ensure!(num_layers > 0, InvalidArgument, "expected at least one layer, got {num_layers}");
        if let Some(size) = proj_size {
            ensure!(self.kind == Kind::Lstm, InvalidArgument, "only an LSTM has a projection");
            ensure!((1..width).contains(&size), Shape, "cannot project width {width} to {size}");
        }
        let mut weights = Vec::new();
        for _ in 0..num_layers {
            for _ in 0..self.directions() {
                weights.push(CellWeights::new(self.kind.gates(), inputs, width, bias, proj_size)?);
            }
            inputs = proj_size.unwrap_or(width).saturating_mul(self.directions() as i64);
        }
        Ok(weights)
    }

    fn visit(&self, weights: &[CellWeights], walk: &mut Walk) {
        for (at, cell) in weights.iter().enumerate() {
            let (layer, direction) =
                (at / self.directions(), ["", "_reverse"][at % self.directions()]);
            let name = |field: &str| format!("{field}_l{layer}{direction}");
            walk.field(&name("weight_ih"), &cell.weight_ih);
            walk.field(&name("weight_hh"), &cell.weight_hh);
            walk.field(&name("bias_ih"), &cell.bias_ih);
            walk.field(&name("bias_hh"), &cell.bias_hh);
            walk.field(&name("weight_hr"), &cell.weight_hr);
        }
        walk.field("dropout", &self.dropout);
    }

    fn padded(
        &self,
        weights: &[CellWeights],
        x: &Tensor,
        state: Option<Parts>,
    ) -> Result<(Tensor, Parts)> {
        let (batch_first, sizes) = (self.config.batch_first, x.sizes());
        let batch_dim = i64::from(!batch_first);
        if x.dim() == 2 {
            let state = state.map(|state| each(state, |part| part.unsqueeze(1))).transpose()?;
            let (y, last) = self.padded(weights, &x.unsqueeze(batch_dim)?, state)?;
            return Ok((y.squeeze(batch_dim)?, each(last, |part| part.squeeze(1))?));
        }
        ensure!(x.dim() == 3, Shape, "expected an input of rank 2 or 3, got sizes {sizes:?}");
        self.run(
            weights,
            x,
            x.size(batch_dim)?,
            state,
            RnnOptions::new().with_batch_first(batch_first),
        )
    }

    fn packed(
        &self,
        weights: &[CellWeights],
        x: &PackedSequence,
        state: Option<Parts>,
    ) -> Result<(PackedSequence, Parts)> {
        let (batch, options) =
            (x.batch_sizes()[0], RnnOptions::new().with_batch_sizes(x.batch_sizes()));
        let reordered = |state: Parts, order: Option<&Tensor>| {
            let Some(order) = order else { return Ok(state) };
            each(state, |part| {
                let sizes = part.sizes();
                ensure!(
                    sizes.get(1) == Some(&batch),
                    Shape,
                    "a state {sizes:?} is not for a batch of {batch}"
                );
                part.index_select(1, &order.to(part.device())?)
            })
        };
        let state = state.map(|state| reordered(state, x.sorted_indices())).transpose()?;
        let (y, last) = self.run(weights, x.data(), batch, state, options)?;
        Ok((x.with_data(y)?, reordered(last, x.unsorted_indices())?))
    }

    fn run(
        &self,
        weights: &[CellWeights],
        x: &Tensor,
        batch: i64,
        state: Option<Parts>,
        options: RnnOptions<'_>,
    ) -> Result<(Tensor, Parts)> {
        ensure!(!weights.is_empty(), InvalidArgument, "it has no weights");
        let zeros = || self.kind.zeros(&weights[0], &[weights.len() as i64, batch], x);
        let state = state.map_or_else(zeros, Ok)?;
        let (hidden, cells) =
            (&state[0], Vec::from_iter(weights.iter().map(CellWeights::borrowed)));
        let options = options
            .with_dropout(self.dropout.chance())
            .with_bidirectional(self.config.bidirectional);
        let (y, hidden) = match self.kind {
            Kind::Plain(RnnNonlinearity::Tanh) => aten::rnn_tanh_with(x, hidden, &cells, options)?,
            Kind::Plain(RnnNonlinearity::Relu) => aten::rnn_relu_with(x, hidden, &cells, options)?,
            Kind::Gru => aten::gru_with(x, hidden, &cells, options)?,
            Kind::Lstm => {
                let (y, hidden, cell) = aten::lstm_with(x, (hidden, &state[1]), &cells, options)?;
                return Ok((y, vec![hidden, cell]));
            }
        };
        Ok((y, vec![hidden]))
    }
}
