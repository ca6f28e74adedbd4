"""Writes tests/fixtures/enclosures.txt: mpmath's values of each function at hard arguments.

Run it as `python scripts/enclosure_fixture.py`, with mpmath installed.
"""

import random
from collections.abc import Callable
from pathlib import Path

import mpmath as mp

FIXTURE = Path(__file__).parent.parent / "tests" / "fixtures" / "enclosures.txt"
BITS = 192

mp.mp.prec = 1024


def hexadecimal(x: mp.mpf) -> str:
    mantissa, exponent = abs(x).man_exp
    return f"{'-' if x < 0 else ''}0x{mantissa:x}p{exponent}"


def rounded(x: mp.mpf, bits: int) -> mp.mpf:
    return mp.fadd(x, 0, prec=bits)


def two(exponent: int) -> mp.mpf:
    return mp.ldexp(1, exponent)


def near(*numbers: mp.mpf) -> list[mp.mpf]:
    """The fp64 and fp128 values nearest to each number."""
    return [rounded(x, bits) for x in numbers for bits in (53, 113)]


def both(numbers: list[mp.mpf]) -> list[mp.mpf]:
    return [sign * mp.mpf(x) for x in numbers for sign in (1, -1)]


def cases() -> list[tuple[str, Callable[[mp.mpf], mp.mpf], list[mp.mpf]]]:
    seeded = random.Random(1)
    tiny = [3 * two(-16494), 3 * two(-1074), 5 * two(-100), two(-27)]
    plain = [0.25, 0.5, 0.75, 1.5, 3] + [seeded.random() * 2**n for n in range(-2, 4)]
    beside_one = [1 - two(-113), 1 - two(-53), 1 + two(-52), 1 + two(-112)]
    huge = [3 * two(126), mp.mpf(1.7976931348623157e308), two(16383)]
    positive = tiny + plain + beside_one + huge
    # Where results leave the range of fp64, or come within an ulp of a limit.
    ends = [19.0625, 37.5, 709.75, 710.5, 745.125, 1074.5, 600_000.5]
    growing = both(tiny + plain + ends + near(mp.ln2 / 2))
    # The last is the fp64 value that is closest to a multiple of pi/2.
    turns = near(mp.pi / 4, mp.pi / 2, mp.pi, 3 * mp.pi / 2, 10**9 * mp.pi)
    angles = both(tiny + huge) + plain + turns + [-turns[3], 6381956970095103 * two(797)]
    above_minus_one = [-x for x in tiny + plain + beside_one if x < 1]
    return [
        ("sqrt(x)", mp.sqrt, positive),
        ("exp(x)", mp.exp, growing),
        ("exp2(x)", lambda x: 2**x, growing),
        ("expm1(x)", mp.expm1, growing),
        ("log(x)", mp.log, positive),
        ("log2(x)", lambda x: mp.log(x, 2), positive),
        ("log1p(x)", mp.log1p, positive + above_minus_one),
        ("sin(x)", mp.sin, angles),
        ("cos(x)", mp.cos, angles),
        ("tan(x)", mp.tan, angles),
        ("atan(x)", mp.atan, both(positive)),
        ("sinh(x)", mp.sinh, growing),
        ("cosh(x)", mp.cosh, growing),
        ("tanh(x)", mp.tanh, growing + both(huge[:2])),
        ("erf(x)", mp.erf, both(tiny + plain + [1 / 32, 5.875, 6, 9.5, 10.75, 27.25, 1e6])),
        ("sigmoid(x)", lambda x: 1 / (1 + mp.exp(-x)), growing),
        ("x^0.3", lambda x: x ** (mp.mpf(3) / 10), positive),
        ("x^(-pi)", lambda x: x**-mp.pi, positive),
        ("x^x", lambda x: x**x, tiny + plain + beside_one + [143.25, 10_000.5]),
        ("x^(2^60 + 1)", lambda x: x ** (2**60 + 1), both(beside_one)),
        ("sin(x)^-7", lambda x: mp.sin(x) ** -7, both(tiny[:3] + plain[:5])),
        ("sin(pi*x)", mp.sinpi, tiny + plain),
        ("log(1 + x/3)", lambda x: mp.log1p(x / 3), tiny + huge),
    ]


def main() -> None:
    lines = [f"# x, and f(x) to {BITS} bits by mpmath. Written by scripts/enclosure_fixture.py."]
    for expression, function, arguments in cases():
        lines.append(f"= {expression}")
        for x in map(mp.mpf, arguments):
            lines.append(f"{hexadecimal(x)} {hexadecimal(rounded(function(x), BITS))}")
    FIXTURE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
