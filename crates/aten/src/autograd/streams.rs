//! Running each node on the stream of its forward op.
//!
//! The runtime would add the waits between streams by itself. They are spelled out here because a
//! stream joins a capture only by waiting, and because checking mode reports a missing wait, or a
//! gradient whose memory is reused while another stream reads it.

#[cfg(feature = "cuda")]
pub(super) use self::gpu::{Maker, Streams};
#[cfg(not(feature = "cuda"))]
pub(super) use self::no_gpu::{Maker, Streams};
use crate::base::op::Op;
use crate::tensor::history::Node;
use crate::{Device, Result, Tensor};

#[cfg(feature = "cuda")]
mod gpu {
    use c10_cuda::{Stream, StreamGuard, current_stream};

    use super::*;
    use crate::base::op::During;

    /// The stream that a gradient was last worked on.
    #[derive(Default)]
    pub(in crate::autograd) struct Maker(Option<Stream>);

    impl Maker {
        /// Lets the current stream of `device` carry on with the gradient.
        pub(in crate::autograd) fn pass_to_current(
            &mut self,
            op: Op,
            device: Device,
            gradient: Option<&Tensor>,
        ) -> Result<()> {
            if device.is_cuda() {
                let current = current_stream(device.index()).during(op)?;
                self.hand_over(op, gradient, &current)?;
                self.0 = Some(current);
            }
            Ok(())
        }

        fn hand_over(&self, op: Op, gradient: Option<&Tensor>, stream: &Stream) -> Result<()> {
            let Some(own) = self.0.as_ref().filter(|&own| own != stream) else { return Ok(()) };
            stream.wait_stream(own).during(op)?;
            gradient.map_or(Ok(()), |gradient| gradient.record_stream(stream))
        }
    }

    /// The streams besides the current ones that a pass has used.
    #[derive(Default)]
    pub(in crate::autograd) struct Streams(rustc_hash::FxHashSet<Stream>);

    impl Streams {
        /// Makes the node's stream current, and has it wait for the node's gradients.
        pub(in crate::autograd) fn enter<'a>(
            &mut self,
            op: Op,
            node: &Node,
            gradients: impl Iterator<Item = (&'a Maker, Option<&'a Tensor>)> + Clone,
        ) -> Result<Option<StreamGuard>> {
            // A leaf has no stream of its own.
            let of_gradient = || gradients.clone().find_map(|(maker, _)| maker.0.as_ref());
            let own = node.stream.as_ref().or_else(of_gradient);
            let Some(mut stream) = own else { return Ok(None) };
            let current = current_stream(Some(stream.device_index())).during(op)?;
            // The stream of an op from before a capture is no part of it.
            if *stream != current
                && current.is_capturing().during(op)?
                && !stream.is_capturing().during(op)?
            {
                stream = &current;
            }
            for (maker, gradient) in gradients.clone() {
                maker.hand_over(op, gradient, stream)?;
            }
            if *stream == current {
                return Ok(None);
            }
            self.0.insert(stream.clone());
            Ok(Some(StreamGuard::new(stream)))
        }

        /// Makes the current streams wait for the others.
        pub(in crate::autograd) fn join(self, op: Op) -> Result<()> {
            let wait = |used: &Stream| current_stream(Some(used.device_index()))?.wait_stream(used);
            self.0.iter().try_for_each(wait).during(op)
        }
    }
}

#[cfg(not(feature = "cuda"))]
mod no_gpu {
    use super::*;

    #[derive(Default)]
    pub(in crate::autograd) struct Maker {}

    impl Maker {
        pub(in crate::autograd) fn pass_to_current(
            &mut self,
            _: Op,
            _: Device,
            _: Option<&Tensor>,
        ) -> Result<()> {
            Ok(())
        }
    }

    #[derive(Default)]
    pub(in crate::autograd) struct Streams {}

    impl Streams {
        pub(in crate::autograd) fn enter<'a>(
            &mut self,
            _: Op,
            _: &Node,
            _: impl Iterator<Item = (&'a Maker, Option<&'a Tensor>)>,
        ) -> Result<Option<Maker>> {
            Ok(None)
        }

        pub(in crate::autograd) fn join(self, _: Op) -> Result<()> {
            Ok(())
        }
    }
}
