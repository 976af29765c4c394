"""The relation behind a term: the nodes of one op, with their edges and attributes as columns."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from netrans.datalog.goals import Mode, Ports, Term
from netrans.datalog.relations import FEW, UNIQUE, Finder, Table, scan_cost
from netrans.datalog.syntax import REST
from netrans.datalog.values import Row, picker
from netrans.ir.graph import Graph, Node, Tensor, node_name
from netrans.ir.signature import Signature, Vocabulary

ANY_OP = "_"
OP = "op"
"""`_(X, op: Kind)` is a node of any op, and that op's name."""


class OpIndex:
    """A graph's nodes by op, with synonyms together."""

    def __init__(self, graph: Graph, vocabulary: Vocabulary) -> None:
        self.graph = graph
        self._vocabulary = vocabulary
        self._signatures: dict[str, Signature] = {}
        self._stated: dict[Node, frozenset[str]] = {}
        self._producers: dict[str, dict[Tensor, Node]] = {}
        self._read_by: dict[str, set[str]] = {}
        self._families: dict[str, list[Node]] = {}
        for node in graph:
            for op in self.signature(node.op).synonyms or [node.op]:
                self._families.setdefault(op, []).append(node)
        self._families[ANY_OP] = list(graph)

    def signature(self, op: str) -> Signature:
        if op not in self._signatures:
            unknown = Signature(op, None, exempt=frozenset({"T", "N"}))
            self._signatures[op] = self._vocabulary(op) or unknown
        return self._signatures[op]

    def nodes(self, op: str) -> Sequence[Node]:
        return self._families.get(op, ())

    def producers(self, op: str) -> dict[Tensor, Node]:
        """The nodes of an op, by their first outputs."""
        if op not in self._producers:
            self._producers[op] = {f"{node.name}:0": node for node in self.nodes(op)}
        return self._producers[op]

    def ever_reads(self, reader: str, producer: str) -> bool:
        if ANY_OP in (reader, producer):
            return True
        if reader not in self._read_by:
            found = (
                self.graph.nodes.get(node_name(x)) for n in self.nodes(reader) for x in n.inputs
            )
            ops = {node.op for node in found if node}
            self._read_by[reader] = {self.signature(op).family for op in ops}
        return self.signature(producer).family in self._read_by[reader]

    def stated(self, node: Node) -> frozenset[str]:
        if node not in self._stated:
            self._stated[node] = frozenset(self.signature(node.op).stated(node.attrs))
        return self._stated[node]


class TermRelation:
    def __init__(self, index: OpIndex, term: Term) -> None:
        self._index = index
        self._term = term
        self._nodes = index.nodes(term.op)
        self._named = frozenset(term.attrs)
        self._known: dict[Node, list[Row]] = {}

    def is_empty(self) -> bool:
        return not self._nodes

    def cost(self, mode: Mode) -> float:
        if not mode or mode[0] >= self._term.outputs.columns + self._term.inputs.columns:
            return scan_cost(len(self._nodes))
        return UNIQUE if mode[0] < self._term.outputs.columns else FEW

    def finder(self, mode: Mode) -> Finder:
        """Rows are made only for the nodes that a key can mean, which are few."""
        term, index = self._term, self._index
        ports = term.outputs.columns + term.inputs.columns
        if mode and mode[0] == 0 and term.outputs.spread != 0:
            producers, columns = index.producers(term.op), picker(mode)

            def by_result(key: Row) -> Iterable[Row]:
                node = producers.get(key[0])
                return [row for row in self._rows(node) if columns(row) == key] if node else ()

            return by_result
        if term.op == ANY_OP and OP in term.attrs and ports + term.attrs.index(OP) in mode:
            of_op = cache(lambda op: self._among(index.nodes(op), mode))
            at = mode.index(ports + term.attrs.index(OP))
            return lambda key: of_op(key[at])(key)
        return self._among(self._nodes, mode)

    def _among(self, nodes: Iterable[Node], mode: Mode) -> Finder:
        return Table([row for node in nodes for row in self._rows(node)]).finder(mode)

    def _rows(self, node: Node) -> list[Row]:
        if (rows := self._known.get(node)) is None:
            rows = self._known[node] = self.rows(node)
        return rows

    def rows(self, node: Node) -> list[Row]:
        term = self._term
        outputs = node.outputs
        if term.outputs.spread is None:
            outputs = outputs[: term.outputs.columns]
        results, operands = _columns(outputs, term.outputs), _columns(node.inputs, term.inputs)
        if results is None or operands is None or not self._accounts_for(node):
            return []
        signature = self._index.signature(node.op)
        details: Row = ()
        if term.attrs:
            details = tuple([self._attr(node, name, signature) for name in term.attrs])
            if ... in details:
                return []
        if term.blobs:
            details += tuple([self._blob(node, name) for name in term.blobs])
        rows = [results + operands + details]
        if signature.commutes and len(node.inputs) == 2 and node.inputs[0] != node.inputs[1]:
            rows.append(results + (_columns(node.inputs[::-1], term.inputs) or ()) + details)
        return rows

    def _accounts_for(self, node: Node) -> bool:
        """Whether the term says all that it must: silence means the default."""
        term = self._term
        if term.loose:
            return True
        if term.blobs and REST not in term.blobs and not node.blobs.keys() <= set(term.blobs):
            return False
        return not node.attrs or REST in self._named or self._index.stated(node) <= self._named

    def _attr(self, node: Node, name: str, signature: Signature) -> Any:
        if name == OP and self._term.op == ANY_OP:
            return node.op
        if name != REST:
            return node.attrs.get(name, signature.defaults.get(name, ...))
        left_out = self._named | signature.exempt
        return tuple(sorted([pair for pair in node.attrs.items() if pair[0] not in left_out]))

    def _blob(self, node: Node, name: str) -> Any:
        if name != REST:
            return f"{node.name}:{name}" if name in node.blobs else None
        others = node.blobs.keys() - set(self._term.blobs)
        return tuple([(other, f"{node.name}:{other}") for other in sorted(others)])


def _columns(tensors: tuple[Tensor, ...], ports: Ports) -> Row | None:
    if ports.spread is None:
        return tensors if len(tensors) == ports.columns else None
    end = len(tensors) - (ports.columns - ports.spread - 1)
    if end < ports.spread:
        return None
    return (*tensors[: ports.spread], tensors[ports.spread : end], *tensors[end:])
