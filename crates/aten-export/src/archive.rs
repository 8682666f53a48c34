//! [`Archive`], a look inside a `.pt2` file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use aten::{Device, Result, Tensor};

use crate::error::{bail, in_file};
use crate::file::{File, Members, Weight, schema};
use crate::graph;
use crate::signature::{Signature, Spec};

/// One model of a `.pt2` file, for looking at it without running it. Opening it reads no weights, and
/// works whichever ops the model has.
///
/// ```no_run
/// use aten_export::{Archive, aten::Device};
///
/// let archive = Archive::open("model.pt2")?;
/// for weight in archive.weights() {
///     println!("{}: {}", weight.name(), archive.read(weight.name(), Device::CPU)?.mean()?);
/// }
/// # Ok::<(), aten_export::aten::Error>(())
/// ```
pub struct Archive {
    file: File,
    program: schema::Program,
    signature: Signature,
}

impl Archive {
    /// Opens a file's only model, or the one that is named `model`.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        in_file("Archive::open", path.as_ref(), || Self::new(path.as_ref(), None))
    }

    /// Opens one of the several models of a file.
    #[track_caller]
    pub fn open_model(path: impl AsRef<Path>, model: &str) -> Result<Self> {
        in_file("Archive::open_model", path.as_ref(), || Self::new(path.as_ref(), Some(model)))
    }

    fn new(path: &Path, model: Option<&str>) -> Result<Self> {
        let (file, program) = File::open(path, model)?;
        Ok(Self { file, signature: Signature::new(&program)?, program })
    }

    /// Whether a file is a `.pt2` archive of any kind, whatever its name. Other ZIP archives are not, and
    /// neither is one so damaged that its directory cannot be read.
    pub fn recognizes(path: impl AsRef<Path>) -> bool {
        Members::open(path.as_ref()).is_ok_and(|members| members.is_pt2())
    }

    /// The names of all the models in the file. `torch.export.save` writes one, named `model`.
    pub fn models(&self) -> &[String] {
        &self.file.models
    }

    /// The version of PyTorch that wrote the file.
    pub fn torch_version(&self) -> &str {
        &self.program.torch_version
    }

    /// What the model takes. See [`Program::inputs`](crate::Program::inputs).
    pub fn inputs(&self) -> &[Spec] {
        &self.signature.inputs
    }

    /// What the model returns. See [`Program::outputs`](crate::Program::outputs).
    pub fn outputs(&self) -> &[Spec] {
        &self.signature.outputs
    }

    /// The parameters, buffers and constants, with a tied one under each of its names.
    pub fn weights(&self) -> &[Weight] {
        &self.file.weights
    }

    /// Reads one of the [`weights`](Self::weights) as a contiguous tensor.
    #[track_caller]
    pub fn read(&self, name: &str, device: Device) -> Result<Tensor> {
        in_file("Archive::read", &self.file.path, || {
            let Some(weight) = self.weights().iter().find(|weight| weight.name() == name) else {
                bail!(InvalidArgument, "it has no weight `{name}`");
            };
            let storage = self.file.storage(weight)?;
            let view = weight.within(&storage)?;
            // A part must not keep the whole storage alive.
            let own = if view.numel() < storage.numel() { view.deep_clone()? } else { view };
            own.contiguous()?.to(device)
        })
    }

    /// How many times the graph names each op, in its branches and loops too.
    pub fn ops(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        graph::count_ops(&self.program.graph_module.graph, &mut counts);
        counts
    }

    /// The ops that a [`Program`](crate::Program) cannot run unless it is
    /// [given](crate::LoadOptions::with_op) them.
    pub fn unknown_ops(&self) -> Vec<String> {
        graph::unknown_ops(&self.program.graph_module.graph)
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("path", &self.file.path).finish_non_exhaustive()
    }
}
