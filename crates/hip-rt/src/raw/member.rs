//! A stream's part in a capture.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::State;
use crate::base::{Id, thread};

/// The nodes that a member's next node will depend on.
pub(super) type Frontier = SmallVec<[Id; 2]>;

pub(crate) struct Member {
    pub(super) capture: Id,
    /// The one thread that the stream is a member for, if it is not one for all.
    pub(super) thread: Option<Id>,
    /// It may have repeats, so that a join need not search it. [`State::frontier`] takes them out.
    pub(super) frontier: Frontier,
}

impl Member {
    fn is_callers(&self) -> bool {
        self.thread.is_none_or(|only| only == thread::id())
    }
}

impl State {
    /// The stream's part in a capture, as the calling thread sees it.
    pub(super) fn member(&self, stream: Id) -> Option<&Member> {
        self.streams[&stream].members.iter().find(|member| member.is_callers())
    }

    pub(super) fn member_mut(&mut self, stream: Id) -> &mut Member {
        let member = self.stream_mut(stream).members.iter_mut().find(|member| member.is_callers());
        member.expect("the stream was found capturing under this lock")
    }

    /// A member's frontier. A guarded capture leaves out the nodes that others in it directly follow,
    /// or a loop that forks and joins would give each fork an edge from all those before it.
    pub(super) fn frontier(&mut self, stream: Id) -> &mut Frontier {
        let Member { capture, frontier, .. } = self.member_mut(stream);
        if frontier.len() > 1 {
            let (capture, mut frontier) = (*capture, std::mem::take(frontier));
            let capture = &self.captures[&capture];
            let mut listed = FxHashSet::default();
            if capture.guard.is_some() {
                let nodes =
                    frontier.iter().filter_map(|id| self.graphs[&capture.graph].nodes.get(id));
                listed.extend(nodes.flat_map(|node| &node.after).copied());
            }
            frontier.retain(|node| listed.insert(*node));
            self.member_mut(stream).frontier = frontier;
        }
        &mut self.member_mut(stream).frontier
    }
}
