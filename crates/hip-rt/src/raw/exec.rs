//! Instantiated graphs: launching and updating them.

use std::sync::Arc;

use super::{Core, State, event::Record};
use crate::{
    base::{GraphExecHandle, GraphHandle, Id, Label, NodeHandle, StreamHandle},
    error::{ErrorCode, Result, ensure, error},
    order::Point,
    plan::Plan,
    work::{GraphData, Work},
};

pub(crate) struct Exec {
    graph: Arc<GraphData>,
    /// Where a graph that has no kernel is instantiated.
    device: usize,
    /// `None` after a change, until the next launch.
    plan: Option<Arc<Plan>>,
    /// The latest launch, which the next one waits for.
    last: Option<Point>,
}

impl State {
    fn exec_mut(&mut self, exec: GraphExecHandle) -> Result<&mut Exec> {
        self.execs
            .get_mut(&exec.0)
            .ok_or_else(|| error!(InvalidValue, "instantiated graph {} is not live", exec.0))
    }

    /// Takes an exec's plan away, and keeps what a launch in flight needs of it.
    fn retire_plan(&mut self, exec: Id) {
        let Some(exec) = self.execs.get_mut(&exec) else { return };
        let (plan, last) = (exec.plan.take(), exec.last);
        if let Some(plan) = plan {
            self.retire(last, plan.in_flight());
            self.discard(plan);
        }
    }

    pub(crate) fn remove_exec(&mut self, exec: Id) {
        self.retire_plan(exec);
        let removed = self.execs.remove(&exec);
        self.discard(removed);
    }

    fn launch_plan(
        &mut self,
        exec: GraphExecHandle,
        plan: &Plan,
        stream: Id,
        label: Label,
    ) -> Result<()> {
        if let Some(last) = self.exec_mut(exec)?.last {
            self.order_after(stream, last)?;
        }
        // SAFETY: the plan declares all that its nodes do, and their makers vouched for the rest.
        let stained = unsafe { self.queue(stream, &plan.command, &plan.accesses(), label)? };
        self.spread_through(stream, &plan.flow, stained);
        self.exec_mut(exec)?.last = Some(self.tail(stream));
        for &event in &plan.recorded_events {
            // The event lies somewhere inside the launch, so the clocks learn nothing from it.
            self.set_record(event, Record::Submitted(Arc::new(None)));
        }
        Ok(())
    }
}

impl Core {
    /// Makes a graph ready to launch. Later changes to the graph do not reach the result.
    #[doc(alias = "hipGraphInstantiate")]
    pub fn graph_instantiate(&self, graph: GraphHandle) -> Result<GraphExecHandle> {
        let state = self.lock()?;
        state.graph(graph)?;
        state.refuse_captured_graph(graph)?;
        let (graph, protection) = (Arc::new(state.graph(graph)?.clone()), state.protection);
        drop(state);
        let device = self.device();
        let plan = Some(Arc::new(Plan::new(&*self.backend, &graph, device, protection)?));
        let id = Id::next();
        self.lock()?.execs.insert(id, Exec { graph, device, plan, last: None });
        Ok(GraphExecHandle(id))
    }

    /// The nodes of an instantiated graph, as they are now.
    #[cfg(feature = "capi")]
    pub(crate) fn exec_graph(&self, exec: GraphExecHandle) -> Result<Arc<GraphData>> {
        Ok(self.lock()?.exec_mut(exec)?.graph.clone())
    }

    /// Destroys an instantiated graph. Launches that are queued still run.
    #[doc(alias = "hipGraphExecDestroy")]
    pub fn exec_destroy(&self, exec: GraphExecHandle) -> Result<()> {
        let mut state = self.lock()?;
        state.exec_mut(exec)?;
        state.remove_exec(exec.0);
        Ok(())
    }

    /// Launches an instantiated graph. Its launches run in turn, whatever their streams.
    #[doc(alias = "hipGraphLaunch")]
    #[track_caller]
    pub fn exec_launch(&self, exec: GraphExecHandle, stream: StreamHandle) -> Result<()> {
        self.exec_launch_as(exec, stream, Label::new("graph"))
    }

    pub(crate) fn exec_launch_as(
        &self,
        exec: GraphExecHandle,
        stream: StreamHandle,
        label: Label,
    ) -> Result<()> {
        loop {
            let mut state = self.lock()?;
            state.exec_mut(exec)?;
            let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
            if state.capture_of(id)?.is_some() {
                state.refuse_on_stream(self, id, "launching a graph")?;
            }
            let protection = state.protection;
            let Exec { graph, device, plan, .. } = state.exec_mut(exec)?;
            if let Some(plan) = plan.clone() {
                return state.launch_plan(exec, &plan, id, label);
            }
            let (graph, device) = (graph.clone(), *device);
            drop(state);
            let plan = Arc::new(Plan::new(&*self.backend, &graph, device, protection)?);
            let mut state = self.lock()?;
            let current = state.exec_mut(exec)?;
            if Arc::ptr_eq(&current.graph, &graph) {
                current.plan.get_or_insert_with(|| plan.clone());
            }
        }
    }

    /// Gives one node other work of the same kind, from the next launch on. `node` is from the
    /// graph that was instantiated. That launch pays for instantiating again.
    #[doc(alias = "hipGraphExecKernelNodeSetParams", alias = "hipGraphExecMemcpyNodeSetParams")]
    pub fn exec_set_work(
        &self,
        exec: GraphExecHandle,
        node: NodeHandle,
        work: &Work,
    ) -> Result<()> {
        self.check_work(work)?;
        let mut state = self.lock()?;
        let found = Arc::make_mut(&mut state.exec_mut(exec)?.graph).nodes.get_mut(&node.0);
        let old = found
            .ok_or_else(|| error!(InvalidValue, "node {} was not instantiated here", node.0))?
            .replace(work)?;
        state.discard(old);
        state.retire_plan(exec.0);
        Ok(())
    }

    /// Makes a node act as an empty one, or as itself again, from the next launch on.
    #[cfg(feature = "capi")]
    pub(crate) fn exec_enable(&self, exec: GraphExecHandle, node: Id, enabled: bool) -> Result<()> {
        let mut state = self.lock()?;
        let disabled = &mut Arc::make_mut(&mut state.exec_mut(exec)?.graph).disabled;
        let changed = if enabled { disabled.remove(&node) } else { disabled.insert(node) };
        if changed {
            state.retire_plan(exec.0);
        }
        Ok(())
    }

    /// Takes all nodes' work from `graph`, which has the same nodes and edges in the same order.
    #[doc(alias = "hipGraphExecUpdate")]
    pub fn exec_update(&self, exec: GraphExecHandle, graph: GraphHandle) -> Result<()> {
        let mut state = self.lock()?;
        let own = state.exec_mut(exec)?.graph.clone();
        let new = state.graph(graph)?;
        ensure!(
            own.shape().eq(new.shape()),
            GraphExecUpdateFailure,
            "the graph's nodes, kinds or edges have changed"
        );
        let mut updated = GraphData::clone(&own);
        for (node, new) in updated.nodes.values_mut().zip(new.nodes.values()) {
            node.work = new.work.clone();
        }
        updated.kept.clone_from(&new.kept);
        state.exec_mut(exec)?.graph = Arc::new(updated);
        state.discard(own);
        state.retire_plan(exec.0);
        Ok(())
    }
}
