//! The public methods that each element-wise op has.

/// Defines methods of [`Tensor`](crate::Tensor), from entries such as this:
///
/// ```text
/// /// The docs of `hypot`.
/// hypot(other) [hypot_] [hypot_out] => HYPOT.call;
/// ```
///
/// The first name gives a new tensor, the second works in place and may be left empty, and the third
/// writes to a given output. Each operand is a tensor or a scalar. All three call the function after
/// the arrow with the op, the output if there is one, and an array of `self` and the operands.
macro_rules! methods {
    ($($(#[$doc:meta])+ $name:ident $operands:tt [$($in_place:ident)?] [$to_out:ident]
       => $($function:ident).+;)+) => {
        #[allow(clippy::needless_lifetimes, reason = "only some ops have operands")]
        #[allow(clippy::extra_unused_lifetimes, reason = "only some ops have operands")]
        impl $crate::Tensor {$(
            methods!(@new $(#[$doc])+ $name $operands $($function).+);
            methods!(@in_place $name [$($in_place)?] $operands $($function).+);
            methods!(@out $name $to_out $operands $($function).+);
        )+}
    };
    (@new $(#[$doc:meta])+ $name:ident ($($operand:ident),*) $($function:tt)+) => {
        $(#[$doc])+
        #[track_caller]
        pub fn $name<'a>(&'a self, $($operand: impl $crate::IntoOperand<'a>),*) -> $crate::Result<Self> {
            let op = $crate::base::op::Op::new(stringify!($name));
            $($function)+(op, None, [self.input(), $($operand.into().input()?),*])
        }
    };
    (@in_place $name:ident [] $($rest:tt)+) => {};
    (@in_place $name:ident [$in_place:ident] ($($operand:ident),*) $($function:tt)+) => {
        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") in place.")]
        #[track_caller]
        pub fn $in_place<'s: 'a, 'a>(
            &'s self,
            $($operand: impl $crate::IntoOperand<'a>),*
        ) -> $crate::Result<&'s Self> {
            let op = $crate::base::op::Op::new(stringify!($in_place));
            $($function)+(op, Some(self), [self.input(), $($operand.into().input()?),*])?;
            Ok(self)
        }
    };
    (@out $name:ident $to_out:ident ($($operand:ident),*) $($function:tt)+) => {
        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") into `out`.")]
        #[track_caller]
        pub fn $to_out<'o, 'a>(
            &self,
            $($operand: impl $crate::IntoOperand<'a>,)*
            out: &'o Self,
        ) -> $crate::Result<&'o Self> {
            super::map::write_to(
                $crate::base::op::Op::new(stringify!($to_out)),
                out,
                [self.input(), $($operand.into().input()?),*],
                |op, out, inputs| $($function)+(op, out, inputs),
            )
        }
    };
}

pub(super) use methods;
