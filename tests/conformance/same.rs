//! Compares a `#[device]` function on each device with rustc's build of it.

use std::fmt::Debug;

use ka::prelude::*;

/// Asserts that a function of one argument gives the host's results on every device.
///
/// Each input is passed twice: loaded from memory, and written into the kernel, where it can be folded.
/// `=> expected` pins the host's result too.
macro_rules! same {
    ($function:path: $input:ty => $output:ty; $($value:expr $(=> $expected:expr)?),+ $(,)?) => {{
        #[kernel]
        fn run(item: Item, loaded: &mut View<$output>, folded: &mut View<$output>, inputs: &View<$input>) {
            let [i] = item.global();
            loaded[i] = $function(inputs[i]);
            let mut place = 0;
            $(
                if i == place {
                    folded[i] = $function($value);
                }
                place += 1;
            )+
            let _ = place;
        }

        $($(assert_eq!(format!("{:?}", $function($value)), format!("{:?}", { let expected: $output = $expected; expected }));)?)+
        let inputs: &[$input] = &[$($value),+];
        let expected: Vec<$output> = inputs.iter().map(|input| $function(*input)).collect();
        crate::devices::on_each_device(|device| {
            let (mut loaded, mut folded) = (device.zeros([inputs.len()])?, device.zeros([inputs.len()])?);
            let launched = device.launch(inputs.len(), run(&mut loaded, &mut folded, &device.upload(inputs)?));
            if crate::same::lacks_f64(device, &launched) {
                return Ok(());
            }
            launched?;
            crate::same::assert_same(inputs, &loaded.to_vec()?, &expected);
            crate::same::assert_same(inputs, &folded.to_vec()?, &expected);
            Ok(())
        });
    }};
}

/// Asserts that a kernel that computes an `f32` from the `f32` named `x` is refused with these words.
macro_rules! refused {
    (|$x:ident| $value:expr, $($words:expr),+) => {{
        #[kernel]
        fn run(item: Item, out: &mut View<f32>, $x: f32) {
            out[item.global()] = $value;
        }
        crate::devices::on_each_device(|device| {
            let compiled = device.compile(1, run(&mut device.zeros([1])?, 1.0));
            crate::same::assert_error(compiled, ka::ErrorKind::Compile, &[concat!(file!(), ":"), $($words),+]);
            Ok(())
        });
    }};
}

/// Whether a launch was refused, as it must be, because the device has no `f64`.
pub fn lacks_f64<T>(device: &Device, launched: &ka::Result<T>) -> bool {
    !device.description().limits.f64 && launched.as_ref().is_err_and(|error| error.to_string().contains("f64"))
}

/// Compares by text, in which NaN equals NaN and the zeros differ.
#[track_caller]
pub fn assert_same<I: Debug, T: Debug>(inputs: &[I], found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len());
    for ((input, found), expected) in inputs.iter().zip(found).zip(expected) {
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "for {input:?}");
    }
}

/// The message of an error of this kind.
#[track_caller]
pub fn message<T>(result: ka::Result<T>, kind: ka::ErrorKind) -> String {
    let Err(error) = result else { panic!("expected an error of kind {kind:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

/// Asserts that a result is an error of this kind, whose message has these parts.
#[track_caller]
pub fn assert_error<T>(result: ka::Result<T>, kind: ka::ErrorKind, parts: &[&str]) {
    let message = message(result, kind);
    parts.iter().for_each(|part| assert!(message.contains(part), "{part:?} is not in: {message}"));
}
