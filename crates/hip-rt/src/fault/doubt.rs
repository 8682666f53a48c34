//! Whether some results are sound, which is known only once the work that they come from has run.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};

use super::{Fault, stain::Sources};

/// Some of the causes of a doubt. An op has one cause, which takes all the bits.
pub(crate) type Bits = u128;

pub(crate) const ALL: Bits = Bits::MAX;

/// It changes only under the runtime's lock. See Note [A fault follows the data].
pub(crate) struct Doubt {
    is_lifted: AtomicBool,
    case: Mutex<Case>,
}

#[derive(Default)]
struct Case {
    /// How many of its sources are open, its own suspect included.
    open: usize,
    /// The first fault of each bit.
    faults: Vec<(Bits, Arc<Fault>)>,
    /// The doubts that come from it, with the bits that they take and those that they set.
    heirs: Vec<(Arc<Doubt>, Bits, Bits)>,
}

impl Doubt {
    /// A doubt that comes from `sources`. One with a suspect stays open until it is closed.
    pub(crate) fn new(sources: &Sources, has_suspect: bool) -> Arc<Self> {
        let doubt = Arc::new(Self { is_lifted: AtomicBool::new(false), case: Mutex::default() });
        let mut own = doubt.case.lock();
        own.open = usize::from(has_suspect);
        for (source, from, to) in sources {
            let mut source = source.case.lock();
            source.fault(*from).into_iter().for_each(|fault| _ = own.add(*to, fault));
            if source.open > 0 {
                source.heirs.push((doubt.clone(), *from, *to));
                own.open += 1;
            }
        }
        drop(own);
        doubt
    }

    /// Whether these bits have no fault, and can get none.
    pub(super) fn is_sound(&self, bits: Bits) -> bool {
        self.is_lifted.load(Relaxed) || {
            let case = self.case.lock();
            case.open == 0 && case.fault(bits).is_none()
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.case.lock().open > 0
    }

    pub(super) fn fault(&self, bits: Bits) -> Option<Arc<Fault>> {
        self.case.lock().fault(bits).cloned()
    }

    /// Gives these bits a fault, and all that comes from them.
    pub(crate) fn blame(self: &Arc<Self>, bits: Bits, fault: &Arc<Fault>) {
        let mut reached = vec![(self.clone(), bits)];
        while let Some((doubt, bits)) = reached.pop() {
            let mut case = doubt.case.lock();
            let new = case.add(bits, fault);
            let heirs = case.heirs.iter().filter(|(_, from, _)| from & new != 0);
            reached.extend(heirs.map(|(heir, _, to)| (heir.clone(), *to)));
        }
    }

    /// Says that its suspect has been heard.
    pub(crate) fn close(self: &Arc<Self>) {
        let mut reached: SmallVec<[_; 4]> = smallvec![self.clone()];
        while let Some(doubt) = reached.pop() {
            let mut case = doubt.case.lock();
            case.open -= 1;
            if case.open == 0 {
                doubt.is_lifted.store(case.faults.is_empty(), Relaxed);
                reached.extend(std::mem::take(&mut case.heirs).into_iter().map(|(heir, ..)| heir));
            }
        }
    }
}

impl Case {
    fn fault(&self, bits: Bits) -> Option<&Arc<Fault>> {
        self.faults.iter().find(|(own, _)| own & bits != 0).map(|(_, fault)| fault)
    }

    /// Gives the bits that had no fault before.
    fn add(&mut self, bits: Bits, fault: &Arc<Fault>) -> Bits {
        let new = self.faults.iter().fold(bits, |new, (own, _)| new & !own);
        self.faults.extend((new != 0).then(|| (new, fault.clone())));
        new
    }
}
