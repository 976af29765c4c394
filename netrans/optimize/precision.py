"""The guard on rewrites that reassociate arithmetic. docs/optimization.md gives its reasons."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from math import prod

import numpy as np

from netrans.acu.fragment import Fragment
from netrans.ir.graph import Array, Node, Tensor
from netrans.matcher.facts import Facts
from netrans.matcher.match import Match
from netrans.matcher.selection import Rejected
from netrans.rulebook import targets
from netrans.rulebook.functions.optimize import is_large, magnitude

_HALF = np.finfo("float16")
_SHIFT_BLOBS = ("bias", "beta")
_SHIFT_PORTS = {"add": (0, 1), "subtract": (0, 1), "a_times_b_plus_c": (2,)}


class PrecisionGuard:
    def __init__(self, facts: Facts) -> None:
        self._facts, self._graph = facts, facts.graph

    def check(self, match: Match, fragment: Fragment) -> None:
        """Raises Rejected if the fragment rounds differently, where that could be seen."""
        if _roundings(fragment.layers) == _roundings(match.nodes):
            return
        new = {x.outputs[0]: x.blobs["data"] for x in fragment.layers if x.op == "variable"}
        shifts = [*_shifts(fragment.layers, new.get), *_shifts(match.nodes, self._graph.constant)]
        if any(map(is_large, shifts)):
            raise Rejected("a large shift would swallow digits")
        for blob in (blob for layer in fragment.layers for blob in layer.blobs.values()):
            if not any(blob is shift for shift in shifts) and not _fits_half(blob):
                raise Rejected("a factor would not fit float16")
        if not self._sensitive.isdisjoint(match.outputs):
            raise Rejected("a later layer would magnify the change in rounding")

    @cached_property
    def _sensitive(self) -> set[Tensor]:
        return {tensor for (tensor,) in targets.rows_of(("sensitive", 1), self._facts)}


def _roundings(layers: Iterable[Node]) -> list[tuple[str, int]]:
    """The kind and the size of each layer that rounds its result."""
    return sorted(
        (layer.op, prod(result.shape))
        for layer in layers
        if (result := layer.types[0]) and "float" in result.dtype and layer.op not in _exact()
    )


@cache
def _exact() -> set[str]:
    return {kind for (kind,) in targets.ask(("exact", 1))}


def _shifts(layers: Sequence[Node], constant: Callable[[Tensor], Array | None]) -> Iterator[Array]:
    """The constants that these layers add or subtract."""
    for layer in layers:
        found = [constant(layer.inputs[port]) for port in _SHIFT_PORTS.get(layer.op, ())]
        found += map(layer.blobs.get, _SHIFT_BLOBS)
        yield from (shift for shift in found if shift is not None)


def _fits_half(factors: Array) -> bool:
    largest = magnitude(factors)
    return largest == 0 or float(_HALF.tiny) <= largest <= float(_HALF.max)
