//! Copies any range of bytes to and from the device, which copies only whole words.

use std::sync::mpsc;

use ka_runtime::{Result, bail};
use wgpu::BufferUsages;

use crate::memory::DeviceMemory;
use crate::queue::Queue;

const WORD: usize = wgpu::COPY_BUFFER_ALIGNMENT as usize;

/// Large copies go in pieces of this size, so that their staging memory stays small.
const PIECE: usize = 16 << 20;

impl Queue {
    pub fn write(&mut self, memory: &DeviceMemory, offset: usize, bytes: &[u8]) -> Result<()> {
        let (head, rest) = bytes.split_at(bytes.len().min(offset.next_multiple_of(WORD) - offset));
        let (words, tail) = rest.split_at(rest.len() / WORD * WORD);
        self.write_within_word(memory, offset, head)?;
        self.write_within_word(memory, offset + bytes.len() - tail.len(), tail)?;
        for (number, piece) in words.chunks(PIECE).enumerate() {
            self.write_words(memory, offset + head.len() + number * PIECE, piece)?;
        }
        Ok(())
    }

    fn write_within_word(&mut self, memory: &DeviceMemory, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (start, mut word) = (offset / WORD * WORD, [0; WORD]);
        let has_neighbours = start < offset || offset + bytes.len() < memory.len;
        if has_neighbours {
            self.read(memory, start, &mut word)?;
        }
        word[offset - start..][..bytes.len()].copy_from_slice(bytes);
        self.write_words(memory, start, &word)
    }

    pub fn read(&mut self, memory: &DeviceMemory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return self.wait();
        }
        // A piece may grow by a word when its ends are rounded.
        let piece_len = PIECE - WORD;
        for (number, piece) in bytes.chunks_mut(piece_len).enumerate() {
            self.read_piece(memory, offset + number * piece_len, piece)?;
        }
        Ok(())
    }

    fn read_piece(&mut self, memory: &DeviceMemory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let skipped = offset % WORD;
        let size = (skipped + bytes.len()).next_multiple_of(WORD) as u64;
        let readback = match self.readback.take() {
            Some(buffer) if buffer.size() >= size => buffer,
            _ => {
                self.context.create_buffer(size.next_power_of_two(), BufferUsages::MAP_READ | BufferUsages::COPY_DST)?
            }
        };
        let (sender, mapped) = mpsc::channel();
        self.finish(|encoder| {
            encoder.copy_buffer_to_buffer(&memory.buffer, (offset - skipped) as u64, &readback, 0, size);
            encoder
                .map_buffer_on_submit(&readback, wgpu::MapMode::Read, ..size, move |result| drop(sender.send(result)));
        })?;
        // Another thread that waits for the device may be the one to run the callback.
        if let Ok(Err(error)) = mapped.recv() {
            bail!(Driver, "wgpu cannot read an array: {error}");
        }
        match readback.get_mapped_range(..size) {
            Ok(view) => bytes.copy_from_slice(&view[skipped..][..bytes.len()]),
            Err(error) => bail!(Driver, "wgpu cannot read an array: {error}"),
        }
        readback.unmap();
        self.readback = Some(readback);
        Ok(())
    }
}
