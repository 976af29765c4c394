"""Schemes of quantization, and the scales and zero points that cover a range in each."""

import math
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from netrans.ir.graph import Array, Quantization

STEPS = 255
_LOWEST_CODE = {"u8": 0, "i8": -128}
_INFINITE = 1e30  # the largest float32 often stands for infinity, as before a maximum
_SMALLEST_SCALE = 2.0**-40  # the product of two scales must still be a float32


class Scheme(Enum):
    UINT8 = "uint8"
    INT8 = "int8"
    """With a scale for each channel of a weight."""
    INT16 = "int16"

    @property
    def narrow_qtype(self) -> str:
        return "i8" if self is Scheme.INT8 else "u8"


class Precision(Enum):
    """What one layer reads, multiplies by and writes."""

    NARROW = "8 bits"
    WIDE = "int16"
    FLOAT = "float16"


class Range(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, values: Array) -> "Range":
        """That of the finite values, and of zero."""
        low, high = float(values.min(initial=0)), float(values.max(initial=0))
        if low > -_INFINITE and high < _INFINITE:
            return cls(low, high)
        return cls.of(values[np.abs(values, dtype=float) < _INFINITE])

    @classmethod
    def union(cls, ranges: Iterable["Range"]) -> "Range":
        lows, highs = zip((0.0, 0.0), *ranges, strict=True)
        return cls(min(lows), max(highs))

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)

    def clamped(self, limits: "Range") -> "Range":
        return Range(*(min(max(end, limits.low), limits.high) for end in self))


def affine(covered: Range, qtype: str) -> Quantization:
    """The finest 8-bit parameters that have a code for zero and reach both ends of the range."""
    below, above = max(-covered.low, 0), max(covered.high, 0)
    if not below + above:
        above = 1
    ideal = min(max(STEPS * below / (below + above), bool(below)), STEPS - bool(above))
    scale, zero = min(
        (max(below and below / zero, above and above / (STEPS - zero)), zero)
        for zero in (math.floor(ideal), math.ceil(ideal))
    )
    scale = float(np.float32(max(scale, _SMALLEST_SCALE)))
    return Quantization(qtype, (scale,), zero + _LOWEST_CODE[qtype])


def fixed_point(peak: float) -> Quantization:
    """16-bit dynamic fixed point: no zero point, and a scale that is a power of two."""
    scale = max((peak or 1) / np.iinfo("int16").max, _SMALLEST_SCALE)
    return Quantization("i16", (2.0 ** math.ceil(math.log2(scale)),))


def per_channel(peaks: Array, axis: int) -> Quantization:
    scales = np.maximum(peaks / np.iinfo("int8").max, _SMALLEST_SCALE).astype("float32")
    return Quantization("i8", tuple(scales.tolist()), narrow=True, channel_dim=axis)


def bias_parameters(operand: Quantization, weight: Quantization) -> Quantization:
    """A bias is added to products of an operand and weights, so its scale is theirs."""
    scales = np.float32(operand.scale[0]) * np.array(weight.scale, "float32")
    qtype = "i64" if weight.qtype == "i16" else "i32"
    return Quantization(
        qtype, tuple(scales.tolist()), channel_dim=None if weight.channel_dim is None else 0
    )


def with_qtype(parameters: Quantization, qtype: str) -> Quantization:
    """The same levels, with the codes of the other 8-bit type."""
    shift = _LOWEST_CODE[qtype] - _LOWEST_CODE[parameters.qtype]
    return replace(parameters, qtype=qtype, zero_point=parameters.zero_point + shift)
