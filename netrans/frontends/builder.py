"""What a front end writes its translations with: ops of the source dialect, on typed values.

    def hard_swish(b: Builder, x: Value) -> Value:
        return x * b("Relu6", x + 3) / 6

`ForeignNode(..., translate=translation(hard_swish))` is then a node of a Source's graph.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from netrans.ir.foreign import Expansion, Handle
from netrans.ir.graph import Array, Attrs, Quantization, Shape
from netrans.ops.checks import axis_of, require
from netrans.ops.table import OpError
from netrans.support import limits

Operand: TypeAlias = "Value | ArrayLike"
Results: TypeAlias = "Value | Sequence[Value]"


def translation(
    function: Callable[..., Results],
) -> Callable[[Expansion, Sequence[Handle]], Sequence[Handle]]:
    """For `ForeignNode.translate`. The function takes a Builder, and a Value for each input."""

    def translate(expansion: Expansion, inputs: Sequence[Handle]) -> Sequence[Handle]:
        b = Builder(expansion)
        results = function(b, *(b.given(handle) for handle in inputs))
        values = [results] if isinstance(results, Value) else results
        if values and all(x.port == i for i, x in enumerate(values) if x.node is values[0].node):
            values[0].node.role = ""  # so that a tensor of the file keeps its name
        return [value.handle for value in values]

    return translate


@dataclass(slots=True, eq=False)
class _Node:
    """It is added only when a result is needed: by then it is known whether it is the last."""

    op: str = ""
    inputs: Sequence[Handle] = ()
    attrs: Attrs | None = None
    count: int = 1
    role: str = ""
    results: Sequence[Handle] | None = None


class Builder:
    """Adds ops for one node. An operand that is no Value is a constant, int32 if it is whole."""

    def __init__(self, expansion: Expansion) -> None:
        self.expansion = expansion
        self.step: int | None = None
        """While a recurrence is unrolled, the step that new nodes belong to."""

    def __call__(self, op: str, /, *operands: Operand, **attrs: Any) -> "Value":
        return self.several(op, 1, *operands, **attrs)[0]

    def several(self, op: str, count: int, /, *operands: Operand, **attrs: Any) -> list["Value"]:
        """An op with `count` results."""
        require(count <= limits.NODES, f"it has over {limits.NODES:,} parts")
        inputs = [(x if isinstance(x, Value) else self.constant(x)).handle for x in operands]
        role = op if self.step is None else f"step_{self.step}/{op}"
        node = _Node(op, inputs, attrs, count, role)
        return [Value(self, node, port) for port in range(count)]

    def given(self, handle: Handle) -> "Value":
        return Value(self, _Node(results=[handle]), 0)

    def constant(
        self, value: ArrayLike, dtype: str | None = None, quantization: Quantization | None = None
    ) -> "Value":
        array = np.asarray(value, dtype)
        if dtype is None and (array.dtype.kind == "i" or not array.size):
            array = np.asarray(array.tolist(), "int32").reshape(array.shape)
        return self.given(self.expansion.constant(array, quantization))

    def concat(self, parts: Sequence["Value"], axis: int) -> "Value":
        return parts[0] if len(parts) == 1 else self("ConcatV2", *parts, axis, N=len(parts))

    def stack(self, parts: Sequence["Value"], axis: int = 0) -> "Value":
        return self("Pack", *parts, axis=axis, N=len(parts))


def _binary(op: str, reflected: bool = False) -> Callable[["Value", Operand], "Value"]:
    def apply(x: "Value", other: Operand) -> "Value":
        return x.b(op, x.like(other), x) if reflected else x.b(op, x, x.like(other))

    return apply


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """A tensor. In arithmetic, a number or an array takes the tensor's dtype."""

    b: Builder
    node: _Node
    port: int

    __array_ufunc__ = None  # an array on the left leaves the operation to this class
    __add__, __radd__ = _binary("AddV2"), _binary("AddV2", reflected=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("RealDiv"), _binary("RealDiv", reflected=True)
    __mod__, __pow__ = _binary("FloorMod"), _binary("Pow")
    __lt__, __le__ = _binary("Less"), _binary("LessEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterEqual")
    equals, maximum, minimum = _binary("Equal"), _binary("Maximum"), _binary("Minimum")

    def __neg__(self) -> "Value":
        return self.b("Neg", self)

    @property
    def handle(self) -> Handle:
        node = self.node
        if node.results is None:
            apply = self.b.expansion.apply
            node.results = apply(node.op, node.inputs, node.attrs or {}, node.count, node.role)
        return node.results[self.port]

    @property
    def dtype(self) -> str:
        return self.b.expansion.type(self.handle).dtype

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def sizes(self) -> Shape:
        """The shape, with -1 for a size that depends on data."""
        return self.b.expansion.type(self.handle).shape

    @property
    def shape(self) -> Shape:
        return tuple(map(self.size, range(self.rank)))

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def value(self) -> Array | None:
        """None unless it is a constant."""
        return self.b.expansion.value(self.handle)

    def operands(self, op: str) -> list["Value"]:
        """Those from which this op made the tensor; none if something else made it."""
        return list(map(self.b.given, self.b.expansion.operands(self.handle, op)))

    def size(self, axis: int) -> int:
        size = self.sizes[self.axis(axis)]
        require(size >= 0, "it cannot take a tensor whose length depends on data")
        return size

    def axis(self, axis: int) -> int:
        return axis_of(axis, self.rank)

    def known(self, role: str) -> Array:
        if (value := self.value) is None:
            raise OpError(f"its {role} must be constant, but is computed at run time")
        return value

    def like(self, other: Operand) -> "Value":
        return other if isinstance(other, Value) else self.b.constant(other, self.dtype)

    def cast(self, dtype: str) -> "Value":
        return self if self.dtype == dtype else self.b("Cast", self, SrcT=self.dtype, DstT=dtype)

    def reshape(self, shape: Iterable[int]) -> "Value":
        sizes = tuple(shape)
        return self if sizes == self.sizes and -1 not in sizes else self.b("Reshape", self, sizes)

    def transpose(self, order: Iterable[int]) -> "Value":
        axes = list(order)
        return self if axes == list(range(self.rank)) else self.b("Transpose", self, axes)

    def moveaxis(self, source: int, destination: int) -> "Value":
        order = [axis for axis in range(self.rank) if axis != self.axis(source)]
        order.insert(self.axis(destination), self.axis(source))
        return self.transpose(order)

    def along(self, axis: int, rank: int) -> "Value":
        """A vector, shaped to broadcast along one axis of a tensor of this rank."""
        return self.reshape([math.prod(self.shape), *[1] * (rank - 1 - axis_of(axis, rank))])

    def clip(self, low: Operand, high: Operand) -> "Value":
        return self.maximum(low).minimum(high)

    def where(self, condition: "Value", otherwise: Operand) -> "Value":
        return self.b("SelectV2", condition, self, self.like(otherwise))

    def gather(self, indices: Operand, axis: int) -> "Value":
        return self.b("GatherV2", self, indices, self.axis(axis))

    def pad(self, amounts: Sequence[Sequence[int]], fill: Operand = 0) -> "Value":
        """`amounts` has a pair for each axis. A negative amount is cut off."""
        if min(map(min, amounts), default=0) < 0:
            kept = {i: slice(max(-a, 0), min(z, 0) or None) for i, (a, z) in enumerate(amounts)}
            return self.pad(np.maximum(amounts, 0).tolist(), fill).index(kept)
        if not any(map(any, amounts)):
            return self
        filler = self.like(fill).reshape(())
        if filler.value == 0:
            return self.b("Pad", self, amounts)
        return self.b("PadV2", self, amounts, filler)

    def index(self, items: Mapping[int, int | slice]) -> "Value":
        """Python's indexing, by axis."""
        parts = [items.get(axis, slice(None)) for axis in range(self.rank)]
        if all(part in (slice(None), slice(0, None), slice(0, None, 1)) for part in parts):
            return self
        spans = [x if isinstance(x, slice) else slice(x, x + 1) for x in parts]
        return self.b(
            "StridedSlice",
            self,
            [span.start or 0 for span in spans],
            [span.stop or 0 for span in spans],
            [1 if span.step is None else span.step for span in spans],
            begin_mask=_mask(span.start is None for span in spans),
            end_mask=_mask(span.stop is None for span in spans),
            shrink_axis_mask=_mask(not isinstance(part, slice) for part in parts),
        )

    def split(self, sizes: Sequence[int], axis: int) -> list["Value"]:
        if len(sizes) == 1 and sizes[0] == self.size(axis):
            return [self]
        count = len(sizes)
        if len(set(sizes)) == 1 and sum(sizes) == self.sizes[axis]:
            return self.b.several("Split", count, self.axis(axis), self, num_split=count)
        return self.b.several("SplitV", count, self, sizes, self.axis(axis), num_split=count)

    def unstack(self, axis: int = 0) -> list["Value"]:
        count = self.size(axis)
        return self.b.several("Unpack", count, self, num=count, axis=self.axis(axis))


def check_table(*sizes: int) -> None:
    """For a table of indices or weights that a translation is about to compute."""
    require(
        math.prod(sizes) * np.dtype(float).itemsize <= limits.CONSTANT_BYTES,
        f"it needs a table past the limit of {limits.CONSTANT_BYTES:,} bytes",
    )


def _mask(flags: Iterable[bool]) -> int:
    return sum(flag << position for position, flag in enumerate(flags))
