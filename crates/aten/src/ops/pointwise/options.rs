//! The methods of the element-wise ops that have optional arguments.

/// Defines the six methods of an op of one tensor that has options, from entries such as this:
///
/// ```text
/// /// The docs of `elu`.
/// elu [elu_] [elu_out],
/// /// The docs of `elu_with`.
/// elu_with [elu_with_] [elu_with_out] => EluOptions::apply;
/// ```
///
/// They call that method of the options with the op, the output if there is one, and the tensor. An
/// entry that starts with `@with` defines only the last three.
macro_rules! methods_with {
    (@with $name:ident [$in_place:ident] [$to_out:ident],
     $(#[$doc:meta])+ $with:ident [$with_in_place:ident] [$with_out:ident]
     => $Options:ident::$apply:ident) => {
        impl $crate::Tensor {
            $(#[$doc])+
            #[track_caller]
            pub fn $with(&self, options: impl Into<$Options>) -> $crate::Result<Self> {
                options.into().$apply($crate::base::op::Op::new(stringify!($name)), None, self)
            }

            #[doc = concat!("[`", stringify!($with), "`](Self::", stringify!($with), ") in place.")]
            #[track_caller]
            pub fn $with_in_place(&self, options: impl Into<$Options>) -> $crate::Result<&Self> {
                let op = $crate::base::op::Op::new(stringify!($in_place));
                options.into().$apply(op, Some(self), self).and(Ok(self))
            }

            #[doc = concat!("[`", stringify!($with), "`](Self::", stringify!($with), ") into `out`.")]
            #[track_caller]
            pub fn $with_out<'o>(
                &self,
                options: impl Into<$Options>,
                out: &'o Self,
            ) -> $crate::Result<&'o Self> {
                let op = $crate::base::op::Op::new(stringify!($to_out));
                op.check_result_sizes(self.sizes(), out.array())?;
                options.into().$apply(op, Some(out), self).and(Ok(out))
            }
        }
    };
    ($($(#[$doc:meta])+ $name:ident [$in_place:ident] [$to_out:ident],
       $(#[$with_doc:meta])+ $with:ident [$with_in_place:ident] [$with_out:ident]
       => $Options:ident::$apply:ident;)+) => {$(
        impl $crate::Tensor {
            $(#[$doc])+
            #[track_caller]
            pub fn $name(&self) -> $crate::Result<Self> {
                self.$with($Options::new())
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") in place.")]
            #[track_caller]
            pub fn $in_place(&self) -> $crate::Result<&Self> {
                self.$with_in_place($Options::new())
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") into `out`.")]
            #[track_caller]
            pub fn $to_out<'o>(&self, out: &'o Self) -> $crate::Result<&'o Self> {
                self.$with_out($Options::new(), out)
            }
        }

        methods_with!(@with $name [$in_place] [$to_out],
            $(#[$with_doc])+ $with [$with_in_place] [$with_out] => $Options::$apply);
    )+};
}

pub(super) use methods_with;
