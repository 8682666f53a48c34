//! Between text and token ids.

use anyhow::{Context, Error, Result};
use checkpoint::tokenizers::Tokenizer;

pub(crate) fn encode(tokenizer: &Tokenizer, text: &str) -> Result<Vec<u32>> {
    Ok(tokenizer.encode(text, true).map_err(Error::from_boxed)?.get_ids().to_vec())
}

/// Decodes a sample one token at a time, to the text that decoding it whole would give.
pub(crate) struct TextStream<'a> {
    tokenizer: &'a Tokenizer,
    /// The tokens of the last piece of text. What follows is decoded after them, since a tokenizer
    /// may drop the space at the start of a text.
    previous: Vec<u32>,
    /// Tokens whose text a later one may still change.
    pending: Vec<u32>,
}

impl<'a> TextStream<'a> {
    pub(crate) fn new(tokenizer: &'a Tokenizer) -> Self {
        Self { tokenizer, previous: Vec::new(), pending: Vec::new() }
    }

    /// The text that `token` completes, which is empty while a character may be unfinished.
    pub(crate) fn push(&mut self, token: u32) -> Result<String> {
        let added = self.tokenizer.get_added_vocabulary();
        let name = self.tokenizer.id_to_token(token).filter(|name| !added.is_special_token(name));
        let Some(name) = name else { return Ok(String::new()) };
        self.pending.push(token);
        let text = self.pending_text()?;
        // SentencePiece's single bytes, such as <0x0A>, are decoded a whole run at a time.
        if text.is_empty() || text.ends_with(char::REPLACEMENT_CHARACTER) || name.starts_with("<0x")
        {
            return Ok(String::new());
        }
        self.previous = std::mem::take(&mut self.pending);
        Ok(text)
    }

    /// What [`push`](Self::push) has held back.
    pub(crate) fn pending_text(&self) -> Result<String> {
        let decode = |ids: &[u32]| self.tokenizer.decode(ids, true).map_err(Error::from_boxed);
        let text = decode(&[&self.previous[..], &self.pending].concat())?;
        let rest = text.strip_prefix(&decode(&self.previous)?);
        Ok(rest.context("the tokenizer changed text that was already printed; try --ids")?.into())
    }
}
