"""Products, convolutions, pools, norms and recurrent cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netrans.ir.graph import Shape
from netrans.ops import OpError
from netrans.ops.convolution import convolution_type, depthwise_type
from netrans.ops.table import Operand
from scripts.fuzzing.draft import FLOAT, Draft, Value
from scripts.fuzzing.draws.table import draws
from scripts.fuzzing.oracle import image_port, reordered

EQUATIONS = (
    "ab,bc->ac ab,cb->ac abc,cd->abd abc,cde->abde abcd,cde->abe abc,acd->abd aecd,abcd->acbe "
    "acbe,aecd->abcd ...a,ab->...b a...b,a...b->a... ab,ab->a a,b->ab abc->cb aa->a ab,c->ca"
)
ACTIVATIONS = ([], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"])


def add_in_any_layout(d: Draft, op: str, operands: list[Any], **attrs: Any) -> Value:
    """Given channels-last operands and attributes, sometimes adds the channels-first node."""
    if d.chance(0.8):
        return d.add(op, *operands, **attrs)
    port = image_port(op)
    rank = operands[port].rank
    order = (0, rank - 1, *range(1, rank - 1))
    operands[port] = d.add("Transpose", operands[port], order)
    if port:
        operands[0] = [operands[0][axis] for axis in order]
    layout = "NCDHW" if rank == 5 and op != "BiasAdd" else "NCHW"
    result = d.add(op, *operands, **reordered(attrs, order), data_format=layout)
    return d.add("Transpose", result, np.argsort(order)) if d.chance(0.7) else result


@draws("MatMul _FusedMatMul BatchMatMul BatchMatMulV2 BatchMatMulV3")
def _product(d: Draft, op: str) -> None:
    batched = op.startswith("Batch")
    x = d.tensor((*FLOAT * 9, "int32") if op[0] != "_" else FLOAT, [2, 3, 4] if batched else [2])
    flips, units = (d.chance(0.2) and op[0] != "_", d.chance(0.3)), d.randint(1, 5)
    batch = x.shape[:-2] if op == "BatchMatMul" else d.narrowed(x.shape[:-2])
    matrix = (x.shape[-1 - flips[0]], units)[:: -1 if flips[1] else 1]
    operands = [x, d.shaped(batch + matrix, x.dtype, (-1, 1), 0.7)]
    names = ("adj_x", "adj_y") if batched else ("transpose_a", "transpose_b")
    attrs: dict[str, Any] = dict(zip(names, flips, strict=True))
    if op == "BatchMatMulV3":
        attrs["Tout"] = x.dtype
    if op == "_FusedMatMul":
        operands.append(d.weights(units))
        attrs |= {"fused_ops": ["BiasAdd", *d.choice(ACTIVATIONS)], "leakyrelu_alpha": 0.3}
    d.add(op, *operands, **attrs)


@draws("Einsum")
def _einsum(d: Draft, op: str) -> None:
    equation = d.choice(EQUATIONS.split())
    sizes = dict(zip("abcdeXY", d.sizes(7), strict=True))
    terms = equation.partition("->")[0].replace("...", "XY"[: d.randint(0, 2)]).split(",")
    operands = [d.shaped([sizes[x] for x in term], constant=i / 2) for i, term in enumerate(terms)]
    d.add(op, *operands, equation=equation)


@draws("BiasAdd BiasAddV1")
def _bias(d: Draft, op: str) -> None:
    x = d.tensor(ranks=[2, 3, 4, 4, 5])
    if op == "BiasAdd":
        add_in_any_layout(d, op, [x, d.weights(x.shape[-1])])
    else:
        d.add(op, x, d.weights(x.shape[-1]))


def _window(d: Draft, space: Shape, paddings: Sequence[str], dilate: bool) -> tuple[Shape, Any]:
    """A window's size, and the attributes of a node that slides it over this space."""
    padding = d.choice(paddings)
    gaps = d.sizes(len(space), 1, 2 if dilate and d.chance(0.3) else 1)
    longest = 2 if len(space) == 3 and padding == "SAME" else 3
    strides = d.sizes(len(space), 1, longest if max(gaps) == 1 and d.chance() else 1)
    fits = [
        4 if padding == "SAME" else (n - 1) // gap + 1 for n, gap in zip(space, gaps, strict=True)
    ]
    size = tuple(d.randint(1, min(most, 4)) for most in fits)
    attrs: dict[str, Any] = {"padding": padding, "strides": (1, *strides, 1)}
    if dilate:
        attrs["dilations"] = (1, *gaps, 1)
    if padding == "EXPLICIT":
        attrs["explicit_paddings"] = (0, 0, *(p for n in size for p in d.sizes(2, 0, n - 1)), 0, 0)
    return size, attrs


def _filter(d: Draft, op: str, shape: Shape) -> tuple[Value, Any]:
    volume, depthwise, channels = len(shape) == 5, "Depthwise" in op, shape[-1]
    paddings = ("SAME", "VALID") if volume or "Fused" in op else ("SAME", "VALID", "EXPLICIT")
    size, attrs = _window(d, shape[1:-1], paddings, not (depthwise or volume or "Fused" in op))
    if depthwise:
        attrs["strides"] = (1, *attrs["strides"][1:2] * 2, 1)
        return d.weights(*size, channels, d.pick(1, 1, 2)), attrs
    divisors = [n for n in range(1, channels + 1) if channels % n == 0]
    groups = d.choice(divisors) if op == "Conv2D" and d.chance(0.3) else 1
    return d.weights(*size, channels // groups, groups * d.randint(1, 3)), attrs


@draws("Conv Conv2D Conv3D DepthwiseConv2dNative")
def _convolution(d: Draft, op: str) -> None:
    if op in ("Conv2D", "DepthwiseConv2dNative") and d.chance(0.25):
        _sequence_convolution(d, op)
        return
    x = d.tensor(ranks=[5 if op == "Conv3D" else 4])
    weights, attrs = _filter(d, op, x.shape)
    if op == "Conv":
        d.add(op, x, weights, **attrs)
    else:
        add_in_any_layout(d, op, [x, weights], **attrs)


def _sequence_convolution(d: Draft, op: str) -> None:
    """TensorFlow convolves a sequence as an image of one row."""
    row = d.add("ExpandDims", d.tensor(ranks=[3]), 1)
    weights, attrs = _filter(d, op, row.shape)
    if (result := d.add(op, row, weights, **attrs)).shape[1] == 1:
        d.add("Squeeze", result, squeeze_dims=(1,))


@draws("_FusedConv2D _FusedDepthwiseConv2dNative")
def _fused_convolution(d: Draft, op: str) -> None:
    x = d.tensor(ranks=[4])
    weights, attrs = _filter(d, op, x.shape)
    channels = weights.shape[3] * (x.shape[3] if "Depthwise" in op else 1)
    step = d.pick("BiasAdd", "BiasAdd", "FusedBatchNorm")
    extras = [d.weights(channels, low=0.2) for _ in range(1 if step == "BiasAdd" else 4)]
    attrs |= {"fused_ops": [step, *d.choice(ACTIVATIONS)], "num_args": len(extras)}
    d.add(op, x, weights, *extras, **attrs, epsilon=0.01, leakyrelu_alpha=0.3)


@draws("FusedPadConv2D")
def _pad_convolution(d: Draft, op: str) -> None:
    x = d.shaped((1, *d.sizes(3)), constant=0)
    weights, attrs = _filter(d, op, x.shape)
    paddings = [(0, 0), *(d.sizes(2, 0, n - 1) for n in x.shape[1:3]), (0, 0)]
    attrs["mode"] = d.pick("REFLECT", "SYMMETRIC")
    try:
        d.add(op, x, paddings, weights, **attrs)
    except OpError:  # TensorFlow's kernel is wrong at these strides, so there is nothing to match
        d.add(op, x, paddings, weights, **attrs | {"strides": (1, 1, 1, 1)})


@draws("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput")
def _transposed(d: Draft, op: str) -> None:
    shape = (d.pick(1, 2), *d.sizes(3 if "3D" in op else 2, 1, 7), d.randint(1, 3))
    weights, attrs = _filter(d, op, shape)
    forward = depthwise_type if "Depthwise" in op else convolution_type
    small = forward(attrs, Operand(shape, "float32"), Operand.of(weights.array)).shape
    add_in_any_layout(d, op, [shape, weights, d.shaped(small, constant=0)], **attrs)


@draws("MaxPool AvgPool MaxPool3D AvgPool3D MaxPoolV2 MaxPoolWithArgmax")
def _pool(d: Draft, op: str) -> None:
    x = d.tensor(ranks=[5 if "3D" in op else 4])
    paddings = ["SAME", "VALID", "EXPLICIT"][: 3 if op == "MaxPool" else 2]
    size, attrs = _window(d, x.shape[1:-1], paddings, dilate=False)
    ksize = (1, *size, 1)
    if op == "MaxPool" and x.shape[3] % 2 == 0 and d.chance(0.1):
        d.add(op, x, ksize=(1, 1, 1, 2), strides=(1, 1, 1, 2), padding="VALID")
    elif op == "MaxPoolV2":
        d.add(op, x, ksize, attrs.pop("strides"), **attrs)
    elif op == "MaxPoolWithArgmax":
        d.add(op, x, ksize=ksize, include_batch_in_index=d.chance(), **attrs)
    else:
        add_in_any_layout(d, op, [x], ksize=ksize, **attrs)


@draws("Dilation2D ExtractImagePatches")
def _patches(d: Draft, op: str) -> None:
    x = d.tensor(ranks=[4])
    size, attrs = _window(d, x.shape[1:3], ["SAME", "VALID"], dilate=True)
    attrs["rates"] = attrs.pop("dilations")
    if op == "Dilation2D":
        d.add(op, x, d.weights(*size, x.shape[3]), **attrs)
    else:
        d.add(op, x, ksizes=(1, *size, 1), **attrs)


@draws("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx")
def _batch_norm(d: Draft, op: str) -> None:
    x = d.tensor(ranks=[4, 4, 5] if op.endswith("V3") else [4])
    operands = [x, *(d.weights(x.shape[-1], low=low) for low in (-1, -1, -1, 0.1))]
    attrs = {"epsilon": d.pick(1e-3, 0.1), "is_training": d.chance(0.25), "outputs": 1}
    if op == "_FusedBatchNormEx":
        addends = [d.shaped(x.shape)] * d.chance()
        d.add(op, *operands, *addends, activation_mode=d.pick("Identity", "Relu"), **attrs)
    elif x.rank == 5:
        d.add(op, *operands, data_format="NDHWC", **attrs)
    else:
        add_in_any_layout(d, op, operands, **attrs)


@draws("BatchNormWithGlobalNormalization")
def _global_norm(d: Draft, op: str) -> None:
    x = d.tensor(ranks=[4])
    vectors = [d.weights(x.shape[-1], low=0.1) for _ in range(4)]
    d.add(op, x, *vectors, variance_epsilon=0.01, scale_after_normalization=d.chance())


@draws("LRN")
def _lrn(d: Draft, op: str) -> None:
    attrs = {"bias": d.pick(1.0, 2.0), "alpha": d.pick(0.1, 1.0), "beta": d.pick(0.5, 0.75, 1.0)}
    d.add(op, d.tensor(ranks=[4]), depth_radius=d.randint(0, 3), **attrs)


@draws("LSTMBlockCell BlockLSTM BlockLSTMV2")
def _lstm(d: Draft, op: str) -> None:
    x, units = d.tensor(ranks=[2 if op.endswith("Cell") else 3]), d.randint(1, 4)
    states = [d.shaped((x.shape[-2], units)) for _ in range(2)]
    peepholes = [d.weights(units) for _ in range(3)]
    weights = [d.weights(x.shape[-1] + units, 4 * units), *peepholes, d.weights(4 * units)]
    steps = [d.constant(x.shape[0], "int64")] * (x.rank == 3)
    attrs = {"use_peephole": d.chance(0.3), "cell_clip": d.pick(-1.0, -1.0, 0.8)}
    attrs |= {} if op.endswith("V2") else {"forget_bias": d.pick(0.0, 1.0)}
    d.add(op, *steps, x, *states, *weights, **attrs)
    if d.chance(0.7):  # most models read only the cell state and the output
        d.results[-7:] = d.results[-6::5]


@draws("GRUBlockCell")
def _gru(d: Draft, op: str) -> None:
    x, units = d.tensor(ranks=[2]), d.randint(1, 4)
    rows = x.shape[1] + units
    shapes = [(rows, 2 * units), (rows, units), (2 * units,), (units,)]
    d.add(op, x, d.shaped((x.shape[0], units)), *(d.weights(*shape) for shape in shapes))
