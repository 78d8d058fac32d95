//! The values that the math library is measured against, with far more bits than a float has.

use std::sync::LazyLock;

use dashu_float::FBig;
use dashu_float::round::mode::HalfEven;

pub type Big = FBig<HalfEven>;

const PRECISION: usize = 160;

pub fn big(x: f64) -> Big {
    Big::try_from(x).expect("a number").with_precision(PRECISION).value()
}

pub fn rounded(x: &Big) -> f64 {
    x.to_f64().value()
}

static PI: LazyLock<Big> = LazyLock::new(|| Big::pi(PRECISION));

/// The sum of `first`, `first * ratio(1)`, `first * ratio(1) * ratio(2)` and so on.
fn series(first: Big, terms: u32, ratio: impl Fn(u32) -> Big) -> Big {
    let (mut sum, mut term) = (first.clone(), first);
    for n in 1..terms {
        term *= ratio(n);
        sum += &term;
    }
    sum
}

pub fn erf(x: &Big) -> Big {
    if rounded(x).abs() > 4.0 {
        return big(1.0) - erfc(x);
    }
    let square = x * x;
    series(x * 2, 100, |n| &square * 2 / (2 * n + 1)) * (-&square).exp() / PI.sqrt()
}

pub fn erfc(x: &Big) -> Big {
    match rounded(x) {
        -4.0..=4.0 => big(1.0) - erf(x),
        ..0.0 => big(2.0) - erfc(&-x),
        100.0.. => big(0.0),
        _ => {
            let fraction = (1..60).rev().fold(x.clone(), |rest, n| x + big(f64::from(n) / 2.0) / rest);
            (-(x * x)).exp() / (fraction * PI.sqrt())
        }
    }
}

/// `ln |Γ(x)|`, by Stirling's series at 200 or more.
pub fn ln_gamma(x: &Big) -> Big {
    const BERNOULLI: [(i32, u32); 7] = [(1, 6), (-1, 30), (1, 42), (-1, 30), (5, 66), (-691, 2730), (7, 6)];
    if *x < Big::ZERO {
        let sine = (&*PI * (x - x.round())).sin();
        return (&*PI * &*PI / (&sine * &sine)).ln() / 2 - ln_gamma(&(big(1.0) - x));
    }
    let (mut x, mut product) = (x.clone(), big(1.0));
    while rounded(&x) < 200.0 {
        product *= &x;
        x += 1;
    }
    let term = |(k, (above, below)): (u32, (i32, u32))| {
        big(above.into()) / (below * 2 * k * (2 * k - 1)) / x.powi((2 * k - 1).into())
    };
    let leading = (&x - big(0.5)) * x.ln() - &x + ((&*PI * 2_u8).sqrt() / product).ln();
    (1..).zip(BERNOULLI).map(term).fold(leading, |sum, term| sum + term)
}

pub fn gamma(x: &Big) -> Big {
    let is_negative = rounded(x) < 0.0 && rounded(x).floor() % 2.0 != 0.0;
    ln_gamma(x).exp() * if is_negative { -1 } else { 1 }
}
