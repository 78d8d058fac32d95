//! Copies any range of bytes to and from the device, which copies only whole words.

use ka_runtime::Result;
use ka_runtime::backend::{Backend, Download, Grid, Memory, Program};
use ka_runtime::ir::{Address, BinaryOp, Buffer, BufferId, Builder, Kernel, Layout, Op, StmtKind, Stored, Type};

use crate::backend::{WgpuBackend, block};
use crate::download::WgpuDownload;
use crate::memory::{self, Block};
use crate::queue::Queue;

const WORD: usize = memory::WORD as usize;

/// Large copies go in pieces of this size, so that their staging memory stays small.
const PIECE: usize = 16 << 20;

impl WgpuBackend {
    /// # Safety
    /// As for [`Backend::write`].
    pub(crate) unsafe fn write_bytes(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        let (head, rest) = bytes.split_at(bytes.len().min(offset.next_multiple_of(WORD) - offset));
        let (words, tail) = rest.split_at(rest.len() / WORD * WORD);
        for (number, piece) in words.chunks(PIECE).enumerate() {
            self.queue.write_words(block(memory)?, (offset + head.len() + number * PIECE) as u64, piece)?;
        }
        // The other bytes of their words may be another thread's, so a kernel stores these.
        for (start, part) in [(offset, head), (offset + bytes.len() - tail.len(), tail)] {
            if !part.is_empty() {
                let grid = Grid { items: [part.len() as u32, 1, 1], group: [1; 3] };
                let bits = part.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                // SAFETY: each item stores one byte of the caller's range.
                unsafe { self.start(self.byte_storer()?, &grid, &[start as u64, bits], &[memory]) }?;
            }
        }
        self.queue.context.check()
    }

    fn byte_storer(&self) -> Result<&dyn Program> {
        if let Some(program) = self.byte_storer.get() {
            return Ok(&**program);
        }
        let program = self.compile(&store_bytes())?;
        Ok(&**self.byte_storer.get_or_init(|| program))
    }
}

/// Each item stores its own byte of parameter 1, from the index in parameter 0 on.
fn store_bytes() -> Kernel {
    let buffers = vec![Buffer::global("bytes", true, Layout::of([Stored::I8]))];
    let mut b = Builder::new(&Kernel { name: "write".to_owned(), group: Some([1; 3]), buffers, ..Kernel::default() });
    let (start, bits) = (b.value(Type::I64, Op::Param(0)), b.value(Type::I32, Op::Param(1)));
    let id = b.value(Type::I32, Op::Id(0));
    let (step, shift) = (b.resize(id, Type::I64, false), b.binary_with(BinaryOp::Shl, id, 3));
    let (index, byte) = (b.binary(BinaryOp::Add, start, step), b.binary(BinaryOp::ShrUnsigned, bits, shift));
    b.push(StmtKind::Store(Address { buffer: BufferId::new(0), index, displacement: 0, field: 0 }, byte));
    b.finish()
}

impl Queue {
    pub fn download(&self, block: &Block, offset: usize, len: usize) -> Result<WgpuDownload> {
        let skipped = offset % WORD;
        let (start, end) = (offset - skipped, (offset + len).next_multiple_of(WORD));
        let pieces = || (start..end).step_by(PIECE).map(|at| (at as u64, PIECE.min(end - at) as u64));
        let mut landings = pieces().map(|(_, size)| self.staging.take(size)).collect::<Result<Vec<_>>>()?;
        let (submission, receipt) = self.flush_with_receipt(|batch| {
            for (landing, (at, size)) in landings.iter().zip(pieces()) {
                batch.copy_out((&landing.buffer, 0), (block, at), size);
            }
        })?;
        landings.iter_mut().try_for_each(|landing| landing.expect(submission))?;
        Ok(WgpuDownload { landings, skipped, receipt })
    }

    pub fn read(&self, block: &Block, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // A piece may grow by a word when its ends are rounded.
        let piece_len = PIECE - WORD;
        // The device copies one piece while the host copies the one before.
        let mut before: Option<(WgpuDownload, &mut [u8])> = None;
        for (number, piece) in bytes.chunks_mut(piece_len).enumerate() {
            let download = self.download(block, offset + number * piece_len, piece.len())?;
            if let Some((download, piece)) = before.replace((download, piece)) {
                download.copy_to(piece)?;
            }
        }
        before.map_or_else(|| self.wait(), |(download, piece)| download.copy_to(piece))
    }
}
