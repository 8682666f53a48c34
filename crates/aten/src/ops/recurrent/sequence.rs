//! Stacks of cells over whole sequences.

use super::cell::{Cell, Kind, RnnWeights, State, all_lowered, into_array, lowered};
use super::packed::check_batch_sizes;
use crate::base::op::{Op, bail, ensure};
use crate::{Result, Tensor, cat, stack};

/// The optional arguments of [`lstm_with`], [`gru_with`], [`rnn_tanh_with`] and [`rnn_relu_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct RnnOptions<'a> {
    dropout: f64,
    bidirectional: bool,
    batch_first: bool,
    batch_sizes: Option<&'a [i64]>,
}

impl<'a> RnnOptions<'a> {
    /// One direction, with time first and no dropout.
    pub fn new() -> Self {
        Self::default()
    }

    /// Drops each output of every layer but the last with the chance `p`.
    #[must_use]
    pub fn with_dropout(mut self, p: f64) -> Self {
        self.dropout = p;
        self
    }

    /// Gives each layer a second cell, which runs backwards in time. Its weights and its state follow
    /// those of the first, and its outputs stand beside them.
    #[must_use]
    pub fn with_bidirectional(mut self, bidirectional: bool) -> Self {
        self.bidirectional = bidirectional;
        self
    }

    /// Takes and gives `[batch, steps, width]`. The states stay as they are.
    #[must_use]
    pub fn with_batch_first(mut self, batch_first: bool) -> Self {
        self.batch_first = batch_first;
        self
    }

    /// Takes and gives the data of a [`PackedSequence`](crate::PackedSequence) that has these batch
    /// sizes. The states are in its sorted order, and each sequence's last is that of its own last step.
    #[must_use]
    pub fn with_batch_sizes(mut self, batch_sizes: &'a [i64]) -> Self {
        self.batch_sizes = Some(batch_sizes);
        self
    }
}

/// Runs layers of [`lstm_cell`](crate::lstm_cell) over an input `[steps, batch, inputs]`.
///
/// There are `weights` for each layer, and the hidden state and the cell state are `[layers, batch, H]`.
/// It returns the last layer's hidden state at each step, and then the two states after the last step.
///
/// ```
/// use aten::{RnnWeights, ScalarType::Float};
///
/// let (w_ih, w_hh) = (aten::randn([4 * 8, 3], Float)?, aten::randn([4 * 8, 8], Float)?);
/// let (x, zeros) = (aten::randn([5, 2, 3], Float)?, aten::zeros([1, 2, 8], Float)?);
/// let (y, h, _) = aten::lstm(&x, (&zeros, &zeros), &[RnnWeights::new(&w_ih, &w_hh)])?;
/// assert_eq!(y.sizes(), [5, 2, 8]);
/// assert!(y.select(0, -1)?.equal(&h.select(0, 0)?)?);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn lstm(
    input: &Tensor,
    state: (&Tensor, &Tensor),
    weights: &[RnnWeights],
) -> Result<(Tensor, Tensor, Tensor)> {
    lstm_with(input, state, weights, RnnOptions::new())
}

/// [`lstm`] with optional arguments.
#[track_caller]
pub fn lstm_with<'a>(
    input: &Tensor,
    (hidden, cell): (&Tensor, &Tensor),
    weights: &[RnnWeights],
    options: impl Into<RnnOptions<'a>>,
) -> Result<(Tensor, Tensor, Tensor)> {
    let op = Op::new("lstm");
    let (out, state) = run(op, Kind::Lstm, input, &[hidden, cell], weights, options.into())?;
    let [hidden, cell] = into_array(state);
    Ok((out, hidden, cell))
}

/// Defines the ops that have a single state.
macro_rules! networks {
    ($($(#[$doc:meta])+ $name:ident $with:ident => $kind:ident;)+) => {$(
        $(#[$doc])+
        #[track_caller]
        pub fn $name(input: &Tensor, hidden: &Tensor, weights: &[RnnWeights]) -> Result<(Tensor, Tensor)> {
            $with(input, hidden, weights, RnnOptions::new())
        }

        #[doc = concat!("[`", stringify!($name), "`] with optional arguments.")]
        #[track_caller]
        pub fn $with<'a>(
            input: &Tensor,
            hidden: &Tensor,
            weights: &[RnnWeights],
            options: impl Into<RnnOptions<'a>>,
        ) -> Result<(Tensor, Tensor)> {
            let op = Op::new(stringify!($name));
            let (out, state) = run(op, Kind::$kind, input, &[hidden], weights, options.into())?;
            let [hidden] = into_array(state);
            Ok((out, hidden))
        }
    )+};
}

networks! {
    /// Like [`lstm`], with layers of [`gru_cell`](crate::gru_cell) and one state.
    gru gru_with => Gru;
    /// Like [`lstm`], with layers of [`rnn_tanh_cell`](crate::rnn_tanh_cell) and one state.
    rnn_tanh rnn_tanh_with => Tanh;
    /// Like [`lstm`], with layers of [`rnn_relu_cell`](crate::rnn_relu_cell) and one state.
    rnn_relu rnn_relu_with => Relu;
}

/// Every network comes through here, so this is where a vendor's library would be chosen.
fn run(
    op: Op,
    kind: Kind,
    input: &Tensor,
    state: &[&Tensor],
    weights: &[RnnWeights],
    options: RnnOptions,
) -> Result<(Tensor, State)> {
    let (input, state) = (lowered(op, input)?, all_lowered(op, state)?);
    let cells: Vec<_> =
        weights.iter().map(|&own| Cell::new(op, kind, own)).collect::<Result<_>>()?;
    op.composite(|| {
        let sizes = input.sizes();
        if let Some(batch_sizes) = options.batch_sizes {
            ensure!(op, sizes.len() == 2, Shape, "expected packed data of rank 2, got {sizes:?}");
            check_batch_sizes(op, batch_sizes, sizes[0])?;
            return layers(op, &cells, input.clone(), &state, batch_sizes, options);
        }
        ensure!(op, sizes.len() == 3, Shape, "expected an input of rank 3, got sizes {sizes:?}");
        let swapped = |x: Tensor| if options.batch_first { x.transpose(0, 1) } else { Ok(x) };
        let input = swapped(input.clone())?;
        let [steps, batch, _] = input.shape()?;
        ensure!(op, steps > 0, Shape, "an input of sizes {sizes:?} has no steps");
        // An empty batch is the same after any number of steps.
        let count = if batch == 0 { 1 } else { steps as usize };
        let mut batch_sizes = op.reserve(count)?;
        batch_sizes.resize(count, batch);
        let (out, state) = layers(op, &cells, input.flatten(0, 1)?, &state, &batch_sizes, options)?;
        Ok((swapped(out.view([steps, batch, out.size(1)?])?)?, state))
    })
}

/// `x` has the rows of each step in turn, and so has the result.
fn layers(
    op: Op,
    cells: &[Cell],
    mut x: Tensor,
    initial: &State,
    batch_sizes: &[i64],
    RnnOptions { dropout: p, bidirectional, .. }: RnnOptions,
) -> Result<(Tensor, State)> {
    ensure!(
        op,
        (0.0..=1.0).contains(&p),
        InvalidArgument,
        "a dropout must be from 0 to 1, not {p:?}"
    );
    let (count, directions) = (cells.len(), 1 + usize::from(bidirectional));
    let whole = count > 0 && count.is_multiple_of(directions);
    ensure!(op, whole, InvalidArgument, "{count} cells are not layers of {directions}");
    for sizes in initial.iter().map(Tensor::sizes) {
        if !matches!(*sizes, [cells, _, _] if cells == count as i64) {
            bail!(op, Shape, "expected a state [{count}, batch, width], got sizes {sizes:?}");
        }
    }

    let mut last: Vec<State> = Vec::new();
    for layer in cells.chunks(directions) {
        if !last.is_empty() {
            x = x.dropout(p)?;
        }
        let mut outputs = Vec::new();
        for (direction, cell) in layer.iter().enumerate() {
            let own = initial.iter().map(|all| all.select(0, last.len() as i64));
            let mut state = own.collect::<Result<State>>()?;
            cell.check(op, &x, &state, batch_sizes[0])?;
            outputs.push(scan(cell, &x, &mut state, batch_sizes, direction == 1)?);
            last.push(state);
        }
        x = if bidirectional { cat(&outputs, 1)? } else { outputs.remove(0) };
    }
    let stacked = |part: usize| stack(&Vec::from_iter(last.iter().map(|state| &state[part])), 0);
    Ok((x, (0..initial.len()).map(stacked).collect::<Result<_>>()?))
}

/// Takes a cell through all steps, and returns its outputs.
fn scan(
    cell: &Cell,
    x: &Tensor,
    state: &mut State,
    batch_sizes: &[i64],
    backwards: bool,
) -> Result<Tensor> {
    let mut steps = cell.of_input(x)?.split_with_sizes(batch_sizes, 0)?;
    let count = steps.len();
    for at in (0..count).map(|turn| if backwards { count - 1 - turn } else { turn }) {
        let (step, batch) = (&mut steps[at], batch_sizes[at]);
        if batch == batch_sizes[0] {
            *state = cell.step(step, state)?;
            *step = state[0].clone();
            continue;
        }
        // The sequences that have no such step keep their state.
        let active = state.iter().map(|all| all.slice(0, ..batch)).collect::<Result<State>>()?;
        let next = cell.step(step, &active)?;
        for (all, next) in state.iter_mut().zip(&next) {
            *all = cat(&[next, &all.slice(0, batch..)?], 0)?;
        }
        *step = next[0].clone();
    }
    cat(&steps, 0)
}
