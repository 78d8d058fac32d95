//! The float methods whose results Rust leaves to the platform or to the optimiser.
//!
//! A reference calls them through a buffer of its own, so that the IR needs no operation that backends would never see:
//! a `CompareSwap` of two `F64`s whose displacement is the function's number. Where rustc's build may rightly give
//! either of two results, the item is *in doubt*, and a difference in it is no fault.

/// A method of `f32` or of `f64`.
#[derive(Clone, Copy)]
pub(crate) struct StdFunction {
    entry: usize,
    is_single: bool,
}

enum Kind {
    /// Called in place of the twin, for `f32` and for `f64`.
    Call(fn(f32, f64) -> f32, fn(f64, f64) -> f64),
    /// The twin stays, and these operands leave its result open.
    Unspecified(fn(f64, f64) -> bool),
}

macro_rules! functions {
    ($($unary:ident)*; $($binary:ident)*; $($other:expr),*) => {
        &[
            $((stringify!($unary), Kind::Call(|x, _| x.$unary(), |x, _| x.$unary())),)*
            $((stringify!($binary), Kind::Call(|x, y| x.$binary(y as _), |x, y| x.$binary(y as _))),)*
            $($other),*
        ]
    };
}

const FUNCTIONS: &[(&str, Kind)] = functions! {
    cbrt exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh;
    hypot atan2 log powf powi;
    ("min", Kind::Unspecified(are_opposite_zeros)),
    ("max", Kind::Unspecified(are_opposite_zeros)),
    // Every method that looks at a sign or a payload does so through this one.
    ("to_bits", Kind::Unspecified(|x, _| x.is_nan())),
    // The `half` crate rounds once or twice, depending on the processor and on its features.
    ("from_f64", Kind::Unspecified(|x, _| f64::from(x as f32) != x))
};

fn are_opposite_zeros(x: f64, y: f64) -> bool {
    x == y && x.to_bits() != y.to_bits()
}

impl StdFunction {
    pub fn named(name: &str, is_single: bool) -> Option<Self> {
        FUNCTIONS.iter().position(|(known, _)| *known == name).map(|entry| Self { entry, is_single })
    }

    pub fn number(self) -> i32 {
        2 * self.entry as i32 + i32::from(self.is_single)
    }

    pub fn numbered(number: i32) -> Self {
        Self { entry: number as usize / 2, is_single: number % 2 == 1 }
    }

    pub fn replaces_twin(self) -> bool {
        matches!(FUNCTIONS[self.entry].1, Kind::Call(..))
    }

    /// The result, and whether it is in doubt, given which operands the optimiser might know.
    pub(super) fn call(self, [x, y]: [f64; 2], [knows_x, knows_y]: [bool; 2]) -> (f64, bool) {
        let (name, single, double) = match FUNCTIONS[self.entry] {
            (name, Kind::Call(single, double)) => (name, single, double),
            (_, Kind::Unspecified(is_open)) => return (0.0, is_open(x, y)),
        };
        let result = if self.is_single { single(x as f32, y).into() } else { double(x, y) };
        let rounded = |exact: f64| if self.is_single { (exact as f32).into() } else { exact };
        let differs = |other: f64| rounded(other) != result && !result.is_nan();
        // LLVM folds constants in `f64`, and has shortcuts for some powers.
        let folds_otherwise = |operand: f64| self.is_single && (operand as f32).ln() != operand.ln() as f32;
        let is_in_doubt = match name {
            "powi" => knows_x && knows_y && differs(x.powf(y)),
            "log" => knows_x && folds_otherwise(x) || knows_y && folds_otherwise(y),
            "powf" if knows_x && (x == 10.0 || x.to_bits() << 12 == 0) => true,
            "powf" if knows_y && y == 2.0 => differs(x * x),
            "powf" if knows_y && y == 0.5 => differs(x.sqrt()),
            "powf" if knows_y && y == -1.0 => differs(x.recip()),
            _ => knows_x && knows_y && differs(double(x, y)),
        };
        (result, is_in_doubt)
    }
}
