"""From what a ruler computes to the parameter that a layer takes."""

import contextlib
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from netrans.acu.kinds import lookup
from netrans.datalog.values import plain


def _one(value: Any) -> Any:
    """A number, also where it comes as an array or a list of one."""
    return plain(_numbers(value).reshape(()))


def _numbers(value: Any) -> Any:
    if isinstance(value, list | tuple):  # perhaps ragged, with arrays of one among numbers
        return np.array([x for item in value for x in _numbers(item).ravel()])
    if not isinstance(value, int | float | range | np.ndarray | np.generic):
        raise TypeError(f"a {type(value).__name__} is not a number")
    return np.asarray(value)


def _integers(value: Any) -> tuple[int, ...]:
    return tuple(map(int, _numbers(value).ravel()))


def _unchanged(value: Any) -> Hashable:
    result = plain(value)
    if isinstance(result, tuple):
        return tuple(map(_unchanged, result))
    if not (result is None or isinstance(result, int | float | str)):
        raise TypeError(f"a {type(result).__name__} cannot be a parameter")
    return result


TAGS: dict[str, Callable[[Any], Hashable]] = {
    "INT": lambda value: int(_one(value)),
    "INTS": _integers,
    "INT_OR_INTS": lambda value: _integers(value) if _numbers(value).ndim else int(_one(value)),
    "FLOAT": lambda value: float(_one(value)),
    "BOOL": lambda value: bool(_one(value)),
    "STRING": lambda value: str(_unchanged(value)),
    "ORIGIN": _unchanged,
}


def parameter(kind: str, name: str, tag: str, computed: Any) -> Hashable:
    """Where a layer takes a list, rulers may spell it with spaces, and `[]` leaves it unset."""
    value = TAGS[tag](computed)
    entry = lookup(kind)
    if entry is None or name not in entry.parameters:
        return value
    wanted = entry.parameters[name]
    try:
        wanted.coerce(value)
    except ValueError:
        if value == () and wanted.default is not ...:
            return plain(wanted.default)
        if isinstance(value, str):
            with contextlib.suppress(ValueError):
                return plain(wanted.coerce(tuple(map(int, value.split()))))
    return value
