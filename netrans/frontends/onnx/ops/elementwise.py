"""Arithmetic, logic, casts and activations."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from netrans.frontends import activations
from netrans.frontends.builder import Builder, Operand, Value
from netrans.frontends.onnx.ops.table import TRANSLATIONS, define, plain_dtype, translates
from netrans.ops.checks import require
from netrans.ops.table import OpError

_SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Cos Cosh Equal Erf "
    "Exp Expm1 Floor Greater Less Log Log1p Mul Neg Reciprocal Relu Sigmoid Sign Sin Sinh Softplus "
    "Softsign Sqrt Sub Tan Tanh"
)
_RENAMED = {
    "Add": "AddV2",
    "And": "LogicalAnd",
    "GreaterOrEqual": "GreaterEqual",
    "IsNaN": "IsNan",
    "LessOrEqual": "LessEqual",
    "Not": "LogicalNot",
    "Or": "LogicalOr",
    "Round": "Rint",
    "Where": "SelectV2",
    "Xor": "NotEqual",
}
_SELU = (1.67326319217681884765625, 1.05070102214813232421875)
_UNBOUNDED = float(np.finfo("float32").max)


def _as(op: str) -> Callable[..., Value]:
    return lambda b, *operands: b(op, *operands)


TRANSLATIONS.update({op: _as(op) for op in _SAME_NAME.split()})
TRANSLATIONS.update({op: _as(other) for op, other in _RENAMED.items()})
define(
    Identity=lambda b, x: x,
    Div=lambda b, x, y: b("RealDiv" if x.is_float else "TruncateDiv", x, y),
    Max=lambda b, *xs: reduce(Value.maximum, xs),
    Min=lambda b, *xs: reduce(Value.minimum, xs),
    Sum=lambda b, *xs: sum(xs[1:], xs[0]),
    Mean=lambda b, *xs: sum(xs[1:], xs[0]) / len(xs),
    Cast=lambda b, x, to, saturate=1, round_mode="": x.cast(plain_dtype(to)),
    CastLike=lambda b, x, like, saturate=1, round_mode="": x.cast(like.dtype),
    BitCast=lambda b, x, to: b("Bitcast", x, type=plain_dtype(to)),
    LeakyRelu=lambda b, x, alpha=0.01: b("LeakyRelu", x, alpha=float(alpha)),
    ThresholdedRelu=lambda b, x, alpha=1.0: x.where(x > alpha, 0),
    Celu=lambda b, x, alpha=1.0: b("Elu", x / alpha) * alpha,
    Mish=lambda b, x: x * b("Tanh", b("Softplus", x)),
    Swish=lambda b, x, alpha=1.0: x * b("Sigmoid", scaled(x, alpha)),
    HardSwish=lambda b, x: x * (x * (1 / 6) + 0.5).clip(0, 1),
    HardSigmoid=lambda b, x, alpha=0.2, beta=0.5: (x * alpha + beta).clip(0, 1),
)


def scaled(x: Value, factor: float) -> Value:
    return x if factor == 1 else x * factor


@translates("BitwiseNot")
def invert(b: Builder, x: Value) -> Value:
    """It reverses the order of the integers of a type."""
    return np.iinfo(x.dtype).max - x if x.dtype.startswith("u") else b("Invert", x)


@translates("BitShift")
def _shift(b: Builder, x: Value, count: Value, *, direction: str) -> Value:
    """ONNX shifts every bit out for a count out of range, where TensorFlow clamps the count."""
    bits = np.iinfo(x.dtype).bits
    shifted = b({"LEFT": "LeftShift", "RIGHT": "RightShift"}[direction], x, count)
    emptied = -(x < 0).cast(x.dtype) if direction == "RIGHT" and x.dtype[0] == "i" else 0
    return shifted.where(b("LogicalAnd", count >= 0, count < bits), emptied)


@translates("Pow")
def _power(b: Builder, x: Value, exponent: Value) -> Value:
    if exponent.is_float and not x.is_float:
        return (x.cast(exponent.dtype) ** exponent).cast(x.dtype)
    return x ** exponent.cast(x.dtype)


@translates("IsInf")
def _is_inf(b: Builder, x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    if detect_negative and detect_positive:
        return b("IsInf", x)
    return x.equals(math.inf if detect_positive else -math.inf if detect_negative else math.nan)


@translates("Clip")
def _clip(
    b: Builder, x: Value, min: "Operand | None" = None, max: "Operand | None" = None
) -> Value:
    for bound, clamp, far in ((min, Value.maximum, -1), (max, Value.minimum, 1)):
        known = bound.value if isinstance(bound, Value) else bound
        is_open = known is not None and np.all(np.asarray(known, float) * far >= _UNBOUNDED)
        if bound is not None and not is_open:
            x = clamp(x, x.like(bound).reshape(()))
    return x


@translates("Elu")
def elu(b: Builder, x: Value, alpha: float = 1.0) -> Value:
    plain = b("Elu", x)
    return plain if alpha == 1 else plain.where(x > 0, plain * alpha)


@translates("Selu")
def _selu(b: Builder, x: Value, *, alpha: float = _SELU[0], gamma: float = _SELU[1]) -> Value:
    if np.allclose((alpha, gamma), _SELU, rtol=1e-6):
        return b("Selu", x)
    return elu(b, x, alpha) * gamma


@translates("PRelu")
def _prelu(b: Builder, x: Value, slope: Value, *, opset: int) -> Value:
    if opset < 7 and slope.rank == 1:
        slope = slope.along(1, x.rank)
    return activations.prelu(x, slope)


@translates("Gelu", "com.microsoft.Gelu")
def gelu(b: Builder, x: Value, *, approximate: str = "none") -> Value:
    return activations.gelu(x, {"none": False, "tanh": True}[approximate])


@translates("Shrink")
def _shrink(b: Builder, x: Value, *, bias: float = 0.0, lambd: float = 0.5) -> Value:
    real = x if x.is_float else x.cast("float32")
    return (real + bias).where(real < -lambd, (real - bias).where(real > lambd, 0)).cast(x.dtype)


@translates("Dropout")
def _dropout(
    b: Builder,
    x: Value,
    ratio: Value | float | None = None,
    training: Value | None = None,
    *,
    seed: int = 0,
    is_test: int = 1,
    opset: int,
) -> list[Value]:
    if training and training.known("training mode").any():
        require(
            isinstance(ratio, Value) and not ratio.known("ratio").any(),
            "it drops values at random; export the model in evaluation mode",
        )
    return [x, b("OnesLike", x).cast(x.dtype if opset < 10 else "bool")]


@translates("RandomUniform", "RandomUniformLike")
def _uniform(
    b: Builder,
    like: Value | None = None,
    *,
    shape: Sequence[int] = (),
    dtype: int = 0,
    low: float = 0.0,
    high: float = 1.0,
    seed: float = 0.0,
) -> Value:
    """Preparation refuses it, unless it is the mask of a dropout that keeps everything."""
    name = plain_dtype(dtype) if dtype else like.dtype if like else "float32"
    sizes = b.constant(like.shape if like else shape, "int32")
    return b("RandomUniform", sizes, dtype=name) * (high - low) + low


@translates("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike")
def _random(b: Builder, *inputs: Value, **attributes: Any) -> Value:
    raise OpError("it draws random numbers, which a converted model cannot do")


@translates("Mod")
def _remainder(b: Builder, x: Value, y: Value, *, fmod: int = 0) -> Value:
    if fmod or not x.is_float:
        return b("TruncateMod" if fmod else "FloorMod", x, y)
    rest = b("TruncateMod", x, y)  # unlike x - y floor(x / y), this holds for an infinite y
    return (rest + y).where(rest * b("Sign", y) < 0, rest)
