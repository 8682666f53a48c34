//! A graph whose ops and arguments are resolved, and the loop that runs it.
//!
//! Note [Frames]
//! A frame is one vector with the arguments of every step in a row, as the table's functions take them.
//! Literals are written there once. A step's result goes straight to the places that use it, and a step
//! clears its places when it is done. So a call looks nothing up and allocates nothing for an argument,
//! and a value is dropped with its last use without any analysis of lifetimes. A finished frame is as
//! good as new, and waits for the next call. Each thread that is in a call has one of its own.

mod action;
mod clock;
mod compile;
mod control;
mod effects;
mod literal;
mod memo;
mod placement;
mod rewrite;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aten::{Error, Result, ScalarType};
use smallvec::SmallVec;

use self::action::Action;
pub(crate) use self::action::{UserOp, UserOps};
pub(crate) use self::clock::Clock;
pub use self::clock::Timing;
pub(crate) use self::compile::{compile, count_ops, unknown_ops};
use self::effects::Effects;
use self::memo::Role;
pub(crate) use self::memo::{Memo, Reuse};
pub(crate) use self::placement::Placement;
use crate::Value;
use crate::error::{damaged, printable};
use crate::file::Line;

/// The number of a value. A graph's inputs have the first ones.
type Id = usize;

#[derive(Debug, Default)]
pub(crate) struct Graph {
    inputs: usize,
    steps: Vec<Step>,
    /// The graph's results, as the arguments of one more step.
    results: Arguments,
    /// The places of each value.
    uses: Vec<Vec<Place>>,
    /// Whether a step may write to each value, or to a view of the same storage.
    written: Vec<bool>,
    blank_frame: Vec<Value>,
    spare_frames: Mutex<Vec<Vec<Value>>>,
}

#[derive(Debug)]
struct Step {
    action: Action,
    arguments: Arguments,
    /// The values that its result has once it is flattened.
    results: SmallVec<[Option<Id>; 1]>,
    effects: Effects,
    role: Role,
    /// Whether it writes to a copy of its first argument if that has history.
    spares_first: bool,
    name: Arc<str>,
    line: Line,
}

#[derive(Debug, Default)]
struct Arguments {
    slots: Range<usize>,
    /// Those that are not literals.
    operands: Vec<(Id, Place)>,
}

/// A slot of a frame, and the way to an item if the slot is a list.
#[derive(Clone, Debug)]
struct Place {
    slot: usize,
    path: SmallVec<[usize; 2]>,
}

/// What holds for a whole call, in the graphs of its branches and loops too.
pub(crate) struct Call<'a> {
    /// See Note [Casting a graph].
    pub(crate) narrow: Option<ScalarType>,
    pub(crate) clock: Option<&'a mut Clock>,
}

impl Graph {
    pub(crate) fn writes_input(&self, input: usize) -> bool {
        self.written[input]
    }

    pub(crate) fn run(
        &self,
        inputs: impl IntoIterator<Item = Value>,
        call: &mut Call<'_>,
        reuse: &mut Reuse<'_>,
    ) -> Result<Vec<Value>> {
        let spare = self.spare_frames().pop();
        let mut frame = spare.unwrap_or_else(|| self.blank_frame.clone());
        let mut given = 0;
        for value in inputs {
            if given < self.inputs {
                self.put(given, value, &mut frame);
            }
            given += 1;
        }
        if given != self.inputs {
            return Err(damaged(format_args!(
                "a graph of {} inputs is given {given}",
                self.inputs
            )));
        }

        for step in &self.steps {
            let arguments = &mut frame[step.arguments.slots.clone()];
            let result = reuse.result(step.role, || step.run(arguments, call));
            step.arguments.clear(&mut frame);
            let Some(result) = result.map_err(|cause| step.locate(cause))? else { continue };
            let mut results = step.results.iter();
            self.spread(result, &mut results, &mut frame);
            if results.flatten().any(|&id| !self.uses[id].is_empty()) {
                return Err(step.locate(damaged("the graph uses more results than the op has")));
            }
        }

        let results = frame[self.results.slots.clone()].to_vec();
        self.results.clear(&mut frame);
        self.spare_frames().push(frame);
        Ok(results)
    }

    fn spare_frames(&self) -> MutexGuard<'_, Vec<Vec<Value>>> {
        self.spare_frames.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spread(
        &self,
        result: Value,
        ids: &mut std::slice::Iter<'_, Option<Id>>,
        frame: &mut [Value],
    ) {
        if let Value::List(items) = result {
            items.into_iter().for_each(|item| self.spread(item, ids, frame));
        } else if let Some(&Some(id)) = ids.next() {
            self.put(id, result, frame);
        }
    }

    fn put(&self, id: Id, value: Value, frame: &mut [Value]) {
        if let Some((last, others)) = self.uses[id].split_last() {
            others.iter().for_each(|place| *place.of(frame) = value.clone());
            *last.of(frame) = value;
        }
    }
}

impl Step {
    fn run(&self, arguments: &mut [Value], call: &mut Call<'_>) -> Result<Value> {
        if let (Some(dtype), Action::Table(_)) = (call.narrow, &self.action) {
            placement::narrow_mixed(arguments, dtype, self.effects.writes_first())?;
        }
        if self.spares_first
            && let [Value::Tensor(first), ..] = arguments
            && first.requires_grad()
        {
            *first = first.deep_clone()?;
        }
        match (&self.action, &mut call.clock) {
            (Action::Control(control), _) => control.run(arguments, call),
            (action, Some(clock)) => clock.time(&self.name, &self.line, || action.run(arguments)),
            (action, None) => action.run(arguments),
        }
    }

    /// Adds the op's name and its line of Python, unless the error is from a graph inside it.
    #[cold]
    fn locate(&self, cause: Error) -> Error {
        if cause.downcast_ref::<Located>().is_some() {
            return cause;
        }
        let from = self.line.get().map(|line| format!("\n  from {line}")).unwrap_or_default();
        let message = printable(&format!("{}: {}{from}", self.name, cause.message()));
        Error::new(cause.kind(), Located(message))
    }
}

#[derive(Debug)]
struct Located(String);

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Located {}

impl Arguments {
    fn clear(&self, frame: &mut [Value]) {
        self.operands.iter().for_each(|(_, place)| *place.of(frame) = Value::None);
    }
}

impl Place {
    fn of<'a>(&self, frame: &'a mut [Value]) -> &'a mut Value {
        self.path.iter().fold(&mut frame[self.slot], |value, &at| match value {
            Value::List(items) => &mut items[at],
            _ => unreachable!("a path leads through the lists of the blank frame"),
        })
    }
}
