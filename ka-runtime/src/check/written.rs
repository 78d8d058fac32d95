//! Which scalars of an `uninit` array have been written.

use std::sync::atomic::{AtomicBool, Ordering};

use super::elements::{Strided, for_each_scalar};
use crate::backend::{Backend, Memory};
use crate::types::Ty;
use crate::{Result, bail};

/// A byte for each scalar, which is not zero once that has been written. Kernels test and set these themselves.
///
/// One element's worth of bytes comes first. Its first byte is set, and tells a kernel that the others follow: an array
/// that needs no flags passes zeros there.
pub(crate) struct WrittenFlags {
    memory: Box<Memory>,
    element: Ty,
    /// The scalars in an element.
    scalars: usize,
    is_dropped: AtomicBool,
}

impl WrittenFlags {
    /// The flags of `len` unwritten elements, unless those have no scalars.
    pub fn new(backend: &dyn Backend, element: Ty, len: usize) -> Result<Option<Box<Self>>> {
        // A kernel may load the fields of a variant that an enum does not hold, so only its tag counts.
        let mut initial = Vec::new();
        for_each_scalar(&element, &mut |scalar| initial.push(u8::from(!scalar.within.is_empty())));
        if initial.is_empty() {
            return Ok(None);
        }
        let memory = backend.allocate((len + 1) * initial.len())?;
        // SAFETY: the bytes lie in the new memory.
        unsafe {
            backend.write(&*memory, 0, &[1])?;
            if initial.contains(&1) {
                backend.write(&*memory, initial.len(), &initial.repeat(len))?;
            }
        }
        Ok(Some(Box::new(Self { memory, element, scalars: initial.len(), is_dropped: AtomicBool::new(false) })))
    }

    /// What a launch passes for them, unless all elements count as written.
    pub fn memory(&self) -> Option<&Memory> {
        (!self.is_dropped.load(Ordering::Relaxed)).then_some(&*self.memory)
    }

    /// Makes all elements count as written.
    pub fn set_all(&self) {
        self.is_dropped.store(true, Ordering::Relaxed);
    }

    /// Makes some elements count as written.
    ///
    /// # Safety
    /// They are the array's, and no other thread uses them during the call.
    pub unsafe fn set(&self, backend: &dyn Backend, elements: &Strided) -> Result<()> {
        elements.runs().try_for_each(|(start, len)| {
            // SAFETY: these are the flags of the caller's elements.
            unsafe { backend.write(&*self.memory, (start + 1) * self.scalars, &vec![1; len * self.scalars]) }
        })
    }

    /// Gives a fault for the first unwritten scalar of a view with this origin.
    ///
    /// # Safety
    /// The elements are the array's, and no other thread writes them during the call.
    pub unsafe fn require(
        &self,
        backend: &dyn Backend,
        elements: Strided,
        origin: &[isize],
        view: &dyn std::fmt::Display,
    ) -> Result<()> {
        let Some(memory) = self.memory() else { return Ok(()) };
        let elements = Strided { first: elements.first + 1, ..elements };
        // SAFETY: these are the flags of the caller's elements.
        let flags = unsafe { elements.read(backend, memory, self.scalars) }?;
        let Some(place) = flags.contains(&0).then(|| flags.iter().position(|flag| *flag == 0)).flatten() else {
            return Ok(());
        };
        let (mut index, mut rest, mut path) = (origin.to_vec(), place / self.scalars, String::new());
        for (number, (extent, _)) in index.iter_mut().zip(&elements.axes).rev() {
            (*number, rest) = (number.wrapping_add_unsigned(rest % extent), rest / extent);
        }
        for_each_scalar(&self.element, &mut |scalar| {
            if scalar.number == place % self.scalars {
                path = scalar.path.to_owned();
            }
        });
        bail!(Fault, "index {index:?}{path} of {view}, which nobody has written, is read by the host")
    }
}
