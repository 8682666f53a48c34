//! Turns a preprocessed HIP program into C++, with the help of `include/hip/detail/launch.h`.
//!
//! Launches become calls, and each kernel registers itself. See Note [What a macro cannot do].

use std::ops::Range;

use super::Pass;

/// Words that can come just before the name of a kernel, and are not part of it.
const KEYWORDS: [&str; 9] =
    ["void", "else", "do", "return", "if", "for", "while", "switch", "constexpr"];

/// Gives the C++, and whether it is to be sanitized.
pub(crate) fn rewrite(text: &str) -> (String, bool) {
    let mut pass = Pass::new(text);
    let mut statement = 0;
    for at in 0..pass.words.len() {
        match pass.words[at].as_bytes() {
            [b'{' | b'}' | b';'] => statement = at + 1,
            [b'<'] if pass.is_triple(at, "<") => pass.launch(at),
            b"__global__" => pass.register(statement, at),
            b"__shared__" => pass.shared(statement, at),
            // Only a sanitized program has these left.
            b"__device__" | b"__constant__" => {
                let place = pass.separate_variables(statement, at);
                pass.replace(at, place);
            }
            b"__launch_bounds__" => pass.erase(at..pass.closing(at + 1) + 1),
            _ => {}
        }
    }
    let sanitized = pass.sanitized;
    (pass.finish(text), sanitized)
}

/// A lambda that passes `name` to its argument, and cannot be called if that does not compile.
fn finder(name: &str) -> String {
    format!("[&](auto __hip_find) -> decltype(__hip_find({name})) {{ return __hip_find({name}); }}")
}

fn is_name(word: &str) -> bool {
    let first = |first: char| first.is_alphabetic() || first == '_' || !first.is_ascii();
    word.starts_with(first) && !KEYWORDS.contains(&word)
}

impl Pass<'_> {
    /// Rewrites `kernel<<<configuration>>>`, whose first bracket is at `open`.
    fn launch(&mut self, open: usize) {
        let (start, mut close) = (self.callee(open), open + 3);
        while !(self.is_triple(close, ">") && self.word(close + 3) == "(") {
            close = match self.word(close) {
                "" | ";" | ")" | "}" => return,
                "(" | "{" => self.closing(close),
                _ => close,
            } + 1;
        }
        if start == open || self.word(open - 1) == "operator" {
            return;
        }
        let name = self.joined(start..open);
        let call = format!("[&](auto&... __hip_arguments) {{ {name}(__hip_arguments...); }}");
        let find = finder(&name);
        self.replace(
            start,
            &format!("::hip_rt::hosted::configure(R\"name({name})name\", {find}, {call}, "),
        );
        self.erase(start + 1..open + 3);
        self.erase(close..close + 2);
        self.replace(close + 2, ")");
    }

    /// Makes the kernel whose `__global__` is at `at` tell the library its address and parameters.
    fn register(&mut self, statement: usize, at: usize) {
        // g++ has no check for a struct that a call takes from memory, or returns to it.
        self.replace(at, if self.sanitized { "__attribute__((flatten))" } else { "" });
        let open = self.next(at, &["("]);
        let close = self.closing(open);
        let (start, body) = (self.callee(open), self.next(close + 1, &["{", ";"]));
        if self.word(body) != "{" || start == open {
            return;
        }
        let name = self.joined(start..open);
        // A parameter that has the kernel's name hides it, and one of any type has no signature.
        if self.words[open..close].iter().any(|&word| word == name || word == "auto") {
            return;
        }
        let parameters: Vec<_> =
            self.items(open + 1, close).into_iter().map(|item| self.joined(item)).collect();
        let find = finder(&(name.clone() + &self.own_template_arguments(statement..start)));
        let bounds = self.launch_bounds(statement..start);
        let enrol = format!(
            "::hip_rt::hosted::enrol_as<void({})>(R\"name({name})name\", {find}{bounds});",
            parameters.join(", ")
        );
        let task = format!("struct __hip_self {{ static void run() {{ {enrol} }} }};");
        self.replace(body, &format!("{{ {task} (void)&::hip_rt::hosted::at_startup<__hip_self>;"));
    }

    /// What names a template's instance from inside it: its parameters, up to one that has no name.
    fn own_template_arguments(&self, head: Range<usize>) -> String {
        let Some(template) = self.find(head.clone(), "template") else { return String::new() };
        let argument = |item: Range<usize>| {
            let (before, name) = (self.word(item.end - 2), self.word(item.end - 1));
            let named = item.len() > 1 && before != ":" && is_name(name);
            named.then(|| format!("{name}{}", if before == "." { "..." } else { "" }))
        };
        let names: Vec<_> =
            self.items(template + 2, head.end).into_iter().map_while(argument).collect();
        if names.is_empty() { String::new() } else { format!("<{}>", names.join(", ")) }
    }

    /// The parameters of a list that starts at `start`, without their defaults.
    fn items(&self, start: usize, limit: usize) -> Vec<Range<usize>> {
        let (mut items, mut first, mut default, mut depth) = (Vec::new(), start, None, 0);
        let mut at = start;
        while at < limit && !(depth == 0 && self.words[at] == ">") {
            match self.words[at] {
                "(" | "{" => at = self.closing(at),
                "<" => depth += 1,
                ">" => depth -= 1,
                "=" if depth == 0 => default = default.or(Some(at)),
                "," if depth == 0 => {
                    items.push(first..default.take().unwrap_or(at));
                    first = at + 1;
                }
                _ => {}
            }
            at += 1;
        }
        items.push(first..default.unwrap_or(at.min(limit)));
        items
    }

    /// Where the name or expression that ends just before `end` starts.
    fn callee(&self, end: usize) -> usize {
        let before = |at: usize, back| at.checked_sub(back).map_or("", |at| self.word(at));
        let mut at = end;
        loop {
            match before(at, 1) {
                ">" | "]" => at = self.opening(at - 1),
                ")" => {
                    let open = self.opening(at - 1);
                    // The condition of an `if` or a loop comes before the expression.
                    if at != end && KEYWORDS.contains(&before(open, 1)) {
                        return at;
                    }
                    at = open;
                }
                word if is_name(word) => {
                    at -= 1 + usize::from(before(at, 2) == "template");
                    match [before(at, 2), before(at, 1)] {
                        [":", ":"] | ["-", ">"] => at -= 2,
                        [_, "."] => at -= 1,
                        _ => return at,
                    }
                }
                _ => return at,
            }
        }
    }

    /// The bracket that the one at `close` closes, or else the first token.
    fn opening(&self, close: usize) -> usize {
        let closer = self.words[close];
        let opener = match closer {
            ">" => "<",
            "]" => "[",
            _ => "(",
        };
        let (mut depth, mut at) = (1, close);
        while depth > 0 && at > 0 {
            at -= 1;
            match self.words[at] {
                word if word == opener => depth -= 1,
                word if word == closer => depth += 1,
                // Inside parentheses, angle brackets may be comparisons.
                ")" => at = self.opening(at),
                _ => {}
            }
        }
        at
    }

    /// Whether three of `mark` start at `at`, with nothing between them.
    fn is_triple(&self, at: usize, mark: &str) -> bool {
        self.words.get(at..at + 3) == Some(&[mark; 3])
            && self.spans[at + 2].end - self.spans[at].start == 3
    }

    fn word(&self, at: usize) -> &str {
        self.words.get(at).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_launch_finds_the_whole_of_its_kernel() {
        for (before, kernel) in [
            ("if (a < b) ", "k"),
            ("else ", "::n::k<T, (1 > 2), m<3>>"),
            ("while (x) ", "(table[i])"),
            ("case 1: ", "self->kernels.at(0)"),
            ("{ ", "Of<T>::template k<int>"),
        ] {
            let output = rewrite(&format!("{before}{kernel}<<<n >> 1, size<int>>>>(x);")).0;
            let start = format!("{before}::hip_rt::hosted::configure(R\"name({kernel})name\"");
            assert!(output.starts_with(&start), "{output}");
            assert!(output.ends_with("n >> 1, size<int>)(x);"), "{output}");
        }
    }

    #[test]
    fn other_triple_brackets_stay() {
        let text = "operator<<<A<B<C>>>(a, b); \"k<<<1, 1>>>()\"; x <<<< y;";
        assert_eq!(rewrite(text).0, text);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), cases: 4096, ..Default::default() })]

        #[test]
        fn broken_programs_keep_their_lines(words in prop::collection::vec(prop::sample::select(&[
            "__global__", "__shared__", "__launch_bounds__", "template", "<<<", ">>>(", "<", ">", "f",
            "f(){", "::", ".", ",", "=", "(", ")", "{", "}", "]", ";",
        ][..]), 0..12)) {
            let text = words.join("\n") + "\n";
            prop_assert_eq!(rewrite(&text).0.lines().count(), text.lines().count());
        }
    }
}
