//! From loops to kernels in HIP C++, and from those to modules.

mod function;
mod tiling;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use hip_rt::DeviceProperties;
use hip_rt::compile::Source;
use rustc_hash::FxHashMap;

use self::function::{Context, Function};
use self::tiling::Tiling;
use crate::gpu::source_with_headers;
use crate::ir::{Callee, Loop};
use crate::iter::framed;

/// The most fields of loops in one launch. Every GPU takes 4 KiB of arguments.
const MOST_WORDS: usize = 500;
/// What stands for a kernel's name until it has its place in a module.
const NAME: &str = "KERNEL";

/// Collects the distinct kernels of one graph.
pub(super) struct Generator<'a> {
    device: &'a DeviceProperties,
    is_constant: &'a dyn Fn(u64) -> bool,
    /// Each with its namespace, since two may have one name or the same helpers.
    callees: Vec<(Callee, String)>,
    kernels: FxHashMap<String, usize>,
}

/// One launch of a generated kernel. Each loop has some of its blocks.
pub(super) struct Plan<'a> {
    pub(super) loops: Vec<&'a Loop>,
    pub(super) kernel: usize,
    pub(super) blocks: u32,
    pub(super) threads: u32,
    words: Vec<u64>,
}

impl Plan<'_> {
    /// The kernel's one parameter.
    pub(super) fn arguments(&self, fault: u64) -> Vec<u64> {
        [0, fault].into_iter().chain(self.words.iter().copied()).collect()
    }
}

/// A loop with its function, and how many blocks that takes.
type Written<'a> = (&'a Loop, Function, i64);

impl<'a> Generator<'a> {
    pub(super) fn new(device: &'a DeviceProperties, is_constant: &'a dyn Fn(u64) -> bool) -> Self {
        Self { device, is_constant, callees: Vec::new(), kernels: FxHashMap::default() }
    }

    /// The name of a module's kernel.
    pub(super) fn entry(number: usize) -> String {
        format!("fused_{number}")
    }

    /// The launches of one step. There are several if its arguments are too many, or if several ops can fault.
    pub(super) fn plans<'l>(&mut self, loops: &'l [Loop]) -> Vec<Plan<'l>> {
        let unrolled = Vec::from_iter(loops.iter().map(tiling::unrolled));
        let bodies =
            loops.iter().zip(&unrolled).map(|(body, unrolled)| unrolled.as_ref().unwrap_or(body));
        let tiled = Vec::from_iter(bodies.map(|body| (body, Tiling::new(body, self.device))));
        let threads = tiled.iter().map(|(_, tiling)| tiling.threads).max().unwrap_or(1);
        let mut launches = Vec::<Vec<Written<'l>>>::new();
        for (original, (body, tiling)) in loops.iter().zip(tiled) {
            let name = &mut |callee| name_of(&mut self.callees, callee);
            let function = function::write(
                body,
                tiling,
                Context { threads, is_constant: self.is_constant, name },
            );
            let has_room = |launch: &&mut Vec<Written<'_>>| {
                launch.iter().map(|(_, own, _)| own.words.len()).sum::<usize>()
                    + function.words.len()
                    <= MOST_WORDS
                    && launch
                        .iter()
                        .all(|(own, ..)| own.checks.zip(body.checks).is_none_or(|(a, b)| a == b))
            };
            let launch = match launches.iter_mut().find(has_room) {
                Some(launch) => launch,
                None => launches.push_mut(Vec::new()),
            };
            launch.push((original, function, tiling.blocks(body, threads)));
        }
        launches.into_iter().map(|launch| self.kernel(launch, threads)).collect()
    }

    /// Loops with the same text are an array among the arguments, so their code is there once.
    fn kernel<'l>(&mut self, written: Vec<Written<'l>>, threads: i64) -> Plan<'l> {
        let (mut alike, mut loops) = (BTreeMap::<_, Vec<Vec<u64>>>::new(), Vec::new());
        for (body, Function { text, words }, blocks) in written {
            alike.entry((text, blocks)).or_default().push(words);
            loops.push(body);
        }
        let (mut structs, mut fields, mut calls, mut end) =
            (String::new(), String::new(), String::new(), 0);
        for (number, ((text, blocks), all)) in alike.iter().enumerate() {
            let block =
                if end == 0 { "blockIdx.x".into() } else { format!("(blockIdx.x - {end})") };
            let (which, block) = match all.len() {
                1 => ("0".into(), block),
                _ => (format!("{block} / {blocks}"), format!("{block} % {blocks}")),
            };
            end += blocks * all.len() as i64;
            _ = writeln!(structs, "struct Loop{number} {{\n{text}}};\n");
            _ = writeln!(fields, "  Loop{number} loop{number}[{}];", all.len());
            let test = if number + 1 < alike.len() {
                format!("if (blockIdx.x < {end}) return ")
            } else {
                String::new()
            };
            _ = writeln!(
                calls,
                "  {test}all.loop{number}[{which}].run({block}, all.zero, all.fault);"
            );
        }
        let text = format!(
            "namespace of_{NAME} {{\n\n{structs}struct Arguments {{\n  uint64_t zero;\n  c10::Fault* fault;\n{fields}}};\n\n}}\n\n\
             extern \"C\" __global__ void __launch_bounds__({threads}) {NAME}(const of_{NAME}::Arguments all) {{\n{calls}}}\n"
        );
        let next = self.kernels.len();
        let (kernel, words) = (
            *self.kernels.entry(text).or_insert(next),
            alike.into_values().flatten().flatten().collect(),
        );
        Plan {
            loops,
            kernel,
            blocks: end.try_into().unwrap_or(u32::MAX),
            threads: threads as u32,
            words,
        }
    }

    /// The modules, each of this many kernels but the last, and the text of each kernel.
    pub(super) fn finish(self, per_module: usize) -> (Vec<Source>, Vec<Arc<str>>) {
        let numbered =
            BTreeMap::from_iter(self.kernels.into_iter().map(|(text, number)| (number, text)));
        let named = numbered
            .into_iter()
            .map(|(number, text)| text.replace(NAME, &Self::entry(number % per_module)));
        let texts = Vec::from_iter(named.map(Arc::from));
        let module = |kernels: &[Arc<str>]| {
            let text = kernels.join("\n");
            let used = self
                .callees
                .iter()
                .filter(|(_, space)| text.contains(&format!("scalar::{space}::")));
            let functions = used
                .map(|(callee, space)| format!("namespace {space} {{{}}}\n", callee.definition()));
            let random =
                if text.contains("philox::") { "#include \"philox/philox.h\"\n" } else { "" };
            let whole = format!("#include \"function.h\"\n#include \"fused.h\"\n{random}\n{text}");
            source_with_headers("fused.hip", whole.into())
                .with_header("fused.h", include_str!("fused.h"))
                .with_header("function.h", framed(&String::from_iter(functions)))
        };
        (texts.chunks(per_module).map(module).collect(), texts)
    }
}

fn name_of(callees: &mut Vec<(Callee, String)>, callee: Callee) -> String {
    let at = callees.iter().position(|(known, _)| *known == callee).unwrap_or_else(|| {
        let namesakes = callees.iter().filter(|(known, _)| known.name == callee.name).count();
        callees.push((callee, format!("of_{}{}", callee.name, "_".repeat(namesakes))));
        callees.len() - 1
    });
    format!("scalar::{}::{}", callees[at].1, callee.name)
}
