//! Programs whose items work together, and never race.
//!
//! Groups meet only under conditions made of uniform values. Between the meetings come ordinary statements, which
//! may diverge and return.

use std::ops::Range;

use super::lone_items::{SHARED_PARAMS, floats};
use super::scope::{Access, Holder, Scope, Variable};
use super::types::{I32, ISIZE, Ty, U32};
use super::{Family, Generator};
use crate::runner::model::MOST_SHARED;

pub const GROUPS: Family = Family { name: "groups", programs_in_kernel: 1, program, case };

/// What items have done to an array since the last barrier.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Nothing,
    Read,
    Combined(&'static str),
    Anything,
}

/// Shared memory, or the group's part of an array. It has an entry for each item.
struct Array {
    name: String,
    /// What to add to an index.
    start: &'static str,
    entry: Ty,
    last_use: Use,
}

/// Writes the statements that the whole group passes.
struct Spine {
    arrays: Vec<Array>,
    loops: Vec<String>,
}

fn runs_whole_groups(seed: u64) -> bool {
    seed % 5 == 4
}

fn program(seed: u64) -> String {
    let mut generator = Generator::new(seed, floats(seed), seed % 3 == 2);
    generator.types.retain(|ty| ty.size() <= 6 && ty.has_constants());
    generator.enter_program();
    generator.declare("local", ISIZE, Access::Read, Holder::Value);
    ["group", "size", "arg.few"].into_iter().for_each(|name| generator.declare_uniform(name, ISIZE));

    let board = Array { name: "board".to_owned(), start: "group * size + ", entry: I32, last_use: Use::Nothing };
    let mut spine = Spine { arrays: vec![board], loops: Vec::new() };
    let mut text = "let (local, size) = (item.local_position(), item.group_size());\n".to_owned();
    for _ in 0..generator.below(MOST_SHARED + 1) {
        // The model's shared memory starts from `Default`, which must be all zeros.
        let is_zeroed = |ty: &Ty| !ty.contains(&|part| matches!(part, Ty::Own(_) | Ty::Result(..) | Ty::Ordering));
        let entry = generator.type_where(is_zeroed).filter(|_| !generator.one_in(3)).unwrap_or(U32);
        let name = generator.fresh("s");
        text += &format!("let {name} = item.shared::<{entry}, 1>([size]);\n");
        spine.arrays.push(Array { name, start: "", entry, last_use: Use::Nothing });
    }
    generator.budget = generator.random.i32(15..45);
    text += &generator.body(|generator| spine.statement(generator));

    let items = generator.items;
    let edges = if runs_whole_groups(seed) { "whole_groups" } else { "partial_groups" };
    format!(
        "{items}#[kernel({edges})]
        fn p{seed}(
            item: Item<2>, owns: &mut View<Record>, inputs: &View<Record>, {SHARED_PARAMS}, board: &mut View<i32>,
        ) {{
            let ([_, i], group) = (item.global(), item.group_position());
            let place = group * item.group_size() + item.local_position();
            let (own, input) = (&mut owns[place], &inputs[place]);
            {text}
        }}
        fn model{seed}(
            item: runner::model::Member, [i, group]: [isize; 2], own: &mut Record, input: &Record, {SHARED_PARAMS},
            board: &runner::model::Shared<i32>,
        ) {{
            use runner::model::{{combine, load, store}};
            {text}
        }}\n"
    )
}

fn case(Range { start: seed, .. }: Range<u64>) -> String {
    format!(
        "Case {{
            seed: {seed}, floats: Floats::{:?}, whole_groups: {}, model: model{seed},
            launch: |device, space, owns, inputs, arg, line, grid| {{
                let mut board = device.zeros([owns.len()])?;
                device.launch(space, p{seed}(owns, inputs, arg, line, grid, &mut board)).map(drop)
            }},
        }}",
        floats(seed),
        runs_whole_groups(seed)
    )
}

impl Generator {
    fn declare_uniform(&mut self, name: &str, ty: Ty) {
        self.declare(name, ty.clone(), Access::Read, Holder::Value);
        self.scope.uniform.push(Variable { text: name.to_owned(), ty, access: Access::Read, holder: Holder::Value });
    }

    /// An `isize` that is the same across the group.
    fn uniform(&mut self) -> String {
        self.scoped(|this| {
            let mut variables = this.scope.uniform.clone();
            this.random.shuffle(&mut variables);
            this.scope = Scope { variables, ..Scope::default() };
            this.index(1)
        })
    }

    fn uniform_condition(&mut self) -> String {
        match self.below(5) {
            0 => format!("item.group_{}({})", self.pick(&["any", "all"]), self.condition()),
            1 | 2 => format!("{} & 1 == 0", self.uniform()),
            _ => format!("{} {} {}", self.uniform(), self.pick(&["<", ">=", "!="]), self.uniform()),
        }
    }

    /// A condition that holds in some items of a group.
    fn some_items(&mut self) -> String {
        match self.below(4) {
            0 => format!("local % {} == {}", 2 + self.below(4), self.below(2)),
            1 => format!("local {} {}", self.pick(&["<", "==", ">"]), self.uniform()),
            2 => "input.few == 0".to_owned(),
            _ => self.condition(),
        }
    }

    /// An associative operator. Most do not commute.
    fn operator(&mut self, ty: &Ty) -> String {
        let body = match ty {
            Ty::Integer(_) if !self.one_in(4) => {
                self.pick(&["a + b", "a ^ b", "a.min(b)", "a.max(b)", "if b & 1 == 0 { a + b } else { b }"])
            }
            Ty::Option(_) => "a.or(b)",
            Ty::Pair(..) => "a + b",
            _ => self.pick(&["a", "b"]),
        };
        format!("|a: {ty}, b: {ty}| {body}")
    }

    /// Keeps a value in a new variable, and notes it.
    fn keep(&mut self, value: &str, ty: Ty, is_uniform: bool) -> String {
        let name = self.fresh("v");
        match ty {
            Ty::Integer(_) if is_uniform => self.declare_uniform(&name, ty),
            _ => self.declare(&name, ty, Access::Read, Holder::Value),
        }
        format!("let {name} = {value};\nnote({name}, &mut own.log);\n")
    }

    fn collective(&mut self) -> String {
        let ty = self.ty();
        let (value, op) = (self.value(&ty, 1), self.operator(&ty));
        let (call, ty, is_uniform) = match self.below(14) {
            0..3 => (format!("group_reduce({value}, {op})"), ty, true),
            3 | 4 => (format!("group_scan({value}, {op})"), ty, false),
            5 => (format!("group_scan_exclusive({value}, {op})"), Ty::Option(ty.into()), false),
            6 => (format!("group_broadcast({value}, item.group_reduce(local, |_, last| last))"), ty, true),
            7 => ("is_first()".to_owned(), Ty::Bool, false),
            8 => (format!("subgroup().ballot({})", self.some_items()), Ty::Integer("u64"), false),
            9 => (format!("subgroup().broadcast({value})"), ty, false),
            10 => (format!("subgroup().{}({value}, {op})", self.pick(&["reduce", "scan"])), ty, false),
            _ => {
                let name = self.pick(&["shuffle", "shuffle_up", "shuffle_xor"]);
                (format!("subgroup().{name}({value}, {})", self.index(1)), ty, false)
            }
        };
        self.keep(&format!("item.{call}"), ty, is_uniform)
    }
}

impl Spine {
    fn statement(&mut self, generator: &mut Generator) -> String {
        generator.budget -= 2;
        generator.retry(|generator| {
            let has_room = generator.budget > 0;
            Some(match generator.below(24) {
                0..4 => generator.statement(),
                4..10 => self.access(generator),
                10..14 => generator.collective(),
                14 => self.barrier(),
                15 | 16 => format!("if {} {{ return; }}\n", generator.some_items()),
                17 | 18 if has_room => {
                    let (condition, then) = (generator.uniform_condition(), self.block(generator));
                    let otherwise = if generator.one_in(2) { self.block(generator) } else { String::new() };
                    format!("if {condition} {{\n{then}}} else {{\n{otherwise}}}\n")
                }
                19..22 if has_room && self.loops.len() < 2 => self.repeat(generator),
                22 | 23 => {
                    let (label, jump) = (generator.pick_any(&self.loops)?, generator.pick(&["break", "continue"]));
                    format!("if {} {{ {jump} {label}; }}\n", generator.uniform_condition())
                }
                _ => return None,
            })
        })
    }

    fn assume(&mut self, last_use: Use) {
        self.arrays.iter_mut().for_each(|array| array.last_use = last_use);
    }

    fn barrier(&mut self) -> String {
        self.assume(Use::Nothing);
        "item.barrier();\n".to_owned()
    }

    /// Statements that may be reached, and left, in several ways.
    fn block(&mut self, generator: &mut Generator) -> String {
        self.assume(Use::Anything);
        let count = 1 + generator.below(4);
        let text = generator.scoped(|generator| (0..count).map(|_| self.statement(generator)).collect());
        self.assume(Use::Anything);
        text
    }

    fn repeat(&mut self, generator: &mut Generator) -> String {
        generator.scoped(|generator| {
            let (label, name, end) = (generator.fresh("'g"), generator.fresh("n"), generator.uniform());
            let head = match generator.below(5) {
                0 => format!("{label}: for {name} in 0isize..{} {{", 1 + generator.below(3)),
                1 | 2 => format!("{label}: for {name} in 0..{end} & 3 {{"),
                3 => format!("let mut {name} = size.min(12);\n{label}: while {name} > 1 {{\n{name} /= 2;"),
                _ => {
                    let test = format!("if {name} > 3 || !item.group_any({}) {{ break; }}", generator.some_items());
                    format!("let mut {name} = 0isize;\n{label}: loop {{\n{name} += 1;\n{test}")
                }
            };
            generator.declare_uniform(&name, ISIZE);
            generator.scope.repeats += 3;
            self.loops.push(label);
            let body = self.block(generator);
            self.loops.pop();
            format!("{head}\n{body}}}\n")
        })
    }

    /// The barrier that must come before this use of an array, if any.
    fn before(&mut self, array: usize, next: Use) -> String {
        let last = self.arrays[array].last_use;
        let barrier =
            if last == Use::Nothing || last == next && next != Use::Anything { String::new() } else { self.barrier() };
        self.arrays[array].last_use = next;
        barrier
    }

    /// Writes an array, or reads it, or does one after the other.
    fn access(&mut self, generator: &mut Generator) -> String {
        let number = generator.below(self.arrays.len());
        let Array { name, start, entry, .. } = &self.arrays[number];
        let (array, entry, mut text) = (format!("{name}, {start}"), entry.clone(), String::new());
        if !generator.one_in(4) {
            let (guard, value) = (
                if generator.one_in(2) { generator.some_items() } else { "true".to_owned() },
                generator.value(&entry, 2),
            );
            let (next, change) = if [I32, U32].contains(&entry) && generator.one_in(2) {
                let (operation, place) = (generator.pick(&["Add", "Xor", "Min", "Max"]), generator.index(1));
                (
                    Use::Combined(operation),
                    format!("combine({array}{place}.rem_euclid(size), {value}, Operation::{operation})"),
                )
            } else {
                let turned = format!("(local + ({} & 7)) % size", generator.uniform());
                (
                    Use::Anything,
                    format!("store({array}{}, {value})", generator.pick(&["local", "size - 1 - local", &turned])),
                )
            };
            text = format!("{}if {guard} {{ {change}; }}\n", self.before(number, next));
        }
        if text.is_empty() || !generator.one_in(3) {
            let is_uniform = generator.one_in(3);
            let place = if is_uniform { generator.uniform() } else { format!("(local ^ {})", generator.index(1)) };
            text += &self.before(number, Use::Read);
            text += &generator.keep(&format!("load({array}{place}.rem_euclid(size))"), entry, is_uniform);
        }
        text
    }
}
