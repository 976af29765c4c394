"""Arithmetic on shapes, and the masks that follow from them."""

import itertools
import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from netrans.datalog.values import checked_shape
from netrans.ir.graph import Array, Shape


def starts(sizes: Sequence[int]) -> Shape:
    """Where each of several parts begins, if they lie end to end."""
    return tuple(accumulate(sizes[:-1], initial=0))


def pairs(paddings: Array) -> tuple[tuple[int, int], ...]:
    return tuple((before, after) for before, after in paddings.tolist())


def padding_after(rank: int, axis: int, count: int) -> tuple[tuple[int, int], ...]:
    return tuple((0, count * (i == axis)) for i in range(rank))


def interior(shape: Shape, paddings: Array) -> Array:
    """A mask that broadcasts to a padded tensor, and is false on the padding."""
    sizes = [size if any(pair) else 1 for size, pair in zip(shape, paddings, strict=True)]
    checked_shape(paddings.sum(1) + sizes, itemsize=1)
    return np.pad(np.ones(sizes, bool), paddings)


def roll_start(shape: Shape, shifts: Array, axes: Array) -> Shape:
    """The coordinates of the element that a roll brings to the front."""
    total = np.zeros(len(shape), np.int64)
    np.add.at(total, axes, shifts)
    return tuple((-total % shape).tolist())


def band(shape: Shape, below: int, above: int) -> Any:
    """A negative bound keeps that whole triangle."""
    rows, columns = np.ogrid[tuple(map(slice, checked_shape(shape[-2:], itemsize=1)))]
    return ((below < 0) | (rows - below <= columns)) & ((above < 0) | (columns <= rows + above))


def has_finite_rows(mask: Array) -> bool:
    """Whether the largest value of each row is finite."""
    return bool(np.isfinite(mask.max(-1)).all())


def eye(rows: int, columns: int, offset: int) -> Array:
    checked_shape([rows, columns], itemsize=1)
    return np.eye(rows, columns, offset, dtype=bool)


def diagonal_places(shape: Shape, offset: int) -> Array:
    """Where a diagonal lies in a flattened matrix."""
    height, width = shape[-2:]
    rows = np.arange(max(-offset, 0), min(height, width - offset))
    return rows * (width + 1) + offset


def determinant_terms(size: int) -> tuple[Array, Array]:
    """For each permutation, the places of its factors in a flattened matrix, and its sign."""
    orders = np.array(list(itertools.permutations(range(size))), np.int32)
    signs = np.linalg.det(np.eye(size)[orders]).astype(np.float32)
    return orders + size * np.arange(size, dtype=np.int32), signs


def cofactor_terms(size: int) -> tuple[Array, Array]:
    """For each place in a matrix, the determinant's terms that have it as a factor, less that."""
    places, signs = determinant_terms(size)
    terms = np.array([np.flatnonzero((places == at).any(1)) for at in range(size * size)])
    others = places[terms] != np.arange(size * size).reshape(-1, 1, 1)
    return places[terms][others].reshape(*terms.shape, size - 1), signs[terms]


def stretch_factors(before: Shape, spaced: Shape, copies: Shape, after: Shape) -> Shape:
    """How often each element is repeated along each axis, if that is all that happens.

    A tensor is reshaped from `before` to `spaced`, tiled up to `copies`, and reshaped to `after`.
    """
    factors = tuple(new // old for old, new in zip(before, after, strict=True))
    spaced = (1,) * (len(copies) - len(spaced)) + tuple(spaced)
    done = [((False, n // old), (True, old)) for old, n in zip(spaced, copies, strict=True)]
    wanted = [((True, old), (False, n)) for old, n in zip(before, factors, strict=True)]
    if _loops(done) != _loops(wanted):
        raise ValueError("the copies of an element do not lie side by side")
    return factors


def _loops(axes: Iterable[Iterable[tuple[bool, int]]]) -> list[tuple[bool, int]]:
    """The nested loops that write a tensor: whether each advances in the source, and its count."""
    loops = [loop for axis in axes for loop in axis if loop[1] != 1]
    return [
        (key, math.prod(n for _, n in run)) for key, run in groupby(loops, lambda loop: loop[0])
    ]
