//! Memory pools. A pool counts what is allocated from it and keeps nothing back, so what it has
//! reserved is what is in use, and there is never anything to trim.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    Address, Status, call, device,
    memory::allocate,
    pointer::{In, Out},
};
use crate::{
    base::{Id, StreamHandle},
    error::{Result, ensure, error},
    raw::Core,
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
        self.live.insert(id, Arc::new(Pool { device, limit, state: Mutex::new(state) }));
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
}

#[derive(Default)]
struct PoolState {
    /// The three attributes about reuse.
    reuse: [i32; 3],
    release_threshold: u64,
    used: usize,
    most_reserved: usize,
    most_used: usize,
    /// The other devices that have been given access.
    peers: BTreeSet<usize>,
}

/// The tag of an allocation, which gives its bytes back to the pool.
struct Lease(Arc<Pool>, usize);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.state.lock().used -= self.1;
    }
}

impl Pool {
    fn allocate(self: Arc<Self>, hip: &Core, bytes: usize, on: StreamHandle) -> Result<Address> {
        // A graph's memory is its own.
        if hip.is_capturing(on)? {
            return hip.malloc_async_on(Some(self.device), bytes, on);
        }
        let mut state = self.state.lock();
        let room = self.limit - state.used;
        ensure!(bytes <= room, OutOfMemory, "cannot allocate {bytes} bytes: the pool has {room}");
        state.used += bytes;
        drop(state);
        let lease = Lease(self.clone(), bytes);
        let address = hip.malloc_async_on(Some(self.device), bytes, on)?;
        let mut state = self.state.lock();
        state.most_reserved = state.most_reserved.max(state.used);
        state.most_used = state.most_used.max(state.used);
        drop(state);
        hip.tag_allocation(address, lease).map(|()| address)
    }
}

fn find(pool: Id) -> Result<Arc<Pool>> {
    POOLS.lock().find(pool)
}

/// `hipMemLocation`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Location {
    kind: i32,
    id: i32,
}

impl Location {
    fn device(self, hip: &Core) -> Result<usize> {
        ensure!(
            self.kind == 1,
            InvalidValue,
            "the location is of type {}, not a device",
            self.kind
        );
        device::find(hip, self.id).map(|_| self.id as usize)
    }
}

/// `hipMemPoolProps`, without the reserved bytes at its end.
#[derive(Clone, Copy)]
#[repr(C)]
struct Properties {
    kind: i32,
    handle_types: i32,
    location: Location,
    security: Address,
    max_size: usize,
}

/// `hipMemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Access {
    location: Location,
    flags: i32,
}

const NO_ACCESS: i32 = 0;
const READ_AND_WRITE: i32 = 3;

/// The pool functions give this code for a bad device.
fn invalid<T>(found: Result<T>) -> Result<T> {
    found.map_err(|why| error!(InvalidValue, "{why}"))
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
        pool.allocate(hip, bytes, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocFromPoolAsync(
    pointer: Out<Address>,
    bytes: usize,
    pool: Id,
    stream: StreamHandle,
) -> Status {
    allocate(&pointer, |hip| find(pool)?.allocate(hip, bytes, stream))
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
        let Properties { kind, handle_types, location, max_size, .. } = properties.read()?;
        ensure!(kind == 1, InvalidValue, "the type is {kind}, not hipMemAllocationTypePinned");
        let device = invalid(location.device(hip))?;
        ensure!(handle_types == 0, NotSupported, "a pool cannot be shared with another process");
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
        pools.live.remove(&pool);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolTrimTo(pool: Id, _keep: usize) -> Status {
    call(|_| find(pool).map(drop))
}

/// The first three attributes are an `int`, and the others a `uint64_t`.
#[unsafe(no_mangle)]
extern "C" fn hipMemPoolGetAttribute(pool: Id, id: i32, value: Out<u64>) -> Status {
    call(|_| {
        let pool = find(pool)?;
        let state = pool.state.lock();
        let wide = match id {
            1..=3 => return value.cast().fill(|| Ok(state.reuse[id as usize - 1])),
            4 => state.release_threshold,
            5 | 7 => state.used as u64,
            6 => state.most_reserved as u64,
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
        for Access { location, flags } in unsafe { list.read_all(count) }? {
            match (location.device(hip)?, flags) {
                (device, NO_ACCESS) => {
                    ensure!(device != pool.device, InvalidDevice, "the pool's device keeps access");
                    peers.remove(&device);
                }
                (device, READ_AND_WRITE) if device == pool.device => {}
                (device, READ_AND_WRITE) => {
                    device::only_emulated(hip, "peer access")?;
                    peers.insert(device);
                }
                _ => return Err(error!(InvalidValue, "access to a pool cannot be {flags}")),
            }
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
