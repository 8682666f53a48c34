//! Users' functions that take over the tensors which ops save.

use std::cell::RefCell;
use std::rc::Rc;

use crate::array::Array;
use crate::{Result, Tensor, no_grad};

/// Gives a saved tensor back. See [`saved_tensors_hooks`].
pub type Unpack = Box<dyn Fn() -> Result<Tensor> + Send + Sync>;

type Pack = Rc<dyn Fn(&Tensor) -> Option<Unpack>>;

thread_local! {
    /// From the outermost.
    static PACKS: RefCell<Vec<Pack>> = const { RefCell::new(Vec::new()) };
}

/// Runs `work`, and offers `pack` each tensor that this thread's ops save for their backward passes.
///
/// If `pack` returns a function, the op keeps only that, and calls it when it needs the tensor. The function must
/// give the same values, sizes, dtype and device, and it alone can tell whether they have changed since. With
/// `None` the tensor is offered to the enclosing scope, and otherwise saved as usual. Neither function records
/// history. A [checkpoint](crate::autograd::checkpoint) saves nothing, so it offers nothing.
///
/// ```
/// use aten::autograd::{Unpack, saved_tensors_hooks};
/// use aten::{Device, Tensor};
///
/// // This keeps activations in the host's memory.
/// let offload = |saved: &Tensor| -> Option<Unpack> {
///     let (copy, device) = (saved.to(Device::CPU), saved.device());
///     Some(Box::new(move || copy.clone()?.to(device)))
/// };
/// let x = aten::full([], 3.0, Device::CPU)?.with_requires_grad(true)?;
/// saved_tensors_hooks(offload, || x.square())?.backward()?;
/// assert_eq!(x.grad().unwrap().item::<f32>()?, 6.0);
/// # Ok::<(), aten::Error>(())
/// ```
pub fn saved_tensors_hooks<T>(
    pack: impl Fn(&Tensor) -> Option<Unpack> + 'static,
    work: impl FnOnce() -> T,
) -> T {
    struct Leave;

    impl Drop for Leave {
        fn drop(&mut self) {
            drop(PACKS.with_borrow_mut(Vec::pop));
        }
    }

    PACKS.with_borrow_mut(|packs| packs.push(Rc::new(pack)));
    let _leave = Leave;
    work()
}

pub(super) fn offer(array: &Array) -> Option<Unpack> {
    let packs = PACKS.with_borrow(Vec::clone);
    packs.iter().rev().find_map(|pack| no_grad(|| pack(&Tensor::from_outside(array.clone()))))
}
