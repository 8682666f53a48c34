//! Kernel source text, and all that decides what it compiles to.

use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use super::{Cache, Object, Target, compiler, host, key::Key, prelude};
use crate::error::{Error, Result, ensure};

type Text = Cow<'static, str>;

/// HIP C++ text, with its headers and options.
///
/// ```
/// use hip_rt::compile::{Source, Target};
///
/// let text = r#"
///     #include "scale.h"
///     template <class T> __global__ void scale(T* x) { x[threadIdx.x] *= FACTOR; }
/// "#;
/// let source = Source::new("scale.hip", text)
///     .with_header("scale.h", "#define FACTOR 2")
///     .with_instance("scale<float>");
/// assert!(source.compile(&Target::EMULATED)?.lowered_name("scale<float>").is_some());
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[doc(alias = "hiprtcProgram")]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Source {
    pub(super) name: Text,
    pub(super) text: Text,
    pub(super) defines: BTreeMap<Text, Text>,
    pub(super) headers: BTreeMap<Text, Text>,
    pub(super) flags: Vec<Text>,
    pub(super) instances: Vec<Text>,
}

impl Source {
    /// Messages call the source `name`.
    pub fn new(name: impl Into<Cow<'static, str>>, text: impl Into<Cow<'static, str>>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            defines: BTreeMap::new(),
            headers: BTreeMap::new(),
            flags: Vec::new(),
            instances: Vec::new(),
        }
    }

    /// The name that the source was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value that [`with_define`](Self::with_define) gave this macro.
    pub fn define(&self, name: &str) -> Option<&str> {
        self.defines.get(name).map(|value| &**value)
    }

    /// Defines a macro, in place of an earlier one of this name. It comes after the prelude, so
    /// names as short as `T` are safe.
    #[must_use]
    pub fn with_define(
        mut self,
        name: impl Into<Cow<'static, str>>,
        value: impl Into<Cow<'static, str>>,
    ) -> Self {
        self.defines.insert(name.into(), value.into());
        self
    }

    /// Lets the source and its other headers `#include` this text, by a relative path.
    #[must_use]
    pub fn with_header(
        mut self,
        path: impl Into<Cow<'static, str>>,
        text: impl Into<Cow<'static, str>>,
    ) -> Self {
        self.headers.insert(path.into(), text.into());
        self
    }

    /// Passes one argument to the target's compiler, after ours.
    #[must_use]
    pub fn with_flag(mut self, flag: impl Into<Cow<'static, str>>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Adds the checks of the [sanitizer](crate::Config::with_sanitizer), if the target is the emulated
    /// device. Only a runtime with the sanitizer can load the result, and that adds them by itself
    /// to what its devices compile.
    #[must_use]
    pub fn with_sanitizer(self) -> Self {
        if self.is_sanitized() { self } else { self.with_flag(host::SANITIZE) }
    }

    pub(super) fn is_sanitized(&self) -> bool {
        self.flags.iter().any(|flag| flag == host::SANITIZE)
    }

    /// Compiles a kernel that is not `extern "C"`, such as `scale<float>` or `blur::rows`.
    #[doc(alias = "hiprtcAddNameExpression")]
    #[must_use]
    pub fn with_instance(mut self, instance: impl Into<Cow<'static, str>>) -> Self {
        let instance = instance.into();
        if !self.instances.contains(&instance) {
            self.instances.push(instance);
        }
        self
    }

    /// Gets the object from the folders in `HIP_RT_KERNEL_PATH`, from the user's cache, or else
    /// from the compiler. A cache that cannot be read or written is passed over.
    ///
    /// # Errors
    ///
    /// `InvalidSource` with the compiler's log, `SharedObjectInitFailed` if there is no compiler,
    /// or `NotSupported` if none knows the target.
    #[doc(alias = "hiprtcCompileProgram")]
    pub fn compile(&self, target: &Target) -> Result<Object> {
        match self.look_up(target)? {
            Found::Object(object) => Ok(object),
            Found::Job(job) => job.run(),
        }
    }

    /// All of [`compile`](Self::compile) but running the compiler.
    pub(crate) fn look_up(&self, target: &Target) -> Result<Found> {
        let (folders, mut refusals) = (Cache::shipped(), String::new());
        let mut shipped = |key: Key| {
            let output = folders.iter().find_map(|folder| {
                folder.read(&key).inspect_err(|why| refusals += &format!("; {why}")).ok()?
            });
            output.map(|output| Object::new(target, output))
        };
        if !folders.is_empty()
            && let Some(object) = Key::current(self, target).find_map(&mut shipped)
        {
            return Ok(Found::Object(object));
        }
        let compiler = match compiler::find(target) {
            Ok(compiler) => compiler,
            Err(why) => {
                let object = Key::released(self, target).find_map(shipped);
                let missing = || Error::new(why.code(), format!("{}: {why}{refusals}", self.name));
                return object.map(Found::Object).ok_or_else(missing);
            }
        };
        let key = Key::new(self, target).with_compiler(compiler.identity());
        let cache = Cache::of_user().filter(|_| !self.reads_files());
        if let Some(Ok(Some(output))) = cache.as_ref().map(|cache| cache.read(&key)) {
            return Ok(Found::Object(Object::new(target, output)));
        }
        self.check()?;
        let (source, target, cache) = (self.clone(), target.clone(), cache.map(|own| (own, key)));
        Ok(Found::Job(Arc::new(Job { source, target, compiler, cache })))
    }

    fn check(&self) -> Result<()> {
        let name = self.name.escape_debug();
        for path in self.headers.keys() {
            let rule = "must be relative, with no `.` or `..` in it";
            ensure!(is_plain_path(path), InvalidValue, "{name}: the header path {path:?} {rule}");
            let ours = prelude::HEADERS.iter().any(|(ours, _)| ours == path);
            ensure!(!ours, InvalidValue, "{name}: the header {path} is part of the prelude");
        }
        let pairs = self.headers.iter().chain(&self.defines).flat_map(|(name, text)| [name, text]);
        let mut texts =
            pairs.chain(&self.flags).chain(&self.instances).chain([&self.name, &self.text]);
        let zero = texts.any(|text| text.contains('\0'));
        ensure!(!zero, InvalidValue, "{name}: the source or one of its options has a zero byte");
        Ok(())
    }

    /// Whether the compiler may read files of the user's, which a cache key cannot cover.
    fn reads_files(&self) -> bool {
        let search = ["-I", "-i", "--include", "--pre-include", "@"];
        let outside = ["include \"/", "include </", "include \"../"];
        let mut texts = self.headers.values().chain([&self.text]);
        self.flags.iter().any(|flag| search.iter().any(|start| flag.starts_with(start)))
            || texts.any(|text| outside.iter().any(|include| text.contains(include)))
    }

    /// The text that the compiler starts from: the prelude, the defines, then the user's lines
    /// under their own numbers.
    pub(super) fn main_file(&self) -> String {
        let mut file = format!("#include \"{}\"\n", prelude::ROOT);
        for (name, value) in &self.defines {
            file += &format!("#define {name} {}\n", value.replace('\n', "\\\n"));
        }
        let name = self.name.replace(|c: char| c.is_control() || "\"\\".contains(c), "_");
        file + &format!("#line 1 \"{name}\"\n{}\n", self.text)
    }

    /// Every header that the main file can include, by path.
    pub(super) fn all_headers(&self) -> BTreeMap<&str, &str> {
        let stand_ins = prelude::STAND_INS.iter().map(|&path| (path, "\n"));
        let users = self.headers.iter().map(|(path, text)| (&**path, &**text));
        stand_ins.chain(prelude::HEADERS.iter().copied()).chain(users).collect()
    }
}

pub(crate) enum Found {
    Object(Object),
    Job(Arc<Job>),
}

/// A checked source that is in no cache, with the compiler for it.
pub(crate) struct Job {
    source: Source,
    target: Target,
    compiler: &'static dyn compiler::Compiler,
    cache: Option<(Cache, Key)>,
}

impl Job {
    pub(crate) fn run(&self) -> Result<Object> {
        let output = self.compiler.compile(&self.source, &self.target)?;
        if let Some((cache, key)) = &self.cache {
            // All that a failure costs is to compile again next time.
            let _ = cache.write(key, &output);
        }
        Ok(Object::new(&self.target, output))
    }
}

/// Whether the path stays inside the folder that it is relative to.
pub(super) fn is_plain_path(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("name", &self.name)
            .field("defines", &self.defines)
            .field("flags", &self.flags)
            .field("instances", &self.instances)
            .finish_non_exhaustive()
    }
}
