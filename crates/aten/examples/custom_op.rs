//! An op of your own: a HIP kernel that takes tensors and a generator, and joins in stream ordering
//! and graphs as the built-in ops do.
//!
//! `cargo run --release --example custom_op` takes the GPU, or else the emulated device.

use aten::cuda::{Graph, Kernels, Launcher, Stream};
use aten::{Device, Generator, Result, ScalarType, Tensor, TensorOptions};

const SOURCE: &str = r#"
    #include "aten/common.h"
    #include "philox/philox.h"

    extern "C" __global__ void stochastic_round(T* out, const T* x, philox::Reservation reserved) {
      for (uint64_t i = aten::thread_index(); i < reserved.count; i += aten::thread_count()) {
        out[i] = floor(x[i] + philox::rand<T>(reserved, i));
      }
    }
"#;

static KERNELS: Kernels = Kernels::new("stochastic_round.hip", SOURCE, &["stochastic_round"])
    .with_dtypes(&[ScalarType::Float, ScalarType::Double]);

/// Rounds up with a chance equal to the fraction: `floor(x + rand_like(x))`, in one pass.
#[track_caller]
fn stochastic_round(x: &Tensor, generator: &Generator) -> Result<Tensor> {
    let gpu = Launcher::new("stochastic_round", x.device())?;
    let kernel = gpu.kernel(&KERNELS, "stochastic_round", x.dtype())?;
    let x = x.contiguous()?;
    let out = aten::empty_like(&x, TensorOptions::new())?;
    let reserved = gpu.reserve_elements(x.numel(), x.dtype(), generator)?;
    let blocks = 4 * gpu.properties().multiprocessors();
    // SAFETY: both tensors are contiguous, with as many elements of `T` as were reserved.
    unsafe { gpu.launch(kernel, blocks, 256).writes(&out).reads(&x).philox(&reserved).run()? };
    Ok(out)
}

fn main() -> Result<()> {
    aten::cuda::fall_back_to_emulation()?;
    let x = aten::linspace(0, 3, 13, Device::CUDA)?;
    println!("x:\n{x}");

    // Two generators with one seed: one for the kernel, and one for the built-in ops.
    let [ours, theirs] = [42; 2].map(|seed| Generator::with_seed(x.device(), seed));
    let report = |what: &str, y: &Tensor| -> Result<()> {
        let expected = x.add(aten::rand_with(x.sizes(), x.options(), &theirs)?)?.floor()?;
        assert!(y.equal(&expected)?);
        println!("{what}:\n{y}");
        Ok(())
    };

    // The launch says what it reads and writes, so each stream waits for the other.
    let side = Stream::new()?;
    report("on a side stream", &side.scope(|| stochastic_round(&x, &ours))?)?;

    // In a graph, each replay draws what the next eager call would have drawn.
    let (graph, y) = Graph::capture(|| stochastic_round(&x, &ours))?;
    for replay in 1..=2 {
        graph.replay()?;
        report(&format!("replay {replay}"), &y)?;
    }
    Ok(())
}
