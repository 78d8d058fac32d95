//! Variants: which one a name means, what a variable can hold, `Result` and `?`.

use ka::prelude::*;

#[derive(Clone, Copy, Debug, DeviceType)]
struct Overflow;

#[device]
fn add(a: u8, b: u8) -> Result<u8, Overflow> {
    a.checked_add(b).ok_or(Overflow)
}

#[test]
#[allow(clippy::manual_try_fold)]
fn a_variant_without_scalars_can_be_assigned() {
    #[device]
    fn is_any<T>(count: i64, make: impl Fn() -> T) -> bool {
        let mut last = None;
        for _ in 0..count {
            last = Some(make());
        }
        last.is_some()
    }
    #[device]
    fn assigned(v: i64) -> (i64, bool, bool, bool) {
        let mut unit: Result<i64, ()> = Ok(5);
        let mut converted = u8::try_from(1_i64);
        if v > 0 {
            unit = Err(());
            converted = u8::try_from(v);
        }
        let total = [200, v as u8].into_iter().fold(Ok(0), |sum, x| sum.and_then(|sum| add(sum, x)));
        (unit.unwrap_or(-1), converted.is_ok(), total.is_ok(), is_any(v, || ()))
    }
    same!(assigned: i64 => (i64, bool, bool, bool); 0 => (5, true, true, false), 356 => (-1, false, false, true), 7);
}

#[test]
#[allow(clippy::init_numbered_fields, clippy::needless_late_init, clippy::type_complexity)]
fn generic_code_can_store_any_variant() {
    #[device]
    fn shuffled<T: Copy>(value: T, place: usize) -> [Option<Option<T>>; 4] {
        let (mut empty, mut full) = (None, Some(Some(value)));
        *(if place == 0 { &mut empty } else { &mut full }) = Some(Some(value));
        let mut slots = [None, Some(None)];
        slots[place % 2] = Some(Some(value));
        let late;
        if place > 0 {
            late = slots[0];
        } else {
            late = slots[1];
        }
        [empty, full, slots[place % 2], late]
    }
    #[device]
    fn stored(place: usize) -> [Option<Option<(u8, [f32; 2])>>; 4] {
        shuffled((7, [1.0, place as f32]), place)
    }
    #[device]
    fn through_choice<T: Copy>(a: T, b: T, first: bool) -> (Option<T>, Option<T>) {
        let (mut empty, mut full) = (None {}, Some { 0: a });
        *(if first { &mut empty } else { &mut full }) = Some(b);
        (empty, full)
    }
    #[device]
    fn chosen(first: bool) -> (Option<i32>, Option<i32>) {
        through_choice(1, 2, first)
    }
    same!(stored: usize => [Option<Option<(u8, [f32; 2])>>; 4]; 0, 1, 2);
    same!(chosen: bool => (Option<i32>, Option<i32>); true => (Some(2), Some(1)), false => (None, Some(2)));
}

#[test]
fn a_question_mark_passes_an_error_on() {
    #[derive(Clone, Copy, Debug, DeviceType)]
    enum Failure {
        TooLarge,
        Odd(u8),
    }
    #[device]
    impl From<Overflow> for Failure {
        fn from(_: Overflow) -> Self {
            Self::TooLarge
        }
    }
    #[device]
    fn halved(x: u8) -> Result<u8, Failure> {
        if x % 2 == 1 { Err(Failure::Odd(x)) } else { Ok(x / 2) }
    }
    #[device]
    fn both(x: u8) -> Result<u8, Failure> {
        Ok(halved(add(x, 100)?)? + 1)
    }
    same!(both: u8 => Result<u8, Failure>; 2 => Ok(52), 3 => Err(Failure::Odd(103)), 200 => Err(Failure::TooLarge));
}

#[test]
fn results_have_the_usual_methods() {
    #[device]
    fn methods(r: Result<i32, u8>) -> ([i32; 4], [bool; 4], Option<u8>) {
        let numbers = [
            r.map(|x| x + 1).unwrap_or_else(i32::from),
            r.map_err(|e| e as i32 * 2).or_else(|e| if e > 4 { Ok(e) } else { Err(()) }).unwrap_or(-1),
            [r, Ok(3), Err(1)].into_iter().flatten().sum(),
            r.ok().ok_or_else(|| r.is_ok()).map_or(0, |x| x),
        ];
        (numbers, [r.is_ok_and(|x| x > 0), r.is_err_and(|e| e > 2), r == Ok(5), r < Err(2)], r.err())
    }
    same!(methods: Result<i32, u8> => ([i32; 4], [bool; 4], Option<u8>); Ok(5), Ok(-1), Err(1), Err(3));
}

#[test]
fn an_option_is_iterated_by_reference() {
    #[device]
    fn bumped(mut option: Option<i32>) -> i32 {
        option.iter_mut().for_each(|x| *x += 1);
        option.iter().sum()
    }
    same!(bumped: Option<i32> => i32; Some(1) => 2, None => 0);
}

#[test]
fn variants_without_fields_cast_to_their_discriminants() {
    #[derive(Clone, Copy, Debug, DeviceType)]
    #[repr(i8)]
    enum Empty {
        Unit = -2,
        Round(),
        Curly {},
    }
    #[device]
    fn number(value: Empty) -> i64 {
        value as i64
    }
    #[derive(Clone, Copy, Debug, DeviceType)]
    #[repr(i128)]
    enum Wide {
        Last = i128::MAX,
        Zero = 0,
    }
    #[device]
    fn low_bits(value: Wide) -> i64 {
        value as i64
    }
    same!(low_bits: Wide => i64; Wide::Last => -1, Wide::Zero => 0);
    same!(number: Empty => i64; Empty::Unit => -2, Empty::Round() => -1, Empty::Curly {} => 0);
}

#[test]
fn a_plain_enums_own_inequality_is_used() {
    #[derive(Clone, Copy, Debug, DeviceType)]
    enum Truth {
        Known,
        Unknown,
    }
    #[allow(clippy::partialeq_ne_impl)]
    impl PartialEq for Truth {
        fn eq(&self, other: &Self) -> bool {
            matches!((self, other), (Self::Known, Self::Known))
        }

        fn ne(&self, _: &Self) -> bool {
            false
        }
    }
    #[device]
    fn compared((a, b): (Truth, Truth)) -> [bool; 2] {
        [a == b, a != b]
    }
    same!(compared: (Truth, Truth) => [bool; 2]; (Truth::Known, Truth::Unknown) => [false; 2], (Truth::Known, Truth::Known));
}

#[derive(Clone, Copy, Debug, DeviceType)]
enum Face {
    Up,
    Down,
    Left(i32),
    Right(i32),
    Front { by: i32 },
    Back { by: i32 },
}

#[derive(DeviceType)]
enum Source<'a, T> {
    Near(&'a T),
    Far(&'a T),
    Both { near: &'a T, far: &'a T },
}

#[test]
fn a_renamed_variant_is_the_one_that_was_imported() {
    use Face::{Back as Front, Down as Up, Front as Back, Left as Right, Right as Left, Up as Down};
    #[device]
    fn turned(face: Face) -> Face {
        match &face {
            Up => Face::Up,
            Left(by) => Left(by + 1),
            Right(..) => Down,
            Front { by } => Back { by: by + 2 },
            Back { .. } | Down => Face::Left(0),
        }
    }
    same!(turned: Face => Face;
        Face::Down => Face::Up, Face::Up => Face::Left(0), Face::Right(1) => Face::Right(2), Face::Left(1) => Face::Up,
        Face::Back { by: 1 } => Face::Front { by: 3 }, Face::Front { by: 1 } => Face::Left(0));

    use Source::{Both as Pair, Far as Near, Near as Far};
    #[device]
    fn swapped(x: i32) -> (i32, bool) {
        use Result::Err as Ok;
        let source = if x > 0 {
            Source::Near(&x)
        } else if x < 0 {
            Near(&x)
        } else {
            Pair { near: &x, far: &1 }
        };
        let number = match source {
            Near(x) => 10 * x,
            Far(x) => 100 * x,
            Pair { near, far } => near + far,
        };
        (number, Ok::<i32, i32>(x).is_ok())
    }
    same!(swapped: i32 => (i32, bool); 1 => (100, false), -1 => (-10, false), 0 => (1, false));
}

#[test]
fn a_variant_that_rustc_cannot_name_is_refused() {
    #[derive(DeviceType)]
    enum Wall<'a> {
        Hot { at: &'a f32 },
        Cold { at: &'a f32 },
    }
    use Wall::{Cold as Hot, Hot as Cold};
    refused!(
        |x| match (Wall::Hot { at: &x }) {
            Hot { at } => *at,
            Cold { .. } => 0.0,
        },
        "write `Wall::`"
    );
}

#[test]
fn a_reference_in_a_variant_that_is_not_held_is_not_followed() {
    const TABLE: [i32; 8] = [3, 1, 4, 1, 5, 9, 2, 6];
    #[device]
    fn looked_up(key: u32) -> [bool; 5] {
        let (entry, mut large) = (TABLE.get(key as usize), [0; 40]);
        large[key as usize % 40] = 1;
        let both = (entry, large.get(key as usize));
        [
            matches!(entry, Some(1)),
            entry == Some(&1),
            Some(&2) < entry,
            matches!(Some(both), Some((_, Some(1)))),
            both.0 == both.1,
        ]
    }
    same!(looked_up: u32 => [bool; 5]; 1 => [true, true, false, true, true], 1 << 30 => [false, false, false, false, true], 5, 9);

    #[kernel]
    fn first_is_one(item: Item, out: &mut View<bool>, numbers: &View<i32>, at: isize) {
        let entry = if numbers.contains(at) { Some(&numbers[at]) } else { None };
        out[item.global()] = matches!(entry, Some(1)) | (entry > None);
    }
    crate::devices::on_each_device(|device| {
        let mut out = device.upload(&[true])?;
        device.launch(1, first_is_one(&mut out, &device.zeros([0])?, 1 << 40))?;
        assert!(!out.get(0)?);
        Ok(())
    });
}

#[test]
fn a_write_to_a_chosen_enum_reaches_no_other() {
    #[device]
    fn step(v: i32) -> Result<i32, u8> {
        Ok(v + 1)
    }
    #[device]
    fn placed<T: Copy>(value: T, place: usize) -> [Option<T>; 3] {
        let mut all = [None; 3];
        all[place] = Some(value);
        all
    }
    #[device]
    fn written(place: usize) -> ([Result<i32, u8>; 2], [Option<i8>; 3]) {
        let stepped = [1, 2, 3].map(|k| step(k).map(|v| v * 2));
        let mut results = [stepped[place], Err(1)];
        results[place] = Err(9);
        (results, placed(7, place))
    }
    same!(written: usize => ([Result<i32, u8>; 2], [Option<i8>; 3]); 0 => ([Err(9), Err(1)], [Some(7), None, None]), 1);
}

#[test]
fn a_variant_that_can_hold_a_reference_gets_no_room_later() {
    #[derive(Clone, Copy, DeviceType)]
    struct Slot<'a> {
        weight: f32,
        source: Option<&'a f32>,
    }
    refused!(
        |x| {
            let mut slots = [Some(Slot { weight: 1.0, source: Some(&x) }), None];
            slots[x as usize] = Some(Slot { weight: 7.0, source: None });
            slots[0].map_or(0.0, |slot| slot.weight)
        },
        "cannot be assigned"
    );
    refused!(
        |x| {
            let (mut full, mut empty) = (Some(Slot { weight: 1.0, source: Some(&x) }), None);
            *(if x > 2.0 { &mut full } else { &mut empty }) = Some(Slot { weight: 7.0, source: None });
            full.map_or(0.0, |slot| slot.weight)
        },
        "cannot be assigned"
    );
    #[device]
    fn changed(place: usize) -> [f32; 2] {
        let mut slots = [None, Some(Slot { weight: 1.0, source: Some(&2.0) })];
        if let Some(slot) = &mut slots[place] {
            slot.weight += slot.source.map_or(0.0, |source| *source);
        }
        slots.map(|slot| slot.map_or(0.0, |slot| slot.weight))
    }
    same!(changed: usize => [f32; 2]; 0 => [0.0, 1.0], 1 => [0.0, 3.0]);
}

#[test]
fn an_error_is_returned_by_its_own_question_mark() {
    #[device]
    fn positive(x: i32) -> Result<i32, i32> {
        if x < 0 {
            Err(x)?;
        }
        Ok(x)
    }
    same!(positive: i32 => Result<i32, i32>; -1 => Err(-1), 1 => Ok(1));
}
