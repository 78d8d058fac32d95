//! What a shader binds, and where its parameters and tables lie.

use std::collections::BTreeMap;

use ka_runtime::ir::{self, BufferId, Op, Type};
use ka_runtime::passes::split_param;

use super::unit::Usage;

/// The bind group of the storage buffers: those of [`Interface::buffers`] in order, and then the tables.
pub(crate) const BUFFER_GROUP: u32 = 0;
/// The bind group of the uniform buffer that holds the parameters.
pub(crate) const PARAM_GROUP: u32 = 1;

/// The parameters start with a word of zeros, which the driver's compiler cannot know.
pub(super) const ZERO_BYTES: u32 = 8;

/// What a launch must pass to a shader.
pub(crate) struct Interface {
    /// The buffers that the kernel uses, but for the shared ones, by rising id.
    pub buffers: Vec<Binding>,
    /// The parameter words that the kernel reads, by rising offset.
    pub params: Vec<Param>,
    /// The size of the parameters.
    pub param_bytes: u32,
    /// The entries of every table that the kernel reads. In the shader's text they would be copied for each item.
    pub tables: Vec<u8>,
    /// Where each of those tables starts, in bytes.
    pub(super) table_offsets: BTreeMap<ir::TableId, u32>,
}

/// How a kernel uses a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub buffer: BufferId,
    pub is_written: bool,
}

/// A parameter word, read as one type.
#[derive(Clone, Copy)]
pub(crate) struct Param {
    pub word: u32,
    pub(super) ty: Type,
    pub(super) offset: u32,
}

impl Interface {
    pub(super) fn of(kernel: &ir::Kernel, usages: &BTreeMap<BufferId, Usage>) -> Self {
        let globals = usages.iter().filter(|(id, _)| kernel.buffers[id.index()].shared.is_none());
        let buffers = globals.map(|(&buffer, usage)| Binding { buffer, is_written: usage.is_written }).collect();
        let (mut tables, mut table_offsets) = (Vec::new(), BTreeMap::new());
        for value in kernel.live_values() {
            if let Op::Lookup(table, _) = kernel.op(value) {
                table_offsets.entry(table).or_insert_with(|| append(&kernel.tables[table.index()], &mut tables));
            }
        }

        // The wide ones go first, so that none needs padding.
        let mut used = kernel.used_params();
        used.sort_by_key(|&(word, ty)| (std::cmp::Reverse(ty.bits()), word, ty));
        used.dedup();
        let mut end = ZERO_BYTES;
        let place = |(word, ty): (u32, Type)| {
            let offset = end;
            end += ty.bits() / 8;
            Param { word, ty, offset }
        };
        let params = used.into_iter().map(place).collect();
        Self { buffers, params, param_bytes: end.next_multiple_of(16), tables, table_offsets }
    }

    /// Whether each storage buffer is written, in the order of the bindings.
    pub fn storage_bindings(&self) -> impl Iterator<Item = bool> {
        self.buffers.iter().map(|binding| binding.is_written).chain((!self.tables.is_empty()).then_some(false))
    }

    /// Lays a launch's parameter words out in `zeros`, as the shader reads them.
    pub fn pack_params(&self, words: &[u64], zeros: &mut [u8]) {
        for param in &self.params {
            let (bytes, place) = (split_param(words, param.word).to_le_bytes(), &mut zeros[param.offset as usize..]);
            if param.ty.bits() == 64 {
                place[..8].copy_from_slice(&bytes)
            } else {
                place[..4].copy_from_slice(&bytes[..4])
            }
        }
    }
}

fn append(table: &ir::Table, bytes: &mut Vec<u8>) -> u32 {
    let offset = bytes.len() as u32;
    bytes.extend(table.bits.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(table.ty.bits() as usize / 8)));
    offset
}
