//! The C++ of one loop.

use std::fmt::Write;

use super::tiling::Tiling;
use crate::gpu::cpp_type;
use crate::ir::{Callee, Combine, Element, Extent, Id, Index, Kind, Loop, Store, Value, Variable};

/// A struct whose `run` does a block's share of a loop, and the words of its fields.
pub(super) struct Function {
    /// What stands between the struct's braces. It has the sizes, and no address or number of the user's.
    pub(super) text: String,
    pub(super) words: Vec<u64>,
}

/// What a loop's text depends on, beside the loop.
pub(super) struct Context<'a> {
    pub(super) threads: i64,
    /// Whether no node writes the memory at an address.
    pub(super) is_constant: &'a dyn Fn(u64) -> bool,
    /// The name of an op's function, with its namespace.
    pub(super) name: &'a mut dyn FnMut(Callee) -> String,
}

struct Writer<'a> {
    body: &'a Loop,
    tiling: Tiling,
    context: Context<'a>,
    /// Whether each value is an array.
    varies: Vec<bool>,
    fields: String,
    words: Vec<u64>,
    code: String,
    indent: usize,
}

macro_rules! line {
    ($writer:expr, $($text:tt)+) => {{
        let text = format!($($text)+);
        _ = writeln!($writer.code, "{:1$}{text}", "", $writer.indent);
    }};
}

pub(super) fn write<'a>(body: &'a Loop, tiling: Tiling, context: Context<'a>) -> Function {
    let [columns, lanes] =
        [Variable::Column, Variable::Lane].map(|variable| tiling.dependence(body, variable));
    let varies = columns.into_iter().zip(lanes).map(|(column, lane)| column || lane).collect();
    let (fields, words, code) = Default::default();
    let mut writer = Writer { body, tiling, context, varies, fields, words, code, indent: 4 };
    writer.all();
    let Writer { fields, words, code, .. } = writer;
    let head = "  ATEN_INLINE void run(uint32_t block, uint32_t zero, c10::Fault* fault) const {";
    Function { text: format!("{fields}\n{head}\n{code}  }}\n"), words }
}

impl Writer<'_> {
    fn all(&mut self) {
        let (body, threads) = (self.body, self.context.threads);
        let Tiling { lanes, pieces, width, rows, columns, .. } = self.tiling;
        let numbers = body.values.iter().filter_map(|value| {
            if let Kind::Number(index) = &value.kind { Some(index) } else { None }
        });
        let largest = body
            .elements()
            .map(|(element, _)| &element.index)
            .chain(numbers)
            .map(Index::largest)
            .max();
        let int =
            if largest.unwrap_or(0).max(body.count) < 1 << 31 { "uint32_t" } else { "uint64_t" };
        line!(self, "constexpr int V = {lanes}, N = {};", lanes * pieces);
        match width {
            Some(width) => line!(
                self,
                "using Tile = Rows<{int}, V, N, {threads}, {width}, {rows}, {columns}>;"
            ),
            None => line!(self, "using Tile = Run<{int}, V, N, {threads}, {columns}>;"),
        }
        if body.checks.is_some() {
            line!(self, "Checker check;");
        }
        match body.parts() {
            None => self.positions("block", true),
            Some(parts) => self.rows_in_turn(parts, int),
        }
        if body.checks.is_some() {
            line!(self, "check.report(fault);");
        }
    }

    /// Each block takes every few rows, and keeps its sums down the columns.
    fn rows_in_turn(&mut self, parts: i64, int: &str) {
        let sums =
            self.body.stores.iter().enumerate().filter_map(|(number, store)| match store.extent {
                Extent::Columns { step, .. } => Some((number, store, step)),
                _ => None,
            });
        let sums = Vec::from_iter(sums);
        for (number, store, _) in &sums {
            line!(self, "{} sums{number}[N] = {{}};", self.type_of(store.value));
        }
        line!(self, "await_previous_kernel();");
        line!(
            self,
            "for ({int} turn = block; turn * Tile::HEIGHT < {}; turn += {parts}) {{",
            self.tiling.rows
        );
        self.indent += 2;
        self.positions("turn", false);
        self.indent -= 2;
        line!(self, "}}");
        for (number, store, step) in sums {
            let (pointer, _) = self.pointer(&store.element, store.value, "out");
            line!(self, "Tile::store_sums({pointer} + block * {step}, sums{number});");
        }
    }

    /// All the loads come first, so that they overlap, and the stores last. In between, the values come in
    /// stages, each of which starts with the reductions that the one before has made ready.
    fn positions(&mut self, block: &str, awaits: bool) {
        let values = &self.body.values;
        line!(self, "const Tile tile{{{block}}};");
        let is_direct =
            |id: &Id| matches!(values[*id].kind, Kind::Load(_)) && values[*id].inputs.is_empty();
        let is_early = |id: &Id| {
            awaits
                && matches!(&values[*id].kind, Kind::Load(from) if (self.context.is_constant)(from.base))
        };
        let (early, late): (Vec<_>, Vec<_>) =
            (0..values.len()).filter(is_direct).partition(is_early);
        if !early.is_empty() {
            line!(self, "admit_next_kernel();");
        }
        early.into_iter().for_each(|id| self.value(id));
        if awaits {
            line!(self, "await_previous_kernel();");
        }
        late.into_iter().for_each(|id| self.value(id));

        let mut stages = Vec::<usize>::new();
        for Value { kind, inputs, .. } in values {
            stages.push(
                inputs.iter().map(|&input| stages[input]).max().unwrap_or(0)
                    + usize::from(kind.spans_row()),
            );
        }
        for stage in 0..=stages.iter().copied().max().unwrap_or(0) {
            let own = (0..values.len()).filter(|id| stages[*id] == stage && !is_direct(id));
            let (mut reductions, others): (Vec<_>, Vec<_>) =
                own.partition(|&id| self.combination(id).is_some());
            while let Some(kind) =
                reductions.first().map(|&id| (self.combination(id), values[id].dtype))
            {
                let alike = reductions
                    .extract_if(.., |&mut id| (self.combination(id), values[id].dtype) == kind);
                let alike = Vec::from_iter(alike);
                self.reductions(&alike);
            }
            others.into_iter().for_each(|id| self.value(id));
        }
        if !self.body.has(Kind::spans_row)
            && self.body.stores.iter().any(|store| store.extent == Extent::Row)
        {
            line!(self, "__syncthreads();");
        }
        self.body.stores.iter().enumerate().for_each(|(number, store)| self.store(number, store));
    }

    fn combination(&self, id: Id) -> Option<Combine> {
        match self.body.values[id].kind {
            Kind::Reduce(combine) => Some(combine),
            Kind::Dot => Some(Combine::Sum),
            _ => None,
        }
    }

    /// Reductions of one kind and dtype, which share their barriers.
    fn reductions(&mut self, ids: &[Id]) {
        let (ty, all, combine) =
            (self.type_of(ids[0]), format!("r{}", ids[0]), self.combination(ids[0]));
        let (combine, start) = match combine {
            Some(Combine::Max) => ("Max{}", format!("lowest<{ty}>()")),
            Some(Combine::Min) => ("Min{}", format!("highest<{ty}>()")),
            _ => ("Sum{}", "0".into()),
        };
        line!(self, "{ty} {all}[] = {{{}}};", vec![start; ids.len()].join(", "));
        for (at, &id) in ids.iter().enumerate() {
            let term = self.inputs(id).join(" * ");
            line!(self, "EACH if (tile.has(k)) {all}[{at}] = {combine}({all}[{at}], {term});");
        }
        line!(self, "tile.reduce({all}, {combine});");
        ids.iter().enumerate().for_each(|(at, id)| line!(self, "const {ty} v{id} = {all}[{at}];"));
    }

    fn value(&mut self, id: Id) {
        let (ty, inputs) = (self.type_of(id), self.inputs(id));
        let has = if self.varies[id] { "tile.has(k)" } else { "tile.has_row()" };
        let expression = match &self.body.values[id].kind {
            Kind::Constant(bits) => {
                format!("bit_cast<{ty}>({})", self.field("uint64_t", "number", *bits))
            }
            Kind::Number(index) => text(&self.tiling.locate(index)),
            Kind::Load(element) => {
                let lookup = self.body.values[id].inputs.first().copied();
                let (condition, place) = self.access(element, id, (has, lookup), "in");
                if self.tiling.is_vector(self.body, element, lookup) {
                    line!(self, "Pieces<{ty}, V, N> v{id};");
                    return line!(self, "EACH_PIECE if ({condition}) v{id}.load(k, &{place});");
                }
                format!("{condition} ? {place} : {ty}()")
            }
            Kind::Lookup { size, stride, wraps } => {
                format!("check({has}, {size}, {stride}, {wraps}, {})", inputs.join(", "))
            }
            Kind::Cast => format!("to<{ty}>({})", inputs[0]),
            Kind::Bits => format!("bit_cast<{ty}>({})", inputs[0]),
            Kind::Rounded => format!("rounded({}, zero)", inputs[0]),
            Kind::Call(callee) => {
                format!("to<{ty}>({}({}))", (self.context.name)(*callee), inputs.join(", "))
            }
            Kind::Formula(formula) => {
                (0..).zip(&inputs).fold(formula.to_string(), |text, (at, input)| {
                    text.replace(&format!("${at}"), input)
                })
            }
            Kind::Normalize { centered } => {
                line!(self, "{ty} v{id}[N]; EACH v{id}[k] = {};", inputs[0]);
                return line!(self, "tile.normalize<{centered}>(v{id}, {});", inputs[1]);
            }
            Kind::Reduce(_) | Kind::Dot => return self.reductions(&[id]),
        };
        match self.varies[id] {
            true => line!(self, "{ty} v{id}[N]; EACH v{id}[k] = {expression};"),
            false => line!(self, "const {ty} v{id} = {expression};"),
        }
    }

    fn store(&mut self, number: usize, &Store { ref element, value, lookup, extent }: &Store) {
        let operand = self.operand(value);
        let has = match extent {
            Extent::Each => "tile.has(k)",
            Extent::Row => "tile.leads()",
            Extent::Columns { .. } => {
                return line!(self, "EACH if (tile.has(k)) sums{number}[k] += {operand};");
            }
        };
        let (condition, place) = self.access(element, value, (has, lookup), "out");
        if extent == Extent::Row {
            line!(self, "if (constexpr int k = 0; {condition}) {place} = {operand};");
        } else if self.tiling.is_vector(self.body, element, lookup) {
            let values = if self.varies[value] {
                format!("v{value}")
            } else {
                format!("Same<{}>{{v{value}}}", self.type_of(value))
            };
            line!(self, "EACH_PIECE if ({condition}) store_piece<V>(&{place}, {values}, k);");
        } else {
            line!(self, "EACH if ({condition}) {place} = {operand};");
        }
    }

    /// When an element of the type of `like` may be used, and the element.
    fn access(
        &mut self,
        element: &Element,
        like: Id,
        (has, lookup): (&str, Option<Id>),
        role: &str,
    ) -> (String, String) {
        let (pointer, index) = self.pointer(element, like, role);
        match lookup.map(|lookup| self.operand(lookup)) {
            Some(lookup) => {
                (format!("{has} && {lookup} >= 0"), format!("({pointer} + {lookup})[{index}]"))
            }
            None => (has.into(), format!("{pointer}[{index}]")),
        }
    }

    /// A field that points to the first of the elements, so that loops which differ only in that share their text.
    fn pointer(&mut self, element: &Element, like: Id, role: &str) -> (String, String) {
        let first = element.bytes().start;
        let index = self.tiling.locate(&element.index)
            + -((first - element.base) as i64 / element.width as i64);
        let ty = format!("{}{}*", if role == "in" { "const " } else { "" }, self.type_of(like));
        (self.field(&ty, role, first), text(&index))
    }

    fn field(&mut self, ty: &str, role: &str, word: u64) -> String {
        let name = format!("{role}{}", self.words.len());
        _ = writeln!(self.fields, "  {ty} {name};");
        self.words.push(word);
        name
    }

    fn type_of(&self, id: Id) -> &'static str {
        cpp_type(self.body.values[id].dtype)
            .expect("loops have only the dtypes that ops compute on")
    }

    fn operand(&self, id: Id) -> String {
        format!("v{id}{}", if self.varies[id] { "[k]" } else { "" })
    }

    fn inputs(&self, id: Id) -> Vec<String> {
        self.body.values[id].inputs.iter().map(|&input| self.operand(input)).collect()
    }
}

fn text(index: &Index) -> String {
    index.text(&|variable| match variable {
        Variable::Row => "tile.row",
        Variable::Lane => "k % V",
        Variable::Column | Variable::Position => "tile.column(k)",
    })
}
