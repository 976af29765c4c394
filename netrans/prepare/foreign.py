"""Replaces a node of another format with the ops of the source dialect that it stands for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from netrans import ops
from netrans.ir.foreign import ForeignNode, op_type
from netrans.ir.graph import Array, Attrs, Node, Quantization, Tensor, TensorType
from netrans.prepare.builder import Builder, part_of
from netrans.prepare.values import TensorList, Value, tensors_in
from netrans.support.errors import Refusal

_MALFORMED = (*ops.MALFORMED, AttributeError)  # the last, for an operand that is left out


def translated(
    builder: Builder,
    node: ForeignNode,
    origin: Node,
    inputs: Sequence[Value],
    evaluate: Callable[[Node, list[Value]], Sequence[Value]],
) -> Sequence[Value]:
    """The node's results. `origin` is its copy in this call or step of a loop."""
    reads = tensors_in(inputs)
    try:
        results = node.translate(_Expansion(builder, origin, evaluate), inputs)
        if len(results) >= len(node.types):
            return results[: len(node.types)]
        problem = f"only {len(results)} of its {len(node.types)} outputs can be converted"
    except _Untyped as untyped:
        reads, problem = list(dict.fromkeys([*reads, untyped.tensor])), ""
    except ops.OpError as error:
        problem = str(error)
    except _MALFORMED as error:
        problem = f"its operands and attributes do not fit it: {error}"
    except Refusal as refusal:
        own = (origin.sources or (origin.name,))[0]
        blockers = [
            x if x.node != own else replace(x, op=op_type(node.op)) for x in refusal.blockers
        ]
        raise Refusal(blockers, refusal.advice) from None
    plain = Node(origin.name, node.op, types=node.types, sources=origin.sources)
    return builder.refuse(plain, reads, problem)


@dataclass
class _Untyped(Exception):
    """The fault lies with this tensor's producer, or before it."""

    tensor: Tensor


@dataclass
class _Expansion:
    builder: Builder
    origin: Node
    evaluate: Callable[[Node, list[Value]], Sequence[Value]]

    def apply(
        self, op: str, inputs: Sequence[Value], attrs: Attrs, results: int, role: str
    ) -> Sequence[Value]:
        self.builder.charge(results)
        origin = part_of(self.origin, role) if role else self.origin
        return self.evaluate(self.builder.like(origin, op, attrs, results), list(inputs))

    def constant(self, array: Array, quantization: Quantization | None) -> Value:
        return self.builder.constant(part_of(self.origin, "Const"), array, quantization)

    def type(self, handle: Value) -> TensorType:
        if isinstance(handle, TensorList):
            raise ops.OpError("it cannot take a sequence")
        (tensor,) = tensors_in([handle])
        if (known := self.builder.types[tensor]) is None:
            raise _Untyped(tensor)
        if isinstance(handle, str):
            return known
        sizes = zip(known.shape, handle.counts, strict=True)
        return TensorType(tuple(-1 if count else size for size, count in sizes), known.dtype)

    def value(self, handle: Value) -> Array | None:
        self.type(handle)
        return self.builder.values.get(handle) if isinstance(handle, str) else None

    def operands(self, handle: Value, op: str) -> Sequence[Value]:
        node = self.builder.producer(handle) if isinstance(handle, str) else None
        return node.inputs if node and node.op == op else ()
