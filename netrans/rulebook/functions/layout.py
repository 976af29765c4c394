"""Chains of reshapes and permutes, seen as the nested loops that read their first tensor."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from netrans.ir.graph import Shape


class _Loop(NamedTuple):
    stride: int
    size: int


def one_permute(shape: Shape, first: Shape, middle: Shape, second: Shape) -> tuple[Shape, Shape]:
    """A shape and a perm that do as much as a permute, a reshape to `middle`, and another permute.

    It is the tensor's own shape if that will do, or else the one with the fewest axes.
    """
    axes = [_Loop(prod(shape[axis + 1 :]), size) for axis, size in enumerate(shape)]
    groups = _grouped(_fused(axes[axis] for axis in first), middle)
    loops = _fused(loop for axis in second for loop in groups[axis])
    if {loop.stride for loop in loops} <= {axis.stride for axis in axes}:
        moved = iter([i for loop in loops for i, x in enumerate(axes) if _is_part(x, loop)])
        return shape, tuple(i if size == 1 else next(moved) for i, size in enumerate(shape))
    stored = sorted(loops, reverse=True)
    return tuple(loop.size for loop in stored), tuple(map(stored.index, loops))


def _fused(loops: Iterable[_Loop]) -> list[_Loop]:
    """A loop that goes on where the next one ends becomes one with it."""
    fused: list[_Loop] = []
    for stride, size in loops:
        if fused and fused[-1].stride == stride * size:
            size *= fused.pop().size
        if size > 1:
            fused.append(_Loop(stride, size))
    return fused


def _grouped(loops: list[_Loop], shape: Sequence[int]) -> list[list[_Loop]]:
    """The loops of each axis. One that spans several axes is split."""
    groups: list[list[_Loop]] = []
    for left in shape:
        groups.append([])
        while left > 1:
            stride, size = loops.pop(0)
            taken = min(size, left)
            if max(size, left) % taken:
                raise ValueError("the reshape cuts across the permuted axes")
            if taken < size:
                loops.insert(0, _Loop(stride, size // taken))
            groups[-1].append(_Loop(stride * size // taken, taken))
            left //= taken
    return groups


def _is_part(axis: _Loop, loop: _Loop) -> bool:
    return axis.size > 1 and loop.stride <= axis.stride < loop.stride * loop.size
