"""An ONNX model's graphs and functions as `Graph`s of foreign nodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from netrans.frontends.builder import Builder, Results, Value, translation
from netrans.frontends.onnx import ops, protos, standard
from netrans.frontends.onnx.ops.control import Subgraph
from netrans.frontends.onnx.protos import Message, text
from netrans.ir.foreign import ForeignNode
from netrans.ir.graph import Array, Graph, Node, Port, Tensor
from netrans.ops.table import OpError
from netrans.support import limits
from netrans.support.errors import NetransError

_GRAPH, _TENSOR, _SPARSE_TENSOR = 5, 4, 11  # the types of attributes
_CONSTANT_DTYPES = {"value_float": "float32", "value_int": "int64"}


@dataclass
class _Scope:
    """A graph or a function that is being read."""

    versions: Mapping[str, int]
    """The opset of each domain."""
    arguments: Mapping[str, Message] = field(default_factory=dict)
    """The attributes that a function was called with."""
    depth: int = 0
    outer: "_Scope | None" = None
    nodes: dict[str, Node] = field(default_factory=dict)
    tensors: dict[str, Tensor | None] = field(default_factory=dict)
    """By ONNX's name; None for an optional input that a function was not given."""
    captured: dict[Tensor, Port] = field(default_factory=dict)
    """For each tensor of the outer scope that a subgraph reads, the further input that it is."""

    def add(self, node: Node, outputs: Sequence[str]) -> Node:
        """ONNX names tensors. Its nodes need no names, nor distinct ones."""
        node.name = node.name or node.op
        while node.name in self.nodes:
            node.name = f"{node.name}_{len(self.nodes)}"
        self.nodes[node.name] = node
        for name, tensor in zip(outputs, node.outputs, strict=True):
            if name:
                self.tensors[name] = tensor
        return node

    def placeholder(self, name: str, attrs: Mapping[str, Any] | None = None) -> Port:
        node = Node(name, "Placeholder", attrs=attrs or {"dtype": "undefined", "shape": None})
        return Port(name, self.add(node, [name]).outputs[0])

    def find(self, name: str, reader: str) -> Tensor | None:
        if not name or name in self.tensors:
            return self.tensors.get(name)
        if self.outer is None:
            raise NetransError(f"{reader} reads {name!r}, which nothing in the graph gives")
        if outer := self.outer.find(name, reader):
            if outer not in self.captured:
                self.captured[outer] = self.placeholder(name)
            return self.captured[outer].tensor
        return None

    def results(self, names: Sequence[str]) -> tuple[Port, ...]:
        ports = [(name, self.find(name, "an output")) for name in names]
        if not all(tensor for _, tensor in ports):
            raise NetransError("an output of a graph is left out")
        return tuple(Port(name, str(tensor)) for name, tensor in ports)


class Reader:
    def __init__(self, model: Message, tensors: protos.Tensors) -> None:
        self.functions: dict[str, Graph] = {}
        """Subgraphs and functions. Preparation adds a standard op's when it meets that op."""
        self._model = model
        self._tensors = tensors
        self._own = {(f.domain, f.name, getattr(f, "overload", "")): f for f in model.functions}
        self._instances: dict[object, str] = {}
        self._nodes_left = limits.NODES

    def main_graph(self) -> tuple[Graph, dict[str, Tensor]]:
        """The graph, and its tensors by ONNX's names."""
        scope = _Scope(_versions(self._model.opset_import))
        graph = self._graph(self._model.graph, scope)
        if not graph.outputs:
            raise NetransError("its graph has no outputs")
        return graph, {name: tensor for name, tensor in scope.tensors.items() if tensor}

    def _graph(self, graph: Message, scope: _Scope) -> Graph:
        stored = {text(x.name): x for x in graph.initializer}
        stored |= {text(x.values.name): x for x in graph.sparse_initializer}
        self._count(len(stored) + len(graph.input))
        inputs = [
            scope.placeholder(text(x.name), protos.declared(x))
            for x in graph.input
            if text(x.name) not in stored  # old files list every weight as an input
        ]
        for name, tensor in stored.items():
            scope.add(_constant(name, self._tensors.array(tensor)), [name])
        self._nodes(graph.node, scope)
        outputs = scope.results([text(x.name) for x in graph.output])
        return Graph(scope.nodes, (*inputs, *scope.captured.values()), outputs)

    def _count(self, nodes: int) -> None:
        self._nodes_left -= nodes
        if self._nodes_left < 0:
            raise NetransError(f"it has over {limits.NODES:,} nodes")

    def _nodes(self, nodes: Sequence[Message], scope: _Scope) -> None:
        if scope.depth > limits.FUNCTION_NESTING:
            raise NetransError(
                f"its functions are recursive, or nested over {limits.FUNCTION_NESTING} deep"
            )
        self._count(len(nodes) + 1)
        for node in _in_order(nodes):
            outputs = [text(name) for name in node.output]
            while outputs and not outputs[-1]:
                outputs.pop()
            name = text(node.name) or next(filter(None, outputs), "")
            read = self._node(name, node, scope, len(outputs))
            read.types = (None,) * len(outputs)
            scope.add(read, outputs)

    def _node(self, name: str, node: Message, scope: _Scope, count: int) -> Node:
        domain, op_type = _domain(node.domain), text(node.op_type)
        found = [scope.find(text(tensor), name) for tensor in node.input]
        inputs, given = tuple(filter(None, found)), tuple(map(bool, found))
        attributes = _attributes(node, scope)
        if function := self._own.get((node.domain, node.op_type, getattr(node, "overload", ""))):
            callee = self._instance(function, attributes, given, count, scope)
            return Node(name, "PartitionedCall", inputs, {"f": callee})
        values = {key: self._attribute(x, scope) for key, x in attributes.items()}
        if (domain, op_type, len(values), count) == ("", "Constant", 1, 1):
            ((key, value),) = values.items()
            if isinstance(value, int | float | tuple):
                dtype = _CONSTANT_DTYPES.get(key.removesuffix("s"))
                value = np.array(value, dtype) if dtype and np.array(value).dtype != "U" else None
            return _constant(name, value if isinstance(value, np.ndarray) else None)
        op = f"{domain}.{op_type}" if domain else op_type
        call = ops.Call(op, scope.versions.get(domain, 0), given, values, count)
        translate: Callable[..., Results] = call
        if op not in ops.TRANSLATIONS:
            if domain or not standard.defines(op, call.version):
                return Node(name, f"onnx.{op}", inputs)
            translate = partial(self._call_standard, call, attributes, scope)
        captured = (t for x in values.values() if isinstance(x, Subgraph) for t in x.captured)
        attrs = {k: x for k, x in values.items() if not isinstance(x, np.ndarray | Subgraph)}
        return ForeignNode(
            name, f"onnx.{op}", (*inputs, *captured), attrs, translate=translation(translate)
        )

    def _attribute(self, attribute: Message, scope: _Scope) -> Any:
        if attribute.type == _GRAPH:
            inner = _Scope(scope.versions, scope.arguments, scope.depth + 1, scope)
            graph = self._graph(attribute.g, inner)
            name = self._define(text(attribute.name), graph)
            shapes = [protos.declared(x)["shape"] for x in attribute.g.input]
            return Subgraph(name, self.functions, inner.captured, shapes)
        if attribute.type in (_TENSOR, _SPARSE_TENSOR):
            stored = attribute.t if attribute.type == _TENSOR else attribute.sparse_tensor
            array = self._tensors.array(stored)
            return ops.UNREADABLE if array is None else array
        value = protos.attribute_value(attribute)
        return ops.UNREADABLE if value is None else value

    def _define(self, name: str, graph: Graph) -> str:
        name = f"{name}#{len(self.functions)}"
        self.functions[name] = graph
        return name

    def _instance(
        self,
        function: Message,
        attributes: Mapping[str, Message],
        given: Sequence[bool],
        count: int,
        caller: _Scope,
    ) -> str:
        """The function with these attributes, these of its inputs, and its first outputs."""
        key = (id(function), given, count, *(x.SerializeToString() for x in attributes.values()))
        if key not in self._instances:
            defaults = {text(x.name): x for x in function.attribute_proto}
            versions = {**caller.versions, **_versions(function.opset_import)}
            scope = _Scope(versions, {**defaults, **attributes}, caller.depth + 1)
            names = [text(name) for name in function.input]
            scope.tensors.update(dict.fromkeys(names))
            inputs = [scope.placeholder(x) for x, has in zip(names, given, strict=False) if has]
            self._nodes(function.node, scope)
            if count > len(function.output):
                raise NetransError(f"the function {text(function.name)} has too few outputs")
            outputs = scope.results([text(name) for name in function.output[:count]])
            graph = Graph(scope.nodes, tuple(inputs), outputs)
            self._instances[key] = self._define(text(function.name), graph)
        return self._instances[key]

    def _call_standard(
        self,
        call: ops.Call,
        attributes: Mapping[str, Message],
        scope: _Scope,
        b: Builder,
        *inputs: Value,
    ) -> Results:
        """An op that the standard defines by other ops, in a way that may depend on its types."""
        function = standard.definition(call, attributes, inputs)
        try:
            callee = self._instance(function, attributes, call.given, call.outputs, scope)
        except NetransError as error:
            raise OpError(f"ONNX's definition of it does not apply: {error}") from None
        return b.several("PartitionedCall", call.outputs, *inputs, f=callee)


def _constant(name: str, array: Array | None) -> Node:
    if array is None:
        return Node(name, "onnx.Constant", problem="it is not a tensor of plain numbers")
    return Node(name, "Const", attrs={"dtype": array.dtype.name}, blobs={"value": array})


def _domain(name: str | bytes) -> str:
    return "" if name == "ai.onnx" else text(name)


def _versions(imports: Sequence[Message]) -> dict[str, int]:
    versions = {_domain(x.domain): x.version for x in imports}
    if versions.get("", 0) > ops.NEWEST_OPSET:
        raise NetransError(
            f"it uses opset {versions['']}; export it with one up to {ops.NEWEST_OPSET}"
        )
    return versions


def _attributes(node: Message, scope: _Scope) -> dict[str, Message]:
    """In a function, an attribute may stand for one of the call's, or for none."""
    found = (
        (text(x.name), scope.arguments.get(text(x.ref_attr_name)) if x.ref_attr_name else x)
        for x in node.attribute
    )
    return {name: attribute for name, attribute in found if attribute is not None}


def _in_order(nodes: Sequence[Message]) -> Iterator[Message]:
    """Producers first. The standard asks for that, but tools that edit graphs often forget it."""
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    seen: set[int] = set()
    stack = [(index, False) for index in reversed(range(len(nodes)))]
    while stack:
        index, is_ready = stack.pop()
        if is_ready:
            yield nodes[index]
        elif index not in seen:
            seen.add(index)
            stack.append((index, True))
            stack += [(producers[x], False) for x in reads(nodes[index]) if x in producers]


def reads(node: Message) -> Iterator[str]:
    """The names that a node reads from the graph around it, also from within its subgraphs."""
    yield from node.input
    for graph in (x.g for x in node.attribute if x.type == _GRAPH):
        own = {x.name for x in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [*(name for inner in graph.node for name in reads(inner))]
        yield from (x for x in (*used, *(output.name for output in graph.output)) if x not in own)
