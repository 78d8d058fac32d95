//! The standard library at its edges: ties, the ends of integer types, and orders that are not total.

use std::cmp::Ordering;

use ka::prelude::*;

#[test]
fn an_open_range_wraps_and_never_ends() {
    #[device]
    fn items(start: u8) -> ([u64; 3], usize) {
        let wide = (start..).take(2).map(|item| item as u64);
        let signed = (start as i8..).skip(200).take(1).map(|item| item as u64);
        let far = (start..).step_by(usize::MAX).take(3);
        let last = [wide.last().unwrap(), signed.last().unwrap(), far.last().unwrap() as u64];
        (last, (start as u64..).skip(usize::MAX).take(4).count())
    }
    // The host's debug build panics where these overflow.
    #[kernel]
    fn run(item: Item, out: &mut View<([u64; 3], usize)>, start: u8) {
        out[item.global()] = items(start);
    }
    crate::devices::on_each_device(|device| {
        let mut out = device.zeros([1])?;
        device.launch(1, run(&mut out, 255))?;
        assert_eq!(out.get(0)?, ([0, -57_i64 as u64, 253], 4));
        Ok(())
    });
}

#[test]
fn a_range_of_all_integers_has_its_last() {
    #[device]
    fn ends(end: u64) -> ([usize; 3], [u64; 2], i64) {
        let counts = [
            (0..=end).step_by(u64::MAX as usize / 3).count(),
            (0..=end).skip(usize::MAX).count(),
            (0..=end).step_by(1).skip(!end as usize).skip(usize::MAX - 1).count(),
        ];
        let from_behind = (0..=end).map(|item| item / 2).rev().find(|_| true).unwrap();
        let signed = (i64::MIN..=(end / 2) as i64).step_by(usize::MAX).last().unwrap();
        (counts, [from_behind, (0..=end).rev().rev().rev().take(2).last().unwrap()], signed)
    }
    same!(ends: u64 => ([usize; 3], [u64; 2], i64); u64::MAX => ([4, 1, 2], [u64::MAX / 2, u64::MAX - 1], i64::MAX), u64::MAX - 1, 5);
}

#[test]
fn an_iterator_in_a_variable_is_not_advanced() {
    refused!(
        |x| {
            let mut range = 0..x as i32;
            std::ops::Range::any(&mut range, |i| i > 0);
            range.start as f32
        },
        "cannot advance"
    );
    refused!(
        |x| {
            let numbers = [x; 2];
            let mut items = numbers.iter();
            std::slice::Iter::position(&mut items, |_| true);
            items.sum()
        },
        "cannot advance"
    );
    #[device]
    #[allow(clippy::useless_conversion)]
    fn still_a_range(end: i32) -> (i32, bool) {
        ((1..end).into_iter().end, (1..=end).into_iter().contains(&2))
    }
    same!(still_a_range: i32 => (i32, bool); 2 => (2, true), 1);
}

/// Is ordered by its key, but `cmp` has the opposite order.
#[derive(Clone, Copy, Debug, DeviceType)]
struct Job {
    key: i64,
    id: i64,
}

#[device]
impl PartialEq for Job {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Job {}

#[device]
#[allow(clippy::non_canonical_partial_ord_impl)]
impl PartialOrd for Job {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.key.partial_cmp(&other.key)
    }
}

#[device]
impl Ord for Job {
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key)
    }
}

#[test]
fn clamp_keeps_a_value_that_ties_with_a_bound() {
    #[device]
    fn clamped(key: i64) -> i64 {
        Job { key, id: 7 }.clamp(Job { key: 1, id: 1 }, Job { key: 9, id: 9 }).id
    }
    same!(clamped: i64 => i64; 0 => 1, 1 => 7, 9 => 7, 10 => 9);
}

#[test]
fn an_iterators_extremes_go_by_cmp() {
    #[device]
    fn extremes(key: i64) -> [i64; 4] {
        let jobs = [Job { key: 1, id: 0 }, Job { key, id: 1 }, Job { key: 5, id: 2 }];
        let by_key = [(0..3).min_by_key(|&k| jobs[k]).unwrap() as i64, (0..3).max_by_key(|&k| jobs[k]).unwrap() as i64];
        [jobs.into_iter().min().unwrap().id, jobs.into_iter().max().unwrap().id, by_key[0], by_key[1]]
    }
    same!(extremes: i64 => [i64; 4]; 3 => [2, 0, 2, 0], 1 => [2, 1, 2, 1], 5 => [1, 0, 1, 0]);
}

#[test]
fn built_in_types_are_ordered() {
    #[device]
    fn ordered(pair: (i32, bool)) -> ([(i32, bool); 3], Ordering, Option<i32>) {
        let picks = [pair.min((1, true)), pair.max((1, false)), pair.clamp((0, true), (2, false))];
        (picks, [pair.0, 1].cmp(&[1, pair.0]), Some(*(&pair.0).max(&1)).min(pair.1.then_some(0)))
    }
    same!(ordered: (i32, bool) => ([(i32, bool); 3], Ordering, Option<i32>); (0, false), (1, false), (1, true), (2, true));
}

#[test]
fn a_short_sort_with_a_nan_stops_where_the_hosts_does() {
    #[device]
    fn sorted(mut numbers: [f32; 4]) -> [f32; 4] {
        numbers.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        numbers
    }
    same!(sorted: [f32; 4] => [f32; 4]; [3.0, f32::NAN, 1.0, 0.0], [f32::NAN, 2.0, 1.0, f32::NAN]);
    #[device]
    fn circular(mut hands: [u8; 4]) -> [u8; 4] {
        hands.sort_by(|a, b| ((a + 4 - b) % 3).cmp(&1));
        hands
    }
    same!(circular: [u8; 4] => [u8; 4]; [0, 1, 2, 0], [2, 1, 0, 2], [1, 0, 2, 2], [0, 2, 1, 1]);
}

#[test]
fn a_table_counts_once_however_often_it_is_used() {
    static TABLE: [u32; 65_536] = {
        let (mut table, mut place) = ([0; 65_536], 0);
        while place < 65_536 {
            table[place] = (place as u32).wrapping_mul(2_654_435_761) >> 16;
            place += 1;
        }
        table
    };
    macro_rules! chained {
        ($($step:literal)*) => {
            #[device]
            fn chained(mut place: usize) -> usize {
                $(place = TABLE[place ^ $step] as usize; place = TABLE[place] as usize;)*
                place
            }
        };
    }
    chained!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
    same!(chained: usize => usize; 1, 65_535);
}

#[test]
fn a_constant_that_is_too_large_is_refused() {
    static LARGE: [f32; 1 << 24] = [0.0; 1 << 24];
    const EMPTY: [[f32; 0]; 1 << 40] = [[]; 1 << 40];
    refused!(|x| LARGE[x as usize], "use a `View`");
    refused!(|x| EMPTY[x as usize].len() as f32, "use a `View`");
}

#[test]
fn a_default_that_changes_or_panics_is_refused() {
    #[derive(DeviceType)]
    struct Ticket<const PANICS: bool>(u32);
    impl<const PANICS: bool> Default for Ticket<PANICS> {
        fn default() -> Self {
            static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
            assert!(!PANICS);
            Self(NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
        }
    }
    refused!(|x| x + Ticket::<false>::default().0 as f32, "always be the same");
    refused!(|x| x + Ticket::<true>::default().0 as f32, "panicked");
}

#[test]
fn a_type_is_not_known_by_its_last_name() {
    type Pointer = *const f32;
    refused!(|x| &x as Pointer as usize as f32, "no type `*const f32`");

    mod own {
        #[derive(Clone, Copy, ka::DeviceType)]
        pub enum Option {
            None,
            Some(f32),
        }

        impl IntoIterator for Option {
            type Item = f32;
            type IntoIter = std::array::IntoIter<f32, 2>;

            fn into_iter(self) -> Self::IntoIter {
                [1.0; 2].into_iter()
            }
        }
    }
    refused!(|x| [own::Option::Some(x), own::Option::None].into_iter().flatten().sum(), "ranges and arrays");
}
