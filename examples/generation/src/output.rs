//! Printing tokens as they come, and the speed.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use checkpoint::tokenizers::Tokenizer;

use crate::text::TextStream;

/// Streams one sample to standard output: as text given a tokenizer, else as ids.
pub(crate) struct Output<'a> {
    text: Option<TextStream<'a>>,
    /// How many of the sample's tokens were printed.
    printed: usize,
}

impl<'a> Output<'a> {
    pub(crate) fn new(tokenizer: Option<&'a Tokenizer>) -> Self {
        Self { text: tokenizer.map(TextStream::new), printed: 0 }
    }

    /// Prints the tokens that `sample` has gained since the last call.
    pub(crate) fn update(&mut self, sample: &[u32]) -> Result<()> {
        let mut stdout = io::stdout().lock();
        for &token in &sample[self.printed..] {
            match &mut self.text {
                Some(text) => write!(stdout, "{}", text.push(token)?)?,
                None if self.printed == 0 => write!(stdout, "{token}")?,
                None => write!(stdout, " {token}")?,
            }
            self.printed += 1;
        }
        Ok(stdout.flush()?)
    }

    pub(crate) fn finish(self) -> Result<()> {
        let rest = self.text.map(|text| text.pending_text()).transpose()?;
        Ok(writeln!(io::stdout(), "{}", rest.unwrap_or_default())?)
    }
}

/// Prints a later sample of a batch. Text can have line breaks, so a rule comes before it.
pub(crate) fn print_another(tokenizer: Option<&Tokenizer>, sample: &[u32]) -> Result<()> {
    if tokenizer.is_some() {
        writeln!(io::stdout(), "---")?;
    }
    let mut output = Output::new(tokenizer);
    output.update(sample)?;
    output.finish()
}

pub(crate) fn report_speed(steps: &[Duration], rows: usize) {
    // The first step may compile kernels, so it counts only if it is the only one.
    let steps = if steps.len() > 1 { &steps[1..] } else { steps };
    if steps.is_empty() {
        return eprintln!("too few tokens to measure the speed");
    }
    let seconds = steps.iter().sum::<Duration>().as_secs_f64() / steps.len() as f64;
    let each = if rows > 1 { format!(", for each of {rows} prompts") } else { String::new() };
    eprintln!("{:.1} tokens per second, {:.0} µs per token{each}", 1.0 / seconds, seconds * 1e6);
}
