//! Recordings and loans beside other threads, and races between items.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use ka::prelude::*;
use rayon::prelude::*;

use crate::devices::on_each_device;

#[kernel]
fn bump(item: Item, counts: &mut View<u32>) {
    counts[item.global()] += 1;
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

#[test]
fn a_recording_takes_no_work_from_other_tasks_of_its_pool() {
    on_each_device(|device| {
        let (mut ours, mut theirs, mut read) = (device.zeros([1])?, device.zeros([1])?, Ok(0));
        let recording = pool(1).scope(|scope| {
            scope.spawn(|_| read = device.launch(1, bump(&mut theirs)).and_then(|_| theirs.get(0)));
            device.record(|| {
                device.launch(1, bump(&mut ours))?;
                // What a worker does whenever it waits for a parallel iterator.
                while rayon::yield_now() == Some(rayon::Yield::Executed) {}
                device.launch(1, bump(&mut ours))
            })
        })?;
        assert_eq!((read?, ours.get(0)?, recording.len()), (1, 0, 2));
        recording.replay()?;
        assert_eq!([ours.get(0)?, theirs.get(0)?], [2, 1]);
        Ok(())
    });
}

#[test]
fn all_workers_of_a_pool_can_record_parallel_closures_on_two_devices() {
    on_each_device(|device| {
        let other = Device::named(&device.description().name)?;
        let task = |_| {
            let (mut first, mut second) = (device.zeros([1])?, other.zeros([1])?);
            let mut inner = None;
            let outer = device.record(|| {
                let recording = other.record(|| {
                    second.fill((1..=100_u32).into_par_iter().sum())?;
                    assert!(device.record(|| Ok(())).is_err());
                    first.fill(7_u32)
                });
                recording.map(|recording| inner = Some(recording))
            })?;
            assert_eq!([first.get(0)?, second.get(0)?], [0, 0]);
            outer.replay().and(inner.unwrap().replay())?;
            assert_eq!([first.get(0)?, second.get(0)?], [7, 5050]);
            Ok(())
        };
        pool(2).install(|| (0..4).into_par_iter().try_for_each(task))
    });
}

#[test]
fn a_loan_holds_off_the_replays_of_other_threads_that_use_its_elements() {
    on_each_device(|device| {
        let mut counts = device.zeros([2])?;
        let recordings = [0..1, 1..2]
            .map(|part| device.record(|| device.launch(part.clone(), bump(&mut counts.slice_mut(part)?))).unwrap());
        let ([of_lent, of_other], has_replayed) = (&recordings, AtomicBool::new(false));
        let lent = counts.slice(0..1)?;
        std::thread::scope(|scope| {
            let held_off = device.lend([lent.loan()], |_| -> ka::Result<_> {
                scope.spawn(|| of_other.replay()).join().unwrap()?;
                let held_off = scope.spawn(|| of_lent.replay().map(|()| has_replayed.store(true, SeqCst)));
                std::thread::sleep(Duration::from_millis(100));
                assert_eq!((has_replayed.load(SeqCst), lent.get(0)?), (false, 0));
                // The borrower's own replay cannot wait for the loan to end.
                of_lent.replay().map(|()| held_off)
            });
            held_off??.join().unwrap()
        })?;
        assert_eq!(counts.to_vec()?, [2, 1]);
        Ok(())
    });
}

#[test]
fn an_index_that_items_race_on_has_one_value_for_its_check_and_its_use() {
    #[kernel]
    fn scatter(item: Item<2>, places: &mut View<u32>, out: &mut View<u32>) {
        let [row, column] = item.global();
        let place = places[column];
        if place < 4 {
            out[place] = place + 1;
        }
        places[column] = if row % 2 == 0 { column as u32 % 4 } else { 4 + column as u32 % 60 };
    }
    on_each_device(|device| {
        if device.description().name.starts_with("check") {
            return Ok(());
        }
        let rows = if device.description().limits.queued { 8 } else { 20_000 };
        let (mut places, mut out) = (device.tabulate(128, |[i]| i as u32)?, device.zeros([64])?);
        let code = device.launch([rows, 128], scatter(&mut places, &mut out.slice_mut(0..4)?))?.code();
        let out = out.to_vec()?;
        assert!(out.iter().zip(1..).all(|(&found, own)| found == 0 || (found == own && own <= 4)), "{out:?}");
        // LLVM may give each use of a racing load another value, unless it is frozen.
        assert!(device.description().name != "cpu:native" || code.contains("= freeze "), "{code}");
        Ok(())
    });
}
