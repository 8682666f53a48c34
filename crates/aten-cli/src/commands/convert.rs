//! `aten convert`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use aten::{ErrorKind, ScalarType, Tensor};

use crate::console::{self, some_of, warn};
use crate::files::{Choice, Contents, Destination, Format};
use crate::model::floating_dtype;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A .safetensors, .pt, .npy, .npz or .pt2 file, the index of some shards, or a model's folder
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A .safetensors, .pt, .npy or .npz file, or an index such as model.safetensors.index.json
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The format to write [default: the one that the name of OUT ends in]
    #[arg(long)]
    format: Option<Format>,
    /// Cast the floating-point tensors, as in bfloat16
    #[arg(long, value_parser = floating_dtype)]
    dtype: Option<ScalarType>,
    /// The most that one shard of a safetensors index holds, as in 500MB [default: 5GB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_shard_size: Option<u64>,
    /// Also write an exported model's constants, and the buffers that its state dict omits
    #[arg(long)]
    constants: bool,
    /// Go on without the tensors that aten cannot read, such as sparse or quantized ones
    #[arg(long)]
    skip_unreadable: bool,
    #[command(flatten)]
    choice: Choice,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let format = args.format.or_else(|| Format::from_name(&args.output)).with_context(|| {
        let output = args.output.display();
        format!(
            "{output}: name a file that ends in .safetensors, .pt, .npy or .npz, or give --format"
        )
    })?;
    let mut file = Destination::new(&args.output, format, &[&args.input])?;
    if let Some(bytes) = args.max_shard_size {
        file.set_shard_size(bytes)?;
    }
    let mut contents = Contents::open(&args.input, &args.choice)?;
    if !args.skip_unreadable {
        contents.check_readable(&args.input)?;
    }
    let (kept, constants): (Vec<_>, Vec<_>) =
        contents.entries.iter().partition(|entry| args.constants || entry.is_state());
    ensure!(
        !kept.is_empty() || contents.others.is_empty(),
        "{} has no tensor that can be read; `aten inspect` lists what it has",
        args.input.display()
    );

    // Each tensor is cast as it is read, so memory holds the whole file only once.
    let (mut tensors, mut overflowed) = (Vec::new(), Vec::new());
    let mut shared = HashMap::<&str, Tensor>::new();
    for entry in kept {
        let (tensor, first) = (contents.source.take(&entry.name)?, entry.tied_to.as_ref());
        let first = first.unwrap_or(&entry.name).as_str();
        if !shared.contains_key(first) {
            let dtype = args.dtype.filter(|_| entry.dtype.is_floating_point());
            if dtype.map_or(Ok(false), |dtype| overflows(&tensor, dtype))? {
                overflowed.push(&entry.name);
            }
            shared.insert(first, tensor.to(dtype.unwrap_or(entry.dtype))?);
        }
        tensors.push((entry.name.clone(), shared[first].clone()));
    }

    file.metadata = contents.metadata.clone();
    if matches!(contents.format, Format::Pt | Format::Program) {
        // Some versions of transformers refuse a file without this.
        file.metadata.insert("format".into(), "pt".into());
    }
    match &tensors[..] {
        [only] if contents.is_bare => file.write_bare(only),
        all => file.write(all),
    }
    .map_err(|error| match error.downcast_ref::<aten::Error>() {
        Some(cause) if cause.kind() == ErrorKind::Dtype => {
            anyhow!("{}\n{DTYPE_HINT}", console::cause(cause))
        }
        _ => error,
    })?;

    let constants = Vec::from_iter(constants.iter().map(|entry| &entry.name));
    let is_lost = |key: &&String| format != Format::Safetensors && *key != "format";
    for (what, names) in [
        (
            "left out, as they are not tensors that aten can read",
            Vec::from_iter(contents.others.keys()),
        ),
        (
            "left out, as only safetensors has metadata",
            contents.metadata.keys().filter(is_lost).collect(),
        ),
        ("left out of the state dict, which --constants would keep", constants),
        ("some elements are too large for the new dtype in", overflowed),
    ] {
        if !names.is_empty() {
            warn(format_args!("{what}: {}", some_of(&names)));
        }
    }
    Ok(())
}

const DTYPE_HINT: &str =
    "A .pt file holds every dtype, and --dtype float32 casts floating-point tensors.";

/// Whether a finite element is beyond the range of `dtype`.
fn overflows(tensor: &Tensor, dtype: ScalarType) -> aten::Result<bool> {
    let most = aten::finfo(dtype)?.max;
    if aten::finfo(tensor.dtype())?.max <= most {
        return Ok(false);
    }
    // In blocks, so that the temporaries are small.
    for block in tensor.reshape([tensor.numel()])?.split(1 << 20, 0)? {
        let magnitudes = block.to(block.dtype().op_math())?.abs()?;
        if magnitudes.gt(most)?.logical_and(&magnitudes.isfinite()?)?.any()?.item()? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Parses a count of bytes, with units as transformers writes them.
fn size(text: &str) -> Result<u64, &'static str> {
    const UNITS: [(&str, f64); 8] = [
        ("", 1.0),
        ("B", 1.0),
        ("KB", 1e3),
        ("MB", 1e6),
        ("GB", 1e9),
        ("KIB", 1024.0),
        ("MIB", 1_048_576.0),
        ("GIB", 1_073_741_824.0),
    ];
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
    let bytes = number.trim().parse().ok().zip(scale).map(|(n, (_, scale)): (f64, _)| n * scale);
    let bytes = bytes.filter(|&bytes| bytes >= 1.0);
    bytes.map(|bytes| bytes as u64).ok_or("expected a size such as 500MB, 2GB or 1GiB")
}
