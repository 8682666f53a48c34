//! Recurrent networks: one step of each kind of cell, stacks of them over whole sequences, and sequences
//! of different lengths. All are composites.

mod cell;
mod packed;
mod sequence;

pub use self::cell::{RnnWeights, gru_cell, lstm_cell, rnn_relu_cell, rnn_tanh_cell};
pub use self::packed::{
    PackOptions, PackedSequence, pack_padded_sequence, pack_padded_sequence_with,
    pad_packed_sequence, pad_packed_sequence_with,
};
pub use self::sequence::{
    RnnOptions, gru, gru_with, lstm, lstm_with, rnn_relu, rnn_relu_with, rnn_tanh, rnn_tanh_with,
};
