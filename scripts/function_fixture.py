"""Writes tests/fixtures/functions.txt: each function of one value, by mpmath, at hard arguments.

Run it as `python scripts/function_fixture.py`, with mpmath installed. It also prints where the
functions with a dip have their minimum, for src/number/function/definition.rs.

The formulas are ONNX's, as they are written there. A high precision absorbs their cancellation.
"""

import random
import struct
from collections.abc import Callable
from pathlib import Path

import mpmath as mp

FIXTURE = Path(__file__).parent.parent / "tests" / "fixtures" / "functions.txt"
BITS = 128

mp.mp.prec = 6000

Function = Callable[[mp.mpf], mp.mpf]


def single(x: float) -> mp.mpf:
    return mp.mpf(struct.unpack("f", struct.pack("f", x))[0])


def hexadecimal(x: mp.mpf) -> str:
    mantissa, exponent = abs(x).man_exp
    return f"{'-' if x < 0 else ''}0x{mantissa:x}p{exponent}"


def to_odd(x: mp.mpf) -> mp.mpf:
    """Rounds to odd, so that rounding again to any format is the same as rounding once."""
    mantissa, exponent = abs(x).man_exp
    excess = max(mantissa.bit_length() - BITS, 0)
    return mp.sign(x) * mp.ldexp(mantissa >> excess | (excess > 0), exponent + excess)


def sigmoid(x: mp.mpf) -> mp.mpf:
    return 1 / (1 + mp.exp(-x))


def softplus(x: mp.mpf) -> mp.mpf:
    return mp.log(mp.exp(x) + 1)


def gelu(x: mp.mpf) -> mp.mpf:
    return x * (1 + mp.erf(x / mp.sqrt(2))) / 2


def gelu_tanh(x: mp.mpf) -> mp.mpf:
    return x * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))) / 2


def mish(x: mp.mpf) -> mp.mpf:
    return x * mp.tanh(softplus(x))


def celu(alpha: float) -> Function:
    return lambda x: max(0, x) + min(0, alpha * (mp.exp(x / alpha) - 1))


def cases() -> list[tuple[str, list[mp.mpf], Function, list[mp.mpf]]]:
    seeded = random.Random(1)
    sizes = [mp.ldexp(3, -149), mp.ldexp(5, -24), 0.75, 1.5, 9, 14.25, 30]
    sizes += [single(seeded.random() * 4), seeded.random() * 8]
    positive = [mp.mpf(x) for x in sizes]
    both = positive + [-x for x in positive]
    huge = [mp.ldexp(3, 126), mp.ldexp(7, 16380)]
    leak, fifth, third = single(0.01), single(0.2), single(1 / 3)
    alpha, gamma = single(1.67326319217681884765625), single(1.05070102214813232421875)
    return [
        ("sigmoid", [], sigmoid, both),
        ("tanh", [], mp.tanh, both),
        ("leaky_relu", [leak], lambda x: leak * x if x < 0 else x, both),
        ("elu", [alpha], lambda x: alpha * (mp.exp(x) - 1) if x < 0 else x, both),
        (
            "selu",
            [alpha, gamma],
            lambda x: gamma * (x if x > 0 else alpha * mp.exp(x) - alpha),
            both,
        ),
        ("celu", [mp.mpf(3)], celu(3), both),
        ("celu", [mp.mpf(-0.75)], celu(-0.75), both),
        ("gelu", [], gelu, [*both, mp.mpf(-38.5), mp.mpf(-80)]),
        ("gelu_tanh", [], gelu_tanh, both),
        ("swish", [alpha], lambda x: x * sigmoid(alpha * x), both),
        ("mish", [], mish, both),
        ("hard_sigmoid", [fifth, mp.mpf(0.5)], lambda x: max(0, min(1, fifth * x + 0.5)), both),
        ("hard_swish", [], lambda x: x * max(0, min(6, x + 3)) / 6, both),
        ("softplus", [], softplus, both),
        ("softsign", [], lambda x: x / (1 + abs(x)), both),
        ("exp", [], mp.exp, both),
        ("log", [], mp.log, positive + huge),
        ("sqrt", [], mp.sqrt, positive + huge),
        ("reciprocal", [], lambda x: 1 / x, both + huge),
        ("sin", [], mp.sin, both + huge),
        ("cos", [], mp.cos, both + huge),
        ("erf", [], mp.erf, both),
        ("pow", [third], lambda x: x**third, positive + huge),
        ("pow", [mp.mpf(-1.5)], lambda x: 1 / mp.sqrt(x**3), positive),
        ("pow", [mp.mpf(-3)], lambda x: x**-3, both),
        ("pow", [mp.mpf(4)], lambda x: x**4, both),
    ]


def print_dips() -> None:
    dips = {"GELU": gelu, "GELU_TANH": gelu_tanh, "SWISH": lambda x: x * sigmoid(x), "MISH": mish}
    for name, f in dips.items():
        with mp.workprec(200):
            at = mp.findroot(lambda x, f=f: mp.diff(f, x), -1)
            print(f"const {name}_DIP: Turn = Turn::near({float(at)!r}, {float(f(at))!r});")


def main() -> None:
    lines = [
        f"# x, and f(x) rounded to odd at {BITS} bits. Written by scripts/function_fixture.py."
    ]
    for name, parameters, function, arguments in cases():
        lines.append(" ".join(["=", name, *map(hexadecimal, parameters)]))
        for x in arguments:
            lines.append(f"{hexadecimal(x)} {hexadecimal(to_odd(mp.mpf(function(x))))}")
    FIXTURE.write_text("\n".join(lines) + "\n")
    print_dips()


if __name__ == "__main__":
    main()
