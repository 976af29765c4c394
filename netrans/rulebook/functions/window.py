"""The geometry of convolutions and pools: from TensorFlow's attributes to a layer's parameters."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from netrans.datalog.values import checked_shape
from netrans.ir.graph import Array, Shape

Pads: TypeAlias = tuple[tuple[int, int], ...]
Window: TypeAlias = tuple[Shape, Shape, Pads]
"""Strides, dilations and pads, over the spatial axes."""

_SUFFIXES = {1: [""], 2: ["_h", "_w"], 3: ["_d", "_h", "_w"]}


def channel_axis(data_format: str, rank: int) -> int:
    return 1 if data_format.startswith("NC") else rank - 1


def channels(shape: Shape, data_format: str) -> int:
    return shape[channel_axis(data_format, len(shape))]


def channels_last(data_format: str, rank: int) -> Shape:
    """The permutation that brings a tensor into ACU's layout."""
    return (0, *range(2, rank), 1) if data_format.startswith("NC") else tuple(range(rank))


def spatial(values: Sequence[Any], data_format: str, elsewhere: Any = 1) -> tuple[Any, ...]:
    """An attribute with one value per axis, for the spatial axes. It must not touch the others."""
    batch, *inner, depth = (values[axis] for axis in channels_last(data_format, len(values)))
    if not batch == depth == elsewhere:
        raise ValueError("the window also moves over the batch or the channels")
    return tuple(inner)


def sliding(
    shape: Shape,
    kernel: Shape,
    data_format: str,
    strides: Shape,
    dilations: Shape,
    padding: str,
    explicit: Shape,
) -> Window:
    strides, dilations = spatial(strides, data_format), spatial(dilations, data_format)
    if padding == "EXPLICIT":
        pads = spatial(list(zip(explicit[::2], explicit[1::2], strict=True)), data_format, (0, 0))
    elif padding == "SAME":
        last = [shape[axis] for axis in channels_last(data_format, len(shape))]
        pads = _same_pads(last, kernel, strides, dilations)
    else:
        pads = ((0, 0),) * len(strides)
    return strides, dilations, pads


def along(window: Window, axis: int) -> Window:
    """A window over an image of one row or column, as a window over a sequence."""
    strides, dilations, pads = window
    if any(pads[1 - axis]):
        raise ValueError("the window pads across the sequence")
    return (strides[axis],), (dilations[axis],), (pads[axis],)


def dilated(inner: Window, data_format: str, block: Shape, pads: Array, crops: Array) -> Window:
    """The window that SpaceToBatchND, a window `inner`, and BatchToSpaceND amount to."""
    strides, dilations, inner_pads = inner
    if max(strides + dilations) > 1 or any(map(any, inner_pads)):
        raise ValueError("the convolution between the batch ops is not plain and VALID")
    if (crops > pads).any():
        raise ValueError("more is cropped than was padded")
    unlisted = len(strides) + 1 - len(block)
    margins = [(0, 0), *map(tuple, (pads - crops).tolist()), *[(0, 0)] * unlisted]
    steps = (1, *block, *[1] * unlisted)
    spatial([(0, 0), *map(tuple, pads.tolist()), *[(0, 0)] * unlisted], data_format, (0, 0))
    return strides, spatial(steps, data_format), spatial(margins, data_format, (0, 0))


def convolution_window(shape: Shape, kernel: Shape, window: Window) -> dict[str, Any]:
    """`shape` is the input's, channels last. `kernel` starts with the spatial sizes."""
    return _parameters(shape, kernel, window) | {"dilation": (1, *window[1], 1)}


def pool_window(shape: Shape, kernel: Shape, window: Window) -> dict[str, Any]:
    return _parameters(shape, kernel, window) | _per_axis("ksize", kernel) | {"round_type": "floor"}


def explicit_window(window: Window) -> dict[str, Any]:
    strides, _, pads = window
    flat = tuple(amount for pair in pads for amount in pair)
    return _per_axis("stride", strides) | {"pad_method": "padding_const", "pad": flat}


def transposed_window(shape: Shape, kernel: Shape, window: Window) -> tuple[dict[str, Any], Shape]:
    """A deconvolution's parameters, and where the wanted `shape` begins in its result."""
    strides, _, pads = window
    parameters = _parameters(shape, kernel, (strides, (1,) * len(strides), pads))
    if parameters.get("padding") == "SAME" and len(strides) > 1:
        return parameters | {"output_shape": shape}, (0,) * len(shape)
    sizes = [size + sum(pair) for size, pair in zip(shape[1:-1], pads, strict=True)]
    valid = {"padding": "VALID", "output_shape": (shape[0], *sizes, shape[-1])}
    return _per_axis("stride", strides) | valid, (0, *[before for before, _ in pads], 0)


def grouped(weights: Array, depth: int) -> Array:
    """A plain or a depthwise kernel as [kh, kw, channels per group, outputs]."""
    return weights.reshape(*weights.shape[:2], depth, -1)


def spread_out(weights: Array, dilations: Shape, groups: int) -> Array:
    """The same convolution with no dilation and one group, by zeros in its kernel."""
    if max(dilations) == groups == 1:
        return weights
    *taps, depth, outputs = weights.shape
    sizes = [(size - 1) * step + 1 for size, step in zip(taps, dilations, strict=True)]
    checked_shape([*sizes, groups * depth, outputs], weights.itemsize)
    spread = np.zeros((*sizes, groups, depth, groups, outputs // groups), weights.dtype)
    filled = spread[tuple(slice(None, None, step) for step in dilations)]
    for group, part in enumerate(np.split(weights, groups, axis=-1)):
        filled[..., group, :, group, :] = part
    return spread.reshape(*sizes, groups * depth, outputs)


def coverage(shape: Shape, kernel: Shape, window: Window) -> Array:
    """For each position of a pool's result, the share of its window that is not padding."""
    shares = []
    for size, taps, stride, _, pads in zip(shape[1:-1], kernel, *window, strict=True):
        starts = np.arange(-pads[0], size + pads[1] - taps + 1, stride)
        shares.append((np.minimum(starts + taps, size) - np.maximum(starts, 0)) / taps)
    checked_shape([len(share) for share in shares])
    return np.expand_dims(reduce(np.multiply.outer, shares), -1)


def unpadded_positions(shape: Shape, pads: Pads) -> Array:
    """For each flat position in a padded sample, that position in the sample itself."""
    positions = np.arange(math.prod(checked_shape(shape[1:])), dtype="int64").reshape(shape[1:])
    return np.pad(positions, pads[1:]).ravel()


def _same_pads(shape: Sequence[int], kernel: Shape, strides: Shape, dilations: Shape) -> Pads:
    totals = [
        max((size - 1) // stride * stride + (taps - 1) * dilation + 1 - size, 0)
        for size, taps, stride, dilation in zip(shape[1:], kernel, strides, dilations, strict=False)
    ]
    return tuple((total // 2, total - total // 2) for total in totals)


def _parameters(shape: Shape, kernel: Shape, window: Window) -> dict[str, Any]:
    """VALID or SAME where the pads amount to that, since every exporter knows those."""
    strides, dilations, pads = window
    if not any(map(any, pads)):
        return _per_axis("stride", strides) | {"padding": "VALID"}
    if pads == _same_pads(shape, kernel, strides, dilations):
        return _per_axis("stride", strides) | {"padding": "SAME"}
    return explicit_window(window)


def _per_axis(name: str, values: Shape) -> dict[str, Any]:
    return {name + suffix: x for suffix, x in zip(_SUFFIXES[len(values)], values, strict=True)}


def some_taps(kernel: Array, axis: int, start: int, stop: int) -> Array:
    return kernel.take(range(start, stop), axis)


def block_diagonal(kernel: Array, channels: int) -> Array:
    """A kernel of [..., C / groups, O] as one of [..., C, O], with zeros between the groups."""
    *window, run, outputs = kernel.shape
    groups = channels // run
    checked_shape([*window, channels, outputs], kernel.itemsize)
    is_own = np.eye(groups, dtype=kernel.dtype).repeat(run, 0).repeat(outputs // groups, 1)
    return np.asarray(np.tile(kernel, (groups, 1)) * is_own)
