//! Where the vendors' libraries are installed.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

/// What a library comes with, which decides where to look for it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    NvidiaDriver,
    Cuda,
    /// It is looked for as CUDA's libraries are, and is no part of the toolkit.
    Nccl,
    Rocm,
}

impl Origin {
    /// Each distinct file with one of these names, in order of preference. A bare name stands for
    /// the loader's own search.
    pub(super) fn files(self, names: &[&str]) -> impl Iterator<Item = PathBuf> {
        let mut seen = BTreeSet::new();
        let paths = self.folders().into_iter();
        let paths = paths.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        paths.filter(move |path| {
            path.parent() == Some(Path::new(""))
                || path.canonicalize().is_ok_and(|file| seen.insert(file))
        })
    }

    fn folders(self) -> Vec<PathBuf> {
        // The loader stops at its first find, so its folders follow it, for what that one hides.
        let mut loaders = vec![PathBuf::new()];
        let listed = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        loaders.extend(env::split_paths(&listed).filter(|folder| folder.is_absolute()));
        loaders.push(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into());
        loaders.extend(["/usr/lib64", "/usr/lib", "/usr/lib/wsl/lib"].map(PathBuf::from));
        let (variables, usual) = match self {
            Self::NvidiaDriver => return loaders,
            Self::Cuda | Self::Nccl => {
                (["CUDA_HOME", "CUDA_PATH"], &["/usr/local/cuda", "/opt/cuda"][..])
            }
            Self::Rocm => (["ROCM_PATH", "HIP_PATH"], &["/opt/rocm"][..]),
        };
        let libraries = |root: PathBuf| [root.join("lib64"), root.join("lib")];
        let mut folders: Vec<_> = roots(variables).flat_map(libraries).chain(loaders).collect();
        folders.extend(usual.iter().map(PathBuf::from).flat_map(libraries));
        for lib in roots(["VIRTUAL_ENV", "CONDA_PREFIX"]).map(|root| root.join("lib")) {
            let packages =
                children(&lib).flat_map(|python| children(&python.join("site-packages/nvidia")));
            folders.extend(packages.map(|package| package.join("lib")));
            folders.push(lib);
        }
        folders.extend(usual.iter().flat_map(|root| versions_of(root)).flat_map(libraries));
        folders
    }

    pub(super) fn fix(self) -> &'static str {
        match self {
            Self::NvidiaDriver => "install NVIDIA's driver, 550 or later",
            Self::Cuda => {
                "install a CUDA toolkit that suits the GPU and the driver and set CUDA_HOME, or \
                 activate a Python environment that has PyTorch"
            }
            Self::Nccl => {
                "install NCCL 2.14 or later and add its folder to LD_LIBRARY_PATH, or activate a \
                 Python environment that has PyTorch"
            }
            Self::Rocm => "install ROCm 6 or 7 and set ROCM_PATH",
        }
    }
}

fn roots(variables: [&str; 2]) -> impl Iterator<Item = PathBuf> {
    variables.into_iter().filter_map(env::var_os).filter(|root| !root.is_empty()).map(PathBuf::from)
}

/// The installations beside the default one, such as `/usr/local/cuda-12.8`.
fn versions_of(root: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let (parent, prefix) = (Path::new(root).with_file_name(""), format!("{root}-"));
    children(&parent).filter(move |other| other.to_string_lossy().starts_with(&prefix))
}

/// In reverse order of their names, which is the same on every run and tends to put newer first.
fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    BTreeSet::from_iter(entries.map(|entry| entry.path())).into_iter().rev()
}
