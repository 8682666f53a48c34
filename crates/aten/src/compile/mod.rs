//! The compiler behind [`Graph::compile`](crate::cuda::Graph::compile).
//!
//! Note [Compiling a graph]
//!
//! The capture is an ordinary one, except that new tensors have placeholders for memory, and that each
//! launch carries a [`Note`](crate::gpu::Note). Most notes say what the kernel does, as [`Loop`]s. Any other
//! node is known only by the bytes that it reads and writes, so no node can stop the compiler.
//!
//! The nodes become the steps of a [`Program`], in the order of their calls, which is always an order
//! that they may run in. Passes rewrite the steps. A step that none has touched keeps its eager kernel,
//! and any other gets a generated one. Last, the tensors that nobody holds are given places in one
//! block, and hip-rt finds the graph's edges from the conflicts between its nodes.
//!
//! [`Loop`]: crate::ir::Loop

mod generate;
mod lower;
mod memory;
mod options;
mod pass;
mod program;
mod report;

use c10_cuda::Draft;
use hip_rt::{Result, Work};

pub use self::options::CompileOptions;
use self::program::Program;
pub use self::report::{CompileReport, CompiledNode};

/// Gives the graph's work as c10-cuda takes it.
pub(crate) fn compile(
    mut draft: Draft<'_>,
    options: &CompileOptions,
) -> Result<(Vec<(Work, bool)>, CompileReport)> {
    let mut program = Program::new(&mut draft);
    pass::dead::remove(&mut program);
    pass::repeats::remove(&mut program)?;
    // Only once a rotation is one loop does it show that each element of a product is needed once.
    pass::inline::producers(&mut program, false);
    pass::inline::producers(&mut program, true);
    pass::dead::remove(&mut program);
    pass::recompute::large_values(&mut program, &mut draft, options.recompute_from)?;
    pass::join::neighbours(&mut program);
    pass::dead::remove(&mut program);
    pass::bundle::small_steps(&mut program);

    let (mut nodes, modules) = lower::nodes(&program, draft.stream)?;
    let scratch_bytes = memory::place(&mut nodes, &draft)?;
    let report = CompileReport::new(&program, &nodes, modules, scratch_bytes);
    let work = nodes.into_iter().map(|node| (node.work, node.step.is_barrier()));
    Ok((work.collect(), report))
}
