//! Values with private invariants, which safe code must not be able to make with other fields.

use std::marker::PhantomData;

use ka::backend::Space;
use ka::prelude::*;
use ka::random::Rng;

use crate::devices::on_each_device;

/// Tells whether a type is an element: the inherent constant hides the trait's where it applies.
struct Probe<T>(PhantomData<T>);

impl<T: Element> Probe<T> {
    const IS_ELEMENT: bool = true;
}

trait Otherwise {
    const IS_ELEMENT: bool = false;
}

impl<T> Otherwise for Probe<T> {}

#[test]
fn no_array_can_hold_a_type_with_an_invariant() {
    #[derive(Clone, Copy, DeviceType)]
    struct Wrapper(ka::Subgroup);

    let found = [
        Probe::<u32>::IS_ELEMENT,
        Probe::<ka::Subgroup>::IS_ELEMENT,
        Probe::<Option<Wrapper>>::IS_ELEMENT,
        Probe::<Item>::IS_ELEMENT,
        Probe::<ka::Checkerboard<2>>::IS_ELEMENT,
    ];
    assert_eq!(found, [true, false, false, false, false]);
}

#[test]
fn a_generator_from_any_bits_goes_on_with_its_stream() -> ka::Result<()> {
    let device = Device::cpu()?;
    // The pool hands this memory to `uninit`.
    drop(device.upload(&[[1_000_000_u32; 10]])?);
    let mut generator = device.uninit::<Rng, 1>([1])?.get(0)?;
    let words = [(); 8].map(|()| generator.next_u32());
    assert!(!words[3..].contains(&0), "{words:?}");
    Ok(())
}

#[test]
fn a_space_cannot_change_the_rank_of_a_list_or_a_box() {
    struct Posing<S>(S);

    impl<S: IndexSpace<1>> IndexSpace<3> for Posing<S> {
        fn space(&self) -> ka::Result<Space<'_>> {
            self.0.space()
        }
    }
    on_each_device(|device| {
        assert!(Posing(&device.index_list(&[[5], [9]])?).as_list().is_none());
        assert_eq!(Posing(4).as_region(), None);
        Ok(())
    });
}
