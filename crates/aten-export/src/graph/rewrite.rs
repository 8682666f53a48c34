//! Nodes that only wrap another op, spelt as plain nodes.

use std::collections::BTreeMap;

use aten::Result;

use crate::Overload;
use crate::error::damaged;
use crate::file::schema::{Argument, NamedArgument, Node, Reference};
use crate::overload::short;

/// The nodes that take the place of this one, if it is such a wrapper. `serial` is a number of its own.
pub(super) fn rewrite(node: &Node, serial: usize) -> Result<Option<Vec<Node>>> {
    let mut writer = Writer { node, serial, nodes: Vec::new() };
    let done = match short(&node.target) {
        "higher_order.with_effects" => writer.with_effects(),
        "higher_order.auto_functionalized_v2" => writer.functionalized(),
        "higher_order.out_dtype" => writer.out_dtype(),
        name => return Ok(writer.out(name).map(|()| writer.nodes)),
    };
    let misfit = || damaged(format_args!("the arguments of `{}` do not fit it", node.target));
    done.map(|()| Some(writer.nodes)).ok_or_else(misfit)
}

struct Writer<'a> {
    node: &'a Node,
    serial: usize,
    nodes: Vec<Node>,
}

impl Writer<'_> {
    fn push(&mut self, target: &str, inputs: Vec<NamedArgument>, outputs: &[Argument]) {
        let metadata = self.node.metadata.clone();
        self.nodes.push(Node { target: target.into(), inputs, outputs: outputs.into(), metadata });
    }

    /// A name that no value of a file has.
    fn fresh(&self, at: usize) -> Argument {
        Argument::Tensor(Reference { name: format!("{} {} {at}", self.serial, self.nodes.len()) })
    }

    /// Adds an op with one result, and returns that.
    fn call(&mut self, target: &str, arguments: &[&Argument]) -> Argument {
        let result = self.fresh(0);
        self.push(target, positional(arguments), std::slice::from_ref(&result));
        result
    }

    /// A token keeps ops in their order, which here they are anyway.
    fn with_effects(&mut self) -> Option<()> {
        let [_, NamedArgument { arg: Argument::Operator(op), .. }, inputs @ ..] =
            &self.node.inputs[..]
        else {
            return None;
        };
        let (token, outputs) = self.node.outputs.split_at_checked(1)?;
        self.push("_operator.pos", positional(&[&Argument::Int(0)]), token);
        self.push(op, inputs.into(), outputs);
        Some(())
    }

    /// An op that computes in the dtype of its result, as an int8 product does in int32.
    fn out_dtype(&mut self) -> Option<()> {
        let [NamedArgument { arg: Argument::Operator(op), .. }, dtype, inputs @ ..] =
            &self.node.inputs[..]
        else {
            return None;
        };
        let mut inputs = inputs.to_vec();
        for input in inputs.iter_mut().filter(|input| matches!(input.arg, Argument::Tensor(_))) {
            input.arg = self.call("to.dtype", &[&input.arg, &dtype.arg]);
        }
        self.push(op, inputs, &self.node.outputs);
        Some(())
    }

    /// An op that writes to views of copies of some bases, which follow its own results. The keywords
    /// that start with `_x_` say which view its argument `x` is.
    fn functionalized(&mut self) -> Option<()> {
        let [NamedArgument { arg: Argument::Operator(op), .. }, inputs @ ..] =
            &self.node.inputs[..]
        else {
            return None;
        };
        let mut keywords =
            BTreeMap::from_iter(inputs.iter().map(|input| (&*input.name, &input.arg)));
        let Argument::Tensors(bases) = keywords.remove("_all_bases")? else { return None };
        let (outputs, copies) =
            self.node.outputs.split_at(self.node.outputs.len().checked_sub(bases.len())?);
        for (base, copy) in bases.iter().zip(copies) {
            self.push(
                "clone",
                positional(&[&Argument::Tensor(base.clone())]),
                std::slice::from_ref(copy),
            );
        }

        let named = |ending: &'static str| {
            inputs
                .iter()
                .filter_map(move |input| input.name.strip_prefix('_')?.strip_suffix(ending))
        };
        let mut arguments = Vec::new();
        for name in named("_length") {
            let list = match *keywords.remove(&*format!("_{name}_length"))? {
                Argument::Int(len) => {
                    let item = |at| self.view(&format!("{name}_{at}"), &mut keywords, copies);
                    Argument::List((0..len).map(item).collect::<Option<_>>()?)
                }
                ref none => none.clone(),
            };
            arguments.push(keyword(name, list));
        }
        for name in named("_base_index") {
            if keywords.contains_key(&*format!("_{name}_base_index")) {
                arguments.push(keyword(name, self.view(name, &mut keywords, copies)?));
            }
        }
        arguments.extend(keywords.into_iter().map(|(name, value)| keyword(name, value.clone())));
        self.push(op, arguments, outputs);
        Some(())
    }

    fn view(
        &mut self,
        name: &str,
        keywords: &mut BTreeMap<&str, &Argument>,
        bases: &[Argument],
    ) -> Option<Argument> {
        let mut take = |key: &str| keywords.remove(&*format!("_{name}_{key}"));
        let base = match take("base_index")? {
            &Argument::Int(index) => bases.get(usize::try_from(index).ok()?)?,
            none => return Some(none.clone()),
        };
        take("alias");
        Some(if let Some(dim) = take("slice_dim") {
            self.call("slice.Tensor", &[base, dim, take("slice_start")?, take("slice_end")?])
        } else if let Some(size) = take("size") {
            self.call("as_strided", &[base, size, take("stride")?, take("storage_offset")?])
        } else {
            base.clone()
        })
    }

    /// An overload such as `add.out`, whose last arguments receive what its twin returns.
    fn out(&mut self, name: &str) -> Option<()> {
        let (op, overload) = name.split_once('.')?;
        let given = self.node.inputs.len().checked_sub(self.node.outputs.len())?;
        let (inputs, outs) = self.node.inputs.split_at(given);
        let is_out = |out: &NamedArgument| {
            out.kind == NamedArgument::KEYWORD && matches!(out.arg, Argument::Tensor(_))
        };
        let is_out_form = outs.len() > 1 || (outs.len() == 1 && overload.contains("out"));
        if !is_out_form || !outs.iter().all(is_out) || Overload::find(name).is_some() {
            return None;
        }
        let fits = |twin: &Overload| {
            let knows = |input: &NamedArgument| {
                twin.position(&input.name).or(twin.position("options")).is_some()
            };
            twin.name().split('.').next() == Some(op)
                && inputs.iter().all(knows)
                && outs.iter().all(|out| twin.position(&out.name).is_none())
        };
        let plain = overload.replace("_out", "");
        let likeliest =
            [&*plain, "Tensor", "default"].map(|plain| Overload::find(&format!("{op}.{plain}")));
        // What follows another library's name is no overload.
        Overload::find(op).or(likeliest[0]).or(likeliest[1])?;
        let twin = likeliest.into_iter().flatten().chain(Overload::all()).find(fits)?;

        let results = Vec::from_iter((0..outs.len()).map(|at| self.fresh(at)));
        self.push(twin.name(), inputs.into(), &results);
        for ((out, result), output) in outs.iter().zip(&results).zip(&self.node.outputs) {
            let sized = self.call("resize_as_", &[&out.arg, result]);
            self.push("copy_", positional(&[&sized, result]), std::slice::from_ref(output));
        }
        Some(())
    }
}

fn positional(arguments: &[&Argument]) -> Vec<NamedArgument> {
    let unnamed = |&arg: &&Argument| NamedArgument {
        kind: NamedArgument::POSITIONAL,
        ..keyword("", arg.clone())
    };
    arguments.iter().map(unnamed).collect()
}

fn keyword(name: &str, arg: Argument) -> NamedArgument {
    NamedArgument { name: name.into(), arg, kind: NamedArgument::KEYWORD }
}
