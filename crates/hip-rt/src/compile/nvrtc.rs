//! Chooses the NVRTC for a target, and whether it makes machine code or PTX.
//!
//! No one release serves every GPU: 12.4 ends at sm_90, and 13.0 begins at sm_75.

use std::{
    ffi::c_int,
    path::{Path, PathBuf},
};

use super::{
    Target,
    rtc::{Rtc, Setup, version},
};
use crate::{
    error::{Result, ensure, error},
    library::{
        Library, Origin,
        cuda::{self, Version},
    },
};

/// NVRTC would take a generic lambda for host code. Warning 69 is of a warp mask that is written
/// with 64 bits, as AMD needs it to be.
const FLAGS: &[&str] = &["--no-source-include", "-default-device", "--diag-suppress=69"];

pub(super) fn find(target: &Target) -> Result<Rtc> {
    let driver = cuda::driver().ok().map(|&(_, version)| version);
    let plan = |library: &Library| Plan::new(library, target, driver);
    let names = ["libnvrtc.so.13", "libnvrtc.so.12"];
    let library = Library::choose(Origin::Cuda, "NVRTC", &names, |nvrtc| Ok(plan(nvrtc)?.cost()))?;
    let Plan { file, builtins, version, product } = plan(&library)?;
    // NVRTC loads this by its bare name, which finds it beside NVRTC only if it is loaded already.
    Library::open(&builtins)?;
    let (architecture, code, remark) = match product {
        Product::Cubin => (target.to_string(), "CUBIN", String::new()),
        Product::Ptx { architecture, .. } => (
            format!("compute_{architecture}"),
            "PTX",
            format!(", as PTX for compute_{architecture}"),
        ),
        Product::CubinForNewerDriver => (
            target.to_string(),
            "CUBIN",
            ", whose code is too new for this machine's driver".into(),
        ),
    };
    let setup = Setup {
        description: format!("nvrtc {version} ({}){remark}", file.display()),
        files: vec![file, builtins],
        architecture: format!("--gpu-architecture={architecture}"),
        flags: FLAGS,
    };
    Rtc::bind(&library, "nvrtc", code, setup)
}

/// What one NVRTC would do for a target.
struct Plan {
    file: PathBuf,
    builtins: PathBuf,
    version: Version,
    product: Product,
}

enum Product {
    Cubin,
    /// For an architecture that is `behind` the target's number. The driver compiles it further.
    Ptx {
        architecture: c_int,
        behind: u32,
    },
    /// Still of use in a folder that is shipped to another machine.
    CubinForNewerDriver,
}

impl Plan {
    fn new(nvrtc: &Library, target: &Target, driver: Option<Version>) -> Result<Self> {
        let (file, (major, minor)) = (nvrtc.file_of("nvrtcVersion")?, version(nvrtc, "nvrtc")?);
        let (version, known) = (Version(major, minor), architectures(nvrtc)?);
        let this = format!("{} is NVRTC {version}", file.display());
        let builtins = builtins(&file, version).ok_or_else(|| {
            error!(SharedObjectInitFailed, "{this}, and lacks libnvrtc-builtins.so.{version}")
        })?;
        // A name such as `sm_90a` asks for features that no other architecture has.
        let name = target.to_string();
        let digits = name["sm_".len()..].trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let (number, is_plain) = (digits.parse().unwrap_or(0), name.ends_with(digits));
        let product = match known.iter().copied().filter(|&known| known <= number).max() {
            Some(nearest) if nearest == number => match driver {
                Some(driver) if driver.0 < major => Product::CubinForNewerDriver,
                _ => Product::Cubin,
            },
            Some(architecture) if is_plain => {
                ensure!(
                    driver.is_none_or(|driver| driver >= version),
                    NotSupported,
                    "{this}, which does not know {target}, and whose PTX is too new for the driver"
                );
                Product::Ptx { architecture, behind: number.abs_diff(architecture) }
            }
            _ => {
                return Err(error!(NotSupported, "{this}, which knows {known:?} but not {target}"));
            }
        };
        Ok(Self { file, builtins, version, product })
    }

    fn cost(&self) -> u32 {
        match self.product {
            Product::Cubin => 0,
            Product::Ptx { behind, .. } => behind,
            Product::CubinForNewerDriver => u32::MAX,
        }
    }
}

/// NVRTC's other half, which is beside it or beside the file that it is a link to.
fn builtins(nvrtc: &Path, version: Version) -> Option<PathBuf> {
    let name = format!("libnvrtc-builtins.so.{version}");
    let places = [nvrtc.into(), nvrtc.canonicalize().ok()?];
    places.into_iter().map(|nvrtc| nvrtc.with_file_name(&name)).find(|file| file.exists())
}

/// The numbers of the architectures that it compiles for, such as 90.
fn architectures(nvrtc: &Library) -> Result<Vec<c_int>> {
    type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
    let mut count = 0;
    // SAFETY: the types are those in nvrtc.h, and the list is as long as the library says.
    unsafe {
        nvrtc.function::<Query>("nvrtcGetNumSupportedArchs")?(&raw mut count);
        let mut known = vec![0; count.try_into().unwrap_or(0)];
        nvrtc.function::<Query>("nvrtcGetSupportedArchs")?(known.as_mut_ptr());
        Ok(known)
    }
}
