//! The structs of optional arguments that have a reduction and a few plain values.

/// Defines such a struct, from entries `setter => field: Type = default`. The setter of a field that has no
/// default takes an `Option`, or its value alone.
macro_rules! options {
    ($(#[$doc:meta])+ $name:ident $(<$life:lifetime>)? {
        $($(#[$about:meta])+ $setter:ident => $field:ident: $type:ty $(= $default:expr)?,)+
    }) => {
        $(#[$doc])+
        ///
        /// It converts from a [`Reduction`].
        #[derive(Clone, Copy, Debug)]
        pub struct $name $(<$life>)? {
            reduction: Reduction,
            $($field: $type,)+
        }

        impl $(<$life>)? $name $(<$life>)? {
            /// The mean, with PyTorch's defaults.
            pub fn new() -> Self {
                Reduction::Mean.into()
            }

            $(
                $(#[$about])+
                #[must_use]
                #[allow(clippy::useless_conversion, reason = "only an option is converted")]
                pub fn $setter(mut self, $field: options!(@argument $type $(, $default)?)) -> Self {
                    self.$field = $field.into();
                    self
                }
            )+
        }

        impl $(<$life>)? Default for $name $(<$life>)? {
            fn default() -> Self {
                Self::new()
            }
        }

        impl $(<$life>)? From<Reduction> for $name $(<$life>)? {
            fn from(reduction: Reduction) -> Self {
                Self { reduction, $($field: options!(@default $($default)?),)+ }
            }
        }
    };
    (@argument $type:ty) => { impl Into<$type> };
    (@argument $type:ty, $default:expr) => { $type };
    (@default) => { None };
    (@default $default:expr) => { $default };
}

pub(super) use options;
