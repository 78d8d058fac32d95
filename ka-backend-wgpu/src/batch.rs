//! The commands of one submission, which costs hundreds of times what a dispatch does.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ka_runtime::Result;
use ka_runtime::backend::Grid;

use crate::bound::Bound;
use crate::clock::Stamps;
use crate::context::Context;
use crate::memory::Block;
use crate::params::{ParamBuffer, Params, max_param_bytes};
use crate::shader::BUFFER_GROUP;
use crate::watchdog::PassCounter;

/// A batch is full when it has this many commands.
const MAX_COMMANDS: usize = 256;
/// It is also full when it has this many items and copied words, so that large launches start at once.
const MAX_WORK: u64 = 1 << 24;

#[derive(Clone)]
pub(crate) struct Dispatch {
    pub bound: Arc<Bound>,
    /// Where its parameters are, unless they are the batch's.
    pub params: Option<Arc<ParamBuffer>>,
    pub offset: u32,
    pub groups: [u32; 3],
    pub items: u64,
}

enum Command {
    Dispatch(Dispatch),
    Copy {
        to: (wgpu::Buffer, u64),
        from: (wgpu::Buffer, u64),
        size: u64,
    },
    Clear(wgpu::Buffer, u64),
    /// Writes the time to this query.
    Stamp(u32),
}

pub(crate) struct Batch {
    /// From 1.
    number: u64,
    commands: Vec<Command>,
    work: u64,
    /// Each submission starts by copying its parameters over those of the one before.
    own: ParamBuffer,
    max_param_bytes: usize,
    pub stamps: Stamps,
}

impl Batch {
    pub fn new(context: &Context) -> Result<Self> {
        let max_param_bytes = max_param_bytes(&context.limits);
        Ok(Self {
            number: 1,
            commands: Vec::new(),
            work: 0,
            own: ParamBuffer::new(context, Params::new(&context.limits), max_param_bytes)?,
            max_param_bytes: max_param_bytes as usize,
            stamps: Stamps::default(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    /// Whether it should be submitted now. One that is not full has room for any one more command.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.commands.len() >= MAX_COMMANDS
            || self.work >= MAX_WORK
            || self.own.params.uniform.len() >= self.max_param_bytes
            || self.stamps.are_full()
    }

    pub fn uses(&self, block: &Block) -> bool {
        // Another block may stand for a buffer that the user has.
        block.last_batch.load(Relaxed) == self.number || (block.is_exposed() && !self.is_empty())
    }

    #[inline]
    fn touch(&self, block: &Block, is_written: bool) {
        block.last_batch.store(self.number, Relaxed);
        if is_written {
            block.change();
        }
    }

    #[inline]
    fn push(&mut self, command: Command, work: u64) {
        self.commands.push(command);
        self.work = self.work.saturating_add(work);
    }

    #[inline]
    pub fn launch(&mut self, bound: Arc<Bound>, grid: &Grid, words: &[u64]) {
        let dispatch = self.own.params.dispatch(bound, grid, words);
        self.dispatch(dispatch);
    }

    #[inline]
    pub fn dispatch(&mut self, dispatch: Dispatch) {
        dispatch.bound.blocks.iter().for_each(|(block, is_written)| self.touch(block, *is_written));
        let items = dispatch.items;
        if dispatch.bound.packs.is_empty() {
            return self.push(Command::Dispatch(dispatch), items);
        }

        let bound = Arc::clone(&dispatch.bound);
        for (pack, _) in &bound.packs {
            for member in &pack.members {
                let version = member.block.version();
                if std::mem::replace(&mut *member.copied.lock(), version) != version || version.is_none() {
                    self.copy((&pack.block, member.offset), (&member.block, 0), member.block.size);
                }
            }
        }
        self.push(Command::Dispatch(dispatch), items);
        for (pack, _) in bound.packs.iter().filter(|(_, is_written)| *is_written) {
            for member in &pack.members {
                self.copy((&member.block, 0), (&pack.block, member.offset), member.block.size);
                *member.copied.lock() = member.block.version();
            }
        }
    }

    /// Copies whole words between two buffers.
    pub fn copy(&mut self, (to, to_offset): (&Block, u64), from: (&Block, u64), size: u64) {
        self.touch(to, true);
        self.copy_out((&to.buffer, to_offset), from, size);
    }

    /// The same, to a buffer that is no memory's.
    pub fn copy_out(&mut self, (to, to_offset): (&wgpu::Buffer, u64), (from, offset): (&Block, u64), size: u64) {
        self.touch(from, false);
        self.push(Command::Copy { to: (to.clone(), to_offset), from: (from.buffer.clone(), offset), size }, size / 4);
    }

    /// Copies whole words from the host, no more than a launch's parameters could take.
    pub fn write(&mut self, block: &Block, offset: u64, bytes: &[u8]) {
        let (start, zeros) = self.own.params.grow(bytes.len(), false);
        zeros.copy_from_slice(bytes);
        self.touch(block, true);
        let (to, from) = ((block.buffer.clone(), offset), (self.own.buffer.clone(), start.into()));
        self.push(Command::Copy { to, from, size: bytes.len() as u64 }, 0);
    }

    /// Zeroes the first whole words of a buffer.
    pub fn clear(&mut self, block: &Block, size: u64) {
        self.touch(block, true);
        self.push(Command::Clear(block.buffer.clone(), size), size / 4);
    }

    pub fn stamp(&mut self, query: u32) {
        self.push(Command::Stamp(query), 0);
    }

    /// Copies the device's count of the passes that have ended.
    pub fn copy_count(&mut self, to: &wgpu::Buffer, counter: &PassCounter) {
        self.push(
            Command::Copy { to: (to.clone(), 0), from: (counter.buffer.clone(), 0), size: PassCounter::BYTES },
            0,
        );
    }

    /// Records the commands, and starts the next batch.
    pub fn encode(&mut self, queue: &wgpu::Queue, counter: Option<&PassCounter>, encoder: &mut wgpu::CommandEncoder) {
        if !self.own.params.uniform.is_empty() {
            queue.write_buffer(&self.own.buffer, 0, &self.own.params.uniform);
        }
        let mut rest = &self.commands[..];
        while let Some(command) = rest.first() {
            match command {
                Command::Copy { to, from, size } => encoder.copy_buffer_to_buffer(&from.0, from.1, &to.0, to.1, *size),
                Command::Clear(buffer, size) => encoder.clear_buffer(buffer, 0, Some(*size)),
                Command::Dispatch(_) | Command::Stamp(_) => {
                    rest = self.encode_pass(encoder, counter, rest);
                    continue;
                }
            }
            rest = &rest[1..];
        }
        self.stamps.encode(encoder);
        self.commands.clear();
        self.own.params.clear();
        (self.number, self.work) = (self.number + 1, 0);
    }

    /// Records a run of dispatches with the stamps at its ends, where alone all adapters can write the time.
    /// It gives the commands that are left.
    fn encode_pass<'a>(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        counter: Option<&PassCounter>,
        commands: &'a [Command],
    ) -> &'a [Command] {
        let stamp = |commands: &'a [Command]| match commands {
            [Command::Stamp(query), rest @ ..] => (Some(*query), rest),
            _ => (None, commands),
        };
        let (first, rest) = stamp(commands);
        let (dispatches, rest) = rest.split_at(rest.iter().take_while(|it| matches!(it, Command::Dispatch(_))).count());
        let (last, rest) = stamp(rest);

        let timestamp_writes = self.stamps.writes(first, last);
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        for command in dispatches {
            let Command::Dispatch(Dispatch { bound, params, offset, groups: [x, y, z], .. }) = command else {
                continue;
            };
            pass.set_pipeline(&bound.pipeline.handle);
            pass.set_bind_group(BUFFER_GROUP, &bound.group, &[]);
            params.as_deref().unwrap_or(&self.own).set(&mut pass, &bound.pipeline.shader.interface, *offset);
            pass.dispatch_workgroups(*x, *y, *z);
        }
        if let Some(counter) = counter {
            counter.end_pass(&mut pass);
        }
        rest
    }
}
