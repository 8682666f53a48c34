//! `aten inspect`.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::{Context, Result};
use aten_export::{Archive, Spec};

use crate::console::{self, counted, printable, say, table};
use crate::files::{Choice, Contents, Entry, Source};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A .safetensors, .pt, .npy, .npz or .pt2 file, the index of some shards, or a model's folder
    file: PathBuf,
    /// Print the elements of these tensors, and nothing else
    #[arg(value_name = "TENSOR")]
    names: Vec<String>,
    /// Print the elements of every tensor, and nothing else
    #[arg(long, conflicts_with = "names")]
    values: bool,
    #[command(flatten)]
    choice: Choice,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mut contents = Contents::open(&args.file, &args.choice)?;
    if !args.values && args.names.is_empty() {
        return overview(args, &contents);
    }
    for name in &args.names {
        let found = contents.entries.iter().find(|entry| entry.name == *name);
        found.with_context(|| format!("{}: no tensor is named {name:?}", args.file.display()))?;
    }
    let is_wanted = |entry: &&Entry| args.values || args.names.contains(&entry.name);
    for Entry { name, dtype, sizes, .. } in contents.entries.iter().filter(is_wanted) {
        let tensor = contents.source.take(name)?;
        say(format_args!("{}: {dtype} {sizes:?}\n{tensor}", printable(name)))?;
    }
    Ok(())
}

fn overview(args: &Args, contents: &Contents) -> Result<()> {
    let distinct = || contents.entries.iter().filter(|entry| entry.tied_to.is_none());
    say(format_args!(
        "{}: {}, with {}, {} and {}",
        printable(&args.file.to_string_lossy()),
        contents.format,
        counted(contents.entries.len(), "tensor"),
        counted(distinct().map(Entry::elements).sum::<u128>(), "element"),
        console::bytes(distinct().map(Entry::bytes).sum()),
    ))?;
    if let Source::Program(archive) = &contents.source {
        program(archive)?;
    }
    table("tensors", contents.entries.iter().map(row))?;
    let others = contents.others.iter().map(|(name, other)| (name, &other.text));
    let pair = |(name, text): (&String, &String)| [name.clone(), console::abridged(text)];
    table("other values", others.map(pair))?;
    table("metadata", contents.metadata.iter().map(pair))
}

fn row(entry: &Entry) -> [String; 5] {
    let kind = entry.kind.map(|kind| kind.to_string());
    let tie = entry.tied_to.as_ref().map(|name| format!("tied to {name}"));
    [
        entry.name.clone(),
        entry.dtype.to_string(),
        format!("{:?}", entry.sizes),
        console::bytes(entry.bytes()),
        Vec::from_iter(kind.into_iter().chain(tie)).join(", "),
    ]
}

fn program(archive: &Archive) -> Result<()> {
    say(format_args!("saved by PyTorch {}", printable(archive.torch_version())))?;
    if archive.models().len() > 1 {
        table("models", archive.models().iter().map(|name| [name.clone()]))?;
    }
    table("inputs", archive.inputs().iter().enumerate().map(spec))?;
    table("outputs", archive.outputs().iter().enumerate().map(spec))?;

    let mut dynamic = Vec::new();
    for size in archive.inputs().iter().flat_map(Spec::sizes).filter(|size| size.fixed().is_none())
    {
        let range = match size.range().into_inner() {
            (least, i64::MAX) => format!("{least} or more"),
            (least, most) => format!("{least} to {most}"),
        };
        dynamic.push([size.to_string(), range]);
    }
    dynamic.sort();
    dynamic.dedup();
    table("dynamic sizes", dynamic)?;

    let mut ops = Vec::from_iter(archive.ops());
    ops.sort_by_key(|&(_, count)| Reverse(count));
    table("ops", ops.into_iter().map(|(op, count)| [op, count.to_string()]))?;
    table(
        "unknown ops, which keep it from running",
        archive.unknown_ops().into_iter().map(|op| [op]),
    )
}

fn spec((position, spec): (usize, &Spec)) -> [String; 3] {
    let position = position.to_string();
    let name = if spec.name() == position { "" } else { spec.name() };
    [position, name.to_owned(), spec.to_string()]
}
