//! Long and deeply nested kernels compile, run, print and are dropped on threads with little stack.

#![recursion_limit = "1024"]

#[allow(dead_code)]
#[path = "support/devices.rs"]
mod devices;

use std::marker::PhantomData;

use ka::Result;
use ka::prelude::*;

const SMALL_STACK: usize = 256 << 10;
const ITEMS: usize = 2048;

/// Runs a test in a pool of threads with small stacks, which also drop the device and its kernels.
fn on_small_stacks(test: impl Fn(&Device) -> Result<()> + Sync) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).stack_size(SMALL_STACK).build().unwrap();
    let unless_too_deep_for_wgpu = |device: &Device| match test(device) {
        Err(error) if error.to_string().contains("deep, and this wgpu adapter's limit") => Ok(()),
        result => result,
    };
    pool.install(|| devices::on_each_device(unless_too_deep_for_wgpu));
}

/// Checks a kernel that maps each number below `ITEMS` as `expected` does.
macro_rules! agrees {
    ($device:expr, $kernel:expr, $expected:expr) => {{
        let mut numbers = $device.upload(&Vec::from_iter(0..ITEMS as u32))?;
        let kernel = $device.launch(ITEMS, $kernel(&mut numbers))?;
        assert_eq!(numbers.to_vec()?, Vec::from_iter((0..ITEMS as u32).map($expected)));
        assert!(kernel.ir().ends_with("}\n") && !kernel.code().contains("needs a thread"));
        Ok(())
    }};
}

/// Calls a macro with a `1` that is doubled for each `*`.
macro_rules! doubled {
    ($then:ident [] $($one:tt)*) => { $then!($($one)*); };
    ($then:ident [* $($more:tt)*] $($one:tt)*) => { doubled!($then [$($more)*] $($one)* $($one)*); };
}

macro_rules! long_kernels {
    ($($one:tt)*) => {
        #[kernel]
        fn long_sum(item: Item, numbers: &mut View<u32>) {
            let x = numbers[item.global()];
            numbers[item.global()] = x $(+ (x >> $one))*;
        }

        #[kernel]
        fn else_ifs(item: Item, numbers: &mut View<u32>) {
            let (x, mut tried) = (numbers[item.global()], 0_u32);
            $(if { tried += $one; x < tried } { numbers[item.global()] = 2 * tried } else)* { numbers[item.global()] = 0 }
        }

        #[kernel]
        fn conjunction(item: Item, numbers: &mut View<u32>) {
            let (x, mut tried) = (numbers[item.global()], 0_u32);
            if x > 0 $(&& { tried += $one; x != 2 * tried })* {
                numbers[item.global()] = 0;
            }
        }
    };
}

doubled!(long_kernels [* * * * * * * *] 1);

#[test]
fn a_long_sum_runs() {
    on_small_stacks(|device| agrees!(device, long_sum, |x| x + 256 * (x >> 1)));
}

#[test]
fn a_long_chain_of_else_ifs_runs() {
    on_small_stacks(|device| agrees!(device, else_ifs, |x| if x < 256 { 2 * x + 2 } else { 0 }));
}

#[test]
fn a_long_conjunction_runs() {
    on_small_stacks(|device| agrees!(device, conjunction, |x| if x % 2 == 0 && x <= 512 { x } else { 0 }));
}

#[device]
trait Descend {
    fn descend(numbers: &mut View<u32>, at: [isize; 1], x: u32, level: u32);
}

struct Bottom;

#[device]
impl Descend for Bottom {
    fn descend(numbers: &mut View<u32>, at: [isize; 1], _x: u32, level: u32) {
        numbers[at] = level;
    }
}

/// One call and eight branches around `T`. Items stop at the level of their number.
struct Around<T>(PhantomData<T>);

#[device]
impl<T: Descend> Descend for Around<T> {
    fn descend(numbers: &mut View<u32>, at: [isize; 1], x: u32, level: u32) {
        if x == level {
            numbers[at] = x + 1;
        } else if x == level + 1 {
            numbers[at] = x + 2;
        } else if x == level + 2 {
            numbers[at] = x + 3;
        } else if x == level + 3 {
            numbers[at] = x + 4;
        } else if x == level + 4 {
            numbers[at] = x + 5;
        } else if x == level + 5 {
            numbers[at] = x + 6;
        } else if x == level + 6 {
            numbers[at] = x + 7;
        } else if x == level + 7 {
            numbers[at] = x + 8;
        } else {
            T::descend(numbers, at, x, level + 8);
        }
    }
}

type Four<T> = Around<Around<Around<Around<T>>>>;
type Sixteen<T> = Four<Four<Four<Four<T>>>>;
type SixtyFour<T> = Sixteen<Sixteen<Sixteen<Sixteen<T>>>>;

#[kernel]
fn calls<T: Descend>(item: Item, numbers: &mut View<u32>) {
    let x = numbers[item.global()];
    T::descend(numbers, item.global(), x, 0);
}

fn stops_by(bottom: u32) -> impl Fn(u32) -> u32 {
    move |x| if x < bottom { x + x % 8 + 1 } else { bottom }
}

#[test]
fn deep_calls_run() {
    on_small_stacks(|device| agrees!(device, calls::<SixtyFour<SixtyFour<SixtyFour<Bottom>>>>, stops_by(1536)));
}

/// These depths lie around those at which work moves from the caller's stack to another.
#[test]
fn moderate_nesting_runs() {
    on_small_stacks(|device| agrees!(device, calls::<Around<Around<Bottom>>>, stops_by(16)));
    on_small_stacks(|device| agrees!(device, calls::<Four<Bottom>>, stops_by(32)));
    on_small_stacks(|device| agrees!(device, calls::<Four<Four<Around<Bottom>>>>, stops_by(72)));
}

/// The store has a check of its own, so the proof follows the comparison that leads to it.
#[kernel]
fn equal_arrays<const N: usize>(item: Item, numbers: &View<u32>, found: &mut View<u32>) {
    let (mut a, mut b) = ([0_u32; N], [0_u32; N]);
    a[numbers[item.global()] as usize] = 1;
    b[1] = 1;
    b[item.position() as usize % 2] = 1;
    if a == b {
        found[item.global()] = 7;
    }
}

#[test]
fn large_arrays_are_compared() {
    on_small_stacks(|device| {
        let (numbers, mut found) = (device.upload(&[0, 1])?, device.zeros([2])?);
        device.launch(2, equal_arrays::<1500>(&numbers, &mut found))?;
        assert_eq!(found.to_vec()?, [0, 7]);
        Ok(())
    });
}

/// All its squares are live at once, so native code would keep them on the stack.
#[kernel]
fn many_live_values(item: Item, numbers: &mut View<u32>) {
    let mut x = u64::from(numbers[item.global()]) | 1;
    let squares: [u64; 2400] = std::array::from_fn(|_| {
        x = x.wrapping_mul(x);
        x
    });
    #[unroll]
    for k in 0..2400 {
        x = x.wrapping_mul(3) ^ squares[2399 - k];
    }
    numbers[item.global()] = x as u32;
}

#[test]
fn many_live_values_fit() {
    let expected = |x: u32| {
        let squares =
            Vec::from_iter(std::iter::successors(Some(x | 1), |x| Some(x.wrapping_mul(*x))).skip(1).take(2400));
        squares.iter().rfold(squares[2399], |x, square| x.wrapping_mul(3) ^ square)
    };
    on_small_stacks(|device| {
        // Narrower vectors make a frame that fits.
        if device.description().name == "cpu:native" && device.to_string().contains("AVX-512") {
            let code = device.compile(ITEMS, many_live_values(&mut device.zeros([ITEMS])?))?.code();
            assert!(code.starts_with("lane plan"), "the closures do not run it");
        }
        agrees!(device, many_live_values, expected)
    });
}

#[cfg(all(target_os = "linux", feature = "cpu"))]
#[test]
fn kernels_compile_in_little_address_space() -> Result<()> {
    const CHILD: &str = "KA_TEST_LIMITED";
    if std::env::var_os(CHILD).is_some() {
        let device = Device::named("cpu")?;
        return agrees!(device, calls::<Sixteen<Bottom>>, stops_by(128));
    }
    let mut command = std::process::Command::new("sh");
    command.args(["-c", "ulimit -v 600000 && exec \"$0\" little_address_space"]).arg(std::env::current_exe().unwrap());
    let output = command.env(CHILD, "1").env("RAYON_NUM_THREADS", "2").output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    Ok(())
}
