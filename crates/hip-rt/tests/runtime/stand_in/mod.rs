//! GPUs and installations that this machine lacks, played by small libraries that behave as the
//! vendors' do. Each test builds them, and reruns itself with the loader pointed at them.
//!
//! A machine's real libraries are searched too, after these. So where a test needs a GPU that no
//! library knows, it takes one that is far too old or does not exist yet.

mod attention;
mod blas;
mod compilers;
mod drivers;
mod maths;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::common::{printed_by, rerun};

/// A folder of installations, each with its libraries in `lib`.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Builds the library `name` in the installation `root`, which has those that it links.
    fn install(&self, root: &str, name: &str, source: &str, flags: &[&str]) -> &Self {
        let (folder, file) = (self.path(root).join("lib"), self.path("source.cpp"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(&file, source).unwrap();
        let mut compiler = Command::new("c++");
        compiler.args(["-shared", "-fPIC", "-Wl,-rpath,$ORIGIN", &format!("-Wl,-soname,{name}")]);
        compiler.arg(file).arg("-L").arg(&folder).args(flags);
        printed_by(compiler.arg("-o").arg(folder.join(name)));
        self
    }

    /// NVIDIA's driver for a CUDA `version` such as 12040. `STAND_IN_GPUS` lists its devices.
    fn install_driver(&self, version: u32) -> &Self {
        let version = format!("-DVERSION={version}");
        self.install("driver", "libcuda.so.1", include_str!("cuda.cpp"), &[&version])
    }

    /// ROCm 7's runtime and hipBLAS, with two devices whose target is `STAND_IN_GPUS`.
    fn install_rocm(&self) -> &Self {
        let (runtime, blas) = (include_str!("hip.cpp"), include_str!("hipblas.cpp"));
        self.install("rocm", "libamdhip64.so.7", runtime, &[]);
        self.install(
            "rocm",
            "libhipblas.so.3",
            blas,
            &["-Wl,--no-as-needed", "-l:libamdhip64.so.7"],
        )
    }

    /// The calling test on this machine, where the first two of `toolkits` are searched first.
    fn rerun(&self, toolkits: &[&str]) -> Command {
        let mut command = rerun();
        for (variable, root) in ["CUDA_HOME", "CUDA_PATH"].into_iter().zip(toolkits) {
            command.env(variable, self.path(root));
        }
        let libraries = ["stubs/lib", "driver/lib"].map(|folder| self.path(folder));
        command.env("LD_LIBRARY_PATH", env::join_paths(libraries).unwrap());
        command.env("ROCM_PATH", self.path("rocm")).env("HIP_RT_CACHE_DIR", self.path("cache"));
        command.env("STAND_IN_MACHINE", self.0.path()).env_remove("HIP_RT_BACKEND");
        command
    }
}

/// In a rerun, a path on its machine.
fn on_this_machine(name: &str) -> PathBuf {
    Path::new(&env::var_os("STAND_IN_MACHINE").unwrap()).join(name)
}

/// What a rerun and its libraries print after `> `, in order.
fn events(command: &mut Command) -> Vec<String> {
    let printed = printed_by(command);
    printed.lines().filter_map(|line| Some(line.split_once("> ")?.1.to_owned())).collect()
}
