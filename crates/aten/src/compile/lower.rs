//! From steps to the work of a graph's nodes: compiling the generated kernels, and launching them.

use std::sync::Arc;

use c10_cuda::Stream;
use hip_rt::compile::Source;
use hip_rt::{Kernel, Label, Launch, NodeKind, Result, Work};
use rustc_hash::FxHashSet;

use super::generate::{Generator, Plan};
use super::program::{Program, Step};
use crate::ir::{Extent, Loop};

/// Each module pays for reading the headers, and the kernels of one compile in turn.
const KERNELS_IN_A_MODULE: usize = 4;

/// A node of the new graph. Its temporaries are still placeholders.
pub(super) struct Node<'a> {
    pub(super) step: &'a Step,
    pub(super) loops: Vec<&'a Loop>,
    pub(super) work: Work,
    /// The source of its kernel, if that is generated.
    pub(super) source: Option<Arc<str>>,
}

/// Also gives the modules that were generated.
pub(super) fn nodes<'a>(
    program: &'a Program,
    stream: &Stream,
) -> Result<(Vec<Node<'a>>, Vec<Source>)> {
    let (device, regions) = (stream.as_hip().device(), &program.regions);
    let writes = program.steps.iter().flat_map(Step::uses).filter(|own| own.writes);
    let written = FxHashSet::from_iter(writes.map(|own| regions.of(own.base)));
    let has_barrier = program.steps.iter().any(Step::is_barrier);
    let is_constant = |base| !has_barrier && !written.contains(&regions.of(base));
    let mut generator = Generator::new(device.properties(), &is_constant);
    let plans = Vec::from_iter(program.steps.iter().map(|step| match own_work(step) {
        Some(_) => Vec::new(),
        None => generator.plans(&step.loops),
    }));

    let (sources, texts) = generator.finish(KERNELS_IN_A_MODULE);
    let modules = device.compile_all(&sources)?;
    let kernel = |number: usize| {
        modules[number / KERNELS_IN_A_MODULE]
            .kernel(&Generator::entry(number % KERNELS_IN_A_MODULE))
    };
    let kernels = (0..texts.len()).map(kernel).collect::<Result<Vec<_>>>()?;

    let mut nodes = Vec::new();
    for (step, plans) in program.steps.iter().zip(plans) {
        let loops = step.loops.iter().collect();
        nodes.extend(own_work(step).map(|work| Node {
            step,
            loops,
            work: work.clone(),
            source: None,
        }));
        for plan in plans {
            let work = launch(program, stream, &kernels[plan.kernel], &plan)?;
            nodes.push(Node {
                step,
                loops: plan.loops,
                work,
                source: Some(texts[plan.kernel].clone()),
            });
        }
    }
    Ok((nodes, sources))
}

/// The captured work, if it can run and a generated kernel would do no better. One does for a product, since it
/// loads its weights while the kernel before it runs.
fn own_work(step: &Step) -> Option<&Work> {
    let is_promised = |work: &Work| work.kind() == NodeKind::Empty && !step.loops.is_empty();
    step.work.as_ref().filter(|work| !is_promised(work) && !step.loops.iter().any(Loop::is_product))
}

fn launch(program: &Program, stream: &Stream, kernel: &Kernel, plan: &Plan<'_>) -> Result<Work> {
    let mut launch = Launch::new(kernel, plan.blocks, plan.threads);
    for body in &plan.loops {
        let reads = body.uses().filter(|own| !own.writes);
        reads
            .flat_map(|own| program.regions.spans(own))
            .for_each(|span| _ = launch.also_reads(span));
        for store in &body.stores {
            let own = store.element.use_as(true);
            let elements =
                body.count / body.row.filter(|_| store.extent != Extent::Each).unwrap_or(1);
            let is_dense =
                own.bytes.end - own.bytes.start == elements as u64 * store.element.width as u64;
            for span in program.regions.spans(own) {
                launch.also_writes(span);
                // That ends any fault in the old values.
                if is_dense && store.element.reach.is_none() {
                    launch.overwrites();
                }
            }
        }
    }
    // A fault names the op that has the indices.
    let (label, fault) = match plan.loops.iter().find_map(|body| body.checks) {
        Some(node) => {
            (program.labels[node], c10_cuda::fault_cell_for(stream.device_index(), &mut launch)?)
        }
        None => {
            let last = plan.loops.iter().filter_map(|body| body.nodes.last()).max();
            (Label::at("fused", program.labels[last.copied().unwrap_or(0)].location()), 0)
        }
    };
    launch.label(label).arg_bytes(bytemuck::cast_slice(&plan.arguments(fault)));
    launch.start_early();
    // SAFETY: the kernel was generated for these arguments, and uses only its loops' elements, which are
    // declared. Before it awaits the kernel before it, it reads only what no node writes.
    unsafe { Work::kernel(&launch) }
}
