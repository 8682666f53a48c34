//! What this machine offers, for a person to read.

use crate::{
    backend,
    base::{BackendKind, Config, MathLibrary},
    compile::{Cache, Target},
    error::Result,
    library::collectives::Collectives,
};

/// Describes the kernel cache and each back end: its devices, compiler and libraries, or why one is
/// missing and the fix.
///
/// This loads the libraries that it finds, but does not choose the process's runtime.
///
/// ```
/// assert!(hip_rt::diagnose().contains("Emulated GPU"));
/// ```
pub fn diagnose() -> String {
    let config = Config::from_env();
    let settings = config.clone().map(|config| match config.backend {
        Some(kind) => format!("HIP_RT_BACKEND picks {kind}"),
        None => "the first back end with a GPU is used".into(),
    });
    let (mut report, config) = (line("settings", settings), config.unwrap_or_default());
    report += &line("cache", Cache::describe_users());
    // With no device, a common target says which compiler to look for.
    for (kind, common) in [
        (BackendKind::Nvidia, "sm_90"),
        (BackendKind::Amd, "gfx942"),
        (BackendKind::Emulated, "emulated"),
    ] {
        report += &format!("\n{kind}\n");
        let backend = backend::open(kind, &config);
        let mut targets = Vec::new();
        match &backend {
            Ok(backend) => {
                for (index, device) in backend.devices().iter().enumerate() {
                    let (name, target) = (device.name(), device.target());
                    let gib = device.total_memory() as f64 / f64::from(1 << 30);
                    let text = format!("{name} ({target}, {gib:.1} GiB)");
                    report += &line(&format!("  device {index}"), Ok(text));
                    targets.extend((!targets.contains(target)).then(|| target.clone()));
                }
            }
            Err(why) => {
                report += &line("  devices", Err(why.clone()));
                targets.extend(common.parse::<Target>());
            }
        }
        for target in targets {
            report += &line("  compiler", target.compiler().map(|it| format!("{target}: {it}")));
        }
        if let (Ok(backend), true) = (backend, kind != BackendKind::Emulated) {
            report += &line("  BLAS", backend.blas().map(String::from));
            for library in MathLibrary::ALL.into_iter().filter(|_| kind == BackendKind::Nvidia) {
                let found = backend.math_library(library).map(String::from);
                report += &line(&format!("  {library}"), found);
            }
            report += &line("  NCCL", Collectives::of(kind).map(ToString::to_string));
        }
    }
    report
}

fn line(what: &str, found: Result<String>) -> String {
    format!("{what:<12}{}\n", found.unwrap_or_else(|why| format!("none: {why}")))
}
