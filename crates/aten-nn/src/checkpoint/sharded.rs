//! Checkpoints that the ranks of a job write together.
//!
//! Note [Committing a save]
//!
//! Each save goes to a new folder, which counts for nothing until the index names it. Rank 0 replaces the index in one
//! step, once every rank has finished and it has found every row in their files. Only then does it remove the other
//! folders. So whichever rank dies, and whenever, the index names a whole save.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

use aten::pt::{self, Value};
use aten::{Error, ErrorKind, Result, Tensor};
use c10d::ProcessGroup;

use super::pieces::{self, Pieces};
use super::{Checked, Checkpoint, Part, open, restore, tree};
use crate::base::{call, entry};
use crate::shard::{Shard, rows_of};

const FORMAT: &str = "aten-nn sharded checkpoint";
const VERSION: i64 = 1;
const INDEX: &str = "index.pt";
/// The index has a tuple of this and the whole sizes in the place of each tensor.
const STAND_IN: &str = "aten-nn tensor";
/// The ranks share out the writing of tensors that all hold, from this many elements.
const LARGE: i64 = 1 << 14;

impl Checkpoint<'_> {
    /// Whether `folder` has a finished save from [`save_sharded`](Self::save_sharded).
    pub fn is_saved_in(folder: impl AsRef<Path>) -> bool {
        folder.as_ref().join(INDEX).exists()
    }

    /// Saves the run of a whole job in a folder that all its ranks can reach. Every rank calls it, and writes its
    /// own [shards](crate::distributed::shard). The save replaces the one before only when all have finished, and an
    /// error on one rank is an error on all.
    ///
    /// A part must be the same on every rank but for its shards, unless it was added with [`with_own`](Self::with_own).
    #[track_caller]
    pub fn save_sharded(&self, folder: impl AsRef<Path>, group: &ProcessGroup) -> Result<()> {
        let (folder, leads) = (folder.as_ref(), group.rank() == 0);
        call("Checkpoint::save_sharded", || {
            let number = together(group, if leads { begin(folder) } else { Ok(0) })?;
            let number = group.broadcast(&Tensor::from_slice(&[number], [])?, 0)?.item()?;
            let parts = together(group, self.write_share(&save_in(folder, number), group))?;
            together(
                group,
                if leads { commit(folder, number, group.size(), parts) } else { Ok(()) },
            )
        })
    }

    /// Restores what [`save_sharded`](Self::save_sharded) saved, from any number of ranks and whether or not either run
    /// is sharded. Every rank calls it, and reads only its own rows. No rank changes anything unless all can.
    ///
    /// A rank gets the default generators and the [own parts](Self::with_own) of the saved rank with its number.
    /// If there was none, those stay as they are.
    #[track_caller]
    pub fn load_sharded(&self, folder: impl AsRef<Path>, group: &ProcessGroup) -> Result<()> {
        call("Checkpoint::load_sharded", || {
            restore(together(group, self.read_share(folder.as_ref(), group))?)
        })
    }

    fn own(&self) -> Self {
        Self { parts: self.parts.iter().filter(|part| part.is_own).cloned().collect() }
    }

    fn common(&self) -> impl Iterator<Item = &Part<'_>> {
        self.parts.iter().filter(|part| !part.is_own)
    }

    /// Writes this rank's files, and gives the parts as the index has them.
    fn write_share(&self, save: &Path, group: &ProcessGroup) -> Result<Value> {
        fs::metadata(save).map_err(|error| {
            io_error(
                save,
                format_args!(
                    "{error}; every rank must reach the folder, as on a shared file system"
                ),
            )
        })?;
        let mut written = Vec::new();
        let mut take = |name: &str, value: &Value| {
            let Some(tensor) = value.as_tensor() else { return Ok(None) };
            let shard = Shard::of(tensor);
            let spread =
                BuildHasherDefault::<DefaultHasher>::new().hash_one(name) as usize % group.size();
            let is_ours = match &shard {
                Some(shard) => !shard.rows.is_empty() || group.rank() == 0,
                None => group.rank() == if tensor.numel() < LARGE { 0 } else { spread },
            };
            let (first, sizes) =
                shard.as_ref().map_or((0, tensor.sizes()), |it| (it.rows.start, &it.sizes));
            written.extend(is_ours.then(|| (name.to_owned(), tensor.clone(), first)));
            Ok(Some(Value::Tuple(vec![STAND_IN.into(), Value::list(sizes.iter().copied())])))
        };
        let part = |Part { name, state, .. }: &Part<'_>| {
            Ok((name.into(), tree::map(&state.to_value()?, name, &mut take)?))
        };
        let parts = self.common().map(part).collect::<Result<_>>()?;
        pieces::write(save, group.rank(), written)?;
        self.own().save(own_file(save, group.rank())).and(Ok(Value::Dict(parts)))
    }

    fn read_share(&self, folder: &Path, group: &ProcessGroup) -> Result<Checked<'_>> {
        let path = folder.join(INDEX);
        let index = open(&path, FORMAT, VERSION)?;
        let save = save_in(folder, entry(&index, "save", Value::as_i64)?);
        let ranks = entry(&index, "ranks", Value::as_u64)? as usize;
        let (mut pieces, mut checked) = (Pieces::find(&save, ranks)?, Vec::new());
        for part in self.common() {
            let mut shards = HashMap::new();
            tree::map(&part.state.outline()?, &part.name, &mut |name, value| {
                shards.extend(
                    value.as_tensor().and_then(Shard::of).map(|shard| (name.to_owned(), shard)),
                );
                Ok(None)
            })?;
            let mut read = |name: &str, value: &Value| {
                let Some(sizes) = stand_in(value) else { return Ok(None) };
                // One of other sizes is read whole, so that the part's own error shows them.
                let tensor = match shards.get(name).filter(|shard| shard.sizes == sizes) {
                    Some(shard) => pieces.read(name, &sizes, shard.rows.clone())?,
                    None => pieces.read(name, &sizes, 0..rows_of(&sizes))?.view(&sizes)?,
                };
                Ok(Some(tensor.into()))
            };
            let saved = entry(&index, "parts", Some)?.get(&part.name);
            checked.push(part.check(
                saved.map(|saved| tree::map(saved, &part.name, &mut read)).transpose()?,
                &path,
            )?);
        }
        if group.rank() < ranks {
            checked.extend(self.own().read(&own_file(&save, group.rank()))?);
        }
        Ok(checked)
    }
}

/// The sizes of the tensor that `value` stands in for.
fn stand_in(value: &Value) -> Option<Vec<i64>> {
    let Value::Tuple(items) = value else { return None };
    let [mark, sizes] = &items[..] else { return None };
    sizes.items().filter(|_| mark.as_str() == Some(STAND_IN))?.iter().map(Value::as_i64).collect()
}

/// This rank's result, or an error if any rank has one.
fn together<T>(group: &ProcessGroup, result: Result<T>) -> Result<T> {
    let failed = group.all_gather(&Tensor::from_slice(&[result.is_err()], [1])?, 0);
    let (value, failed) = (result?, failed?.to_vec::<bool>()?);
    let other = |rank| {
        Error::new(ErrorKind::Distributed, format!("rank {rank} has failed, and has the cause"))
    };
    failed.iter().position(|&failed| failed).map_or(Ok(value), |rank| Err(other(rank)))
}

fn save_in(folder: &Path, number: i64) -> PathBuf {
    folder.join(format!("save-{number}"))
}

fn own_file(save: &Path, rank: usize) -> PathBuf {
    save.join(format!("rank-{rank:05}.pt"))
}

fn io_error(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("{}: {cause}", path.display()))
}

/// The numbers of the names in `folder` that are like a save's.
fn saves(folder: &Path) -> io::Result<Vec<i64>> {
    let names = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    let number =
        |name: &std::ffi::OsString| name.to_str()?.strip_prefix("save-")?.parse::<u32>().ok();
    Ok(names.iter().filter_map(number).map(i64::from).collect())
}

/// Makes the folder of a new save, and gives its number.
fn begin(folder: &Path) -> Result<i64> {
    let make = || {
        fs::create_dir_all(folder)?;
        let number = saves(folder)?.into_iter().max().unwrap_or(0) + 1;
        fs::create_dir(save_in(folder, number)).and(Ok(number))
    };
    make().map_err(|error| io_error(folder, error))
}

/// See Note [Committing a save].
fn commit(folder: &Path, number: i64, ranks: usize, parts: Value) -> Result<()> {
    let (save, sync) = (save_in(folder, number), |path: &Path| fs::File::open(path)?.sync_all());
    let pieces = Pieces::find(&save, ranks)?;
    for (name, part) in parts.entries().into_iter().flatten() {
        tree::map(part, name.as_str().unwrap_or_default(), &mut |name, value| {
            stand_in(value)
                .map(|sizes| pieces.locate(name, &sizes, 0..rows_of(&sizes)))
                .transpose()
                .and(Ok(None))
        })?;
    }
    // Some file systems cannot flush a folder.
    _ = sync(&save);
    let entries = [
        ("format", FORMAT.into()),
        ("version", VERSION.into()),
        ("save", number.into()),
        ("ranks", ranks.into()),
        ("parts", parts),
    ];
    pt::save_value(folder.join(INDEX), &Value::dict(entries))?;
    _ = sync(folder);
    // What cannot be removed now only takes room until the next save.
    for old in saves(folder).unwrap_or_default().into_iter().filter(|&old| old != number) {
        _ = remove(&save_in(folder, old));
    }
    Ok(())
}

/// Removes what a save writes, with any drafts that a killed rank has left, and nothing else.
fn remove(save: &Path) -> io::Result<()> {
    for entry in fs::read_dir(save)?.flatten() {
        if entry
            .file_name()
            .to_str()
            .is_some_and(|name| name.starts_with("rank-") || name.starts_with(".tmp"))
        {
            fs::remove_file(entry.path())?;
        }
    }
    fs::remove_dir(save)
}
