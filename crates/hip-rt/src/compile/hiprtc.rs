//! Finds hiprtc, and the files that do its compiling.

use super::{
    Target,
    comgr::Comgr,
    rtc::{Rtc, Setup, version},
};
use crate::{
    error::Result,
    library::{Library, Origin},
};

const FLAGS: &[&str] = &["-DHIP_ENABLE_WARP_SYNC_BUILTINS", "-O3"];

pub(super) fn find(target: &Target) -> Result<Rtc> {
    let library = Library::find(Origin::Rocm, "hiprtc", &["libhiprtc.so.7", "libhiprtc.so.6"])?;
    let (file, (major, minor)) = (library.file_of("hiprtcVersion")?, version(&library, "hiprtc")?);
    let comgr = Comgr::load()?;
    comgr.check(target)?;
    let setup = Setup {
        description: format!("hiprtc {major}.{minor} ({})", file.display()),
        files: [file].into_iter().chain(comgr.files).collect(),
        architecture: format!("--offload-arch={target}"),
        flags: FLAGS,
    };
    Rtc::bind(&library, "hiprtc", "Code", setup)
}
