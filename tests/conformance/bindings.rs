//! Whether a variable copies, borrows or takes a value, and which one a name means.

use std::ops::{Index, IndexMut};

use ka::prelude::*;

#[derive(Clone, Copy, Debug, DeviceType)]
struct Particle {
    x: f32,
    v: f32,
}

#[test]
#[allow(clippy::needless_borrow, clippy::match_ref_pats)]
fn a_reference_pattern_copies_after_a_coercion() {
    #[device]
    fn in_let(p: &Particle) -> (f32, f32) {
        let &Particle { x, v } = p;
        (x, v)
    }
    #[device]
    fn in_parameter(&Particle { x, mut v }: &Particle) -> (f32, f32) {
        v += 1.0;
        (x, v)
    }
    #[device]
    fn in_arm(p: Option<&Particle>) -> f32 {
        match p {
            Some(&Particle { x, v: 0.0 } | &Particle { v: x, .. }) => x,
            None => 0.0,
        }
    }
    #[device]
    fn advanced(mut particle: Particle) -> [f32; 7] {
        let p = &mut particle;
        let ((a, b), (c, d), e) = (in_let(&p), in_parameter(&p), in_arm(Some(&p)));
        let coerced: [&f32; 1] = [&&mut p.x];
        let (f, &g) = (coerced.into_iter().copied().last().unwrap(), coerced[0]);
        (p.x, p.v) = (-1.0, -2.0);
        [a, b, c, d, e, f, g]
    }
    same!(advanced: Particle => [f32; 7]; Particle { x: 1.0, v: 10.0 } => [1.0, 10.0, 1.0, 11.0, 10.0, 1.0, 1.0]);
}

#[test]
#[allow(clippy::unnecessary_cast)]
fn references_to_references_are_matched_level_by_level() {
    #[device]
    fn levels(x: i32) -> [i32; 4] {
        let (mut pair, values) = ((x, 2), [x, 5, 7]);
        let &inner = &&pair.0;
        let &(first, _) = &&pair;
        let (a, b) = (*inner, *first);
        *(&mut pair.1 as &mut i32) += x;
        let &[_, rest @ ..] = &values;
        [a + b, pair.1, values.iter().filter(|&&v| v > 4).count() as i32, rest[1]]
    }
    same!(levels: i32 => [i32; 4]; 3 => [6, 5, 2, 7], 9);
}

#[test]
fn a_slice_constant_matches_only_its_own_length() {
    const MAGIC: &[i64] = &[1, 2];
    #[device]
    fn is_magic(numbers: &[i64]) -> bool {
        matches!(numbers, MAGIC)
    }
    #[device]
    fn lengths(v: i64) -> [bool; 4] {
        [is_magic(&[]), is_magic(&[v]), is_magic(&[v, 2]), is_magic(&[v, 2, 3])]
    }
    same!(lengths: i64 => [bool; 4]; 1 => [false, false, true, false], 2 => [false; 4]);
}

mod items {
    pub static SCALE: i32 = 100;
    pub const NOTHING: i32 = 0;

    #[ka::device]
    pub fn step(x: i32) -> i32 {
        x * 10
    }
}

#[test]
#[allow(non_snake_case)]
fn a_blocks_imports_and_statics_hide_outer_variables() {
    #[device]
    fn hidden(x: i32) -> [i32; 4] {
        let (step, SCALE, LIMIT) = (|k: i32| k + 1, 2, 3);
        let inner = {
            use items::{SCALE, step};
            static LIMIT: i32 = 1000;
            step(x) + SCALE + LIMIT
        };
        let beside_glob = {
            use items::*;
            x + NOTHING
        };
        [inner, step(x), SCALE + LIMIT, beside_glob]
    }
    same!(hidden: i32 => [i32; 4]; 2 => [1120, 3, 5, 2]);
}

#[derive(DeviceType)]
struct Tally([f32; 40]);

#[device]
fn spend(tally: Tally) -> f32 {
    tally.0[0]
}

#[test]
#[allow(unused_assignments)]
fn a_variable_is_not_assigned_under_a_closure_that_took_it() {
    refused!(
        |x| {
            let mut tally = Tally([x; 40]);
            let take = || spend(tally);
            tally = Tally([0.0; 40]);
            take() + spend(tally)
        },
        "write `move`"
    );
    refused!(
        |x| {
            let (mut tally, mut passes) = (Tally([x; 40]), x);
            let take = || {
                tally.0[0] += 1.0;
                spend(tally)
            };
            loop {
                if passes > 2.0 {
                    break take();
                }
                (tally, passes) = (Tally([0.0; 40]), passes + 1.0);
            }
        },
        "write `move`"
    );
    #[device]
    fn reused(x: f32) -> f32 {
        let (mut tally, mut total) = (Tally([x; 40]), 0.0);
        for _ in 0..3 {
            let mut bump = || tally.0[0] += 1.0;
            bump();
            total += spend(tally);
            tally = Tally([total; 40]);
        }
        total
    }
    same!(reused: f32 => f32; 1.0 => 11.0);
}

/// Is read from its first entry and written to its second.
#[derive(DeviceType)]
struct Buffers<T>([T; 2]);

#[device]
impl<T> Index<usize> for Buffers<T> {
    type Output = T;

    fn index(&self, _: usize) -> &T {
        &self.0[0]
    }
}

#[device]
impl<T> IndexMut<usize> for Buffers<T> {
    fn index_mut(&mut self, _: usize) -> &mut T {
        &mut self.0[1]
    }
}

#[test]
fn an_index_is_mutable_where_rustc_makes_it_so() {
    #[device]
    fn clear(number: &mut f32) {
        *number = 0.0;
    }
    #[device]
    fn said(x: f32) -> [f32; 3] {
        let (mut a, mut b) = (x, x);
        let mut buffers = Buffers([&mut a, &mut b]);
        clear(&mut *buffers[0]);
        let shared: &f32 = Buffers([&x, &2.0])[0];
        [a, b, *shared]
    }
    same!(said: f32 => [f32; 3]; 1.0 => [1.0, 0.0, 1.0]);
    refused!(
        |x| {
            let (mut a, mut b) = (x, x);
            let mut buffers = Buffers([&mut a, &mut b]);
            clear(buffers[0]);
            a
        },
        "`index_mut`"
    );
    refused!(
        |x| {
            let (mut a, mut b) = (x, x);
            let mut buffers = Buffers([&mut a, &mut b]);
            let written: &mut f32 = buffers[0];
            *written = 0.0;
            a
        },
        "`index_mut`"
    );
}

#[test]
fn a_plain_index_mut_is_refused() {
    #[derive(DeviceType)]
    struct Cell(f32, f32);
    #[device]
    impl Index<usize> for Cell {
        type Output = f32;

        fn index(&self, _: usize) -> &f32 {
            &self.0
        }
    }
    impl IndexMut<usize> for Cell {
        fn index_mut(&mut self, _: usize) -> &mut f32 {
            &mut self.1
        }
    }
    refused!(
        |x| {
            let mut cell = Cell(x, x);
            cell[0] = 0.0;
            cell.0
        },
        "`IndexMut`"
    );
}

#[test]
#[allow(clippy::clone_on_copy)]
fn only_a_derived_clone_is_a_copy() {
    #[derive(Copy, DeviceType)]
    struct Counted(f32);
    #[allow(clippy::non_canonical_clone_impl)]
    impl Clone for Counted {
        fn clone(&self) -> Self {
            Self(self.0 + 1.0)
        }
    }
    #[derive(Clone)]
    /// Has its derives apart.
    #[derive(Copy, DeviceType)]
    struct Apart(Particle);
    #[device]
    fn derived(x: f32) -> f32 {
        let mut all = [Apart(Particle { x, v: x }); 3];
        all.fill(Apart(Particle { x, v: 2.0 }).clone());
        all.iter().cloned().map(|each| each.0.x * each.0.v).sum()
    }
    same!(derived: f32 => f32; 1.0 => 6.0);
    refused!(|x| [Counted(x)].iter().cloned().map(|each| each.0).sum(), "`Counted`");
    refused!(|x| Some(Counted(x)).clone().map_or(x, |each| each.0), "`Counted`");
    refused!(
        |x| {
            let mut all = [Counted(x); 2];
            all.fill(Counted(x));
            all[0].0
        },
        "`Counted`"
    );
}

#[test]
#[allow(clippy::unnecessary_cast, clippy::excessive_precision)]
fn a_casts_type_reaches_the_literal_that_ends_a_block() {
    #[device]
    fn wide(mut x: u64) -> (u64, f32) {
        let number = {
            x += 1;
            !1
        } as u64;
        let rounded_once = {
            x += 1;
            1.000_000_059_604_644_775_390_625_1
        } as f32;
        (number - x, rounded_once)
    }
    same!(wide: u64 => (u64, f32); 0 => (u64::MAX - 3, 1.0 + f32::EPSILON));
}

#[test]
fn a_half_under_a_primitives_name_is_no_integer() {
    #[allow(non_camel_case_types)]
    type u16 = half::f16;
    refused!(
        |x| {
            let a: u16 = u16::from_f32(x);
            (a + a).to_f32()
        },
        "rename its type"
    );
}

#[test]
#[allow(clippy::toplevel_ref_arg)]
fn a_ref_mut_binding_keeps_what_is_written_to_it() {
    #[device]
    fn bump(ref mut a: i32) -> i32 {
        *a += 1;
        *a
    }
    #[device]
    fn bumped(x: i32) -> [i32; 3] {
        let mut total = 0;
        for (ref mut a, b) in [(x, 1), (2, 3)] {
            *a += b;
            total += *a;
        }
        let double = |[ref mut a]: [i32; 1]| {
            *a *= 2;
            *a
        };
        [bump(x), total, double([x])]
    }
    same!(bumped: i32 => [i32; 3]; 3 => [4, 9, 6]);
}

#[test]
#[allow(clippy::needless_borrows_for_generic_args)]
fn a_function_that_runs_once_runs_as_a_copy() {
    #[device]
    fn copies(count: impl FnOnce() -> i32 + Copy) -> i32 {
        let borrowed = &count;
        100 * count() + borrowed()
    }
    #[device]
    fn in_place(mut count: impl FnMut() -> i32 + Copy) -> i32 {
        let (borrowed, hundred) = (&mut count, || 100);
        hundred() * borrowed() + count()
    }
    #[device]
    fn once(count: impl FnOnce() -> i32) -> i32 {
        count()
    }
    #[device]
    fn counted(mut n: i32) -> [i32; 4] {
        let mut count = move || {
            n += 1;
            n
        };
        [copies(count), in_place(count), once(&mut count), count()]
    }
    same!(counted: i32 => [i32; 4]; 3 => [404, 405, 4, 5]);
}

#[test]
#[allow(unused_assignments, clippy::unnecessary_cast, clippy::excessive_precision, clippy::needless_borrow)]
fn a_cast_has_the_type_that_rustc_gives_it() {
    #[device]
    fn cast(x: i32) -> ([i32; 2], f32, i32) {
        let (mut a, mut k) = ([0_i32; 2], 0_usize);
        a[k] += {
            k += 1;
            &x
        } as &i32;
        let either: &i32 = if x > 0 { &&x } else { &a[1] };
        (a, 16_777_217.000_000_001 as _, *either)
    }
    same!(cast: i32 => ([i32; 2], f32, i32); 3 => ([3, 0], 16_777_216.0, 3), -1);
}

#[test]
fn a_value_that_is_too_large_to_copy_is_refused() {
    refused!(|x| std::array::from_fn::<_, 1024, _>(|_| [x; 4096])[0][0], "use a `View`");
    refused!(|x| *[[&x; 10_000]; 1000][0][0], "use a `View`");
}

#[test]
fn a_unit_struct_is_a_pattern() {
    #[derive(Clone, Copy, DeviceType)]
    struct Marker;
    #[device]
    fn marked(place: usize) -> usize {
        let Marker = &&Marker;
        let mut all = [(Marker, 0); 2];
        {
            use items::*;
            all[place] = (Marker, 1 + NOTHING as usize);
        }
        all[0].1
    }
    same!(marked: usize => usize; 0 => 1, 1 => 0);
}

#[test]
fn an_index_reaches_the_impl_that_rustc_picks() {
    #[derive(DeviceType)]
    struct Row([i32; 3]);
    #[device]
    impl Index<usize> for Row {
        type Output = i32;

        fn index(&self, place: usize) -> &i32 {
            &self.0[place]
        }
    }
    #[device]
    impl IndexMut<usize> for Row {
        fn index_mut(&mut self, place: usize) -> &mut i32 {
            &mut self.0[place]
        }
    }
    #[device]
    impl Index<i32> for Row {
        type Output = i32;

        fn index(&self, offset: i32) -> &i32 {
            &self.0[(offset + 1) as usize]
        }
    }
    #[device]
    impl Index<usize> for &Row {
        type Output = i32;

        fn index(&self, _: usize) -> &i32 {
            &self.0[2]
        }
    }
    #[device]
    fn entries(x: i32) -> [i32; 3] {
        let row = Row([x, 10, 20]);
        let borrowed = &row;
        [row[0], row[0_usize], borrowed[0_usize]]
    }
    same!(entries: i32 => [i32; 3]; 1 => [10, 1, 20]);
}
