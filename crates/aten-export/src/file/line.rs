//! The line of Python that an op comes from.

use std::sync::Arc;

use serde::Deserialize;

use crate::error::printable;

const MAX_LETTERS: usize = 400;

/// One frame of a stack trace, as `model.py:12 in forward: y = x @ w`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Line(Option<Arc<str>>);

impl Line {
    pub(crate) fn get(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

/// Takes the innermost frame of the model's own code, or else the innermost of PyTorch's.
impl From<String> for Line {
    fn from(trace: String) -> Self {
        let frames = || trace.rsplit("File \"").filter_map(|frame| frame.split_once("\", line "));
        let is_pytorchs = |file: &str| {
            let mut folders =
                file.rsplit(['/', '\\']).take_while(|name| !name.ends_with("-packages"));
            file.starts_with("<eval_with_key>") || folders.any(|name| name == "torch")
        };
        let frame = frames().find(|(file, _)| !is_pytorchs(file)).or_else(|| frames().next());
        Self(frame.map(|(file, rest)| {
            let mut lines = rest.lines().map(str::trim);
            let place = lines.next().unwrap_or_default().replacen(", in ", " in ", 1);
            let text = match lines.next().filter(|code| !code.is_empty()) {
                Some(code) => format!("{file}:{place}: {code}"),
                None => format!("{file}:{place}"),
            };
            printable(&String::from_iter(text.chars().take(MAX_LETTERS)).replace('\n', " ")).into()
        }))
    }
}
