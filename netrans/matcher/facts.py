"""A graph as the relations of facts/schema.dl. Each is computed only as far as it is asked for."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from netrans.datalog.goals import Mode, Predicate, Term
from netrans.datalog.relations import GUARD, Finder, Relation, Table, scan_cost
from netrans.datalog.values import Row, picker, plain
from netrans.ir.graph import CONSTANT_BLOB, Graph, Tensor
from netrans.ir.signature import Vocabulary
from netrans.matcher.terms import OpIndex, TermRelation
from netrans.options import TARGETS
from netrans.support import limits

LISTED_ELEMENTS = 64


class Facts:
    def __init__(self, graph: Graph, vocabulary: Vocabulary, target: str = "npu") -> None:
        self.graph = graph
        self.target = target
        self.ops = OpIndex(graph, vocabulary)
        self.answer_limit = max(limits.ANSWERS, 10 * len(graph.nodes))
        self._relations: dict[Predicate | Term, Relation] = {}

    def relation(self, key: Predicate | Term) -> Relation:
        if key not in self._relations:
            if isinstance(key, Term):
                self._relations[key] = TermRelation(self.ops, key)
            elif key.name in _PROPERTIES:
                self._relations[key] = _Property(self.graph, _PROPERTIES[key.name])
            else:
                self._relations[key] = Table(self._rows(key.name))
        return self._relations[key]

    def ever_reads(self, reader: Term, producer: Term) -> bool:
        return self.ops.ever_reads(reader.op, producer.op)

    def _rows(self, name: str) -> Iterable[Row]:
        graph = self.graph
        rows: dict[str, Iterable[Row]] = {
            "node": ((node.name, node.op) for node in graph),
            "edge": ((x, node.name, i) for node in graph for i, x in enumerate(node.inputs)),
            "yields": ((node.name, i, x) for node in graph for i, x in enumerate(node.outputs)),
            "attr": ((node.name, *attr) for node in graph for attr in node.attrs.items()),
            "blob": _blobs(graph),
            "stands_for": ((node.name, x) for node in graph for x in node.sources or [node.name]),
            "input": ((port.tensor,) for port in graph.inputs),
            "output": ((port.tensor,) for port in graph.outputs),
            "target": [(self.target,)] if self.target in TARGETS else [("npu",), (self.target,)],
        }
        return rows[name]


class _Property:
    """A relation with at most one row per tensor."""

    def __init__(self, graph: Graph, columns: Callable[[Graph, Tensor], Row | None]) -> None:
        self._graph = graph
        self._columns = columns
        self._row = functools.cache(self._compute)

    def is_empty(self) -> bool:
        return False

    def cost(self, mode: Mode) -> float:
        return GUARD if 0 in mode else scan_cost(2 * len(self._graph.nodes))

    def finder(self, mode: Mode) -> Finder:
        row_of = self._row
        if mode == (0,):
            return lambda key: row_of(key[0])
        if 0 in mode:
            columns = picker(mode)
            return lambda key: [row for row in row_of(key[0]) if columns(row) == key]
        return self._table.finder(mode)

    @functools.cached_property
    def _table(self) -> Table:
        found = ((x, self._columns(self._graph, x)) for x in self._graph.types)
        return Table([(tensor, *columns) for tensor, columns in found if columns is not None])

    def _compute(self, tensor: Tensor) -> list[Row]:
        columns = self._columns(self._graph, tensor)
        return [] if columns is None else [(tensor, *columns)]


def _blobs(graph: Graph) -> Iterator[Row]:
    for node in graph:
        if node.op not in CONSTANT_BLOB:
            yield from ((node.name, name, f"{node.name}:{name}") for name in node.blobs)


def _typed(column: Callable[[Any], Any]) -> Callable[[Graph, Tensor], Row | None]:
    return lambda graph, tensor: (column(type_),) if (type_ := graph.types.get(tensor)) else None


def _scalar(graph: Graph, tensor: Tensor) -> Row | None:
    value = graph.constant(tensor)
    return _uniform(graph, tensor) if value is not None and value.size == 1 else None


def _uniform(graph: Graph, tensor: Tensor) -> Row | None:
    value = graph.constant(tensor)
    if value is None or not value.size or value.flat[0] != value.flat[-1]:
        return None
    return (plain(value.flat[0]),) if value.size < 3 or (value == value.flat[0]).all() else None


def _values(graph: Graph, tensor: Tensor) -> Row | None:
    value = graph.constant(tensor)
    return None if value is None or value.size > LISTED_ELEMENTS else (plain(value.ravel()),)


def _quantization(graph: Graph, tensor: Tensor) -> Row | None:
    if (found := graph.quantization(tensor)) is None:
        return None
    scale = found.scale[0] if found.channel_dim is None else found.scale
    return found.qtype, scale, found.zero_point


_PROPERTIES: dict[str, Callable[[Graph, Tensor], Row | None]] = {
    "shape": _typed(lambda type_: type_.shape),
    "rank": _typed(lambda type_: len(type_.shape)),
    "dtype": _typed(lambda type_: type_.dtype),
    "const": lambda graph, tensor: None if graph.constant(tensor) is None else (),
    "scalar": _scalar,
    "uniform": _uniform,
    "values": _values,
    "quantized": lambda graph, tensor: () if graph.quantization(tensor) else None,
    "quantization": _quantization,
}


def _value(graph: Graph, tensor: Tensor | None) -> Any:
    if tensor is None:
        return None
    value = graph.constant(tensor)
    if value is None:
        raise ValueError(f"{tensor} is not a constant")
    view = value.view()
    view.flags.writeable = False
    return view


def _described(graph: Graph, subject: Any) -> Any:
    """A tensor's type, or an array or a new layer's output as it is."""
    if not isinstance(subject, str):
        return subject
    return graph.types.get(subject) or graph.type(subject)


GRAPH_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "value": _value,
    "shape": lambda graph, x: _described(graph, x).shape,
    "rank": lambda graph, x: len(_described(graph, x).shape),
    "size": lambda graph, x: math.prod(_described(graph, x).shape),
    "dtype": lambda graph, x: str(_described(graph, x).dtype),
}
"""The functions that look at the graph, which they get as a first argument."""
