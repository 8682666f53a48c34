//! User objects: a program's resources, which live as long as the graphs that use them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{Address, Status, call, pointer::Out, stream::HostFunction};
use crate::{
    base::{GraphHandle, thread},
    error::{Result, ensure, error},
    raw::Core,
    work::Kept,
};

/// Handles count from here, so that one that is dead can be told from one that is made up.
const FIRST: u64 = 1 << 50;

/// No object is dropped inside this.
static OBJECTS: Mutex<Objects> = Mutex::new(Objects { next: FIRST, live: BTreeMap::new() });

struct Objects {
    next: u64,
    live: BTreeMap<u64, Entry>,
}

struct Entry {
    object: Weak<Object>,
    /// The program's own references.
    own: Option<Kept>,
}

struct Object {
    handle: u64,
    destroy: HostFunction,
    data: Address,
}

impl Drop for Object {
    fn drop(&mut self) {
        OBJECTS.lock().live.remove(&self.handle);
        // SAFETY: the C caller gave this function with this data, for any thread to call.
        thread::as_host_function(|| unsafe { (self.destroy)(self.data) });
    }
}

fn check_count(count: u32) -> Result<u64> {
    ensure!(
        (1..=i32::MAX as u32).contains(&count),
        InvalidValue,
        "cannot count {count} references"
    );
    Ok(count.into())
}

/// The object, or `None` if it has been destroyed.
fn find(hip: &Core, handle: u64) -> Result<Option<Arc<Object>>> {
    // In a host function or a destructor this fails.
    drop(hip.lock()?);
    let objects = OBJECTS.lock();
    ensure!((FIRST..objects.next).contains(&handle), InvalidValue, "{handle:#x} is no user object");
    Ok(objects.live.get(&handle).and_then(|entry| entry.object.upgrade()))
}

fn live(hip: &Core, handle: u64) -> Result<Arc<Object>> {
    find(hip, handle)?.ok_or_else(|| error!(InvalidValue, "the user object has been destroyed"))
}

/// Changes the number of references in `kept`, and leaves it if `change` gives none. The caller's own
/// reference sees to it that the object is not dropped here.
fn recount(kept: &mut Option<Kept>, object: &Arc<Object>, change: impl FnOnce(u64) -> Option<u64>) {
    if let Some(count) = change(kept.as_ref().map_or(0, |kept| kept.count)) {
        *kept = (count > 0).then(|| Kept { count, _value: object.clone() });
    }
}

fn recount_own(object: &Arc<Object>, change: impl FnOnce(u64) -> Option<u64>) {
    if let Some(entry) = OBJECTS.lock().live.get_mut(&object.handle) {
        recount(&mut entry.own, object, change);
    }
}

fn recount_in(
    hip: &Core,
    graph: GraphHandle,
    object: &Arc<Object>,
    change: impl FnOnce(u64) -> Option<u64>,
) -> Result<()> {
    let mut state = hip.lock()?;
    let data = state.graphs.get_mut(&graph.0);
    let data = data.ok_or_else(|| error!(InvalidValue, "graph {} is not live", graph.0))?;
    let mut kept = data.kept.remove(&object.handle);
    recount(&mut kept, object, change);
    data.kept.extend(kept.map(|kept| (object.handle, kept)));
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hipUserObjectCreate(
    handle: Out<u64>,
    data: Address,
    destroy: Option<HostFunction>,
    count: u32,
    flags: u32,
) -> Status {
    let make = || {
        let destroy = destroy.ok_or_else(|| error!(InvalidValue, "the destructor is null"))?;
        ensure!(flags == 1, InvalidValue, "the flags must be hipUserObjectNoDestructorSync");
        let (count, mut objects) = (check_count(count)?, OBJECTS.lock());
        let handle = objects.next;
        objects.next += 1;
        let object = Arc::new(Object { handle, destroy, data });
        let (object, own) = (Arc::downgrade(&object), Some(Kept { count, _value: object }));
        objects.live.insert(handle, Entry { object, own });
        Ok(handle)
    };
    call(|_| handle.fill(make))
}

#[unsafe(no_mangle)]
extern "C" fn hipUserObjectRetain(handle: u64, count: u32) -> Status {
    call(|hip| {
        let count = check_count(count)?;
        recount_own(&live(hip, handle)?, |own| own.checked_add(count));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipUserObjectRelease(handle: u64, count: u32) -> Status {
    call(|hip| {
        let count = check_count(count)?;
        if let Some(object) = find(hip, handle)? {
            recount_own(&object, |own| own.checked_sub(count));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphRetainUserObject(
    graph: GraphHandle,
    handle: u64,
    count: u32,
    flags: u32,
) -> Status {
    const MOVE: u32 = 1;
    call(|hip| {
        ensure!(flags & !MOVE == 0, InvalidValue, "{flags:#x} are not flags for retaining");
        let (count, object) = (check_count(count)?, live(hip, handle)?);
        recount_in(hip, graph, &object, |held| held.checked_add(count))?;
        if flags == MOVE {
            recount_own(&object, |own| Some(own.saturating_sub(count)));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphReleaseUserObject(graph: GraphHandle, handle: u64, count: u32) -> Status {
    call(|hip| {
        let count = check_count(count)?;
        match find(hip, handle)? {
            Some(object) => recount_in(hip, graph, &object, |held| held.checked_sub(count)),
            None => hip.graph_root_nodes(graph).map(drop),
        }
    })
}
