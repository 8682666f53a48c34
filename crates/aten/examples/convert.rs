//! Prints the tensors of a file, or writes them to a file of another format.
//!
//! ```sh
//! cargo run --example convert pytorch_model.bin
//! cargo run --example convert pytorch_model.bin model.safetensors
//! ```

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use aten::{Device, npy, pt, safetensors};

enum Format {
    Npy,
    Npz,
    Pt,
    Safetensors,
}

/// The format that a path's name suggests. An index is of the format of its shards.
fn format(path: &str) -> Format {
    let has = |name| Path::new(path).join(name).is_file();
    match path.trim_end_matches(".index.json").rsplit('.').next() {
        _ if has("model.safetensors") || has("model.safetensors.index.json") => Format::Safetensors,
        _ if has("pytorch_model.bin") || has("pytorch_model.bin.index.json") => Format::Pt,
        Some("npy") => Format::Npy,
        Some("npz") => Format::Npz,
        Some("pt" | "pth" | "bin" | "ckpt" | "tar") => Format::Pt,
        _ => Format::Safetensors,
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args().skip(1);
    let input = paths.next().ok_or("usage: convert INPUT [OUTPUT]")?;
    let tensors = match format(&input) {
        Format::Npy => BTreeMap::from([("array".into(), npy::load(&input, Device::CPU)?)]),
        Format::Npz => npy::load_npz(&input, Device::CPU)?,
        Format::Pt => pt::load(&input, Device::CPU)?,
        Format::Safetensors => safetensors::load(&input, Device::CPU)?,
    };
    let Some(output) = paths.next() else {
        tensors.iter().for_each(|(name, x)| println!("{name} {:?}\n{x}", x.sizes()));
        return Ok(());
    };
    match (format(&output), &Vec::from_iter(tensors.values())[..]) {
        (Format::Npy, [tensor]) => npy::save(output, tensor)?,
        (Format::Npy, all) => Err(format!("a .npy file holds one array, not {}", all.len()))?,
        (Format::Npz, _) => npy::save_npz(output, &tensors)?,
        (Format::Pt, _) => pt::save(output, &tensors)?,
        (Format::Safetensors, _) => safetensors::save(output, &tensors)?,
    }
    Ok(())
}
