//! [`Kernels`], a source file that is compiled when it is first used.

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use hip_rt::{Kernel, compile::Source};

use super::Launcher;
use crate::base::dispatch::COMPUTE;
use crate::base::op::{During, bail};
use crate::{MAX_RANK, Result, ScalarType};

type Pairs = &'static [(&'static str, &'static str)];
type Entries = Box<[Kernel]>;

/// The headers that every source can include.
const HEADERS: Pairs = &[
    ("aten/collective.h", include_str!("include/aten/collective.h")),
    ("aten/common.h", include_str!("include/aten/common.h")),
    ("aten/dtype.h", include_str!("include/aten/dtype.h")),
    ("aten/offsets.h", include_str!("include/aten/offsets.h")),
    ("aten/vector.h", include_str!("include/aten/vector.h")),
    c10_cuda::FAULT_HEADER,
    philox::DEVICE_HEADER,
];

/// The argument of [`Kernels::with_constants`]. In `constants![BLOCK, RELU = Activation::Relu]`, a
/// name alone stands for the Rust constant of that name.
macro_rules! constants {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($($name:ident $(= $value:expr)?),+ $(,)?) => {
        const { &[$((stringify!($name), $crate::gpu::constants!(@value $name $($value)?) as i64)),+] }
    };
}
pub(crate) use constants;

/// The bytes in a kernel's widest load.
pub(crate) const VECTOR_BYTES: usize = 16;

/// The constants that every source has, for the sake of the headers.
const CONSTANTS: &[(&str, i64)] = constants![
    ATEN_MAX_RANK = MAX_RANK,
    ATEN_MAX_AXES = super::offsets::MAX_AXES,
    ATEN_VECTOR_BYTES = VECTOR_BYTES,
    ATEN_BOOL = ScalarType::Bool,
    ATEN_BYTE = ScalarType::Byte,
    ATEN_CHAR = ScalarType::Char,
    ATEN_SHORT = ScalarType::Short,
    ATEN_INT = ScalarType::Int,
    ATEN_LONG = ScalarType::Long,
    ATEN_HALF = ScalarType::Half,
    ATEN_BFLOAT16 = ScalarType::BFloat16,
    ATEN_FLOAT = ScalarType::Float,
    ATEN_DOUBLE = ScalarType::Double,
];

/// A HIP C++ source and its kernels, to keep in a `static`.
///
/// It makes one module for each dtype and variant. A [`Launcher`] compiles that
/// on first use, through the disk cache, and finds it with no lock from then on.
///
/// The source needs no toolkit. It can include these, whose names are in the namespace `aten`:
///
/// | header | has |
/// | --- | --- |
/// | `aten/common.h` | the dtype `T` (global), `OpMath<T>`, `convert`, `Vector`, `thread_index()`, `thread_count()` |
/// | `aten/collective.h` | `shuffle`, `warp_reduce`, `block_reduce` |
/// | `c10/fault.h` | `c10::report`, for [`Launch::fault`](super::Launch::fault) |
/// | `philox/philox.h` | `philox::rand`, `randn` and `Engine`, for [`Launch::philox`](super::Launch::philox) |
pub struct Kernels {
    name: &'static str,
    text: &'static str,
    entries: &'static [&'static str],
    /// A bit for each dtype's discriminant. With none, one module serves every dtype.
    dtypes: u64,
    variants: &'static [Pairs],
    defines: Pairs,
    constants: &'static [(&'static str, i64)],
    headers: Pairs,
    /// Kernels that do the same work on complex numbers.
    pub(crate) complex: Option<&'static Kernels>,
    /// By device, variant and dtype.
    loaded: OnceLock<Box<[Module]>>,
}

#[derive(Default)]
struct Module {
    entries: OnceLock<Entries>,
    /// What serves while another thread compiles it.
    started: OnceLock<Box<(hip_rt::Module, Entries)>>,
}

impl Kernels {
    /// A source whose `extern "C"` kernels are `entries`. Messages call it `name`.
    pub const fn new(
        name: &'static str,
        text: &'static str,
        entries: &'static [&'static str],
    ) -> Self {
        let loaded = OnceLock::new();
        Self {
            name,
            text,
            entries,
            dtypes: 0,
            variants: &[&[]],
            defines: &[],
            constants: &[],
            headers: &[],
            complex: None,
            loaded,
        }
    }

    /// No source and no module.
    pub(crate) const fn none() -> Self {
        Self::new("", "", &[]).with_variants(&[])
    }

    /// Adds dtypes that the source can be compiled for, as `T`. Ops compute on `Bool`, the signed
    /// integers, `Byte`, and the floats of 16 bits and more; any other dtype is passed over.
    #[must_use]
    pub const fn with_dtypes(mut self, mut dtypes: &[ScalarType]) -> Self {
        while let [dtype, rest @ ..] = dtypes {
            self.dtypes |= 1 << *dtype as u8;
            dtypes = rest;
        }
        self
    }

    /// Makes one module for each of these sets of macros, as names and values.
    #[must_use]
    pub const fn with_variants(
        mut self,
        variants: &'static [&'static [(&'static str, &'static str)]],
    ) -> Self {
        self.variants = variants;
        self
    }

    /// Sets the macros that every module has, as names and values.
    #[must_use]
    pub const fn with_defines(mut self, defines: &'static [(&'static str, &'static str)]) -> Self {
        self.defines = defines;
        self
    }

    /// Sets macros whose values are integers. A number that the source and its launch must agree
    /// on is then written once, in Rust.
    ///
    /// ```
    /// use aten::cuda::Kernels;
    ///
    /// const BLOCK: u32 = 256;
    /// const SOURCE: &str = r#"extern "C" __global__ void __launch_bounds__(BLOCK) idle() {}"#;
    /// static IDLE: Kernels =
    ///     Kernels::new("idle.hip", SOURCE, &["idle"]).with_constants(&[("BLOCK", BLOCK as i64)]);
    /// ```
    #[must_use]
    pub const fn with_constants(mut self, constants: &'static [(&'static str, i64)]) -> Self {
        self.constants = constants;
        self
    }

    /// Sets further headers that the source can include, as paths and texts.
    #[must_use]
    pub const fn with_headers(mut self, headers: &'static [(&'static str, &'static str)]) -> Self {
        self.headers = headers;
        self
    }

    /// The source of each module, for compiling them ahead of time.
    pub fn sources(&self) -> impl Iterator<Item = Source> {
        self.own_sources().chain(self.complex.into_iter().flat_map(Self::own_sources))
    }

    fn own_sources(&self) -> impl Iterator<Item = Source> {
        let dtypes = if self.dtypes == 0 { &COMPUTE[..1] } else { COMPUTE };
        let dtypes = dtypes.iter().filter(|&&dtype| self.column(dtype).is_some());
        dtypes.flat_map(move |&dtype| self.variants.iter().map(move |v| self.source(v, dtype)))
    }

    fn source(&self, variant: Pairs, dtype: ScalarType) -> Source {
        let mut source = source_with_headers(self.name, self.text.into());
        for &(path, text) in self.headers {
            source = source.with_header(path, text);
        }
        let dtype = cpp_type(dtype).filter(|_| self.dtypes != 0).map(|name| ("ATEN_DTYPE", name));
        for &(name, value) in self.defines.iter().chain(variant).chain(&dtype) {
            source = source.with_define(name, value);
        }
        for &(name, value) in self.constants {
            source = source.with_define(name, value.to_string());
        }
        source
    }

    /// The place of `dtype` among the dtypes, if the source takes it.
    #[inline]
    fn column(&self, dtype: ScalarType) -> Option<usize> {
        let bit = 1 << dtype as u8;
        let taken = self.dtypes == 0 || (self.dtypes & bit != 0 && cpp_type(dtype).is_some());
        taken.then(|| (self.dtypes & (bit - 1)).count_ones() as usize)
    }

    #[inline]
    pub(super) fn get(
        &self,
        gpu: &Launcher,
        variant: usize,
        entry: &str,
        dtype: ScalarType,
    ) -> Result<&Kernel> {
        let (op, device) = (gpu.op, gpu.stream.as_hip().device());
        let (name, variants) = (self.name, self.variants.len());
        let column = self.column(dtype).ok_or_else(|| op.unsupported(dtype))?;
        let Some(entry) = self.entries.iter().position(|&known| known == entry) else {
            bail!(op, InvalidArgument, "{name} lists the kernels {:?}, not {entry}", self.entries);
        };
        if variant >= variants {
            bail!(op, InvalidArgument, "{name} has {variants} variants, and no number {variant}");
        }
        let columns = self.dtypes.count_ones().max(1) as usize;
        let modules = self.loaded.get_or_init(|| {
            (0..device.runtime().device_count() * variants * columns)
                .map(|_| Module::default())
                .collect()
        });
        let module = &modules[(device.index() * variants + variant) * columns + column];
        match module.entries.get() {
            Some(kernels) => Ok(&kernels[entry]),
            None => Ok(&self.load(gpu, module, variant, dtype).during(op)?[entry]),
        }
    }

    /// A built-in op does not wait for the compiler: see hip-rt's Note [Compiling behind the launches].
    /// A user's does, so that a mistake in the source is the error of that very call.
    #[cold]
    fn load<'k>(
        &self,
        gpu: &Launcher,
        module: &'k Module,
        variant: usize,
        dtype: ScalarType,
    ) -> hip_rt::Result<&'k Entries> {
        let device = gpu.stream.as_hip().device();
        let source = || self.source(self.variants[variant], dtype);
        let entries_of = |module: &hip_rt::Module| -> hip_rt::Result<Entries> {
            self.entries.iter().map(|entry| module.kernel(entry)).collect()
        };
        if gpu.is_built_in && module.started.get().is_none() {
            let started = device.start_compiling(&source(), self.entries)?;
            let entries = entries_of(&started)?;
            module.started.get_or_init(|| Box::new((started, entries)));
        }
        let compiled = match module.started.get().map(Box::as_ref) {
            Some((_, entries)) if entries.iter().any(Kernel::is_compiling) => return Ok(entries),
            Some((started, _)) => entries_of(started).ok(),
            None => None,
        };
        // What failed on the other thread is tried again, since memory may have been short.
        let entries = compiled.map_or_else(|| entries_of(&device.compile(&source())?), Ok)?;
        Ok(module.entries.get_or_init(|| entries))
    }
}

impl fmt::Debug for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernels")
            .field("name", &self.name)
            .field("entries", &self.entries)
            .finish_non_exhaustive()
    }
}

/// A source with the headers and the constants that every one has.
pub(crate) fn source_with_headers(name: &'static str, text: Cow<'static, str>) -> Source {
    let source = Source::new(name, text);
    let source = HEADERS.iter().fold(source, |all, &(path, text)| all.with_header(path, text));
    CONSTANTS.iter().fold(source, |all, &(name, value)| all.with_define(name, value.to_string()))
}

#[inline]
pub(crate) fn cpp_type(dtype: ScalarType) -> Option<&'static str> {
    Some(match dtype {
        ScalarType::Bool => "bool",
        ScalarType::Byte => "uint8_t",
        ScalarType::Char => "int8_t",
        ScalarType::Short => "int16_t",
        ScalarType::Int => "int32_t",
        ScalarType::Long => "int64_t",
        ScalarType::Half => "__half",
        ScalarType::BFloat16 => "__hip_bfloat16",
        ScalarType::Float => "float",
        ScalarType::Double => "double",
        _ => return None,
    })
}
