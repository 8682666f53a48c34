//! Convolutions, and the normalisations that follow them.

mod convolution;
mod layers;
mod normalize;

use aten::{MemoryFormat, Result, Tensor};
use aten_export::{Overload, Value};

/// The contiguous format, and the channels-last one if tensors of this rank have it.
fn formats(rank: usize) -> Vec<MemoryFormat> {
    let last = [(4, MemoryFormat::ChannelsLast), (5, MemoryFormat::ChannelsLast3d)];
    let last = last.into_iter().filter(|&(own, _)| own == rank).map(|(_, format)| format);
    [MemoryFormat::Contiguous].into_iter().chain(last).collect()
}

/// The tensors that one of ATen's overloads gives.
fn overload<const N: usize>(name: &str, arguments: [Value; N]) -> Result<Vec<Tensor>> {
    let results = Overload::find(name).expect(name).call(arguments, [])?.flatten();
    Ok(results.iter().filter_map(Value::as_tensor).cloned().collect())
}
