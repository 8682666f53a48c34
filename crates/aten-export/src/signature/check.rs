//! Matching the tensors of a call to the inputs.

use aten::{ErrorKind, Result, Tensor};
use smallvec::{SmallVec, smallvec};

use super::{Form, Signature, Spec};
use crate::error::{bail, error, listed};
use crate::symbolic::Expr;

/// The sizes of all the inputs of a call in a row, with the value of each one that is an integer.
pub(crate) type Extents = SmallVec<[i64; 16]>;

impl Signature {
    /// Puts named tensors in the order of the inputs.
    pub(crate) fn arrange(
        &self,
        named: &mut dyn Iterator<Item = (String, Tensor)>,
    ) -> Result<Vec<Tensor>> {
        let (specs, mut tensors) = (&self.inputs, vec![None; self.inputs.len()]);
        for (name, tensor) in named {
            let by_number = || name.parse().ok().filter(|&at| at < specs.len());
            let found = by_number()
                .or_else(|| specs.iter().position(|spec| spec.name == name))
                .or_else(|| specs.iter().position(|spec| spec.placeholder == name));
            let Some(at) = found else {
                bail!(
                    InvalidArgument,
                    "there is no input `{name}`; the inputs are {}",
                    self.names()
                );
            };
            if tensors[at].replace(tensor).is_some() {
                bail!(InvalidArgument, "input {at} (`{}`) is given twice", specs[at].name);
            }
        }
        let missing = specs.iter().zip(&tensors).enumerate().filter(|(_, (_, got))| got.is_none());
        let missing = Vec::from_iter(
            missing.map(|(at, (spec, _))| format!("input {at} (`{}`, {spec})", spec.name)),
        );
        match missing.len() {
            0 => Ok(tensors.into_iter().flatten().collect()),
            1 => bail!(InvalidArgument, "{} is missing", missing[0]),
            _ => bail!(InvalidArgument, "{} are missing", missing.join(" and ")),
        }
    }

    fn names(&self) -> String {
        listed(self.inputs.iter().map(Spec::name))
    }

    /// Checks the number, dtypes and sizes of the tensors of a call.
    pub(crate) fn check(&self, tensors: &[Tensor]) -> Result<Extents> {
        let (wanted, given) = (self.inputs.len(), tensors.len());
        if wanted != given {
            let noun = if wanted == 1 { "input" } else { "inputs" };
            bail!(InvalidArgument, "expected {wanted} {noun} ({}), got {given}", self.names());
        }
        let mut extents = Extents::new();
        for (at, (spec, tensor)) in self.inputs.iter().zip(tensors).enumerate() {
            let (dtype, rank) = (spec.dtype, spec.sizes.len());
            let refuse = |kind, cause: String| Err(self.refusal(kind, tensors, at, &cause));
            if tensor.dtype() != dtype {
                return refuse(ErrorKind::Dtype, format!("its dtype must be {dtype}"));
            } else if tensor.sizes().len() != rank {
                return refuse(ErrorKind::Shape, format!("its rank must be {rank}"));
            }
            match spec.form {
                Form::Integer { .. } => extents.push(tensor.item()?),
                _ => extents.extend_from_slice(tensor.sizes()),
            }
        }
        if let Err((extent, rule)) = self.check_sizes(&extents) {
            let (at, dim) = self.places().nth(extent).unwrap_or_default();
            let cause = match self.inputs[at].form {
                Form::Integer { .. } => {
                    format!("its value must be {rule}, not {}", extents[extent])
                }
                _ => format!("the size of dimension {dim} must be {rule}"),
            };
            return Err(self.refusal(ErrorKind::Shape, tensors, at, &cause));
        }
        let holds = |guard: &&Expr| guard.value(&|at| Some(extents[at])).is_some_and(|x| x.cast());
        if let Some(guard) = self.guards.iter().find(|guard| !holds(guard)) {
            let names = Vec::from_iter(self.places().map(|place| self.spell(place)));
            let values = guard.variables().into_iter().map(|at| (&names[at], extents[at]));
            let values = Vec::from_iter(values.map(|(name, value)| format!("{name} is {value}")));
            let (guard, values) = (guard.text(&names), values.join(" and "));
            bail!(Shape, "the program was exported for inputs with {guard}, and {values}");
        }
        Ok(extents)
    }

    /// On a misfit, returns the index of the extent and what it must be.
    fn check_sizes(&self, extents: &[i64]) -> Result<(), (usize, String)> {
        // Each symbol's value, and the extent that gave it.
        let mut bound: SmallVec<[Option<(i64, usize)>; 8]> = smallvec![None; self.symbols.len()];
        let sizes = || self.inputs.iter().flat_map(Spec::extents).zip(extents).enumerate();
        for (at, (size, &got)) in sizes() {
            let (least, most) = (*size.range.start(), *size.range.end());
            match size.formula {
                _ if got != least && least == most => return Err((at, least.to_string())),
                _ if got < least => return Err((at, format!("at least {least}"))),
                _ if got > most => return Err((at, format!("at most {most}"))),
                Some(Expr::Variable(symbol)) => _ = bound[symbol].get_or_insert((got, at)),
                _ => {}
            }
        }
        for (at, (size, &got)) in sizes() {
            let Some(formula) = &size.formula else { continue };
            let known = |symbol: usize| Some(bound[symbol]?.0);
            if let Some(wanted) = formula.integer(&known) {
                if wanted == got {
                    continue;
                }
                let sources = formula.variables().into_iter().filter_map(|symbol| bound[symbol]);
                let places = sources.filter_map(|(_, extent)| self.places().nth(extent));
                let others = Vec::from_iter(places.map(|place| self.spell(place))).join(" and ");
                return Err((at, format!("{wanted}, to agree with {others}")));
            }
            // A size such as `2 * s0 + 1` may be the first to tell of its symbol.
            let mut free = formula.variables();
            free.retain(|&symbol| bound[symbol].is_none());
            let with = |value| formula.integer(&|symbol| known(symbol).or(Some(value)));
            if let ([symbol], Some((factor, offset))) = (&free[..], linear(&with)) {
                let value = got.checked_sub(offset).and_then(|rest| rest.checked_div(factor));
                let Some(value) = value.filter(|&value| with(value) == Some(got)) else {
                    return Err((at, format!("of the form {size}")));
                };
                bound[*symbol] = Some((value, at));
            }
        }
        Ok(())
    }

    /// Where the extents of an input start.
    pub(crate) fn first_extent(&self, input: usize) -> usize {
        self.inputs[..input].iter().map(|spec| spec.extents().len()).sum()
    }

    /// The input and the dimension of each extent.
    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        let dims = |(at, spec): (usize, &Spec)| (0..spec.extents().len()).map(move |dim| (at, dim));
        self.inputs.iter().enumerate().flat_map(dims)
    }

    fn spell(&self, (at, dim): (usize, usize)) -> String {
        match &self.inputs[at] {
            Spec { form: Form::Integer { .. }, name, .. } => name.clone(),
            Spec { name, .. } => format!("{name}.size({dim})"),
        }
    }

    #[cold]
    fn refusal(&self, kind: ErrorKind, tensors: &[Tensor], at: usize, cause: &str) -> aten::Error {
        let (spec, dtype, sizes) = (&self.inputs[at], tensors[at].dtype(), tensors[at].sizes());
        let name = &spec.name;
        error(
            kind,
            format_args!("input {at} (`{name}`): expected {spec}, got {dtype} {sizes:?}: {cause}"),
        )
    }
}

/// The factor and the offset of a function that is linear and not constant, as far as a few values show.
pub(super) fn linear(function: &dyn Fn(i64) -> Option<i64>) -> Option<(i64, i64)> {
    let offset = function(0)?;
    let factor = function(1)?.checked_sub(offset)?;
    let fits = |at: i64| function(at) == factor.checked_mul(at).and_then(|x| x.checked_add(offset));
    (factor != 0 && [2, 3, 1009, 1 << 31].into_iter().all(fits)).then_some((factor, offset))
}
