//! Turns preprocessed HIP into C++ for the emulated device.
//!
//! Note [What a macro cannot do]
//!
//! Nearly all of the kernel language is plain C++ in a header. Two things are not. The runtime must
//! call kernels whose signatures only the compiler knows, so each needs a table entry made from its
//! name. And `extern __shared__ T name[]` must come to mean the launch's buffer. Both need to see a
//! whole declaration, so the header leaves HIP's keywords undefined and this pass replaces them. It
//! runs after the preprocessor, because kernels are often stamped out by macros, and it adds no
//! lines, so the compiler's log still points at the user's.

#[cfg(any(feature = "capi", test))]
pub(super) mod hosted;
mod sanitized;

use std::ops::Range;

use super::tokens::tokens;

/// Comes before a kernel's symbol in that of its `hip_emulated::Kernel`.
pub(crate) const KERNEL_PREFIX: &str = "__hip_kernel_";

const EXPORT: &str = "__attribute__((visibility(\"default\")))";

/// Words that take parentheses, and are not the name of a function.
const ATTRIBUTES: [&str; 4] = ["__attribute__", "__launch_bounds__", "alignas", "decltype"];

/// Defines the table entry of `kernel`. `bounds` is empty, or a comma and its launch bounds.
pub(super) fn entry(symbol: &str, kernel: &str, bounds: &str) -> String {
    format!(
        " extern \"C\" {EXPORT} const ::hip_emulated::Kernel {KERNEL_PREFIX}{symbol} = \
         ::hip_emulated::Entry<::hip_emulated::pick({kernel})>::describe(R\"name({kernel})name\"{bounds});"
    )
}

pub(super) fn rewrite(text: &str) -> String {
    let mut pass = Pass::new(text);
    pass.scan();
    pass.finish(text)
}

/// Positions are indices of tokens. Text that is not C++ is left for the compiler to refuse.
struct Pass<'a> {
    words: Vec<&'a str>,
    spans: Vec<Range<usize>>,
    edits: Vec<(Range<usize>, String)>,
    /// The kernels that have been declared `extern "C"`.
    c_kernels: Vec<&'a str>,
    sanitized: bool,
}

impl<'a> Pass<'a> {
    fn new(text: &'a str) -> Self {
        let spans = tokens(text);
        let words: Vec<_> = spans.iter().map(|span| &text[span.clone()]).collect();
        let sanitized = words.contains(&sanitized::MARK);
        Self { words, spans, edits: Vec::new(), c_kernels: Vec::new(), sanitized }
    }

    fn finish(mut self, text: &str) -> String {
        self.edits.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut output, mut copied) = (String::with_capacity(text.len()), 0);
        for (span, replacement) in &self.edits {
            output += &text[copied.min(span.start)..span.start];
            output += replacement;
            copied = span.end;
        }
        output + &text[copied..]
    }

    fn scan(&mut self) {
        // For each open brace, whether it is that of `extern "C" {`.
        let mut scopes = Vec::new();
        let mut statement = 0;
        for at in 0..self.words.len() {
            let word = self.words[at];
            match word.as_bytes() {
                [b'{'] => scopes.push(at > 0 && self.words[at - 1] == "\"C\""),
                [b'}'] => drop(scopes.pop()),
                [b';'] => {}
                [b'_', b'_', ..] => {
                    match word {
                        "__global__" => self.kernel(statement, at, scopes.contains(&true)),
                        "__shared__" => self.shared(statement, at),
                        "__device__" | "__constant__" => self.device(statement, at),
                        "__launch_bounds__" => self.erase(at..self.closing(at + 1) + 1),
                        _ => {}
                    }
                    continue;
                }
                _ => continue,
            }
            statement = at + 1;
        }
    }

    fn kernel(&mut self, statement: usize, at: usize, in_c_scope: bool) {
        let parameters = self.next(at, &["("]);
        let body = self.next(self.closing(parameters) + 1, &["{", ";"]);
        let (name, head) = (self.words[parameters - 1], &self.words[statement..parameters]);
        if (in_c_scope || head.contains(&"\"C\"")) && !head.contains(&"template") {
            self.c_kernels.push(name);
        }
        if self.words.get(body) != Some(&"{") {
            return self.replace(at, "");
        }
        // A kernel is compiled once, inside the loop over its threads.
        let inline = if head.contains(&"inline") { "" } else { "inline" };
        if self.c_kernels.contains(&name) && !head.contains(&"template") {
            let bounds = self.launch_bounds(statement..parameters);
            let end = self.spans[self.closing(body)].end;
            self.edits.push((end..end, entry(name, name, &bounds)));
        }
        self.replace(at, &format!("{inline} __attribute__((always_inline))"));
    }

    /// A comma and the numbers of the `__launch_bounds__` in `head`, or else nothing.
    fn launch_bounds(&self, head: Range<usize>) -> String {
        let numbers = |at: usize| format!(",{}", self.joined(at + 2..self.closing(at + 1)));
        self.find(head, "__launch_bounds__").map(numbers).unwrap_or_default()
    }

    fn shared(&mut self, statement: usize, at: usize) {
        self.replace(at, "thread_local");
        let end = self.next(at, &[";"]);
        let storage = self.find(statement..end, "extern");
        if self.sanitized && storage.is_none() {
            return self.separate_shared(at);
        }
        let (Some(storage), Some(open)) = (storage, self.find(at..end, "[")) else { return };
        if self.words.get(open + 1) == Some(&"]") && end < self.words.len() {
            self.replace(storage, "static");
            // g++ warns of parentheses that are not needed.
            let (name, rows) = (self.words[open - 1], self.words.get(open + 2) == Some(&"["));
            let pointer = if rows { format!("(*const {name})") } else { format!("*const {name}") };
            self.replace(open - 1, &pointer);
            self.replace(open, "");
            self.replace(open + 1, "");
            self.replace(end, " = ::hip_emulated::DynamicShared{};");
        }
    }

    /// Exports a variable, so that the host can look it up.
    fn device(&mut self, statement: usize, at: usize) {
        let end = self.next(at, &["(", ";", "=", "{"]);
        let unexported = ["static", "operator", "template", "constexpr", "__shared__"];
        let variable = self.words.get(end).is_some_and(|&word| word != "(")
            && !self.words[statement..end].iter().any(|word| unexported.contains(word))
            // A bracket before the keyword ends a lambda's captures.
            && !self.words[statement..at].contains(&"]");
        let place = self.separate_variables(statement, at);
        self.replace(at, &format!("{}{place}", if variable { EXPORT } else { "" }));
    }

    fn replace(&mut self, at: usize, text: &str) {
        self.edits.push((self.spans[at].clone(), text.to_owned()));
    }

    fn erase(&mut self, range: Range<usize>) {
        range.for_each(|at| self.replace(at, ""));
    }

    /// Some tokens on one line. Marks that touch, as in `<<`, are one operator and stay so.
    fn joined(&self, range: Range<usize>) -> String {
        let apart = |at: usize| at > range.start && self.spans[at - 1].end < self.spans[at].start;
        range.clone().flat_map(|at| [if apart(at) { " " } else { "" }, self.words[at]]).collect()
    }

    fn find(&self, range: Range<usize>, word: &str) -> Option<usize> {
        range.into_iter().find(|&at| self.words[at] == word)
    }

    /// The first of `words` from `at` on that is not part of an attribute, or else the end.
    fn next(&self, mut at: usize, words: &[&str]) -> usize {
        while let Some(word) = self.words.get(at).filter(|word| !words.contains(word)) {
            at = if ATTRIBUTES.contains(word) { self.closing(at + 1) } else { at } + 1;
        }
        at.min(self.words.len())
    }

    /// The bracket that closes the one at `open`, or else the last token.
    fn closing(&self, open: usize) -> usize {
        let mut depth = 0;
        let closes = |&at: &usize| {
            match self.words[at].as_bytes() {
                [b'(' | b'{'] => depth += 1,
                [b')' | b'}'] => depth -= 1,
                _ => {}
            }
            depth <= 0
        };
        (open..self.words.len()).find(closes).unwrap_or(self.words.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_c_kernels_get_entries() {
        let text = r#"
            extern "C" __global__ void __launch_bounds__(2 * N, 1) a() { { } }
            extern "C" { __global__ void b(int (*f)(int)) {} }
            extern "C" __global__ void c();
            __global__ void c() {}
            __global__ void mangled() {}
            template <class T> __global__ void generic(T) {}
        "#;
        let output = rewrite(text);
        let entries = output.split(KERNEL_PREFIX).skip(1).map(|rest| &rest[..1]);
        assert_eq!(entries.collect::<Vec<_>>(), ["a", "b", "c"]);
        assert!(output.contains(",2 * N, 1);"), "{output}");
        assert_eq!(output.lines().count(), text.lines().count());
    }

    #[test]
    fn dynamic_shared_memory_becomes_a_pointer() {
        assert_eq!(
            rewrite("{ extern __shared__ T tile[][33]; __shared__ int x[4]; }"),
            "{ static thread_local T (*const tile)[33] = ::hip_emulated::DynamicShared{}; thread_local int x[4]; }"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), cases: 4096, ..Default::default() })]

        #[test]
        fn broken_sources_keep_their_lines(words in prop::collection::vec(prop::sample::select(&[
            "__global__", "__shared__", "__device__", "__launch_bounds__", "alignas", "extern", "\"C\"",
            "f", "(", ")", "{", "}", "[", "]", ";", ",", "<", sanitized::MARK,
        ][..]), 0..12)) {
            let text = words.join("\n") + "\n";
            prop_assert_eq!(rewrite(&text).lines().count(), text.lines().count());
        }
    }
}
