//! The parameters, buffers and constants of a model. Each is a view of a member that holds a storage.

use std::collections::{HashMap, HashSet};
use std::fmt;

use aten::{Device, MAX_RANK, Result, ScalarType, Tensor};

use super::schema::{Count, GraphModule, InputSpec, Payload, Payloads, STRIDED, SymInt};
use super::{File, Members};
use crate::error::{bail, damaged};

/// How many more bytes than its storage a weight may have by repeating elements.
const MAX_EXPANSION: u64 = 256 << 20;

/// What a [`Weight`] is to its model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WeightKind {
    /// A parameter.
    Parameter,
    /// A buffer that is part of the state dict.
    Buffer,
    /// A buffer that is not persistent, and so no part of the state dict.
    Transient,
    /// Any other tensor that the model's code refers to.
    Constant,
}

impl fmt::Display for WeightKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Parameter => "parameter",
            Self::Buffer => "buffer",
            Self::Transient => "transient buffer",
            Self::Constant => "constant",
        })
    }
}

/// The description of a tensor that a file holds.
#[derive(Clone, Debug)]
pub struct Weight {
    name: String,
    kind: WeightKind,
    view: View,
    tied_to: Option<String>,
    is_pickled: bool,
    pub(crate) requires_grad: bool,
    pub(crate) was_on_cpu: bool,
    /// Its place among the graph's inputs.
    pub(crate) input: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct View {
    member: String,
    dtype: ScalarType,
    sizes: Vec<i64>,
    strides: Vec<i64>,
    offset: i64,
}

impl Weight {
    /// Its name in PyTorch, such as `encoder.layers.0.norm.weight`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is to the model.
    pub fn kind(&self) -> WeightKind {
        self.kind
    }

    /// The type of its elements.
    pub fn dtype(&self) -> ScalarType {
        self.view.dtype
    }

    /// The size of each dimension.
    pub fn sizes(&self) -> &[i64] {
        &self.view.sizes
    }

    /// The first name of the same tensor, if it has an earlier one.
    pub fn tied_to(&self) -> Option<&str> {
        self.tied_to.as_deref()
    }

    pub(crate) fn numel(&self) -> i64 {
        self.sizes().iter().product()
    }

    /// What it has in common with the weights that share its storage.
    pub(crate) fn storage(&self) -> (&str, ScalarType) {
        (&self.view.member, self.view.dtype)
    }

    /// The weight as a view of what [`File::storage`] has read, or of a copy of that.
    pub(crate) fn within(&self, storage: &Tensor) -> Result<Tensor> {
        let View { sizes, strides, offset, .. } = &self.view;
        match self.numel() {
            0 => aten::empty(sizes, storage.options()),
            _ => Ok(storage.as_strided(sizes, strides, *offset)?.detach()),
        }
    }

    fn new(name: &str, kind: WeightKind, folder: &str, payload: &Payload) -> Result<Self> {
        let Some(meta) = &payload.tensor_meta else {
            return Err(damaged(format_args!("`{name}` has no sizes")));
        };
        if meta.layout != STRIDED {
            bail!(
                Unsupported,
                "`{name}` is not a dense tensor; export the model with dense weights"
            );
        } else if meta.sizes.len() > MAX_RANK {
            bail!(
                Unsupported,
                "`{name}` has rank {}, and the limit is {MAX_RANK}",
                meta.sizes.len()
            );
        }
        let plain = |counts: &[Count]| counts.iter().map(|count| count.as_int).collect();
        let view = View {
            member: format!("data/{folder}/{}", payload.path_name),
            dtype: meta.dtype.get()?,
            sizes: plain(&meta.sizes),
            strides: plain(&meta.strides),
            offset: meta.storage_offset.as_int,
        };
        Ok(Self {
            name: name.into(),
            kind,
            view,
            tied_to: None,
            is_pickled: payload.use_pickle,
            requires_grad: meta.requires_grad,
            was_on_cpu: meta.device.is_cpu(),
            input: None,
        })
    }

    /// Checks that its elements lie within the `len` bytes of its member.
    fn check(&self, len: u64) -> Result<()> {
        let (name, View { dtype, sizes, strides, offset, .. }) = (&self.name, &self.view);
        let bytes = |count: u64| count.checked_mul(dtype.element_size() as u64);
        let extents = || {
            let (mut all, mut last) = (1_i64, u64::try_from(*offset).ok()?);
            for (&size, &stride) in sizes.iter().zip(strides) {
                let steps = u64::try_from(size).ok()?.saturating_sub(1);
                last = last.checked_add(steps.checked_mul(stride.try_into().ok()?)?)?;
                all = all.checked_mul(size.max(1))?;
            }
            Some((bytes(all as u64)?, bytes(last.checked_add(1)?)?))
        };
        let Some((all, end)) = extents().filter(|_| sizes.len() == strides.len()) else {
            let cause =
                format_args!("`{name}` cannot have sizes {sizes:?} and strides {strides:?}");
            return Err(damaged(cause));
        };
        if self.is_pickled || self.numel() == 0 {
            Ok(())
        } else if len == 0 {
            bail!(
                Format,
                "it has no data for `{name}`; export the model with real weights, not meta ones"
            )
        } else if end > len {
            Err(damaged(format_args!("`{name}` needs {end} bytes, and has only {len}")))
        } else if all.saturating_sub(len) > MAX_EXPANSION {
            bail!(
                Unsupported,
                "`{name}` expands {len} bytes to {all}, and the limit is 256 MiB more"
            )
        } else {
            Ok(())
        }
    }
}

/// The weights that the graph takes, in its order, and then the rest of the state dict.
pub(super) fn list(
    module: &GraphModule,
    [state, constants]: &[Payloads; 2],
    members: &Members,
) -> Result<Vec<Weight>> {
    let (graph, specs) = (&module.graph, &module.signature.input_specs);
    if (specs.len(), module.signature.output_specs.len())
        != (graph.inputs.len(), graph.outputs.len())
    {
        return Err(damaged("its signature is not that of its graph"));
    }
    let (mut weights, mut names) = (Vec::new(), HashSet::new());
    for (index, (spec, input)) in specs.iter().zip(&graph.inputs).enumerate() {
        let (name, kind) = match spec {
            InputSpec::Parameter { parameter_name } => (parameter_name, WeightKind::Parameter),
            InputSpec::Buffer { buffer_name, persistent: true } => {
                (buffer_name, WeightKind::Buffer)
            }
            InputSpec::Buffer { buffer_name, .. } => (buffer_name, WeightKind::Transient),
            InputSpec::TensorConstant { tensor_constant_name: name } => {
                (name, WeightKind::Constant)
            }
            _ => continue,
        };
        let weight = match (state.config.get(name), constants.config.get(name)) {
            (Some(payload), _) => Weight::new(name, kind, "weights", payload)?,
            (_, Some(payload)) => Weight::new(name, kind, "constants", payload)?,
            _ => return Err(damaged(format_args!("it lacks the {kind} `{name}`"))),
        };
        let traced = input.name().and_then(|name| graph.tensor_values.get(name));
        let is_as_traced = traced.is_some_and(|meta| {
            let fits =
                |(traced, size): (&SymInt, &i64)| !matches!(traced, SymInt::Int(n) if n != size);
            let has_rank = meta.sizes.len() == weight.sizes().len();
            let has_dtype = meta.dtype.get().is_ok_and(|dtype| dtype == weight.dtype());
            has_rank && has_dtype && meta.sizes.iter().zip(weight.sizes()).all(fits)
        });
        if !is_as_traced {
            let (dtype, sizes) = (weight.dtype(), weight.sizes());
            return Err(damaged(format_args!(
                "its graph does not take `{name}` as {dtype} {sizes:?}"
            )));
        }
        names.insert(name);
        weights.push(Weight { input: Some(index), ..weight });
    }
    for (name, payload) in state.config.iter().filter(|(name, _)| !names.contains(name)) {
        let kind = if payload.is_param { WeightKind::Parameter } else { WeightKind::Buffer };
        weights.push(Weight::new(name, kind, "weights", payload)?);
    }

    let mut first_names = HashMap::new();
    for weight in &mut weights {
        weight.check(members.len(&weight.view.member)?)?;
        if weight.numel() > 0 {
            let key = (weight.view.clone(), weight.kind, weight.requires_grad);
            let first = first_names.entry(key).or_insert_with(|| weight.name.clone());
            weight.tied_to = (*first != weight.name).then(|| first.clone());
        }
    }
    Ok(weights)
}

impl File {
    /// The whole storage that a weight is a view of, as a vector on the CPU.
    pub(crate) fn storage(&self, weight: &Weight) -> Result<Tensor> {
        if weight.is_pickled {
            bail!(
                Unsupported,
                "`{}` is of a subclass of Tensor, which needs Python; export the model with plain weights",
                weight.name
            );
        }
        let (mut members, (member, dtype)) = (self.members(), weight.storage());
        let len = members.len(member)?;
        if !len.is_multiple_of(dtype.element_size() as u64) {
            return Err(damaged(format_args!("the {len} bytes of `{member}` are not of {dtype}")));
        }
        let bytes = aten::empty([len as i64], (ScalarType::Byte, Device::CPU))?;
        let mut lent = bytes.as_mut_slice::<u8>()?;
        members.read(member, |contents| contents.read_exact(&mut lent))?;
        drop(lent);
        // A file may hold any byte as a bool.
        if dtype == ScalarType::Bool { bytes.to(dtype) } else { bytes.view_dtype(dtype) }
    }
}
