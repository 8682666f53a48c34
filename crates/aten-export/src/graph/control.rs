//! The higher-order ops, whose arguments include graphs.

use aten::{AutocastOptions, Device, Result, ScalarType, Tensor};

use super::action::items;
use super::{Call, Graph, Placement, Reuse};
use crate::error::{bail, damaged};
use crate::file::schema::{self, Argument, Node};
use crate::{Value, argument};

#[derive(Debug)]
pub(super) struct Control {
    kind: Kind,
    graphs: Vec<Graph>,
}

/// Each says which arguments it has besides its graphs.
#[derive(Debug)]
pub(super) enum Kind {
    /// A condition, and a list of operands.
    Cond,
    /// Lists of the carried values and of further operands.
    While,
    /// Lists of the tensors whose rows are mapped, and of further operands.
    Map,
    /// Lists of the carried values, of the tensors whose rows are scanned, and of further operands.
    Scan,
    /// Lists of the tensors whose rows are combined, and of further operands.
    AssociativeScan,
    /// A name, and the operands.
    Invoke,
    /// Whether to record history, and the operands.
    GradMode,
    /// Four settings, and the operands. The options are `None` for a device that the program does not use.
    /// The dtypes are those that the results must have, since each kind of device casts other ops.
    Autocast(Option<AutocastOptions>, Vec<Option<ScalarType>>),
}

impl Kind {
    pub(super) fn find(
        name: &str,
        node: &Node,
        graph: &schema::Graph,
        placement: &Placement,
    ) -> Result<Option<Self>> {
        Ok(Some(match name.strip_prefix("higher_order.") {
            Some("cond") => Self::Cond,
            Some("while_loop") => Self::While,
            Some("map_impl") => Self::Map,
            Some("scan") => Self::Scan,
            Some("associative_scan") => Self::AssociativeScan,
            Some("invoke_subgraph") => Self::Invoke,
            Some("wrap_with_set_grad_enabled") => Self::GradMode,
            Some("wrap_with_autocast") => Self::autocast(node, graph, placement)?,
            _ => return Ok(None),
        }))
    }

    fn autocast(node: &Node, graph: &schema::Graph, placement: &Placement) -> Result<Self> {
        let setting = |at: usize| node.inputs.get(at).map(|input| &input.arg);
        let (Some(Argument::Text(device)), Some(&Argument::Bool(enabled))) =
            (setting(0), setting(2))
        else {
            return Err(damaged("an autocast region has no settings"));
        };
        let is_for_cpu = device == "cpu";
        let dtype = match setting(1) {
            Some(Argument::Dtype(dtype)) => dtype.get()?,
            _ if is_for_cpu => ScalarType::BFloat16,
            _ => ScalarType::Half,
        };
        let device = match (is_for_cpu, placement.was_on_gpu) {
            (true, false) | (false, true) => placement.device,
            (true, true) if placement.device.is_cuda() => Device::CPU,
            _ => return Ok(Self::Autocast(None, Vec::new())),
        };
        let enabled = enabled && matches!(dtype, ScalarType::BFloat16 | ScalarType::Half);
        let traced = |output: &Argument| {
            let dtype = graph.tensor_values.get(output.name()?)?.dtype.get().ok()?;
            Some(placement.inner_dtype(dtype)).filter(|_| enabled && device.is_cpu() != is_for_cpu)
        };
        let options = AutocastOptions::from((device, dtype)).with_enabled(enabled);
        Ok(Self::Autocast(Some(options), node.outputs.iter().map(traced).collect()))
    }
}

impl Control {
    pub(super) fn new(kind: Kind, graphs: Vec<Graph>) -> Result<Self> {
        match (&kind, graphs.len()) {
            (Kind::Cond | Kind::While, 2) => {}
            (Kind::Cond | Kind::While, _) | (_, 0 | 2..) => {
                return Err(damaged("a higher-order op has the wrong number of graphs"));
            }
            _ => {}
        }
        Ok(Self { kind, graphs })
    }

    pub(super) fn run(&self, arguments: &[Value], call: &mut Call<'_>) -> Result<Value> {
        let list = |at: usize| arguments.get(at).map_or(&[][..], items);
        let from = |at: usize| arguments.get(at..).unwrap_or_default();
        let mut run = |graph: usize, parts: &[&[Value]]| {
            self.graphs[graph].run(
                parts.iter().copied().flatten().cloned(),
                call,
                &mut Reuse::Nothing,
            )
        };
        Ok(Value::List(match &self.kind {
            Kind::Cond => run(usize::from(!truth(arguments.first())?), &[list(1)])?,
            Kind::While => {
                let mut carried = list(0).to_vec();
                while truth(run(0, &[&carried, list(1)])?.first())? {
                    carried = run(1, &[&carried, list(1)])?;
                }
                carried
            }
            Kind::Map => for_rows(list(0), |rows| run(0, &[rows, list(1)]))?,
            Kind::Scan => {
                let mut carried = list(0).to_vec();
                let stacks = for_rows(list(1), |rows| {
                    let mut results = run(0, &[&carried, rows, list(2)])?;
                    let others = results.split_off(carried.len().min(results.len()));
                    carried = results;
                    Ok(others)
                })?;
                [if count_rows(list(1))? == 0 { list(0).to_vec() } else { carried }, stacks]
                    .concat()
            }
            Kind::AssociativeScan => {
                let mut totals: Option<Vec<Value>> = None;
                for_rows(list(0), |rows| {
                    let next = match &totals {
                        Some(totals) => run(0, &[totals, rows, list(1)])?,
                        None => rows.to_vec(),
                    };
                    Ok(totals.insert(next).clone())
                })?
            }
            Kind::Invoke => run(0, &[from(1)])?,
            Kind::GradMode if truth(arguments.first())? => {
                aten::enable_grad(|| run(0, &[from(1)]))?
            }
            Kind::GradMode => aten::no_grad(|| run(0, &[from(1)]))?,
            Kind::Autocast(None, _) => run(0, &[from(4)])?,
            Kind::Autocast(Some(options), dtypes) => {
                let mut results = aten::autocast(*options, || run(0, &[from(4)]))?;
                for (result, dtype) in results.iter_mut().zip(dtypes) {
                    if let (Value::Tensor(tensor), Some(dtype)) = (result, dtype) {
                        *tensor = tensor.to(*dtype)?;
                    }
                }
                results
            }
        }))
    }
}

fn truth(condition: Option<&Value>) -> Result<bool> {
    match condition {
        Some(Value::Tensor(tensor)) => tensor.to(ScalarType::Bool)?.item(),
        _ => argument::read(condition, "pred", None),
    }
}

fn count_rows(tensors: &[Value]) -> Result<i64> {
    let count = |value: Option<&Value>| argument::read::<&Tensor>(value, "xs", None)?.size(0);
    let first = count(tensors.first())?;
    for other in tensors {
        if count(Some(other))? != first {
            bail!(Shape, "its tensors have {first} and {} rows", count(Some(other))?);
        }
    }
    Ok(first)
}

/// Calls `body` with each row of the tensors in turn, and stacks each of its results.
fn for_rows(
    tensors: &[Value],
    mut body: impl FnMut(&[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let count = count_rows(tensors)?;
    let rows = |tensor: &Tensor| match count {
        // Only a row of zeros can tell the sizes of the results.
        0 => Ok(vec![aten::zeros(&tensor.sizes()[1..], tensor.options())?]),
        _ => tensor.unbind(0),
    };
    let rows = tensors.iter().filter_map(Value::as_tensor).map(rows).collect::<Result<Vec<_>>>()?;
    let mut columns = Vec::<Vec<Tensor>>::new();
    for at in 0..count.max(1) as usize {
        let results = body(&Vec::from_iter(rows.iter().map(|rows| Value::from(&rows[at]))))?;
        columns.resize_with(results.len(), Vec::new);
        for (column, result) in columns.iter_mut().zip(results) {
            column.extend(result.as_tensor().cloned());
        }
    }
    let stack = |column: &Vec<Tensor>| match count {
        _ if column.is_empty() => Ok(Value::None),
        0 => aten::stack(column, 0)?.narrow(0, 0, 0).map(Value::from),
        _ => aten::stack(column, 0).map(Value::from),
    };
    columns.iter().map(stack).collect()
}
