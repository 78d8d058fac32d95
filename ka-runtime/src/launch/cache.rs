//! The kernels that a device has lowered and compiled, of which it keeps those that it has used most recently.
//!
//! Static extents, group shapes and the variants of enum arguments come from a program's data, so their number has no
//! bound. A `Kernel` or a `Recording` keeps its own code alive after that has been evicted.

use std::any::TypeId;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::instance::Instance;
use super::variant::Variant;
use crate::lower::Source;

/// How many variants survive an eviction. Each takes tens of kilobytes, and as native code a few of the 65,530
/// mappings that Linux gives a process.
const KEPT_VARIANTS: usize = 1024;
/// How many instances and variants are made between two evictions.
const EVICTION_PERIOD: u64 = 128;

/// The type of a space's mapping, and the algorithm that launches a kernel.
type Setting = (Option<TypeId>, Option<&'static str>);

/// The instances of one choice of a kernel's generic parameters, by their setting and the variants that enum arguments
/// hold.
type Choices = Vec<(Setting, Box<[u32]>, Arc<Instance>)>;

#[derive(Default)]
pub(crate) struct Cache {
    instances: RwLock<FxHashMap<TypeId, Choices>>,
    /// Counts the instances and the variants that have been made. Uses are dated by it.
    clock: AtomicU64,
}

impl Cache {
    #[inline]
    pub fn instance(&self, id: TypeId, source: &Source) -> Option<Arc<Instance>> {
        find(self.instances.read().get(&id)?, source)
    }

    /// Adds an instance, unless another thread has lowered the same meanwhile, and gives the one that is kept.
    pub fn insert(&self, id: TypeId, source: &Source, instance: Arc<Instance>) -> Arc<Instance> {
        self.tick();
        let mut instances = self.instances.write();
        let all = instances.entry(id).or_default();
        find(all, source).unwrap_or_else(|| {
            all.push((setting(source), source.variants.into(), instance.clone()));
            instance
        })
    }

    /// Dates a use of a variant.
    #[inline]
    pub(super) fn note_use(&self, variant: &Variant) {
        let (last, now) = (variant.last_use.load(Relaxed), self.clock.load(Relaxed));
        if last != now {
            variant.last_use.store(now, Relaxed);
            if last == Variant::UNUSED {
                self.tick();
            }
        }
    }

    #[cold]
    fn tick(&self) {
        if (self.clock.fetch_add(1, Relaxed) + 1).is_multiple_of(EVICTION_PERIOD) {
            self.evict();
        }
    }

    fn evict(&self) {
        // The copy lets launches go on meanwhile, and frees the evicted instances outside the lock.
        let all = Vec::from_iter(self.instances.read().values().flatten().map(|(.., instance)| instance.clone()));
        let mut uses = Vec::from_iter(all.iter().flat_map(|instance| instance.last_uses()));
        if uses.len().max(all.len()) <= KEPT_VARIANTS {
            return;
        }
        uses.sort_unstable();
        let oldest_kept = uses.len().checked_sub(KEPT_VARIANTS).map_or(0, |evicted| uses[evicted]);
        all.iter().for_each(|instance| instance.evict_before(oldest_kept));
        for choices in self.instances.write().values_mut() {
            choices.retain(|(.., instance)| !instance.has_no_variant());
        }
    }
}

#[inline]
fn setting(source: &Source) -> Setting {
    (source.mapping.map(|mapping| mapping.id), source.algorithm)
}

#[inline]
fn find(all: &Choices, source: &Source) -> Option<Arc<Instance>> {
    let wanted = setting(source);
    let found = all.iter().find(|(setting, variants, _)| *setting == wanted && variants.iter().eq(source.variants));
    found.map(|(.., instance)| instance.clone())
}
