"""What the predicates of rules/quantize/ say about one graph."""

from collections.abc import Iterable
from functools import cached_property
from math import inf
from typing import Any

from netrans.ir.graph import Graph, Tensor
from netrans.ir.traversal import post_order
from netrans.quantizer.parameters import Range
from netrans.rulebook.targets import ask

PREDICATES = {
    "absorbs_scale": 1,
    "bias_blob": 3,
    "carries_scale": 2,
    "cell_state": 2,
    "clamps_values": 1,
    "fused_clamp": 2,
    "inherits_range": 2,
    "keeps_scale": 1,
    "least_step": 2,
    "linear_layer": 1,
    "mask_constant": 2,
    "mask_input": 2,
    "mixed_output": 1,
    "moves_values": 1,
    "range_limit": 3,
    "read_once": 1,
    "rescaled_to": 2,
    "same_order": 2,
    "same_range": 2,
    "scale_ceiling": 2,
    "selects_values": 1,
    "stays_float": 1,
    "weight_blob": 3,
}
"""Those that the quantizer asks for, with their arities."""


class Patterns:
    """Each predicate is solved when first needed. The answers survive a change of weights."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._rows: dict[str, list[Any]] = {}
        self._members: dict[str, frozenset[str]] = {}

    def rows(self, predicate: str) -> list[Any]:
        if predicate not in self._rows:
            found = ask((predicate, PREDICATES[predicate]), self._graph)
            self._rows[predicate] = list(dict.fromkeys(found))
        return self._rows[predicate]

    def members(self, predicate: str) -> frozenset[str]:
        """The first argument of each answer."""
        if predicate not in self._members:
            self._members[predicate] = frozenset(row[0] for row in self.rows(predicate))
        return self._members[predicate]

    @cached_property
    def floats(self) -> list[Tensor]:
        return [x for layer in self._graph for x in layer.outputs if is_float(self._graph, x)]

    @cached_property
    def rounded(self) -> list[Tensor]:
        """The tensors at which values are rounded. All others inherit their codes from these."""
        return [tensor for tensor in self.floats if tensor not in self.members("inherits_range")]

    @cached_property
    def limits(self) -> dict[Tensor, Range]:
        """For every float tensor, what its range need not exceed."""
        limits = dict.fromkeys(self.floats, Range(-inf, inf))
        for tensor, low, high in self.rows("range_limit"):
            if tensor in limits:
                limits[tensor] = limits[tensor].clamped(Range(low, high))
        return limits


def is_float(graph: Graph, tensor: Tensor) -> bool:
    found = graph.type(tensor)
    return found is not None and found.dtype.startswith("float")


def components(
    tensors: Iterable[Tensor], pairs: Iterable[tuple[Tensor, ...]]
) -> list[list[Tensor]]:
    """The tensors in groups, with each pair in one group."""
    neighbours: dict[Tensor, list[Tensor]] = {tensor: [] for tensor in tensors}
    for first, second in pairs:
        if first in neighbours and second in neighbours:
            neighbours[first].append(second)
            neighbours[second].append(first)
    groups: list[list[Tensor]] = []
    seen: set[Tensor] = set()
    for tensor in neighbours:
        if tensor not in seen:
            groups.append(list(post_order([tensor], neighbours.__getitem__)))
            seen.update(groups[-1])
    return groups
