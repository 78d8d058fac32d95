//! Fits a launch's buffers into the bindings that a device has.
//!
//! A buffer usually gets one binding. One that is too large gets several *windows*. If bindings then run short,
//! small buffers share one: they are copied into a *pack*.

use std::collections::BTreeMap;

use ka_runtime::ir::{self, BufferId, Type};
use ka_runtime::{Result, bail};

use crate::memory::WORD;
use crate::shader::{Unit, Usage};
use crate::target::Target;

/// A buffer in a pack starts at a multiple of the widest scalar's size.
pub(crate) const PACK_ALIGNMENT: u64 = 8;

/// A storage buffer of a shader.
#[derive(Clone, PartialEq)]
pub(crate) struct Binding {
    pub content: Content,
    pub is_written: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Content {
    Whole(BufferId),
    /// `1 << shift` elements of a buffer, or the rest of it. The windows of a buffer are bound in a row.
    Window {
        buffer: BufferId,
        number: u64,
        shift: u32,
    },
    /// Buffers one after another, as one array of this unit.
    Pack(Vec<BufferId>, Unit),
}

/// What a kernel needs of its bindings, whatever memories it is launched on.
pub(crate) struct Needs {
    name: String,
    /// The buffers that it uses, but for the shared ones, by rising id.
    pub buffers: Vec<Need>,
    has_tables: bool,
}

pub(crate) struct Need {
    pub buffer: BufferId,
    pub element_size: u64,
    pub is_written: bool,
    /// The unit of a pack that it could be in.
    unit: Unit,
}

/// The most bytes in one binding. Shaders find bytes with 32-bit sums.
fn max_binding_bytes(limits: &wgpu::Limits) -> u64 {
    limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u32::MAX.into()) / WORD * WORD
}

fn max_bindings(limits: &wgpu::Limits) -> usize {
    // On Metal the parameters take a place among the buffers.
    let all_but_params = limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1);
    limits.max_storage_buffers_per_shader_stage.min(limits.max_bindings_per_bind_group).min(all_but_params) as usize
}

impl Needs {
    pub fn of(kernel: &ir::Kernel, target: Target) -> Self {
        let need = |(buffer, usage): (BufferId, Usage)| {
            let declared = &kernel.buffers[buffer.index()];
            let unit = Some(usage.unit(declared, target)).filter(|unit| unit.is_atomic);
            let (element_size, unit) = (declared.element.size.into(), unit.unwrap_or(Unit::plain(Type::I32)));
            declared.shared.is_none().then_some(Need { buffer, element_size, is_written: usage.is_written, unit })
        };
        let has_tables = kernel.live_values().into_iter().any(|value| matches!(kernel.op(value), ir::Op::Lookup(..)));
        Self {
            name: kernel.name.clone(),
            buffers: Usage::of(kernel).into_iter().filter_map(need).collect(),
            has_tables,
        }
    }

    /// A binding for each buffer, as on a device without limits.
    pub fn unlimited(&self) -> Vec<Binding> {
        self.buffers.iter().map(|need| need.binding(Content::Whole(need.buffer))).collect()
    }

    /// The bindings for memories of these sizes, one for each of [`buffers`](Self::buffers).
    pub fn fit(&self, sizes: &[u64], limits: &wgpu::Limits) -> Result<Vec<Binding>> {
        let (name, most_bytes, most) = (&self.name, max_binding_bytes(limits), max_bindings(limits));
        let (mut bindings, mut small) = (BTreeMap::new(), Vec::new());
        for (need, &size) in self.buffers.iter().zip(sizes) {
            if size <= most_bytes {
                bindings.insert((need.buffer, 0), need.binding(Content::Whole(need.buffer)));
                small.push((need, size.next_multiple_of(PACK_ALIGNMENT)));
                continue;
            }
            let Some(shift) = need.window_shift(limits) else {
                bail!(
                    Unsupported,
                    "{name} has an array of {size} bytes whose elements are too large to spread over bindings of \
                     {most_bytes} bytes (max_storage_buffer_binding_size)"
                );
            };
            // Less than an element may be left at the end of a memory.
            for number in 0..(size / need.element_size).div_ceil(1 << shift) {
                let window = Content::Window { buffer: need.buffer, number, shift };
                bindings.insert((need.buffer, number), need.binding(window));
            }
        }

        // What is only read need not be copied back, nor copied again until it changes, so it is packed first.
        small.sort_by_key(|&(need, size)| (need.is_written, need.unit, size));
        let room = most.saturating_sub(self.has_tables.into());
        let mut open: Option<(&Need, Vec<BufferId>, u64)> = None;
        for (need, size) in small {
            match &mut open {
                _ if bindings.len() <= room => break,
                Some((first, members, bytes)) if first.packs_with(need) && *bytes + size <= most_bytes => {
                    members.push(need.buffer);
                    *bytes += size;
                    bindings.remove(&(need.buffer, 0));
                    bindings.insert((first.buffer, 0), first.binding(Content::Pack(members.clone(), first.unit)));
                }
                _ => open = Some((need, vec![need.buffer], size)),
            }
        }
        let count = bindings.len() + usize::from(self.has_tables);
        if count > most {
            bail!(
                Unsupported,
                "the arrays of {name} need {count} storage buffers of {most_bytes} bytes \
                 (max_storage_buffer_binding_size), and this wgpu device's limit is {most} \
                 (max_storage_buffers_per_shader_stage); use fewer or smaller arrays in one kernel"
            );
        }
        Ok(bindings.into_values().collect())
    }
}

impl Need {
    fn binding(&self, content: Content) -> Binding {
        Binding { content, is_written: self.is_written }
    }

    fn packs_with(&self, other: &Self) -> bool {
        (self.is_written, self.unit) == (other.is_written, other.unit)
    }

    /// The logarithm of the most elements in a window, if each window then starts where a binding may.
    fn window_shift(&self, limits: &wgpu::Limits) -> Option<u32> {
        let shift = max_binding_bytes(limits).checked_div(self.element_size)?.checked_ilog2()?.min(30);
        let alignment = WORD.max(limits.min_storage_buffer_offset_alignment.into());
        (self.element_size << shift).is_multiple_of(alignment).then_some(shift)
    }
}
