"""Slices, gathers and scatters. An index may be negative, and then counts from the end."""

import math
from collections.abc import Sequence

import numpy as np

from netrans.frontends.builder import Builder, Value, check_table
from netrans.frontends.onnx.ops.table import Ints, define, integer, ints, translates
from netrans.ops.checks import require

_FAR = 2**31 - 2  # a bound past the end of any axis
_SCATTERS = {"none": "Update", "add": "Add", "max": "Max", "min": "Min"}

define(NonZero=lambda b, x: b("Where", x.reshape([1]) if x.rank == 0 else x).transpose([1, 0]))


@translates("Slice")
def _slice(
    b: Builder,
    x: Value,
    starts: Ints,
    ends: Ints,
    axes: Ints | None = None,
    steps: Ints | None = None,
) -> Value:
    count = starts.size(0) if isinstance(starts, Value) else len(starts)
    chosen = [x.axis(axis) for axis in ints(axes, "axes") or range(count)]
    strides = ints(steps, "steps") or [1] * count
    if any(isinstance(bounds, Value) and bounds.value is None for bounds in (starts, ends)):
        assert isinstance(starts, Value) and isinstance(ends, Value)
        return _moving_slice(x, starts, ends, chosen, strides)
    items: dict[int, int | slice] = {}
    bounds = ints(starts, "starts"), ints(ends, "ends")
    for axis, start, end, step in zip(chosen, *bounds, strides, strict=True):
        size = x.sizes[axis] if x.sizes[axis] >= 0 else _FAR
        if step > 0:
            stop = None if end >= size else max(end, -size)
            items[axis] = slice(max(min(start, size), -size), stop, min(step, _FAR))
        else:  # unlike Python, ONNX takes the first element for a start before it
            stop = None if end < -size else min(end, size)
            items[axis] = slice(max(min(start, size), -size), stop, max(step, -_FAR))
    return x.index(items)


def _moving_slice(
    x: Value, starts: Value, ends: Value, axes: Sequence[int], steps: Sequence[int]
) -> Value:
    """Preparation takes bounds that follow from a count, such as that of the boxes kept."""
    begin, end = ([x.b.constant(0)] * x.rank for _ in range(2))
    strides, whole = [1] * x.rank, 2**x.rank - 1
    masks = {"begin_mask": whole, "end_mask": whole}
    for mask, vector, bounds in (("begin_mask", begin, starts), ("end_mask", end, ends)):
        for position, axis in enumerate(axes):
            bound = bounds.index({0: position})
            vector[axis] = (bound if bound.value is None else bound.clip(-_FAR, _FAR)).cast("int32")
            strides[axis] = steps[position]
            masks[mask] &= ~(1 << axis)
    return x.b("StridedSlice", x, x.b.stack(begin), x.b.stack(end), strides, **masks)


def _from_start(indices: Value, sizes: int | Sequence[int]) -> Value:
    known = indices.value
    if known is not None:
        require(np.all((-np.array(sizes) <= known) & (known < sizes)), "an index is out of range")
    return indices % sizes


@translates("Gather")
def _gather(b: Builder, x: Value, indices: Value, *, axis: int = 0) -> Value:
    if indices.value is not None and indices.rank == 0:
        return x.index({x.axis(axis): integer(indices, "index")})
    if (size := x.sizes[x.axis(axis)]) >= 0:
        return x.gather(_from_start(indices, size), axis)
    length = b("Shape", x, out_type=indices.dtype).index({0: axis})
    return x.gather((indices + length).where(indices < 0, indices), axis)


@translates("GatherElements")
def gather_elements(b: Builder, x: Value, indices: Value, *, axis: int = 0) -> Value:
    others = [other for other in range(x.rank) if other != x.axis(axis)]
    x = x.index({a: slice(indices.size(a)) for a in others if indices.size(a) != x.size(a)})
    rows = x.moveaxis(axis, -1), _from_start(indices, x.size(axis)).moveaxis(axis, -1)
    return b("GatherV2", *rows, x.rank - 1, batch_dims=x.rank - 1).moveaxis(-1, axis)


@translates("GatherND")
def _gather_nd(b: Builder, x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    sizes = x.shape[batch_dims : batch_dims + indices.size(-1)]
    indices = _from_start(indices, sizes)
    if not batch_dims:
        return b("GatherNd", x, indices)
    flat = x.reshape([*x.shape[:batch_dims], -1, *x.shape[batch_dims + len(sizes) :]])
    return b("GatherV2", flat, _flat(indices, sizes), batch_dims, batch_dims=batch_dims)


def _flat(coordinates: Value, sizes: Sequence[int]) -> Value:
    steps = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    return coordinates.b("Sum", coordinates * steps, [-1])


@translates("ScatterND")
def _scatter_nd(
    b: Builder, x: Value, indices: Value, updates: Value, *, reduction: str = "none"
) -> Value:
    sizes = x.shape[: indices.size(-1)]
    indices = _from_start(indices, sizes)
    if reduction == "mul":
        factors = b("UnsortedSegmentProd", updates, _flat(indices, sizes), math.prod(sizes))
        return x * factors.reshape(x.shape)
    if reduction == "mean" and x.is_float:
        ones = b("Fill", x.shape, x.like(1)), b("Fill", updates.shape, x.like(1))
        total, count = (b("TensorScatterAdd", y, indices, z) for y, z in ((x, updates), ones))
        return total / count
    require(reduction in _SCATTERS, f"its reduction {reduction} is not supported")
    return b(f"TensorScatter{_SCATTERS[reduction]}", x, indices, updates)


@translates("Scatter", "ScatterElements")
def _scatter_elements(
    b: Builder, x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    check_table(*indices.shape)
    steps = [math.prod(x.shape[other + 1 :]) for other in range(x.rank)]
    places = np.indices(indices.shape, sparse=True)
    base = sum(places[a] * steps[a] for a in range(x.rank) if a != x.axis(axis))
    flat = (_from_start(indices, x.size(axis)) * steps[axis] + base).reshape([-1, 1])
    result = _scatter_nd(b, x.reshape([-1]), flat, updates.reshape([-1]), reduction=reduction)
    return result.reshape(x.shape)


@translates("TensorScatter")
def _update_cache(
    b: Builder,
    cache: Value,
    update: Value,
    starts: Value | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Value:
    first = (starts or b.constant([0], "int64")).along(0, cache.rank)
    steps = b("Range", 0, update.size(axis), 1).cast("int64").along(axis, cache.rank)
    indices = b("BroadcastTo", (first + steps) % cache.size(axis), update.shape)
    return _scatter_elements(b, cache, indices, update, axis=axis)


@translates("Compress")
def _compress(b: Builder, x: Value, condition: Value, *, axis: int | None = None) -> Value:
    kept = b("Squeeze", b("Where", condition), squeeze_dims=(1,))
    return x.reshape([-1]).gather(kept, 0) if axis is None else x.gather(kept, axis)


@translates("OneHot")
def _one_hot(b: Builder, indices: Value, depth: Value, values: Value, *, axis: int = -1) -> Value:
    count, whole = integer(depth, "depth"), indices.cast("int64")
    hot = (whole + count).where(whole < 0, whole)
    axis = -1 if axis == -1 else axis % (indices.rank + 1)
    return b("OneHot", hot, count, values.index({0: 1}), values.index({0: 0}), axis=axis)


@translates("NonMaxSuppression")
def _suppress(
    b: Builder,
    boxes: Value,
    scores: Value,
    most: Value | None = None,
    overlap: Value | None = None,
    least: Value | None = None,
    *,
    center_point_box: int = 0,
) -> Value:
    """A row of (image, class, box) for each box that is kept."""
    if center_point_box:
        centres, sizes = boxes.split([2, 2], 2)
        boxes = b.concat([centres - sizes * 0.5, centres + sizes * 0.5], 2)
    count = boxes.sizes[1] if boxes.sizes[1] >= 0 else _FAR
    limit = max(min(integer(most or 0, "number of boxes"), count), 0)
    thresholds = [scores.like(x).reshape(()) for x in (overlap or 0, least or -math.inf)]
    rows = []
    for image, (corners, classes) in enumerate(zip(boxes.unstack(), scores.unstack(), strict=True)):
        for label, ratings in enumerate(classes.unstack()):
            kept = b("NonMaxSuppressionV3", corners, ratings, limit, *thresholds)
            rows.append(b("ExpandDims", kept, 1) * [0, 0, 1] + [image, label, 0])
    return b.concat(rows, 0).cast("int64")
