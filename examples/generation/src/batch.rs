//! Sampling one token after another for each of several prompts.

use std::iter;

use anyhow::Result;
use aten::cuda::{Graph, HostCopy};
use aten::{ScalarType, Tensor, TensorOptions};

use crate::model::{Input, Model, Spec};
use crate::sampling::Sampler;

/// Texts being generated. Their state is all on the device, in memory that never moves, so each
/// step is the same work and one graph can replay it.
pub(crate) struct Batch<'a> {
    decoder: Decoder<'a>,
    /// The newest tokens, `[batch, 1]`, which are not in the cache yet, and the slot for them.
    tokens: Tensor,
    slot: Tensor,
    graph: Option<Graph>,
}

impl<'a> Batch<'a> {
    /// Reads the prompts, none of them empty, and samples the first of at most `tokens` new tokens.
    pub(crate) fn start(
        model: &'a dyn Model,
        spec: &Spec,
        sampler: Sampler,
        prompts: &[Vec<u32>],
        tokens: u32,
        options: TensorOptions,
    ) -> Result<Self> {
        let device = options.device();
        let longest = prompts.iter().map(Vec::len).max().unwrap_or(0);
        // Shorter prompts are padded on the left, so that every row's next token has the same slot.
        // The padding repeats the first token, and so adds nothing to the tokens that were seen.
        let (mut ids, mut starts) = (Vec::new(), Vec::new());
        for prompt in prompts {
            let padding = iter::repeat_n(&prompt[0], longest - prompt.len());
            starts.push(padding.len() as i64);
            ids.extend(padding.chain(prompt).map(|&id| i64::from(id)));
        }
        let (rows, length) = (prompts.len() as i64, longest as i64);
        let (capacity, [heads, head_size]) = (length + i64::from(tokens), spec.key_sizes);
        let layer = |_| aten::zeros([2, rows, heads, capacity, head_size], options);
        let bools = options.with_dtype(ScalarType::Bool);
        let seen = || aten::zeros([rows, spec.vocabulary.into()], bools);
        let is_padded = starts.iter().any(|&start| start > 0);
        let starts = || Tensor::from_slice(&starts, [rows, 1])?.to(device);
        let decoder = Decoder {
            model,
            sampler,
            window: spec.window,
            cache: (0..spec.layers).map(layer).collect::<aten::Result<_>>()?,
            all_slots: aten::arange(capacity, device)?,
            starts: is_padded.then(starts).transpose()?,
            seen: sampler.penalizes().then(seen).transpose()?,
        };
        let ids = Tensor::from_vec(ids, [rows, length])?.to(device)?;
        let tokens = decoder.next(ids, aten::arange(length, device)?)?;
        Ok(Self { decoder, tokens, slot: aten::full([1], length, device)?, graph: None })
    }

    /// Records a step as a graph, which [`advance`](Self::advance) replays from then on.
    pub(crate) fn capture(&mut self, compiles: bool) -> Result<&Graph> {
        let step = || self.step();
        let (graph, ()) = if compiles { Graph::compile(step)? } else { Graph::capture(step)? };
        Ok(self.graph.insert(graph))
    }

    /// Starts to sample the next token of each row.
    pub(crate) fn advance(&self) -> Result<Tokens> {
        match &self.graph {
            Some(graph) => graph.replay()?,
            None => self.step()?,
        }
        self.tokens()
    }

    /// The newest token of each row.
    pub(crate) fn tokens(&self) -> Result<Tokens> {
        Ok(match self.tokens.is_cuda() {
            true => Tokens::Coming(self.tokens.to_host_async()?),
            false => Tokens::Here(self.tokens.deep_clone()?),
        })
    }

    fn step(&self) -> aten::Result<()> {
        self.tokens.copy_(&self.decoder.next(self.tokens.clone(), self.slot.clone())?)?;
        self.slot.add_(1)?;
        Ok(())
    }
}

/// A token for each row. Later steps do not change them.
pub(crate) enum Tokens {
    Here(Tensor),
    Coming(HostCopy),
}

impl Tokens {
    pub(crate) fn wait(self) -> Result<Vec<u32>> {
        let ids = match self {
            Self::Here(ids) => ids,
            Self::Coming(copy) => copy.wait()?,
        };
        ids.to_vec::<i64>()?.into_iter().map(|id| Ok(id.try_into()?)).collect()
    }
}

/// A model, and what it keeps of the tokens that it has read.
struct Decoder<'a> {
    model: &'a dyn Model,
    sampler: Sampler,
    window: Option<u32>,
    cache: Vec<Tensor>,
    /// `0..capacity`.
    all_slots: Tensor,
    /// The slot of each row's first token, `[batch, 1]`, if any row has padding before it.
    starts: Option<Tensor>,
    /// Which tokens each row has, `[batch, vocabulary]`, if the sampler needs to know.
    seen: Option<Tensor>,
}

impl Decoder<'_> {
    /// Reads `tokens` into the cache at `slots`, and samples what follows them.
    fn next(&self, tokens: Tensor, slots: Tensor) -> aten::Result<Tensor> {
        if let Some(seen) = &self.seen {
            seen.scatter_(1, &tokens, true)?;
        }
        let logits = self.model.forward(&self.input(tokens, slots)?, &self.cache)?;
        self.sampler.choose(logits, self.seen.as_ref())
    }

    /// A token sees the slots up to its own, without the padding.
    fn input(&self, tokens: Tensor, slots: Tensor) -> aten::Result<Input> {
        let (mut positions, own) = (slots.unsqueeze(0)?, slots.unsqueeze(1)?);
        let mut mask = self.all_slots.le(&own)?;
        if let Some(starts) = &self.starts {
            positions = (positions - starts)?.clamp_min(0)?;
            mask = (mask & self.all_slots.ge(starts.view([-1, 1, 1, 1])?)?)?;
        }
        let sliding_mask = match self.window {
            Some(window) => (&mask & self.all_slots.gt((own - i64::from(window))?)?)?,
            None => mask.clone(),
        };
        Ok(Input { tokens, positions, slots, mask, sliding_mask })
    }
}
