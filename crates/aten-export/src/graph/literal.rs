//! From a file's argument to a [`Value`], with a gap for each value that it refers to.

use aten::{Complex, Layout, MemoryFormat, Result, Scalar};
use rustc_hash::FxHashMap;

use super::{Id, Place, Placement};
use crate::Value;
use crate::error::{bail, damaged};
use crate::file::schema::{Argument, Reference, STRIDED};

/// The most items that one list may have.
const MAX_ITEMS: usize = 1 << 16;

/// Reads the arguments of one step.
pub(super) struct Reader<'a> {
    pub(super) placement: Placement,
    pub(super) ids: &'a FxHashMap<String, Id>,
    /// The gaps so far.
    pub(super) operands: Vec<(Id, Place)>,
}

impl Reader<'_> {
    /// The value that a blank frame has at `slot`.
    pub(super) fn read(&mut self, argument: &Argument, slot: usize) -> Result<Value> {
        self.value(argument, Place { slot, path: Default::default() })
    }

    fn value(&mut self, argument: &Argument, place: Place) -> Result<Value> {
        let placement = self.placement;
        let tensor = |this: &mut Self, tensor: &Reference, place| this.gap(&tensor.name, place);
        let int = |_: &mut Self, &int: &i64, _| Ok(int.into());
        Ok(match argument {
            Argument::None(_) => Value::None,
            Argument::Tensor(Reference { name }) | Argument::Number(name) => {
                self.gap(name, place)?
            }
            Argument::Wrapped(inner) | Argument::SymFloat(inner) | Argument::SymBool(inner) => {
                self.value(inner, place)?
            }
            &Argument::Bool(value) => value.into(),
            &Argument::Int(value) => Value::Scalar(match (value.try_into(), value.try_into()) {
                (Ok(signed), _) => Scalar::Int(signed),
                (_, Ok(unsigned)) => Scalar::UInt(unsigned),
                _ => Scalar::Float(value as f64),
            }),
            Argument::Float(value) => placement.number(value.0).into(),
            Argument::Complex { real, imag } => {
                Scalar::Complex(Complex::new(real.0, imag.0)).into()
            }
            Argument::Text(text) => text.as_str().into(),
            Argument::Dtype(dtype) => placement.inner_dtype(dtype.get()?).into(),
            Argument::Device(device) => placement.device(device.is_cpu()).into(),
            Argument::Layout(STRIDED) => Layout::Strided.into(),
            Argument::Layout(_) => bail!(Unsupported, "it takes a layout that is not dense"),
            Argument::MemoryFormat(1) => MemoryFormat::Contiguous.into(),
            Argument::MemoryFormat(2) => MemoryFormat::ChannelsLast.into(),
            Argument::MemoryFormat(3) => MemoryFormat::ChannelsLast3d.into(),
            Argument::MemoryFormat(4) => MemoryFormat::Preserve.into(),
            Argument::MemoryFormat(code) => bail!(Unsupported, "it takes the memory format {code}"),
            Argument::List(items) => self.list(items, place, Self::value)?,
            Argument::Tensors(items) => self.list(items, place, tensor)?,
            Argument::TensorLists(lists) => {
                self.list(lists, place, |this, items, place| this.list(items, place, tensor))?
            }
            Argument::Bools(items) => self.list(items, place, |_, &item, _| Ok(item.into()))?,
            Argument::Ints(items) => self.list(items, place, int)?,
            Argument::IntLists(lists) => {
                self.list(lists, place, |this, items, place| this.list(items, place, int))?
            }
            Argument::Floats(items) => self.list(items, place, |_, item, _| Ok(item.0.into()))?,
            Argument::Texts(items) => {
                self.list(items, place, |_, item, _| Ok(item.as_str().into()))?
            }
            Argument::Graph { .. } | Argument::Operator(_) | Argument::Object(_) => {
                bail!(Unsupported, "it takes a function, a dict or an object of Python's")
            }
        })
    }

    fn list<T>(
        &mut self,
        items: &[T],
        place: Place,
        read: impl Fn(&mut Self, &T, Place) -> Result<Value>,
    ) -> Result<Value> {
        if items.len() > MAX_ITEMS {
            bail!(
                Unsupported,
                "it takes a list of {} items, and the limit is {MAX_ITEMS}",
                items.len()
            );
        }
        let item = |(at, item)| {
            let mut place = place.clone();
            place.path.push(at);
            read(self, item, place)
        };
        items.iter().enumerate().map(item).collect::<Result<_>>().map(Value::List)
    }

    fn gap(&mut self, name: &str, place: Place) -> Result<Value> {
        let Some(&id) = self.ids.get(name) else {
            return Err(damaged(format_args!("its graph uses `{name}` before anything gives it")));
        };
        self.operands.push((id, place));
        Ok(Value::None)
    }
}
