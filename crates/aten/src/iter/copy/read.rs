//! Reading an array's elements into Rust's own values.

use crate::array::Array;
use crate::base::op::{Op, ensure};
use crate::{Device, Element, Result, Scalar, cpu};

impl Op {
    pub(crate) fn to_vec<T: Element>(self, array: &Array) -> Result<Vec<T>> {
        let (wanted, dtype) = (T::DTYPE, array.dtype());
        ensure!(self, wanted == dtype, Dtype, "expected a tensor of {wanted}, got one of {dtype}");
        let mut values = self.reserve(array.numel() as usize)?;
        let host = self.on_host(array)?;
        cpu::borrow(self, [], [&host], |[], [host]| values.extend_from_slice(host.slice()))?;
        Ok(values)
    }

    pub(crate) fn item(self, array: &Array) -> Result<Scalar> {
        let numel = array.numel();
        ensure!(self, numel == 1, Shape, "expected a tensor of one element, got {numel}");
        let host = self.on_host(array)?;
        cpu::borrow(self, [], [&host], |[], [value]| {
            cpu::cast::to_scalar(value.bytes(), host.dtype())
        })
    }

    /// `array`, contiguous and on the CPU.
    pub(crate) fn on_host(self, array: &Array) -> Result<Array> {
        if array.is_cpu() {
            return self.contiguous(array);
        }
        let host = self.empty(array.sizes(), array.dtype(), Device::CPU)?;
        self.copy(&host, array)?;
        Ok(host)
    }
}
