"""Ops without weights. Most are an op of TensorFlow's under another name."""

from collections.abc import Callable, Sequence

import numpy as np
from tflite import MirrorPadMode

from netrans.frontends import activations
from netrans.frontends.builder import Builder, Results, Value, check_table
from netrans.frontends.tflite.ops import codes
from netrans.frontends.tflite.ops.table import ACTIVATIONS, TRANSLATIONS, Call, define, translates
from netrans.ops.signatures import definition

# They take the same inputs, and their options have the names of its attributes.
_SAME_NAME = (
    "ABS ATAN2 BITWISE_XOR BROADCAST_ARGS BROADCAST_TO BUCKETIZE CEIL COMPLEX_ABS COS CUMSUM "
    "DEPTH_TO_SPACE ELU EQUAL EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD GATHER_ND GREATER "
    "GREATER_EQUAL IMAG LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR "
    "LOG_SOFTMAX MATRIX_DIAG MATRIX_SET_DIAG MAXIMUM MEAN MINIMUM MUL MULTINOMIAL NEG NOT_EQUAL "
    "ONE_HOT PAD POW RANGE RANK REAL RELU RELU6 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR "
    "REVERSE_SEQUENCE REVERSE_V2 RIGHT_SHIFT RSQRT SCATTER_ND SEGMENT_SUM SELECT SELECT_V2 "
    "SIGN SIN SLICE SPACE_TO_DEPTH SPARSE_TO_DENSE SQRT SQUARE SQUARED_DIFFERENCE SQUEEZE "
    "SUB SUM TANH TILE TRANSPOSE UNIQUE UNPACK UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN "
    "UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM WHERE ZEROS_LIKE"
)
_RENAMED = {
    "ADD": "AddV2",
    "BATCH_MATMUL": "BatchMatMulV2",
    "BATCH_TO_SPACE_ND": "BatchToSpaceND",
    "FAKE_QUANT": "FakeQuantWithMinMaxArgs",
    "LOGISTIC": "Sigmoid",
    "REDUCE_ALL": "All",
    "REDUCE_ANY": "Any",
    "REDUCE_MAX": "Max",
    "REDUCE_MIN": "Min",
    "REDUCE_PROD": "Prod",
    "ROUND": "Rint",
    "SPACE_TO_BATCH_ND": "SpaceToBatchND",
    "STABLEHLO_ADD": "AddV2",
    "STABLEHLO_MAXIMUM": "Maximum",
    "STABLEHLO_MINIMUM": "Minimum",
    "STABLEHLO_MULTIPLY": "Mul",
}


def _as(op: str, /, **fixed: object) -> Callable[..., Results]:
    def translate(b: Builder, *operands: Value, call: Call) -> Results:
        known = definition(op)
        attrs = {name: x for name, x in call.options.items() if known and name in known.kinds}
        return b.several(op, len(call.results), *operands, **attrs, **fixed)

    return translate


TRANSLATIONS.update({op: _as(op.title().replace("_", "")) for op in _SAME_NAME.split()})
TRANSLATIONS.update({op: _as(other) for op, other in _RENAMED.items()})
define(
    ADD_N=lambda b, *xs: b("AddN", *xs, N=len(xs)),
    ARG_MAX=lambda b, x, axis, *, call: _position("ArgMax", x, axis, call),
    ARG_MIN=lambda b, x, axis, *, call: _position("ArgMin", x, axis, call),
    BITCAST=lambda b, x, *, call: b("Bitcast", x, type=call.results[0].dtype),
    CONCATENATION=lambda b, *xs, axis=0: b.concat(xs, axis),
    DENSIFY=lambda b, x: x,
    DEQUANTIZE=lambda b, x: x.cast("float32"),
    DIV=lambda b, x, y: b("RealDiv" if x.is_float else "TruncateDiv", x, y),
    EMBEDDING_LOOKUP=lambda b, rows, table: table.gather(rows, 0),
    GATHER=lambda b, x, at, *, axis=0, batch_dims=0: b(
        "GatherV2", x, at, axis, batch_dims=batch_dims
    ),
    GELU=lambda b, x, *, approximate=False: activations.gelu(x, approximate),
    HARD_SWISH=lambda b, x: x * b("Relu6", x + 3) / 6,
    MIRROR_PAD=lambda b, x, amounts, *, mode=0: b(
        "MirrorPad", x, amounts, mode="REFLECT" if mode == MirrorPadMode.REFLECT else "SYMMETRIC"
    ),
    NON_MAX_SUPPRESSION_V4=_as("NonMaxSuppressionV4", pad_to_max_output_size=True),
    NON_MAX_SUPPRESSION_V5=_as("NonMaxSuppressionV5", pad_to_max_output_size=True),
    PACK=lambda b, *xs, axis=0: b.stack(xs, axis),
    PADV2=lambda b, x, amounts, fill: b("PadV2", x, amounts, fill.reshape(())),
    PRELU=lambda b, x, slope: activations.prelu(x, slope),
    QUANTIZE=lambda b, x: x,
    RANDOM_STANDARD_NORMAL=_as("RandomStandardNormal", dtype="float32"),
    RANDOM_UNIFORM=_as("RandomUniform", dtype="float32"),
    READ_VARIABLE=lambda b, x: x,
    RELU_0_TO_1=lambda b, x: b("ClipByValue", x, x.like(0), x.like(1)),
    RELU_N1_TO_1=lambda b, x: ACTIVATIONS[2](x),
    SHAPE=lambda b, x, *, call: b("Shape", x, out_type=call.results[0].dtype),
    SOFTMAX=lambda b, x, *, beta: b("Softmax", x if beta == 1 else x * beta),
    SPLIT=lambda b, axis, x, *, num_splits: b.several(
        "Split", num_splits, axis.reshape(()), x, num_split=num_splits
    ),
    SPLIT_V=lambda b, x, sizes, axis, *, num_splits: b.several(
        "SplitV", num_splits, x, sizes, axis.reshape(()), num_split=num_splits
    ),
    TOPK_V2=lambda b, x, k, *, call: b.several(
        "TopKV2", 2, x, k.reshape(()), index_type=call.results[1].dtype
    ),
)


def _position(op: str, x: Value, axis: Value, call: Call) -> Value:
    return x.b(op, x, axis.reshape(()), output_type=call.results[0].dtype)


@translates("CAST")
def _cast(b: Builder, x: Value, *, call: Call) -> Value:
    """It takes and gives the codes themselves."""
    (source,), (result,) = call.operands, call.results
    if source and codes.holds_codes(source):
        x = codes.to_codes(x, source)
    y = x.cast(result.dtype)
    return codes.from_codes(y, result) if codes.holds_codes(result) else y


@translates("RESHAPE")
def _reshape(
    b: Builder, x: Value, shape: Value | None = None, *, new_shape: Sequence[int] = ()
) -> Value:
    """Early files have the shape as an option, in which [0] stands for a scalar's."""
    if shape and shape.rank == 1:
        return b("Reshape", x, shape)
    return x.reshape(() if new_shape == (0,) else new_shape)


@translates("STRIDED_SLICE")
def _slice(b: Builder, x: Value, begin: Value, end: Value, strides: Value, *, call: Call) -> Value:
    masks = {name: mask for name, mask in call.options.items() if name.endswith("_mask")}
    stop = begin + end if call.options.get("offset") else end
    return b("StridedSlice", x, begin, stop, strides, **masks)


@translates("DYNAMIC_UPDATE_SLICE")
def _update(b: Builder, x: Value, update: Value, starts: Value) -> Value:
    """The update is spread to the size of x, and then chosen where it belongs."""
    inside = None
    for axis, (size, length) in enumerate(zip(x.shape, update.shape, strict=True)):
        if length != size:
            check_table(size)
            places = np.arange(size) - starts.index({0: axis}).clip(0, size - length)
            nearest = places.clip(0, length - 1)
            update = update.gather(nearest, axis) if length > 1 else update
            fits = places.equals(nearest).along(axis, x.rank)
            inside = b("LogicalAnd", inside, fits) if inside else fits
    return update.where(inside, x) if inside else update


@translates("L2_NORMALIZATION")
def _unit_length(b: Builder, x: Value) -> Value:
    return x * b("Rsqrt", b("Sum", b("Square", x), [x.rank - 1], keep_dims=True).maximum(1e-12))


@translates("LOCAL_RESPONSE_NORMALIZATION")
def _local_response(
    b: Builder, x: Value, *, radius: int, bias: float, alpha: float, beta: float
) -> Value:
    return b("LRN", x, depth_radius=radius, bias=bias, alpha=alpha, beta=beta)


@translates("RFFT2D")
def _spectrum(b: Builder, x: Value, lengths: Value) -> Value:
    """TFLite writes the transform of a vector as that of a matrix with one row."""
    rows, length = lengths.known("lengths").tolist()
    return b("RFFT", x, [length]) if rows == x.size(-2) == 1 else b("RFFT2D", x, lengths)
