"""Chooses each tensor's range by what rounding and clipping would do to the model's outputs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from netrans.ir.graph import Array, Graph, Quantization, Tensor
from netrans.quantizer.gradients import channel_powers
from netrans.quantizer.parameters import STEPS, Range, affine, fixed_point
from netrans.quantizer.patterns import Patterns, components
from netrans.quantizer.statistics import Extremes

_CUTS = np.array([0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
"""Where the cost of clipping is measured, as shares of each sample's own peak."""
_FACTORS = np.array([*_CUTS, 1.1, 1.25, 1.4, 1.6, 1.8, 2])
"""The candidates for each end of a range, as multiples of the extreme that was seen."""
_TAIL_QUANTILES = (np.arange(32) + 0.5) / 32
_CAUTION = 0.1
"""Clipping may move a value out of a flat region, where its gradient is zero. So every value is
taken to have at least this share of the tensor's mean sensitivity."""
_WIDE_HEADROOM = 2
_LARGEST_RESCALING = 32


class Entries(NamedTuple):
    """A tensor's parameters in 8 bits and in 16."""

    narrow: Quantization
    wide: Quantization


class _End:
    """The cost of clipping one end of a tensor. Values point away from zero.

    It takes samples to differ in scale alone, so a few tell the cost of each cut, and the peaks of
    all tell how often each cut is made.
    """

    def __init__(self, peaks: Sequence[float], limit: float) -> None:
        self._peaks, self._limit = np.sort(np.minimum(peaks, limit, dtype=float)), limit
        self._clipped, self._squared_peaks = np.zeros(len(_CUTS)), 0.0

    def add(self, x: Array, gradient: Array, sensitivity: float) -> None:
        peak = min(float(np.fmax.reduce(x, initial=0)), self._limit)
        self._squared_peaks += peak**2
        for index, cut in enumerate((peak * _CUTS[:-1]).tolist()):
            beyond = np.flatnonzero(x > cut)
            x, gradient = np.minimum(x[beyond], self._limit), gradient[beyond]
            errors = x - cut
            effect = gradient @ errors
            self._clipped[index] += effect**2 + _CAUTION * sensitivity * errors @ errors

    def costs(self, candidates: Array) -> Array:
        """For a new sample, which is as likely to pass all the others as to be like any one."""
        seen = self._peaks[self._peaks > 0]
        if not (self._squared_peaks and seen.size):
            return np.zeros_like(candidates)
        effects = np.sqrt(self._clipped / self._squared_peaks)

        def clipping(peaks: Array) -> Array:
            return np.asarray((np.interp(candidates[:, None] / peaks, _CUTS, effects) * peaks) ** 2)

        unseen = np.minimum(seen[-1] * _TAIL_QUANTILES ** -_tail_index(seen), self._limit)
        total = clipping(seen).sum(1) + clipping(unseen).mean(1)
        return np.asarray(total / (len(self._peaks) + 1))


def _tail_index(peaks: Array) -> float:
    """Hill's estimate, from the top quarter of these sorted peaks, of the power law they follow."""
    top = np.log(peaks[-max(len(peaks) // 4, 2) :])
    if len(top) < 2 or top[-1] == top[-2]:  # a bound: no chance gives the same value twice
        return 0
    return float(np.mean(top[1:] - top[0]))


class _Costs:
    """What rounding and clipping one tensor do to the outputs."""

    def __init__(self, extremes: Extremes, limits: Range) -> None:
        self._ends = _End(extremes.depths, -limits.low), _End(extremes.heights, limits.high)
        self._is_signed = extremes.range.clamped(limits).low < 0
        self._rounding, self._samples = 0.0, 0

    def add(self, x: Array, gradient: Array) -> None:
        self._rounding += float(channel_powers(gradient).sum())
        x, gradient = x.ravel(), gradient.ravel()
        sensitivity = float(gradient @ gradient) / max(int(np.count_nonzero(gradient != 0)), 1)
        self._ends[0].add(-x if self._is_signed else x[:0], gradient, sensitivity)
        self._ends[1].add(x, gradient, sensitivity)
        self._samples += 1

    def total(self, lows: Array, highs: Array) -> Array:
        """For each pair of a lower and an upper end."""
        steps = (highs - lows[:, None]) / STEPS
        rounding = self._rounding / max(self._samples, 1) * steps**2 / 12
        return np.asarray(
            rounding + self._ends[0].costs(-lows)[:, None] + self._ends[1].costs(highs)
        )


def sharing_groups(graph: Graph, patterns: Patterns, apart: Iterable[Tensor]) -> list[list[Tensor]]:
    """The sets of tensors that have one range. Those `apart` join none."""
    states = [(old.tensor, new.tensor) for old, new in graph.state_ports]
    pairs = [*patterns.rows("inherits_range"), *patterns.rows("same_range"), *states]
    excluded = set(apart)
    return components(patterns.floats, [pair for pair in pairs if excluded.isdisjoint(pair)])


class RangeSearch:
    """Takes tensors with their gradients, and then gives the entries of all tensors."""

    def __init__(
        self,
        groups: Sequence[Sequence[Tensor]],
        patterns: Patterns,
        extremes: Mapping[Tensor, Extremes],
        limits: Mapping[Tensor, Range],
    ) -> None:
        self._groups: list[tuple[Sequence[Tensor], Range, Range | None]] = []
        self._costs: dict[Tensor, _Costs] = {}
        self._least_steps: dict[Tensor, float] = dict(patterns.rows("least_step"))
        self._rescaled_to: dict[Tensor, list[Tensor]] = {}
        for operand, result in patterns.rows("rescaled_to"):
            self._rescaled_to.setdefault(operand, []).append(result)
        rounded = set(patterns.rounded)
        for group in groups:
            sources = [tensor for tensor in group if tensor in rounded] or group
            seen = Range.union(extremes[x].range.clamped(limits[x]) for x in sources)
            self._groups.append((group, seen, _lossless([extremes[x] for x in sources], seen)))
            self._costs |= {x: _Costs(extremes[x], limits[x]) for x in sources}

    def add(self, tensor: Tensor, value: Array, gradient: Array) -> None:
        if tensor in self._costs:
            self._costs[tensor].add(value, gradient)

    def entries(self, qtype: str) -> dict[Tensor, Entries]:
        found: dict[Tensor, Entries] = {}
        peaks = {tensor: seen.peak for group, seen, _ in self._groups for tensor in group}
        for group, seen, lossless in self._groups:
            chosen = lossless or self._cheapest(group, seen)
            results = [peaks[y] for x in group for y in self._rescaled_to.get(x, ())]
            if chosen.peak < (least := max(results, default=0) / _LARGEST_RESCALING):
                chosen = seen = Range(-least, least)
            step = max(self._least_steps.get(x, 0) for x in group)
            chosen = Range(chosen.low, max(chosen.high, chosen.low + step * STEPS))
            wide = fixed_point(max(seen.peak * _WIDE_HEADROOM, step * np.iinfo("int16").max))
            found |= dict.fromkeys(group, Entries(affine(chosen, qtype), wide))
        return found

    def _cheapest(self, group: Sequence[Tensor], seen: Range) -> Range:
        lows, highs = seen.low * _FACTORS, seen.high * _FACTORS
        costs = np.sum([self._costs[x].total(lows, highs) for x in group if x in self._costs], 0)
        if not (costs.any() and np.isfinite(costs).all()):
            return seen
        low, high = np.unravel_index(costs.argmin(), costs.shape)
        return Range(float(lows[low]), float(highs[high]))


def _lossless(members: Sequence[Extremes], seen: Range) -> Range | None:
    """If all values are multiples of one unit, as pixels and masks are, a range that holds each."""
    known = [member.levels for member in members if member.levels is not None]
    if len(known) < len(members) or not (span := seen.high - seen.low):
        return None
    levels = np.unique(np.concatenate(known).clip(*seen))
    if not np.isfinite(levels).all():
        return None
    for gap in (1, np.diff(levels).min()):
        unit = span / max(round(span / gap), 1)
        if span / unit < STEPS + 0.5 and np.allclose(
            levels / unit, np.rint(levels / unit), 0, 1e-3
        ):
            step = unit / 2 ** int(np.log2(STEPS / round(span / unit)))
            below = round(-seen.low / span * STEPS)  # the spare codes go to both sides
            return Range(-below * step, (STEPS - below) * step)
    return None
