//! The names of a cache's entries.

use std::{env, sync::LazyLock};

use sha2::{Digest, Sha256};

use super::{Source, Target, host, prelude};

type Hash = [u8; 32];

/// What [`ours`] gave in each earlier release whose objects this one can still run.
const RELEASED: &[Hash] = &[[
    0x79, 0xc6, 0xbe, 0xcf, 0xa7, 0x96, 0x86, 0xe4, 0xa1, 0x22, 0xce, 0x9c, 0x9a, 0x0a, 0x0b, 0x8c,
    0xb6, 0x8e, 0x5e, 0x12, 0x4a, 0xf1, 0xcf, 0xd1, 0xd6, 0x93, 0x7d, 0x4d, 0xb8, 0x50, 0x31, 0x57,
]];

/// The hash of all that decides what a compiler gives.
pub(super) struct Key(Hash);

impl Key {
    /// Leaves out the compiler, which a machine that only reads a shipped folder does not have.
    pub(super) fn new(source: &Source, target: &Target) -> Self {
        let key = Self::of(ours(target), source, target);
        static SANITIZER: LazyLock<Hash> = LazyLock::new(|| {
            let headers = prelude::SANITIZER.iter().map(|&(_, text)| text);
            hash(headers.chain([include_str!("rewrite/sanitized.rs")]))
        });
        if source.is_sanitized() { Self(hash([key.0, *SANITIZER])) } else { key }
    }

    /// The keys of the objects that `target` can run, its own first.
    pub(super) fn current(source: &Source, target: &Target) -> impl Iterator<Item = Self> {
        target.compatible().into_iter().map(|target| Self::new(source, &target))
    }

    /// The keys that earlier releases gave to those objects.
    pub(super) fn released(source: &Source, target: &Target) -> impl Iterator<Item = Self> {
        RELEASED.iter().flat_map(move |ours| {
            target.compatible().into_iter().map(move |target| Self::of(ours, source, &target))
        })
    }

    /// Shipped folders depend on every step of this.
    fn of(ours: &Hash, source: &Source, target: &Target) -> Self {
        let mut machine = target.to_string();
        if *target == Target::EMULATED {
            let (processor, system) = (env::consts::ARCH, env::consts::OS);
            machine += &format!(" {processor} {system} {:?}", host::processor_flags());
        }
        let headers = hash(source.headers.iter().flat_map(|(path, text)| [&**path, &**text]));
        let flags = hash(source.flags.iter().map(|flag| &**flag));
        let instances = hash(source.instances.iter().map(|instance| &**instance));
        let main = source.main_file();
        Self(hash([&ours[..], machine.as_bytes(), main.as_bytes(), &headers, &flags, &instances]))
    }

    pub(super) fn with_compiler(self, identity: &Hash) -> Self {
        Self(hash([&self.0, identity]))
    }

    pub(super) fn file_name(&self) -> String {
        self.0[..20].iter().map(|byte| format!("{byte:02x}")).chain([".kernel".into()]).collect()
    }

    /// Ties an entry's contents to this key.
    pub(super) fn checksum(&self, contents: &[u8]) -> Hash {
        hash([&self.0, contents])
    }
}

/// Stands for what we add to a source: the prelude, our flags and our rewriting. The version covers
/// them, and between releases their text does.
fn ours(target: &Target) -> &'static Hash {
    fn with(code: &[&str]) -> Hash {
        let headers = prelude::HEADERS.iter().chain(prelude::EMULATED_ONLY).map(|(_, text)| text);
        hash(headers.chain(code).chain([&env!("CARGO_PKG_VERSION")]))
    }
    static EMULATED: LazyLock<Hash> =
        LazyLock::new(|| with(&[include_str!("host.rs"), include_str!("rewrite.rs")]));
    static GPU: LazyLock<Hash> = LazyLock::new(|| {
        with(&[include_str!("rtc.rs"), include_str!("nvrtc.rs"), include_str!("hiprtc.rs")])
    });
    if *target == Target::EMULATED { &EMULATED } else { &GPU }
}

fn hash(fields: impl IntoIterator<Item: AsRef<[u8]>>) -> Hash {
    let mut hasher = Sha256::new();
    for field in fields {
        hasher.update((field.as_ref().len() as u64).to_le_bytes());
        hasher.update(field);
    }
    hasher.finalize().into()
}
