"""Handing arrays to the engines without rounding them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Numbers: TypeAlias = Floats | list[str]
"""The elements of an array: as float64 where that holds them all, and otherwise written out."""

_WHOLE_LIMIT = 2**53


def as_array(data: ArrayLike) -> NDArray[Any]:
    """`data` as an array with the same values. It may also be a PyTorch tensor."""
    tensor: Any = data
    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu()
        # NumPy lacks bf16 and the 8-bit floats, and float64 holds them all.
        return np.asarray(tensor.double() if tensor.is_floating_point() else tensor)
    array = np.asarray(data)
    # To give a list one type, NumPy rounds large integers to floats, and floats to strings.
    if isinstance(data, list | tuple) and (
        array.dtype.kind == "U" or (array.dtype == np.float64 and _has_large(array))
    ):
        return np.asarray(data, dtype=object)
    return array


def numbers(array: NDArray[Any]) -> Numbers:
    """The elements of `array` in row-major order, exactly."""
    flat = array.reshape(-1)
    if flat.dtype.kind in "iu":
        fits = not _has_large(flat)
    elif flat.dtype.kind in "OU" or flat.dtype.type is np.longdouble:
        fits = False
    elif np.can_cast(flat.dtype, np.float64):
        fits = True
    else:
        raise ValueError(f"an array of {flat.dtype} doesn't hold real numbers")
    if not fits:
        return [_written(number) for number in flat]
    # Widening a signalling NaN raises the processor's flag, and harms nothing.
    with np.errstate(invalid="ignore"):
        return np.require(flat, np.float64, ["C_CONTIGUOUS", "ALIGNED"])


def _has_large(array: NDArray[Any]) -> bool:
    return bool((((array >= _WHOLE_LIMIT) | (array <= -_WHOLE_LIMIT)) & np.isfinite(array)).any())


def _written(number: object) -> str:
    if isinstance(number, int | np.integer):
        return hex(int(number))
    if isinstance(number, np.generic) and np.can_cast(number.dtype, np.longdouble):
        number = number.astype(np.longdouble)
    if isinstance(number, float | np.floating) and np.isfinite(number):
        numerator, denominator = number.as_integer_ratio()
        return f"{numerator:#x}p-{denominator.bit_length() - 1}"
    return str(number)
