//! Finding the tensors in a module's fields.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use aten::Tensor;

/// What a field of a [`Module`](super::Module) can be. The derive implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a module",
    note = "add `#[derive(Module)]` to that type, or mark the field `#[module(skip)]`"
)]
pub trait Visit {
    /// Shows each field to the walk, under its name.
    fn visit(&self, walk: &mut Walk);

    /// Shows the same fields, for changing them.
    fn visit_mut(&mut self, walk: &mut WalkMut<'_>);
}

/// Whether a module is training. One that acts on that, as dropout does, has a field of this type, which
/// [`train`](super::Module::train) and [`eval`](super::Module::eval) set. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Mode {
    evaluating: Arc<AtomicBool>,
}

impl Mode {
    /// Training.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the module is training, and not being evaluated.
    pub fn is_training(&self) -> bool {
        !self.evaluating.load(Relaxed)
    }

    pub(super) fn set(&self, training: bool) {
        self.evaluating.store(!training, Relaxed);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Parameter,
    Buffer,
    /// A buffer that is no part of the state dict.
    Transient,
}

#[derive(Debug)]
pub(super) struct Found {
    pub(super) name: String,
    pub(super) tensor: Tensor,
    pub(super) kind: Kind,
    /// The number of names that lead to it.
    depth: usize,
}

/// Collects the tensors of a module with their names. See [`Visit`].
#[derive(Debug, Default)]
pub struct Walk {
    path: Vec<String>,
    kind: Kind,
    pub(super) found: Vec<Found>,
    pub(super) modes: Vec<Mode>,
}

impl Walk {
    pub(super) fn over(module: &(impl Visit + ?Sized)) -> Self {
        let mut walk = Self::default();
        walk.field("", module);
        walk
    }

    /// Visits a submodule, or a parameter. With an empty name, its own names are not extended.
    pub fn field(&mut self, name: &str, field: &(impl Visit + ?Sized)) {
        let (start, outer) = (self.found.len(), self.path.len());
        self.path.extend((!name.is_empty()).then(|| name.to_owned()));
        field.visit(self);
        // As in PyTorch, a module's own parameters come first, then its buffers, then its children's.
        let own = self.path.len() + 1;
        self.found[start..].sort_by_key(|found| match found.depth > own {
            true => 2,
            false => u8::from(found.kind != Kind::Parameter),
        });
        self.path.truncate(outer);
    }

    /// Visits tensors that are saved and moved with the module, and are not trained.
    pub fn buffer(&mut self, name: &str, field: &(impl Visit + ?Sized)) {
        self.field_of(Kind::Buffer, name, field);
    }

    /// Like [`buffer`](Self::buffer), for tensors that are not saved.
    pub fn transient(&mut self, name: &str, field: &(impl Visit + ?Sized)) {
        self.field_of(Kind::Transient, name, field);
    }

    fn field_of(&mut self, kind: Kind, name: &str, field: &(impl Visit + ?Sized)) {
        let outer = std::mem::replace(&mut self.kind, kind);
        self.field(name, field);
        self.kind = outer;
    }
}

/// Replaces the tensors of a module. See [`Visit`].
pub struct WalkMut<'a> {
    pub(super) tensor: &'a mut dyn FnMut(&mut Tensor),
    /// Whether each mode becomes one that no clone shares.
    pub(super) parts_modes: bool,
}

impl WalkMut<'_> {
    /// Visits a submodule, a parameter or a buffer.
    pub fn field(&mut self, field: &mut (impl Visit + ?Sized)) {
        field.visit_mut(self);
    }
}

impl fmt::Debug for WalkMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WalkMut").finish_non_exhaustive()
    }
}

impl Visit for Tensor {
    fn visit(&self, walk: &mut Walk) {
        let (name, depth) = (walk.path.join("."), walk.path.len());
        walk.found.push(Found { name, tensor: self.clone(), kind: walk.kind, depth });
    }

    fn visit_mut(&mut self, walk: &mut WalkMut<'_>) {
        (walk.tensor)(self);
    }
}

impl Visit for Mode {
    fn visit(&self, walk: &mut Walk) {
        walk.modes.push(self.clone());
    }

    fn visit_mut(&mut self, walk: &mut WalkMut<'_>) {
        if walk.parts_modes {
            self.evaluating = Arc::new((!self.is_training()).into());
        }
    }
}

/// Implements [`Visit`] for containers, from the names and the items of each.
macro_rules! containers {
    ($([$($generics:tt)+] $type:ty: |$this:ident| $named:expr, $items:expr;)+) => {$(
        impl<$($generics)+> Visit for $type {
            fn visit(&self, walk: &mut Walk) {
                let $this = self;
                $named.into_iter().for_each(|(name, item)| walk.field(&name.to_string(), item));
            }

            fn visit_mut(&mut self, walk: &mut WalkMut<'_>) {
                let $this = self;
                $items.into_iter().for_each(|item| walk.field(item));
            }
        }
    )+};
}

containers! {
    [T: Visit] Option<T>: |this| this.iter().map(|item| ("", item)), this;
    [T: Visit + ?Sized] Box<T>: |this| [("", &**this)], [&mut **this];
    [T: Visit] Vec<T>: |this| this.iter().enumerate(), this;
    [T: Visit, const N: usize] [T; N]: |this| this.iter().enumerate(), this;
    [K: fmt::Display, T: Visit] BTreeMap<K, T>: |this| this, this.values_mut();
}

/// Implements [`Visit`] for types that hold no tensor.
macro_rules! plain {
    ($($([$($generics:tt)+])? $type:path),+) => {$(
        impl $(<$($generics)+>)? Visit for $type {
            fn visit(&self, _: &mut Walk) {}

            fn visit_mut(&mut self, _: &mut WalkMut<'_>) {}
        }
    )+};
}

plain!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, String);
plain!(aten::Activation, aten::Device, aten::ScalarType, aten::TensorOptions, [T: ?Sized] PhantomData<T>);
