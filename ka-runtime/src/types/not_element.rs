//! Protects the invariants of a device type's private fields.

use super::{Declaration, DeviceType, Flat, Record, RecordKind, Ty, Variant};

/// A field that keeps a derived device type from being an [`Element`](super::Element).
///
/// Safe code can make an element from any bits, through `uninit` or a race, so an element can have no invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotElement {}

#[diagnostic::do_not_recommend]
impl Record for NotElement {
    const DECLARATION: &'static Declaration = &Declaration::new(
        "NotElement",
        RecordKind::Struct,
        &[Variant { name: "NotElement", fields: &[], discriminant: 0 }],
    );
}

// SAFETY: it has no parts.
unsafe impl DeviceType for NotElement {
    fn ty() -> Ty {
        Ty::Record(Self::DECLARATION, vec![Vec::new()])
    }

    fn flatten<'a>(&'a self, _: &mut Flat<'a>) {}
}
