//! What a kernel is compiled for.

use std::{borrow::Cow, fmt, str::FromStr};

use super::compiler;
use crate::{
    base::BackendKind,
    error::{Error, Result, error},
};

/// An architecture: NVIDIA's `sm_90`, AMD's `gfx90a`, or `emulated`.
///
/// ```
/// use hip_rt::{BackendKind, compile::Target};
///
/// let target: Target = "sm_90".parse()?;
/// assert_eq!(target.backend(), BackendKind::Nvidia);
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Target {
    backend: BackendKind,
    name: Cow<'static, str>,
}

impl Target {
    /// The emulated device, on a processor like this machine's.
    pub const EMULATED: Self =
        Self { backend: BackendKind::Emulated, name: Cow::Borrowed("emulated") };

    /// The back end that runs this target's objects.
    pub fn backend(&self) -> BackendKind {
        self.backend
    }

    /// Names the compiler for this target, with its version. It compiles nothing, and each
    /// process looks only once.
    ///
    /// # Errors
    ///
    /// If there is none, the message says why, and how to get one.
    pub fn compiler(&self) -> Result<String> {
        compiler::find(self).map(|compiler| compiler.description().to_owned())
    }

    /// The targets whose code runs on this one, from the most specific to the least.
    ///
    /// In LLVM's target IDs, code that does not name a feature runs with it on or off, and the
    /// order of the features means nothing. There are two: `sramecc` and `xnack`.
    pub(super) fn compatible(&self) -> Vec<Self> {
        let others: &[&[&str]] = match self.name.split(':').collect::<Vec<_>>()[..] {
            [gpu, _] => &[&[gpu]],
            [gpu, a, b] => &[&[gpu, b, a], &[gpu, a], &[gpu, b], &[gpu]],
            _ => &[],
        };
        let others = others.iter().map(|parts| Self { name: parts.join(":").into(), ..*self });
        [self.clone()].into_iter().chain(others).collect()
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        // AMD's names may go on with features, as in `gfx90a:xnack-`.
        let plain = |c: char| c.is_ascii_alphanumeric() || ":+-".contains(c);
        let numbered = |prefix| {
            name.strip_prefix(prefix).is_some_and(|rest: &str| {
                rest.starts_with(|c: char| c.is_ascii_digit()) && rest.chars().all(plain)
            })
        };
        let backend = match name {
            "emulated" => BackendKind::Emulated,
            _ if numbered("sm_") => BackendKind::Nvidia,
            _ if numbered("gfx") => BackendKind::Amd,
            _ => {
                let forms = "expected a name like sm_90, gfx90a or emulated";
                return Err(error!(InvalidValue, "`{name}` is not a target: {forms}"));
            }
        };
        Ok(Self { backend, name: name.to_owned().into() })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
