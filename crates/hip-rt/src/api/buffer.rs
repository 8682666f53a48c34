//! Typed memory.

use std::{marker::PhantomData, ops::RangeBounds};

use bytemuck::Pod;

use crate::{
    error::Result,
    memory::{Memory, Span},
    raw::loan::{HostRead, HostWrite},
};

macro_rules! buffer {
    ($(#[$doc:meta])+ $name:ident) => {
        $(#[$doc])+
        ///
        /// It may be dropped at any time: the memory lasts as long as the work and the graphs that
        /// use it.
        #[derive(Debug)]
        pub struct $name<T> {
            memory: Memory,
            element: PhantomData<T>,
        }

        impl<T: Pod> $name<T> {
            pub(crate) fn new(memory: Memory) -> Self {
                Self { memory, element: PhantomData }
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.memory.len() / size_of::<T>()
            }

            /// Whether it has no elements.
            pub fn is_empty(&self) -> bool {
                self.memory.is_empty()
            }

            /// The bytes of a range of its elements.
            pub fn slice(&self, elements: impl RangeBounds<usize>) -> Result<Span<'_>> {
                self.memory.span().slice_of::<T>(elements)
            }

            /// Its memory, without the type.
            pub fn memory(&self) -> &Memory {
                &self.memory
            }
        }

        impl<'a, T> From<&'a $name<T>> for Span<'a> {
            fn from(buffer: &'a $name<T>) -> Self {
                buffer.memory.span()
            }
        }
    };
}

buffer! {
    /// Elements in a device's memory.
    DeviceBuffer
}

buffer! {
    /// Elements in pinned host memory, which kernels can use and copies reach asynchronously.
    PinnedBuffer
}

impl<T: Pod> PinnedBuffer<T> {
    /// Waits for the work that writes the buffer, and lends its elements.
    ///
    /// ```
    /// # let runtime = hip_rt::Runtime::new(&hip_rt::Config::from_env()?.with_emulated_fallback(true))?;
    /// let device = runtime.device(0)?;
    /// let (stream, host) = (device.stream()?, device.alloc_pinned::<i32>(2)?);
    /// stream.copy(&host, &stream.to_device(&[1, 2])?)?; // returns at once
    /// assert_eq!(*host.read()?, [1, 2]);
    /// # Ok::<(), hip_rt::Error>(())
    /// ```
    #[track_caller]
    pub fn read(&self) -> Result<HostRead<'_, T>> {
        self.memory.span().host_read_as()
    }

    /// Waits for the work that uses the buffer, and lends its elements to change.
    #[track_caller]
    pub fn write(&mut self) -> Result<HostWrite<'_, T>> {
        self.memory.span().host_write_as()
    }
}
