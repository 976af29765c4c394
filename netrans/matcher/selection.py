"""Chooses among matches from the outputs backwards, as a compiler selects instructions."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from netrans.ir.graph import Graph, Node, Tensor, node_name
from netrans.ir.traversal import post_order
from netrans.matcher.match import LEAF_OPS, Match


class Rejected(Exception):
    """Why a match cannot be used. The next best is tried."""


class Replacement(Protocol):
    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """The graph's tensors that it reads."""


R = TypeVar("R", bound=Replacement)


@dataclass
class Selection(Generic[R]):
    chosen: dict[Match, R] = field(default_factory=dict)
    provider: dict[Tensor, Match] = field(default_factory=dict)
    rejected: dict[Match, str] = field(default_factory=dict)
    uncovered: dict[Node, None] = field(default_factory=dict)
    """The needed nodes that no chosen match replaces, last first."""


def preference(match: Match) -> tuple[Any, ...]:
    """Sorts the best first. Sharing can cost a layer but never correctness, so it only ranks."""
    size = len(match.nodes)
    return (
        bool(match.shared),
        not (match.rule.syntax.phase == "folded" and size > 1),
        size if match.shared else -size,
        not match.ruleset.is_custom,
        -match.rule.syntax.priority,
        match.rule.name,
    )


def select(graph: Graph, matches: Iterable[Match], build: Callable[[Match], R]) -> Selection[R]:
    """`build` is tried on the candidates for each needed tensor, until it does not reject one."""
    return _Selector(graph, matches, build).run()


class _Selector(Generic[R]):
    def __init__(self, graph: Graph, matches: Iterable[Match], build: Callable[[Match], R]) -> None:
        self._graph = graph
        self._build = build
        self._position = {name: i for i, name in enumerate(graph.nodes)}
        self._candidates: dict[Tensor, list[Match]] = {}
        for match in matches:
            for tensor in match.outputs:
                self._candidates.setdefault(tensor, []).append(match)
        self._result: Selection[R] = Selection()
        self._lowest_inversion = len(graph.nodes)

    def run(self) -> Selection[R]:
        needed: set[Tensor] = set()
        queue: list[tuple[int, Tensor]] = []

        def need(tensors: Iterable[Tensor]) -> None:
            for tensor in tensors:
                if tensor not in needed:
                    needed.add(tensor)
                    heapq.heappush(queue, (-self._place(tensor), tensor))

        need(port.tensor for port in self._graph.outputs)
        while queue:
            _, tensor = heapq.heappop(queue)
            node = self._graph.producer(tensor)
            is_operand = node.op in LEAF_OPS or self._graph.constant(tensor) is not None
            if not is_operand and tensor not in self._result.provider:
                if not self._choose(tensor):
                    self._result.uncovered[node] = None
                need(self._sources(tensor))
        return self._result

    def _choose(self, tensor: Tensor) -> bool:
        result, candidates = self._result, self._candidates.get(tensor, [])
        for match in sorted(candidates, key=preference) if len(candidates) > 1 else candidates:
            if match in result.rejected:
                continue
            try:
                replacement = self._build(match)
                self._check_for_cycle(match, replacement)
            except Rejected as reason:
                result.rejected[match] = str(reason)
                continue
            result.chosen[match] = replacement
            for output in match.outputs:
                result.provider.setdefault(output, match)
            return True
        return False

    def _check_for_cycle(self, match: Match, replacement: R) -> None:
        """Only an inversion, a match that reads something later than an output, can lead back."""
        first_output = min(map(self._place, match.outputs))
        floor = min(first_output, self._lowest_inversion)
        if max(map(self._place, replacement.inputs), default=floor) < floor:
            return
        reached = post_order(
            replacement.inputs, lambda x: self._sources(x) if self._place(x) >= floor else ()
        )
        if own := [tensor for tensor in match.outputs if tensor in reached]:
            raise Rejected(f"its inputs depend on its own output {own[0]}")
        if any(self._place(tensor) >= first_output for tensor in replacement.inputs):
            self._lowest_inversion = floor

    def _sources(self, tensor: Tensor) -> tuple[Tensor, ...]:
        if match := self._result.provider.get(tensor):
            return self._result.chosen[match].inputs
        is_constant = self._graph.constant(tensor) is not None
        return () if is_constant else self._graph.producer(tensor).inputs

    def _place(self, tensor: Tensor) -> int:
        """Operands count as first, wherever they stand: they depend on nothing."""
        name = node_name(tensor)
        return -1 if self._graph.nodes[name].op in LEAF_OPS else self._position[name]
