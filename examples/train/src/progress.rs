//! What the program shows: each step's loss, or else a progress bar and a summary. Only rank 0 has one.

use std::io::{self, Write};
use std::time::Instant;

use anyhow::Result;
use aten::{Device, cuda};
use indicatif::{ProgressBar, ProgressStyle};

use crate::flags::Flags;

pub(crate) struct Progress {
    /// `None` where the losses are printed.
    bar: Option<ProgressBar>,
    device: Device,
    tokens: f64,
    /// When the first step ended, which includes compiling the kernels, and the steps since.
    clock: Option<(Instant, u32)>,
    summary: String,
}

impl Progress {
    pub(crate) fn new(flags: &Flags, device: Device, done: u64) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len}  {msg}")
            .expect("it is a valid template");
        let bar = (!flags.losses)
            .then(|| ProgressBar::new(flags.steps).with_style(style).with_position(done));
        let (tokens, summary) = ((flags.batch * flags.context) as f64, "no steps were left".into());
        Self { bar, device, tokens, clock: None, summary }
    }

    pub(crate) fn report(&mut self, step: u64, loss: f64) -> Result<()> {
        let Some(bar) = &self.bar else { return Ok(writeln!(io::stdout(), "{step} {loss:.6}")?) };
        self.summary = format!("loss {loss:.3}");
        match &mut self.clock {
            None => self.clock = Some((Instant::now(), 0)),
            Some((start, steps)) => {
                *steps += 1;
                let seconds = start.elapsed().as_secs_f64() / f64::from(*steps);
                self.summary += &format!(
                    ", {:.1} ms a step, {:.0} tokens a second",
                    seconds * 1e3,
                    self.tokens / seconds
                );
            }
        }
        bar.set_message(self.summary.clone());
        bar.inc(1);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        let Some(bar) = self.bar else { return Ok(()) };
        bar.finish_and_clear();
        if self.device.is_cuda() {
            let stats = cuda::memory_stats(self.device.index())?;
            let [used, reserved] =
                [stats.allocated_bytes.peak, stats.reserved_bytes.peak].map(|bytes| bytes >> 20);
            self.summary += &format!(", a peak of {used} MiB in use and {reserved} MiB reserved");
        }
        eprintln!("{}", self.summary);
        Ok(())
    }
}
