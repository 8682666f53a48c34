//! Building and reading graphs through handles.

use super::{Core, State, member::Frontier};
use crate::{
    base::{EventHandle, GraphHandle, Id, Label, NodeHandle},
    error::{Result, ensure, error},
    work::{Detail, GraphData, NodeData, Work},
};

impl State {
    pub(super) fn graph(&self, graph: GraphHandle) -> Result<&GraphData> {
        self.graphs
            .get(&graph.0)
            .ok_or_else(|| error!(InvalidValue, "graph {} is not live", graph.0))
    }

    fn graph_mut(&mut self, graph: Id) -> &mut GraphData {
        self.graphs.get_mut(&graph).expect("the graph was found under this lock")
    }

    fn graph_of(&self, node: NodeHandle) -> Result<Id> {
        self.nodes
            .get(&node.0)
            .copied()
            .ok_or_else(|| error!(InvalidValue, "node {} is not live", node.0))
    }

    fn node_mut(&mut self, node: NodeHandle) -> Result<&mut NodeData> {
        let graph = self.graph_of(node)?;
        Ok(self.graph_mut(graph).nodes.get_mut(&node.0).expect("a node is in its graph"))
    }

    /// Checks that `nodes` are distinct nodes of `graph`.
    pub(super) fn nodes_of(&self, graph: GraphHandle, nodes: &[NodeHandle]) -> Result<Frontier> {
        let data = self.graph(graph)?;
        let mut sorted = nodes.to_vec();
        sorted.sort_unstable();
        ensure!(
            sorted.windows(2).all(|pair| pair[0] != pair[1]),
            InvalidValue,
            "a dependency is listed twice"
        );
        for node in nodes {
            ensure!(
                data.nodes.contains_key(&node.0),
                InvalidValue,
                "node {} is not in graph {}",
                node.0,
                graph.0
            );
        }
        Ok(nodes.iter().map(|node| node.0).collect())
    }

    pub(super) fn refuse_captured_graph(&self, graph: GraphHandle) -> Result<()> {
        let free = self.captures.values().all(|capture| capture.graph != graph.0);
        ensure!(free, IllegalState, "the graph belongs to a capture that has not ended");
        Ok(())
    }

    pub(crate) fn add_graph(&mut self, data: GraphData) -> Id {
        let id = Id::next();
        self.nodes.extend(data.nodes.keys().map(|&node| (node, id)));
        self.graphs.insert(id, data);
        id
    }

    pub(super) fn remove_graph(&mut self, graph: Id) {
        let Some(data) = self.graphs.remove(&graph) else { return };
        for node in data.nodes.keys() {
            self.nodes.remove(node);
        }
        self.discard(data);
    }

    /// Adds a node after those of `after` that have not been destroyed.
    pub(super) fn add_node(&mut self, graph: Id, work: Work, after: &[Id]) -> Id {
        let id = Id::next();
        let nodes = &mut self.graph_mut(graph).nodes;
        let after = after.iter().copied().filter(|node| nodes.contains_key(node)).collect();
        nodes.insert(id, NodeData { work: work.into(), after, original: None });
        self.nodes.insert(id, graph);
        id
    }

    /// Checks that `edges` are distinct edges between nodes of `graph`, all there or all absent.
    fn check_edges(
        &self,
        graph: GraphHandle,
        edges: &[(NodeHandle, NodeHandle)],
        there: bool,
    ) -> Result<()> {
        let nodes = &self.graph(graph)?.nodes;
        let mut listed = rustc_hash::FxHashSet::default();
        for &(from, to) in edges {
            self.nodes_of(graph, &[from, to])?;
            let expected =
                listed.insert((from, to)) && nodes[&to.0].after.contains(&from.0) == there;
            let problem = if there { "no" } else { "already an" };
            ensure!(
                expected,
                InvalidValue,
                "there is {problem} edge from node {} to node {}",
                from.0,
                to.0
            );
        }
        Ok(())
    }
}

impl Core {
    /// Makes an empty graph.
    #[doc(alias = "hipGraphCreate")]
    pub fn graph_create(&self) -> Result<GraphHandle> {
        Ok(GraphHandle(self.lock()?.add_graph(GraphData::default())))
    }

    /// Destroys a graph and its nodes. What was instantiated from it is not affected.
    #[doc(alias = "hipGraphDestroy")]
    pub fn graph_destroy(&self, graph: GraphHandle) -> Result<()> {
        let mut state = self.lock()?;
        state.graph(graph)?;
        state.refuse_captured_graph(graph)?;
        state.remove_graph(graph.0);
        Ok(())
    }

    /// Makes an independent copy of a graph, whose nodes have handles of their own.
    #[doc(alias = "hipGraphClone")]
    pub fn graph_clone(&self, graph: GraphHandle) -> Result<GraphHandle> {
        let mut state = self.lock()?;
        let copy = state.graph(graph)?.renumbered();
        Ok(GraphHandle(state.add_graph(copy)))
    }

    /// The node of `clone` that was copied from `original`.
    #[doc(alias = "hipGraphNodeFindInClone")]
    pub fn graph_find_in_clone(
        &self,
        clone: GraphHandle,
        original: NodeHandle,
    ) -> Result<NodeHandle> {
        let state = self.lock()?;
        let found =
            state.graph(clone)?.nodes.iter().find(|(_, node)| node.original == Some(original.0));
        found
            .map(|(&id, _)| NodeHandle(id))
            .ok_or_else(|| error!(InvalidValue, "the graph has no copy of node {}", original.0))
    }

    /// Adds a node that runs `work` after the nodes `after`.
    #[doc(
        alias = "hipGraphAddNode",
        alias = "hipGraphAddKernelNode",
        alias = "hipGraphAddMemcpyNode"
    )]
    pub fn graph_add_node(
        &self,
        graph: GraphHandle,
        work: &Work,
        after: &[NodeHandle],
    ) -> Result<NodeHandle> {
        self.check_work(work)?;
        let mut state = self.lock()?;
        let after = state.nodes_of(graph, after)?;
        Ok(NodeHandle(state.add_node(graph.0, work.clone(), &after)))
    }

    /// Removes a node and its edges.
    #[doc(alias = "hipGraphDestroyNode")]
    pub fn node_destroy(&self, node: NodeHandle) -> Result<()> {
        let mut state = self.lock()?;
        let graph = state.graph_of(node)?;
        let nodes = &mut state.graph_mut(graph).nodes;
        let removed = nodes.remove(&node.0);
        nodes.values_mut().for_each(|other| other.after.retain(|id| *id != node.0));
        state.nodes.remove(&node.0);
        state.discard(removed);
        Ok(())
    }

    /// Adds edges, each from the node that runs first. A cycle is refused at instantiation.
    #[doc(alias = "hipGraphAddDependencies")]
    pub fn graph_add_edges(
        &self,
        graph: GraphHandle,
        edges: &[(NodeHandle, NodeHandle)],
    ) -> Result<()> {
        let mut state = self.lock()?;
        state.check_edges(graph, edges, false)?;
        edges.iter().try_for_each(|&(from, to)| state.node_mut(to).map(|to| to.after.push(from.0)))
    }

    /// Removes edges.
    #[doc(alias = "hipGraphRemoveDependencies")]
    pub fn graph_remove_edges(
        &self,
        graph: GraphHandle,
        edges: &[(NodeHandle, NodeHandle)],
    ) -> Result<()> {
        let mut state = self.lock()?;
        state.check_edges(graph, edges, true)?;
        edges.iter().try_for_each(|&(from, to)| {
            state.node_mut(to).map(|to| to.after.retain(|id| *id != from.0))
        })
    }

    /// The nodes, in the order that they were added.
    #[doc(alias = "hipGraphGetNodes")]
    pub fn graph_nodes(&self, graph: GraphHandle) -> Result<Vec<NodeHandle>> {
        Ok(self.lock()?.graph(graph)?.nodes.keys().copied().map(NodeHandle).collect())
    }

    /// The nodes that depend on no other.
    #[doc(alias = "hipGraphGetRootNodes")]
    pub fn graph_root_nodes(&self, graph: GraphHandle) -> Result<Vec<NodeHandle>> {
        let state = self.lock()?;
        let roots = state.graph(graph)?.nodes.iter().filter(|(_, node)| node.after.is_empty());
        Ok(roots.map(|(&id, _)| NodeHandle(id)).collect())
    }

    /// The edges, each from the node that runs first.
    #[doc(alias = "hipGraphGetEdges")]
    pub fn graph_edges(&self, graph: GraphHandle) -> Result<Vec<(NodeHandle, NodeHandle)>> {
        Ok(self
            .lock()?
            .graph(graph)?
            .edges()
            .map(|(from, to)| (NodeHandle(from), NodeHandle(to)))
            .collect())
    }

    /// The graph in Graphviz's language.
    #[doc(alias = "hipGraphDebugDotPrint")]
    pub fn graph_to_dot(&self, graph: GraphHandle) -> Result<String> {
        Ok(self.lock()?.graph(graph)?.to_dot())
    }

    /// The graph that a node is in.
    pub fn node_graph(&self, node: NodeHandle) -> Result<GraphHandle> {
        self.lock()?.graph_of(node).map(GraphHandle)
    }

    /// The nodes that this one runs directly after.
    #[doc(alias = "hipGraphNodeGetDependencies")]
    pub fn node_dependencies(&self, node: NodeHandle) -> Result<Vec<NodeHandle>> {
        Ok(self.lock()?.node_mut(node)?.after.iter().copied().map(NodeHandle).collect())
    }

    /// The nodes that run directly after this one.
    #[doc(alias = "hipGraphNodeGetDependentNodes")]
    pub fn node_dependents(&self, node: NodeHandle) -> Result<Vec<NodeHandle>> {
        let state = self.lock()?;
        let edges = state.graphs[&state.graph_of(node)?].edges();
        Ok(edges.filter(|&(from, _)| from == node.0).map(|(_, to)| NodeHandle(to)).collect())
    }

    /// What a node runs.
    #[doc(alias = "hipGraphNodeGetType", alias = "hipGraphKernelNodeGetParams")]
    pub fn node_work(&self, node: NodeHandle) -> Result<Work> {
        Ok(Work::clone(&self.lock()?.node_mut(node)?.work))
    }

    /// Gives a node other work of the same kind.
    #[doc(alias = "hipGraphKernelNodeSetParams", alias = "hipGraphMemcpyNodeSetParams")]
    pub fn node_set_work(&self, node: NodeHandle, work: &Work) -> Result<()> {
        self.check_work(work)?;
        let mut state = self.lock()?;
        let old = state.node_mut(node)?.replace(work)?;
        state.discard(old);
        Ok(())
    }

    /// Describes running a copy of `graph`, as it is now.
    #[doc(alias = "hipGraphAddChildGraphNode")]
    #[track_caller]
    pub fn child_work(&self, graph: GraphHandle) -> Result<Work> {
        let copy = self.lock()?.graph(graph)?.clone();
        ensure!(
            copy.depth() < GraphData::MAX_DEPTH,
            InvalidValue,
            "graphs nest at most {} deep",
            GraphData::MAX_DEPTH
        );
        Ok(Work::bookkeeping(self.id, Detail::Child(copy.into()), Label::new("graph")))
    }

    /// Describes recording an event, for a node.
    #[doc(alias = "hipGraphAddEventRecordNode")]
    #[track_caller]
    pub fn event_record_work(&self, event: EventHandle) -> Result<Work> {
        self.lock()?.event_work(self, event, true, Label::new("record"))
    }

    /// Describes waiting for an event, for a node.
    #[doc(alias = "hipGraphAddEventWaitNode")]
    #[track_caller]
    pub fn event_wait_work(&self, event: EventHandle) -> Result<Work> {
        self.lock()?.event_work(self, event, false, Label::new("wait"))
    }
}
