"""Index arithmetic for the rules that fit layers to an exporter."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from math import prod
from typing import Any

import numpy as np

from netrans.acu.kinds import make_layer
from netrans.acu.runtime import run_layer
from netrans.datalog.values import checked_shape
from netrans.ir.graph import Array, Shape, TensorType


def padded_indices(size: int, amounts: tuple[int, int], mode: Any) -> Any:
    """For each place of a padded axis, the place that it copies."""
    return np.pad(np.arange(size, dtype="int32"), amounts, mode.lower())


def distinct_rows(places: Array) -> bool:
    rows = places.reshape(-1, places.shape[-1])
    return len(np.unique(rows, axis=0)) == len(rows)


def equals(a: Array, b: Array) -> Array:
    checked_shape(np.broadcast_shapes(a.shape, b.shape))
    return np.asarray(a == b)


def border(shape: Shape, pads: Sequence[tuple[int, int]], fill: float) -> Array:
    """The fill where a pad adds elements, and 0 inside. Axes with no pad have size 1."""
    sizes = [size if any(pad) else 1 for size, pad in zip(shape, pads, strict=True)]
    checked_shape([size + sum(pad) for size, pad in zip(sizes, pads, strict=True)])
    return np.pad(np.zeros(sizes), pads, constant_values=fill)


def around(shape: Shape, axis: int) -> Shape:
    """The shape with the axes on either side of this one merged."""
    return prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])


def is_spread_both_ways(shape: Shape, result: Shape) -> bool:
    """Whether broadcasting repeats an operand along axes both before and after one of its own."""
    sizes = zip((1,) * (len(result) - len(shape)) + shape, result, strict=True)
    runs = [is_own for is_own, _ in groupby(size > 1 for size, whole in sizes if whole > 1)]
    return True in runs[1:-1]


def grown(values: Array, axes: Sequence[int]) -> Array:
    """With one more zero at the end of each of these axes."""
    return np.pad(values, [(0, int(axis in axes)) for axis in range(values.ndim)])


def merged_axes(shapes: Sequence[Shape]) -> tuple[tuple[Shape, Shape, Shape], ...]:
    """How to broadcast these shapes in four axes: for each, a reshape, a tiling and a reshape."""
    result = np.broadcast_shapes(*shapes)
    aligned = [(1,) * (len(result) - len(shape)) + shape for shape in shapes]
    axes = [sizes for sizes in zip(*aligned, strict=True) if max(sizes) > 1]
    runs = groupby(axes, lambda sizes: [size > 1 for size in sizes])
    merged = [[prod(sizes) for sizes in zip(*run, strict=True)] for _, run in runs]
    whole = [max(sizes) for sizes in merged]
    lead = len(merged) - 3 if len(merged) > 4 else 0

    def plan(shape: Shape) -> tuple[Shape, Shape, Shape]:
        if prod(shape[:lead]) == 1:
            return shape[lead:], (1,) * len(shape[lead:]), shape[lead:]
        times = [to // size for to, size in zip(whole, shape[:lead], strict=False)]
        final = (prod(whole[:lead]), *shape[lead:])
        return (*shape[:lead], prod(shape[lead:])), (*times, 1), final

    return tuple(map(plan, zip(*merged, strict=True)))


def source_places(kind: str, shape: Shape, parameters: Iterable[tuple[str, Any]]) -> Array:
    """For each result of a layer that moves elements, its flat place in the input, from 1 on."""
    places = np.arange(1, prod(checked_shape(shape)) + 1, dtype="int32").reshape(shape)
    layer = make_layer("", kind, (), [TensorType.of(places)], dict(parameters), {})
    return run_layer(layer, [places])[0]
