//! What compiling a graph costs: time with an empty cache and with a full one, memory, and growth with the ops.

use std::time::Instant;

use anyhow::Result;
use aten::{Device, ScalarType, cuda::Graph};

use super::{Sides, cases::Case, report::Report, timing};

/// Checks the compiling of the training step of `case`.
pub(super) fn check_training(sides: &mut Sides, case: &Case, report: &mut Report) -> Result<()> {
    let (cache, device) = (tempfile::tempdir()?, sides.device);
    let [their_seconds, their_mib] = sides.pytorch.cost_of_compiling(case)?;
    let ours = |case: &Case| sides.examples.cost_of_graph(case, device, cache.path());
    let ([cold, mib], captured) = (ours(case)?, Case { op: "train_graph", ..case.clone() });
    // The captured graph has some kernels of its own, which its first run compiles.
    let [warm, _, plain] =
        [case, &captured, &captured].map(|case| ours(case).map(|[seconds, _]| seconds));
    let (added, third) = (warm? - plain?, (their_seconds / 3.0 * 10.0).round() / 10.0);
    report.check(
        "compiling GPT-2's training step, empty cache, to a third of torch.compile",
        cold,
        " s",
        third,
        cold <= third,
    );
    report.check(
        "what compiling it adds to capturing it, full cache",
        added,
        " s",
        1.0,
        added < 1.0,
    );
    report.check(
        "its peak memory, to that of torch.compile",
        mib,
        " MiB",
        their_mib,
        mib <= their_mib,
    );
    Ok(())
}

/// Checks how the time to compile grows from some layers, forward and backward, to ten times as many.
pub(super) fn check_growth(device: Device, report: &mut Report) -> Result<()> {
    const LAYERS: usize = 40;
    const MOST: f64 = 15.0;
    let random =
        |sizes: &[i64]| aten::randn(sizes, (ScalarType::Float, device))?.with_requires_grad(true);
    let x = random(&[64, 64])?;
    let weights = (0..10 * LAYERS).map(|_| random(&[64, 64])).collect::<aten::Result<Vec<_>>>()?;
    let seconds = |layers: usize| -> Result<f64> {
        let layer =
            |x: aten::Tensor, weight| &x + x.layer_norm([64])?.linear(weight)?.gelu()?.dropout(0.1);
        let start = Instant::now();
        Graph::compile(|| {
            let loss = weights[..layers].iter().try_fold(x.clone(), layer)?.sum()?;
            aten::autograd::grad(&[loss], &weights[..layers])
        })?;
        Ok(start.elapsed().as_secs_f64())
    };
    // The first turn compiles kernels.
    let turns =
        (0..6).map(|_| Ok(seconds(10 * LAYERS)? / seconds(LAYERS)?)).collect::<Result<Vec<_>>>()?;
    let factor = timing::middle(turns[1..].to_vec());
    report.check("time to compile, from 40 layers to 400", factor, "×", MOST, factor <= MOST);
    Ok(())
}
