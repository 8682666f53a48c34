//! A timeline of each stream's work, in Chrome's trace format.

use std::{
    collections::{BTreeSet, VecDeque},
    path::Path,
    sync::{Arc, atomic::Ordering},
    time::Instant,
};

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{Core, State};
use crate::{
    backend::{Command, NativeEvent},
    base::{Id, Label},
    error::{Result, ensure, error},
};

type Stamp = Arc<dyn NativeEvent>;

pub(crate) struct Trace {
    began: Instant,
    /// For each device, an event and the host's time of it in microseconds.
    origins: FxHashMap<usize, (Stamp, f64)>,
    /// The streams that have been named in `records`.
    named: BTreeSet<Id>,
    pending: VecDeque<Slice>,
    records: Vec<Value>,
}

struct Slice {
    device: usize,
    stream: Id,
    label: Label,
    start: Stamp,
    end: Stamp,
}

impl Trace {
    fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64() * 1e6
    }

    /// Turns the oldest slices into records, as far as they have finished.
    fn settle(&mut self) -> Result<()> {
        while let Some(Slice { device, stream, label, start, end }) = self.pending.front() {
            let (origin, origin_time) = &self.origins[device];
            if !end.is_done()? || !origin.is_done()? {
                break;
            }
            let micros = |from: &Stamp, to: &Stamp| {
                to.millis_since(&**from).map(|millis| f64::from(millis) * 1e3)
            };
            self.records.push(json!({
                "ph": "X", "name": label.name(), "pid": device, "tid": track(*stream),
                "ts": origin_time + micros(origin, start)?, "dur": micros(start, end)?,
                "args": { "called at": label.location().to_string() },
            }));
            self.pending.pop_front();
        }
        Ok(())
    }
}

/// A stream's number, which viewers want in 32 bits.
fn track(stream: Id) -> u32 {
    stream.0 as u32
}

impl State {
    fn stamp(&self, stream: Id) -> Result<Stamp> {
        let stream = &self.streams[&stream];
        let event = self.backend.event(stream.device, true)?;
        // SAFETY: recording an event touches no memory.
        unsafe { stream.native().submit(&Command::Record(event.clone()))? };
        Ok(event)
    }

    /// Begins a slice, if a timeline is being recorded.
    #[inline]
    pub(crate) fn trace_start(&mut self, stream: Id) -> Option<Stamp> {
        self.trace.as_ref()?;
        let stamp = self.introduce(stream).and_then(|()| self.stamp(stream));
        self.remember(stamp)
    }

    #[inline]
    pub(crate) fn trace_end(&mut self, stream: Id, start: Option<Stamp>, label: Label) {
        let Some(start) = start else { return };
        let device = self.streams[&stream].device;
        let settled = self.stamp(stream).and_then(|end| match &mut self.trace {
            Some(trace) if trace.named.contains(&stream) => {
                trace.pending.push_back(Slice { device, stream, label, start, end });
                if trace.pending.len().is_multiple_of(1024) { trace.settle() } else { Ok(()) }
            }
            _ => Ok(()),
        });
        self.remember(settled);
    }

    /// Names a stream's track, and ties its device's clock to the host's, the first time.
    fn introduce(&mut self, stream: Id) -> Result<()> {
        let (device, name) = (self.streams[&stream].device, self.stream_name(stream));
        let Some(trace) = &mut self.trace else { return Ok(()) };
        if !trace.origins.contains_key(&device) {
            let (idle, origin) =
                (self.backend.stream(device, 0)?, self.backend.event(device, true)?);
            // SAFETY: recording an event touches no memory.
            unsafe { idle.submit(&Command::Record(origin.clone()))? };
            trace.origins.insert(device, (origin, trace.now()));
            let name = format!("device {device}: {}", self.backend.devices()[device].name());
            trace.records.push(json!({ "ph": "M", "name": "process_name", "pid": device, "args": { "name": name } }));
        }
        if trace.named.insert(stream) {
            trace.records.push(json!({ "ph": "M", "name": "thread_name", "pid": device, "tid": track(stream), "args": { "name": name } }));
        }
        Ok(())
    }
}

impl Core {
    pub(crate) fn start_trace(&self) -> Result<()> {
        let mut state = self.lock()?;
        ensure!(state.trace.is_none(), IllegalState, "a timeline is being recorded already");
        state.trace = Some(Trace {
            began: Instant::now(),
            origins: FxHashMap::default(),
            named: BTreeSet::new(),
            pending: VecDeque::new(),
            records: Vec::new(),
        });
        self.tracing.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn trace_counter(&self, device: usize, name: &'static str, value: u64) {
        self.release(move |state| {
            if let Some(trace) = &mut state.trace {
                trace.records.push(json!({ "ph": "C", "name": name, "pid": device, "ts": trace.now(), "args": { "bytes": value } }));
            }
        });
    }

    pub(crate) fn finish_trace(&self, path: &Path) -> Result<()> {
        let trace = self.lock()?.trace.take();
        let mut trace =
            trace.ok_or_else(|| error!(IllegalState, "no timeline is being recorded"))?;
        let mut write = || {
            let origins = trace.origins.values().map(|(origin, _)| origin);
            origins
                .chain(trace.pending.iter().map(|slice| &slice.end))
                .try_for_each(|stamp| stamp.wait())?;
            trace.settle()?;
            let text = json!({ "traceEvents": trace.records }).to_string();
            std::fs::write(path, text)
                .map_err(|why| error!(OperatingSystem, "cannot write {}: {why}", path.display()))
        };
        let written = write();
        match written {
            Ok(()) => self.tracing.store(false, Ordering::Relaxed),
            Err(_) => self.lock()?.trace = Some(trace),
        }
        written
    }
}
