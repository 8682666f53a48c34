//! The maths libraries, and the setting that turns them off.

use std::{fmt, str::FromStr};

use super::setting;
use crate::error::{Error, Result, error};

/// A library for which aten always has another way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MathLibrary {
    Dnn,
    Fft,
    Solver,
}

impl MathLibrary {
    pub(crate) const ALL: [Self; 3] = [Self::Dnn, Self::Fft, Self::Solver];
}

impl fmt::Display for MathLibrary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["cuDNN", "cuFFT", "cuSOLVER"][*self as usize])
    }
}

/// The libraries that `HIP_RT_WITHOUT` names.
#[derive(Default)]
pub(crate) struct Without(Vec<MathLibrary>);

impl Without {
    pub(crate) fn from_env() -> Result<Self> {
        setting("HIP_RT_WITHOUT").map(Option::unwrap_or_default)
    }

    pub(crate) fn has(&self, library: MathLibrary) -> bool {
        self.0.contains(&library)
    }
}

impl FromStr for Without {
    type Err = Error;

    fn from_str(names: &str) -> Result<Self> {
        let find = |name: &str| {
            let mut all = MathLibrary::ALL.into_iter();
            all.find(|library| library.to_string().eq_ignore_ascii_case(name.trim()))
        };
        let libraries = names.split(',').map(find).collect::<Option<_>>();
        libraries.map(Self).ok_or_else(|| {
            error!(InvalidValue, "expected some of cudnn, cufft and cusolver, with commas between")
        })
    }
}
