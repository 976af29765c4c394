"""What the table says about one kind of layer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from netrans.ir.graph import Array, Attrs, Node, Shape, TensorType

FLOAT32 = frozenset({"float32"})
FLOATS = FLOAT32 | {"float16", "float64"}
SIGNED = FLOATS | {"int8", "int16", "int32", "int64"}
NUMBERS = SIGNED | {"uint8", "uint16", "uint32"}
BOOL = frozenset({"bool"})
DTYPES = NUMBERS | BOOL
INDICES = frozenset({"int32", "int64"})


class LayerError(Exception):
    """Why a layer cannot be built or run."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise LayerError(reason)


class Parameter(NamedTuple):
    coerce: Callable[[Any], Any]
    """Gives the value as a node holds it, or raises ValueError with what was expected."""
    default: Any
    """The vendor's; `...` if there is none."""
    type: str
    """What it takes, in the words of the reference."""


@dataclass(slots=True)
class Layer:
    """A layer as the table's functions see it. `layer["name"]` is a parameter."""

    parameters: Attrs
    inputs: Sequence[TensorType]
    blobs: Mapping[str, Array]
    outputs: int

    def __getitem__(self, parameter: str) -> Any:
        return self.parameters[parameter]

    @property
    def shape(self) -> Shape:
        return self.inputs[0].shape

    @property
    def dtype(self) -> str:
        return self.inputs[0].dtype

    @property
    def rank(self) -> int:
        return len(self.inputs[0].shape)

    def like(self, shape: Sequence[int]) -> TensorType:
        return TensorType(tuple(shape), self.dtype)

    def axis(self, parameter: str, rank: int | None = None) -> int:
        """A parameter that names an axis, counted from the front."""
        return _from_front(parameter, self[parameter], self.rank if rank is None else rank)

    def axes(self, parameter: str) -> tuple[int, ...]:
        axes = tuple([_from_front(parameter, axis, self.rank) for axis in self[parameter]])
        require(len(set(axes)) == len(axes), f"{parameter} names an axis twice")
        return axes

    def ranked(self, *ranks: int) -> Shape:
        """The shape of the first input, which must have one of these ranks."""
        if self.rank not in ranks:
            wanted = " or ".join(map(str, ranks))
            raise LayerError(f"the input must have rank {wanted}, but it is {self.inputs[0]}")
        return self.shape

    def blob_shape(self, name: str, rank: int) -> Shape:
        require(name in self.blobs, f"the blob {name} is missing")
        shape = self.blobs[name].shape
        require(len(shape) == rank, f"the blob {name} must have rank {rank}, not {len(shape)}")
        return shape


Types: TypeAlias = TensorType | list[TensorType]
Compute: TypeAlias = Callable[..., Any]
"""From the layer and its input arrays to an array, or to a list of them."""


def same_type(layer: Layer) -> TensorType:
    return layer.inputs[0]


def _nothing(layer: Layer) -> dict[str, Any]:
    return {}


class Kind(NamedTuple):
    name: str
    compute: Compute | None
    """What the vendor's runtime computes, traps included; None if that is not known."""
    infer: Callable[[Layer], Types] = same_type
    """The shape function. It refuses what the vendor's runtime fails on."""
    parameters: Mapping[str, Parameter] = MappingProxyType({})
    inputs: int | range = 1
    dtypes: frozenset[str] = FLOATS
    """What the inputs that carry data may be. They must all be the same."""
    index_inputs: tuple[int, ...] = ()
    """Ports that take integers, whatever the data's dtype."""
    condition_inputs: tuple[int, ...] = ()
    blobs: tuple[str, ...] = ()
    blob_shapes: Callable[[Layer], Mapping[str, Shape]] = _nothing
    """The blobs that this layer needs."""
    channel_axis: int = -1
    """The axis of its weight along which the output channels lie."""
    derived: tuple[str, ...] = ()
    """The parameters that follow from the blobs and the inputs."""
    derive: Callable[[Layer], Attrs] = _nothing
    ignored: tuple[str, ...] = ()
    """Parameters that the vendor writes and never reads."""
    traps: Callable[[Layer], None] | None = None
    """Refuses the forms that the vendor gets wrong. Such a layer may be read, but not written."""
    rewrite: Callable[[Layer], Attrs] = _nothing
    """Parameters to write in place of those given, which mean the same but may be misread."""
    changes_nothing: Callable[[Layer, TensorType], bool] | None = None
    cost: Callable[[Layer, TensorType], int] | None = None
    commutes: bool = False

    def is_identity(self, node: Node, input_types: Sequence[TensorType]) -> bool:
        """Whether the node's only output equals its first input."""
        if self.changes_nothing is None or node.types != tuple(input_types[:1]):
            return False
        return self.changes_nothing(_layer(node, input_types), input_types[0])

    def macs(self, node: Node, input_types: Sequence[TensorType]) -> int:
        """Multiply-accumulates in products with weights or with another tensor."""
        if self.cost is None or node.types[0] is None:
            return 0
        return self.cost(_layer(node, input_types), node.types[0])

    def run(self, node: Node, arrays: Sequence[Array]) -> list[Array]:
        """The node's outputs, before any quantization."""
        if self.compute is None:
            raise LayerError(f"what {self.name} computes is not known")
        with np.errstate(all="ignore"):
            results = self.compute(_layer(node, [TensorType.of(a) for a in arrays]), *arrays)
            results = results if isinstance(results, list) else [results]
            return [
                np.asarray(result).astype(type_.dtype, copy=False)
                for result, type_ in zip(results, node.types, strict=False)
                if type_
            ]


def always(layer: Layer, result: TensorType) -> bool:
    """The `changes_nothing` of a kind that is the identity whenever it keeps the type."""
    return True


def broadcast(*shapes: Shape) -> Shape:
    result = shapes[0]
    for shape in shapes[1:]:
        if shape != result:
            rank = max(len(shape), len(result))
            pairs = list(zip(*[(1,) * (rank - len(s)) + s for s in (result, shape)], strict=True))
            if any(a != b and 1 not in (a, b) for a, b in pairs):
                raise LayerError(f"the shapes {list(result)} and {list(shape)} do not broadcast")
            result = tuple([b if a == 1 else a for a, b in pairs])
    return result


def replaced(shape: Shape, axis: int, *sizes: int) -> Shape:
    """The shape with any number of sizes in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def _from_front(parameter: str, axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise LayerError(f"{parameter} {axis} is not an axis of a tensor of rank {rank}")
    return axis % rank


def _layer(node: Node, input_types: Sequence[TensorType]) -> Layer:
    return Layer(node.attrs, input_types, node.blobs, len(node.types))
