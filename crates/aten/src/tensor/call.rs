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
//! a capture because they do, and it has their derivatives. Prefer one wherever speed and accuracy
//! allow.

use super::history::{Recording, Slot, Slots};
use super::{Derivatives, Mode, Tensor};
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

    /// States the gradient of each input, given that of the first result. This is called only if some
    /// input needs one. It comes before `run`, so the arguments may be wrong, and it must not panic.
    fn derive(&self, d: &mut Derivatives<'_>);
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
        self.step(primitive, inputs, Lift::lift)
    }

    /// [`call`](Self::call), for a primitive whose result is a view of its one input.
    #[inline]
    pub(crate) fn call_view<'a, P>(self, primitive: P, input: &'a Tensor) -> Result<Tensor>
    where
        P: Primitive<Inputs<'a> = &'a Array, Output = Array>,
    {
        self.step(primitive, input, |array| input.view_with(array))
    }

    #[inline]
    fn step<'a, P: Primitive>(
        self,
        primitive: P,
        inputs: impl Lower<Arrays = P::Inputs<'a>>,
        lift: impl FnOnce(P::Output) -> <P::Output as Lift>::Tensors,
    ) -> Result<<P::Output as Lift>::Tensors> {
        let (mode, mut concerns_autograd, mut written) = (Mode::get(), false, None);
        inputs.visit(&mut |slot| match slot {
            Slot::Read(tensor) => concerns_autograd |= tensor.requires_grad(),
            Slot::Written(tensor) => {
                concerns_autograd |= tensor.requires_grad() || tensor.is_cut();
                written = Some(tensor);
            }
            Slot::Number(_) | Slot::Absent => {}
        });
        match (concerns_autograd && mode.records()) || mode.checkpointing {
            true => self.record(primitive, inputs, written, lift),
            false => self.run(&primitive, inputs, written).map(lift),
        }
    }

    #[inline(always)]
    fn run<'a, P: Primitive>(
        self,
        primitive: &P,
        inputs: impl Lower<Arrays = P::Inputs<'a>>,
        written: Option<&Tensor>,
    ) -> Result<P::Output> {
        let results = primitive.run(self, inputs.lower()).during(self)?;
        written.inspect(|tensor| tensor.array().storage().note_write(self));
        Ok(results)
    }

    /// This is apart so that an op with no history pays only for the test above.
    #[cold]
    #[inline(never)]
    fn record<'a, P: Primitive>(
        self,
        primitive: P,
        inputs: impl Lower<Arrays = P::Inputs<'a>>,
        written: Option<&Tensor>,
        lift: impl FnOnce(P::Output) -> <P::Output as Lift>::Tensors,
    ) -> Result<<P::Output as Lift>::Tensors> {
        let mut slots = Slots::new();
        inputs.visit(&mut |slot| slots.push(slot));
        let recording = Recording::begin(self, slots, &|d| primitive.derive(d))?;
        let results = lift(self.run(&primitive, inputs, written)?);
        let mut outputs = Vec::from_iter(written);
        <P::Output as Lift>::gather(&results, &mut outputs);
        recording.finish(&outputs)?;
        Ok(results)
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
    const IS_WRITTEN: bool = false;

    fn lower(self) -> Self::Arrays;

    /// Shows each tensor or number in turn.
    fn visit<'s>(&self, visitor: &mut impl FnMut(Slot<'s>))
    where
        Self: 's;
}

impl<'a> Lower for &'a Tensor {
    type Arrays = &'a Array;

    #[inline]
    fn lower(self) -> &'a Array {
        self.array()
    }

    #[inline]
    fn visit<'s>(&self, visitor: &mut impl FnMut(Slot<'s>))
    where
        Self: 's,
    {
        visitor(Slot::Read(self));
    }
}

impl<'a> Lower for Out<&'a Tensor> {
    type Arrays = Out<&'a Array>;
    const IS_WRITTEN: bool = true;

    #[inline]
    fn lower(self) -> Self::Arrays {
        Out(self.0.lower())
    }

    #[inline]
    fn visit<'s>(&self, visitor: &mut impl FnMut(Slot<'s>))
    where
        Self: 's,
    {
        visitor(Slot::Written(self.0));
    }
}

impl<T: Lower> Lower for Option<T> {
    type Arrays = Option<T::Arrays>;

    #[inline]
    fn lower(self) -> Self::Arrays {
        self.map(T::lower)
    }

    #[inline]
    fn visit<'s>(&self, visitor: &mut impl FnMut(Slot<'s>))
    where
        Self: 's,
    {
        match self {
            Some(item) => item.visit(visitor),
            None if T::IS_WRITTEN => {}
            None => visitor(Slot::Absent),
        }
    }
}

impl<T: Lower, const N: usize> Lower for [T; N] {
    type Arrays = [T::Arrays; N];

    #[inline]
    fn lower(self) -> Self::Arrays {
        self.map(T::lower)
    }

    #[inline]
    fn visit<'s>(&self, visitor: &mut impl FnMut(Slot<'s>))
    where
        Self: 's,
    {
        self.iter().for_each(|item| item.visit(visitor));
    }
}

impl<T: Lower> Lower for Vec<T> {
    type Arrays = Vec<T::Arrays>;

    fn lower(self) -> Self::Arrays {
        self.into_iter().map(T::lower).collect()
    }

    fn visit<'s>(&self, visitor: &mut impl FnMut(Slot<'s>))
    where
        Self: 's,
    {
        self.iter().for_each(|item| item.visit(visitor));
    }
}

/// From the arrays that a kernel makes to tensors.
pub(crate) trait Lift {
    type Tensors;

    fn lift(self) -> Self::Tensors;

    /// Adds each tensor to a list.
    fn gather<'t>(tensors: &'t Self::Tensors, list: &mut Vec<&'t Tensor>);
}

impl Lift for Array {
    type Tensors = Tensor;

    #[inline]
    fn lift(self) -> Tensor {
        Tensor::from_outside(self)
    }

    fn gather<'t>(tensor: &'t Tensor, list: &mut Vec<&'t Tensor>) {
        list.push(tensor);
    }
}

impl<T: Lift> Lift for Option<T> {
    type Tensors = Option<T::Tensors>;

    #[inline]
    fn lift(self) -> Self::Tensors {
        self.map(T::lift)
    }

    fn gather<'t>(tensors: &'t Self::Tensors, list: &mut Vec<&'t Tensor>) {
        tensors.iter().for_each(|tensors| T::gather(tensors, list));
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

            #[inline]
            #[allow(unused_variables, reason = "one of the tuples is empty")]
            fn visit<'s>(&self, visitor: &mut impl FnMut(Slot<'s>))
            where
                Self: 's,
            {
                let ($($item,)*) = self;
                $($item.visit(visitor);)*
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

            #[allow(unused_variables, reason = "one of the tuples is empty")]
            fn gather<'t>(($($item,)*): &'t Self::Tensors, list: &mut Vec<&'t Tensor>) {
                $($Item::gather($item, list);)*
            }
        }
    };
}

tuple!();
tuple!(a: A, b: B);
tuple!(a: A, b: B, c: C);
tuple!(a: A, b: B, c: C, d: D);
