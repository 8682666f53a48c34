//! A first look: PyTorch's numbers from a seed, a side stream, and a graph with dropout.
//!
//! `cargo run --release -p aten --example quickstart` needs no GPU, no network and no set-up.

use aten::cuda::{self, Graph, Stream};
use aten::{Device, Result, ScalarType};

fn main() -> Result<()> {
    // The numbers of `torch.manual_seed(42); torch.randn(4)`.
    aten::manual_seed(42)?;
    println!("randn on the CPU: {}", aten::randn([4], ScalarType::Float)?);

    // Take the GPU if there is one, else the emulated device, which runs the same kernels.
    cuda::fall_back_to_emulation()?;
    let device = cuda::device_properties(None)?;
    if let Err(why) = device.target().compiler() {
        println!("\nThe rest runs kernels, which need a compiler: {why}");
        return Ok(());
    }
    println!("\nOn {}:", device.name());

    // The numbers of `torch.randn(4, device="cuda")`.
    let on_gpu = (ScalarType::Float, Device::CUDA);
    println!("randn: {}", aten::randn([4], on_gpu)?);

    // Work on another stream waits for the draws that it reads. There is no wait to forget.
    let x = aten::randn([2, 64], on_gpu)?;
    let w = aten::randn([64, 4], on_gpu)?;
    let side = Stream::new()?;
    let h = side.scope(|| x.matmul(&w))?;

    // A graph needs no warm-up, and holds what it uses.
    let (graph, y) = Graph::capture(|| h.abs()?.dropout(0.5))?;
    drop(h);

    // Each replay draws a fresh mask, the one that an eager call would have drawn.
    for replay in 1..=3 {
        graph.replay()?;
        println!("replay {replay}:\n{y}");
    }
    Ok(())
}
