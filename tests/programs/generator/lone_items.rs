//! Programs whose items have nothing to do with each other.

use std::ops::Range;

use super::scope::{Access, Holder};
use super::types::{ISIZE, Ty};
use super::{Family, Generator};
use crate::runner::record::Floats;

const PROGRAMS_IN_KERNEL: u64 = 8;

pub const LONE_ITEMS: Family = Family { name: "lone_items", programs_in_kernel: PROGRAMS_IN_KERNEL, program, case };

pub const SHARED_PARAMS: &str = "arg: &Record, line: &View<i32>, grid: &View<u8, 2>";

pub fn floats(kernel: u64) -> Floats {
    match kernel % 12 {
        1 => Floats::Rounded,
        7 => Floats::Double,
        _ => Floats::Single,
    }
}

fn program(seed: u64) -> String {
    let kernel = seed / PROGRAMS_IN_KERNEL;
    // Half of the kernels must report no fault.
    let mut generator = Generator::new(seed, floats(kernel), kernel % 4 < 2);
    (0..generator.below(4).saturating_sub(1)).for_each(|_| generator.function());
    generator.enter_program();
    generator.budget = generator.random.i32(5..24);
    let (body, items) = (generator.body(Generator::statement), generator.items);
    format!("{items}#[device]\nfn p{seed}(i: isize, own: &mut Record, input: &Record, {SHARED_PARAMS}) {{\n{body}}}\n")
}

impl Generator {
    /// Declares what every program is given.
    pub(super) fn enter_program(&mut self) {
        self.scope.has_inputs = true;
        self.declare("i", ISIZE, Access::Read, Holder::Value);
        self.declare("own", Ty::Record, Access::Write, Holder::Unique);
        self.declare("input", Ty::Record, Access::Read, Holder::Shared);
        self.declare("arg", Ty::Record, Access::Read, Holder::Shared);
    }
}

fn case(seeds: Range<u64>) -> String {
    let number = seeds.start / PROGRAMS_IN_KERNEL;
    let arm = |(row, seed)| format!("{row} => p{seed}(i, own, input, arg, line, grid),\n");
    let arms: String = seeds.clone().enumerate().map(arm).collect();
    let programs: String = seeds.clone().map(|seed| format!("p{seed}, ")).collect();
    format!(
        "{{
            #[kernel]
            fn run(item: Item<2>, owns: &mut View<Record>, inputs: &View<Record>, {SHARED_PARAMS}) {{
                let ([row, i], place) = (item.global(), item.position());
                let (own, input) = (&mut owns[place], &inputs[place]);
                match row {{ {arms} _ => {{}} }}
            }}
            let launch: Launch = |device, space, owns, inputs, arg, line, grid| {{
                device.launch(space, run(owns, inputs, arg, line, grid)).map(drop)
            }};
            Case {{ number: {number}, seeds: {seeds:?}, floats: Floats::{:?}, programs: &[{programs}], launch }}
        }}",
        floats(number)
    )
}
