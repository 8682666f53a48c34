//! From a file's graph to a [`Graph`]: finding each op, and binding its arguments.

use std::collections::BTreeMap;
use std::fmt::Write;

use aten::{Device, ErrorKind, Result, TensorOptions};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::action::{Action, UserOps};
use super::control::{Control, Kind};
use super::literal::Reader;
use super::rewrite::rewrite;
use super::{Arguments, Effects, Graph, Id, Placement, Role, Step};
use crate::error::{bail, damaged, error};
use crate::file::Line;
use crate::file::schema::{self, Argument, NamedArgument, Node};
use crate::overload::{short, with_keyword};
use crate::symbolic::Operator;
use crate::{Overload, Value};

/// The most lines that an error shows for one op.
const MAX_LINES: usize = 5;

pub(crate) fn compile(
    source: &schema::Graph,
    placement: Placement,
    ops: &UserOps,
) -> Result<Graph> {
    let mut compiler = Compiler { placement, ops, refused: BTreeMap::new() };
    let graph = compiler.graph(source)?;
    if compiler.refused.is_empty() {
        return Ok(graph);
    }
    let mut message = match compiler.refused.len() {
        1 => "it has an op that aten-export cannot run:".to_owned(),
        count => format!("it has {count} ops that aten-export cannot run:"),
    };
    for (name, Refused { why, lines }) in &compiler.refused {
        _ = write!(message, "\n  {name}: {why}");
        for line in lines.iter().filter_map(Line::get) {
            _ = write!(message, "\n    from {line}");
        }
    }
    let advice = match compiler.refused.keys().any(|name| name.starts_with("aten.")) {
        true => {
            "give your own to `LoadOptions::with_op`, or if you have not yet, save the result of \
                 `run_decompositions()`, which has simpler ops"
        }
        false => "export the model without them, or give your own to `LoadOptions::with_op`",
    };
    Err(error(ErrorKind::Unsupported, format_args!("{message}\n{advice}")))
}

pub(crate) fn unknown_ops(source: &schema::Graph) -> Vec<String> {
    let placement = Placement { device: Device::CPU, was_on_gpu: false, cast: None };
    let mut compiler = Compiler { placement, ops: &UserOps::new(), refused: BTreeMap::new() };
    // A damaged graph has told of the ops before the damage.
    _ = compiler.graph(source);
    compiler.refused.keys().map(|name| short(name).to_owned()).collect()
}

pub(crate) fn count_ops(source: &schema::Graph, counts: &mut BTreeMap<String, usize>) {
    for node in &source.nodes {
        *counts.entry(short(&node.target).into()).or_default() += 1;
        subgraphs(node).for_each(|graph| count_ops(graph, counts));
    }
}

fn subgraphs(node: &Node) -> impl Iterator<Item = &schema::Graph> {
    node.inputs.iter().filter_map(|input| match &input.arg {
        Argument::Graph { graph } => Some(&**graph),
        _ => None,
    })
}

struct Compiler<'a> {
    placement: Placement,
    ops: &'a UserOps,
    /// The ops that cannot run, by name. Compiling goes on past them, so as to report all at once.
    refused: BTreeMap<String, Refused>,
}

struct Refused {
    why: String,
    lines: Vec<Line>,
}

/// A graph so far, with the number of each named value.
#[derive(Default)]
struct Draft {
    graph: Graph,
    ids: FxHashMap<String, Id>,
}

impl Compiler<'_> {
    fn graph(&mut self, source: &schema::Graph) -> Result<Graph> {
        let mut draft = Draft::default();
        for input in &source.inputs {
            draft.define(input.name())?;
        }
        draft.graph.inputs = source.inputs.len();
        for (serial, node) in source.nodes.iter().enumerate() {
            let rewritten = rewrite(node, serial)?;
            for node in rewritten.as_deref().unwrap_or(std::slice::from_ref(node)) {
                self.node(node, source, &mut draft)?;
            }
        }
        let mut reader = draft.reader(self.placement);
        let values = in_order(source.outputs.iter(), &mut reader)?;
        let operands = reader.operands;
        draft.graph.results = draft.graph.place(values, operands);
        draft.graph.find_writes();
        draft.graph.choose_twins();
        draft.graph.spare_saved_results();
        Ok(draft.graph)
    }

    fn node(&mut self, node: &Node, source: &schema::Graph, draft: &mut Draft) -> Result<()> {
        let (name, line) = (short(&node.target), &node.metadata.stack_trace);
        // This tells only what the checks of the inputs have made certain, in terms that a move to
        // another device or dtype would falsify.
        if name == "_assert_tensor_metadata" {
            return Ok(());
        }
        let graphs = subgraphs(node).map(|graph| self.graph(graph)).collect::<Result<_>>()?;
        let mut reader = draft.reader(self.placement);
        let resolved = self.resolve(node, source, graphs, &mut reader);
        let (operands, mut results) = (reader.operands, SmallVec::new());
        for output in &node.outputs {
            match output {
                Argument::Tensors(tensors) => {
                    for tensor in tensors {
                        results.push(Some(draft.define(Some(&tensor.name))?));
                    }
                }
                _ => results.push(output.name().map(|name| draft.define(Some(name))).transpose()?),
            }
        }
        match resolved {
            Ok((action, effects, values)) => {
                let arguments = draft.graph.place(values, operands);
                let (role, name, line) = (Role::Varying, name.into(), line.clone());
                draft.graph.steps.push(Step {
                    action,
                    arguments,
                    results,
                    effects,
                    role,
                    spares_first: false,
                    name,
                    line,
                });
            }
            Err(cause) if cause.kind() == ErrorKind::Format => return Err(cause),
            Err(cause) => {
                let name = node.target.trim_start_matches("torch.ops.").into();
                let why = cause.message().to_string();
                let lines = &mut self
                    .refused
                    .entry(name)
                    .or_insert(Refused { why, lines: Vec::new() })
                    .lines;
                if lines.len() < MAX_LINES && lines.iter().all(|known| known.get() != line.get()) {
                    lines.push(line.clone());
                }
            }
        }
        Ok(())
    }

    /// What a node does, and its arguments in the order that it takes them.
    fn resolve(
        &self,
        node: &Node,
        source: &schema::Graph,
        graphs: Vec<Graph>,
        reader: &mut Reader<'_>,
    ) -> Result<(Action, Effects, Vec<Value>)> {
        let name = short(&node.target);
        let plain = node.inputs.iter().map(|input| &input.arg);
        if let Some(op) = self.ops.get(name) {
            let position = |name: &str| op.parameters.iter().position(|own| own == name);
            let values = bind(&node.inputs, op.parameters.len(), position, None, reader)?;
            return Ok((Action::User(op.clone()), Effects::ANY, values));
        }
        if let Some(kind) = Kind::find(name, node, source, &self.placement)? {
            let effects = Effects::of_graphs(&graphs);
            let values =
                in_order(plain.filter(|arg| !matches!(arg, Argument::Graph { .. })), reader)?;
            return Ok((Action::Control(Box::new(Control::new(kind, graphs)?)), effects, values));
        }
        let is_pythons = !node.target.starts_with("torch.ops.") && node.target.contains('.');
        let (action, effects) = match (name, Operator::find(name).filter(|_| is_pythons)) {
            (_, Some(operator)) => (Action::Number(operator), Effects::NONE),
            ("_assert_async" | "_assert_async.msg", _) => (Action::Assert, Effects::NONE),
            ("_print" | "higher_order.print", _) => {
                let names = node.inputs.iter().map(|input| input.name.clone());
                (Action::Print(names.collect()), Effects::OUTSIDE)
            }
            _ => match Overload::find(name) {
                Some(overload) => return self.overload(overload, node, source, reader),
                None => bail!(Unsupported, "there is no such op here"),
            },
        };
        Ok((action, effects, in_order(plain, reader)?))
    }

    fn overload(
        &self,
        overload: Overload,
        node: &Node,
        source: &schema::Graph,
        reader: &mut Reader<'_>,
    ) -> Result<(Action, Effects, Vec<Value>)> {
        // Such a view's dtype is about bits, so a cast does not change it.
        if matches!(overload.name(), "view.dtype" | "view_copy.dtype") {
            reader.placement.cast = None;
        }
        let (entry, options_at) = (overload.entry(), overload.position("options"));
        let position = |name: &str| overload.position(name);
        let mut values = bind(&node.inputs, entry.parameters.len(), position, options_at, reader)?;
        if let Some(at) = options_at {
            let mut options: TensorOptions =
                crate::argument::read(values.get(at), "options", None)?;
            // A factory's defaults are those of the trace, and not of the thread that calls.
            if overload.position("self").is_none() {
                let traced =
                    node.outputs.first().and_then(|out| source.tensor_values.get(out.name()?));
                if let (None, Some(traced)) = (options.dtype_opt(), traced) {
                    options = options.with_dtype(self.placement.inner_dtype(traced.dtype.get()?));
                }
                let default = self.placement.device(traced.is_none_or(|meta| meta.device.is_cpu()));
                options = options.with_device(options.device_opt().unwrap_or(default));
            }
            if options.device().is_cuda() && options.pinned_memory() {
                options = options.with_pinned_memory(false);
            }
            values[at] = Value::Options(options);
        }
        Ok((Action::Table(entry), Effects::of(overload), values))
    }
}

fn in_order<'a>(
    arguments: impl Iterator<Item = &'a Argument>,
    reader: &mut Reader<'_>,
) -> Result<Vec<Value>> {
    arguments.enumerate().map(|(slot, argument)| reader.read(argument, slot)).collect()
}

/// Gives each argument to the parameter of its name, or else to the one at its position. The other
/// keywords are a factory's options.
fn bind(
    inputs: &[NamedArgument],
    count: usize,
    position: impl Fn(&str) -> Option<usize>,
    options_at: Option<usize>,
    reader: &mut Reader<'_>,
) -> Result<Vec<Value>> {
    let mut values = vec![None; count];
    let mut options = None;
    for (at, NamedArgument { name, arg, kind }) in inputs.iter().enumerate() {
        let by_position = (*kind == NamedArgument::POSITIONAL && at < count).then_some(at);
        match (position(name).or(by_position).filter(|&slot| Some(slot) != options_at), options_at)
        {
            (Some(slot), _) if values[slot].is_some() => {
                bail!(Unsupported, "`{name}` is given twice")
            }
            (Some(slot), _) => values[slot] = Some(reader.read(arg, slot)?),
            (None, Some(slot)) => {
                let gaps = reader.operands.len();
                let value = reader.read(arg, slot)?;
                if reader.operands.len() > gaps {
                    bail!(Unsupported, "its `{name}` is not a literal");
                }
                options = Some(with_keyword(options.unwrap_or_default(), name, &value)?);
            }
            (None, None) => bail!(Unsupported, "it has no parameter `{name}`"),
        }
    }
    if let Some(slot) = options_at {
        values[slot] = options.map(Value::Options);
    }
    Ok(values.into_iter().map(Option::unwrap_or_default).collect())
}

impl Draft {
    fn define(&mut self, name: Option<&str>) -> Result<Id> {
        let id = self.graph.uses.len();
        self.graph.uses.push(Vec::new());
        match name.filter(|&name| self.ids.insert(name.into(), id).is_some()) {
            Some(name) => Err(damaged(format_args!("its graph has two values named `{name}`"))),
            None => Ok(id),
        }
    }

    fn reader(&self, placement: Placement) -> Reader<'_> {
        Reader { placement, ids: &self.ids, operands: Vec::new() }
    }
}

impl Graph {
    /// Adds a step's arguments to the end of the frame.
    fn place(&mut self, values: Vec<Value>, mut operands: Vec<(Id, super::Place)>) -> Arguments {
        let start = self.blank_frame.len();
        self.blank_frame.extend(values);
        for (id, place) in &mut operands {
            place.slot += start;
            self.uses[*id].push(place.clone());
        }
        Arguments { slots: start..self.blank_frame.len(), operands }
    }
}
