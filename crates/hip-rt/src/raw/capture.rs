//! Stream capture: beginning, recording and ending.
//!
//! The driver never sees a capture. While a stream is a member of one, its work becomes nodes of
//! a graph here, so the rules are the same on every back end.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{
    Core, State,
    guard::{self, Guard},
    member::{Frontier, Member},
    per_thread,
    stream::Role,
};
use crate::{
    base::{CaptureMode, CaptureStatus, GraphHandle, Id, NodeHandle, StreamHandle, thread},
    error::{ErrorCode, Result, ensure, error},
    work::{GraphData, Work},
};

pub(crate) struct Capture {
    origin: Id,
    /// The origin, and the streams that it pulled in.
    members: BTreeSet<Id>,
    /// See Note [Captures and other threads].
    pub(super) guard: Option<Guard>,
    pub(super) mode: CaptureMode,
    pub(super) thread: Id,
    pub(super) valid: bool,
    pub(super) graph: Id,
    /// Whether the graph is the user's, and so outlives a failed capture.
    borrowed: bool,
    /// The nodes that must be joined by the end.
    pub(super) captured: Vec<Id>,
    /// Nodes that were taken out of a frontier by hand, and so need no join.
    excused: Vec<Id>,
}

/// Where a stream stands in a capture.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CaptureInfo {
    /// Whether the capture is active or invalidated.
    pub status: CaptureStatus,
    /// A number that no other capture in the process has.
    pub id: u64,
    /// The graph so far. It belongs to the capture.
    pub graph: GraphHandle,
    /// The nodes that the stream's next node will depend on.
    pub dependencies: Vec<NodeHandle>,
}

impl State {
    /// Checks that `stream` can take work, and gives the capture that the work would go to.
    #[inline]
    pub(crate) fn capture_of(&mut self, stream: Id) -> Result<Option<Id>> {
        if self.captures.is_empty() {
            return Ok(None);
        }
        self.refuse_implicit(stream)?;
        let Some(&Member { capture, .. }) = self.member(stream) else { return Ok(None) };
        ensure!(
            self.captures[&capture].valid,
            StreamCaptureInvalidated,
            "an earlier error invalidated the capture: end it"
        );
        Ok(Some(capture))
    }

    fn capture_mut(&mut self, stream: Id) -> &mut Capture {
        let capture = self.member_mut(stream).capture;
        self.captures.get_mut(&capture).expect("a member's capture is open")
    }

    /// Adds a node after a member's frontier, and makes it the frontier.
    pub(crate) fn capture_work(&mut self, stream: Id, work: Work) -> Result<()> {
        let id = self.member_mut(stream).capture;
        let Capture { graph, guard, .. } = self.capture_mut(stream);
        let graph = *graph;
        if let Some(Err(refusal)) = guard.as_mut().map(|guard| guard::admit(guard, id, &work)) {
            self.discard(work);
            return Err(refusal);
        }
        let after = std::mem::take(self.frontier(stream));
        let node = self.add_node(graph, work, &after);
        self.frontier(stream).push(node);
        self.capture_mut(stream).captured.push(node);
        Ok(())
    }

    /// Adds `nodes` to the frontier of `stream`, which becomes a member if it is idle.
    pub(super) fn join_capture(&mut self, stream: Id, capture: Id, nodes: &[Id]) -> Result<()> {
        match self.member(stream) {
            Some(&Member { capture: own, .. }) if own != capture => {
                self.invalidate(own);
                self.invalidate(capture);
                return Err(error!(
                    StreamCaptureMerge,
                    "a stream cannot wait for an event of another capture"
                ));
            }
            Some(_) => {}
            None => {
                let is_guarded = self.captures[&capture].guard.is_some();
                let own = self.stream_mut(stream);
                let thread = (is_guarded && own.is_shared).then(thread::id);
                own.members.push(Member { capture, thread, frontier: Frontier::new() });
                self.capture_mut(stream).members.insert(stream);
            }
        }
        self.member_mut(stream).frontier.extend_from_slice(nodes);
        Ok(())
    }

    /// Takes a stream that is being destroyed out of its capture, which ends with its origin.
    pub(super) fn leave_capture(&mut self, stream: Id) {
        while let Some(Member { capture: id, .. }) = self.stream_mut(stream).members.pop() {
            let capture = self.captures.get_mut(&id).expect("a member's capture is open");
            capture.members.remove(&stream);
            if capture.origin == stream {
                let capture = self.close_capture(id);
                self.abandon(&capture);
            }
        }
    }

    /// Gives up the user's claim to a graph. One that is being captured into passes to the capture.
    pub(crate) fn release_graph(&mut self, graph: Id) {
        match self.captures.values_mut().find(|capture| capture.graph == graph) {
            Some(capture) => capture.borrowed = false,
            None => self.remove_graph(graph),
        }
    }

    fn close_capture(&mut self, id: Id) -> Capture {
        let capture = self.captures.remove(&id).expect("a member's capture is open");
        for &member in &capture.members {
            self.stream_mut(member).members.retain(|member| member.capture != id);
        }
        capture
    }

    fn abandon(&mut self, capture: &Capture) {
        if !capture.borrowed {
            self.remove_graph(capture.graph);
        }
    }

    /// Whether every captured node leads to `frontier`, or was excused.
    fn is_joined(&self, capture: &Capture, frontier: &[Id]) -> bool {
        let graph = &self.graphs[&capture.graph];
        let joined: FxHashSet<_> =
            graph.ancestors(frontier.iter().chain(&capture.excused).copied());
        capture.captured.iter().all(|node| joined.contains(node) || !graph.nodes.contains_key(node))
    }
}

impl Core {
    /// Begins a capture. `mode` is a [`CaptureMode`]'s number.
    #[doc(alias = "hipStreamBeginCapture")]
    pub fn stream_begin_capture(&self, stream: StreamHandle, mode: i32) -> Result<()> {
        self.begin_capture(stream, mode, None, None).map(drop)
    }

    /// Begins a capture that adds to `graph`, after its nodes `after`.
    #[doc(alias = "hipStreamBeginCaptureToGraph")]
    pub fn stream_begin_capture_to_graph(
        &self,
        stream: StreamHandle,
        graph: GraphHandle,
        after: &[NodeHandle],
        mode: i32,
    ) -> Result<()> {
        self.begin_capture(stream, mode, Some((graph, after)), None).map(drop)
    }

    pub(super) fn begin_capture(
        &self,
        stream: StreamHandle,
        mode: i32,
        to: Option<(GraphHandle, &[NodeHandle])>,
        guard: Option<Guard>,
    ) -> Result<Id> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        state.refuse_implicit(id)?;
        ensure!(
            state.streams[&id].role != Role::Null,
            StreamCaptureUnsupported,
            "the null stream cannot capture"
        );
        let mode = CaptureMode::try_from(mode)?;
        ensure!(state.member(id).is_none(), IllegalState, "the stream is capturing already");
        let capture_id = Id::next();
        let (graph, frontier) = match to {
            Some((graph, after)) => {
                let after = state.nodes_of(graph, after)?;
                state.refuse_captured_graph(graph)?;
                (graph.0, after)
            }
            None => (
                state.add_graph(GraphData { capture: Some(capture_id), ..GraphData::default() }),
                Frontier::new(),
            ),
        };
        let capture = Capture {
            origin: id,
            members: BTreeSet::new(),
            guard,
            mode,
            thread: thread::id(),
            valid: true,
            graph,
            borrowed: to.is_some(),
            captured: Vec::new(),
            excused: Vec::new(),
        };
        state.captures.insert(capture_id, capture);
        state.join_capture(id, capture_id, &frontier).map(|()| capture_id)
    }

    /// Ends the capture that began on this stream, and gives its graph to the caller.
    ///
    /// After `StreamCaptureWrongThread` the capture is as it was, and after
    /// `StreamCaptureUnmatched` it is invalidated. After any other error no capture is open.
    #[doc(alias = "hipStreamEndCapture")]
    pub fn stream_end_capture(&self, stream: StreamHandle) -> Result<GraphHandle> {
        self.end_capture(stream, false)
    }

    /// Ends a capture. With `join`, the origin first waits for every other member.
    pub(crate) fn end_capture(&self, stream: StreamHandle, join: bool) -> Result<GraphHandle> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        state.refuse_implicit(id)?;
        let member = state.member(id);
        let member = member.ok_or_else(|| error!(IllegalState, "the stream is not capturing"))?;
        let (capture_id, frontier) = (member.capture, member.frontier.clone());
        let capture = state.capture_mut(id);
        if capture.origin != id {
            capture.valid = false;
            return Err(error!(
                StreamCaptureUnmatched,
                "a capture must end on the stream that began it"
            ));
        }
        ensure!(
            capture.mode == CaptureMode::Relaxed || capture.thread == thread::id(),
            StreamCaptureWrongThread,
            "a capture that is not relaxed must end on the thread that began it"
        );
        let capture = state.close_capture(capture_id);
        let failure = if !capture.valid {
            error!(StreamCaptureInvalidated, "an earlier error invalidated the capture")
        } else if !join && !state.is_joined(&capture, &frontier) {
            error!(
                StreamCaptureUnjoined,
                "a stream was forked from the capture and not joined back"
            )
        } else {
            return Ok(GraphHandle(capture.graph));
        };
        state.abandon(&capture);
        Err(failure)
    }

    /// Where the stream stands in its capture, if it is in one.
    #[doc(alias = "hipStreamIsCapturing", alias = "hipStreamGetCaptureInfo")]
    pub fn stream_capture_info(&self, stream: StreamHandle) -> Result<Option<CaptureInfo>> {
        self.read_capture(stream, |state, id, capture| {
            let Capture { valid, graph, .. } = state.captures[&capture];
            CaptureInfo {
                status: if valid { CaptureStatus::Active } else { CaptureStatus::Invalidated },
                id: capture.0,
                graph: GraphHandle(graph),
                dependencies: state.frontier(id).iter().copied().map(NodeHandle).collect(),
            }
        })
    }

    /// Calls `read` with the stream and its capture, if it is in one.
    pub(crate) fn read_capture<T>(
        &self,
        stream: StreamHandle,
        read: impl FnOnce(&mut State, Id, Id) -> T,
    ) -> Result<Option<T>> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        let clear = state.implicit_captures(id).is_empty();
        ensure!(
            clear,
            StreamCaptureImplicit,
            "the null stream has no status while a blocking stream captures"
        );
        let capture = state.member(id).map(|member| member.capture);
        Ok(capture.map(|capture| read(&mut state, id, capture)))
    }

    /// Adds `nodes` to what the stream's next node depends on (`flags` 0), or replaces that (1).
    #[doc(alias = "hipStreamUpdateCaptureDependencies")]
    pub fn stream_update_capture_dependencies(
        &self,
        stream: StreamHandle,
        nodes: &[NodeHandle],
        flags: u32,
    ) -> Result<()> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        let capture = state
            .capture_of(id)?
            .ok_or_else(|| error!(IllegalState, "the stream is not capturing"))?;
        ensure!(flags <= 1, InvalidValue, "{flags} is not a way to update dependencies");
        let nodes = state.nodes_of(GraphHandle(state.captures[&capture].graph), nodes)?;
        if flags == 1 {
            let dropped = std::mem::take(state.frontier(id));
            state
                .capture_mut(id)
                .excused
                .extend(dropped.into_iter().filter(|node| !nodes.contains(node)));
        }
        state.join_capture(id, capture, &nodes)
    }

    /// Sets the calling thread's [`CaptureMode`] by its number, and gives the one before.
    #[doc(alias = "hipThreadExchangeStreamCaptureMode")]
    pub fn thread_exchange_capture_mode(&self, mode: i32) -> Result<i32> {
        Ok(self.exchange_capture_mode(CaptureMode::try_from(mode)?) as i32)
    }

    pub(crate) fn exchange_capture_mode(&self, mode: CaptureMode) -> CaptureMode {
        per_thread::with(self, |thread| std::mem::replace(&mut thread.mode, mode))
    }
}
