"""Quantizing ops, and ops on codes. Those dequantize, compute on reals, and quantize again."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from netrans.frontends import quantized
from netrans.frontends.builder import Builder, Results, Value, check_table
from netrans.frontends.onnx.ops.convolution import convolve
from netrans.frontends.onnx.ops.matrix import gemm, matmul
from netrans.frontends.onnx.ops.table import TRANSLATIONS, plain_dtype, translates
from netrans.ops.checks import require

_CONTRIB = "com.microsoft.QLinear"


def _spread(parameter: Value, x: Value, axis: int, block: int = 0) -> Value:
    """A scale or a zero point, made to broadcast against x."""
    if block:
        check_table(x.size(axis))
        return parameter.gather([i // block for i in range(x.size(axis))], axis)
    if parameter.shape in ((), (1,)):
        return parameter.reshape(())
    return parameter.along(axis, x.rank) if parameter.rank == 1 else parameter


@translates("QuantizeLinear", "com.microsoft.QuantizeLinear")
def _quantize(
    b: Builder,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Value:
    dtype = plain_dtype(output_dtype) if output_dtype else "uint8"
    offset = _spread(zero, x, axis, block_size) if zero else b.constant(0, dtype)
    real = x.cast(plain_dtype(precision) if precision else scale.dtype)
    return quantized.quantize(real, _spread(scale, x, axis, block_size), offset)


@translates("DequantizeLinear", "com.microsoft.DequantizeLinear")
def _dequantize(
    b: Builder,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    offset = _spread(zero, x, axis, block_size) if zero else x.like(0)
    y = quantized.dequantize(x, _spread(scale, x, axis, block_size), offset)
    return y.cast(plain_dtype(output_dtype)) if output_dtype else y


@translates("DynamicQuantizeLinear")
def _quantize_by_range(b: Builder, x: Value) -> list[Value]:
    every = list(range(x.rank))
    low, high = b("Min", x, every).minimum(0), b("Max", x, every).maximum(0)
    scale = ((high - low) / 255).where(high > low, 1)
    zero = b("Rint", (-low / scale).clip(0, 255)).cast("uint8")
    return [quantized.quantize(x, scale, zero), scale, zero]


def _centred(codes: Value, zero: Value | None, axis: int) -> Value:
    return _dequantize(codes.b, codes, codes.b.constant(1, "float32"), zero, axis=axis)


@translates("MatMulInteger")
def _matmul_integer(
    b: Builder, x: Value, y: Value, x_zero: Value | None = None, y_zero: Value | None = None
) -> Value:
    return matmul(b, _centred(x, x_zero, -2), _centred(y, y_zero, -1)).cast("int32")


@translates("ConvInteger")
def _convolve_integer(b: Builder, x: Value, w: Value, *zeros: Value | None, **window: Any) -> Value:
    x_zero, w_zero = (*zeros, None, None)[:2]
    return convolve(b, _centred(x, x_zero, 1), _centred(w, w_zero, 0), **window).cast("int32")


@translates("com.microsoft.DynamicQuantizeLSTM")
def _lstm(b: Builder, x: Value, w: Value, r: Value, *more: Any, **attributes: Any) -> Results:
    """An LSTM on the weights' real values. ONNX Runtime also rounds its activations as it runs."""

    def real(codes: Value, scale: Value, zero: Value) -> Value:
        each = [codes.size(0), -1, 1]
        centred = codes.moveaxis(1, 2).cast(x.dtype) - zero.reshape(each).cast(x.dtype)
        return centred * scale.reshape(each)

    weights = real(w, *more[5:7]), real(r, *more[7:9])
    return TRANSLATIONS["LSTM"](b, x, *weights, *more[:5], **attributes)


def _real(operands: Sequence[Value], axis: int = 1) -> Value:
    """From the codes, their scale and their zero point."""
    return _dequantize(operands[0].b, *operands, axis=axis)


@translates("QLinearMatMul")
def _matmul(b: Builder, *operands: Value) -> Value:
    return _quantize(b, matmul(b, _real(operands[:3], -2), _real(operands[3:6], -1)), *operands[6:])


def _bias(codes: Sequence[Value], x_scale: Value, w_scale: Value) -> Value | None:
    return _real([codes[0], x_scale * w_scale], -1) if codes and codes[0] else None


@translates("QLinearConv")
def _convolve(b: Builder, *operands: Value, **window: Any) -> Value:
    bias = _bias(operands[8:], operands[1], operands[4])
    y = convolve(b, _real(operands[:3]), _real(operands[3:6], 0), bias, **window)
    return _quantize(b, y, *operands[6:8])


@translates("com.microsoft.QGemm")
def _gemm(
    b: Builder, *operands: Value, alpha: float = 1.0, trans_a: int = 0, trans_b: int = 0
) -> Value:
    x, w = _real(operands[:3]), _real(operands[3:6], 1 - trans_b)
    bias = _bias(operands[6:7], operands[1], operands[4])
    y = gemm(b, x, w, bias, alpha=alpha, beta=alpha, trans_a=trans_a, trans_b=trans_b)
    return _quantize(b, y, *operands[7:]) if operands[7:] else y


def _on_codes(
    op: str, count: int, b: Builder, *operands: Value, channels_last: int = 0, **attributes: Any
) -> Value:
    """One of ONNX Runtime's ops: `count` operands of three inputs each, then the result's range."""
    require(not channels_last, "its input must be channels-first")
    reals = [_real(operands[first : first + 3]) for first in range(0, 3 * count, 3)]
    y = TRANSLATIONS[op](b, *reals, **attributes)
    scale, zero, *_ = *operands[3 * count :], operands[0].like(0)
    return _quantize(b, y if isinstance(y, Value) else y[0], scale, zero)


for _op in ("Add", "Mul", "AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax"):
    TRANSLATIONS[_CONTRIB + _op] = partial(_on_codes, _op, 2 if _op in ("Add", "Mul") else 1)


@translates(f"{_CONTRIB}Concat")
def _concat(b: Builder, scale: Value, zero: Value, *parts: Value, axis: int) -> Value:
    reals = [_real(parts[first : first + 3]) for first in range(0, len(parts), 3)]
    return _quantize(b, b.concat(reals, axis), scale, zero)
