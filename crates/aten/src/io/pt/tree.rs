//! A saved object as a [`Value`].

use super::Value;
use super::elements::Elements;
use super::form::{Array, Entries, Form, Forms, Key};
use super::pickle::{BYTES_PER_STEP, Id};
use super::value::MAX_DEPTH;
use crate::io::file::FileOp;
use crate::{Device, ErrorKind, Result, Tensor};

/// Builds values, each from one node. A node that is referred to twice is built twice.
pub(super) struct Builder<'a> {
    pub(super) job: FileOp<'a>,
    pub(super) forms: &'a Forms<'a>,
    pub(super) elements: Elements<'a>,
    pub(super) device: Device,
    /// The nodes that are being built, outermost first.
    pub(super) enclosing: Vec<Id>,
}

impl Builder<'_> {
    pub(super) fn value(&mut self, id: Id) -> Result<Value> {
        self.pay()?;
        if self.enclosing.contains(&id) {
            return Ok(Value::Opaque("a reference to an enclosing value".into()));
        }
        if self.enclosing.len() > MAX_DEPTH {
            let cause = format_args!("its values are nested more than {MAX_DEPTH} deep");
            return Err(self.job.error(ErrorKind::Unsupported, cause));
        }
        self.enclosing.push(id);
        let value = match self.forms.of(id).map_err(|error| self.job.io_error(error))? {
            Form::Plain(value) => value,
            Form::Tuple(items) => Value::Tuple(self.items(items)?),
            Form::List(items) => Value::List(self.items(items)?),
            Form::Set(items) => Value::Set(self.items(items)?),
            Form::Dict(entries) => Value::Dict(self.entries(entries)?),
            Form::Object(class, fields) => {
                Value::Object { class: class.into(), fields: self.entries(fields)? }
            }
            Form::Tensor(view, attributes) => {
                let tensor = Value::Tensor(self.elements.shared(&view)?);
                let mut fields = self.entries(attributes)?;
                if fields.is_empty() {
                    tensor
                } else {
                    fields.insert(0, ("data".into(), tensor));
                    Value::Object { class: "torch.Tensor".into(), fields }
                }
            }
            Form::Array(array) => Value::Array(self.array(array)?),
            Form::Unreadable(what) => Value::Opaque(what),
        };
        self.enclosing.pop();
        Ok(value)
    }

    /// Pays for the memory of one value. See Note [A pickle is a graph].
    fn pay(&self) -> Result<()> {
        let steps = size_of::<Value>().div_ceil(BYTES_PER_STEP);
        self.forms.graph.spend(steps).map_err(|error| self.job.io_error(error))
    }

    fn items(&mut self, items: Vec<Id>) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for item in items {
            values.push(self.value(item)?);
        }
        values.shrink_to_fit();
        Ok(values)
    }

    fn entries(&mut self, entries: Entries) -> Result<Vec<(Value, Value)>> {
        let mut values = Vec::new();
        for (key, value) in entries {
            let key = match key {
                Key::Node(id) => self.value(id)?,
                Key::Index(index) => self.pay().map(|()| Value::Int(index as i64))?,
                Key::Name(name) => self.pay().map(|()| name.into())?,
            };
            values.push((key, self.value(value)?));
        }
        values.shrink_to_fit();
        Ok(values)
    }

    fn array(&self, Array { dtype, sizes, is_fortran, bytes }: Array<'_>) -> Result<Tensor> {
        let sizes: Vec<usize> = sizes.iter().map(|&size| size as usize).collect();
        let mut sizes = self.job.sizes("an array", &sizes)?;
        if is_fortran {
            sizes.reverse();
        }
        let host = self.job.read_elements(&sizes, dtype, |out| {
            out.copy_from_slice(&bytes);
            Ok(())
        })?;
        let tensor = self.job.send(&host, self.device)?;
        if is_fortran {
            tensor.permute(Vec::from_iter((0..tensor.dim()).rev()))
        } else {
            Ok(tensor)
        }
    }
}
