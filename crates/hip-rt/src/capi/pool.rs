//! Memory pools.
//!
//! A pool counts what is allocated from it. What is freed in a stream's order stays with it until the
//! stream gets there, and for longer up to the release threshold, and serves requests of that size.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    Address, Status, call, device,
    fill::FillParams,
    location::{Access, Location, NO_ACCESS, Properties, READ_AND_WRITE, invalid},
    memory::allocate,
    pointer::{In, Out},
};
use crate::{
    base::{BackendKind, Id, StreamHandle},
    error::{ErrorCode, Result, ensure, error},
    raw::{
        Core,
        allocation::spare::{Reuse, Spare},
    },
};

static POOLS: Mutex<Pools> =
    Mutex::new(Pools { live: BTreeMap::new(), default: BTreeMap::new(), current: BTreeMap::new() });

struct Pools {
    live: BTreeMap<Id, Arc<Pool>>,
    /// By device, made on first use.
    default: BTreeMap<usize, Id>,
    /// By device, where one has been set.
    current: BTreeMap<usize, Id>,
}

impl Pools {
    fn add(&mut self, device: usize, limit: usize) -> Id {
        let state = PoolState { reuse: [1; 3], ..PoolState::default() };
        let id = Id::next();
        self.live.insert(
            id,
            Arc::new(Pool { device, limit, state: Mutex::new(state), spares: Mutex::default() }),
        );
        id
    }

    fn default_of(&mut self, device: usize) -> Id {
        let id = self.default.get(&device).copied().unwrap_or_else(|| self.add(device, usize::MAX));
        *self.default.entry(device).or_insert(id)
    }

    fn current_of(&mut self, device: usize) -> Id {
        self.current.get(&device).copied().unwrap_or_else(|| self.default_of(device))
    }

    fn find(&self, id: Id) -> Result<Arc<Pool>> {
        self.live.get(&id).cloned().ok_or_else(|| error!(InvalidValue, "pool {id} is not live"))
    }
}

struct Pool {
    device: usize,
    limit: usize,
    /// Nothing else is locked inside this.
    state: Mutex<PoolState>,
    /// The oldest first. This is locked before the core and the state.
    spares: Mutex<Vec<Spare>>,
}

#[derive(Default)]
struct PoolState {
    /// The three attributes about reuse.
    reuse: [i32; 3],
    release_threshold: u64,
    used: usize,
    most_reserved: usize,
    most_used: usize,
    /// The devices that have been given access.
    peers: BTreeSet<usize>,
}

/// An allocation's bytes, which go back to the pool when it is freed. Its tag is an `Arc` of this.
struct Lease(Arc<Pool>, usize);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.state.lock().used -= self.1;
    }
}

impl Pool {
    /// The most spares, since a request looks through them all.
    const SPARES: usize = 64;

    fn allocate(self: Arc<Self>, hip: &Core, bytes: usize, on: StreamHandle) -> Result<Address> {
        // A graph's memory is its own.
        if hip.is_capturing(on)? {
            return hip.malloc_async_on(Some(self.device), bytes, on);
        }
        let mut state = self.state.lock();
        let room = self.limit - state.used;
        ensure!(bytes <= room, OutOfMemory, "cannot allocate {bytes} bytes: the pool has {room}");
        state.used += bytes;
        let rules = Reuse { after_events: state.reuse[0] != 0, once_finished: state.reuse[1] != 0 };
        drop(state);
        let lease = Lease(self.clone(), bytes);
        let fresh = || hip.malloc_async_on(Some(self.device), bytes, on);
        let address = match self.reuse(hip, bytes, on, rules)? {
            Some(address) => address,
            None => {
                // What the rules hold back must not come by way of the back end either.
                let held: Vec<_> = self
                    .spares
                    .lock()
                    .iter()
                    .filter(|_| !rules.once_finished)
                    .map(Spare::hold)
                    .collect();
                fresh().or_else(|_| {
                    drop(held);
                    self.trim(0);
                    fresh()
                })?
            }
        };
        let reserved = self.reserved();
        let mut state = self.state.lock();
        state.most_reserved = state.most_reserved.max(reserved);
        state.most_used = state.most_used.max(state.used);
        drop(state);
        hip.tag_allocation(address, Arc::new(lease)).map(|()| address)
    }

    fn reuse(
        &self,
        hip: &Core,
        bytes: usize,
        on: StreamHandle,
        rules: Reuse,
    ) -> Result<Option<Address>> {
        let mut spares = self.spares.lock();
        for at in (0..spares.len()).rev() {
            if spares[at].len == bytes
                && let Some(address) = hip.reuse(&spares[at], on, rules)?
            {
                spares.remove(at);
                if hip.kind == BackendKind::Emulated {
                    // Fresh memory is poisoned there.
                    hip.stream_submit(
                        on,
                        &FillParams::new(address, 0, 0xff_u8, bytes, 1).work(hip)?,
                    )?;
                }
                return Ok(Some(address));
            }
        }
        Ok(None)
    }

    fn keep(&self, spare: Spare) {
        let mut spares = self.spares.lock();
        if spares.len() == Self::SPARES {
            spares.remove(0);
        }
        spares.push(spare);
        drop(spares);
        let threshold = self.state.lock().release_threshold;
        self.trim(threshold as usize);
    }

    /// Lets go of the oldest spares, until those that are kept and what is in use fit `bytes`.
    fn trim(&self, bytes: usize) {
        self.trim_where(bytes, |_| true);
    }

    fn trim_where(&self, bytes: usize, may_go: impl Fn(&Spare) -> bool) {
        let mut spares = self.spares.lock();
        let mut held = self.state.lock().used;
        for spare in spares.iter_mut().rev().filter(|spare| spare.is_kept()) {
            held += spare.len;
            if held > bytes && may_go(spare) {
                spare.let_go();
            }
        }
        spares.retain(Spare::is_there);
    }

    fn reserved(&self) -> usize {
        let spares = self.spares.lock();
        let spare: usize =
            spares.iter().filter(|spare| spare.is_there()).map(|spare| spare.len).sum();
        spare + self.state.lock().used
    }
}

/// Gives back all that the pools of a device keep.
pub(super) fn trim_all(device: usize) {
    let pools: Vec<_> = POOLS.lock().live.values().cloned().collect();
    pools.iter().filter(|pool| pool.device == device).for_each(|pool| pool.trim(0));
}

/// The calls that allocate or free in a stream's order give this code for a stream that is not live.
fn in_order<T>(outcome: Result<T>) -> Result<T> {
    outcome.map_err(|why| match why.code() {
        ErrorCode::ContextIsDestroyed => error!(InvalidHandle, "{why}"),
        _ => why,
    })
}

fn find(pool: Id) -> Result<Arc<Pool>> {
    POOLS.lock().find(pool)
}

fn index(hip: &Core, device: i32) -> Result<usize> {
    device::find(hip, device).map(|_| device as usize)
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocAsync(pointer: Out<Address>, bytes: usize, stream: StreamHandle) -> Status {
    allocate(&pointer, |hip| {
        // A dead stream gets the code that allocating gives it.
        let device = hip.stream_device(stream).unwrap_or_default();
        let mut pools = POOLS.lock();
        let current = pools.current_of(device);
        let pool = pools.find(current)?;
        drop(pools);
        in_order(pool.allocate(hip, bytes, stream))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocFromPoolAsync(
    pointer: Out<Address>,
    bytes: usize,
    pool: Id,
    stream: StreamHandle,
) -> Status {
    allocate(&pointer, |hip| in_order(find(pool)?.allocate(hip, bytes, stream)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipFreeAsync(address: Address, stream: StreamHandle) -> Status {
    call(|hip| {
        let pool = hip.tagged::<Arc<Lease>>(address)?.map(|(_, lease)| lease.0.clone());
        // SAFETY: HIP has the caller order every use of the memory before this.
        let spare = in_order(unsafe { hip.free_to_spare(address, stream) })?;
        if let Some((pool, spare)) = pool.zip(spare) {
            pool.keep(spare);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetDefaultMemPool(pool: Out<Id>, device: i32) -> Status {
    call(|hip| pool.fill(|| index(hip, device).map(|device| POOLS.lock().default_of(device))))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetMemPool(pool: Out<Id>, device: i32) -> Status {
    call(|hip| pool.fill(|| invalid(index(hip, device)).map(|at| POOLS.lock().current_of(at))))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetMemPool(device: i32, pool: Id) -> Status {
    call(|hip| {
        let (device, mut pools) = (invalid(index(hip, device))?, POOLS.lock());
        let own = pools.find(pool)?.device;
        ensure!(own == device, InvalidDevice, "the pool is on device {own}, and not {device}");
        pools.current.insert(device, pool);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolCreate(pool: Out<Id>, properties: In<Properties>) -> Status {
    let make = |hip: &Core| {
        let properties = properties.read()?;
        let (device, max_size) = (properties.device(hip)?, properties.max_size);
        Ok(POOLS.lock().add(device, if max_size == 0 { usize::MAX } else { max_size }))
    };
    call(|hip| pool.fill(|| make(hip)))
}

/// What was allocated from the pool stays until it is freed.
#[unsafe(no_mangle)]
extern "C" fn hipMemPoolDestroy(pool: Id) -> Status {
    call(|_| {
        let mut pools = POOLS.lock();
        let device = pools.find(pool)?.device;
        let is_default = pools.default.get(&device) == Some(&pool);
        ensure!(!is_default, InvalidValue, "a device's default pool cannot be destroyed");
        pools.current.retain(|_, current| *current != pool);
        let removed = pools.live.remove(&pool);
        drop(pools);
        if let Some(removed) = removed {
            removed.state.lock().release_threshold = 0;
            removed.trim(0);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolTrimTo(pool: Id, bytes: usize) -> Status {
    call(|hip| find(pool).map(|pool| pool.trim_where(bytes, |spare| hip.has_seen_freed(spare))))
}

/// The first three attributes are an `int`, and the others a `uint64_t`.
#[unsafe(no_mangle)]
extern "C" fn hipMemPoolGetAttribute(pool: Id, id: i32, value: Out<u64>) -> Status {
    call(|_| {
        let pool = find(pool)?;
        let (reserved, state) = (pool.reserved(), pool.state.lock());
        let wide = match id {
            1..=3 => return value.cast().fill(|| Ok(state.reuse[id as usize - 1])),
            4 => state.release_threshold,
            5 => reserved as u64,
            6 => state.most_reserved as u64,
            7 => state.used as u64,
            8 => state.most_used as u64,
            _ => return Err(error!(InvalidValue, "pools have no attribute {id}")),
        };
        value.fill(|| Ok(wide))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolSetAttribute(pool: Id, id: i32, value: Out<u64>) -> Status {
    call(|_| {
        let pool = find(pool)?;
        let mut state = pool.state.lock();
        match id {
            1..=3 => state.reuse[id as usize - 1] = value.cast().input().read()?,
            4 => state.release_threshold = value.input().read()?,
            6 | 8 => {
                ensure!(value.input().read()? == 0, InvalidValue, "a peak can only be set to 0");
                *(if id == 6 { &mut state.most_reserved } else { &mut state.most_used }) = 0;
            }
            _ => return Err(error!(InvalidValue, "attribute {id} of a pool cannot be set")),
        }
        let threshold = state.release_threshold;
        drop(state);
        pool.trim(threshold as usize);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemPoolSetAccess(pool: Id, list: In<Access>, count: usize) -> Status {
    call(|hip| {
        let pool = find(pool)?;
        let devices = hip.device_count();
        ensure!(
            count <= devices,
            InvalidDevice,
            "{count} entries are too many for {devices} devices"
        );
        let mut peers = pool.state.lock().peers.clone();
        // SAFETY: `count` is the array's.
        for access in unsafe { list.read_all(count) }? {
            match access.check(hip, pool.device)? {
                (device, true) => peers.insert(device),
                (device, false) => peers.remove(&device),
            };
        }
        pool.state.lock().peers = peers;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolGetAccess(flags: Out<i32>, pool: Id, location: In<Location>) -> Status {
    let access = |hip: &Core| {
        let (pool, device) = (find(pool)?, invalid(location.read()?.device(hip))?);
        let has = device == pool.device || pool.state.lock().peers.contains(&device);
        Ok(if has { READ_AND_WRITE } else { NO_ACCESS })
    };
    call(|hip| flags.fill(|| access(hip)))
}
