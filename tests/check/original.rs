//! A launch is compared with the kernel as rustc compiled it.

use std::process::Command;
use std::sync::Mutex;

use ka::__private::Intrinsic;
use ka::prelude::*;
use ka::{ErrorKind, Mapping, Queue, Region};
use ka_backend_cpu::{CpuBackend, Executor};
use ka_runtime::backend::{Backend, Description, Grid, Memory, Program, RawFault};

use super::{assert_finds, fault_on};

/// Stands for a fault in lowering: a kernel gets `x` itself, and the host gets 1007 for 7.
#[device(library)]
#[intrinsic(Intrinsic::Same)]
fn planted(x: isize) -> isize {
    if x == 7 { 1007 } else { x }
}

const PLANTED: &str = "is 7, where rustc's build of the kernel gives 1007";

#[track_caller]
fn assert_clean<K, const N: usize>(launch: impl FnOnce(&Device) -> ka::Result<Kernel<K, N>>) {
    assert_eq!(fault_on("check", launch), None);
}

const STORE: u32 = line!() + 3;
#[kernel]
fn store(item: Item<2>, out: &mut View<isize, 2>) {
    out[item.global()] = planted(item.global()[1]);
}

#[test]
fn a_difference_names_the_item_the_element_and_the_line() -> ka::Result<()> {
    let device = Device::named("check")?;
    let mut out = device.zeros([4, 12])?.with_origin([-2, -1]);
    device.launch([-1..1, 0..9], store(&mut out))?;
    let error = out.to_vec().unwrap_err();
    let expected = format!("index [-1, 7] of \"out\" {PLANTED}, in item [-1, 7] of store at {}:{STORE}", file!());
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Fault, expected));
    // The array has the device's results, and nothing of the host's.
    out.clear_fault();
    assert_eq!((out.get([0, 7])?, out.get([1, 7])?), (7, 0));
    Ok(())
}

#[test]
fn every_space_is_compared() -> ka::Result<()> {
    #[derive(DeviceType)]
    struct Gather<'a>(&'a View<isize>);

    #[device]
    impl Mapping<2> for Gather<'_> {
        type Launch = [isize; 1];

        fn extent(&self) -> [isize; 1] {
            [self.0.len() as isize]
        }

        fn index(&self, [place]: [isize; 1]) -> Option<[isize; 2]> {
            (self.0[place] >= 0).then_some([place, self.0[place]])
        }
    }

    let (device, all) = (Device::named("check")?, Region::new([9, 9]));
    macro_rules! finds {
        ($($space:expr => $item:expr,)*) => {$(
            device.launch($space, store(&mut device.zeros([9, 9])?))?;
            let message = device.synchronize().unwrap_err().to_string();
            assert!(message.contains(&format!("{PLANTED}, in item {:?}", $item)), "{message}");
        )*};
    }
    let (list, columns) = (device.index_list(&[[0, 0], [5, 7], [2, 3]])?, device.upload(&[3, -1, 7])?);
    finds! {
        &list => [5, 7],
        Region::from([2..9, 1..9]).step_by([2, 3]) => [2, 7],
        all.minus(Region::from([0..4, 5..8])) => [4, 7],
        all.checkerboard(0) => [1, 7],
        Gather(&columns) => [2, 7],
    }
    Ok(())
}

#[test]
fn the_original_sees_the_item_that_the_device_sees() {
    #[kernel(whole_groups, group = [2, 4])]
    fn run(item: Item<2>, out: &mut View<[isize; 3]>, last: isize) {
        let place = item.group_position() * item.group_size() + item.local_position();
        out[place] = [item.position(), item.is_first() as isize, if item.is_spare() { planted(last) } else { 0 }];
    }
    assert_clean(|device| device.launch([3, 5], run(&mut device.zeros([32])?, 1)));
    assert_finds(&["[2] of \"out\"", PLANTED], |device| device.launch([3, 5], run(&mut device.zeros([32])?, 7)));
}

#[test]
fn sub_views_host_memory_delayed_launches_and_recordings_are_compared() -> ka::Result<()> {
    let device = Device::named("check")?;
    let has_planted = |error: ka::Error| assert!(error.to_string().contains(PLANTED), "{error}");
    let mut out = device.zeros([20, 3])?;
    device.launch([3, 10], store(&mut out.step_by_mut([-2, 1])?.permute_mut([1, 0])?))?;
    has_planted(device.synchronize().unwrap_err());

    let mut values = [0; 8];
    device.launch([1, 7], store(&mut View::from_shaped_mut([1, 8], &mut values)?))?;
    has_planted(device.launch([1, 8], store(&mut View::from_shaped_mut([1, 8], &mut values)?)).unwrap_err());
    assert_eq!(values, [0, 1, 2, 3, 4, 5, 6, 7]);

    let mut out = device.zeros([1, 8])?;
    let kernel = device.compile([1, 8], store(&mut out))?;
    device.synchronize()?;
    has_planted(device.record(|| kernel.launch([1, 8], store(&mut out))).unwrap_err());
    kernel.launch([1, 8], store(&mut out))?;
    has_planted(device.synchronize().unwrap_err());
    Ok(())
}

#[derive(Clone, Copy, DeviceType)]
enum Cell {
    Empty,
    Full { weight: f32, ids: [isize; 2] },
}

#[test]
fn every_form_of_argument_reaches_the_original() -> ka::Result<()> {
    #[derive(DeviceType)]
    struct Fields<'a, T> {
        out: Option<&'a mut View<Cell>>,
        owned: Array<T>,
    }

    #[kernel]
    fn run<T: Number, const K: usize>(item: Item, fields: Fields<T>, cell: Cell, id: impl Fn(isize) -> isize) {
        let [i] = item.global();
        if let (Some(out), Cell::Full { weight, .. }) = (fields.out, cell) {
            out[i] = Cell::Full { weight: weight * fields.owned[i].cast::<f32>(), ids: [K as isize, planted(id(i))] };
        }
    }

    let device = Device::named("check")?;
    let (mut out, full) = (device.upload(&[Cell::Empty; 3])?, Cell::Full { weight: 2.0, ids: [0; 2] });
    for (ids, expected) in
        [([1, 2, 3], None), ([1, 7, 3], Some(format!("index [1].ids[1] of \"fields.out\" {PLANTED}")))]
    {
        let (ids, before) = (device.upload(&ids)?, device.memory_use().arrays);
        let fields = Fields { out: Some(&mut out), owned: device.upload(&[1_u8, 2, 3])? };
        device.launch(3, run::<u8, 5>(fields, full, func!(|i: isize| ids[i])))?;
        let found =
            device.synchronize().err().and_then(|error| Some(error.to_string().split_once(", in")?.0.to_owned()));
        assert_eq!((found, device.memory_use().arrays), (expected, before));
    }
    Ok(())
}

#[test]
fn a_store_that_only_one_side_makes_is_found() {
    #[kernel]
    fn run(item: Item, out: &mut View<Option<bool>>, wanted: isize) {
        if planted(item.position()) == wanted {
            out[0] = Some(true);
        }
    }
    for (wanted, text) in [(7, "is Some, where rustc's build of the kernel gives None"), (1007, "is None, where")] {
        assert_finds(&[text, "item [7]"], |device| device.launch(9, run(&mut device.zeros([1])?, wanted)));
    }
}

#[test]
fn math_and_fusing_hide_no_difference_and_make_none() {
    #[kernel(float = "fused")]
    fn run(item: Item, out: &mut View<(f32, f64, u32)>, x: &View<f32>, seed: isize) {
        let (x, mut sum) = (x[item.global()], 0.0);
        for k in 1..6 {
            sum += (k as f32 * 0.37).exp() * x.sin_cos().1 + x.powf(2.0) + x.powi(k) + x.log(3.0) + ka::math::tan(x);
        }
        let wide = f64::from(x).tanh() * 0.3 + 0.1;
        let last_bits = if x.ln().to_bits() % 2 == 0 { sum.to_bits() } else { wide.to_bits() as u32 };
        out[item.global()] = (sum + planted(seed) as f32, wide, last_bits);
    }
    let launch = |seed| {
        move |device: &Device| {
            let x = device.tabulate(2000, |[i]| 0.01 + i as f32 / 700.0)?;
            device.launch(2000, run(&mut device.zeros([2000])?, &x, seed))
        }
    };
    assert_clean(launch(0));
    assert_finds(&["].0 of \"out\"", "rustc's build"], launch(7));
}

#[test]
fn what_rust_leaves_open_is_no_difference() {
    /// The host's NaN and its zero have the other sign, as another processor's may.
    #[device(library)]
    #[intrinsic(Intrinsic::Same)]
    fn either_sign(x: f32) -> f32 {
        -x
    }

    #[kernel]
    fn run(item: Item, out: &mut View<f32>, nan: f32, zero: f32) {
        out[item.global()] = match item.position() {
            0 => either_sign(nan),
            1 => 1.0_f32.copysign(either_sign(nan)),
            2 => either_sign(zero.min(-zero)).recip(),
            _ => either_sign(zero),
        };
    }
    let launch = |count| move |device: &Device| device.launch(count, run(&mut device.zeros([4])?, f32::NAN, 0.0));
    assert_clean(launch(3));
    assert_finds(&["index [3] of \"out\" is 0.0, where rustc's build of the kernel gives -0.0"], launch(4));
}

#[test]
fn the_order_of_atomics_hides_no_difference_and_makes_none() {
    #[kernel]
    fn run(item: Item, sum: &mut View<f32>, next: &mut View<u32>, slots: &mut View<isize>, shift: isize) {
        let [i] = item.global();
        for pass in 0..2 {
            atomic_add(&mut sum[0], 1.0 / (1 + i) as f32);
            slots[atomic_add(&mut next[0], 1)] = planted(i + shift + pass);
        }
    }
    let launch = |shift| {
        move |device: &Device| {
            let (mut sum, mut next) = (device.zeros([1])?, device.zeros([1])?);
            device.launch(5000, run(&mut sum, &mut next, &mut device.zeros([10_000])?, shift))
        }
    };
    assert_clean(launch(8));
    assert_finds(&["of \"slots\"", PLANTED, "item [4006]"], launch(-4000));
}

const PANICS: u32 = line!() + 3;
#[kernel]
fn panics(item: Item, out: &mut View<isize>) {
    out[planted(item.position())] = 1;
}

#[kernel]
fn wraps(item: Item, out: &mut View<u8>, seed: isize) {
    let [i] = item.global();
    out[i] = [200, 50 * (3 - i) as u8].into_iter().sum();
    out[i] ^= planted(seed) as u8;
}

#[test]
fn a_panic_on_the_host_alone_is_a_difference_unless_a_release_build_wraps() {
    let at = format!("in item [7] of panics at {}:{PANICS}", file!());
    assert_finds(&["only rustc's build of the kernel panics", "[1007]", &at], |device| {
        device.launch(9, panics(&mut device.zeros([9])?))
    });
    assert_clean(|device| device.launch(3, wraps(&mut device.zeros([3])?, 0)));
    assert_finds(&["rustc's build of the kernel gives"], |device| device.launch(3, wraps(&mut device.zeros([3])?, 7)));
}

#[test]
fn a_device_that_runs_the_right_ir_wrongly_is_found() -> ka::Result<()> {
    /// Takes every 7 among a launch's words for 1007.
    struct Faulty(CpuBackend);

    // SAFETY: it passes everything on, and the only 7 that the test launches with is a value that is stored.
    unsafe impl Backend for Faulty {
        fn description(&self) -> &Description {
            self.0.description()
        }

        fn allocate(&self, bytes: usize) -> ka::Result<Box<Memory>> {
            self.0.allocate(bytes)
        }

        unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> ka::Result<()> {
            // SAFETY: the caller's promises are passed on.
            unsafe { self.0.write(memory, offset, bytes) }
        }

        unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> ka::Result<()> {
            // SAFETY: as above.
            unsafe { self.0.read(memory, offset, bytes) }
        }

        fn compile(&self, kernel: &ka_runtime::ir::Kernel) -> ka::Result<Box<dyn Program>> {
            self.0.compile(kernel)
        }

        unsafe fn start(
            &self,
            program: &dyn Program,
            grid: &Grid,
            params: &[u64],
            buffers: &[&Memory],
        ) -> ka::Result<Option<RawFault>> {
            let params: Vec<u64> = params.iter().map(|word| if *word == 7 { 1007 } else { *word }).collect();
            // SAFETY: as above.
            unsafe { self.0.start(program, grid, &params, buffers) }
        }

        fn wait(&self) -> ka::Result<()> {
            Ok(())
        }
    }

    #[kernel]
    fn run(item: Item, out: &mut View<u64>, value: u64) {
        out[2 - item.position()] = if item.position() == 2 { value } else { 0 };
    }
    let queue = Queue::checking(Faulty(CpuBackend::new(Executor::Closures)?), Default::default())?;
    queue.launch(3, run(&mut queue.zeros([3])?, 7))?;
    let message = queue.synchronize().unwrap_err().to_string();
    let expected = "index [0] of \"out\" is 1007, where rustc's build of the kernel gives 7, in item [2] of run";
    assert!(message.starts_with(expected), "{message}");
    Ok(())
}

#[test]
fn the_original_prints_nothing() -> ka::Result<()> {
    const CHILD: &str = "KA_TEST_CHILD";
    #[device]
    fn greet(count: &mut isize) {
        eprintln!("greeting {}", {
            *count += 1;
            *count
        });
    }

    #[kernel]
    fn run(item: Item, out: &mut View<isize>) {
        greet(&mut out[item.global()]);
        println!("item {:?}", item.global());
    }

    if std::env::var_os(CHILD).is_some() {
        let device = Device::named("check")?;
        device.launch(1, run(&mut device.zeros([1])?))?;
        device.synchronize()?;
        device.launch(9, panics(&mut device.zeros([9])?))?;
        return device.synchronize().map_or(Ok(()), |()| panic!("nothing was found"));
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["the_original_prints_nothing", "--nocapture"]).env(CHILD, "1").output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{out}{error}");
    assert_eq!((out.matches("item [0]").count(), error.as_str()), (1, "greeting 1\n"));
    Ok(())
}

#[test]
fn an_event_says_why_a_launch_is_not_compared() {
    use tracing::{Event, Metadata, Subscriber, field, span};

    static FIELDS: Mutex<String> = Mutex::new(String::new());
    struct Listener;

    impl Subscriber for Listener {
        fn enabled(&self, metadata: &Metadata) -> bool {
            metadata.is_event()
        }

        fn event(&self, event: &Event) {
            event.record(&mut |name: &field::Field, value: &dyn std::fmt::Debug| {
                *FIELDS.lock().unwrap() += &format!("{name}={value:?} ");
            });
        }

        fn new_span(&self, _: &span::Attributes) -> span::Id {
            span::Id::from_u64(1)
        }

        fn record(&self, _: &span::Id, _: &span::Record) {}
        fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
        fn enter(&self, _: &span::Id) {}
        fn exit(&self, _: &span::Id) {}
    }

    #[kernel]
    fn waits(item: Item, out: &mut View<isize>) {
        item.barrier();
        out[item.global()] = planted(item.position());
    }
    tracing::subscriber::set_global_default(Listener).unwrap();
    assert_clean(|device| device.launch(9, waits(&mut device.zeros([9])?)));
    assert!(FIELDS.lock().unwrap().contains("kernel=\"waits\" reason=\"it has barriers"));
}
