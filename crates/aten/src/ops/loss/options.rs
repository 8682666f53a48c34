//! The structs of optional arguments that have a reduction and a few plain values.

/// Defines such a struct, from entries `setter => field: Type = default`. The setter of a field that has no
/// default takes an `Option`, or its value alone.
macro_rules! options {
    ($(#[$doc:meta])+ $name:ident $(<$life:lifetime>)? {
        $($(#[$about:meta])+ $setter:ident => $field:ident: $type:ty $(= $default:expr)?,)+
    }) => {
        $crate::base::options::options! {
            $(#[$doc])+
            ///
            /// It converts from a [`Reduction`].
            $name $(<$life>)? {
                /// Sets how the losses of the elements are combined, in place of their mean.
                with_reduction(Reduction) => reduction: Reduction = Reduction::Mean,
                $(
                    $(#[$about])+
                    $setter(options!(@argument $type $(, $default)?)) => $field: $type =
                        options!(@default $($default)?),
                )+
            }
            from Reduction => with_reduction
        }
    };
    (@argument $type:ty) => { impl Into<$type> };
    (@argument $type:ty, $default:expr) => { $type };
    (@default) => { None };
    (@default $default:expr) => { $default };
}

pub(super) use options;
