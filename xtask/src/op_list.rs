//! `list-ops`: the manual's list of ops, taken from rustdoc's pages so that it has all that is public.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    fs,
};

use anyhow::{Context, Result, ensure};

use crate::cargo;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Fail if the list is stale, and write nothing
    #[arg(long)]
    check: bool,
}

const PAGE: &str = "docs/op-list.md";

const INTRODUCTION: &str = "# The list of ops

`cargo xtask list-ops` writes this page. [ops.md](ops.md) explains how the ops behave.

A name with `::` in it is a function, and the others are methods of `Tensor`. A star marks an op with an
in-place form, which ends in `_`. The forms that end in `_with` and `_out` are not listed apart.
";

/// The folders of `crates/aten/src/ops`, with their headings.
const FAMILIES: [(&str, &str); 19] = [
    ("create", "Making tensors"),
    ("view", "Views"),
    ("copy", "Copies, casts and joins"),
    ("pointwise", "Element-wise ops"),
    ("complex", "Complex numbers"),
    ("reduce", "Reductions, scans and statistics"),
    ("sort", "Order and searching"),
    ("index", "Indexing"),
    ("random", "Random numbers"),
    ("matmul", "Products and distances"),
    ("conv", "Convolution"),
    ("pool", "Pooling"),
    ("image", "Padding and resampling"),
    ("normalize", "Softmax and the normalisations"),
    ("attention", "Attention"),
    ("recurrent", "Recurrent networks"),
    ("loss", "Losses"),
    ("linalg", "Linear algebra"),
    ("fft", "Fourier transforms"),
];

pub(crate) fn run(Args { check }: Args) -> Result<()> {
    let (page, path) = (page(public_ops()?)?, cargo::root().join(PAGE));
    if check {
        ensure!(fs::read_to_string(path)? == page, "{PAGE} is stale: run `cargo xtask list-ops`");
        return Ok(());
    }
    Ok(fs::write(path, page)?)
}

/// The names in each family.
fn public_ops() -> Result<BTreeMap<String, BTreeSet<String>>> {
    crate::run(cargo::cargo().args(["doc", "--locked", "--workspace", "--no-deps", "--lib"]))?;
    let folder = cargo::root().join("target/doc/aten");
    let read = |name: &str| fs::read_to_string(folder.join(name)).context(name.to_owned());
    let mut families = BTreeMap::<_, BTreeSet<_>>::new();
    let mut add = |name: String, html: &str| {
        if let Some(family) = family(html) {
            families.entry(family.to_owned()).or_default().insert(name);
        }
    };
    for section in read("struct.Tensor.html")?.split("<section id=\"method.").skip(1) {
        if let Some((name, rest)) = section.split_once("\" class=\"method\">") {
            add(name.to_owned(), rest);
        }
    }
    for link in read("all.html")?.split("href=\"").filter_map(|rest| rest.split('"').next()) {
        if let Some((module, name)) = link.strip_suffix(".html").and_then(|l| l.split_once("fn.")) {
            let name = if name == "where" { "r#where" } else { name };
            add(format!("aten::{}{name}", module.replace('/', "::")), &read(link)?);
        }
    }
    Ok(families)
}

/// The folder of `ops` that the first link to a source is in.
fn family(html: &str) -> Option<&str> {
    html.split_once("/src/aten/")?.1.strip_prefix("ops/")?.split('/').next()
}

fn page(mut families: BTreeMap<String, BTreeSet<String>>) -> Result<String> {
    let mut page = INTRODUCTION.to_owned();
    for (folder, heading) in FAMILIES {
        let names = families.remove(folder).with_context(|| format!("found no op in {folder}"))?;
        let is_form = |name: &str| {
            let stems = ["_with_", "_with", "_with_out", "_out", "_"].map(|s| name.strip_suffix(s));
            stems.into_iter().flatten().any(|stem| names.contains(stem))
                || name.strip_suffix("with_").is_some_and(|stem| names.contains(stem))
        };
        write!(page, "\n## {heading}\n")?;
        let mut width = usize::MAX / 2;
        let mut listed = Vec::from_iter(names.iter().filter(|name| !is_form(name)));
        listed.sort_by_key(|name| name.matches("::").count());
        for name in listed {
            let star = if names.contains(&format!("{name}_")) { "\\*" } else { "" };
            let item = format!("`{name}`{star}");
            let fits = width + item.len() < 120;
            width = if fits { width + 1 } else { 0 } + item.len();
            write!(page, "{}{item}", if fits { ' ' } else { '\n' })?;
        }
        page.push('\n');
    }
    ensure!(families.is_empty(), "these families have no heading: {:?}", families.keys());
    Ok(page)
}
