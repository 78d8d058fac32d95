//! Checks that a kernel and a loop agree, and times them in turn.

use std::time::{Duration, Instant};

use ka::Result;
use ka::prelude::*;

/// How long each side runs before the other has its turn.
const TURN: Duration = Duration::from_millis(25);
/// The first turns include compiling.
const TURNS: usize = 10;

/// The seconds of the loop, and of the kernel.
pub type Times = [f64; 2];

/// Seeded values in `[0, 1)`.
pub fn noise<T: Float>(count: usize) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| T::of(random.f32())).collect()
}

pub fn is_close<T: Float>(a: &T, b: &T) -> bool {
    (*a - *b).abs() <= T::of(1e-5) * (T::ONE + b.abs())
}

/// Both sides start from the contents of `output`, and must `agree` after one run.
pub fn race<T: Element, K, const N: usize>(
    device: &Device,
    mut output: Array<T, N>,
    agree: impl Fn(&T, &T) -> bool,
    mut plain: impl FnMut(&mut [T]),
    mut launch: impl FnMut(&mut View<T, N>) -> Result<K>,
) -> Result<Times> {
    let mut expected = output.to_vec()?;
    plain(&mut expected);
    launch(&mut output)?;
    assert!(output.to_vec()?.iter().zip(&expected).all(|(a, b)| agree(a, b)), "the kernel and the loop disagree");
    let plain = || {
        plain(&mut expected);
        Ok(())
    };
    in_turn(plain, || launch(&mut output).and_then(|_| device.synchronize()))
}

/// The median time of each side in its best turn.
pub fn in_turn(mut first: impl FnMut() -> Result<()>, mut second: impl FnMut() -> Result<()>) -> Result<Times> {
    (0..TURNS).try_fold([f64::INFINITY; 2], |best, _| {
        Ok([best[0].min(median(&mut first)?), best[1].min(median(&mut second)?)])
    })
}

fn median(mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let (mut times, deadline) = (Vec::new(), Instant::now() + TURN);
    while times.is_empty() || Instant::now() < deadline {
        let start = Instant::now();
        run()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64())
}
