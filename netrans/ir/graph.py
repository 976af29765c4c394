"""One small graph type, for TensorFlow's nodes and for ACU's layers alike."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Tensor: TypeAlias = str
"""`node:0` for an output of a node; `node:weight` for one of its blobs."""
Attrs: TypeAlias = Mapping[str, Any]
"""Values are hashable: None, bool, int, float, str, and tuples of those. A dtype is its name."""

CONSTANT_BLOB = {"Const": "value", "variable": "data"}
INPUT_OPS = ("Placeholder", "input")


class TensorType(NamedTuple):
    """A static shape and a NumPy dtype name."""

    shape: Shape
    dtype: str

    @classmethod
    def of(cls, array: Array) -> "TensorType":
        return cls(array.shape, dtype_of(array))

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


@dataclass(frozen=True, slots=True)
class Quantization:
    """A code stands for `(code - zero_point) * scale`; `channel_dim` indexes several scales."""

    qtype: str  # u8, i8, i16 or i32
    scale: tuple[float, ...]
    zero_point: int = 0
    narrow: bool = False  # the lowest code is not used
    channel_dim: int | None = None


@dataclass(slots=True, eq=False)
class Node:
    """A TensorFlow node or an ACU layer. Treated as immutable once it is in a graph."""

    name: str
    op: str
    inputs: tuple[Tensor, ...] = ()
    attrs: Attrs = field(default_factory=dict)
    types: tuple[TensorType | None, ...] = (None,)
    """One per output; None where it is not known."""
    blobs: Mapping[str, Array] = field(default_factory=dict)
    quantization: Mapping[str, Quantization] = field(default_factory=dict)
    """By what follows the colon in a tensor's name: "0", "weight"."""
    unused_quantization: Mapping[str, Quantization] = field(default_factory=dict)
    """The trained ranges of weights, while their layer runs in float."""
    after: tuple[str, ...] = ()
    """Control inputs. Preparation leaves none."""
    sources: tuple[str, ...] = ()
    """The nodes of the user's model that this one stands for; empty if that is just `name`."""
    rules: tuple[str, ...] = ()
    """The rules that made this layer, oldest first."""
    computes: tuple[str | None, ...] = ()
    """Per output of a layer, the text of its `Counterpart` in the prepared graph, if it has one."""
    problem: str = ""
    """Why preparation could not make sense of this node."""
    stated_shapes: tuple[Shape | None, ...] = ()
    """For an op that netrans does not know, what the file says of its results; -1 is any size."""

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        if len(self.types) == 1:
            return (f"{self.name}:0",)
        return tuple([f"{self.name}:{port}" for port in range(len(self.types))])


class Port(NamedTuple):
    """An input or output of a graph: what the user calls it, and the tensor that carries it."""

    name: str
    tensor: Tensor


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes by name. Producers come before their readers, except in a graph as it was read."""

    nodes: Mapping[str, Node]
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    state: tuple[Array, ...] = ()
    """The first values of the last inputs. In a later run, the last outputs feed those."""

    @classmethod
    def of(
        cls, nodes: Iterable[Node], inputs: Iterable[Port] = (), outputs: Iterable[Port] = ()
    ) -> "Graph":
        return cls({node.name: node for node in nodes}, tuple(inputs), tuple(outputs))

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes.values())

    @property
    def own_inputs(self) -> tuple[Port, ...]:
        """The inputs before those of the state."""
        return self.inputs[: len(self.inputs) - len(self.state)]

    @property
    def own_outputs(self) -> tuple[Port, ...]:
        return self.outputs[: len(self.outputs) - len(self.state)]

    @property
    def state_ports(self) -> list[tuple[Port, Port]]:
        """Each input of the state, with the output that feeds it in the next run."""
        inputs, outputs = self.inputs[len(self.own_inputs) :], self.outputs[len(self.own_outputs) :]
        return list(zip(inputs, outputs, strict=True))

    def producer(self, tensor: Tensor) -> Node:
        return self.nodes[node_name(tensor)]

    def type(self, tensor: Tensor) -> TensorType | None:
        name, _, port = tensor.rpartition(":")
        node = self.nodes[name]
        if port in node.blobs:
            return TensorType.of(node.blobs[port])
        return node.types[int(port)] if int(port) < len(node.types) else None

    @cached_property
    def types(self) -> Mapping[Tensor, TensorType | None]:
        """Those of all tensors, and of the blobs of layers. Only for a graph that is finished."""
        types = {
            x: known for node in self for x, known in zip(node.outputs, node.types, strict=True)
        }
        for node in (x for x in self if x.blobs and x.op not in CONSTANT_BLOB):
            types.update((f"{node.name}:{k}", TensorType.of(x)) for k, x in node.blobs.items())
        return types

    def constant(self, tensor: Tensor) -> Array | None:
        """The value of a constant or a blob. Shared, and perhaps a view of a file: do not write."""
        name, _, port = tensor.rpartition(":")
        node = self.nodes[name]
        return node.blobs.get(CONSTANT_BLOB.get(node.op, port))

    def quantization(self, tensor: Tensor) -> Quantization | None:
        name, _, port = tensor.rpartition(":")
        return self.nodes[name].quantization.get(port)

    @cached_property
    def is_quantized(self) -> bool:
        """Whether any tensor or blob is quantized."""
        return any(node.quantization for node in self)

    @cached_property
    def is_quantized_per_channel(self) -> bool:
        return any(len(x.scale) > 1 for node in self for x in node.quantization.values())

    @cached_property
    def readers(self) -> Mapping[Tensor, list[Node]]:
        """The nodes that read each tensor, once per edge. An unread tensor is absent."""
        readers: dict[Tensor, list[Node]] = {}
        for node in self:
            for tensor in node.inputs:
                readers.setdefault(tensor, []).append(node)
        return readers


def dtype_of(array: Array) -> str:
    return _dtype_name(array.dtype)


@cache
def _dtype_name(dtype: Any) -> str:
    """Cached, as NumPy works a name out anew each time, in Python."""
    return "string" if dtype.kind in "OSU" else str(dtype.name)


def node_name(tensor: Tensor) -> str:
    return tensor.rpartition(":")[0]
