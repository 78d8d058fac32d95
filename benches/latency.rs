//! What a launch costs apart from its work.
//!
//! `cargo bench --bench latency` prints the figures for the device that `KA_DEVICE` selects. With `--profile dev` it
//! shows a debug build's.

use std::time::{Duration, Instant};

use ka::Result;
use ka::prelude::*;

/// How long each figure is sampled.
const BUDGET: Duration = Duration::from_millis(300);
/// Long enough for idle threads to fall asleep.
const PAUSE: Duration = Duration::from_millis(1);

#[kernel(float = "fused")]
fn saxpy(item: Item, y: &mut View<f32>, x: &View<f32>) {
    let i = item.global();
    y[i] = 0.5 * y[i] + x[i];
}

#[kernel]
fn diffuse(item: Item<2>, next: &mut View<f32, 2>, now: &View<f32, 2>) {
    let at @ [j, i] = item.global();
    next[at] = now[at] + 0.1 * (now[[j, i - 1]] + now[[j, i + 1]] + now[[j - 1, i]] + now[[j + 1, i]] - 4.0 * now[at]);
}

#[kernel]
fn wave(item: Item, out: &mut View<f32>) {
    let x = 1e-4 * item.position() as f32;
    out[item.global()] = (-x).exp() * x.sin();
}

/// All arithmetic, so that two threads can take half the time of one.
#[kernel]
fn bell(item: Item, out: &mut View<f32>) {
    let x = 1e-5 * item.position() as f32;
    out[item.global()] = (-x * x).exp();
}

fn main() -> Result<()> {
    // `cargo test --benches` runs this too.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let device = first_results()?;
    warm_launch(&device)?;
    offsets(&device)?;
    threads(&device)?;
    println!("on {device}");
    Ok(())
}

fn show(what: &str, time: Duration) {
    println!("{what:64}{:10.2} us", 1e6 * time.as_secs_f64());
}

fn timed<T>(what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let result = work()?;
    show(what, start.elapsed());
    Ok(result)
}

/// The median time of a launch and its wait, each after a pause.
fn median<K>(device: &Device, pause: Duration, mut launch: impl FnMut() -> Result<K>) -> Result<Duration> {
    let (mut times, deadline) = (Vec::new(), Instant::now() + BUDGET);
    while times.len() < 5 || Instant::now() < deadline {
        // Sleeping would let this thread's core go cold too.
        let rested = Instant::now() + pause;
        while Instant::now() < rested {}
        let start = Instant::now();
        launch()?;
        device.synchronize()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2])
}

/// This must come first in the process.
fn first_results() -> Result<Device> {
    let device = timed("opening the device", Device::auto)?;
    let (now, mut next, mut line) = (device.zeros([34, 34])?, device.zeros([34, 34])?, device.zeros([1024])?);
    timed("first result of a stencil", || device.launch([1..33, 1..33], diffuse(&mut next, &now)).and(next.to_vec()))?;
    timed("first result of a kernel with `exp` and `sin`", || device.launch(1024, wave(&mut line)).and(line.to_vec()))?;
    if let Ok(native) = timed("opening cpu:native", || Device::named("cpu:native")) {
        let (now, mut next, mut line) = (native.zeros([34, 34])?, native.zeros([34, 34])?, native.zeros([1024])?);
        timed("compiling the stencil for it", || native.compile([1..33, 1..33], diffuse(&mut next, &now)))?;
        timed("compiling the other kernel for it", || native.compile(1024, wave(&mut line)))?;
    }
    Ok(device)
}

fn warm_launch(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&[1.0; 1024])?, device.zeros([1024])?);
    show("the clock and a wait for nothing, which the rest include", median(device, Duration::ZERO, || Ok(()))?);
    for items in [1024, 1] {
        let time = median(device, Duration::ZERO, || device.launch(items, saxpy(&mut y, &x)))?;
        show(&format!("saxpy on {items} items"), time);
    }
    Ok(())
}

/// The same cells of the same memory, under other indices.
fn offsets(device: &Device) -> Result<()> {
    for side in [32, 1024] {
        let (mut now, mut next) = (device.zeros([side + 2; 2])?, device.zeros([side + 2; 2])?);
        for first in [0, -700] {
            [now, next] = [now, next].map(|array| array.with_origin([first - 1; 2]));
            let space = Region::new([side; 2]).offset([first; 2]);
            let time = median(device, Duration::ZERO, || device.launch(space, diffuse(&mut next, &now)))?;
            show(&format!("a stencil on {side} x {side} cells from [{first}, {first}]"), time);
        }
    }
    Ok(())
}

/// What sharing a launch loses is its time less that of its half alone.
fn threads(device: &Device) -> Result<()> {
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads can be started");
    let (one, two) = (pool(1), pool(2));
    for items in [1 << 15, 1 << 17] {
        let mut out = device.zeros([items])?;
        let mut time = |items, pause| median(device, pause, || device.launch(items, bell(&mut out)));
        // The device takes some time to settle on a kernel's code.
        time(items / 2, Duration::ZERO).and(time(items, Duration::ZERO))?;
        let figures = [
            ("half of it on one thread", one.install(|| time(items / 2, Duration::ZERO))?),
            ("on one thread", one.install(|| time(items, Duration::ZERO))?),
            ("on two, back to back", two.install(|| time(items, Duration::ZERO))?),
            ("on two, of which one sleeps", two.install(|| time(items, PAUSE))?),
            ("from outside a pool, back to back", time(items, Duration::ZERO)?),
            ("from outside a pool that sleeps", time(items, PAUSE)?),
        ];
        figures.into_iter().for_each(|(how, time)| show(&format!("{items} items of arithmetic, {how}"), time));
    }
    Ok(())
}
