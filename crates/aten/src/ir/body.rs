//! [`Loop`], the same work at each of some positions.

use std::collections::BTreeSet;

use super::{Cut, Element, Footprint, Id, Index, Kind, Use, Value, Variable};
use crate::array::{Array, Walk};
use crate::cpu::cast;
use crate::{Scalar, ScalarType};

/// The longest rows that a block's registers hold: for any work, and for the terms of a product.
pub(crate) const LONGEST_ROW: i64 = 1 << 13;
pub(crate) const LONGEST_PRODUCT: i64 = 1 << 15;

/// Positions run in any order, and each loads all its values before it stores any. So no position stores
/// what another loads, except that a row may load what it stores once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Loop {
    pub(crate) count: i64,
    /// The length of the runs of positions that values and stores may combine.
    pub(crate) row: Option<i64>,
    pub(crate) values: Vec<Value>,
    pub(crate) stores: Vec<Store>,
    /// The captured nodes whose work it does, and the one whose indices it checks.
    pub(crate) nodes: BTreeSet<usize>,
    pub(crate) checks: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub(crate) element: Element,
    pub(crate) value: Id,
    pub(crate) lookup: Option<Id>,
    pub(crate) extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Extent {
    /// An element for each position.
    Each,
    /// One for each row, which has the same value throughout.
    Row,
    /// The sums down the columns, as this many lines that each have some of the rows, and start `step` apart.
    Columns { parts: i64, step: i64 },
}

/// How ops describe themselves.
impl Loop {
    pub(crate) fn new(count: i64) -> Self {
        Self { count, ..Self::default() }
    }

    pub(crate) fn of_rows(count: i64, length: i64) -> Self {
        Self { row: Some(length), ..Self::new(count) }
    }

    pub(crate) fn position(&self) -> Index {
        Index::of(Variable::Position, self.count)
    }

    /// The value, which is added unless the loop has it.
    pub(crate) fn push(&mut self, kind: Kind, dtype: ScalarType, inputs: &[Id]) -> Id {
        let value = Value { kind, dtype, inputs: inputs.into() };
        self.values.iter().position(|known| *known == value).unwrap_or_else(|| {
            self.values.push(value);
            self.values.len() - 1
        })
    }

    pub(crate) fn constant(&mut self, value: impl Into<Scalar>, dtype: ScalarType) -> Id {
        self.push(Kind::Constant(cast::Value::new(value.into(), dtype).words()[0]), dtype, &[])
    }

    /// The element that is `index` after the array's first, cast to `dtype`.
    pub(crate) fn load(&mut self, array: &Array, index: Index, dtype: ScalarType) -> Id {
        let loaded = self.push(Kind::Load(Element::of(array, index)), array.dtype(), &[]);
        self.cast(loaded, dtype)
    }

    pub(crate) fn cast(&mut self, value: Id, dtype: ScalarType) -> Id {
        if self.values[value].dtype == dtype {
            value
        } else {
            self.push(Kind::Cast, dtype, &[value])
        }
    }

    /// A formula in the dtype of its first input.
    pub(crate) fn formula(&mut self, text: &'static str, inputs: &[Id]) -> Id {
        self.push(Kind::Formula(text.into()), self.values[inputs[0]].dtype, inputs)
    }

    /// Casts a value to the array's dtype, and stores it `index` after the first element.
    pub(crate) fn store(&mut self, array: &Array, index: Index, value: Id, extent: Extent) {
        let (mut element, value) = (Element::of(array, index), self.cast(value, array.dtype()));
        if let Extent::Columns { parts, step } = extent {
            element.reach = Some((parts - 1) * step);
        }
        self.stores.push(Store { element, value, lookup: None, extent });
    }
}

impl Index {
    /// The offset of an operand of `walk` at this position, in units of `width` of the walk's.
    pub(crate) fn in_walk<const N: usize>(
        &self,
        walk: &Walk<N>,
        operand: usize,
        width: usize,
    ) -> Self {
        let axes = walk.axes().iter();
        self.along(axes.map(|axis| (axis.size as i64, axis.steps[operand] as i64 / width as i64)))
    }
}

/// How passes read and change a loop.
impl Loop {
    pub(crate) fn loads(&self) -> impl Iterator<Item = (Id, &Element)> {
        self.values.iter().enumerate().filter_map(|(id, value)| match &value.kind {
            Kind::Load(element) => Some((id, element)),
            _ => None,
        })
    }

    /// Each element that it loads or stores, and whether it stores.
    pub(crate) fn elements(&self) -> impl Iterator<Item = (&Element, bool)> {
        let stores = self.stores.iter().map(|store| (&store.element, true));
        self.loads().map(|(_, element)| (element, false)).chain(stores)
    }

    pub(crate) fn uses(&self) -> impl Iterator<Item = Use> {
        self.elements().map(|(element, writes)| element.use_as(writes))
    }

    /// Moves its uses of the memory at each address that `moved` knows.
    pub(crate) fn relocate(&mut self, moved: impl Fn(u64) -> Option<u64>) {
        let loads = self.values.iter_mut().filter_map(|value| match &mut value.kind {
            Kind::Load(element) => Some(element),
            _ => None,
        });
        for element in loads.chain(self.stores.iter_mut().map(|store| &mut store.element)) {
            element.base = moved(element.base).unwrap_or(element.base);
        }
    }

    pub(crate) fn has(&self, test: impl Fn(&Kind) -> bool) -> bool {
        self.values.iter().any(|value| test(&value.kind))
    }

    pub(crate) fn is_product(&self) -> bool {
        self.has(|kind| *kind == Kind::Dot)
    }

    /// The number of lines of its sums down the columns, if it has any.
    pub(crate) fn parts(&self) -> Option<i64> {
        self.stores.iter().find_map(|store| match store.extent {
            Extent::Columns { parts, .. } => Some(parts),
            _ => None,
        })
    }

    /// Roughly how many simple ops it does at each position.
    pub(crate) fn cost(&self) -> usize {
        self.values.iter().map(|value| value.kind.cost()).sum()
    }

    /// Roughly how many distinct bytes an element of this loop stands for.
    pub(crate) fn bytes_of(&self, element: &Element) -> u64 {
        let bytes = element.bytes();
        (bytes.end - bytes.start).min(self.count as u64 * element.width as u64)
    }

    /// The footprint of one of its stores. It gives the numbers of rows for a store of [`Extent::Row`].
    pub(crate) fn footprint(&self, store: &Store) -> Option<Footprint> {
        let Some(length) = self.row.filter(|_| store.extent == Extent::Row) else {
            return Footprint::of(&store.element, self.count);
        };
        let rows = self.count / length;
        Footprint::of(&store.element.at(&(Index::of(Variable::Position, rows) * length)), rows)
    }

    /// Adds the values of `other` at `position`, and gives the place of each. `replace` may give another
    /// value for a load.
    pub(crate) fn import(
        &mut self,
        other: &Self,
        position: Option<&Index>,
        mut replace: impl FnMut(&mut Self, Id, &Element) -> Option<Id>,
    ) -> Vec<Id> {
        let mut places = Vec::<Id>::with_capacity(other.values.len());
        for (id, Value { kind, dtype, inputs }) in other.values.iter().enumerate() {
            let kind = match (kind, position) {
                (Kind::Load(element), Some(position)) => Kind::Load(element.at(position)),
                (Kind::Number(index), Some(position)) => Kind::Number(index.at(position)),
                _ => kind.clone(),
            };
            let stored =
                if let Kind::Load(element) = &kind { replace(self, id, element) } else { None };
            places.push(match stored {
                Some(stored) => self.read_back(stored, *dtype),
                None => {
                    self.push(kind, *dtype, &Vec::from_iter(inputs.iter().map(|&id| places[id])))
                }
            });
        }
        self.nodes.extend(&other.nodes);
        self.checks = self.checks.or(other.checks);
        places
    }

    /// [`import`](Self::import), with the stores too. One takes the place of an earlier one to its elements.
    pub(crate) fn append(
        &mut self,
        other: &Self,
        position: Option<&Index>,
        replace: impl FnMut(&mut Self, Id, &Element) -> Option<Id>,
    ) {
        let places = self.import(other, position, replace);
        for &Store { ref element, value, lookup, extent } in &other.stores {
            let element = position.map_or_else(|| element.clone(), |position| element.at(position));
            self.stores.retain(|old| old.element != element || element.reach.is_some());
            let (value, lookup) = (places[value], lookup.map(|lookup| places[lookup]));
            self.stores.push(Store { element, value, lookup, extent });
        }
    }

    /// What a load of `dtype` would give after a store of `value`.
    fn read_back(&mut self, value: Id, dtype: ScalarType) -> Id {
        let Value { kind, dtype: own, inputs } = self.values[value].clone();
        let is_float = matches!(own, ScalarType::Float | ScalarType::Double);
        match kind {
            Kind::Load(_) | Kind::Constant(_) => self.push(kind, dtype, &inputs),
            Kind::Bits => self.read_back(inputs[0], dtype),
            _ if is_float && kind != Kind::Rounded => {
                let rounded = self.push(Kind::Rounded, own, &[value]);
                self.read_back(rounded, dtype)
            }
            _ if own == dtype => value,
            _ => self.push(Kind::Bits, dtype, &[value]),
        }
    }

    /// The loop with `count` positions, each of which does what `position` did.
    pub(crate) fn at(&self, count: i64, position: &Index) -> Self {
        let mut new = Self { row: self.row, ..Self::new(count) };
        new.append(self, Some(position), |_, _, _| None);
        new
    }

    /// The loop with a whole row for each of its positions. It has no rows yet.
    pub(crate) fn widened(&self, length: i64) -> Self {
        let count = self.count * length;
        let mut new = self.at(count, &Index::of(Variable::Position, count).quotient(length));
        new.stores.iter_mut().for_each(|store| store.extent = Extent::Row);
        Self { row: Some(length), ..new }
    }

    /// The two sides of a cut, unless it goes through rows or through their sums.
    pub(crate) fn split(&self, cut: Cut) -> Option<[Self; 2]> {
        let is_between_rows = self.row.is_none_or(|length| cut.divisor % length == 0);
        (is_between_rows && self.parts().is_none())
            .then(|| cut.sides(self.count).map(|(count, position)| self.at(count, &position)))
    }

    /// The two sides of a cut between columns, unless the loop needs its rows whole.
    pub(crate) fn split_columns(&self, cut: Cut) -> Option<[Self; 2]> {
        let length = self.row.filter(|&length| length == cut.divisor * cut.size)?;
        let is_whole = self.has(Kind::spans_row)
            || self.stores.iter().any(|store| store.extent == Extent::Row);
        let side = |(count, position)| Self {
            row: Some(count / (self.count / length)),
            ..self.at(count, &position)
        };
        (!is_whole).then(|| cut.sides(self.count).map(side))
    }

    /// Drops the values that lead to no store and check no index.
    pub(crate) fn prune(&mut self) {
        let checks = self.values.iter().map(|value| matches!(value.kind, Kind::Lookup { .. }));
        let mut is_needed = Vec::from_iter(checks);
        self.stores.iter().for_each(|store| is_needed[store.value] = true);
        for id in (0..self.values.len()).rev() {
            if is_needed[id] {
                self.values[id].inputs.iter().for_each(|&input| is_needed[input] = true);
            }
        }
        let mut places = Vec::new();
        for (mut value, is_needed) in std::mem::take(&mut self.values).into_iter().zip(is_needed) {
            places.push(self.values.len());
            value.inputs.iter_mut().for_each(|input| *input = places[*input]);
            self.values.extend(is_needed.then_some(value));
        }
        for Store { value, lookup, .. } in &mut self.stores {
            (*value, *lookup) = (places[*value], lookup.map(|lookup| places[lookup]));
        }
    }
}
