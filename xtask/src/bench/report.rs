//! The benchmark's tables, and its count of what fell short.

use std::fmt::{self, Display};

use super::{
    cases::{Case, Limit},
    timing::Measurement,
};

/// What the hardware did in this run.
pub(super) struct Limits {
    /// Bytes read and written in a microsecond.
    pub(super) copy: f64,
    pub(super) fill: f64,
}

impl Limits {
    /// The time that a case would take at its limit.
    fn floor(&self, case: &Case, row: &Row, limit: Limit) -> (f64, &'static str) {
        match limit {
            Limit::Copy(passes) => (f64::from(passes) * case.bytes() / self.copy, "copy"),
            Limit::Fill => (case.bytes() / self.fill, "fill"),
            Limit::Weights(count) => (
                f64::from(count) * case.dtype.element_size() as f64 / self.copy,
                "reading the weights",
            ),
            Limit::Launch => (row.launch.unwrap_or(0.0), "launch"),
        }
    }
}

impl Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "copy {:.0} GB/s, fill {:.0} GB/s", self.copy / 1e3, self.fill / 1e3)
    }
}

/// What each side gave for one case.
pub(super) struct Row {
    pub(super) ours: Measurement,
    pub(super) pytorch: Measurement,
    pub(super) candle: Option<Measurement>,
    /// The microseconds of a bare launch, where that is the limit.
    pub(super) launch: Option<f64>,
}

impl Row {
    pub(super) fn ratio(&self) -> f64 {
        self.pytorch.micros / self.ours.micros
    }
}

/// Prints rows of Markdown as they come.
#[derive(Default)]
pub(super) struct Report {
    pub(super) missed: usize,
    pub(super) wrong: usize,
    /// Whether the main table has a column for candle.
    pub(super) has_candle: bool,
}

pub(super) fn header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}

impl Report {
    pub(super) fn case(&mut self, case: &Case, row: &Row, limits: &Limits) {
        let (ours, ratio) = (row.ours.micros, row.ratio());
        let mut targets =
            Vec::from_iter(case.ratio.map(|least| (format!("{least}×"), ratio >= least)));
        let share = case.limit.map_or(String::new(), |(limit, least)| {
            let (floor, name) = limits.floor(case, row, limit);
            let share = floor / ours;
            targets.extend(least.map(|least| (format!("{:.0}%", 100.0 * least), share >= least)));
            format!("{:.0}% of {name}", 100.0 * share)
        });
        let candle = row.candle.as_ref().map(|candle| candle.micros);
        if let Some(candle) = candle.filter(|_| case.op == "gpt2") {
            targets.push(("ahead of candle".into(), ours < candle));
        }
        let (names, met): (Vec<_>, Vec<_>) = targets.into_iter().unzip();
        let mut verdict = self.verdict(names.join(", "), !met.contains(&false));
        for (name, theirs) in [("PYTORCH", Some(&row.pytorch)), ("CANDLE", row.candle.as_ref())] {
            if theirs.is_some_and(|theirs| !agree(case, &row.ours, theirs)) {
                self.wrong += 1;
                verdict += &format!(" DIFFERS FROM {name}");
            }
        }
        let candle = self.has_candle.then(|| candle.map_or(String::new(), three_digits));
        let times =
            Vec::from_iter([ours, row.pytorch.micros].map(three_digits).into_iter().chain(candle))
                .join(" | ");
        println!("| {case} | {times} | {ratio:.2}× | {share} | {verdict} |");
    }

    /// A row of a figure and its target.
    pub(super) fn check(&mut self, name: &str, value: f64, unit: &str, target: f64, met: bool) {
        let verdict = self.verdict(format!("{target}{unit}"), met);
        println!("| {name} | {}{unit} | {verdict} |", three_digits(value));
    }

    pub(super) fn verdict(&mut self, target: String, met: bool) -> String {
        self.missed += usize::from(!met);
        if met { target } else { target + ", **missed**" }
    }
}

pub(super) fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

pub(super) fn three_digits(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

/// Draws, moves and indices are the same bits. Arithmetic may round in another order.
fn agree(case: &Case, ours: &Measurement, theirs: &Measurement) -> bool {
    let (Some(ours), Some(theirs)) = (&ours.sample, &theirs.sample) else { return true };
    let rounds = "sum exp gelu softmax layer_norm matmul linear attention conv2d depthwise \
                  scaled_mm rfft solve eigvalsh";
    let tolerance = match case.dtype {
        _ if !rounds.split(' ').any(|op| case.op.starts_with(op)) => 0.0,
        aten::ScalarType::Float => 1e-4,
        _ => 2e-2,
    };
    let scale = theirs.iter().fold(0.0_f64, |most, value| most.max(value.abs()));
    ours.len() == theirs.len()
        && ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() <= tolerance * scale)
}
