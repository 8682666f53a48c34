//! Where a run is saved: one file for one process, and a file for each rank of a job.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use aten_nn::Checkpoint;
use aten_nn::c10d::ProcessGroup;

const FILE: &str = "checkpoint.pt";

/// Goes on from the last save in `folder`, if there is one, whatever the number of ranks that made it.
pub(crate) fn resume(run: &Checkpoint<'_>, folder: &Path, world: &ProcessGroup) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    let file = folder.join(FILE);
    if Checkpoint::is_saved_in(folder) {
        run.load_sharded(folder, world)?;
    } else if file.exists() && world.rank() == 0 {
        run.load(file)?;
    } else if file.exists() {
        // The file has the dropout of one rank, so the others keep their own.
        aten::fork_rng(|| run.load(file))??;
    }
    Ok(())
}

pub(crate) fn save(run: &Checkpoint<'_>, folder: &Path, world: &ProcessGroup) -> aten::Result<()> {
    match world.size() > 1 || Checkpoint::is_saved_in(folder) {
        true => run.save_sharded(folder, world),
        false => run.save(folder.join(FILE)),
    }
}
