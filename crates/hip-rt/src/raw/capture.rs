//! Stream capture: beginning, recording and ending.
//!
//! The driver never sees a capture. While a stream is a member of one, its work becomes nodes of
//! a graph here, so the rules are the same on every back end.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Core, GraphHandle, Id, NodeHandle, State, StreamHandle, stream::Role, thread};
use crate::{
    CaptureMode, CaptureStatus, ErrorCode, Work,
    error::{Result, ensure, error},
    graph::GraphData,
};

/// The nodes that a member's next node will depend on.
pub(super) type Frontier = SmallVec<[Id; 2]>;

pub(crate) struct Capture {
    /// The origin, then the streams that it pulled in.
    members: Vec<Id>,
    pub(super) mode: CaptureMode,
    pub(super) thread: Id,
    pub(super) valid: bool,
    pub(super) graph: Id,
    /// Whether the graph is the user's, and so outlives a failed capture.
    borrowed: bool,
    /// The nodes that must be joined by the end.
    captured: Vec<Id>,
    /// Nodes that were taken out of a frontier by hand, and so need no join.
    excused: Vec<Id>,
}

pub(crate) struct Member {
    pub(super) capture: Id,
    frontier: Frontier,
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
        let Some(Member { capture, .. }) = self.streams[&stream].member else { return Ok(None) };
        ensure!(
            self.captures[&capture].valid,
            StreamCaptureInvalidated,
            "an earlier error invalidated the capture: end it"
        );
        Ok(Some(capture))
    }

    fn member_mut(&mut self, stream: Id) -> &mut Member {
        self.stream_mut(stream)
            .member
            .as_mut()
            .expect("the stream was found capturing under this lock")
    }

    pub(super) fn frontier_mut(&mut self, stream: Id) -> &mut Frontier {
        &mut self.member_mut(stream).frontier
    }

    fn capture_mut(&mut self, stream: Id) -> &mut Capture {
        let capture = self.member_mut(stream).capture;
        self.captures.get_mut(&capture).expect("a member's capture is open")
    }

    /// Adds a node after a member's frontier, and makes it the frontier.
    pub(crate) fn capture_work(&mut self, stream: Id, work: Work) -> Result<()> {
        let graph = self.capture_mut(stream).graph;
        let after = std::mem::take(self.frontier_mut(stream));
        let node = self.add_node(graph, work, &after);
        self.frontier_mut(stream).push(node);
        self.capture_mut(stream).captured.push(node);
        Ok(())
    }

    /// Adds `nodes` to the frontier of `stream`, which becomes a member if it is idle.
    pub(super) fn join_capture(&mut self, stream: Id, capture: Id, nodes: &[Id]) -> Result<()> {
        match self.streams[&stream].member {
            Some(Member { capture: own, .. }) if own != capture => {
                self.invalidate(own);
                self.invalidate(capture);
                return Err(error!(
                    StreamCaptureMerge,
                    "a stream cannot wait for an event of another capture"
                ));
            }
            Some(_) => {}
            None => {
                self.stream_mut(stream).member =
                    Some(Member { capture, frontier: Frontier::new() });
                self.capture_mut(stream).members.push(stream);
            }
        }
        let frontier = self.frontier_mut(stream);
        for node in nodes {
            if !frontier.contains(node) {
                frontier.push(*node);
            }
        }
        Ok(())
    }

    /// Takes a stream that is being destroyed out of its capture, which ends with its origin.
    pub(super) fn leave_capture(&mut self, stream: Id) {
        let Some(Member { capture, .. }) = self.streams[&stream].member else { return };
        let members = &mut self.capture_mut(stream).members;
        if members[0] == stream {
            let capture = self.close_capture(capture);
            self.abandon(&capture);
        } else {
            members.retain(|&member| member != stream);
            self.stream_mut(stream).member = None;
        }
    }

    /// Gives up the user's claim to a graph. One that is being captured into passes to the capture.
    pub(crate) fn release_graph(&mut self, graph: Id) {
        match self.captures.values_mut().find(|capture| capture.graph == graph) {
            Some(capture) => capture.borrowed = false,
            None => self.remove_graph(graph),
        }
    }

    fn close_capture(&mut self, capture: Id) -> Capture {
        let capture = self.captures.remove(&capture).expect("a member's capture is open");
        for &member in &capture.members {
            self.stream_mut(member).member = None;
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
        self.begin_capture(stream, mode, None)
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
        self.begin_capture(stream, mode, Some((graph, after)))
    }

    fn begin_capture(
        &self,
        stream: StreamHandle,
        mode: i32,
        to: Option<(GraphHandle, &[NodeHandle])>,
    ) -> Result<()> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        state.refuse_implicit(id)?;
        ensure!(
            state.streams[&id].role != Role::Null,
            StreamCaptureUnsupported,
            "the null stream cannot capture"
        );
        let mode = CaptureMode::try_from(mode)?;
        ensure!(
            state.streams[&id].member.is_none(),
            IllegalState,
            "the stream is capturing already"
        );
        let (graph, frontier) = match to {
            Some((graph, after)) => {
                let after = state.nodes_of(graph, after)?;
                state.refuse_captured_graph(graph)?;
                (graph.0, after)
            }
            None => (state.add_graph(GraphData::default()), Frontier::new()),
        };
        let capture = Capture {
            members: Vec::new(),
            mode,
            thread: thread::with(self, |thread| thread.id),
            valid: true,
            graph,
            borrowed: to.is_some(),
            captured: Vec::new(),
            excused: Vec::new(),
        };
        let capture_id = Id::next();
        state.captures.insert(capture_id, capture);
        state.join_capture(id, capture_id, &frontier)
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
        let member = state.streams[&id].member.as_ref();
        let member = member.ok_or_else(|| error!(IllegalState, "the stream is not capturing"))?;
        let (capture_id, frontier) = (member.capture, member.frontier.clone());
        let capture = state.capture_mut(id);
        if capture.members[0] != id {
            capture.valid = false;
            return Err(error!(
                StreamCaptureUnmatched,
                "a capture must end on the stream that began it"
            ));
        }
        ensure!(
            capture.mode == CaptureMode::Relaxed
                || capture.thread == thread::with(self, |thread| thread.id),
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
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        let clear = state.implicit_captures(id).is_empty();
        ensure!(
            clear,
            StreamCaptureImplicit,
            "the null stream has no status while a blocking stream captures"
        );
        Ok(state.streams[&id].member.as_ref().map(|member| {
            let capture = &state.captures[&member.capture];
            CaptureInfo {
                status: if capture.valid {
                    CaptureStatus::Active
                } else {
                    CaptureStatus::Invalidated
                },
                id: member.capture.0,
                graph: GraphHandle(capture.graph),
                dependencies: member.frontier.iter().copied().map(NodeHandle).collect(),
            }
        }))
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
            let dropped = std::mem::take(state.frontier_mut(id));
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
        thread::with(self, |thread| std::mem::replace(&mut thread.mode, mode))
    }
}
