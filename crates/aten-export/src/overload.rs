//! [`Overload`], an op under one of ATen's names.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aten::{Error, ErrorKind, Result, TensorOptions};

use crate::table::{Entry, entries};
use crate::{Value, argument};

/// An op with the name and the parameters that ATen's schema gives it.
#[derive(Clone, Copy, Debug)]
pub struct Overload {
    name: &'static str,
    entry: &'static Entry,
}

static OVERLOADS: LazyLock<BTreeMap<&str, &Entry>> = LazyLock::new(|| {
    let named = |entry: &'static Entry| entry.names.iter().map(move |name| (short(name), entry));
    entries().flat_map(named).collect()
});

/// A name without what may be left out of it.
pub(crate) fn short(name: &str) -> &str {
    let name = name.trim_start_matches("torch.ops.").trim_start_matches("aten.");
    name.trim_end_matches(".default")
}

impl Overload {
    /// The op of a name such as `torch.ops.aten.add.Tensor`. All before the op's own name may be left
    /// out, and so may `.default` after it.
    pub fn find(name: &str) -> Option<Self> {
        OVERLOADS.get_key_value(short(name)).map(|(name, entry)| Self { name, entry })
    }

    /// Every overload, in the order of their names.
    pub fn all() -> impl Iterator<Item = Self> {
        OVERLOADS.iter().map(|(name, entry)| Self { name, entry })
    }

    /// Its shortest name, such as `add.Tensor` or `relu`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Calls the op with arguments by position and by keyword. Those left out take their defaults.
    #[track_caller]
    pub fn call<'a>(
        self,
        positional: impl IntoIterator<Item = Value>,
        keywords: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<Value> {
        let mut values = Vec::from_iter(positional);
        let result = self.bind(&mut values, &mut keywords.into_iter());
        match result.and_then(|()| (self.entry.run)(&values)) {
            Ok(value) => Ok(value),
            Err(error) => Err(error.during(self.name)),
        }
    }

    /// Puts each keyword's value in its parameter's place.
    fn bind(
        self,
        values: &mut Vec<Value>,
        keywords: &mut dyn Iterator<Item = (&str, Value)>,
    ) -> Result<()> {
        let refuse = |message| Err(Error::new(ErrorKind::InvalidArgument, message));
        let (given, most) = (values.len(), self.entry.parameters.len());
        if given > most {
            return refuse(format!("expected at most {most} arguments, got {given}"));
        }
        values.resize(most, Value::None);
        for (keyword, value) in keywords {
            match (self.position(keyword), self.position("options")) {
                (Some(at), _) if at < given => {
                    return refuse(format!("`{keyword}` is given twice"));
                }
                (Some(at), _) => values[at] = value,
                (None, Some(at)) => {
                    let options = argument::read(values.get(at), "options", None)?;
                    values[at] = Value::Options(with_keyword(options, keyword, &value)?);
                }
                (None, None) => return refuse(format!("it has no parameter `{keyword}`")),
            }
        }
        Ok(())
    }

    pub(crate) fn entry(self) -> &'static Entry {
        self.entry
    }

    pub(crate) fn position(self, keyword: &str) -> Option<usize> {
        let spelt = |name: &'static str| match name.trim_start_matches("r#").trim_matches('_') {
            "this" => "self",
            name => name,
        };
        self.entry.parameters.iter().position(|name| spelt(name).eq_ignore_ascii_case(keyword))
    }
}

pub(crate) fn with_keyword(
    options: TensorOptions,
    keyword: &str,
    value: &Value,
) -> Result<TensorOptions> {
    Ok(match (keyword, value) {
        ("dtype" | "device" | "layout" | "memory_format" | "pin_memory", Value::None) => options,
        ("dtype", Value::Dtype(dtype)) => options.with_dtype(*dtype),
        ("device", Value::Device(device)) => options.with_device(*device),
        ("layout", Value::Layout(layout)) => options.with_layout(*layout),
        ("memory_format", Value::MemoryFormat(format)) => options.with_memory_format(*format),
        ("pin_memory", Value::Scalar(pinned)) => options.with_pinned_memory(pinned.cast()),
        _ => {
            let message = format!("it has no parameter `{keyword}` that takes {}", value.kind());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
    })
}

#[cfg(test)]
mod tests {
    use aten::{Device, ScalarType};

    use super::*;

    #[test]
    fn no_name_has_two_entries() {
        let mut names = Vec::from_iter(entries().flat_map(|entry| entry.names).map(|n| short(n)));
        names.sort_unstable();
        let repeated = Vec::from_iter(names.array_windows().filter(|[a, b]| a == b));
        assert!(repeated.is_empty(), "{repeated:?}");
    }

    #[test]
    fn keywords_reach_their_parameters_and_a_factorys_options() -> Result<()> {
        let full = Overload::find("torch.ops.aten.full.default").unwrap();
        let keywords = [("fill_value", 7.into()), ("dtype", ScalarType::Short.into())];
        let made = full.call([Value::from([2])], keywords)?;
        assert_eq!(made.as_tensor().unwrap().to_vec::<i16>()?, [7, 7]);
        Ok(())
    }

    #[test]
    fn arguments_that_do_not_fit_are_refused() -> Result<()> {
        let x = Value::from(aten::ones([2], Device::CPU)?);
        let add = Overload::find("add.Tensor").unwrap();
        for (count, keyword, message) in [
            (4, None, "expected at most 3 arguments, got 4"),
            (1, None, "`other` cannot be None"),
            (3, None, "`alpha` cannot be a tensor"),
            (2, Some("other"), "`other` is given twice"),
            (2, Some("beta"), "it has no parameter `beta`"),
        ] {
            let keywords = keyword.map(|name| (name, x.clone()));
            let error = add.call(vec![x.clone(); count], keywords).unwrap_err();
            assert!(error.to_string().starts_with(&format!("add.Tensor: {message}")), "{error}");
            assert_eq!(error.location().file(), file!());
        }
        assert!(Overload::find("add.Nothing").is_none());
        Ok(())
    }
}
