//! What a program takes and returns, and the rules on the sizes of what it takes.

mod check;
mod spec;
mod tree;

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use aten::{MAX_RANK, Result, ScalarType};

pub(crate) use self::check::Extents;
pub(crate) use self::spec::Form;
pub use self::spec::{Size, Spec};
use self::tree::Leaf;
pub(crate) use self::tree::Turn;
use crate::error::{bail, damaged};
use crate::file::schema::{self, Argument, InputSpec, OutputSpec, Range, SymInt};
use crate::symbolic::{self, Expr, Name, Unread};

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub(crate) inputs: Vec<Spec>,
    pub(crate) outputs: Vec<Spec>,
    /// The names of the variables of the sizes' formulas.
    symbols: Vec<String>,
    /// Conditions whose variables are the inputs' [`Extents`].
    guards: Vec<Expr>,
}

impl Signature {
    pub(crate) fn new(program: &schema::Program) -> Result<Self> {
        let module = &program.graph_module;
        let (graph, roles) = (&module.graph, &module.signature);
        let [input_leaves, output_leaves] = tree::leaves(module)?;
        let ranges = &program.range_constraints;
        let mut reader = Reader { graph, ranges, symbols: Vec::new(), indices: HashMap::new() };

        let is_given = |at: &usize| {
            matches!(roles.input_specs[*at], InputSpec::UserInput {} | InputSpec::ConstantInput {})
        };
        let given = Vec::from_iter((0..graph.inputs.len()).filter(is_given));
        let is_returned = |at: &usize| {
            matches!(roles.output_specs[*at], OutputSpec::UserOutput {} | OutputSpec::LossOutput {})
        };
        let returned = Vec::from_iter((0..graph.outputs.len()).filter(is_returned));
        if (given.len(), returned.len()) != (input_leaves.len(), output_leaves.len()) {
            return Err(damaged("the nesting of its values does not fit its graph"));
        }

        let (mut inputs, mut outputs, mut starts) = (Vec::new(), Vec::new(), HashMap::new());
        let mut start = 0;
        for (number, (position, leaf)) in given.into_iter().zip(input_leaves).enumerate() {
            if let Some(spec) = reader.input(leaf, position)? {
                // A guard names an input by its path, or by its number after a strict export.
                for key in [spec.name.clone(), format!("flat_args.{number}")] {
                    starts.insert(key, (start, inputs.len()));
                }
                start += spec.extents().len();
                inputs.push(spec);
            }
        }
        for (position, leaf) in returned.into_iter().zip(output_leaves) {
            outputs.extend(reader.spec(leaf, position, &graph.outputs[position])?);
        }

        let mut extent = |name: Name<'_>| {
            let Name::Input(keys @ [first, rest @ ..], dim) = name else { return None };
            // The items of `*args` and of `**kwargs` are inputs in their own right.
            let rest = rest.join(".");
            let paths = [keys.join("."), format!("{first}_{rest}"), rest];
            let &(start, input) = paths.iter().find_map(|path| starts.get(path))?;
            match (&inputs[input].form, dim) {
                (Form::Integer { .. }, None) => Some(start),
                (_, dim) => {
                    dim.filter(|&dim| dim < inputs[input].sizes.len()).map(|dim| start + dim)
                }
            }
        };
        let mut guards = Vec::new();
        for code in &program.guards_code {
            match symbolic::parse(code, &mut extent) {
                Ok(guard) => guards.push(guard),
                Err(Unread::Unrelated) => {}
                Err(Unread::Unknown) => bail!(
                    Unsupported,
                    "its guard `{code:.200}` is not arithmetic on sizes that can be checked here; \
                     export the model with fewer dynamic sizes"
                ),
            }
        }
        Ok(Self { inputs, outputs, symbols: reader.symbols, guards })
    }
}

/// Makes the specs of one graph.
struct Reader<'a> {
    graph: &'a schema::Graph,
    ranges: &'a BTreeMap<String, Range>,
    symbols: Vec<String>,
    indices: HashMap<String, usize>,
}

impl Reader<'_> {
    /// The spec of an input, unless it is a constant.
    fn input(&mut self, leaf: Leaf, position: usize) -> Result<Option<Spec>> {
        let argument = &self.graph.inputs[position];
        let Some(placeholder) = argument.name() else { return Ok(None) };
        let Some(mut spec) = self.spec(leaf, position, argument)? else { return Ok(None) };
        if let Form::Number = spec.form {
            let Some(traced) = self.graph.sym_int_values.get(placeholder) else {
                bail!(Unsupported, "its input `{}` is neither a tensor nor an integer", spec.name);
            };
            let sample = match traced {
                SymInt::Int(value) => Some(*value),
                SymInt::Expr { hint, .. } => match hint.as_deref() {
                    Some(&Argument::Int(value)) => value.try_into().ok(),
                    _ => None,
                },
            };
            spec.form = Form::Integer { value: self.size(traced), sample };
        }
        Ok(Some(spec))
    }

    /// The spec of a tensor or a number.
    fn spec(&mut self, leaf: Leaf, position: usize, argument: &Argument) -> Result<Option<Spec>> {
        let Leaf { name, way } = leaf;
        let placeholder = argument.name().unwrap_or_default().to_owned();
        let number = |dtype| (dtype, Vec::new(), Form::Number);
        let (dtype, sizes, form) = match argument {
            Argument::Tensor(_) => {
                let Some(meta) = self.graph.tensor_values.get(&placeholder) else {
                    return Err(damaged(format_args!("it does not describe `{name}`")));
                };
                if meta.sizes.len() > MAX_RANK {
                    let rank = meta.sizes.len();
                    bail!(Unsupported, "`{name}` has rank {rank}, and the limit is {MAX_RANK}");
                }
                let sizes = meta.sizes.iter().map(|size| self.size(size)).collect();
                (meta.dtype.get()?, sizes, Form::Tensor { was_on_cpu: meta.device.is_cpu() })
            }
            Argument::Int(_) | Argument::Wrapped(_) => number(ScalarType::Long),
            Argument::Float(_) | Argument::SymFloat(_) => number(ScalarType::Double),
            Argument::Bool(_) | Argument::SymBool(_) => number(ScalarType::Bool),
            _ => return Ok(None),
        };
        Ok(Some(Spec { name, way, placeholder, sizes, dtype, position, form }))
    }

    fn size(&mut self, size: &SymInt) -> Size {
        let mut symbol = |name: Name<'_>| {
            let Name::Symbol(name) = name else { return None };
            let name = Some(name).filter(|name| name.len() <= 64)?;
            Some(*self.indices.entry(name.into()).or_insert_with(|| {
                self.symbols.push(name.into());
                self.symbols.len() - 1
            }))
        };
        let formula = match size {
            SymInt::Int(size) => Some(Expr::Number((*size).into())),
            SymInt::Expr { expr_str, .. } => symbolic::parse(expr_str, &mut symbol).ok(),
        };
        Size {
            text: formula.as_ref().map_or("?".into(), |formula| formula.text(&self.symbols)),
            range: formula.as_ref().and_then(|formula| self.range(formula)).unwrap_or(0..=i64::MAX),
            formula,
        }
    }

    /// The values that a number, or a linear formula of one symbol, can have.
    fn range(&self, formula: &Expr) -> Option<RangeInclusive<i64>> {
        let symbol = match formula.variables()[..] {
            [] => return formula.integer(&|_| None).map(|size| size..=size),
            [symbol] => symbol,
            _ => return None,
        };
        let (factor, offset) = check::linear(&|at| formula.integer(&|_| Some(at)))?;
        let range = self.ranges.get(&self.symbols[symbol])?;
        let at = |bound: i128| {
            let value = bound.saturating_mul(factor.into()).saturating_add(offset.into());
            value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
        };
        let ends = [range.min_val.unwrap_or(i128::MIN), range.max_val.unwrap_or(i128::MAX)].map(at);
        let (least, most) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
        // PyTorch traces as if no dynamic size were 0 or 1, and then lets a call have those too.
        Some(if least <= 2 { least.min(0) } else { least }..=most)
    }
}
