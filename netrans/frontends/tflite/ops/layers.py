"""Convolutions, pools and dense layers. Weights have their output channels first."""

from typing import Any

from tflite import Padding

from netrans.frontends.builder import Builder, Value
from netrans.frontends.tflite.ops.table import Call, define, translates
from netrans.ir.graph import Attrs
from netrans.ops.checks import require


def _window(options: Attrs, axes: str = "hw") -> dict[str, Any]:
    attrs = {
        "strides": (1, *(options[f"stride_{axis}"] for axis in axes), 1),
        "padding": {Padding.SAME: "SAME", Padding.VALID: "VALID"}[options["padding"]],
    }
    if "filter_height" in options:
        return {**attrs, "ksize": (1, options["filter_height"], options["filter_width"], 1)}
    gaps = (options.get(f"dilation_{axis}_factor", 1) for axis in axes)
    return {**attrs, "dilations": (1, *gaps, 1)}


def biased(y: Value, bias: Value | None) -> Value:
    return y.b("BiasAdd", y, bias.reshape([-1])) if bias and 0 not in bias.shape else y


def product(x: Value, weights: Value) -> Value:
    op = "MatMul" if x.rank == 2 else "BatchMatMulV2"
    if weights.value is None:
        return x.b(op, x, weights, **{"transpose_b" if x.rank == 2 else "adj_y": True})
    return x.b(op, x, weights.transpose([1, 0]))


@translates("FULLY_CONNECTED")
def _dense(
    b: Builder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    keep_num_dims: bool = False,
    weights_format: int = 0,
) -> Value:
    require(not weights_format, "its weights are shuffled for one kind of processor")
    is_rows = x.rank > 1 and (keep_num_dims or x.rank == 2) and x.sizes[-1] == weights.size(1)
    y = biased(product(x if is_rows else x.reshape([-1, weights.size(1)]), weights), bias)
    return y.reshape([*x.shape[:-1], -1]) if keep_num_dims and not is_rows else y


@translates("CONV_2D")
def _convolve(b: Builder, x: Value, w: Value, bias: Value | None = None, *, call: Call) -> Value:
    return biased(b("Conv2D", x, w.transpose([1, 2, 3, 0]), **_window(call.options)), bias)


@translates("DEPTHWISE_CONV_2D")
def _depthwise(b: Builder, x: Value, w: Value, bias: Value | None = None, *, call: Call) -> Value:
    """As a grouped convolution, it keeps a scale for each result, and TensorFlow can dilate it."""
    window = _window(call.options)
    if (w.size(3) > x.size(3) or max(window["dilations"]) > 1) and w.value is not None:
        op, kernel = "Conv2D", w.transpose([1, 2, 0, 3])
    else:
        op, kernel = "DepthwiseConv2dNative", w.reshape([*w.shape[1:3], x.size(3), -1])
    return biased(b(op, x, kernel, **window), bias)


@translates("TRANSPOSE_CONV")
def _transposed(
    b: Builder, shape: Value, w: Value, x: Value, bias: Value | None = None, *, call: Call
) -> Value:
    return convolve_transposed(shape, w, x, bias, call.options)


def convolve_transposed(
    shape: Value, w: Value, x: Value, bias: Value | None, options: Attrs
) -> Value:
    kernel = w.transpose([1, 2, 0, 3])
    return biased(x.b("Conv2DBackpropInput", shape, kernel, x, **_window(options)), bias)


def _pool(op: str, x: Value, call: Call) -> Value:
    return x.b(op, x, **_window(call.options))


define(
    AVERAGE_POOL_2D=lambda b, x, *, call: _pool("AvgPool", x, call),
    MAX_POOL_2D=lambda b, x, *, call: _pool("MaxPool", x, call),
    L2_POOL_2D=lambda b, x, *, call: b("Sqrt", _pool("AvgPool", b("Square", x), call)),
    CONV_3D=lambda b, x, w, bias=None, *, call: biased(
        b("Conv3D", x, w, **_window(call.options, "dhw")), bias
    ),
    CONV_3D_TRANSPOSE=lambda b, shape, w, x, bias=None, *, call: biased(
        b("Conv3DBackpropInputV2", shape, w, x, **_window(call.options, "dhw")), bias
    ),
)
