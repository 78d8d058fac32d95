//! Device memory, and the bind groups that hand it to shaders.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ka_runtime::{ErrorKind, Result, bail};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wgpu::BufferUsages;

use crate::context::Context;

/// How many bind groups are kept. Dropping a memory looks at each.
const MAX_BIND_GROUPS: usize = 1024;

/// An allocation.
pub(crate) struct DeviceMemory {
    /// Whole words, and at least one scalar of any type, as a binding must have.
    pub buffer: wgpu::Buffer,
    /// The bytes that were asked for.
    pub len: usize,
    /// The number of the last batch that binds it, or zero.
    pub last_batch: AtomicU64,
    id: u64,
    pool: Arc<Pool>,
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        if *self.last_batch.get_mut() != 0 {
            self.pool.bind_groups.lock().retain(|key, _| key.iter().all(|&(id, _)| id != self.id));
        }
        self.pool.dropped_bytes.fetch_add(self.buffer.size(), Relaxed);
    }
}

/// For each binding, a memory's id and whether it is written.
///
/// That fixes the layout too, and wgpu takes equal layouts as one, so programs share their bind groups.
type Bindings = SmallVec<[(u64, bool); 8]>;

/// What the memories of a device share.
#[derive(Default)]
pub(crate) struct Pool {
    /// The size of the memories dropped since the device was last idle, which queued work may still hold.
    pub dropped_bytes: AtomicU64,
    next_id: AtomicU64,
    bind_groups: Mutex<FxHashMap<Bindings, wgpu::BindGroup>>,
}

impl Pool {
    pub fn allocate(self: &Arc<Self>, context: &Context, len: usize) -> Result<DeviceMemory> {
        let limits = &context.limits;
        // Shaders find bytes with 32-bit sums.
        let limit = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u32::MAX.into()) / 4 * 4;
        if len as u64 > limit {
            bail!(
                Unsupported,
                "an array of {len} bytes is past this wgpu adapter's limit of {limit} bytes for a storage buffer \
                 (max_storage_buffer_binding_size); split it or use another device"
            );
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer = context.create_buffer((len as u64).next_multiple_of(4).max(8), usage)?;
        let id = self.next_id.fetch_add(1, Relaxed);
        Ok(DeviceMemory { buffer, len, last_batch: AtomicU64::new(0), id, pool: Arc::clone(self) })
    }

    /// The bind group of these memories, each with whether it is written, for use in the batch numbered `batch`.
    pub fn bind_group(
        &self,
        context: &Context,
        layout: &wgpu::BindGroupLayout,
        memories: &[(&DeviceMemory, bool)],
        batch: u64,
    ) -> Result<wgpu::BindGroup> {
        memories.iter().for_each(|(memory, _)| memory.last_batch.store(batch, Relaxed));
        let key: Bindings = memories.iter().map(|&(memory, is_written)| (memory.id, is_written)).collect();
        let mut bind_groups = self.bind_groups.lock();
        if let Some(known) = bind_groups.get(&key) {
            return Ok(known.clone());
        }
        // wgpu would find this only in the batch, and drop every launch there.
        if key.iter().any(|&(id, is_written)| is_written && key.contains(&(id, false))) {
            bail!(InvalidArgument, "wgpu cannot bind one array both for reading and for writing in a launch");
        }
        let entries: Vec<_> = (0..)
            .zip(memories)
            .map(|(binding, (memory, _))| wgpu::BindGroupEntry { binding, resource: memory.buffer.as_entire_binding() })
            .collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout, entries: &entries };
        let created = context
            .attempt(ErrorKind::Driver, "bind a launch's arrays", || context.device.create_bind_group(&descriptor))?;
        if bind_groups.len() == MAX_BIND_GROUPS {
            bind_groups.clear();
        }
        bind_groups.insert(key, created.clone());
        Ok(created)
    }
}
