//! Updating halos, by itself or behind a launch's interior.

use std::fmt::Write;

use ka_runtime::backend::Space;
use ka_runtime::{Result, Shell, bail};

use super::channel::{AnyField, Channel};
use super::decomposition::Margins;
use super::{Decomposition, Fields};
use crate::prelude::*;

/// How many channels, and how many split lists, a decomposition keeps.
const MOST_CHANNELS: usize = 64;
const MOST_LISTS: usize = 8;
/// The least thickness of a shell on the last axis, so that its rows fill a cache line and a vector.
const LEAST_ROW: usize = 16;
/// Where launches keep the host busy, the interior runs in slabs of this share while the exchange needs MPI's attention.
const SLAB_SHARE: usize = 8;
const LEAST_SLAB_ITEMS: usize = 1 << 16;

/// A part of the space of [`Decomposition::overlap`], to launch over.
#[derive(Clone, Debug)]
pub struct Part<const N: usize>(Kind<N>);

#[derive(Clone, Debug)]
enum Kind<const N: usize> {
    Box(Region<N>),
    Shell(Box<Shell<N>>),
    List(IndexList<N>),
}

impl<const N: usize> Part<N> {
    /// Takes some layers off the front of a large box, unless few would be left.
    fn take_slab(&mut self, whole_items: usize) -> Option<Self> {
        let items = (whole_items / SLAB_SHARE).max(LEAST_SLAB_ITEMS);
        let Kind::Box(region) = &mut self.0 else { return None };
        let (extent, len) = (*region.shape().first()?, region.len());
        let layers = (len >= 2 * items).then(|| items.div_ceil(len / extent))?;
        let slab = region.face(0, Side::Low, layers);
        *region = region.face(0, Side::High, extent - layers);
        Some(Self(Kind::Box(slab)))
    }
}

impl<const N: usize> IndexSpace<N> for Part<N> {
    fn space(&self) -> Result<Space<'_>> {
        match &self.0 {
            Kind::Box(region) => region.space(),
            Kind::Shell(shell) => shell.space(),
            Kind::List(list) => list.as_space(),
        }
    }
}

/// What is kept from one exchange to the next, the most recently used last.
#[derive(Default)]
pub(super) struct Caches<const N: usize> {
    channels: Channels<N>,
    /// A list, the box of an interior, and the list's parts outside and within that.
    lists: Vec<(IndexList<N>, Region<N>, [IndexList<N>; 2])>,
}

type Channels<const N: usize> = Vec<(Margins<N>, Box<dyn Channel>)>;

/// Takes the last entry that is wanted out of a cache.
fn take<T>(cache: &mut Vec<T>, is_wanted: impl FnMut(&T) -> bool) -> Option<T> {
    cache.iter().rposition(is_wanted).map(|place| cache.remove(place))
}

fn put_back<T>(cache: &mut Vec<T>, entries: impl IntoIterator<Item = T>, most: usize) {
    let before = cache.len();
    cache.extend(entries);
    cache.drain(..cache.len().saturating_sub(most).min(before));
}

impl<const N: usize> Decomposition<'_, N> {
    /// Gives each index in the margins of some arrays the value that its owner has, corners included. It is collective.
    ///
    /// The arrays may differ in type and in margins. A fault that has spoilt cells on their way to another rank is
    /// the error on every rank.
    pub fn update_halos(&self, mut fields: impl Fields<N>) -> Result<()> {
        self.exchange(&mut fields, |_, _| Ok(None), |_, _| Ok(()))
    }

    /// Runs a launch that writes some arrays, and updates their halos while most of it runs. It is collective.
    ///
    /// `space` is a box or an index list. `launch` is called with parts of it that cover it once, and with the arrays:
    /// first for the shell that lies near other ranks, then for the interior. The result is that of one launch over
    /// the space and then [`update_halos`](Self::update_halos), unless the kernel uses its position or its group.
    ///
    /// Ranks call `launch` different numbers of times, so it must do nothing collective. If it fails in the interior,
    /// the other ranks may hear of that only at their next collective call.
    ///
    /// For the interior the arrays lack the cells that are being sent. So an item may reach as far from its own index
    /// in them as their halo is thick, and faults if it reaches further into those cells.
    pub fn overlap<F: Fields<N>, R>(
        &self,
        space: impl IndexSpace<N>,
        mut fields: F,
        launch: impl FnMut(Part<N>, F::Views<'_>) -> Result<R>,
    ) -> Result<()> {
        let (launch, unsent) = (std::cell::RefCell::new(launch), std::cell::Cell::new([[0; 2]; N]));
        let run = |fields: &mut F, part: Part<N>, cut: &dyn Fn(Region<N>) -> Region<N>| {
            if part.item_count()? == 0 {
                Ok(())
            } else {
                fields.with_views(cut, |views| launch.borrow_mut()(part, views).map(drop))
            }
        };
        let start = |fields: &mut F, channels: &Channels<N>| {
            let width = |axis: usize| channels.iter().flat_map(|(margins, _)| margins[axis]).max().unwrap_or(0);
            unsent.set(std::array::from_fn(|axis| [width(axis); 2]));
            let thickness = |axis: usize| (2 * width(axis)).max(if axis > 0 && axis + 1 == N { LEAST_ROW } else { 0 });
            let (shell, interior) = self.split(&space, std::array::from_fn(|axis| [thickness(axis); 2]))?;
            run(fields, shell, &|array| array).map(|()| Some(interior))
        };
        self.exchange(&mut fields, start, |fields, part| {
            run(fields, part, &|array| self.away_from_others(array, unsent.get()))
        })
    }

    /// The shell of a space, of these thicknesses, and its interior.
    fn split(&self, space: &impl IndexSpace<N>, layers: Margins<N>) -> Result<(Part<N>, Part<N>)> {
        space.item_count()?;
        if let Some(region) = space.as_region() {
            let interior = self.away_from_others(region, layers);
            return Ok((Part(Kind::Shell(Box::new(region.minus(interior)))), Part(Kind::Box(interior))));
        }
        let Some(list) = space.as_list() else {
            bail!(
                InvalidArgument,
                "`overlap` takes a box or an index list; launch over this space, then `update_halos`"
            );
        };
        let (interior, lists) =
            (self.away_from_others(self.block().grow(1), layers), &mut self.caches.borrow_mut().lists);
        let known = take(lists, |(known, region, _)| known.is_same(&list) && *region == interior);
        let parts =
            known.map_or_else(|| Ok([list.outside(interior)?, list.within(interior)?]), |(.., parts)| Ok(parts))?;
        put_back(lists, [(list, interior, parts.clone())], MOST_LISTS);
        Ok(parts.map(|part| Part(Kind::List(part))).into())
    }

    /// A channel for each array, and what the ranks must agree on.
    fn channels(&self, fields: &[Box<dyn AnyField<N> + '_>], step: &mut String) -> Result<Channels<N>> {
        let channel = |field: &dyn AnyField<N>| {
            let margins = self.margins(field.region())?;
            let _ = write!(step, " `{}` with margins {margins:?},", field.element());
            let known = take(&mut self.caches.borrow_mut().channels, |(known, channel)| {
                *known == margins && field.suits(&**channel)
            });
            known.map_or_else(|| Ok((margins, field.open(self.world.rank(), &self.neighbours(margins)?)?)), Ok)
        };
        fields.iter().map(|field| &**field).map(channel).collect()
    }

    /// `start` does what must come before the exchange, and gives the part for `run` to launch during it.
    fn exchange<F: Fields<N>>(
        &self,
        fields: &mut F,
        start: impl FnOnce(&mut F, &Channels<N>) -> Result<Option<Part<N>>>,
        mut run: impl FnMut(&mut F, Part<N>) -> Result<()>,
    ) -> Result<()> {
        let mut step = "updates the halos of".to_owned();
        let get_ready = || {
            let mut channels = self.channels(&fields.each(), &mut step)?;
            let mut interior = start(fields, &channels)?;
            fields.each().iter().zip(&mut channels).try_for_each(|(field, (_, channel))| field.pack(&mut **channel))?;
            // A device that queues works on the interior while the host waits for the packed cells.
            if channels.iter().all(|(_, channel)| channel.queue().description().limits.queued) {
                interior.take().map_or(Ok(()), |part| run(fields, part))?;
                channels.iter().try_for_each(|(_, channel)| channel.queue().flush())?;
            }
            channels.iter_mut().try_for_each(|(_, channel)| channel.wait_until_packed())?;
            Ok((channels, interior))
        };
        let ready = { get_ready }();
        let _ = write!(step, " over {self:?}");
        let (mut channels, interior) = match ready {
            Ok(ready) => ready,
            Err(error) => return self.world.agree(&step, Err(error)),
        };

        let mut vote = self.world.vote(&step, None)?;
        for is_send in [false, true] {
            // SAFETY: the channels outlive the vote, and are not used until it has been concluded.
            channels.iter_mut().for_each(|(_, channel)| unsafe { channel.post(&mut vote.messages, is_send) });
        }
        let launched = interior.map_or(Ok(()), |mut rest| {
            let items = rest.item_count()?;
            while !vote.has_ended()
                && let Some(slab) = rest.take_slab(items)
            {
                run(fields, slab)?;
            }
            run(fields, rest)
        });
        vote.conclude().and(launched)?;
        fields
            .each()
            .iter_mut()
            .zip(&mut channels)
            .try_for_each(|(field, (_, channel))| field.unpack(&mut **channel))?;
        put_back(&mut self.caches.borrow_mut().channels, channels, MOST_CHANNELS);
        Ok(())
    }
}
