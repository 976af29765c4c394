"""What the samples make of each tensor, gathered one sample at a time."""

from array import array
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from netrans.acu import runtime
from netrans.ir.graph import Array, Graph, Tensor
from netrans.ir.source import Feeds
from netrans.quantizer.parameters import STEPS, Range


class Extremes:
    """A tensor's range, and its distinct values while they are few enough for 8 bits."""

    def __init__(self) -> None:
        self.depths, self.heights = array("f"), array("f")
        """How far each sample goes below zero, and above it."""
        self.levels: Array | None = np.zeros(1)

    @property
    def range(self) -> Range:
        return Range(-max(self.depths, default=0), max(self.heights, default=0))

    def add(self, x: Array) -> None:
        low, high = Range.of(x)
        self.depths.append(max(-low, 0))
        self.heights.append(max(high, 0))
        for values in (x.flat[: 4 * STEPS], x):  # a glance rules out nearly all tensors
            if self.levels is not None:
                levels = np.union1d(self.levels, values)
                self.levels = levels if len(levels) <= STEPS + 1 else None


class ChannelStatistics:
    """Of the finite values at each index of a tensor's last axis."""

    def __init__(self, channels: int) -> None:
        self.low, self.high = np.full(channels, np.inf), np.full(channels, -np.inf)
        self._sum, self._squares = np.zeros(channels), np.zeros(channels)
        self._count = 0

    def add(self, x: Array) -> None:
        rows = by_channel(x)
        squares = np.einsum("rc,rc->c", rows, rows)
        if not np.isfinite(squares).all():
            rows = np.where(np.isfinite(rows), rows, 0).astype("float64")
            squares = np.square(rows).sum(0)
        self.low = np.minimum(self.low, rows.min(0))
        self.high = np.maximum(self.high, rows.max(0))
        self._sum += np.ones(len(rows), rows.dtype) @ rows
        self._squares += squares
        self._count += len(rows)

    @property
    def range(self) -> Range:
        return Range(float(self.low.min()), float(self.high.max()))

    @property
    def mean(self) -> Array:
        return self._sum / self._count

    @property
    def power(self) -> Array:
        return self._squares / self._count

    @property
    def variance(self) -> Array:
        return np.asarray(np.maximum(self.power - self.mean**2, 0))


Statistics: TypeAlias = Mapping[Tensor, ChannelStatistics]


def by_channel(x: Array) -> Array:
    """The values as rows of channels; for an empty tensor, one zero."""
    rows = x.reshape(-1, *x.shape[-1:] or (1,)) if x.size else np.zeros((1, 1))
    return rows.astype("float32", copy=False)


def gather(graph: Graph, tensors: Iterable[Tensor], samples: Iterable[Feeds]) -> Statistics:
    wanted = set(tensors)
    found: dict[Tensor, ChannelStatistics] = {}
    for feeds in samples:
        for tensor, value in runtime.trace(graph, feeds):
            if tensor in wanted:
                if tensor not in found:
                    found[tensor] = ChannelStatistics(by_channel(value).shape[1])
                found[tensor].add(value)
    return found
