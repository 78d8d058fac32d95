//! What a fault in an algorithm says, and what the `check` device finds in one.

use ka::algorithms::*;
use ka::prelude::*;
use ka::{ErrorKind, Result, func};

use crate::devices::on_each_device;

#[track_caller]
fn assert_fault<T>(result: Result<T>, part: &str) {
    let Err(error) = result else { panic!("expected a fault with {part:?}") };
    assert!(error.kind() == ErrorKind::Fault && error.to_string().contains(part), "{error:?} lacks {part:?}");
}

#[test]
fn a_fault_names_the_array_the_index_and_the_call() {
    on_each_device(|device| {
        let (heat, mut flux) = (device.upload(&[1; 5000])?, device.zeros::<i32, 1>([5000])?);
        let (next, line) = (func!(|[i]: [isize; 1]| heat[i + 1]), line!());
        let message = |call: &str| {
            format!("index [5000] is outside \"heat\" (0..5000), read by item [4999] of {call} at {}:{line}", file!())
        };
        assert_fault(sum_over(device, 7..5000, next), &message("sum_over"));
        assert_fault(sum_over(device, &device.index_list(&[3, 4999])?, next), &message("sum_over"));
        assert_fault(map_reduce(device, 5000, 0, next, func!(|a, b| a | b)), &message("map_reduce"));
        assert_fault(tabulate(device, 7..5000, next)?.to_vec(), &message("tabulate"));
        assert_fault(find_indices(device, 5000, func!(|at| (next)(at) > 0)), &message("find_indices"));
        for_each(device, 5000, &mut flux, func!(|at, flux| flux[at] = (next)(at)))?;
        assert_fault(flux.to_vec(), &message("for_each"));
        Ok(())
    });
}

#[device]
fn clear(at: [isize; 1], cells: &mut View<i32>) {
    cells[at] = 0;
}

#[test]
fn what_for_each_lends_has_the_name_of_the_closures_parameter() {
    on_each_device(|device| {
        let (mut long, mut short) = (device.zeros::<i32, 1>([3])?, device.zeros::<i32, 1>([2])?);
        for_each(device, 3, (&mut long, &mut short), func!(|at, (long, short)| short[at] = long[at]))?;
        assert_fault(short.to_vec(), "\"short\" (0..2), written by item [2] of for_each");
        long.fill(0)?;
        for_each(device, 4, &mut *long, func!(clear))?;
        assert_fault(long.to_vec(), "\"cells\" (0..3), written by item [3] of for_each");
        Ok(())
    });
}

#[test]
fn a_closure_that_gets_no_index_names_no_item() {
    on_each_device(|device| {
        let (table, values) = (device.upload(&[0, 1])?, || device.upload(&[1, 2, 0]));
        let message = |call: &str| format!("index [2] is outside \"table\" (0..2), read by {call} at {}", file!());
        assert_fault(count(device, &*values()?, func!(|value: i32| table[value] > 0)), &message("count"));
        assert_fault(compact(device, &*values()?, func!(|value: i32| table[value] > 0)), &message("compact"));
        let counts = histogram_by(device, &*values()?, 2, func!(|value: i32| table[value]))?;
        assert_fault(counts.to_vec(), &message("histogram_by"));
        let sums = inclusive_scan(device, &*values()?, 0, func!(|a: i32, b: i32| table[a] | table[b]))?;
        assert_fault(sums.to_vec(), &message("inclusive_scan"));
        let mut sorted = values()?;
        sort_by(device, &mut sorted, func!(|a: i32, b: i32| table[a].cmp(&table[b])))?;
        assert_fault(sorted.to_vec(), &message("sort_by"));
        Ok(())
    });
}

#[test]
fn check_passes_partial_sums_that_no_result_has() -> Result<()> {
    let device = &*Device::named("check")?;
    // Every prefix fits, and the sums of some neighbours do not.
    let host = Vec::from_iter([-100_i8, 100, 100, -100].into_iter().cycle().take(9003));
    let expected = Vec::from_iter([-100_i8, 0, 100, 0].into_iter().cycle().take(9003));
    let (values, add) = (device.upload(&host)?, func!(|a: i8, b: i8| a + b));
    assert!(inclusive_sum(device, &values)?.to_vec()? == expected);
    assert!(inclusive_scan(device, &values, 0, add)?.to_vec()? == expected);
    assert_eq!([sum(device, &values)?, reduce(device, &values, 0, add)?], [100; 2]);
    assert_eq!(reduce_in_order(device, &values, 0, add)?, 100);
    assert_eq!(reduce_along(device, &values, 0, 0, add)?.to_vec()?, [100]);
    assert_eq!(exclusive_sum(device, &device.upload(&[200_u8, 100])?)?.to_vec()?, [0, 200]);
    // A sum has one result, whatever its prefixes are.
    let ends = device.upload(&[i64::MAX, i64::MAX, i64::MIN, -5])?;
    assert_eq!(sum(device, &ends)?, i64::MAX - 6);
    assert_eq!(reduce(device, &ends, 0, func!(|a, b| a + b))?, i64::MAX - 6);
    assert_eq!(sum_along(device, &ends, 0)?.to_vec()?, [i64::MAX - 6]);
    device.synchronize()
}

#[test]
fn check_reports_a_result_that_overflows() -> Result<()> {
    let device = &*Device::named("check")?;
    let (values, add) = (device.upload(&[100_i8, 100, -100, 28])?, func!(|a: i8, b: i8| a + b));
    assert_fault(sum(device, &values), "addition with overflow, in sum at");
    assert_fault(sum(device, &device.upload(&[u64::MAX, 1])?), "overflow");
    assert_fault(sum(device, &device.upload(&[i64::MIN, -1])?), "overflow");
    assert_fault(inclusive_sum(device, &values)?.to_vec(), "addition with overflow, in inclusive_sum at");
    assert_fault(exclusive_sum(device, &values)?.to_vec(), "addition with overflow, in exclusive_sum at");
    assert_fault(reduce(device, &values, 0, add), &format!("addition with overflow, in reduce at {}", file!()));
    assert_fault(reduce(device, &values, 1, func!(|a, b| a * b)), "multiplication with overflow");
    assert_eq!(reduce(device, &values, 0, func!(i8::wrapping_add))?, i8::MIN);
    assert_fault(sum_over(device, 4, func!(|at| values[at] * 2)), "multiplication with overflow");
    let table = device.upload_shaped([2, 2], &[200_u8, 100, 50, 100])?;
    assert_eq!(sum_along(device, &table, 0)?.to_vec()?, [250, 200]);
    assert_fault(sum_along(device, &table, 1)?.to_vec(), "overflow");
    device.synchronize()
}

#[test]
fn check_reports_an_identity_that_is_none() -> Result<()> {
    let device = &*Device::named("check")?;
    let (values, add) = (device.upload(&[3, -4, 5])?, func!(|a: i32, b: i32| a + b));
    assert_fault(inclusive_scan(device, &values, 1, add)?.to_vec(), "identity");
    assert_fault(exclusive_scan(device, &values, 1, add)?.to_vec(), "identity");
    assert_fault(reduce_in_order(device, &values, 0, func!(|_: i32, b: i32| b)), "identity");
    assert_fault(reduce(device, &values, 0, func!(|a: i32, b: i32| a.max(b))), "identity");
    assert_fault(reduce_along(device, &values, 0, 1, add)?.to_vec(), "identity");
    let list = device.index_list(&[0, 2])?;
    assert_fault(map_reduce(device, &list, 0.5, func!(|at| values[at] as f32), func!(|a, b| a + b)), "identity");
    device.synchronize()
}

#[test]
fn check_takes_an_identity_that_only_rounds_or_meets_nan() -> Result<()> {
    let device = &*Device::named("check")?;
    let values = device.upload(&[-0.0, 2.0, f32::NAN, f32::INFINITY])?;
    assert_eq!(reduce(device, &values, f32::NEG_INFINITY, func!(f32::max))?, f32::INFINITY);
    assert!(reduce(device, &values, 0.0, func!(|a, b| a + b))?.is_nan());
    let mean = func!(|a: (f64, f64), b: (f64, f64)| {
        if a.0 + b.0 == 0.0 { a } else { (a.0 + b.0, (a.0 * a.1 + b.0 * b.1) / (a.0 + b.0)) }
    });
    assert_eq!(reduce(device, &device.upload(&[(3.0, 0.1); 2])?, (0.0, 0.0), mean)?.0, 6.0);
    Ok(())
}

#[test]
fn a_scan_reads_nothing_of_a_strided_result() -> Result<()> {
    let device = &*Device::named("check")?;
    let mut whole = device.uninit([2, 3])?;
    let mut part = whole.slice_mut([0..2, 0..2])?;
    inclusive_sum_into(device, &mut part, &device.upload_shaped([2, 2], &[1, 2, 3, 4])?)?;
    assert_eq!(part.to_vec()?, [1, 3, 6, 10]);
    device.synchronize()
}
