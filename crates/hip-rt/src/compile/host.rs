//! Compiles for the emulated device, with the host's C++ compiler.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use parking_lot::Mutex;

use super::{
    Source, Target,
    compiler::{Compiler, refused},
    identity::identify,
    object::Output,
    prelude, rewrite,
    source::is_plain_path,
};
use crate::error::{Result, error};

const FLAGS: &[&str] = &[
    "-std=c++17",
    // `-O2` takes twice as long to compile, and most kernels run here only on small inputs.
    "-O1",
    "-pipe",
    "-fPIC",
    "-D__HIP_EMULATED__",
    // Two modules may well use one name, and must not share what it names.
    "-fvisibility=hidden",
    // A fused multiply-add happens only where the source asks for one, on every processor.
    "-ffp-contract=off",
    "-fno-math-errno",
    // Kernels read floats as vectors and let integers wrap, and GPU compilers bear with both.
    "-fno-strict-aliasing",
    "-fwrapv",
    "-fsigned-char",
    "-fno-exceptions",
    "-fno-rtti",
    // These fail on a GPU or would kill the process here. The handlers are in module.h.
    "-fsanitize=alignment,null,integer-divide-by-zero",
    "-fno-sanitize-recover=all",
];

/// Makes the headers add the sanitizer's functions.
pub(crate) const SANITIZE: &str = "-D__HIP_SANITIZE__";

/// What makes g++ call them.
pub(crate) const SANITIZER_FLAGS: &[&str] = &[
    "-fsanitize=thread",
    "--param=tsan-distinguish-volatile=1",
    "--param=tsan-instrument-func-entry-exit=0",
    "-Wno-tsan",
    // The accesses must be the source's own, with none added, moved, or shared between lines.
    "-fno-aggressive-loop-optimizations",
    "-fno-tree-loop-im",
    "-fno-tree-pre",
    "-fno-code-hoisting",
    "-fno-hoist-adjacent-loads",
    "-fno-tree-cselim",
    "-fno-tree-sink",
    "-fno-tree-tail-merge",
    "-fno-crossjumping",
    "-fno-ipa-icf",
    "-fno-ipa-sra",
    "-fno-optimize-sibling-calls",
    "-fno-tree-loop-distribute-patterns",
];

const HOOKS: &str = "hip_rt/hooks.o";

/// The C++ library is left out, since linking it takes longer than compiling most kernels.
const LINK_FLAGS: &[&str] =
    &["-shared", "-nodefaultlibs", "-Wl,-Bsymbolic", "-Wl,--no-undefined", "-lm", "-lc", "-lgcc"];

pub(super) struct Host {
    /// The program, then any arguments, as in `ccache g++`.
    command: Vec<String>,
    description: String,
    identity: [u8; 32],
    /// The object file with the sanitizer's functions, once a source has needed it.
    hooks: Mutex<Option<Vec<u8>>>,
}

impl Host {
    pub(super) fn find() -> Result<Self> {
        let named = env::var("CXX").ok().filter(|command| !command.trim().is_empty());
        let line = named.unwrap_or_else(|| "c++".into());
        let command = line.split_whitespace().map(String::from).collect();
        let host = Self {
            command,
            description: String::new(),
            identity: [0; 32],
            hooks: Mutex::default(),
        };
        let why = match host.command().arg("--version").output() {
            Ok(output) if output.status.success() => {
                let version = String::from_utf8_lossy(&output.stdout);
                let description =
                    format!("{} ({line})", version.lines().next().unwrap_or_default());
                let identity = identify(format!("{line}\n{version}").as_bytes(), host.programs());
                return Ok(Self { description, identity, ..host });
            }
            Ok(output) => output.status.to_string(),
            Err(why) => why.to_string(),
        };
        Err(error!(
            SharedObjectInitFailed,
            "the emulated device needs a C++ compiler, and `{line}` does not run ({why}): \
             install g++ or clang++, or set CXX to one"
        ))
    }

    /// The files of the command's programs, and of the one that g++ leaves the compiling to.
    fn programs(&self) -> Vec<PathBuf> {
        let inner = self.command().arg("-print-prog-name=cc1plus").output().ok();
        let inner = inner.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
        let path = env::var_os("PATH").unwrap_or_default();
        let locate = |word: &String| {
            let named = word.contains('/').then(|| word.into());
            let searched = env::split_paths(&path).map(|folder| folder.join(word));
            named.into_iter().chain(searched).find(|file: &PathBuf| file.is_file())
        };
        self.command.iter().chain(&inner).filter_map(locate).collect()
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        command
    }

    /// Puts the sanitizer's functions in a folder that has the headers, or gives the compiler's log.
    fn supply_hooks(&self, folder: &Path) -> io::Result<Result<(), String>> {
        let mut hooks = self.hooks.lock();
        if let Some(object) = &*hooks {
            return fs::write(folder.join(HOOKS), object).map(Ok);
        }
        let mut command = self.command();
        command.current_dir(folder).args(FLAGS).args(["-fno-sanitize=all", "-w", SANITIZE, "-I."]);
        command.arg("-D__forceinline__=inline __attribute__((always_inline))");
        let output = command
            .args(["-c", "-xc++", "hip_rt/emulated/sanitizer/hooks.h", "-o", HOOKS])
            .output()?;
        if !output.status.success() {
            return Ok(Err(String::from_utf8_lossy(&output.stderr).into()));
        }
        *hooks = Some(fs::read(folder.join(HOOKS))?);
        Ok(Ok(()))
    }

    /// Preprocesses, rewrites and compiles. The inner error is the compiler's log.
    fn build(&self, source: &Source, folder: &Path) -> io::Result<Result<Output, String>> {
        let write = |path: &str, text: &str| {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, text)
        };
        if is_plain_path(&source.name) {
            // Only so that the compiler can quote lines in its log.
            let _ = write(&source.name, &source.text);
        }
        for (path, text) in prelude::EMULATED_ONLY.iter().copied().chain(source.all_headers()) {
            write(path, text)?;
        }
        let mut inputs = vec!["hip_rt/main.ii", "-o", "hip_rt/main.so"];
        if source.is_sanitized() {
            prelude::SANITIZER.iter().try_for_each(|(path, text)| write(path, text))?;
            if let Err(log) = self.supply_hooks(folder)? {
                return Ok(Err(log));
            }
            inputs.push(HOOKS);
        }
        let lowered = source.instances.iter().enumerate();
        let lowered: Vec<_> =
            lowered.map(|(i, name)| (name.to_string(), format!("_Instance{i}"))).collect();
        let entries = lowered.iter().map(|(name, symbol)| rewrite::entry(symbol, name, "") + "\n");
        write("hip_rt/main.cpp", &(source.main_file() + &entries.collect::<String>()))?;

        let mut log = String::new();
        let mut run = |before: &[&str], after: &[&str]| -> io::Result<bool> {
            let mut command = self.command();
            command.current_dir(folder).args(FLAGS).args(processor_flags()).args(before);
            if source.is_sanitized() {
                let lines = format!("-fdebug-prefix-map={}=.", folder.display());
                command.env("PWD", folder).args(SANITIZER_FLAGS).args(["-g1", &lines]);
            }
            let output =
                command.args(source.flags.iter().map(|flag| &**flag)).args(after).output()?;
            log += &String::from_utf8_lossy(&output.stderr);
            Ok(output.status.success())
        };
        if !run(&["-E", "-I."], &["hip_rt/main.cpp", "-o", "hip_rt/main.ii"])? {
            return Ok(Err(log));
        }
        let preprocessed = fs::read(folder.join("hip_rt/main.ii"))?;
        write("hip_rt/main.ii", &rewrite::rewrite(&String::from_utf8_lossy(&preprocessed)))?;
        if !run(&inputs, LINK_FLAGS)? {
            return Ok(Err(log));
        }
        Ok(Ok(Output { bytes: fs::read(folder.join("hip_rt/main.so"))?, log, lowered }))
    }
}

impl Compiler for Host {
    fn description(&self) -> &str {
        &self.description
    }

    fn identity(&self) -> &[u8; 32] {
        &self.identity
    }

    fn compile(&self, source: &Source, target: &Target) -> Result<Output> {
        let folder = tempfile::Builder::new().prefix("hip-rt-").tempdir();
        match folder.and_then(|folder| self.build(source, folder.path())) {
            Ok(output) => output.map_err(|log| refused(source, target, &log)),
            Err(why) => Err(error!(
                OperatingSystem,
                "cannot compile {} in {} (set TMPDIR to use another folder): {why}",
                source.name,
                env::temp_dir().display()
            )),
        }
    }
}

/// What this processor has beyond its architecture's baseline, and the emulation can use.
pub(super) fn processor_flags() -> &'static [&'static str] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        return &["-mavx2", "-mfma"];
    }
    &[]
}
