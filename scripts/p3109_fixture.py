"""Writes tests/fixtures/p3109.txt: IEEE P3109's signed formats, as gfloat has them.

Run it as `python scripts/p3109_fixture.py`, with gfloat installed.

Each format has a line with its name, its number of codes other than NaN, and a hash of each code
with its value. For a few formats, lines follow with a number and its rounding in five modes.
gfloat works in binary64, so formats with over 10 exponent bits are left out.
"""

import hashlib
import itertools
import math
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from gfloat import Domain, FormatInfo, RoundMode, Signedness, decode_float, round_float
from gfloat.formats import format_info_p3109

FIXTURE = Path(__file__).parent.parent / "tests" / "fixtures" / "p3109.txt"
MODES = [
    RoundMode.TiesToEven,
    RoundMode.TiesToAway,
    RoundMode.TowardZero,
    RoundMode.TowardPositive,
    RoundMode.TowardNegative,
]
ROUNDED = [(3, 2), (4, 2), (8, 3), (8, 4), (8, 7), (16, 8)]


def entry(code: int, value: float) -> str:
    """A code and its value, as a significand of 16 bits and an exponent."""
    if value == 0 or math.isinf(value):
        return f"{code} {value:g}\n"
    fraction, exponent = math.frexp(value)
    return f"{code} {int(fraction * 2**16)} {exponent - 16}\n"


def short(x: float) -> str:
    significand, _, exponent = x.hex().partition("p")
    return f"{significand.rstrip('0').rstrip('.')}p{exponent}" if exponent else significand


def roundings(info: FormatInfo, values: list[float]) -> Iterator[str]:
    """Ties and their neighbours, at both ends of the range and past its top."""
    sizes = [value for value in values if 0 <= value < math.inf]
    gaps = list(itertools.pairwise([*sizes, 2 * sizes[-1] - sizes[-2], 4 * sizes[-1]]))
    for n, (low, high) in enumerate(sorted({*gaps[:2], *gaps[-3:]})):
        for share in (0.25, 0.5, 0.75):
            x = (low + share * (high - low)) * (-1) ** n
            saturates = info.domain == Domain.Finite
            rounded = [round_float(info, x, mode, sat=saturates) for mode in MODES]
            yield " ".join(short(float(number) + 0.0) for number in [x, *rounded])


def lines() -> Iterator[str]:
    yield f"# Written by scripts/p3109_fixture.py, with gfloat {version('gfloat')}."
    for bits, (letter, domain) in itertools.product(
        range(3, 17), [("e", Domain.Extended), ("f", Domain.Finite)]
    ):
        for precision in range(max(2, bits - 10), bits):
            info = format_info_p3109(bits, precision, Signedness.Signed, domain)
            decoded = [(decode_float(info, code).fval, code) for code in range(2**bits)]
            table = sorted(pair for pair in decoded if not math.isnan(pair[0]))
            text = "".join(entry(code, value) for value, code in table)
            digest = hashlib.sha256(text.encode()).hexdigest()[:16]
            yield f"binary{bits}p{precision}s{letter} {len(table)} {digest}"
            if (bits, precision) in ROUNDED:
                yield from roundings(info, [value for value, _ in table])


FIXTURE.write_text("".join(f"{line}\n" for line in lines()))
