//! What a library needs to rewrite a captured graph. See Note [Placeholders].

use super::Core;
use crate::{
    base::{GraphHandle, Place},
    error::Result,
    memory::{Access, Memory},
    work::{GraphData, Work},
};

impl Core {
    /// See [`Graph::check`](crate::Graph::check).
    pub(crate) fn graph_check(&self, graph: GraphHandle) -> Result<()> {
        let state = self.lock()?;
        let (graph, protection) = (state.graph(graph)?.clone(), state.protection);
        drop(state);
        graph.check(protection)
    }

    /// See [`Graph::rewritten`](crate::Graph::rewritten).
    pub(crate) fn graph_rewritten(
        &self,
        graph: GraphHandle,
        works: Vec<(Work, bool)>,
    ) -> Result<GraphHandle> {
        works.iter().try_for_each(|(work, _)| self.check_work(work))?;
        let capture = self.lock()?.graph(graph)?.capture;
        let data = GraphData::of_sequence(works, capture)?;
        Ok(GraphHandle(self.lock()?.add_graph(data)))
    }

    /// Points a library call that is only rehearsed away from its placeholders, since the driver checks
    /// some addresses even then. They all move to the memory that this gives, and keep their alignment.
    pub(crate) fn stand_in<'a>(
        &self,
        device: usize,
        accesses: &[Access<'_>],
        addresses: impl Iterator<Item = &'a mut u64>,
    ) -> Result<Option<Memory>> {
        const ALIGNMENT: usize = 256;
        let spans = accesses.iter().map(|access| access.span);
        let lens = spans.filter(|span| span.memory().is_placeholder()).map(|span| span.len());
        let Some(len) = lens.max() else { return Ok(None) };
        let memory = Memory::allocate(self, Place::Device(device), len + ALIGNMENT)?;
        for address in addresses.filter(|at| Memory::placeholder_addresses().contains(at)) {
            *address = memory.address() + *address % ALIGNMENT as u64;
        }
        Ok(Some(memory))
    }
}
