//! Groups whose rows lie in vectors in every way, and group outputs that bypass the cache.

use ka_runtime::ir::BinaryOp::{Add, Mul};
use ka_runtime::ir::{Barrier, Buffer, Builder, Kernel, Layout, Op, StmtKind, Stored, Type};

use crate::assert_gives;
use crate::kernels::at;

/// Each group writes its items' numbers to a tile by rows, and reads them by columns. Its parameter shifts the output.
fn turn([width, height]: [u32; 2]) -> Kernel {
    let output = Buffer::global("output", true, Layout::of([Stored::I32]));
    let tile = Buffer { shared: Some(width * height), ..output.clone() };
    let (group, buffers) = (Some([width, height, 1]), vec![output, tile]);
    let mut ir = Builder::new(&Kernel { group, cooperative: true, buffers, ..Kernel::default() });
    let [x, y, group, shift] =
        [Op::Local(0), Op::Local(1), Op::Group(0), Op::Param(0)].map(|op| ir.value(Type::I32, op));
    let mut index = |outer, extent: u32, inner| {
        let start = ir.binary_with(Mul, outer, extent.into());
        ir.binary(Add, start, inner)
    };
    let (by_rows, by_columns) = (index(y, width, x), index(x, height, y));
    let number = index(group, width * height, by_rows);
    ir.push(StmtKind::Store(at(1, by_rows, 0), number));
    ir.push(StmtKind::Barrier(Barrier::Written));
    let (turned, place) = (ir.load(at(1, by_columns, 0)), ir.binary(Add, number, shift));
    ir.push(StmtKind::Store(at(0, place, 0), turned));
    ir.finish()
}

fn assert_turns([width, height]: [u32; 2], groups: u32, shift: u32) {
    let size = width * height;
    let turned = (0..groups * size).map(|n| n - n % size + n % width * height + n % size / width);
    let expected: Vec<_> = (0..shift).map(|_| 0).chain(turned).chain([0; 16]).collect();
    assert_gives(&turn([width, height]), [groups * width, height, 1], &[shift.into()], &[&[0]], &expected);
}

#[test]
fn rows_of_any_length_meet_in_shared_memory() {
    for shape in [[1, 1], [1, 40], [2, 9], [4, 3], [5, 5], [8, 8], [16, 2], [33, 3], [48, 7], [100, 1], [512, 2]] {
        assert_turns(shape, 3, 1);
    }
}

#[test]
fn groups_stream_only_rows_that_are_aligned() {
    for shift in [0, 4] {
        assert_turns([32, 8], 1 << 15, shift);
    }
}
