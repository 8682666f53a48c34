//! `Graph::compile`: what it fuses, and that a compiled graph keeps every promise of a captured one.

mod guarantees;
mod models;
mod passes;

use aten::cuda::{CompileOptions, CompileReport, Graph};
use aten::{Generator, Result, ScalarType, Tensor};

/// Normal numbers on the GPU, which differ with the sizes and the seed.
fn randn(sizes: &[i64], dtype: ScalarType, seed: u64) -> Result<Tensor> {
    let generator = Generator::with_seed(aten::Device::CPU, seed);
    aten::randn_with(sizes, ScalarType::Float, &generator)?.to((dtype, aten_tests::gpu()))
}

fn floats(sizes: &[i64], seed: u64) -> Result<Tensor> {
    randn(sizes, ScalarType::Float, seed)
}

/// Compiles `work`, which changes none of its inputs, and checks a replay against an eager run. Each result may
/// be off by `tolerance` times its largest element.
#[track_caller]
fn agrees(tolerance: f64, work: impl Fn() -> Result<Vec<Tensor>>) -> Result<CompileReport> {
    agrees_with(CompileOptions::new(), tolerance, work)
}

#[track_caller]
fn agrees_with(
    options: CompileOptions,
    tolerance: f64,
    work: impl Fn() -> Result<Vec<Tensor>>,
) -> Result<CompileReport> {
    let (graph, results) = Graph::compile_with(options, &work)?;
    let report = graph.report().expect("it is compiled").clone();
    graph.replay()?;
    for (number, (got, expected)) in results.iter().zip(work()?).enumerate() {
        let [got, expected] =
            [got, &expected].map(|x| x.detach().to(aten::Device::CPU)?.to(ScalarType::Double));
        let (got, expected) = (got?, expected?);
        let [error, largest] =
            [&(&got - &expected)?, &expected].map(|x| x.abs()?.max()?.item::<f64>());
        assert!(
            error? <= tolerance * largest?,
            "result {number} is {got}, and not {expected}\n{report}"
        );
    }
    Ok(report)
}

/// The names of each node's ops.
fn ops(report: &CompileReport) -> Vec<Vec<&'static str>> {
    report.nodes().iter().map(|node| node.ops().iter().map(|op| op.name()).collect()).collect()
}

#[test]
fn random_programs_match_their_eager_runs() {
    let report = aten_tests::stress::compiled::run(1, 6).unwrap();
    assert!(report.passed == 6 && 4 * report.compiled < report.captured, "{report}");
}
