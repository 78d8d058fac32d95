"""Fits the math library's polynomials and writes them, with its long constants, as Rust.

    pip install mpmath
    python tools/fit.py > ka-runtime/src/math/fits.rs && cargo fmt -p ka-runtime

Each fit is weighted least squares at Chebyshev nodes, which is close to minimax. It takes the fewest terms that meet
its tolerance. Coefficients are rounded one at a time, and the others are fitted again to make up for each rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

mp.prec = 400
Real = Any
Function = Callable[[Real], Real]

SINGLE, DOUBLE = 24, 53
NODES = 120


@dataclass
class Fit:
    """A polynomial that stands for `function`. `weight` turns its error into the relative error of the result."""

    name: str
    doc: str
    interval: tuple[Real, Real]
    function: Function
    weight: Function
    tolerance: float = 0.15  # in units of 2^-precision
    precisions: tuple[int, ...] = (SINGLE, DOUBLE)


def odd(name: str, text: str, function: Function, end: Real, tolerance: float = 0.15) -> Fit:
    """The fit for a function of the form x + x^3 P(x^2)."""
    return Fit(
        name,
        f"`{text} = x + x³ P(x²)` for `|x| <= {mp.nstr(mp.mpf(end), 3)}`.",
        (0, mp.mpf(end) ** 2),
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        tolerance,
    )


def scaled_erfc(t: Real) -> Real:
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def stirling_rest(z: Real) -> Real:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def ln_gamma_without_zeros(t: Real) -> Real:
    return mp.loggamma(t + 1.5) / (t * t - 0.25)


# Rounding can leave a reduced argument a little outside its ideal interval.
EIGHTH_TURN = mp.pi / 4 * 1.006
HALF_LN_2 = mp.ln2 / 2 * 1.001
LN_RATIO = (3 - 2 * mp.sqrt(2)) * 1.0001

FITS = [
    odd("SIN", "sin(x)", mp.sin, EIGHTH_TURN),
    Fit(
        "COS",
        "`cos(x) = 1 + x² P(x²)` for `|x| <= 0.79`.",
        (0, EIGHTH_TURN**2),
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
    ),
    odd("TAN", "tan(x)", mp.tan, EIGHTH_TURN),
    odd("ASIN", "asin(x)", mp.asin, 0.5),
    odd("ATAN", "atan(x)", mp.atan, 0.5),
    odd("SINH", "sinh(x)", mp.sinh, 1),
    odd("TANH", "tanh(x)", mp.tanh, 0.75),
    odd("SIN_PI", "sin(πx) / π", lambda x: mp.sinpi(x) / mp.pi, 0.5),
    Fit(
        "EXP",
        "`exp(x) = 1 + x + x² P(x)` for `|x| <= ln(2) / 2`.",
        (-HALF_LN_2, HALF_LN_2),
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.exp(x),
        0.25,
    ),
    Fit(
        "EXP_M1",
        "As [`EXP`], with a small error relative to `exp(x) - 1`.",
        (-HALF_LN_2, HALF_LN_2),
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
    ),
    Fit(
        "EXP2",
        "`exp2(x) = 1 + x P(x)` for `|x| <= 0.5`.",
        (-0.5, 0.5),
        lambda x: (2**x - 1) / x,
        lambda x: x / 2**x,
        0.25,
    ),
    Fit(
        "LN_SINGLE",
        "`ln(1 + x) = x + x² P(x)` for `√½ <= 1 + x <= √2`.",
        (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1),
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / mp.log1p(x),
        0.75,
        (SINGLE,),
    ),
    Fit(
        "LN_DOUBLE",
        "`ln((1 + s) / (1 - s)) = 2s + s³ P(s²)` for `|s| <= 0.172`.",
        (0, LN_RATIO**2),
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z / 2,
        precisions=(DOUBLE,),
    ),
    Fit(
        "LN_PRECISE",
        "`ln((1 + s) / (1 - s)) = 2s + 2s³/3 + s⁵ P(s²)` for `|s| <= 0.172`, to twelve more bits than a float has.",
        (0, LN_RATIO**2),
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2 / 2,
        2.0**-12,
    ),
    Fit(
        "CBRT_GUESS",
        "`cbrt(x) = P(x)` for `0.5 <= x <= 4`, to ten bits.",
        (0.5, 4),
        mp.cbrt,
        lambda x: 1 / mp.cbrt(x),
        2.0**14,
        (SINGLE,),
    ),
    Fit(
        "ERF",
        "`erf(x) = x + x P(x²)` for `|x| <= 1`.",
        (0, 1),
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
    ),
    Fit(
        "ERFC",
        "`erfc(x) = exp(-x²) (1 + P(t)) / (1 + 2x)`, where `t = (x - 3) / (x + 3)`, for `0 <= x <= 28`.",
        (-1, mp.mpf(25) / 31),
        lambda t: scaled_erfc(t) - 1,
        lambda t: 1 / scaled_erfc(t),
    ),
    Fit(
        "STIRLING",
        "`ln Γ(x) = (x - ½) ln(x) - x + ln(2π) / 2 + P(1 / x²) / x` for `x >= 6`.",
        (0, mp.mpf(1) / 36),
        stirling_rest,
        mp.sqrt,
        0.02,
    ),
    Fit(
        "LN_GAMMA",
        "`ln Γ(x) = (x - 1) (x - 2) P(x - 1.5)` for `0.75 <= x <= 2.25`.",
        (-0.75, 0.75),
        ln_gamma_without_zeros,
        lambda t: 1 / ln_gamma_without_zeros(t),
    ),
]


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def coefficients(fit: Fit, precision: int) -> list[Real]:
    """The fit's coefficients, the constant term first."""
    low, high = map(mp.mpf, fit.interval)
    nodes = [low + (high - low) * (1 + mp.cospi((k + mp.mpf(0.5)) / NODES)) / 2 for k in range(NODES)]
    samples = [(x, fit.function(x), fit.weight(x)) for x in nodes]
    moments = [mp.fsum(w * w * x**k for x, _, w in samples) for k in range(80)]
    targets = [mp.fsum(w * w * x**k * y for x, y, w in samples) for k in range(40)]

    def complete(fixed: list[Real], count: int) -> list[Real]:
        free = range(len(fixed), count)
        matrix = [[moments[i + j] for j in free] for i in free]
        right = [targets[i] - mp.fdot(fixed, moments[i : i + len(fixed)]) for i in free]
        return fixed + list(mp.lu_solve(mp.matrix(matrix), mp.matrix(right)))

    def error(terms: list[Real]) -> Real:
        return max(abs(w * (mp.polyval(terms[::-1], x) - y)) for x, y, w in samples) * 2**precision

    count = next(count for count in range(2, 40) if error(complete([], count)) <= fit.tolerance)
    fixed: list[Real] = []
    while len(fixed) < count:
        fixed.append(rounded(complete(fixed, count)[len(fixed)], precision))
    return fixed


def literal(value: Real, precision: int) -> str:
    """The shortest decimal that reads back as the value."""
    texts = (f"{float(value):.{digits}e}" for digits in range(17))
    return next(text for text in texts if rounded(mp.mpf(text), precision) == value).replace("e+", "e")


def print_constant(name: str, doc: str, values: dict[int, list[Real]]) -> None:
    types = [f"[{'f32' if precision == SINGLE else 'f64'}; {len(terms)}]" for precision, terms in values.items()]
    arrays = [f"[{', '.join(literal(term, precision) for term in terms)}]" for precision, terms in values.items()]
    ty, value = (parts[0] if len(parts) == 1 else f"({', '.join(parts)})" for parts in (types, arrays))
    print(f"\n/// {doc}\npub const {name}: {ty} = {value};")


def split(value: Real, widths: list[int]) -> list[Real]:
    """Floats with these numbers of bits, whose sum is the value."""
    parts: list[Real] = []
    for width in widths:
        parts.append(rounded(value - mp.fsum(parts), width))
    return parts


def quarter_turn(precision: int, first_width: int) -> list[Real]:
    whole, *rest = split(mp.pi / 2, [precision] * 3)
    return split(whole, [first_width, precision]) + rest


def main() -> None:
    print("//! Polynomials, the constant term first, and long constants: for `f32`, then for `f64`.\n//!")
    print("//! `tools/fit.py` writes this file.\n")
    print('#![expect(clippy::approx_constant, reason = "a sum that is a constant starts with its nearest float")]')
    for fit in FITS:
        print_constant(fit.name, fit.doc, {precision: coefficients(fit, precision) for precision in fit.precisions})
    print_constant(
        "QUARTER_TURN",
        "π/2 as a sum. The first two terms are short, and add up to the nearest float.",
        {SINGLE: quarter_turn(SINGLE, 8), DOUBLE: quarter_turn(DOUBLE, 26)},
    )
    print_constant(
        "LN_2",
        "ln(2) as a sum, whose first term times any exponent is exact.",
        {SINGLE: split(mp.ln2, [15, SINGLE]), DOUBLE: split(mp.ln2, [41, DOUBLE])},
    )
    for name, text, value in [
        ("HALF_PI", "π/2", mp.pi / 2),
        ("LOG10_E", "log10(e)", 1 / mp.ln10),
        ("TWO_THIRDS", "2/3", mp.mpf(2) / 3),
        ("STIRLING_OFFSET", "ln(2π) / 2", mp.log(2 * mp.pi) / 2),
    ]:
        print_constant(name, f"{text} as a sum.", {bits: split(value, [bits, bits]) for bits in (SINGLE, DOUBLE)})
    with mp.workprec(2200):
        digits = int(mp.ldexp(2 / mp.pi, 8 * 248)).to_bytes(256, "big")
    print("\n/// 2/π in base 256, with eight digits before the point. Any `u8` is an index, so none needs a check.")
    print(f"pub const TWO_OVER_PI: [u8; 256] = {list(digits)};")


if __name__ == "__main__":
    main()
