//! [`TensorOptions`], and functions that make one with a single field set.

use crate::{Device, DeviceType, Element, Layout, MemoryFormat, ScalarType, TypeMeta};

/// How to create a tensor: six fields, each of which may be unset.
///
/// For a field `x`, `with_x` sets it, `with_x_opt` sets or clears it, `has_x` and `x_opt` show
/// whether it is set, and `x` falls back to the default: the [default dtype](crate::default_dtype)
/// at the time of the call, the CPU, strided, no gradient, not pinned. The memory format's default
/// depends on the op.
///
/// ```
/// use c10_core::{Device, ScalarType, TensorOptions};
///
/// let options = TensorOptions::from(ScalarType::Half);
/// assert_eq!((options.has_device(), options.device()), (false, Device::CPU));
///
/// let merged = options.merge_in(Device::CUDA.into());
/// assert_eq!(merged, (ScalarType::Half, Device::CUDA).into());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TensorOptions {
    dtype: Option<ScalarType>,
    device: Option<Device>,
    layout: Option<Layout>,
    requires_grad: Option<bool>,
    pinned_memory: Option<bool>,
    memory_format: Option<MemoryFormat>,
}

/// The accessors that every field has.
macro_rules! optional_field {
    ($field:ident: $type:ty, $has:ident, $get:ident, $set:ident) => {
        #[doc = concat!("Whether `", stringify!($field), "` is set.")]
        #[inline]
        pub const fn $has(self) -> bool {
            self.$field.is_some()
        }

        #[doc = concat!("`", stringify!($field), "`, if it is set.")]
        #[inline]
        pub const fn $get(self) -> Option<$type> {
            self.$field
        }

        #[doc = concat!("Sets `", stringify!($field), "`, or clears it.")]
        #[must_use]
        #[inline]
        pub const fn $set(self, $field: Option<$type>) -> Self {
            Self { $field, ..self }
        }
    };
}

impl TensorOptions {
    /// Options with nothing set.
    #[inline]
    pub const fn new() -> Self {
        Self {
            dtype: None,
            device: None,
            layout: None,
            requires_grad: None,
            pinned_memory: None,
            memory_format: None,
        }
    }

    /// The dtype, or else the default dtype.
    #[inline]
    pub fn dtype(self) -> ScalarType {
        crate::dtype_or_default(self.dtype)
    }

    /// Sets the dtype, from a [`ScalarType`] or a [`TypeMeta`].
    #[must_use]
    #[inline]
    pub fn with_dtype(self, dtype: impl Into<ScalarType>) -> Self {
        self.with_dtype_opt(Some(dtype.into()))
    }

    /// Sets the dtype to `T`'s.
    #[must_use]
    #[inline]
    pub const fn with_dtype_of<T: Element>(self) -> Self {
        self.with_dtype_opt(Some(T::DTYPE))
    }

    optional_field!(dtype: ScalarType, has_dtype, dtype_opt, with_dtype_opt);

    /// The device, or else the CPU.
    #[inline]
    pub fn device(self) -> Device {
        self.device.unwrap_or_default()
    }

    /// Sets the device.
    #[must_use]
    #[inline]
    pub const fn with_device(self, device: Device) -> Self {
        self.with_device_opt(Some(device))
    }

    optional_field!(device: Device, has_device, device_opt, with_device_opt);

    /// The layout, or else strided.
    #[inline]
    pub fn layout(self) -> Layout {
        self.layout.unwrap_or_default()
    }

    /// Sets the layout.
    #[must_use]
    #[inline]
    pub const fn with_layout(self, layout: Layout) -> Self {
        self.with_layout_opt(Some(layout))
    }

    optional_field!(layout: Layout, has_layout, layout_opt, with_layout_opt);

    /// Whether the tensor should record gradients. Unset means no.
    #[inline]
    pub fn requires_grad(self) -> bool {
        self.requires_grad.unwrap_or_default()
    }

    /// Sets whether the tensor should record gradients.
    #[must_use]
    #[inline]
    pub const fn with_requires_grad(self, requires_grad: bool) -> Self {
        self.with_requires_grad_opt(Some(requires_grad))
    }

    optional_field!(requires_grad: bool, has_requires_grad, requires_grad_opt, with_requires_grad_opt);

    /// Whether a CPU tensor should be in page-locked memory. Unset means no.
    #[inline]
    pub fn pinned_memory(self) -> bool {
        self.pinned_memory.unwrap_or_default()
    }

    /// Sets whether a CPU tensor should be in page-locked memory.
    #[must_use]
    #[inline]
    pub const fn with_pinned_memory(self, pinned_memory: bool) -> Self {
        self.with_pinned_memory_opt(Some(pinned_memory))
    }

    optional_field!(pinned_memory: bool, has_pinned_memory, pinned_memory_opt, with_pinned_memory_opt);

    /// Sets the memory format.
    #[must_use]
    #[inline]
    pub const fn with_memory_format(self, memory_format: MemoryFormat) -> Self {
        self.with_memory_format_opt(Some(memory_format))
    }

    optional_field!(memory_format: MemoryFormat, has_memory_format, memory_format_opt, with_memory_format_opt);

    /// Whether the layout is [`Layout::Sparse`].
    pub fn is_sparse(self) -> bool {
        self.layout() == Layout::Sparse
    }

    /// Whether the layout is [`Layout::SparseCsr`].
    pub fn is_sparse_csr(self) -> bool {
        self.layout() == Layout::SparseCsr
    }

    /// Whether the layout is one of the compressed sparse ones.
    pub fn is_sparse_compressed(self) -> bool {
        self.layout().is_sparse_compressed()
    }

    /// Overrides these options with the fields that `other` has set.
    #[must_use]
    #[inline]
    pub fn merge_in(self, other: Self) -> Self {
        Self {
            dtype: other.dtype.or(self.dtype),
            device: other.device.or(self.device),
            layout: other.layout.or(self.layout),
            requires_grad: other.requires_grad.or(self.requires_grad),
            pinned_memory: other.pinned_memory.or(self.pinned_memory),
            memory_format: other.memory_format.or(self.memory_format),
        }
    }

    /// Overrides the memory format if one is given.
    #[must_use]
    pub fn merge_memory_format(self, memory_format: Option<MemoryFormat>) -> Self {
        self.with_memory_format_opt(memory_format.or(self.memory_format))
    }
}

impl From<ScalarType> for TensorOptions {
    #[inline]
    fn from(value: ScalarType) -> Self {
        dtype(value)
    }
}

impl From<TypeMeta> for TensorOptions {
    #[inline]
    fn from(value: TypeMeta) -> Self {
        dtype(value)
    }
}

impl From<Device> for TensorOptions {
    #[inline]
    fn from(value: Device) -> Self {
        device(value)
    }
}

impl From<DeviceType> for TensorOptions {
    #[inline]
    fn from(value: DeviceType) -> Self {
        device(value.into())
    }
}

impl From<Layout> for TensorOptions {
    #[inline]
    fn from(value: Layout) -> Self {
        layout(value)
    }
}

impl From<MemoryFormat> for TensorOptions {
    #[inline]
    fn from(value: MemoryFormat) -> Self {
        memory_format(value)
    }
}

impl From<(ScalarType, Device)> for TensorOptions {
    #[inline]
    fn from((dtype, device): (ScalarType, Device)) -> Self {
        Self::new().with_dtype(dtype).with_device(device)
    }
}

impl From<(Device, ScalarType)> for TensorOptions {
    #[inline]
    fn from((device, dtype): (Device, ScalarType)) -> Self {
        (dtype, device).into()
    }
}

/// Options with only the dtype set.
pub fn dtype(dtype: impl Into<ScalarType>) -> TensorOptions {
    TensorOptions::new().with_dtype(dtype)
}

/// Options with only the dtype set, to `T`'s.
pub const fn dtype_of<T: Element>() -> TensorOptions {
    TensorOptions::new().with_dtype_of::<T>()
}

/// Options with only the device set.
pub const fn device(device: Device) -> TensorOptions {
    TensorOptions::new().with_device(device)
}

/// Options with only the layout set.
pub const fn layout(layout: Layout) -> TensorOptions {
    TensorOptions::new().with_layout(layout)
}

/// Options with only `requires_grad` set.
pub const fn requires_grad(requires_grad: bool) -> TensorOptions {
    TensorOptions::new().with_requires_grad(requires_grad)
}

/// Options with only the memory format set.
pub const fn memory_format(memory_format: MemoryFormat) -> TensorOptions {
    TensorOptions::new().with_memory_format(memory_format)
}
