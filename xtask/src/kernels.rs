//! `build-kernels`: compiling every kernel ahead of time.

use std::{collections::HashSet, path::PathBuf, time::Instant};

use anyhow::{Result, ensure};
use hip_rt::compile::{Cache, Source, Target};
use rayon::prelude::*;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// sm_90, gfx90a, emulated or the like. May be repeated [default: this machine's device]
    #[arg(long)]
    arch: Vec<Target>,
    /// Also store them in this folder, to ship with a program and name in HIP_RT_KERNEL_PATH
    #[arg(long)]
    out: Option<PathBuf>,
    /// Compile only one dtype and variant of each source
    #[arg(long)]
    sample: bool,
    /// In a sample, count each element-wise op as a source of its own
    #[arg(long, requires = "sample")]
    every_op: bool,
}

pub(crate) fn run(Args { mut arch, out, sample, every_op }: Args) -> Result<()> {
    if arch.is_empty() {
        arch.push(aten_tests::choose_gpu(0)?.device(0)?.properties().target().clone());
    }
    let mut sources = [aten::cuda::kernel_sources(), aten_nn::optim::kernel_sources()].concat();
    if sample {
        let mut seen = HashSet::new();
        let op = |source: &Source| source.define("OP").filter(|_| every_op).map(str::to_owned);
        sources.retain(|source| seen.insert((source.name().to_owned(), op(source))));
    }
    let folder = out.map(Cache::new);
    for target in &arch {
        let (compiler, start) = (target.compiler()?, Instant::now());
        let compile = |source: &Source| match &folder {
            Some(folder) => folder.insert(source, target),
            None => source.compile(target),
        };
        let failures: Vec<_> =
            sources.par_iter().filter_map(|source| compile(source).err()).collect();
        failures.iter().take(5).for_each(|failure| eprintln!("{failure}"));
        let total = sources.len();
        ensure!(failures.is_empty(), "{target}: {} of {total} modules failed", failures.len());
        println!("{target}: {total} modules in {:.0?}, with {compiler}", start.elapsed());
    }
    Ok(())
}
