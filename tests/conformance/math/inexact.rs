//! A device that takes two freedoms of WGSL: it rounds `mul_add` twice, and divides by way of a reciprocal.

use ka::backend::{Backend, Description, Grid, Memory, Program, RawFault};
use ka::{Device, Result};
use ka_backend_cpu::{CpuBackend, Executor};
use ka_runtime::ir::{BinaryOp, Block, Definition, Kernel, Op, Stmt, StmtKind, Value};

struct Inexact(CpuBackend);

pub fn device() -> Result<Device> {
    Device::from_backend(Inexact(CpuBackend::new(Executor::Closures)?))
}

fn split_operations(block: &mut Block, values: &mut Vec<Definition>) {
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().for_each(|inner| split_operations(inner, values));
        if let StmtKind::Let(value) = stmt.kind {
            let Definition { ty, op } = values[value.index()];
            let mut define = |op| {
                let new = Value::new(values.len());
                values.push(Definition { ty, op });
                block.push(Stmt { kind: StmtKind::Let(new), at: stmt.at });
                new
            };
            let op = match op {
                Op::Fma(a, b, c) => Op::Binary(BinaryOp::Add, define(Op::Binary(BinaryOp::Mul, a, b)), c),
                Op::Binary(BinaryOp::Div, a, b) if ty.is_float() => {
                    let one = define(Op::Const(ty.float_bits(1.0)));
                    Op::Binary(BinaryOp::Mul, a, define(Op::Binary(BinaryOp::Div, one, b)))
                }
                _ => op,
            };
            values[value.index()].op = op;
        }
        block.push(stmt);
    }
}

// SAFETY: the CPU's backend does the work, on a kernel with the same accesses and checks.
unsafe impl Backend for Inexact {
    fn compile(&self, kernel: &Kernel) -> Result<Box<dyn Program>> {
        let mut kernel = kernel.clone();
        split_operations(&mut kernel.body, &mut kernel.values);
        self.0.compile(&kernel)
    }

    fn description(&self) -> &Description {
        self.0.description()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Memory>> {
        self.0.allocate(bytes)
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.0.write(memory, offset, bytes) }
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.0.read(memory, offset, bytes) }
    }

    unsafe fn start(
        &self,
        code: &dyn Program,
        grid: &Grid,
        params: &[u64],
        buffers: &[&Memory],
    ) -> Result<Option<RawFault>> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.0.start(code, grid, params, buffers) }
    }

    fn wait(&self) -> Result<()> {
        self.0.wait()
    }
}
