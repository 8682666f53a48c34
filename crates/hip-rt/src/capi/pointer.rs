//! The pointers that C passes. See Note [The C boundary].

use std::ffi::{CStr, c_char};

use crate::error::{Result, ensure};

/// Where a result goes. It may overlap an input, so it is never a reference.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub(super) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(!self.is_null(), InvalidValue, "the pointer for a result is null");
        Ok(())
    }

    /// Stores what `make` gives. A null pointer is refused first, so that nothing is made in vain.
    pub(super) fn fill(&self, make: impl FnOnce() -> Result<T>) -> Result<()> {
        self.check()?;
        self.offer(make()?);
        Ok(())
    }

    /// Stores a result that the caller need not ask for.
    pub(super) fn offer(&self, value: T) {
        if !self.is_null() {
            // SAFETY: the C caller's pointer is valid if it is not null.
            unsafe { self.0.write(value) };
        }
    }

    /// The same place, for a parameter whose type hangs on another.
    pub(super) fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }

    /// The place just past this one, where the caller's struct goes on.
    pub(super) fn next(&self) -> Self {
        Self(if self.is_null() { self.0 } else { self.0.wrapping_add(1) })
    }

    /// The same place as an input, for a parameter that is both.
    pub(super) fn input(&self) -> In<T> {
        In(self.0)
    }

    /// Stores an array.
    ///
    /// # Safety
    ///
    /// The caller has room for all of `values`.
    pub(super) unsafe fn write_all(&self, values: impl IntoIterator<Item = T>) -> Result<()> {
        self.check()?;
        for (at, value) in values.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { self.0.add(at).write(value) };
        }
        Ok(())
    }
}

impl Out<u8> {
    /// Stores as much of `text` as fits, and a final zero.
    ///
    /// # Safety
    ///
    /// The caller has room for `room` bytes.
    pub(super) unsafe fn write_text(&self, text: &str, room: usize) -> Result<()> {
        ensure!(room > 0, InvalidValue, "the buffer for a text is empty");
        // SAFETY: these are at most `room` bytes.
        unsafe { self.write_all(text.bytes().take(room - 1).chain([0])) }
    }
}

/// An input, or the first of an array of them.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub(super) const NULL: Self = Self(std::ptr::null());

    /// The same place, for a parameter whose type hangs on another.
    pub(super) fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    pub(super) fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub(super) fn read(self) -> Result<T> {
        ensure!(!self.is_null(), InvalidValue, "the pointer to a parameter is null");
        // SAFETY: the C caller's pointer is valid if it is not null.
        Ok(unsafe { self.0.read_unaligned() })
    }

    /// Reads an array, which may be null if it is empty.
    ///
    /// # Safety
    ///
    /// `count` is the length that the C caller gave for this array.
    pub(super) unsafe fn read_all(self, count: usize) -> Result<Vec<T>> {
        ensure!(!self.is_null() || count == 0, InvalidValue, "an array of {count} items is null");
        ensure!(i32::try_from(count).is_ok(), InvalidValue, "{count} items are too many");
        // SAFETY: the caller's promise.
        Ok((0..count).map(|at| unsafe { self.0.add(at).read_unaligned() }).collect())
    }
}

/// A C string.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Text(*const c_char);

impl Text {
    pub(super) fn bytes(&self) -> Result<&[u8]> {
        ensure!(!self.0.is_null(), InvalidValue, "a string is null");
        // SAFETY: the C caller's string is valid if it is not null.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub(super) fn read(self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }
}
