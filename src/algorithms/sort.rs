//! Stable sorts by keys that are numbers.

use super::keys::SortKey;
use super::map::{map, map_elements, tabulate};
use super::radix::{Payload, passes, sort_by_digit};
use super::support::{NamedQueue, as_line_mut, copy, function, named, new_over, require_countable, require_same_shape};
use crate::prelude::*;
use crate::{Queue, Result, func};

fn sort_line<K: SortKey, V: Element>(
    queue: &NamedQueue,
    keys: &mut View<K>,
    values: Option<&mut View<V>>,
) -> Result<()> {
    require_countable("sorting", keys.len())?;
    let mut spare_keys = queue.uninit(keys.shape())?;
    let mut spare_values = values.as_ref().map(|values| queue.uninit(values.shape())).transpose()?;
    let (mut keys, mut values) = ([keys, &mut spare_keys], values.zip(spare_values.as_deref_mut()).map(<[_; 2]>::from));
    for shift in passes::<K>() {
        let [from, to] = &mut keys;
        sort_by_digit(queue, to, from, values.as_mut().map(|[from, to]| Payload { to, from }), shift)?;
        keys.reverse();
        values.iter_mut().for_each(|values| values.reverse());
    }
    if passes::<K>().len() % 2 == 1 {
        let [from, to] = keys;
        copy(queue, to, from)?;
        values.map_or(Ok(()), |[from, to]| copy(queue, to, from))?;
    }
    Ok(())
}

/// Sorts the elements of a view into ascending row-major order.
pub fn sort<K: SortKey, const N: usize>(queue: &Queue, keys: &mut View<K, N>) -> Result<()> {
    as_line_mut(queue, keys, |keys| sort_line::<K, u32>(&named(queue, "sort"), keys, None))
}

/// Sorts keys, and moves the values of a view of the same shape with them. Equal keys keep their order.
pub fn sort_pairs<K: SortKey, V: Element, const N: usize>(
    queue: &Queue,
    keys: &mut View<K, N>,
    values: &mut View<V, N>,
) -> Result<()> {
    require_same_shape("sort_pairs", keys, values)?;
    sort_together(&named(queue, "sort_pairs"), keys, values)
}

fn sort_together<K: SortKey, V: Element, const N: usize>(
    queue: &NamedQueue,
    keys: &mut View<K, N>,
    values: &mut View<V, N>,
) -> Result<()> {
    as_line_mut(queue, keys, |keys| as_line_mut(queue, values, |values| sort_line(queue, keys, Some(values))))
}

/// Sorts elements by a key, which is computed once for each. Those with equal keys keep their order.
pub fn sort_by_key<T: Element, K: SortKey, const N: usize>(
    queue: &Queue,
    values: &mut View<T, N>,
    key: function!((T) -> K),
) -> Result<()> {
    let queue = &named(queue, "sort_by_key");
    let mut keys = new_over(queue, values.region(), |keys| map_elements(queue, keys, values, key))?;
    sort_together(queue, &mut keys, values)
}

/// The indices of a view in the order that sorts it. Those of equal keys ascend.
pub fn argsort<K: SortKey>(queue: &Queue, keys: &View<K>) -> Result<Array<isize>> {
    let (mut sorted, [origin]) = (map(queue, keys, func!(|key: K| key))?.with_origin([0]), keys.origin());
    let mut places = tabulate(queue, sorted.region(), func!(|[place]: [isize; 1]| place as u32))?;
    sort_line(&named(queue, "argsort"), &mut sorted, Some(&mut places))?;
    map(queue, &places, func!(|place: u32| origin + place as isize))
}
