//! `aten diff`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use aten::{Scalar, ScalarType};

use super::amount;
use crate::compare::{Distance, Mismatch, Tolerance};
use crate::console::{abridged, counted, printable, say, some_of, warn};
use crate::files::{Choice, Contents, Entry, Source};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A .safetensors, .pt, .npy, .npz or .pt2 file, the index of some shards, or a model's folder
    a: PathBuf,
    /// The one to compare it with, in any of those formats. Relative tolerances refer to this one
    b: PathBuf,
    /// Let elements differ by this much, relative to B's
    #[arg(long, default_value_t = 0.0, value_parser = amount)]
    rtol: f64,
    /// Let elements differ by this much more
    #[arg(long, default_value_t = 0.0, value_parser = amount)]
    atol: f64,
    /// Instead, let the Euclidean norm of a difference be this much, relative to that of B's tensor
    #[arg(long, value_name = "TOL", value_parser = amount, conflicts_with_all = ["rtol", "atol"])]
    norm: Option<f64>,
    /// Compare only the values of tensors whose dtypes differ
    #[arg(long)]
    ignore_dtype: bool,
    /// Compare only what both files have a name for
    #[arg(long)]
    ignore_missing: bool,
    /// Go on without the tensors that aten cannot read, such as sparse or quantized ones
    #[arg(long)]
    skip_unreadable: bool,
    #[command(flatten)]
    choice: Choice,
}

/// Whether the files agree.
pub(crate) fn run(args: &Args) -> Result<bool> {
    let (mut a, mut b) =
        (Contents::open(&args.a, &args.choice)?, Contents::open(&args.b, &args.choice)?);
    if !args.skip_unreadable {
        a.check_readable(&args.a)?;
        b.check_readable(&args.b)?;
    }
    let mut tally = Tally { args, differences: 0, skipped: BTreeSet::new(), largest: None };
    let mut pairs = Vec::new();
    match (&a.entries[..], &b.entries[..]) {
        ([x], [y]) if a.is_bare || b.is_bare => pairs.push((x, y)),
        (xs, ys) => {
            let ys: HashMap<_, _> = ys.iter().map(|y| (&y.name, y)).collect();
            pairs.extend(xs.iter().filter_map(|x| Some((x, *ys.get(&x.name)?))));
            tally.unmatched(&args.a, &a, &b)?;
            tally.unmatched(&args.b, &b, &a)?;
        }
    }
    for &(x, y) in &pairs {
        tally.tensors((x, &mut a.source), (y, &mut b.source))?;
    }
    tally.others(&a, &b)?;

    if !tally.skipped.is_empty() {
        warn(format_args!("not compared: {}", some_of(&Vec::from_iter(&tally.skipped))));
    }
    let verdict = match (tally.differences, &tally.largest) {
        (0, None) => "no differences".to_owned(),
        (0, Some((error, name))) => {
            format!(
                "all within the tolerance; the largest relative error is {error:.1e}, in {name}"
            )
        }
        (count, _) => counted(count, "difference"),
    };
    say(format_args!("{} compared: {verdict}", counted(pairs.len(), "tensor")))?;
    Ok(tally.differences == 0)
}

struct Tally<'a> {
    args: &'a Args,
    differences: usize,
    /// The names of what could not be compared.
    skipped: BTreeSet<String>,
    /// The largest relative error of a tensor, and its name.
    largest: Option<(f64, String)>,
}

impl Tally<'_> {
    fn differ(&mut self, name: &str, how: String) -> Result<()> {
        self.differences += 1;
        say(format_args!("{}: {how}", printable(name)))
    }

    fn only_in(&mut self, name: &str, path: &Path) -> Result<()> {
        if self.args.ignore_missing {
            return Ok(());
        }
        self.differ(name, format!("only in {}", printable(&path.to_string_lossy())))
    }

    /// Reports the tensors that the file at `path` has and `other` lacks.
    fn unmatched(&mut self, path: &Path, own: &Contents, other: &Contents) -> Result<()> {
        let known: HashSet<_> = other.entries.iter().map(|entry| &entry.name).collect();
        for entry in own.entries.iter().filter(|entry| !known.contains(&entry.name)) {
            // A checkpoint is not expected to have a program's constants.
            if entry.is_state() || own.format == other.format {
                self.only_in(&entry.name, path)?;
            } else {
                self.skipped.insert(entry.name.clone());
            }
        }
        Ok(())
    }

    fn tensors(&mut self, a: (&Entry, &mut Source), b: (&Entry, &mut Source)) -> Result<()> {
        let ((x, xs), (y, ys), args) = (a, b, self.args);
        let mut faults = Vec::new();
        if x.dtype != y.dtype && !args.ignore_dtype {
            faults.push(format!("the dtypes are {} and {}", x.dtype, y.dtype));
        }
        if x.sizes == y.sizes {
            let tolerance = Tolerance { rtol: args.rtol, atol: args.atol };
            let distance = Distance::between(&xs.take(&x.name)?, &ys.take(&y.name)?, tolerance)?;
            let error = distance.relative_error();
            if error > self.largest.as_ref().map_or(0.0, |(largest, _)| *largest) {
                self.largest = Some((error, printable(&x.name)));
            }
            if let Some(Mismatch { index, values: [first, second], .. }) = distance.worst
                && args.norm.is_none_or(|most| error > most)
            {
                faults.push(format!(
                    "differs in {} of {}, most at {index:?} with {} and {}; the relative error is {error:.1e}",
                    distance.count,
                    counted(x.elements(), "element"),
                    shown(first, x.dtype),
                    shown(second, y.dtype),
                ));
            }
        } else {
            faults.push(format!("the sizes are {:?} and {:?}", x.sizes, y.sizes));
        }
        if faults.is_empty() { Ok(()) } else { self.differ(&x.name, faults.join("; ")) }
    }

    /// Compares the values that are not tensors, where both files are of a format that can hold them.
    fn others(&mut self, a: &Contents, b: &Contents) -> Result<()> {
        let (args, is_alike) = (self.args, a.format == b.format);
        for name in BTreeSet::from_iter(a.others.keys().chain(b.others.keys())) {
            match (a.others.get(name), b.others.get(name)) {
                (Some(x), Some(y)) if x.is_whole && y.is_whole => {
                    if x.text != y.text {
                        let (x, y) = (abridged(&x.text), abridged(&y.text));
                        self.differ(name, format!("the values are {x} and {y}"))?;
                    }
                }
                (Some(x), None) if x.is_whole && is_alike => self.only_in(name, &args.a)?,
                (None, Some(y)) if y.is_whole && is_alike => self.only_in(name, &args.b)?,
                _ => _ = self.skipped.insert(name.clone()),
            }
        }
        Ok(())
    }
}

/// A number with no more digits than its dtype has.
fn shown(value: Scalar, dtype: ScalarType) -> String {
    match value {
        Scalar::Float(value) if dtype != ScalarType::Double => format!("{:?}", value as f32),
        value => value.to_string(),
    }
}
