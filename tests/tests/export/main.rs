//! Tests of the programs that PyTorch exports.
