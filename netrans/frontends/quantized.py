"""Affine quantization, `real = (code - zero_point) * scale`, in ops of the source dialect.

The scale and the zero point must broadcast against the tensor. Where `dequantize` follows
`quantize`, rules/lower/quantize.dl makes an entry of the .quantize file out of the pair.
"""

from contextlib import suppress

import numpy as np

from netrans.frontends.builder import Value
from netrans.ir.graph import Array, Quantization

_BYTES = ("uint8", "int8")


def quantize(x: Value, scale: Value, zero_point: Value) -> Value:
    """Codes of the zero point's dtype. A tie goes to the even step."""
    codes = np.iinfo(zero_point.dtype)
    steps = x.b("Rint", x / scale.cast(x.dtype)) + zero_point.cast(x.dtype)
    return x.b("ClipByValue", steps, x.like(codes.min), x.like(codes.max)).cast(zero_point.dtype)


def dequantize(codes: Value, scale: Value, zero_point: Value) -> Value:
    """Reals of the scale's dtype. Constant bytes keep their codes and ranges."""
    real = scale.dtype
    stored, step, zero = codes.value, scale.value, zero_point.value
    if stored is None or step is None or zero is None:
        return (codes.cast(real) - zero_point.cast(real)) * scale
    values = ((stored.astype("float32") - zero) * step).astype(real, copy=False)
    return codes.b.constant(values, real, quantization(stored, step, zero))


def range_of(codes: Value) -> tuple[Value, Value] | None:
    """The scale and the zero point, if `quantize` made these codes with one constant of each."""
    with suppress(ValueError):  # another op is in the place of one of these
        (clipped,) = codes.operands("Cast")
        shifted, _, _ = clipped.operands("ClipByValue")
        rounded, zero_point = shifted.operands("AddV2")
        (steps,) = rounded.operands("Rint")
        _, scale = steps.operands("RealDiv")
        step, zero = scale.value, zero_point.value
        if step is not None and zero is not None and step.shape == zero.shape == ():
            is_byte = codes.dtype in _BYTES and zero == zero.astype(codes.dtype)
            return (scale, zero_point.cast(codes.dtype)) if is_byte and 0 < step < np.inf else None
    return None


def quantization(codes: Array, scale: Array, zero_point: Array) -> Quantization | None:
    """What the .quantize file can say: one range, or symmetric ones along one axis."""
    if codes.dtype.name not in _BYTES or not (scale.size and np.all(scale > 0)):
        return None
    scales = tuple(scale.ravel().tolist())
    if scale.size == zero_point.size == 1:
        return Quantization("u8", scales, zero_point.item() - int(np.iinfo(codes.dtype).min))
    varying = [axis - scale.ndim for axis, size in enumerate(scale.shape) if size > 1]
    if len(varying) != 1 or np.any(zero_point != np.iinfo(codes.dtype).min + 128):
        return None
    axis = varying[0] if varying[0] == -1 else varying[0] + codes.ndim
    return Quantization("i8", scales, 0, False, axis)
