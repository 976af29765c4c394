"""A parsed GraphDef and its functions as `Graph`s."""

import logging
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

from netrans.frontends.formats import ModelFile
from netrans.frontends.tensorflow import files, protos
from netrans.frontends.tensorflow.implements import as_implemented_op
from netrans.frontends.tensorflow.original import StoredGraph
from netrans.frontends.tensorflow.protos import Message
from netrans.frontends.tensorflow.variables import with_written_constants
from netrans.frontends.wire import LARGE_BYTES, check_node_count
from netrans.ir.dtypes import dtype_name
from netrans.ir.graph import Array, Graph, Node, Port, Tensor
from netrans.ir.source import Source
from netrans.ops import lookup
from netrans.ops.signatures import INERT_ATTRS, Argument, default_attrs, definition, signature
from netrans.support import limits
from netrans.support.errors import NetransError

logger = logging.getLogger(__name__)

_LAST_VERSION_WITHOUT_PARTIAL_SHAPES = 21
_PLUMBING = ("Const", "Identity", "ReadVariableOp")  # many, and never in need of a stated shape


def read(file: ModelFile) -> Source:
    return read_bytes(file.content)


def read_bytes(content: memoryview) -> Source:
    """A GraphDef, in binary or in text."""
    graph_def, serialize = files.parse(protos.GraphDef, content)
    return with_written_constants(source_of(graph_def, content, serialize))


def read_node(content: bytes) -> Node:
    """A lone NodeDef, without its inputs."""
    node_def, _ = files.parse(protos.NodeDef, memoryview(content))
    return _Reader(memoryview(content), {}).decode(node_def)


def source_of(
    graph_def: Message, file: memoryview, serialize: Callable[[], bytes], op_list: Message = None
) -> Source:
    """`file` holds the tensors that `wire.parse` left there. `op_list` defines custom ops."""
    library = graph_def.library.function
    check_node_count(len(graph_def.node) + sum(len(function.node_def) for function in library))
    if not graph_def.node:
        raise NetransError("it holds no nodes")
    op_defs = [*(op_list.op if op_list else ()), *(function.signature for function in library)]
    reader = _Reader(file, {op_def.name: op_def for op_def in op_defs})
    graph = reader.graph(graph_def.node)
    functions = {function.signature.name: reader.function(function) for function in library}
    if graph_def.versions.producer <= _LAST_VERSION_WITHOUT_PARTIAL_SHAPES:
        _forget_legacy_shapes(graph)
    for op, attr in sorted(reader.ignored):
        logger.info(f"ignored the unknown attribute {attr} of {op}, which is switched off")
    return Source(graph, functions, original=StoredGraph(serialize, graph.nodes))


def _forget_legacy_shapes(graph: Graph) -> None:
    """Before TensorFlow 1.2, a placeholder whose shape was not fully known was stored as a scalar.

    Freezing often drops the version, so one partial shape is taken as proof of a later release.
    """
    placeholders = [node for node in graph if node.op == "Placeholder"]
    shapes = [node.attrs.get("shape") for node in placeholders]
    if not any(shape is None or -1 in shape for shape in shapes):
        for node in placeholders:
            node.attrs = {**node.attrs, "shape": node.attrs["shape"] or None}


class _Reader:
    def __init__(self, file: memoryview, op_defs: Mapping[str, Message]) -> None:
        self.file = file
        self.op_defs = op_defs
        self.ignored: set[tuple[str, str]] = set()
        self.decoded: dict[bytes, Node] = {}
        self.bytes_left = limits.MODEL_FILE_BYTES
        self.padding_left = limits.CONSTANT_BYTES
        self.ports_left = 8 * limits.NODES

    def graph(self, node_defs: Sequence[Message]) -> Graph:
        nodes = self._nodes(node_defs, {})

        def tensor(reference: str) -> tuple[str, int]:
            name, _, port = reference.partition(":")
            return name, _port(port, reference) if port else 0

        self._connect(nodes, node_defs, tensor)
        return Graph(nodes)

    def function(self, function: Message) -> Graph:
        arguments = {
            arg.name: Node(arg.name, "Placeholder", attrs=_argument_attrs(arg))
            for arg in function.signature.input_arg
        }
        inputs = tuple(Port(name, f"{name}:0") for name in arguments)
        try:
            nodes = self._nodes(function.node_def, arguments)
            unplaced = self._unplaced_outputs(nodes, function)

            def tensor(reference: str) -> tuple[str, int]:
                """In a function, a tensor is `argument`, or `node:output_name:index`."""
                name, output, index = [*reference.split(":", 2), "", ""][:3]
                if (name, output) in unplaced:
                    return unplaced[name, output], 0
                first = self._first_port(nodes[name], output) if name in nodes and output else 0
                return name, first + _port(index or "0", reference)

            self._connect(nodes, function.node_def, tensor)
            outputs = tuple(
                Port(name, self._read(nodes, f"result {name}", *tensor(function.ret[name])))
                for name in (arg.name for arg in function.signature.output_arg)
            )
        except NetransError as error:
            raise NetransError(f"in function {function.signature.name}, {error}") from None
        return as_implemented_op(function, Graph(nodes, inputs, outputs))

    def _nodes(self, node_defs: Sequence[Message], nodes: dict[str, Node]) -> dict[str, Node]:
        for node_def in node_defs:
            name = node_def.name
            if name in nodes:
                raise NetransError(f"two nodes are named {name}")
            if not name or ":" in name:
                raise NetransError(f"a node has the invalid name {name!r}")
            nodes[name] = self._node(name, node_def)
        return nodes

    def _node(self, name: str, node_def: Message) -> Node:
        """Most nodes differ from an earlier one only in name and inputs, and share the rest."""
        rest = type(node_def)()
        rest.CopyFrom(node_def)
        rest.ClearField("name")
        rest.ClearField("input")
        key = rest.SerializeToString()
        if (like := self.decoded.get(key)) is None:
            like = self.decode(node_def)
            if len(key) < LARGE_BYTES:
                self.decoded[key] = like
        node = Node(name, like.op, (), like.attrs, (), like.blobs, problem=like.problem)
        node.stated_shapes = like.stated_shapes
        self._set_output_count(node, len(like.types))
        return node

    def decode(self, node_def: Message) -> Node:
        if not (op := node_def.op):
            raise NetransError(f"{node_def.name} has no op")
        known = definition(op)
        attrs: dict[str, Any] = dict(default_attrs(op))
        blobs: dict[str, Array] = {}
        problems = []
        stored = node_def.attr
        for name in sorted(stored):
            if name.startswith("_"):  # placement and shape hints
                continue
            attr = stored[name]
            if known and name not in known.kinds:
                problems += self._judge_unknown(op, name, attr)
            elif known and not protos.attr_fits(attr, known.kinds[name]):
                problems.append(f"its attribute {name} is not of type {known.kinds[name]}")
            elif not attr.HasField("tensor"):
                attrs[name] = protos.attr_value(attr)
            elif (array := self._array(node_def.name, attr.tensor)) is not None:
                blobs[name] = array
                attrs.setdefault("dtype", dtype_name(attr.tensor.dtype))
            else:
                problems.append(f"constants of {dtype_name(attr.tensor.dtype)} are not read")
        if expected := signature(op):
            needed = ("value",) if op == "Const" else sorted(expected.required)
            problems += [f"it lacks the attribute {name}" for name in needed if name not in stored]
        node = Node(node_def.name, op, attrs=attrs, blobs=blobs, problem="; ".join(problems))
        if "_output_shapes" in stored and op not in _PLUMBING and not lookup(op):
            node.stated_shapes = tuple(map(protos.shape_of, stored["_output_shapes"].list.shape))
        self._set_output_count(node, sum(self._outputs(node).values()))
        return node

    def _judge_unknown(self, op: str, name: str, attr: Message) -> list[str]:
        """A release that adds an attribute keeps the old behaviour while it is switched off."""
        value = protos.attr_value(attr)
        if name in INERT_ATTRS or (name == "T" and attr.HasField("type")):
            return []
        if value or attr.HasField("tensor"):
            return [f"its attribute {name} is unknown, and could change the result"]
        self.ignored.add((op, name))
        return []

    def _array(self, name: str, tensor: Message) -> Array | None:
        try:
            array = protos.array_of(tensor, self.file, self._reserve)
        except protos.TensorError as error:
            raise NetransError(f"the constant {name} {error}") from None
        self.bytes_left -= 0 if array is None else array.nbytes
        if self.bytes_left < 0:
            raise NetransError(
                f"its constants are past the limit of {limits.MODEL_FILE_BYTES:,} bytes in all"
            )
        return array

    def _reserve(self, size: int) -> None:
        self.padding_left -= size
        if self.padding_left < 0:
            raise protos.TensorError(
                "lists only its first values, and filling in the rest of such constants is past "
                f"the limit of {limits.CONSTANT_BYTES:,} bytes in all"
            )

    def _outputs(self, node: Node) -> dict[str, int]:
        """How many tensors each named output has."""
        if known := definition(node.op):
            return {argument.name: argument.tensors(node.attrs) for argument in known.outputs}
        if node.op in self.op_defs:
            return {
                arg.name: Argument(arg.name, "", arg.number_attr or arg.type_list_attr).tensors(
                    node.attrs
                )
                for arg in self.op_defs[node.op].output_arg
            }
        return {"": 1}

    def _unplaced_outputs(
        self, nodes: dict[str, Node], function: Message
    ) -> dict[tuple[str, str], str]:
        """Add a node that cannot be converted for each named output whose port is not known.

        A function reads outputs by name, and only an op's definition gives their order.
        """
        unknown = {n.name: n for n in function.node_def if "" in self._outputs(nodes[n.name])}
        references = chain(function.ret.values(), *(n.input for n in function.node_def))
        reads: dict[str, set[tuple[str, ...]]] = {}
        for name, *output in (reference.split(":") for reference in references) if unknown else ():
            if name in unknown and output:
                reads.setdefault(name, set()).add(tuple(output))
        added = {}
        for name, read in reads.items():
            outputs, attrs = sorted({output for output, *_ in read}), unknown[name].attr
            count = len(attrs["_output_shapes"].list.shape) if "_output_shapes" in attrs else 0
            for output in outputs if len(outputs) > 1 or count > len(read) else ():
                problem = (
                    f"it is the output {output} of {nodes[name].op}, and the model does not give "
                    "the order of that op's outputs; convert a SavedModel, which does"
                )
                added[name, output] = own = f"{name}/netrans_{output}"
                nodes[own] = Node(own, "Identity", (f"{name}:0",), problem=problem)
        return added

    def _first_port(self, node: Node, output: str) -> int:
        outputs = self._outputs(node)
        if "" in outputs:  # of an unknown op
            return 0
        if output not in outputs:
            raise NetransError(f"{node.name} has no output named {output}")
        return sum(list(outputs.values())[: list(outputs).index(output)])

    def _set_output_count(self, node: Node, count: int) -> None:
        self.ports_left -= count
        if count < 0 or self.ports_left < 0:
            raise NetransError(f"{node.name} claims to have {count:,} outputs")
        node.types = (None,) * count

    def _connect(
        self,
        nodes: Mapping[str, Node],
        node_defs: Sequence[Message],
        tensor: Callable[[str], tuple[str, int]],
    ) -> None:
        for node_def in node_defs:
            node = nodes[node_def.name]
            inputs, after = [], []
            for reference in node_def.input:
                if not reference.startswith("^"):
                    inputs.append(self._read(nodes, node.name, *tensor(reference)))
                elif reference[1:] in nodes:  # tools that strip nodes leave such edges behind
                    after.append(reference[1:])
            node.inputs, node.after = tuple(inputs), tuple(after)
            expected = signature(node.op)
            if expected and expected.inputs not in (None, len(inputs)) and not node.problem:
                node.problem = f"it has {len(inputs)} inputs, but takes {expected.inputs}"

    def _read(self, nodes: Mapping[str, Node], reader: str, name: str, port: int) -> Tensor:
        if name not in nodes:
            raise NetransError(f"{reader} reads {name!r}, which is not in the graph")
        producer = nodes[name]
        if port >= len(producer.types):
            if "" not in self._outputs(producer) and not producer.problem:
                raise NetransError(f"{reader} reads output {port} of {name}, which has no such one")
            self._set_output_count(producer, port + 1)
        return f"{name}:{port}"


def _argument_attrs(arg: Message) -> dict[str, Any]:
    return {"dtype": dtype_name(arg.type), "shape": None}


def _port(text: str, reference: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise NetransError(f"{reference!r} is not the name of a tensor")
    return int(text)
