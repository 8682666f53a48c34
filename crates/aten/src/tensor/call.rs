//! [`Op::call`], through which every kernel is reached.
//!
//! Note [Primitives and composites]
//!
//! A primitive has a kernel. It is a struct of its arguments that are not tensors, with a `run` on
//! arrays. `run` has no tensors, so it cannot call another op, and one call of it is one step as far
//! as anything above can tell. Its tensors travel beside it, with those that it writes marked as
//! [`Out`], so that `call` sees every tensor that an op reads, writes or makes.
//!
//! A composite is a plain function of other ops. It has no kernel, and works on every device and in
//! a capture because they do. Prefer one wherever speed and accuracy allow.

use std::sync::Arc;

use super::Tensor;
use crate::Result;
use crate::array::Array;
use crate::base::op::{During, Op};

/// An op with a kernel of its own. See Note [Primitives and composites].
pub(crate) trait Primitive {
    /// Its arrays: `&Array`, `Out<&Array>` or `Arg`, or options, lists and tuples of those.
    type Inputs<'a>;
    /// The arrays that it makes, which may be views of its inputs.
    type Output: Lift;

    /// Checks the arguments, and does the work or queues it.
    fn run(&self, op: Op, inputs: Self::Inputs<'_>) -> Result<Self::Output>;
}

/// Marks a tensor, or its array, that a primitive writes to.
#[derive(Clone, Copy)]
pub(crate) struct Out<T>(pub(crate) T);

impl Op {
    /// Runs a primitive on tensors, which have the shape of its `Inputs`.
    #[inline]
    pub(crate) fn call<'a, P: Primitive>(
        self,
        primitive: P,
        inputs: impl Lower<Arrays = P::Inputs<'a>>,
    ) -> Result<<P::Output as Lift>::Tensors> {
        primitive.run(self, inputs.lower()).map(Lift::lift).during(self)
    }

    /// [`call`](Self::call), for a primitive whose one result goes to `out` if there is one, and is
    /// otherwise returned.
    #[inline]
    pub(crate) fn call_into<'a, P, I: Lower>(
        self,
        primitive: P,
        out: Option<&'a Tensor>,
        inputs: I,
    ) -> Result<Tensor>
    where
        P: Primitive<Inputs<'a> = (Option<Out<&'a Array>>, I::Arrays), Output = Option<Array>>,
    {
        let new = self.call(primitive, (out.map(Out), inputs))?;
        Ok(new.or_else(|| out.cloned()).expect("a primitive with no destination has a result"))
    }
}

/// From an op's tensors to the arrays that its kernel takes.
pub(crate) trait Lower {
    type Arrays;

    fn lower(self) -> Self::Arrays;
}

impl<'a> Lower for &'a Tensor {
    type Arrays = &'a Array;

    #[inline]
    fn lower(self) -> &'a Array {
        &self.0
    }
}

impl<T: Lower> Lower for Out<T> {
    type Arrays = Out<T::Arrays>;

    #[inline]
    fn lower(self) -> Self::Arrays {
        Out(self.0.lower())
    }
}

impl<T: Lower> Lower for Option<T> {
    type Arrays = Option<T::Arrays>;

    #[inline]
    fn lower(self) -> Self::Arrays {
        self.map(T::lower)
    }
}

impl<T: Lower, const N: usize> Lower for [T; N] {
    type Arrays = [T::Arrays; N];

    #[inline]
    fn lower(self) -> Self::Arrays {
        self.map(T::lower)
    }
}

impl<T: Lower> Lower for Vec<T> {
    type Arrays = Vec<T::Arrays>;

    fn lower(self) -> Self::Arrays {
        self.into_iter().map(T::lower).collect()
    }
}

/// From the arrays that a kernel makes to tensors.
pub(crate) trait Lift {
    type Tensors;

    fn lift(self) -> Self::Tensors;
}

impl Lift for Array {
    type Tensors = Tensor;

    #[inline]
    fn lift(self) -> Tensor {
        Tensor(Arc::new(self))
    }
}

impl<T: Lift> Lift for Option<T> {
    type Tensors = Option<T::Tensors>;

    #[inline]
    fn lift(self) -> Self::Tensors {
        self.map(T::lift)
    }
}

macro_rules! tuple {
    ($($item:ident: $Item:ident),*) => {
        impl<$($Item: Lower),*> Lower for ($($Item,)*) {
            type Arrays = ($($Item::Arrays,)*);

            #[inline]
            #[allow(clippy::unused_unit, reason = "one of the tuples is empty")]
            fn lower(self) -> Self::Arrays {
                let ($($item,)*) = self;
                ($($item.lower(),)*)
            }
        }

        impl<$($Item: Lift),*> Lift for ($($Item,)*) {
            type Tensors = ($($Item::Tensors,)*);

            #[inline]
            #[allow(clippy::unused_unit, reason = "one of the tuples is empty")]
            fn lift(self) -> Self::Tensors {
                let ($($item,)*) = self;
                ($($item.lift(),)*)
            }
        }
    };
}

tuple!();
tuple!(a: A, b: B);
tuple!(a: A, b: B, c: C);
tuple!(a: A, b: B, c: C, d: D);
