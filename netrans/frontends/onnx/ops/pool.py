"""Pools."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from netrans.frontends.builder import Builder, Value, check_table
from netrans.frontends.onnx.ops.table import TRANSLATIONS, define, ints, translates
from netrans.frontends.onnx.ops.window import NO_PADS, Pads, Window, per_axis, slid
from netrans.ir.graph import Array
from netrans.ops.checks import require


def _pool(
    kind: str,
    b: Builder,
    x: Value,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sequence[int] = (),
    p: int = 2,
    pads: Sequence[int] = (),
    storage_order: int = 0,
    strides: Sequence[int] = (),
    outputs: int = 1,
) -> list[Value]:
    extent = x.shape[2:]
    given = Window.of(kernel_shape, strides, dilations, pads).padded_by(auto_pad, extent)
    window = _rounded_up(given, extent) if ceil_mode else given
    if kind == "Max":
        y = _max_pool(x, window)
        return [y, _positions(x, y, window, storage_order)] if outputs > 1 else [y]
    if kind == "Lp":
        total = _padded_average(b("Abs", x) ** p, window) * math.prod(window.size)
        return [total ** (1 / p)]
    is_same = window == window.padded_by("SAME_UPPER", extent) and max(window.dilations) == 1
    if is_same and any(map(any, window.pads)) and x.rank < 5 and not count_include_pad:
        return [slid(x, window, partial(_pool_op, "AvgPool", "SAME"), None)]
    require(
        window == given or not count_include_pad or max(window.dilations) == 1,
        "ONNX and its runtime differ on what counts in a dilated window that hangs over the end",
    )
    counted = given.pads if count_include_pad else [(0, 0)] * len(extent)
    share = _coverage(window, extent, counted)
    y = _padded_average(x, window)
    return [y if np.all(share == 1) else y * (1 / share)]


def _rounded_up(window: Window, extent: Sequence[int]) -> Window:
    """A last window may hang over the end, if it does not start in the padding there."""
    pads = []
    for length, step, span, (before, after) in zip(
        extent, window.strides, window.spans, window.pads, strict=True
    ):
        over = -(length + before + after - span) % step
        starts_inside = length + before + after + over - span < length + before
        pads.append((before, after + over * starts_inside))
    return window._replace(pads=pads)


def _pool_op(op: str, padding: str, image: Value, window: Window, layout: str) -> Value:
    attrs = window.attrs(layout) | {"ksize": per_axis(layout, window.size, 1)}
    if padding:
        attrs.pop("explicit_paddings", None)
        attrs["padding"] = padding
    return image.b(op + "3D" * (image.rank == 5), image, **attrs)


def _max_pool(x: Value, window: Window) -> Value:
    fill = -math.inf if x.is_float else np.iinfo(x.dtype).min
    if max(window.dilations) > 1 or x.rank > 5 or not x.is_float:
        return _by_taps(x.pad(NO_PADS + window.pads, fill), window, Value.maximum)
    if x.rank == 5:
        padded = x.pad(NO_PADS + window.pads, fill)
        return slid(padded, window, partial(_pool_op, "MaxPool", "VALID"), None)
    return slid(x, window, partial(_pool_op, "MaxPool", ""), None)


def _padded_average(x: Value, window: Window) -> Value:
    """The padding counts as zeros."""
    padded = x.pad(NO_PADS + window.pads)
    if max(window.dilations) > 1 or x.rank > 5:
        return _by_taps(padded, window, Value.__add__) / math.prod(window.size)
    return slid(padded, window, partial(_pool_op, "AvgPool", "VALID"), None)


def _taps(window: Window, axis: int, length: int) -> list[slice]:
    """For each position in the window, what it sees of a padded axis as the window slides."""
    check_table(window.size[axis], 64)
    room, gap = length - window.spans[axis] + 1, window.dilations[axis]
    require(room > 0, "its window is larger than its input")
    return [slice(i * gap, i * gap + room, window.strides[axis]) for i in range(window.size[axis])]


def _by_taps(padded: Value, window: Window, combine: Callable[[Value, Value], Value]) -> Value:
    for axis, length in enumerate(padded.shape[2:]):
        padded = reduce(combine, [padded.index({axis + 2: x}) for x in _taps(window, axis, length)])
    return padded


def _coverage(window: Window, extent: Sequence[int], counted: Pads) -> Array:
    """For each position of the result, the share of its window that counts in the mean."""
    shares = []
    for axis, (length, (before, after)) in enumerate(zip(extent, window.pads, strict=True)):
        check_table(before + length + after, window.size[axis])
        places = np.arange(-before, length + after)
        counts = (places >= -counted[axis][0]) & (places < length + counted[axis][1])
        shares.append(np.mean([counts[x] for x in _taps(window, axis, len(places))], axis=0))
    check_table(*map(len, shares))
    return np.asarray(reduce(np.multiply.outer, shares))


def _positions(x: Value, maxima: Value, window: Window, column_major: int) -> Value:
    """Where the first of each window's maxima lies in the flattened input."""
    check_table(*x.shape)
    extent, area = x.shape[2:], math.prod(x.shape[2:])
    within = np.arange(area).reshape(extent, order="F" if column_major else "C")
    places = np.pad(within, window.pads, constant_values=-1)
    padded = x.pad(NO_PADS + window.pads)
    taps = [_taps(window, axis, length) for axis, length in enumerate(places.shape)]
    found = x.b.constant(0)
    for position in reversed(list(np.ndindex(*window.size))):
        seen = tuple(along[i] for along, i in zip(taps, position, strict=True))
        here = x.b.constant(places[seen])
        is_top = padded.index(dict(enumerate(seen, 2))).equals(maxima)
        found = here.where(x.b("LogicalAnd", is_top, here >= 0), found)
    planes = np.arange(x.size(0) * x.size(1)).reshape(*x.shape[:2], *[1] * len(extent))
    return (found + planes * area).cast("int64")


@translates("MaxUnpool")
def _unpool(
    b: Builder,
    x: Value,
    places: Value,
    shape: Value | None = None,
    *,
    kernel_shape: Sequence[int],
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Value:
    """Windows that overlap may share a maximum, so a place is written and not added to."""
    window = Window.of(kernel_shape, strides, (), pads)
    axes = zip(x.shape[2:], window.strides, window.size, window.pads, strict=True)
    sizes = [*x.shape[:2], *((n - 1) * step + size - sum(pad) for n, step, size, pad in axes)]
    require(
        ints(shape, "shape") in ([], sizes),
        "ONNX and its runtime differ on where the values go in a result of another shape",
    )
    zeros = b("Fill", [math.prod(sizes)], x.like(0))
    return b("TensorScatterUpdate", zeros, places.reshape([-1, 1]), x.reshape([-1])).reshape(sizes)


def _global(op: str, b: Builder, x: Value) -> Value:
    return b(op, x, list(range(2, x.rank)), keep_dims=True)


TRANSLATIONS.update({f"{kind}Pool": partial(_pool, kind) for kind in ("Average", "Lp", "Max")})
define(
    GlobalAveragePool=partial(_global, "Mean"),
    GlobalMaxPool=partial(_global, "Max"),
    GlobalLpPool=lambda b, x, p=2: _global("Sum", b, b("Abs", x) ** p) ** (1 / p),
)
