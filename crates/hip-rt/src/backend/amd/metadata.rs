//! Reads a kernel's parameters from its code object, since ROCm has no call that tells them.

use elf::{ElfBytes, endian::LittleEndian, note::Note};
use rmpv::Value;

/// The note that holds a MessagePack description of every kernel.
const NT_AMDGPU_METADATA: u64 = 32;

/// The offsets and the sizes of a kernel's parameters, if `image` is a plain code object.
pub(super) fn parameters(image: &[u8], kernel: &str) -> Option<(Vec<usize>, Vec<usize>)> {
    let metadata = metadata(image)?;
    let mut kernels = metadata["amdhsa.kernels"].as_array()?.iter();
    let kernel = kernels.find(|found| found[".name"].as_str() == Some(kernel))?;
    let number = |value: &Value| usize::try_from(value.as_u64()?).ok();
    // The runtime passes the hidden ones itself.
    let hidden = |kind: &str| kind.starts_with("hidden_");
    (kernel[".args"].as_array().into_iter().flatten())
        .filter(|parameter| !parameter[".value_kind"].as_str().is_some_and(hidden))
        .map(|parameter| number(&parameter[".offset"]).zip(number(&parameter[".size"])))
        .collect()
}

fn metadata(image: &[u8]) -> Option<Value> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(image).ok()?;
    let segments = file.segments()?.iter();
    let mut notes =
        segments.filter_map(|segment| file.segment_data_as_notes(&segment).ok()).flatten();
    notes.find_map(|note| match note {
        Note::Unknown(mut note) if note.n_type == NT_AMDGPU_METADATA => {
            rmpv::decode::read_value(&mut note.desc).ok()
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::Source;

    #[test]
    fn other_images_have_no_parameters() {
        let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        for image in [&[][..], b"\x7fELF", b"__CLANG_OFFLOAD_BUNDLE__", &program] {
            assert_eq!(parameters(image, "main"), None);
        }
    }

    #[test]
    #[ignore = "needs hiprtc"]
    fn rocm_hiprtc_describes_each_parameter() -> crate::error::Result<()> {
        let text = r#"
            struct Triple { short values[3]; };
            extern "C" __global__ void none() {}
            extern "C" __global__ void some(bool a, double b, Triple c, char d, double* out) {
                out[blockDim.x] = a + b + c.values[2] + d;
            }
        "#;
        let object = Source::new("parameters.hip", text).compile(&"gfx90a".parse()?)?;
        let expected = (vec![0, 8, 16, 22, 24], vec![1, 8, 6, 1, 8]);
        assert_eq!(parameters(object.bytes(), "some"), Some(expected));
        assert_eq!(parameters(object.bytes(), "none"), Some(Default::default()));
        assert_eq!(parameters(object.bytes(), "absent"), None);
        Ok(())
    }
}
