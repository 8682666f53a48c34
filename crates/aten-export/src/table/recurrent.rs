//! Recurrent networks.

use aten::{
    Error, ErrorKind, PackOptions, PackedSequence, Result, RnnOptions, RnnWeights, Scalar, Tensor,
};

use super::Table;

/// The cell of a network and its two overloads, where `$state` makes its state of an `hx` of `$Hx`.
macro_rules! network {
    ($name:literal $cell:ident $with:ident, $Hx:ty, $state:expr) => {
        &[
            entry!(
                &[stringify!($cell)],
                (
                    input: &Tensor, hx: $Hx, w_ih: &Tensor, w_hh: &Tensor, b_ih: Option<&Tensor>,
                    b_hh: Option<&Tensor>,
                ) => aten::$cell(input, $state(hx)?, RnnWeights::new(w_ih, w_hh).with_biases(b_ih, b_hh))
            ),
            entry!(
                &[concat!($name, ".input")],
                (
                    input: &Tensor, hx: $Hx, params: Vec<&Tensor>, has_biases: bool, num_layers: i64,
                    dropout: f64, train: bool, bidirectional: bool, batch_first: bool,
                ) => {
                    let cells = cells(&params, has_biases, num_layers, bidirectional)?;
                    let options = running(dropout, train, bidirectional).with_batch_first(batch_first);
                    aten::$with(input, $state(hx)?, &cells, options)
                }
            ),
            entry!(
                &[concat!($name, ".data")],
                (
                    data: &Tensor, batch_sizes: &Tensor, hx: $Hx, params: Vec<&Tensor>, has_biases: bool,
                    num_layers: i64, dropout: f64, train: bool, bidirectional: bool,
                ) => {
                    let cells = cells(&params, has_biases, num_layers, bidirectional)?;
                    let batch_sizes = batch_sizes.to_vec()?;
                    let options = running(dropout, train, bidirectional).with_batch_sizes(&batch_sizes);
                    aten::$with(data, $state(hx)?, &cells, options)
                }
            ),
        ]
    };
}

pub(super) const TABLE: Table = &[
    network!("rnn_tanh" rnn_tanh_cell rnn_tanh_with, &Tensor, Result::<_>::Ok),
    network!("rnn_relu" rnn_relu_cell rnn_relu_with, &Tensor, Result::<_>::Ok),
    network!("gru" gru_cell gru_with, &Tensor, Result::<_>::Ok),
    network!("lstm" lstm_cell lstm_with, Vec<&Tensor>, pair),
    overloads! {
        "_pack_padded_sequence" (input: &Tensor, lengths: &Tensor, batch_first: bool) => {
            let (lengths, options) = (lengths.to_vec()?, PackOptions::new().with_batch_first(batch_first));
            let packed = aten::pack_padded_sequence_with(input, &lengths, options)?;
            match packed.sorted_indices() {
                Some(_) => Err(refusal(format!("the lengths must descend, and are {lengths:?}"))),
                None => Ok((packed.data().clone(), vector(packed.batch_sizes())?)),
            }
        };
        "_pad_packed_sequence" (
            data: Tensor, batch_sizes: &Tensor, batch_first: bool, padding_value: Scalar,
            total_length: i64,
        ) => {
            let options = with!(
                PackOptions::new().with_batch_first(batch_first).with_padding_value(padding_value),
                with_total_length((total_length > 0).then_some(total_length)),
            );
            let packed = PackedSequence::new(data, batch_sizes.to_vec::<i64>()?)?;
            let (padded, lengths) = aten::pad_packed_sequence_with(&packed, options)?;
            Ok((padded, vector(&lengths)?))
        };
    },
];

/// ATen lists the two matrices of each cell, then any biases, and then any projection.
fn cells<'a>(
    params: &[&'a Tensor],
    has_biases: bool,
    layers: i64,
    bidirectional: bool,
) -> Result<Vec<RnnWeights<'a>>> {
    let cells = layers.saturating_mul(1 + i64::from(bidirectional));
    let (count, plain) = (params.len() as i64, if has_biases { 4 } else { 2 });
    let Some(each) =
        [plain, plain + 1].into_iter().find(|each| cells.checked_mul(*each) == Some(count))
    else {
        return Err(refusal(format!("{count} parameters do not fit {cells} cells")));
    };
    let cell = |own: &[&'a Tensor]| {
        let bias = |at: usize| has_biases.then(|| own[at]);
        let weights = RnnWeights::new(own[0], own[1]).with_biases(bias(2), bias(3));
        weights.with_projection(own.get(plain as usize).copied())
    };
    Ok(params.chunks(each as usize).map(cell).collect())
}

fn running<'a>(dropout: f64, train: bool, bidirectional: bool) -> RnnOptions<'a> {
    RnnOptions::new()
        .with_dropout(if train { dropout } else { 0.0 })
        .with_bidirectional(bidirectional)
}

fn pair(states: Vec<&Tensor>) -> Result<(&Tensor, &Tensor)> {
    match states[..] {
        [hidden, cell] => Ok((hidden, cell)),
        _ => Err(refusal(format!("expected two states, got {}", states.len()))),
    }
}

fn vector(values: &[i64]) -> Result<Tensor> {
    Tensor::from_slice(values, [values.len() as i64])
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
