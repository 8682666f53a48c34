//! What each pass makes of the case that it is for.

use aten::cuda::{CompileOptions, Graph};
use aten::{DropoutOptions, Generator, Result, ScalarType, Tensor, autograd};

use super::{agrees, agrees_with, floats, ops, randn};

#[test]
fn a_chain_through_views_casts_and_a_concatenation_is_one_kernel_with_the_same_bits() -> Result<()>
{
    let (x, y) = (floats(&[6, 16], 1)?, randn(&[16, 6], ScalarType::BFloat16, 2)?);
    let report = agrees(0.0, || {
        let narrow = ((&x * &x)? + &x)?.to(ScalarType::BFloat16)?.mul(y.t()?)?;
        Ok(vec![aten::cat(&[narrow.to(ScalarType::Float)?, x.flip([1])?], 1)?.tanh()?])
    })?;
    assert_eq!((report.nodes().len(), report.scratch_bytes()), (1, 0), "{report}");
    Ok(())
}

#[test]
fn a_product_is_rounded_before_the_next_op_adds_to_it() -> Result<()> {
    let x = aten::full([4], 1.0 + f32::EPSILON, (ScalarType::Float, aten_tests::gpu()))?;
    let square = (&x * &x)?;
    let (graph, difference) = Graph::compile(|| (&x * &x)? - &square)?;
    graph.replay()?;
    assert_eq!(difference.to_vec::<f32>()?, [0.0; 4]);
    Ok(())
}

#[test]
fn random_numbers_keep_their_counters_and_a_mask_is_drawn_again_for_the_backward_pass() -> Result<()>
{
    let x = floats(&[5, 300], 1)?.with_requires_grad(true)?;
    let work = |generator: &Generator| {
        let noise = aten::randn_with([300, 5], x.detach().options(), generator)?;
        let y = (x.dropout_with(0.5, DropoutOptions::from(generator))? * noise.t()?)?;
        let options = autograd::BackwardOptions::new().with_gradient(&x);
        Ok::<_, aten::Error>([y.detach(), autograd::grad_with(&[y], &[&x], options)?.remove(0)])
    };
    let [ours, theirs] = [(); 2].map(|()| Generator::with_seed(x.device(), 7));
    let (graph, results) = Graph::compile(|| work(&ours))?;
    for _ in 0..2 {
        graph.replay()?;
        for (got, expected) in results.iter().zip(work(&theirs)?) {
            assert_eq!(got.to_vec::<f32>()?, expected.to_vec::<f32>()?);
        }
    }
    assert_eq!(ours.offset()?, theirs.offset()?);
    assert!(graph.report().unwrap().scratch_bytes() <= 6144, "{}", graph.report().unwrap());
    Ok(())
}

#[test]
fn dead_and_repeated_ops_go_and_the_report_has_their_lines() -> Result<()> {
    let x = floats(&[8, 8], 1)?;
    let line = line!() + 2;
    let report = agrees(0.0, || {
        x.tanh()?.matmul(&x)?;
        Ok(vec![(x.matmul(&x)? + x.matmul(&x)?)?])
    })?;
    assert_eq!(ops(&report), [["matmul"], ["add"]]);
    let removed = report.removed().iter().map(|op| (op.name(), op.location().line() - line));
    assert_eq!(Vec::from_iter(removed), [("tanh", 0), ("matmul", 0), ("matmul", 1)]);
    assert!(report.to_string().contains(&format!("`tanh` at {}:{line}:", file!())), "{report}");
    Ok(())
}

#[test]
fn the_report_says_what_needs_a_result_in_memory() -> Result<()> {
    let x = floats(&[8, 8], 1)?;
    let report = agrees(0.0, || Ok(vec![x.tanh()?.mul(&x)?.matmul(&x)?]))?;
    let [fused, product] = report.nodes() else { panic!("{report}") };
    assert!(fused.reasons()[0].contains("is needed in memory by `matmul` at"), "{report}");
    assert!(fused.source().unwrap().contains("tanh") && product.source().is_none());
    Ok(())
}

#[test]
fn sums_of_every_direction_join_the_work_before_and_after_them() -> Result<()> {
    let x = floats(&[96, 96], 1)?;
    let nodes = |work: &dyn Fn(Tensor) -> Result<Tensor>| {
        let report = agrees(1e-5, || Ok(vec![(work(x.tanh()?)? * 3)?]))?;
        Ok::<_, aten::Error>(ops(&report))
    };
    assert_eq!(nodes(&|y| y.mean_with(1))?, [["tanh", "mean", "mul"]]);
    assert_eq!(nodes(&|y| y.sum_with(0))?, [["tanh", "sum"], ["sum", "mul"]]);
    assert_eq!(nodes(&|y| y.sum())?, [["tanh", "sum"], ["sum", "mul"]]);
    Ok(())
}

#[test]
fn a_concatenation_that_is_kept_sums_its_columns_as_it_is_written() -> Result<()> {
    let x = floats(&[3, 2, 96, 16], 1)?;
    let report = agrees(1e-5, || {
        let all = aten::stack(&x.permute([0, 2, 1, 3])?.unbind(0)?, 1)?.view([96, 96])?;
        Ok(vec![all.sum_with(0)?, all])
    })?;
    assert_eq!(report.nodes().len(), 2, "{report}");
    Ok(())
}

#[test]
fn a_fused_norm_takes_rows_that_are_huge_tiny_or_far_from_zero() -> Result<()> {
    let [scales, shifts] =
        [[1e30_f32, 1e-30, 1.0], [0.0, 0.0, 1e5]].map(|all| Tensor::from_slice(&all, [3, 1]));
    let x = ((floats(&[3, 1000], 1)? * scales?.to(aten_tests::gpu())?)?
        + shifts?.to(aten_tests::gpu())?)?;
    let exact = aten::LayerNormOptions::new().with_eps(0.0);
    let report = agrees(1e-5, || Ok(vec![x.neg()?.layer_norm_with([1000], exact)?]))?;
    assert_eq!(ops(&report), [["neg", "layer_norm"]]);
    Ok(())
}

#[test]
fn temporaries_share_memory_and_an_activation_is_computed_again() {
    // For a memory checker, they each have their own.
    aten_tests::isolated_with(&[("ATEN_NO_CACHING", "0")], plan_temporaries);
}

fn plan_temporaries() -> Result<()> {
    let (x, weight) = (floats(&[256, 8], 1)?, floats(&[8, 8], 2)?.with_requires_grad(true)?);
    let chain = || (0..12).try_fold(x.clone(), |x, _| x.linear(&weight)?.gelu());
    let forward = agrees(0.0, || Ok(vec![aten::no_grad(chain)?]))?;
    assert!(forward.scratch_bytes() <= 12 * 8192, "{forward}");

    let gradient = || autograd::grad(&[chain()?.sum()?], &[&weight]);
    let [kept, again] = [usize::MAX, 8192].map(|bytes| {
        agrees_with(CompileOptions::new().with_recompute_from(bytes), 1e-5, gradient).unwrap()
    });
    assert!(again.scratch_bytes() + 4 * 8192 < kept.scratch_bytes(), "{again}\n{kept}");
    assert!(again.nodes().len() <= kept.nodes().len() + 2, "{again}\n{kept}");
    Ok(())
}

#[test]
fn independent_branches_have_no_edge_between_them() -> Result<()> {
    let [x, y] = [floats(&[8, 8], 1)?, floats(&[8, 8], 2)?];
    let (graph, _results) = Graph::compile(|| Ok([x.matmul(&x)?, y.matmul(&y)?]))?;
    assert!(!graph.to_dot()?.contains("->"));
    Ok(())
}

#[test]
fn a_chain_too_long_for_one_kernel_is_cut() -> Result<()> {
    let x = floats(&[8], 1)?;
    let report = agrees(0.0, || Ok(vec![(0..300).try_fold(x.clone(), |y, _| y.neg())?]))?;
    assert!((2..10).contains(&report.nodes().len()), "{report}");
    Ok(())
}
