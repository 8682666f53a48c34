//! What the examples that generate text share: their flags, sampling, the decoding loop with its
//! cache and graph, and the output. An example supplies a [`Model`] and its [`Spec`], and calls
//! [`run`]. A seed gives the tokens that transformers' `generate` gives after `torch.manual_seed`.

mod args;
mod batch;
mod model;
mod output;
mod run;
mod sampling;
mod settings;
mod text;
pub mod tiny;

pub use crate::args::Args;
pub use crate::model::{ActivationName, Input, Model, Spec, token_tables};
pub use crate::run::run;
pub use crate::settings::{Settings, TokenIds};
