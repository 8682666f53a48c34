//! [`Module`], what every model and layer can do.

mod load;
mod walk;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::path::Path;

use aten::MemoryFormat::{ChannelsLast, ChannelsLast3d, Preserve};
use aten::safetensors::{self, SaveOptions};
use aten::{Result, Tensor, TensorOptions, no_grad};

pub(crate) use self::load::Loading;
pub use self::load::{LoadOptions, Mismatch};
use self::walk::Kind;
pub use self::walk::{Mode, Visit, Walk, WalkMut};
use crate::base::call;
use crate::shard::Shard;

/// A struct of parameters, buffers and other modules. `#[derive(Module)]` implements it.
///
/// A tensor field is a parameter, and is trained if it requires a gradient. An `Option`, a `Box`, a `Vec`,
/// an array or a `BTreeMap` passes on what it holds, and numbers and strings are left alone. Names are the
/// fields' names and positions joined with dots, as in PyTorch. These attributes change that:
///
/// | `#[module(..)]` | the field |
/// | --- | --- |
/// | `buffer` | is saved and moved, and is not a parameter |
/// | `transient` | is moved, and is neither saved nor a parameter |
/// | `rename = "name"` | has another name |
/// | `flatten` | adds no name of its own |
/// | `skip` | is left alone |
///
/// ```
/// use aten::Tensor;
/// use aten_nn::{Embedding, Linear, Module};
///
/// #[derive(Module)]
/// struct Model {
///     tokens: Embedding,
///     blocks: Vec<Linear>,
///     #[module(buffer)]
///     seen: Tensor,
///     #[module(rename = "lm_head")]
///     head: Linear,
/// }
///
/// let (tokens, mut head) = (Embedding::new(10, 4)?, Linear::without_bias(4, 10)?);
/// head.weight = tokens.weight.clone();
/// let model = Model { tokens, blocks: vec![Linear::new(4, 4)?], seen: aten::tensor(0, aten::Device::CPU)?, head };
/// let names = Vec::from_iter(model.state_dict().into_iter().map(|(name, _)| name));
/// assert_eq!(names, ["seen", "tokens.weight", "blocks.0.weight", "blocks.0.bias", "lm_head.weight"]);
/// assert_eq!(model.parameters().len(), 3);
/// # Ok::<(), aten::Error>(())
/// ```
///
/// Fields that are clones of one tensor are tied, and stay so. A clone of a module shares its tensors too;
/// [`deep_clone`](Self::deep_clone) copies them.
pub trait Module: Visit {
    /// The parameters in PyTorch's order, with tied ones once.
    fn parameters(&self) -> Vec<Tensor> {
        self.named_parameters().into_iter().map(|(_, tensor)| tensor).collect()
    }

    /// The [`parameters`](Self::parameters), each with its first name.
    fn named_parameters(&self) -> Vec<(String, Tensor)> {
        distinct(self, |kind| kind == Kind::Parameter)
    }

    /// The buffers, transient ones too.
    fn buffers(&self) -> Vec<Tensor> {
        self.named_buffers().into_iter().map(|(_, tensor)| tensor).collect()
    }

    /// The [`buffers`](Self::buffers), each with its first name.
    fn named_buffers(&self) -> Vec<(String, Tensor)> {
        distinct(self, |kind| kind != Kind::Parameter)
    }

    /// The parameters and the buffers that are saved, under all their names. The tensors have no history,
    /// and share their elements with the module.
    fn state_dict(&self) -> Vec<(String, Tensor)> {
        let saved =
            Walk::over(self).found.into_iter().filter(|found| found.kind != Kind::Transient);
        saved
            .map(|found| (found.name, Shard::pass_on(&found.tensor, found.tensor.detach())))
            .collect()
    }

    /// Copies named tensors, of any dtype and device, into the module's. The error lists all that are
    /// missing, unexpected or of the wrong sizes, and the module is then as it was. Tied tensors need only
    /// one of their names.
    #[track_caller]
    fn load_state_dict(
        &self,
        tensors: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
    ) -> Result<()>
    where
        Self: Sized,
    {
        self.load_state_dict_with(tensors, LoadOptions::new()).map(drop)
    }

    /// [`load_state_dict`](Self::load_state_dict) with optional arguments.
    #[track_caller]
    fn load_state_dict_with(
        &self,
        tensors: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<Tensor>)>,
        options: impl Into<LoadOptions>,
    ) -> Result<Mismatch>
    where
        Self: Sized,
    {
        let own = tensors
            .into_iter()
            .map(|(name, tensor)| (name.as_ref().into(), tensor.as_ref().clone()));
        call("load_state_dict", || load::from_tensors(self, &own.collect(), options.into()))
    }

    /// Like [`load_state_dict`](Self::load_state_dict), from a safetensors file, index or folder. It holds
    /// one tensor in memory at a time, so a file that fails midway leaves the module partly loaded.
    #[track_caller]
    fn load(&self, path: impl AsRef<Path>) -> Result<()>
    where
        Self: Sized,
    {
        self.load_with(path, LoadOptions::new()).map(drop)
    }

    /// [`load`](Self::load) with optional arguments.
    #[track_caller]
    fn load_with(&self, path: impl AsRef<Path>, options: impl Into<LoadOptions>) -> Result<Mismatch>
    where
        Self: Sized,
    {
        call("load", || load::from_file(self, path.as_ref(), options.into()))
    }

    /// Writes the state dict to a safetensors file as transformers does, with each tied tensor under its
    /// first name.
    #[track_caller]
    fn save(&self, path: impl AsRef<Path>) -> Result<()>
    where
        Self: Sized,
    {
        let options = SaveOptions::new().with_metadata("format", "pt");
        let tensors = distinct(self, |kind| kind != Kind::Transient);
        let check = |(name, tensor): &(String, _)| {
            Shard::refuse(name, tensor, "save the module inside `gather`")
        };
        call("save", || tensors.iter().try_for_each(check))?;
        safetensors::save_with(path, tensors, options)
    }

    /// The module on another device, or with its floating-point tensors in another dtype. A tensor that
    /// changes is a new one, so make the optimiser afterwards. A channels-last format applies only to the
    /// tensors that can have it, such as the weights of convolutions.
    #[track_caller]
    fn to(mut self, options: impl Into<TensorOptions>) -> Result<Self>
    where
        Self: Sized,
    {
        let options = options.into();
        call("to", || {
            replace(&mut self, false, |tensor| {
                let options = match (options.memory_format_opt(), tensor.dim()) {
                    (Some(ChannelsLast), 4) | (Some(ChannelsLast3d), 5) => options,
                    (Some(ChannelsLast | ChannelsLast3d), _) => {
                        options.with_memory_format(Preserve)
                    }
                    _ => options,
                };
                match tensor.dtype() {
                    dtype if dtype.is_floating_point() => tensor.to(options),
                    dtype => tensor.to(options.with_dtype(dtype)),
                }
            })
        })?;
        Ok(self)
    }

    /// A module with copies of the tensors, and a mode of its own.
    #[track_caller]
    #[doc(alias = "deepcopy")]
    fn deep_clone(&self) -> Result<Self>
    where
        Self: Clone,
    {
        let mut copy = self.clone();
        call("deep_clone", || replace(&mut copy, true, Tensor::deep_clone)).and(Ok(copy))
    }

    /// Turns dropout and the like on. A new module is training.
    fn train(&self) {
        Walk::over(self).modes.iter().for_each(|mode| mode.set(true));
    }

    /// Turns dropout and the like off. It does not stop history being recorded; see [`aten::no_grad`].
    fn eval(&self) {
        Walk::over(self).modes.iter().for_each(|mode| mode.set(false));
    }

    /// Freezes the parameters, or lets them be trained.
    #[track_caller]
    fn requires_grad_(&self, requires_grad: bool) -> Result<()> {
        let set = |parameter: &Tensor| parameter.requires_grad_(requires_grad).map(drop);
        call("requires_grad_", || self.parameters().iter().try_for_each(set))
    }

    /// Clears the gradients of the parameters.
    fn zero_grad(&self) {
        self.parameters().iter().for_each(|parameter| drop(parameter.take_grad()));
    }
}

impl<M: Module> Module for Option<M> {}
impl<M: Module + ?Sized> Module for Box<M> {}
impl<M: Module> Module for Vec<M> {}
impl<M: Module, const N: usize> Module for [M; N] {}
impl<K: Display, M: Module> Module for BTreeMap<K, M> {}

/// The tensors of some kinds, each under its first name.
fn distinct(
    module: &(impl Visit + ?Sized),
    wanted: impl Fn(Kind) -> bool,
) -> Vec<(String, Tensor)> {
    let mut seen = HashSet::new();
    let found = Walk::over(module).found.into_iter().filter(|found| wanted(found.kind));
    found
        .filter(|found| seen.insert(found.tensor.id()))
        .map(|found| (found.name, found.tensor))
        .collect()
}

/// Replaces each tensor and its gradient by `convert` of it, or none of them if that fails.
pub(crate) fn replace(
    module: &mut impl Visit,
    parts_modes: bool,
    convert: impl Fn(&Tensor) -> Result<Tensor>,
) -> Result<()> {
    let mut new = HashMap::new();
    let old = distinct(module, |_| true);
    for (_, tensor) in &old {
        let converted = no_grad(|| convert(tensor))?;
        if converted.id() != tensor.id() {
            converted.requires_grad_(tensor.requires_grad())?;
            converted
                .set_grad(tensor.grad().map(|grad| no_grad(|| convert(&grad))).transpose()?)?;
            new.insert(tensor.id(), Shard::pass_on(tensor, converted));
        }
    }
    substitute(module, &new, parts_modes);
    Ok(())
}

/// Puts each of `new` in the place of the tensor with that id.
pub(crate) fn substitute(module: &mut impl Visit, new: &HashMap<usize, Tensor>, parts_modes: bool) {
    let mut tensor =
        |tensor: &mut Tensor| tensor.clone_from(new.get(&tensor.id()).unwrap_or(&tensor.clone()));
    module.visit_mut(&mut WalkMut { tensor: &mut tensor, parts_modes });
}
