use super::Shape::{Consecutive, PerLaunch, PerRow, Varying};
use super::*;
use crate::ir::BinaryOp::{Add, Mul, Sub};
use crate::ir::{Builder, CompareOp};

/// A builder, `Id(0)`, and a condition that differs along a row.
fn start() -> (Builder, Value, Value) {
    let mut ir = Builder::new(&Kernel::default());
    let x = ir.value(Type::I32, Op::Id(0));
    let is_low = ir.compare_with(CompareOp::Lt, x, 5);
    (ir, x, is_low)
}

fn analyse(ir: Builder) -> Uniformity {
    let kernel = ir.finish();
    kernel.verify().unwrap();
    Uniformity::of(&kernel)
}

fn zero_var(ir: &mut Builder) -> Var {
    let zero = ir.integer(Type::I32, 0);
    ir.declare(zero)
}

fn increment(ir: &mut Builder, var: Var) {
    let before = ir.get(var);
    let after = ir.binary_with(Add, before, 1);
    ir.push(StmtKind::Set(var, after));
}

fn repeat(ir: &mut Builder, build: impl FnOnce(&mut Builder, Label)) -> Label {
    let label = ir.label();
    let body = ir.block(|ir| build(ir, label));
    ir.push(StmtKind::Loop { label, counter: None, body });
    label
}

#[test]
fn indices_are_consecutive_until_scaled() {
    let (mut ir, x, _) = start();
    let (y, stride) = (ir.value(Type::I32, Op::Id(1)), ir.value(Type::I32, Op::Param(0)));
    let row = ir.binary(Mul, y, stride);
    let values = [stride, row, ir.binary(Add, row, x), ir.binary(Sub, row, x), ir.binary(Add, x, x)];
    let shapes = analyse(ir);
    assert_eq!(values.map(|value| shapes.value(value)), [PerLaunch, PerRow, Consecutive, Varying, Varying]);
}

#[test]
fn what_may_wrap_is_not_consecutive_once_extended() {
    let (mut ir, x, _) = start();
    let unknown = ir.value(Type::I32, Op::Param(0));
    let [before, far] = [-1, i32::MAX.into()].map(|offset| ir.binary_with(Add, x, offset));
    let narrow = [x, before, far, ir.binary(Add, x, unknown)];
    let extended = [true, false].map(|signed| narrow.map(|value| ir.resize(value, Type::I64, signed)));
    let shapes = analyse(ir);
    let [signed, unsigned] = extended.map(|values| values.map(|value| shapes.value(value)));
    assert_eq!(signed, [Consecutive, Consecutive, Varying, Varying]);
    assert_eq!(unsigned, [Consecutive, Varying, Consecutive, Varying]);
}

#[test]
fn a_divergent_loop_splits_only_what_is_read_after_it() {
    let (mut ir, _, is_low) = start();
    let vars = [zero_var(&mut ir), zero_var(&mut ir)];
    let label = repeat(&mut ir, |ir, label| {
        vars.into_iter().for_each(|var| increment(ir, var));
        ir.exit_if(is_low, label);
    });
    ir.get(vars[1]);
    let shapes = analyse(ir);
    assert_eq!((shapes.label(label), vars.map(|var| shapes.var(var))), (Varying, [PerLaunch, Varying]));
}

#[test]
fn a_variable_declared_in_a_divergent_arm_stays_uniform() {
    let (mut ir, _, is_low) = start();
    let (outer, mut inner) = (zero_var(&mut ir), None);
    let then = ir.block(|ir| {
        let var = *inner.insert(zero_var(ir));
        [outer, var].into_iter().for_each(|var| increment(ir, var));
        ir.get(var);
    });
    ir.branch(is_low, then, Block::new());
    ir.get(outer);
    let shapes = analyse(ir);
    assert_eq!([shapes.var(outer), shapes.var(inner.unwrap())], [Varying, PerLaunch]);
}

#[test]
fn a_break_after_a_divergent_continue_is_divergent() {
    let (mut ir, _, is_low) = start();
    let label = repeat(&mut ir, |ir, label| {
        let pass = ir.label();
        let body = ir.block(|ir| {
            ir.exit_if(is_low, pass);
            ir.push(StmtKind::Exit(label));
        });
        ir.push(StmtKind::Scope(pass, body));
    });
    assert_eq!(analyse(ir).label(label), Varying);
}

#[test]
fn a_change_reaches_the_end_of_any_chain_of_variables() {
    for length in [3, 2 * MAX_PASSES] {
        let (mut ir, x, _) = start();
        let vars: Vec<_> = (0..length).map(|_| zero_var(&mut ir)).collect();
        repeat(&mut ir, |ir, _| {
            for pair in vars.windows(2) {
                let next = ir.get(pair[1]);
                ir.push(StmtKind::Set(pair[0], next));
            }
            ir.push(StmtKind::Set(vars[length - 1], x));
        });
        assert_eq!(analyse(ir).var(vars[0]), Varying);
    }
}
