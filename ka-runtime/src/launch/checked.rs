//! A launch on the `check` device, which is compared with the kernel as rustc compiled it.

use std::sync::Arc;

use super::Purpose;
use super::fault::Fault;
use super::instance::Instance;
use super::variant::Variant;
use crate::check::{Comparison, Original, Reference};
use crate::space::Space;
use crate::types::Flat;
use crate::{Queue, Result};

impl Queue {
    /// Runs a launch, and makes a difference its fault. `flat` holds the arguments of the call `original`.
    ///
    /// A replay has no arguments to run the original with. So a launch is compared when it is recorded, on what its
    /// arrays hold then, and a difference is its error.
    ///
    /// # Safety
    /// The caller owns the call, and does not use what `flat` borrows from it again.
    #[cold]
    pub(super) unsafe fn run_compared(
        &self,
        instance: &Arc<Instance>,
        reference: Result<&Reference, &String>,
        space: &mut Space,
        flat: &mut Flat,
        original: &dyn Original,
    ) -> Result<Arc<Variant>> {
        let comparison =
            (!space.is_empty()).then(|| Comparison::prepare(self, instance, reference, space, flat)).flatten();
        let variant = self.run(instance, space, flat, Purpose::Launch)?;
        let Some(comparison) = comparison else { return Ok(variant) };
        let (written, has_run) = (comparison.written(), !self.is_recording());
        // SAFETY: the launch has ended, and the caller vouches for the rest.
        let Some(difference) = (unsafe { comparison.finish(original, has_run) }) else { return Ok(variant) };
        let fault = Fault::with_message(difference);
        if has_run {
            self.log().found(&fault);
            written.iter().flatten().for_each(|array| array.mark.set(Some(&fault)));
        }
        let is_returned = !has_run || self.device.settings.is_synchronous || written.iter().any(Option::is_none);
        if is_returned { Err(fault.report()) } else { Ok(variant) }
    }
}
