//! Graphs: work and its dependencies, launched as one.

use super::Runtime;
use crate::{
    base::{GraphExecHandle, GraphHandle, NodeHandle},
    error::{Result, ensure},
    raw::Core,
    work::Work,
};

/// Names a node of a [`Graph`].
pub type Node = NodeHandle;

/// Work and the order between it, [captured](crate::Stream::capture) or built by hand. It keeps
/// alive all the memory that its nodes use.
///
/// Two nodes that use the same bytes with no path between them are put in the order that they
/// were added when the graph is instantiated. Checking mode reports them instead.
///
/// ```
/// # use hip_rt::{Config, Graph, Runtime, Work};
/// # let runtime = Runtime::new(&Config::from_env()?.with_emulated_fallback(true))?;
/// let device = runtime.device(0)?;
/// let (a, b) = (device.alloc::<u32>(2)?, device.alloc::<u32>(2)?);
/// let graph = Graph::new(&runtime)?;
/// let fill = graph.add(&Work::fill(&a, 1_u32)?, &[])?;
/// graph.add(&Work::copy(&b, &a)?, &[fill])?;
///
/// let (ready, stream) = (graph.instantiate()?, device.stream()?);
/// ready.set(fill, &Work::fill(&a, 2_u32)?)?;
/// stream.launch_graph(&ready)?;
/// assert_eq!(stream.to_vec(&b)?, [2, 2]);
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[doc(alias = "hipGraph_t")]
#[derive(Debug)]
pub struct Graph {
    runtime: Runtime,
    handle: GraphHandle,
}

impl Graph {
    /// An empty graph.
    #[doc(alias = "hipGraphCreate")]
    pub fn new(runtime: &Runtime) -> Result<Self> {
        Ok(Self::adopt(runtime, runtime.raw().graph_create()?))
    }

    pub(crate) fn adopt(runtime: &Runtime, handle: GraphHandle) -> Self {
        Self { runtime: runtime.clone(), handle }
    }

    pub(crate) fn core(&self) -> &Core {
        self.runtime.raw()
    }

    /// Its name in the [`raw`](crate::raw) layer.
    pub fn handle(&self) -> GraphHandle {
        self.handle
    }

    fn own(&self, node: Node) -> Result<Node> {
        ensure!(
            self.core().node_graph(node)? == self.handle,
            InvalidValue,
            "the node is in another graph"
        );
        Ok(node)
    }

    /// Adds a node that runs `work` after the nodes `after`.
    #[doc(alias = "hipGraphAddNode")]
    pub fn add(&self, work: &Work, after: &[Node]) -> Result<Node> {
        self.core().graph_add_node(self.handle, work, after)
    }

    /// Removes a node and its edges.
    #[doc(alias = "hipGraphDestroyNode")]
    pub fn remove(&self, node: Node) -> Result<()> {
        self.core().node_destroy(self.own(node)?)
    }

    /// What a node runs.
    pub fn work(&self, node: Node) -> Result<Work> {
        self.core().node_work(self.own(node)?)
    }

    /// Gives a node other work of the same kind.
    #[doc(alias = "hipGraphKernelNodeSetParams")]
    pub fn set(&self, node: Node, work: &Work) -> Result<()> {
        self.core().node_set_work(self.own(node)?, work)
    }

    /// Makes `to` run after `from`. A cycle is refused when the graph is instantiated.
    #[doc(alias = "hipGraphAddDependencies")]
    pub fn add_edge(&self, from: Node, to: Node) -> Result<()> {
        self.core().graph_add_edges(self.handle, &[(from, to)])
    }

    /// Removes an edge.
    #[doc(alias = "hipGraphRemoveDependencies")]
    pub fn remove_edge(&self, from: Node, to: Node) -> Result<()> {
        self.core().graph_remove_edges(self.handle, &[(from, to)])
    }

    /// The nodes, in the order that they were added.
    #[doc(alias = "hipGraphGetNodes")]
    pub fn nodes(&self) -> Result<Vec<Node>> {
        self.core().graph_nodes(self.handle)
    }

    /// The nodes that depend on no other.
    #[doc(alias = "hipGraphGetRootNodes")]
    pub fn roots(&self) -> Result<Vec<Node>> {
        self.core().graph_root_nodes(self.handle)
    }

    /// The edges, each from the node that runs first.
    #[doc(alias = "hipGraphGetEdges")]
    pub fn edges(&self) -> Result<Vec<(Node, Node)>> {
        self.core().graph_edges(self.handle)
    }

    /// The nodes that `node` runs directly after.
    #[doc(alias = "hipGraphNodeGetDependencies")]
    pub fn dependencies(&self, node: Node) -> Result<Vec<Node>> {
        self.core().node_dependencies(self.own(node)?)
    }

    /// The nodes that run directly after `node`.
    #[doc(alias = "hipGraphNodeGetDependentNodes")]
    pub fn dependents(&self, node: Node) -> Result<Vec<Node>> {
        self.core().node_dependents(self.own(node)?)
    }

    /// An independent copy, which uses the same memory.
    #[doc(alias = "hipGraphClone")]
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self::adopt(&self.runtime, self.core().graph_clone(self.handle)?))
    }

    /// The node that was copied from `original`, in a graph that `try_clone` made.
    #[doc(alias = "hipGraphNodeFindInClone")]
    pub fn find_clone_of(&self, original: Node) -> Result<Node> {
        self.core().graph_find_in_clone(self.handle, original)
    }

    /// The graph in Graphviz's language, with each node's name and source line.
    #[doc(alias = "hipGraphDebugDotPrint")]
    pub fn to_dot(&self) -> Result<String> {
        self.core().graph_to_dot(self.handle)
    }

    /// Makes it ready to launch. Later changes to this graph do not reach the result.
    #[doc(alias = "hipGraphInstantiate")]
    pub fn instantiate(&self) -> Result<GraphExec> {
        Ok(GraphExec {
            runtime: self.runtime.clone(),
            handle: self.core().graph_instantiate(self.handle)?,
        })
    }
}

/// What c10-cuda needs to rewrite a capture. See Note [Placeholders].
#[doc(hidden)]
impl Graph {
    /// In checking mode, fails as [`instantiate`](Self::instantiate) would if two branches race.
    pub fn check(&self) -> Result<()> {
        self.core().graph_check(self.handle)
    }

    /// A graph that takes this one's place, and does what `works` would do in turn. Only conflicts
    /// order its nodes, except that one which is marked runs alone.
    pub fn rewritten(&self, works: Vec<(Work, bool)>) -> Result<Self> {
        Ok(Self::adopt(&self.runtime, self.core().graph_rewritten(self.handle, works)?))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let id = self.handle.0;
        self.core().release(move |state| state.release_graph(id));
    }
}

/// A graph that is ready to [launch](crate::Stream::launch_graph). It keeps its memory alive, and
/// its launches run in turn.
#[doc(alias = "hipGraphExec_t")]
#[derive(Debug)]
pub struct GraphExec {
    runtime: Runtime,
    handle: GraphExecHandle,
}

impl GraphExec {
    /// Its name in the [`raw`](crate::raw) layer.
    #[inline]
    pub fn handle(&self) -> GraphExecHandle {
        self.handle
    }

    /// Gives a node of the original graph other work of the same kind. The next launch pays for
    /// instantiating again, once for any number of changes.
    #[doc(alias = "hipGraphExecKernelNodeSetParams")]
    pub fn set(&self, node: Node, work: &Work) -> Result<()> {
        self.runtime.raw().exec_set_work(self.handle, node, work)
    }

    /// Takes every node's work from a graph with the same kinds of nodes and the same edges, added
    /// in the same order.
    #[doc(alias = "hipGraphExecUpdate")]
    pub fn update(&self, graph: &Graph) -> Result<()> {
        self.runtime.raw().exec_update(self.handle, graph.handle)
    }
}

impl Drop for GraphExec {
    fn drop(&mut self) {
        let id = self.handle.0;
        self.runtime.raw().release(move |state| state.remove_exec(id));
    }
}
