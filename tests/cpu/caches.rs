//! A device forgets the compiled kernels that it has not used for longest.

use ka::Result;
use ka::prelude::*;

use crate::spans::compilations;

/// More than a device keeps.
const MANY: usize = 1500;

#[test]
fn old_variants_are_evicted_and_those_in_use_stay() -> Result<()> {
    #[kernel]
    fn count(item: Item, out: &mut View<isize>) {
        out[item.global()] = item.count();
    }
    let device = Device::named("cpu:closures")?;
    let mut out = device.zeros([MANY])?;
    let recording = device.record(|| device.launch(3.static_extent(), count(&mut out)))?;
    let mut launch = |len: usize| device.launch(len.static_extent(), count(&mut out));
    let all = compilations(|| (2..MANY).try_for_each(|len| launch(len).and(launch(1)).map(drop)))?;
    assert_eq!(all, [0, MANY - 2]);
    assert_eq!([compilations(|| launch(MANY - 1))?, compilations(|| launch(2))?], [[0, 0], [0, 1]]);
    recording.replay()?;
    assert_eq!(out.slice(0..4)?.to_vec()?, [3, 3, 3, MANY as isize - 1]);
    Ok(())
}

#[test]
fn old_instances_are_evicted() -> Result<()> {
    #[kernel]
    fn first(_: Item, out: &mut View<bool>, options: [Option<()>; 11]) {
        out[0] = options[0].is_some();
    }
    let device = Device::named("cpu:closures")?;
    let mut out = device.zeros([1])?;
    let options = |bits: usize| std::array::from_fn(|bit| (bits >> bit & 1 == 1).then_some(()));
    let mut launch = |bits| device.launch(1, first(&mut out, options(bits)));
    (0..MANY).try_for_each(|bits| launch(bits).map(drop))?;
    assert_eq!([compilations(|| launch(MANY - 2))?, compilations(|| launch(1))?], [[0, 0], [1, 1]]);
    assert!(out.get(0)?);
    Ok(())
}
