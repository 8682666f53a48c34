//! The structs of optional arguments that ops have.

/// Defines a struct of optional arguments, from entries `setter(Argument) => field: Type = default`.
/// After it, `from Argument => setter` lets one argument stand for the struct.
macro_rules! options {
    ($(#[$doc:meta])+ $name:ident $(<$life:lifetime>)? {$(
        $(#[$about:meta])+ $setter:ident($argument:ty) => $field:ident: $type:ty = $default:expr,
    )+} $(from $number:ty => $first:ident)?) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug)]
        pub struct $name $(<$life>)? {
            $($field: $type,)+
        }

        impl $(<$life>)? $name $(<$life>)? {
            /// PyTorch's defaults.
            pub fn new() -> Self {
                Self { $($field: $default,)+ }
            }

            $(
                $(#[$about])+
                #[must_use]
                #[allow(clippy::useless_conversion, reason = "only an option is converted")]
                pub fn $setter(mut self, $field: $argument) -> Self {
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

        $crate::base::options::options!(@from [$(<$life>)?] $name $($number => $first)?);
    };
    (@from $life:tt $name:ident) => {};
    (@from [$($life:tt)*] $name:ident $argument:ty => $setter:ident) => {
        impl $($life)* From<$argument> for $name $($life)* {
            fn from(argument: $argument) -> Self {
                Self::new().$setter(argument)
            }
        }
    };
}

pub(crate) use options;
