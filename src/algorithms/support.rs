//! What several algorithms need.

use std::ops::Deref;

use crate::__private::Arguments;
use crate::__private::algorithms::call_at;
use crate::prelude::*;
use crate::{Call, Queue, Result, bail, func};

/// The items of a group that fills a GPU's compute unit well, and that WebGPU promises.
const GROUP_SIZE: usize = 256;

/// The type of a parameter that takes `func!(|a, b| ..)`, which can then be passed to several launches.
macro_rules! function {
    (($($param:ty),*) -> $result:ty) => {
        $crate::Func<($($param,)*), impl Fn($($param),*) -> $result + Copy, impl $crate::DeviceType + Copy>
    };
}
pub(crate) use function;

/// A queue whose launches go by the name of the algorithm that the user has called, so that errors name that.
pub struct NamedQueue<'a> {
    queue: &'a Queue,
    name: &'static str,
}

pub fn named<'a>(queue: &'a Queue, name: &'static str) -> NamedQueue<'a> {
    NamedQueue { queue, name }
}

impl NamedQueue<'_> {
    pub fn launch<K, const N: usize>(&self, space: impl IndexSpace<N>, call: Call<K, impl Arguments, N>) -> Result<()> {
        self.queue.launch(space, call.of_algorithm(self.name)).map(drop)
    }
}

impl Deref for NamedQueue<'_> {
    type Target = Queue;

    fn deref(&self) -> &Queue {
        self.queue
    }
}

/// A user's function of an index, whose faults name that index as their item.
pub fn indexed<T, const N: usize>(value: function!(([isize; N]) -> T)) -> function!(([isize; N]) -> T) {
    func!(move |at: [isize; N]| call_at(at, (), |at: [isize; N], _: ()| (value)(at)))
}

/// One function for all that convert nothing, so that they share their kernels.
pub fn itself<T: Element>() -> function!((T) -> T) {
    func!(|value: T| value)
}

/// The usual size of a group on a device. It is a power of two.
pub fn group_size(queue: &Queue) -> usize {
    1 << GROUP_SIZE.min(queue.description().limits.max_group_size).ilog2()
}

/// The index of the element that lies this far from a view's first.
#[device]
pub fn shifted<T, const N: usize>(view: &View<T, N>, place: [isize; N]) -> [isize; N] {
    std::array::from_fn(|axis| view.origin()[axis] + place[axis])
}

/// Runs something that writes one value to a device, and waits for that.
pub fn read_one<T: Element>(queue: &Queue, write: impl FnOnce(&mut View<T>) -> Result<()>) -> Result<T> {
    Ok(new_over(queue, Region::new([1]), write)?.to_vec()?[0])
}

/// Waits for the last of some running counts.
pub fn total(ends: &View<u32>) -> Result<usize> {
    Ok(if ends.is_empty() { 0 } else { ends.get([ends.len() as isize - 1])? as usize })
}

/// Checks that two views have one shape. Their origins may differ.
pub fn require_same_shape<A, B, const N: usize>(algorithm: &str, a: &View<A, N>, b: &View<B, N>) -> Result<()> {
    if a.shape() != b.shape() {
        bail!(InvalidArgument, "`{algorithm}` needs views of one shape, not {a} and {b}");
    }
    Ok(())
}

/// Checks that a view has room for exactly one result.
pub fn require_one_element<T, const M: usize>(out: &View<T, M>) -> Result<()> {
    if out.len() != 1 {
        bail!(InvalidArgument, "the result is one element, so it cannot be written to {out}");
    }
    Ok(())
}

/// Checks that 32 bits can count some elements. Wider counters would slow every call down.
pub fn require_countable(algorithm: &str, len: usize) -> Result<()> {
    if u32::try_from(len).is_err() {
        bail!(Unsupported, "{algorithm} takes at most {} elements at once, not {len}", u32::MAX);
    }
    Ok(())
}

/// Only a launch can tell the indices of a space that is not a box.
#[kernel]
pub fn evaluate<T: Element, const N: usize>(item: Item<N>, values: &mut View<T>, value: impl Fn([isize; N]) -> T) {
    values[item.position()] = value(item.global());
}

/// Gives `work` the elements in row-major order, from index zero. They are copied if they are not evenly spaced.
pub fn as_line<T: Element, R, const N: usize>(
    queue: &Queue,
    values: &View<T, N>,
    work: impl FnOnce(&View<T>) -> Result<R>,
) -> Result<R> {
    match values.flat() {
        Ok(line) => work(&line),
        Err(_) => work(&*queue.copy_of(values)?.flat()?),
    }
}

/// As [`as_line`], for work that changes the elements.
pub fn as_line_mut<T: Element, const N: usize>(
    queue: &Queue,
    values: &mut View<T, N>,
    work: impl FnOnce(&mut View<T>) -> Result<()>,
) -> Result<()> {
    if let Ok(mut line) = values.flat_mut() {
        return work(&mut line);
    }
    let mut packed = queue.copy_of(values)?;
    work(&mut *packed.flat_mut()?)?;
    copy(queue, values, &packed)
}

/// As [`as_line_mut`], for work that writes every element and reads none.
pub fn write_line<T: Element, const N: usize>(
    queue: &Queue,
    out: &mut View<T, N>,
    write: impl FnOnce(&mut View<T>) -> Result<()>,
) -> Result<()> {
    if let Ok(mut line) = out.flat_mut() {
        return write(&mut line);
    }
    let packed = new_over(queue, out.region(), |packed| write(&mut *packed.flat_mut()?))?;
    copy(queue, out, &packed)
}

/// Copies on this queue, or to host memory.
pub fn copy<T: Element, const N: usize>(queue: &Queue, to: &mut View<T, N>, from: &View<T, N>) -> Result<()> {
    if to.queue().is_some() { queue.copy(to, from) } else { to.copy_from(from) }
}

/// A new array with the indices of a region, which `write` fills.
pub fn new_over<T: Element, const N: usize>(
    queue: &Queue,
    region: Region<N>,
    write: impl FnOnce(&mut View<T, N>) -> Result<()>,
) -> Result<Array<T, N>> {
    let mut out = queue.uninit(region.shape())?.with_origin(region.origin());
    write(&mut out).map(|()| out)
}
