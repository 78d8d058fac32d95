//! Histograms.

use dashu_float::FBig;
use ka::algorithms::{bincount, histogram, histogram_by_into};
use ka::func;
use ka::prelude::*;

use crate::cases::{FEW_SIZES, assert_invalid, random};
use crate::devices::on_each_device;

#[test]
fn numbers_are_counted_in_few_bins_and_in_many() {
    on_each_device(|device| {
        for (len, bins) in FEW_SIZES.into_iter().map(|len| (len, 300)).chain([(99, 0), (5003, 20_000)]) {
            let (host, mut expected) = (random(len, |rng| rng.i32(-9..bins as i32 + 9)), vec![0; bins]);
            host.iter()
                .filter(|value| (0..bins as i32).contains(value))
                .for_each(|value| expected[*value as usize] += 1);
            assert!(bincount(device, &device.upload(&host)?, bins)?.to_vec()? == expected, "{len} in {bins}");
        }
        Ok(())
    });
}

#[test]
fn floats_fall_in_half_open_bins() {
    on_each_device(|device| {
        let values =
            device.upload(&[-1.0, -0.5, 0.0, 0.49, 1.0_f32.next_down(), 1.0, -1.01, f32::NAN, f32::INFINITY])?;
        assert_eq!(histogram(device, &values, 4, -1.0..1.0)?.to_vec()?, [1, 1, 2, 1]);
        for range in [1.0..1.0, 1.0..0.0, 0.0..f32::INFINITY, f32::NAN..1.0] {
            assert_invalid(histogram(device, &values, 4, range), "finite range");
        }
        Ok(())
    });
}

#[test]
fn whole_numbers_fall_in_their_unit_bins() {
    on_each_device(|device| {
        for (bins, start) in [(50_000, 0.0), (1000, -333.0)] {
            let edges = Vec::from_iter((0..bins).map(|bin| start + bin as f32));
            let below = Vec::from_iter(edges.iter().map(|edge| (edge + 1.0).next_down()));
            for values in [edges, below] {
                let counts = histogram(device, &device.upload(&values)?, bins, start..start + bins as f32)?;
                assert!(counts.to_vec()? == vec![1; bins], "of {bins}");
            }
        }
        Ok(())
    });
}

#[test]
fn float_ranges_may_be_as_wide_or_narrow_as_the_type_allows() {
    let tiny = |steps: i32| f32::from_bits(steps.unsigned_abs()).copysign(steps as f32);
    let half = f32::MAX / 2.0;
    let cases: [(_, &[f32], &[u32]); 6] = [
        (f32::MIN..f32::MAX, &[f32::MIN, -half, tiny(-1), -0.0, half.next_down(), half, f32::MAX], &[1, 2, 2, 1]),
        (tiny(-3)..tiny(3), &[-4, -3, -2, -1, 0, 1, 3].map(tiny), &[2, 2, 1]),
        (1.0..1.0_f32.next_up().next_up(), &[1.0, 1.0_f32.next_up()], &[1, 0, 1, 0]),
        (1e-45..1.0, &[0.0, 0.5, 0.5_f32.next_up()], &[1, 1]),
        (-1.0..0.0, &[-1.0, tiny(-1), -0.0, -f32::NAN], &[1, 1]),
        // As an `f32`, 0.3 is a little more than that, and 0.7 a little less.
        (0.0..1.0, &[-0.0, 0.3, 0.7], &[1, 0, 0, 1, 0, 0, 1, 0, 0, 0]),
    ];
    on_each_device(|device| {
        for (range, values, expected) in cases.clone() {
            let counts = histogram(device, &device.upload(values)?, expected.len(), range.clone())?;
            assert_eq!(counts.to_vec()?, expected, "in {range:?}");
        }
        if device.description().limits.f64 {
            let values = device.upload(&[f64::MIN, -5e-324, 0.0, f64::MAX.next_down()])?;
            assert_eq!(histogram(device, &values, 2, f64::MIN..f64::MAX)?.to_vec()?, [2, 2]);
            let values = device.upload(&[0.1_f64.next_down(), 0.1, 0.3, 0.3_f64.next_up()])?;
            assert_eq!(histogram(device, &values, 10, 0.0..1.0)?.to_vec()?[..4], [1, 1, 1, 1]);
        }
        Ok(())
    });
}

/// Compares random ranges, and numbers around their edges, with exact arithmetic.
fn check_float_bins<T: Float>(device: &Device, number: impl Fn(&mut fastrand::Rng) -> T) -> ka::Result<()> {
    let exact = |value: T| <FBig>::try_from(value.cast::<f64>()).unwrap().with_precision(2200).value();
    let cases = random(40, |rng| ([number(rng), number(rng)], rng.usize(1..30), rng.bool()));
    for ([a, b], bins, is_narrow) in cases {
        let b = if is_narrow { (0..bins * 3 / 2).fold(a, |b, _| b.next_up()) } else { b };
        let (start, end) = (a.min(b), a.max(b));
        if !(a.is_finite() && b.is_finite() && start < end) {
            continue;
        }
        let scaled_edges = Vec::from_iter((0..=bins).map(|bin| exact(start) * (bins - bin) + exact(end) * bin));
        let near = scaled_edges.iter().map(|scaled| T::of((scaled / bins).to_f64().value()));
        let host = Vec::from_iter(near.flat_map(|edge| [edge.next_down(), edge, edge.next_up()]));
        let mut expected = vec![0; bins];
        for value in host.iter().filter(|value| (start..end).contains(value)) {
            expected[scaled_edges.partition_point(|scaled| *scaled <= exact(*value) * bins) - 1] += 1;
        }
        assert_eq!(
            histogram(device, &device.upload(&host)?, bins, start..end)?.to_vec()?,
            expected,
            "{start:e}..{end:e}"
        );
    }
    Ok(())
}

#[test]
fn floats_beside_any_edge_fall_on_its_right_side() {
    on_each_device(|device| {
        check_float_bins(device, |rng| f32::from_bits(rng.u32(..) & if rng.bool() { !0 } else { 0x81ff_ffff }))?;
        check_float_bins(device, |rng| 8.0 * rng.f32() - 3.0)?;
        if device.description().limits.f64 {
            check_float_bins(device, |rng| f64::from_bits(rng.u64(..)))?;
            check_float_bins(device, |rng| 8.0 * rng.f64() - 3.0)?;
        }
        Ok(())
    });
}

fn check_integer_bins<I: Integer + Into<i128>>(device: &Device, start: I, end: I, bins: usize) -> ka::Result<()> {
    let (low, width, mut expected) = (start.into(), end.into() - start.into(), vec![0; bins]);
    let near_edges = (0..=bins as i128).flat_map(|bin| [-1, 0, 1].map(|step| low + bin * width / bins as i128 + step));
    let host = Vec::from_iter(near_edges.map(|value| I::of(value as u64)));
    for value in host.iter().filter(|value| (start..end).contains(value)) {
        expected[(((*value).into() - low) * bins as i128 / width) as usize] += 1;
    }
    assert!(histogram(device, &device.upload(&host)?, bins, start..end)?.to_vec()? == expected, "in {start}..{end}");
    Ok(())
}

#[test]
fn integer_ranges_may_reach_the_ends_of_their_type() {
    on_each_device(|device| {
        check_integer_bins(device, i8::MIN, i8::MAX, 7)?;
        check_integer_bins(device, i8::MAX - 3, i8::MAX, 10)?;
        check_integer_bins(device, i64::MIN, i64::MAX, 1000)?;
        check_integer_bins(device, u64::MAX - 1000, u64::MAX, 1000)
    });
}

#[test]
fn a_recorded_histogram_keeps_its_edges() {
    on_each_device(|device| {
        let (mut values, mut counts) = (device.zeros([3])?, None);
        let recording = device.record(|| histogram(device, &values, 3, 0.0..3.0).map(|new| counts = Some(new)))?;
        values.write(&[1.0, 2.0, 2.0_f32.next_down()])?;
        recording.replay()?;
        assert_eq!(counts.expect("the closure has run").to_vec()?, [0, 2, 1]);
        Ok(())
    });
}

#[test]
fn bins_are_the_indices_of_the_result() {
    on_each_device(|device| {
        let (values, mut counts) = (device.upload(&[-1_i64, 1, -1, 2])?, device.upload(&[7; 3])?.with_origin([-1]));
        histogram_by_into(device, &mut counts, &values, func!(|value| value))?;
        assert_eq!(counts.to_vec()?, [2, 0, 1]);
        histogram_by_into(device, &mut counts, &values, func!(|value| value as u64))?;
        assert_eq!(counts.to_vec()?, [0, 0, 1]);
        Ok(())
    });
}
