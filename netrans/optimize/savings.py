"""Decides which matches of optimize rules are worth taking, in one round over a graph."""

from collections.abc import Callable, Collection, Iterable

from netrans.acu.fragment import Fragment
from netrans.ir.graph import Node
from netrans.matcher.facts import Facts
from netrans.matcher.match import Match
from netrans.matcher.selection import Rejected
from netrans.optimize.cost import REARRANGING, Cost, cost
from netrans.optimize.precision import PrecisionGuard

Check = Callable[[Match, Fragment], None]
"""Raises Rejected if the fragment must not be used."""


class Savings:
    """The profitability check. It must see matches as selection does, from the outputs back."""

    def __init__(self, facts: Facts, validate: Check) -> None:
        self._validate = validate
        self._graph = graph = facts.graph
        self._precision = PrecisionGuard(facts)
        self._still_read = {port.tensor for port in graph.outputs}
        self._gone: set[Node] = set()

    def take_if_cheaper(self, match: Match, fragment: Fragment) -> None:
        """Raises Rejected unless the fragment costs less than the layers that it makes dead."""
        check_boundaries(match, fragment)
        dead = self._dead(match, fragment)
        if self._cost(fragment.layers) >= self._cost(dead):
            raise Rejected("it saves nothing")
        self._precision.check(match, fragment)
        self._validate(match, fragment)
        self._gone.update(dead)
        self._still_read.update(fragment.inputs)

    def take_if_rearranged(self, match: Match, fragment: Fragment) -> None:
        """Raises Rejected unless the fragment is the one matched layer, in another layout."""
        check_boundaries(match, fragment)
        work = [layer.op for layer in fragment.layers if layer.op not in REARRANGING]
        if len(work) == len(fragment.layers) or work != [node.op for node in match.nodes]:
            raise Rejected("it does more than move a layer")
        self._validate(match, fragment)

    def _dead(self, match: Match, fragment: Fragment) -> set[Node]:
        graph, read = self._graph, set(fragment.inputs)
        dead = set(map(graph.producer, match.outputs))
        if not self._gone.isdisjoint(match.nodes):
            raise Rejected("another match has taken its layers")
        covered, pending = set(match.nodes), list(dead)
        while pending:
            for node in map(graph.producer, pending.pop().inputs):
                if (node in covered or node.op == "variable") and node not in dead:
                    needed = any(
                        x in read
                        or x in self._still_read
                        or not dead.issuperset(graph.readers.get(x, ()))
                        for x in node.outputs
                    )
                    if not needed:
                        dead.add(node)
                        pending.append(node)
        return dead

    def _cost(self, layers: Collection[Node]) -> Cost:
        types = {x: t for layer in layers for x, t in zip(layer.outputs, layer.types, strict=True)}
        return cost(layers, lambda tensor: types.get(tensor) or self._graph.type(tensor))


def check_boundaries(match: Match, fragment: Fragment) -> None:
    """Raises Rejected if the fragment would disturb an output or a model's own quantization."""
    graph, ends = match.graph, {*match.outputs, *fragment.inputs}
    requested = {port.tensor for port in graph.outputs}
    for tensor in (x for node in match.nodes for x in node.outputs if x not in ends):
        if tensor in requested or graph.quantization(tensor):
            raise Rejected(f"it would move work across {tensor}")
    if any(map(graph.quantization, match.outputs)):
        last = [layer for layer in fragment.layers if layer.op not in REARRANGING]
        results = set(fragment.outputs.values())
        if len(results) < len(match.outputs) or not results.isdisjoint(fragment.inputs):
            raise Rejected("it would drop a quantized tensor")
        if len(fragment.layers) > max(len(last), 1):
            raise Rejected("it would part a layer from its quantized result")
    if _quantized_blobs(fragment.layers) < _quantized_blobs(match.nodes):
        raise Rejected("it would change quantized weights")


def _quantized_blobs(layers: Iterable[Node]) -> int:
    return sum(port in layer.blobs for layer in layers for port in layer.quantization)
