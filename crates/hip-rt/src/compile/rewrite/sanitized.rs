//! Gives each of a sanitized source's variables memory of its own. See Note [The sanitizer].

use super::{ATTRIBUTES, Pass};

/// What `include/hip_rt/emulated/sanitizer/source.h` defines, and so only a sanitized source has.
pub(super) const MARK: &str = "__hip_sanitized";

/// A variable in a declaration.
struct Declarator {
    name: usize,
    /// The comma or semicolon after it.
    end: usize,
}

impl Pass<'_> {
    /// Makes `__shared__` variables references to memory that the sanitizer gives.
    pub(super) fn separate_shared(&mut self, at: usize) {
        for Declarator { name, end } in self.declarators(at).unwrap_or_default() {
            let (word, is_array) = (self.words[name], self.words[name + 1] == "[");
            self.replace(name, &if is_array { format!("(&{word})") } else { format!("&{word}") });
            let after = self.words[end];
            self.replace(
                end,
                &format!(" = ::hip_emulated::sanitizer::Shared{{\"{word}\"}}{after}"),
            );
        }
    }

    /// Lists the `__device__` variables of a declaration, and gives the attribute that starts a page
    /// with each. Constants, templates and the like stay where they are, and are not checked.
    pub(super) fn separate_variables(&mut self, statement: usize, at: usize) -> &'static str {
        const SPECIAL: &[&str] =
            &["template", "constexpr", "inline", "extern", "operator", "__shared__"];
        let all = self.sanitized.then(|| self.declarators(at)).flatten();
        let Some(all) = all.filter(|_| self.is_outermost(at)) else {
            return "";
        };
        let head = &self.words[statement..all[0].name];
        let is_constant =
            head.iter().rfind(|&&word| matches!(word, "const" | "*")) == Some(&"const");
        let is_repeated = self.words[statement..at]
            .iter()
            .any(|&word| matches!(word, "__device__" | "__constant__"));
        if is_constant
            || is_repeated
            || head.iter().any(|word| SPECIAL.contains(word))
            || head.ends_with(&[":"])
        {
            return "";
        }
        let entry = |&Declarator { name, .. }: &Declarator| {
            let word = self.words[name];
            format!(
                " static ::hip_emulated::sanitizer::Variable __hip_variable_{name} \
                 __attribute__((used, section(\"hip_variables\"), aligned(8))) = \
                 {{__builtin_addressof({word}), sizeof {word}, \"{word}\"}};"
            )
        };
        let end = self.spans[all[all.len() - 1].end].end;
        self.edits.push((end..end, all.iter().map(entry).collect()));
        "__attribute__((aligned(4096), section(\".data.hip\")))"
    }

    /// The variables that are declared from `at` on, unless that is a function or one has no plain name.
    fn declarators(&self, mut at: usize) -> Option<Vec<Declarator>> {
        let (mut all, mut name, mut angles, mut is_named) = (Vec::new(), None, 0, false);
        loop {
            at += 1;
            match *self.words.get(at)? {
                word if ATTRIBUTES.contains(&word) => at = self.closing(at + 1),
                "(" if !is_named && angles == 0 => return None,
                "(" | "{" => at = self.closing(at),
                end @ ("," | ";") if angles == 0 => {
                    all.push(Declarator { name: name.take()?, end: at });
                    if end == ";" {
                        return Some(all);
                    }
                    is_named = false;
                }
                ";" | "}" | ")" => return None,
                _ if is_named => {}
                "<" => angles += 1,
                ">" => angles -= 1,
                "[" | "=" if angles == 0 => is_named = true,
                "struct" | "union" | "class" | "enum" | "operator" => name = None,
                word if word.starts_with(|first: char| first.is_alphabetic() || first == '_') => {
                    name = Some(at);
                }
                _ => {}
            }
        }
    }

    /// Whether a token is in no braces but those of namespaces and of `extern "C"`.
    fn is_outermost(&self, at: usize) -> bool {
        let mut depth = 0;
        let open = (0..at).rfind(|&before| {
            depth += i32::from(self.words[before] == "}") - i32::from(self.words[before] == "{");
            depth < 0
        });
        open.is_none_or(|open| {
            let head = self.words[..open]
                .iter()
                .rev()
                .take_while(|word| !matches!(**word, ";" | "{" | "}"));
            head.enumerate()
                .any(|(back, &word)| word == "namespace" || (back, word) == (0, "\"C\""))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{super::rewrite, MARK};

    fn sanitized(text: &str) -> String {
        let output = rewrite(&format!("{MARK};{text}")).replace("::hip_emulated::sanitizer::", "");
        output[MARK.len() + 1..].into()
    }

    #[test]
    fn shared_variables_become_references() {
        assert_eq!(
            sanitized("__shared__ Of<A, 2>::type a[N >> 1][f(1, 2)], *b;"),
            r#"thread_local Of<A, 2>::type (&a)[N >> 1][f(1, 2)] = Shared{"a"}, *&b = Shared{"b"};"#
        );
        for nameless in ["union { int a; };", "int (*p)[4];"] {
            assert_eq!(
                sanitized(&format!("__shared__ {nameless}")),
                format!("thread_local {nameless}")
            );
        }
    }

    #[test]
    fn only_plain_variables_are_listed() {
        let output = sanitized(
            "namespace n { __device__ __constant__ int a[] = {1, 2}, b; __device__ const int* c; } \
             __device__ const int d = 1; template <class T> __device__ T e; extern __device__ int f; \
             __device__ int g() { static __device__ int h; } __device__ int n::i;",
        );
        let listed = output.split("sizeof ").skip(1).map(|rest| &rest[..1]);
        assert_eq!(listed.collect::<Vec<_>>(), ["a", "b", "c"]);
    }
}
