//! Files of tensors, in every format alike.

mod format;
mod python;
mod read;
mod write;

pub(crate) use self::format::Format;
pub(crate) use self::read::{Choice, Contents, Entry, Source};
pub(crate) use self::write::{Destination, is_same_file};

/// The name of a file's only tensor, where the format gives it none. It is also a model's first input.
const BARE: &str = "0";

/// Something in a file that is not a tensor, such as a training checkpoint's step.
pub(crate) struct Other {
    /// The value as Python prints it, or what kind of thing it is.
    pub(crate) text: String,
    /// Whether the text is the whole value, so that two can be compared.
    pub(crate) is_whole: bool,
}
