//! Integer operators, methods and casts, at every width.

use ka::prelude::*;

use crate::devices::on_each_device;
use crate::same::{assert_same, lacks_f64};

/// Values at the edges of a type and of those narrower than it.
fn edges<T: Number>() -> Vec<T> {
    let near = |edge: i128| [edge - 1, edge, edge + 1, -edge];
    let all = [0, 7, 1 << 7, 1 << 15, 46_341, 1 << 31, 1 << 32, 3_037_000_500, 1 << 63].into_iter().flat_map(near);
    all.map(|value| T::of(value as i64)).collect()
}

/// Compares functions of two integers, on all pairs of edges, with rustc's.
macro_rules! on_edges {
    ($name:ident: $ty:ty, |$a:ident, $b:ident| $([$($value:expr),+ $(,)?])+) => {
        #[test]
        fn $name() {
            $({
                const COUNT: usize = [$(stringify!($value)),+].len();
                #[device]
                fn all($a: $ty, $b: $ty) -> [u64; COUNT] {
                    [$(($value) as u64),+]
                }
                #[kernel]
                fn run(item: Item<2>, out: &mut View<[u64; COUNT], 2>, values: &View<$ty>) {
                    let [j, i] = item.global();
                    out[[j, i]] = all(values[j], values[i]);
                }
                let values = edges::<$ty>();
                let pairs: Vec<_> = values.iter().flat_map(|a| values.iter().map(move |b| (*a, *b))).collect();
                let expected: Vec<_> = pairs.iter().map(|(a, b)| all(*a, *b)).collect();
                on_each_device(|device| {
                    let mut out = device.zeros([values.len(); 2])?;
                    let launched = device.launch(out.region(), run(&mut out, &device.upload(&values)?));
                    if !lacks_f64(device, &launched) {
                        launched?;
                        assert_same(&pairs, &out.to_vec()?, &expected);
                    }
                    Ok(())
                });
            })+
        }
    };
}

macro_rules! any_width {
    ($($name:ident $ty:ty,)*) => {$(
        on_edges!($name: $ty, |a, b|
            [
                a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg(), a & b, a | b, a ^ b, !a,
                a.wrapping_shl(b as u32), a.wrapping_shr(b as u32), a < b, a <= b, a == b, a.min(b), a.max(b),
                a.clamp(1, 100), a.cmp(&b) as i8, a.count_ones(), a.count_zeros(), a.leading_zeros(), a.trailing_zeros(),
                a.leading_ones(), a.trailing_ones(), a.reverse_bits(), a.swap_bytes(), a.rotate_left(b as u32),
                a.rotate_right(b as u32), a.abs_diff(b), a.midpoint(b), a.wrapping_pow(b as u32 % 70), a.max(1).ilog2(),
                a.max(0).isqrt(), a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b),
                a.checked_add(b).unwrap_or(9), a.checked_sub(b).unwrap_or(9), a.checked_mul(b).unwrap_or(9),
                a.checked_neg().unwrap_or(9), a.checked_div(b).unwrap_or(9), a.checked_rem(b).unwrap_or(9),
                a.wrapping_div(b | 1), a.wrapping_rem(b | 1), a / 7, a % 8,
                if a.checked_div(b).is_some() { a.div_euclid(b) ^ a.rem_euclid(b) } else { 0 },
                a as i8, a as u8, a as i16, a as u16, a as i32, a as u32, (a as f32).to_bits(),
            ]
            [(a as f64).to_bits(), (b as f64 * 1.5) as $ty]
        );
    )*};
}

any_width! {
    i8_is_rusts i8, u8_is_rusts u8, i16_is_rusts i16, u16_is_rusts u16, i32_is_rusts i32, u32_is_rusts u32,
    i64_is_rusts i64, usize_is_rusts usize,
}

on_edges!(signed_methods_are_rusts: i32, |a, b| [a.signum(), a.wrapping_abs(), a.unsigned_abs(), b.is_negative(), b.is_positive()]);
on_edges!(three_way_comparisons_stand_beside_64_bit_routines: i64, |a, b|
    [a.cmp(&b) as i64, (a > b) as i32 - (a < b) as i32, a.wrapping_div(b | 1), a % 7]
    [a.signum(), (b as i32).signum(), (a as f32 * 0.5) as i64]
    [a.cmp(&b) as i64, (a as f64 / 3.0).abs().sqrt() > 1e9]
);
on_edges!(unsigned_methods_are_rusts: u32, |a, b| [
    a.div_ceil(b | 1), (a >> 1).next_multiple_of((b >> 2) | 1), a.is_multiple_of(b), a.is_power_of_two(),
    (a >> 1).next_power_of_two(), a.wrapping_add_signed(b.cast_signed()),
]);

#[test]
fn signed_division_rounds_towards_zero() {
    #[device]
    fn divide((a, b): (i32, i32)) -> [i32; 3] {
        [a % b, a / b, a.rem_euclid(b)]
    }
    same!(divide: (i32, i32) => [i32; 3]; (-1, 768) => [-1, 0, 767], (-7, 2) => [-1, -3, 1], (7, -2) => [1, -3, 1]);
}

#[test]
fn overflow_wraps_as_in_a_release_build() {
    #[kernel]
    fn run(item: Item, out: &mut View<[i64; 5]>, big: i32, small: u8, count: u32) {
        out[item.global()] =
            [(big + 1).into(), (small * 2).into(), (-(big + 1)).into(), (1 << count) as i64, (small << count).into()];
    }
    on_each_device(|device| {
        let mut out = device.zeros([1])?;
        device.launch(1, run(&mut out, i32::MAX, 200, 33))?;
        assert_eq!(out.to_vec()?, [[i32::MIN.into(), 144, i32::MIN.into(), 2, 144]]);
        Ok(())
    });
}

#[test]
fn floats_saturate_into_integers() {
    #[device]
    fn cast(x: f32) -> (i32, u32, u8, i16, i64, u64) {
        (x as i32, x as u32, x as u8, x as i16, x as i64, x as u64)
    }
    same!(cast: f32 => (i32, u32, u8, i16, i64, u64);
        3e9 => (i32::MAX, 3_000_000_000, 255, i16::MAX, 3_000_000_000, 3_000_000_000),
        -1.0 => (-1, 0, 0, -1, -1, 0), f32::NAN => (0, 0, 0, 0, 0, 0), 300.0, -0.9, 1e30, f32::NEG_INFINITY);
}

#[test]
fn literals_take_their_types_as_in_rust() {
    #[device]
    #[allow(clippy::unnecessary_cast, unused_braces)]
    fn literals(zero: u32) -> [u64; 6] {
        let mut inferred = 1;
        inferred <<= 40;
        let guarded = if zero > 0 { zero / (zero - zero) } else { u32::MAX.wrapping_add(2) };
        [
            4_000_000_000 as u64,
            !0 as u64,
            { -5_000_000_000 } as i64 as u64,
            inferred,
            guarded.into(),
            16_777_217.0_f32 as u64,
        ]
    }
    same!(literals: u32 => [u64; 6]; 0 => [4_000_000_000, u64::MAX, -5_000_000_000_i64 as u64, 1 << 40, 1, 16_777_216]);
}

#[test]
fn aggregates_compare_part_by_part() {
    type Value = (bool, [i8; 2], Option<u32>);
    #[device]
    fn order((a, b): (Value, Value)) -> [bool; 4] {
        [a == b, a != b, a < b, a >= b]
    }
    same!(order: (Value, Value) => [bool; 4];
        ((true, [1, 2], None), (true, [1, 2], None)) => [true, false, false, true],
        ((true, [1, 2], None), (true, [1, 2], Some(0))) => [false, true, true, false],
        ((true, [1, 2], Some(5)), (true, [1, 2], Some(4))),
        ((true, [1, -2], Some(5)), (true, [1, 2], None)),
        ((true, [0, 0], None), (false, [9, 9], None)));
}
