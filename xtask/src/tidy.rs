//! `tidy`: the rules of ARCHITECTURE.md that the compiler cannot check.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};

use crate::cargo::root;

/// The folders of each layered crate, lowest first. Each may import only those before it.
const LAYERS: [(&str, &str); 2] = [
    ("aten", "base array cpu ir gpu iter tensor ops autograd io compile cuda"),
    (
        "hip-rt",
        "error base library compile backend order fault memory work plan raw api capi hipcc",
    ),
];

/// A source file without its comments and its unit tests.
struct Source {
    /// The crate's folder, and then the path from its `src`.
    path: Vec<String>,
    lines: Vec<(usize, String)>,
}

/// Gives the number of each line that breaks a rule, and what is wrong with it.
type Rule = fn(&Source, &mut dyn FnMut(usize, String));

const RULES: [Rule; 5] = [
    imports_point_down,
    kernels_see_no_tensors,
    exports_are_named,
    callers_are_tracked,
    functions_are_listed,
];

pub(crate) fn run() -> Result<()> {
    let (crates, mut faults, mut count) = (root().join("crates"), 0, 0);
    for path in rust_files(&crates)? {
        let mut parts: Vec<_> = path
            .strip_prefix(&crates)?
            .iter()
            .map(|part| part.to_string_lossy().into_owned())
            .collect();
        if parts.remove(1) != "src" {
            continue;
        }
        let source = Source::new(parts, &fs::read_to_string(&path)?);
        count += 1;
        for rule in RULES {
            rule(&source, &mut |line, fault| {
                eprintln!("{}:{line}: {fault}", path.display());
                faults += 1;
            });
        }
    }
    ensure!(faults == 0, "{faults} lines break a rule");
    println!("{count} files are tidy");
    Ok(())
}

fn rust_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => files.extend(rust_files(&path)?),
            path if path.extension().is_some_and(|ending| ending == "rs") => files.push(path),
            _ => {}
        }
    }
    Ok(files)
}

impl Source {
    fn new(path: Vec<String>, text: &str) -> Self {
        let lines = (1..).zip(text.lines()).take_while(|(_, line)| *line != "#[cfg(test)]");
        let code = lines.filter(|(_, line)| !line.trim_start().starts_with("//"));
        Self { path, lines: code.map(|(number, line)| (number, line.to_owned())).collect() }
    }

    fn is_in_aten(&self, layers: &[&str]) -> bool {
        self.path[0] == "aten" && layers.contains(&&*self.path[1])
    }
}

/// The identifier after each `prefix` in `line`.
fn names_after<'a>(line: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    line.split(prefix).skip(1).filter_map(|rest| rest.split(is_punctuation).next())
}

fn is_punctuation(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

/// Each name that follows `prefix`, as `a` and `c` do in `crate::{a::b, c}`, with its line.
fn imported<'a>(source: &'a Source, prefix: &'a str) -> Vec<(usize, &'a str)> {
    let (mut names, mut depth, mut expects_name) = (Vec::new(), 0, false);
    for (number, line) in &source.lines {
        for (index, part) in line.split(prefix).enumerate() {
            expects_name |= index > 0;
            for piece in
                part.split_inclusive(is_punctuation).filter(|piece| !piece.trim().is_empty())
            {
                let name = piece.trim_end_matches(is_punctuation);
                if expects_name && !name.is_empty() {
                    names.push((*number, name));
                    expects_name = false;
                }
                match piece.chars().last() {
                    Some('{') if expects_name || depth > 0 => depth += 1,
                    Some('}') if depth > 0 => (depth, expects_name) = (depth - 1, false),
                    Some(',') if depth == 1 => expects_name = true,
                    _ => {}
                }
            }
        }
    }
    names
}

fn imports_point_down(source: &Source, report: &mut dyn FnMut(usize, String)) {
    let Some((_, layers)) = LAYERS.iter().find(|(name, _)| *name == source.path[0]) else { return };
    let layers = Vec::from_iter(layers.split(' '));
    let Some(own) = layers.iter().position(|layer| *layer == source.path[1]) else {
        if source.path[1] != "lib.rs" {
            report(1, "this file is in no layer".into());
        }
        return;
    };
    for (number, name) in imported(source, "crate::") {
        if layers[own + 1..].contains(&name) {
            report(number, format!("`{name}` is above `{}`", layers[own]));
        } else if source.path[0] == "hip-rt" && !layers.contains(&name) {
            report(number, format!("import `{name}` from its layer"));
        }
    }
    if source.is_in_aten(&["ops"]) {
        for (number, family) in imported(source, "crate::ops::") {
            if family != source.path[2] {
                report(number, format!("use `{family}` only through the public API"));
            }
        }
    }
}

fn kernels_see_no_tensors(source: &Source, report: &mut dyn FnMut(usize, String)) {
    if source.is_in_aten(&["base", "array", "cpu", "gpu", "iter"]) {
        for (number, line) in &source.lines {
            if !line.contains('"') && line.split(is_punctuation).any(|word| word == "Tensor") {
                report(*number, "this layer takes an `Array`, not a `Tensor`".into());
            }
        }
    }
}

fn exports_are_named(source: &Source, report: &mut dyn FnMut(usize, String)) {
    let mut exporting = false;
    for (number, line) in &source.lines {
        exporting |= line.trim_start().starts_with("pub use ");
        if exporting && line.contains('*') {
            report(*number, "name each item that becomes public".into());
        }
        exporting &= !line.ends_with(';');
    }
}

/// Without `#[track_caller]`, an error would show a line of ours in place of the user's.
fn callers_are_tracked(source: &Source, report: &mut dyn FnMut(usize, String)) {
    if !source.is_in_aten(&["tensor", "ops", "autograd", "io", "cuda"]) {
        return;
    }
    for (at, (number, line)) in source.lines.iter().enumerate() {
        if !["pub fn ", "pub unsafe fn "].iter().any(|start| line.trim_start().starts_with(start)) {
            continue;
        }
        let text = |(_, line): &'_ (usize, String)| line.trim().to_owned();
        let end = source.lines[at..]
            .iter()
            .map(text)
            .find(|line| line.contains(") -> ") || line.ends_with('{'));
        let mut attributes =
            source.lines[..at].iter().rev().map(text).take_while(|line| !line.is_empty());
        if end.is_some_and(|end| end.contains("-> Result<"))
            && !attributes.any(|line| line == "#[track_caller]")
        {
            report(*number, "a public function that can fail is `#[track_caller]`".into());
        }
    }
}

/// An element-wise op that no list has would be missing from kernels that are built ahead of time.
fn functions_are_listed(source: &Source, report: &mut dyn FnMut(usize, String)) {
    if source.path.get(..3).is_none_or(|folder| folder != ["aten", "ops", "pointwise"]) {
        return;
    }
    let text = String::from_iter(source.lines.iter().map(|(_, line)| &**line));
    let list = text.split("static FUNCTIONS").nth(1).and_then(|rest| rest.split(';').next());
    for (number, line) in source.lines.iter().filter(|(_, line)| line.contains(": Elementwise =")) {
        for name in names_after(line, "static ") {
            if !names_after(list.unwrap_or_default(), "&").any(|listed| listed == name) {
                report(*number, format!("add `{name}` to this file's `FUNCTIONS`"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(path: &str, text: &str) -> usize {
        let (source, mut count) = (Source::new(path.split('/').map(Into::into).collect(), text), 0);
        RULES.iter().for_each(|rule| rule(&source, &mut |_, _| count += 1));
        count
    }

    #[test]
    fn each_rule_tells_right_from_wrong() {
        let function = "static EXP: Elementwise = exp();\nstatic FUNCTIONS: &[&Elementwise] = &[";
        for (path, right, wrong) in [
            ("aten/array/a.rs", "use crate::base::op::Op;", "use crate::iter::Plan;"),
            (
                "hip-rt/work/a.rs",
                "use crate::{\n    base::{raw, api},\n};",
                "use crate::{base::{a, b}, raw::C};",
            ),
            ("aten/ops/sort/a.rs", "use crate::ops::sort::B;", "use crate::ops::index::B;"),
            ("aten/cpu/a.rs", "// Tensor\nfn f(x: &Array) {}", "fn f(x: &Tensor) {}"),
            ("philox/lib.rs", "pub use a::b;\nuse c::*;", "pub use a::{\n    b::*,\n};"),
            (
                "aten/io/a.rs",
                "#[track_caller]\npub fn f() -> Result<()> {",
                "pub fn f(\n) -> Result<()> {",
            ),
            (
                "aten/ops/pointwise/a.rs",
                &format!("{function}&EXP];"),
                &format!("{function}&EXP2];"),
            ),
        ] {
            assert_eq!((faults(path, right), faults(path, wrong)), (0, 1), "{wrong}");
        }
    }
}
