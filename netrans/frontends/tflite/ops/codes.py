"""Quantized tensors. An op computes on real values, and its result is rounded to its codes."""

import math

import numpy as np

from netrans.frontends import quantized
from netrans.frontends.builder import Value
from netrans.frontends.tflite.flatbuffer import TensorInfo
from netrans.ir.graph import Quantization
from netrans.ops.checks import require
from netrans.ops.table import OpError

CODE_DTYPES = ("int4", "int8", "int16", "uint8")

MOVING = frozenset({
    "BATCH_TO_SPACE_ND", "BROADCAST_TO", "DENSIFY", "DEPTH_TO_SPACE", "EXPAND_DIMS", "GATHER",
    "GATHER_ND", "MAX_POOL_2D", "MIRROR_PAD", "PAD", "RESHAPE", "RESIZE_NEAREST_NEIGHBOR",
    "REVERSE_V2", "SLICE", "SPACE_TO_BATCH_ND", "SPACE_TO_DEPTH", "SQUEEZE", "STRIDED_SLICE",
    "TILE", "TRANSPOSE", "UNPACK",
})  # fmt: skip
"""Ops whose results need no rounding, as they only copy codes."""

RANGE_BLIND = MOVING | {
    "AVERAGE_POOL_2D", "DYNAMIC_UPDATE_SLICE", "FILL", "MATRIX_DIAG", "MATRIX_SET_DIAG", "MAXIMUM",
    "MINIMUM", "ONE_HOT", "PACK", "PADV2", "RESIZE_BILINEAR", "SELECT", "SELECT_V2", "SPLIT",
    "SPLIT_V", "TOPK_V2",
}  # fmt: skip
"""Ops that take their inputs' codes to have the range of their result, even if they do not."""

WITH_WEIGHTS = frozenset({
    "BATCH_MATMUL", "BIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_RNN", "CONV_2D",
    "DEPTHWISE_CONV_2D", "EMBEDDING_LOOKUP", "FULLY_CONNECTED", "LSTM", "RNN", "SVDF",
    "TRANSPOSE_CONV", "UNIDIRECTIONAL_SEQUENCE_LSTM", "UNIDIRECTIONAL_SEQUENCE_RNN",
})  # fmt: skip
"""Ops that take quantized weights also with float activations, and a bias of wide codes."""


def holds_codes(info: TensorInfo) -> bool:
    """Wider integers are sizes and indices, whatever scale a converter has left on them."""
    return info.coding is not None and info.dtype in CODE_DTYPES


def to_codes(x: Value, info: TensorInfo) -> Value:
    return quantized.quantize(x, *_parameters(x, info))


def from_codes(codes: Value, info: TensorInfo) -> Value:
    return quantized.dequantize(codes, *_parameters(codes, info))


def rounded(x: Value, info: TensorInfo) -> Value:
    return from_codes(to_codes(x, info), info) if holds_codes(info) and x.is_float else x


def reinterpreted(x: Value, old: TensorInfo, new: TensorInfo) -> Value:
    """What the codes of x stand for in another tensor of their type."""
    if old.dtype != new.dtype or old.coding == new.coding:
        return x
    if not (old.coding and new.coding):
        return (
            to_codes(x, old) if holds_codes(old) else from_codes(x, new) if holds_codes(new) else x
        )
    if x.value is not None:
        return from_codes(to_codes(x, old), new)
    # Each step has a range, so that the model needs no calibration.
    (scale,), (zero_point,), _ = new.coding
    if (factor := scale / old.coding.scale[0]) != 1:
        stretched = new._replace(coding=old.coding._replace(scale=(scale,)))
        x = rounded(x * _exactly(x, factor), stretched)
    shift = (old.coding.zero_point[0] - zero_point) * scale
    return rounded(x + _exactly(x, shift), new) if shift else x


def _exactly(like: Value, number: float) -> Value:
    step = float(np.float32(abs(number) / 255))
    return like.b.constant(number, "float32", Quantization("u8", (step,), 255 * (number < 0)))


def _parameters(x: Value, info: TensorInfo) -> tuple[Value, Value]:
    if not info.coding or len(info.coding.scale) > 1 or info.dtype == "int4":
        raise OpError(f"{info.name} must have one range of 8 or 16 bits")
    (scale,), (zero_point,), _ = info.coding
    codes = np.iinfo(info.dtype)
    is_valid = 0 < scale < math.inf and codes.min <= zero_point <= codes.max
    require(is_valid, f"{info.name} has the scale {scale:g} and the zero point {zero_point}")
    return x.b.constant(scale, "float32"), x.b.constant(zero_point, info.dtype)
