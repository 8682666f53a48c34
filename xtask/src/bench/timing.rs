//! How a case is timed and sampled. The candle peer compiles this file too.

use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// How GPT-2 is sampled, as in `examples/gpt2/compare.py`.
pub(crate) const PROMPT: [usize; 8] = [464, 266, 835, 284, 193, 257, 303, 318];
pub(crate) const TEMPERATURE: f32 = 0.8;
pub(crate) const TOP_K: usize = 50;

/// A case's time, and some values of its first result.
#[derive(Deserialize, Serialize)]
pub(crate) struct Measurement {
    pub(crate) micros: f64,
    /// `None` where the sides are not meant to give the same.
    pub(crate) sample: Option<Vec<f64>>,
}

/// The most values of a result that are compared.
pub(crate) const PLACES: usize = 251;

/// The places in a result whose values are compared.
pub(crate) fn places(len: usize) -> impl Iterator<Item = usize> {
    let count = len.min(PLACES);
    (0..count).map(move |step| step * (len - 1) / (count - 1).max(1))
}

/// How long a side's turn is: so many batches of calls, each of about so many microseconds.
pub(crate) struct Pace {
    pub(crate) batches: usize,
    pub(crate) micros: f64,
}

impl Pace {
    pub(crate) const STEADY: Self = Self { batches: 7, micros: 1e4 };

    /// Microseconds a call in the median batch. Each is timed until `finish`.
    pub(crate) fn median(
        &self,
        call: impl Fn() -> Result<()>,
        finish: impl Fn() -> Result<()>,
    ) -> Result<f64> {
        let batch = |calls: usize| -> Result<f64> {
            let start = Instant::now();
            (0..calls).try_for_each(|_| call())?;
            finish()?;
            Ok(start.elapsed().as_secs_f64() * 1e6 / calls as f64)
        };
        let mut calls = 1;
        for _ in 0..3 {
            calls = ((self.micros / batch(calls)?) as usize).max(1);
        }
        Ok(middle((0..self.batches).map(|_| batch(calls)).collect::<Result<_>>()?))
    }
}

/// The median of some times.
pub(crate) fn middle(times: Vec<f64>) -> f64 {
    middle_by(times, |&time| time)
}

/// The run whose time is the median.
pub(crate) fn middle_by<T>(mut runs: Vec<T>, time: impl Fn(&T) -> f64) -> T {
    runs.sort_by(|a, b| time(a).total_cmp(&time(b)));
    runs.swap_remove(runs.len() / 2)
}
