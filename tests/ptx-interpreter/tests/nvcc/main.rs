//! Runs nvcc's PTX for `kernels.cu`, and compares with the same functions in Rust.

mod blocks;

use std::sync::Arc;

use ptx_interpreter::{Memory, Module};

/// Launches a kernel whose parameters are a pointer for each buffer and then `numbers`, and returns the last buffer.
fn launch(name: &str, grid: [u32; 3], block: [u32; 3], buffers: &[&[u64]], numbers: &[u32]) -> Vec<u64> {
    launch_sharing(name, grid, block, 0, buffers, numbers)
}

/// As [`launch`], with dynamic shared memory.
fn launch_sharing(
    name: &str,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: usize,
    buffers: &[&[u64]],
    numbers: &[u32],
) -> Vec<u64> {
    let memory = Arc::new(Memory::default());
    let module = Module::load(include_str!("kernels.ptx"), &memory).unwrap();
    let (mut params, mut last) = (Vec::new(), (0, 0));
    for words in buffers {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        last = (memory.allocate(bytes.len()).unwrap(), bytes.len());
        memory.with_bytes(last.0, last.1, |fresh| fresh.copy_from_slice(&bytes)).unwrap();
        params.extend(last.0.to_le_bytes());
    }
    params.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    module.launch(module.kernel(name).unwrap(), grid, block, shared_bytes, &params).unwrap();
    let words = |bytes: &mut [u8]| bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    memory.with_bytes(last.0, last.1, words).unwrap()
}

/// Every pair of some edge cases, and then seeded random rows.
fn rows() -> Vec<[u64; 3]> {
    let integers = [0, 1, 7, 31, 32, 63, 64, 0x80, 0x8000, (1 << 24) + 1, (1 << 31) - 1, 1 << 31, (1 << 53) + 1];
    // The last rounds wrongly to `f32` by way of `f64`.
    let large = [u32::MAX.into(), i64::MAX as u64, 1 << 63, (1 << 60) + (1 << 36) + 1];
    let floats = [0.0, 0.5, 1.0, 1.5, 2.5, 1e-40, 1e-310, 3e9, 5e9, 1e19, 2e19, 1e300, f64::INFINITY, f64::NAN];
    let floats = floats.into_iter().flat_map(|x| [x, -x]).flat_map(|x| [x.to_bits(), (x as f32).to_bits().into()]);
    let edges: Vec<u64> = integers.into_iter().flat_map(|n: u64| [n, !n]).chain(large).chain(floats).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut rows = Vec::new();
    for &x in &edges {
        rows.extend(edges.iter().map(|&y| [x, y, edges[random.usize(..edges.len())]]));
    }
    rows.extend((0..2000).map(|_| [(); 3].map(|()| random.u64(..))));
    // Floats of like size, whose sums and products round.
    rows.extend((0..1000).map(|_| [(); 3].map(|()| (random.f64() * 20.0 - 10.0).to_bits())));
    rows.extend((0..1001).map(|_| [(); 3].map(|()| (random.f32() * 20.0 - 10.0).to_bits().into())));
    rows
}

fn check(name: &str, reference: impl Fn([u64; 3]) -> Vec<u64>) {
    let rows = rows();
    let (count, width) = (rows.len(), reference(rows[0]).len());
    let buffers = [rows.as_flattened(), &vec![0xDEAD; count * width]];
    let results =
        launch(name, [count.div_ceil(100) as u32, 1, 1], [100, 1, 1], &buffers, &[count as u32, width as u32]);
    for (&row, results) in rows.iter().zip(results.chunks(width)) {
        for (column, (&result, expected)) in results.iter().zip(reference(row)).enumerate() {
            assert_eq!(result, expected, "result {column} of {name} on {row:x?}");
        }
    }
}

/// A result as the kernels store it.
trait Word {
    fn word(self) -> u64;
}

macro_rules! impl_word {
    ($($ty:ty),* => |$value:ident| $word:expr) => {
        $(impl Word for $ty {
            fn word(self) -> u64 {
                let $value = self;
                $word
            }
        })*
    };
}

impl_word!(bool, u8, u32, u64, i64 => |value| value as u64);
impl_word!(i32 => |value| (value as u32).into());
impl_word!(f32, f64 => |value| if value.is_nan() { u64::MAX } else { value.to_bits().word() });

macro_rules! words {
    ($($value:expr),* $(,)?) => { vec![$(Word::word($value)),*] };
}

#[rustfmt::skip]
macro_rules! integers {
    ($row:expr, $unsigned:ty, $signed:ty) => {{
        let [a, b, c] = $row.map(|word| word as $unsigned);
        let ([p, q, r], count) = ([a, b, c].map(|n| n as $signed), b as u32 % <$unsigned>::BITS);
        words![
            a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_mul(c).wrapping_add(b), a.wrapping_neg(),
            a.checked_div(b).unwrap_or(0), a.checked_rem(c).unwrap_or(0), p.checked_div(q).unwrap_or(0),
            if r > 0 { p % r } else { 0 }, a / 7, p / 10,
            a.min(b), a.max(b), p.min(q), p.max(q), (p | 1).abs(),
            a & b, a | b, a ^ b, !a,
            a << count, a >> count, p >> count, a >> 5 & 0x3FF,
            a < b, a >= c, p < q, p >= r, a == b, (p > 0) != (q > 0),
        ]
    }};
}

#[test]
fn integers32_match_rust() {
    check("integers32", |row| {
        let [a, b, c] = row.map(|word| word as u32);
        let (unsigned, signed) = (u64::from(a) * u64::from(b), i64::from(a as i32) * i64::from(b as i32));
        let funnel = ((u64::from(c) << 32 | u64::from(a)) >> b.min(32)) as u32;
        let products = words![unsigned >> 32, (signed >> 32) as i32, unsigned, signed];
        let bits = words![a.count_ones(), a.leading_zeros(), a.reverse_bits(), a.rotate_left(b), funnel];
        [integers!(row, u32, i32), products, bits].concat()
    });
}

#[test]
fn integers64_match_rust() {
    check("integers64", |row @ [a, b, _]| {
        let (unsigned, signed) = (u128::from(a) * u128::from(b), i128::from(a as i64) * i128::from(b as i64));
        let products = words![(unsigned >> 64) as u64, (signed >> 64) as i64];
        [integers!(row, u64, i64), products, words![a.count_ones(), a.leading_zeros(), a.reverse_bits()]].concat()
    });
}

#[rustfmt::skip]
macro_rules! floats {
    ($row:expr) => {{
        let [a, b, c] = $row;
        let unordered = a.is_nan() || c.is_nan();
        // Rust leaves open what a signalling NaN does to `min` and `max`.
        let (x, y) = (if a.is_nan() { b } else { a }, if b.is_nan() { a } else { b });
        words![
            a + b, a - b, a * b, a / b, a * b + c,
            a.mul_add(b, c), a.sqrt(), 1.0 / a, -a, a.abs(),
            x.min(y) + 0.0, x.max(y) + 0.0, a.copysign(b),
            a.floor(), a.ceil(), a.trunc(), a.round_ties_even(),
            a < b, a <= b, a > b, a >= b, a == b, a != b,
            unordered || a >= c, unordered || a > c, unordered || a <= c, unordered || a < c,
            if a < 0.5 { b } else { c },
        ]
    }};
}

#[test]
fn floats32_match_rust() {
    check("floats32", |row| floats!(row.map(|word| f32::from_bits(word as u32))));
}

#[test]
fn floats64_match_rust() {
    check("floats64", |row| floats!(row.map(f64::from_bits)));
}

#[test]
fn casts_match_rust() {
    check("casts", |[x, y, z]| {
        let f = Some(f32::from_bits(x as u32)).filter(|f| !f.is_nan()).unwrap_or(0.0);
        let d = Some(f64::from_bits(y)).filter(|d| !d.is_nan()).unwrap_or(0.0);
        [
            words![f as i32, f as u32, f as i64, f as u64, d as i32, d as u32, d as i64, d as u64],
            words![f.round_ties_even() as i32, f.floor() as i32, d.ceil() as i64],
            words![z as i32 as f32, z as u32 as f32, z as i64 as f32, z as f32],
            words![z as i32 as f64, z as u32 as f64, z as i64 as f64, z as f64, f as f64, d as f32],
            words![z as i32 as i64, z as i16 as i64, z as i8 as i64, z as u8],
            words![d.to_bits() >> 32, f64::from_bits(x << 32 | z & 0xFFFF_FFFF)],
        ]
        .concat()
    });
}

#[test]
fn divergent_loops_match_rust() {
    check("loops", |[x, y, z]| {
        let next = |&n: &u64| (n != 1).then(|| if n & 1 == 1 { 3 * n + 1 } else { n / 2 });
        let steps = std::iter::successors(Some(x % 1000 + 1), next).count() - 1;
        let mut sum = 0_u32;
        for j in (0..y % 13).filter(|&i| i != z % 5).flat_map(|i| 0..i) {
            sum = sum.wrapping_mul(31).wrapping_add(j as u32);
            if sum % 23 == 7 {
                break;
            }
        }
        words![steps as u64, sum]
    });
}

#[test]
fn local_const_and_global_arrays_match_rust() {
    check("arrays", |[x, y, z]| {
        let mut digits: Vec<i8> = [x, y].into_iter().flat_map(u64::to_le_bytes).map(|byte| byte as i8).collect();
        digits.sort_unstable();
        let count = digits.iter().filter(|&&digit| (digit & 7) as u64 == z % 8).count();
        let (primes, halves) = ([2_i64, -3, 5, -7, 11, -13, 0, 0], [0.5_f64, -1.5, 2.5, 1e300]);
        words![i64::from(digits[z as usize % 16]), count as u64, primes[x as usize % 8], halves[y as usize % 4]]
    });
}

#[test]
fn each_thread_of_a_3d_launch_moves_its_own_vector() {
    let (width, height, depth) = (2 * 5, 3 * 3, 4 * 7);
    let pair = |low: u64, high: u64| high << 32 | low;
    let before: Vec<u64> = (0..2 * width * height * depth).map(|word| pair(3 * word, 5 * word)).collect();
    let after = launch("vectors", [2, 3, 4], [5, 3, 7], &[&before], &[]);
    for (cell, (old, new)) in (0..).zip(before.chunks(2).zip(after.chunks(2))) {
        let (x, y, z) = (cell % width, cell / width % height, cell / (width * height));
        assert_eq!(new, [old[1] + pair(x, y), old[0] + pair(z, 4)], "cell {cell}");
    }
}

#[test]
fn atomics_lose_no_update() {
    let totals = launch("atomics", [7, 1, 1], [50, 1, 1], &[&[0; 5]], &[]);
    let [sum, swapped_out, last_and_winners, owner_and_least, count] = totals[..] else { panic!("five words") };
    let ids: u64 = (1..=350).sum();
    assert_eq!(sum, ids << 20);
    assert_eq!(swapped_out + (last_and_winners & 0xFFFF_FFFF), ids);
    assert_eq!(last_and_winners >> 32, 1);
    assert!((1..=350).contains(&(owner_and_least as u32)));
    assert_eq!((owner_and_least >> 32) as i32, -250);
    assert_eq!(f64::from_bits(count), 175.0);
}
