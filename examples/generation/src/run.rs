//! A whole run, from the flags to the printed samples.

use std::mem;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use aten::cuda;
use checkpoint::tokenizers::Tokenizer;
use checkpoint::{Checkpoint, Weights};

use crate::args::{Args, parse_ids};
use crate::batch::Batch;
use crate::model::{Model, Spec};
use crate::output::{self, Output};
use crate::sampling::Sampler;
use crate::text;

/// Checks the prompts, makes the model with `load`, and prints a sample for each prompt.
pub fn run<M: Model>(
    args: &Args,
    checkpoint: &Checkpoint,
    spec: &Spec,
    load: impl FnOnce(&Weights) -> Result<M>,
) -> Result<()> {
    ensure!(!args.compile || args.device.is_cuda(), "--compile needs --device cuda");
    let sampler = Sampler::new(args.sampling, spec.settings.sampling);
    let sampler = sampler.context("the checkpoint's settings for generation are wrong")?;
    let needs_tokenizer = args.prompt_ids.is_empty() || !args.ids;
    let tokenizer = needs_tokenizer.then(|| checkpoint.tokenizer()).transpose()?;
    let mut samples = prompts(args, spec, tokenizer.as_ref())?;
    let tokenizer = tokenizer.as_ref().filter(|_| !args.ids);

    let (on_gpu, options) = (args.device.is_cuda(), args.options());
    let weights = checkpoint.weights(spec.prefix, options)?;
    // Nothing here waits for the side stream: an op waits for the weights that it reads.
    let load = || load(&weights);
    let model = if on_gpu { cuda::Stream::new()?.scope(load)? } else { load()? };

    aten::manual_seed(args.seed)?;
    let mut batch = Batch::start(&model, spec, sampler, &samples, args.tokens, options)?;
    // The first sample is printed as it grows, and the others after it.
    let mut first = Output::new(tokenizer);
    let mut ended = vec![false; samples.len()];
    let mut append = |tokens: Vec<u32>| -> Result<bool> {
        for (row, token) in tokens.into_iter().enumerate() {
            if !ended[row] {
                samples[row].push(token);
                ended[row] = spec.settings.is_end_of_text(token);
            }
        }
        first.update(&samples[0])?;
        Ok(ended.contains(&false))
    };
    let mut goes_on = append(batch.tokens()?.wait()?)?;
    if on_gpu && !args.eager && goes_on && args.tokens > 1 {
        let graph = batch.capture(args.compile)?;
        graph.report().filter(|_| args.report).inspect(|report| eprintln!("{report}"));
    }
    let (mut times, mut last, mut ahead) = (Vec::new(), Instant::now(), None);
    while goes_on && times.len() + 1 < args.tokens as usize {
        let tokens = ahead.take().map_or_else(|| batch.advance(), Ok)?;
        // A graph works on the next token while this one is fetched and printed.
        if on_gpu && !args.eager && times.len() + 2 < args.tokens as usize {
            ahead = Some(batch.advance()?);
        }
        goes_on = append(tokens.wait()?)?;
        times.push(mem::replace(&mut last, Instant::now()).elapsed());
    }
    first.finish()?;
    samples[1..].iter().try_for_each(|sample| output::print_another(tokenizer, sample))?;
    output::report_speed(&times, samples.len());
    Ok(())
}

/// The prompts' ids, which the model can take. An empty prompt becomes the start-of-text token.
fn prompts(args: &Args, spec: &Spec, tokenizer: Option<&Tokenizer>) -> Result<Vec<Vec<u32>>> {
    let mut prompts: Vec<_> = match tokenizer.filter(|_| args.prompt_ids.is_empty()) {
        Some(tokenizer) => {
            args.prompt.iter().map(|text| text::encode(tokenizer, text)).collect::<Result<_>>()?
        }
        None => args.prompt_ids.iter().map(|ids| parse_ids(ids)).collect::<Result<_>>()?,
    };
    for prompt in prompts.iter_mut().filter(|prompt| prompt.is_empty()) {
        prompt.push(spec.settings.bos_token_id.context("this model needs a prompt")?);
    }
    if let Some(id) = prompts.iter().flatten().find(|&&id| id >= spec.vocabulary) {
        bail!("token id {id} is outside the model's vocabulary of {}", spec.vocabulary);
    }
    let (length, tokens) = (prompts.iter().map(Vec::len).max().unwrap_or(0), args.tokens);
    let fits = |context: u32| length + tokens as usize <= context as usize;
    let excess = format!("a prompt of {length} tokens and {tokens} new ones exceed");
    ensure!(fits(spec.context), "{excess} the model's context of {}", spec.context);
    if !fits(spec.trained_context) {
        eprintln!("warning: {excess} the {} that the model was made for", spec.trained_context);
    }
    Ok(prompts)
}
