"""Nodes of another format, which become ops of the source dialect while the graph is prepared.

A translation waits until then because it needs what only preparation knows: the static shapes of
its operands, and which of them are constants.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from netrans.ir.graph import Array, Attrs, Node, Quantization, TensorType

Handle: TypeAlias = Any
"""A tensor or a tensor list of the graph that is being prepared."""


class Expansion(Protocol):
    """What preparation lets the translation of one node do. Faults are raised as OpError."""

    def apply(
        self, op: str, inputs: Sequence[Handle], attrs: Attrs, results: int, role: str
    ) -> Sequence[Handle]:
        """Adds a node named `name/role`. With no role, it takes the translated node's name."""

    def constant(self, array: Array, quantization: Quantization | None) -> Handle: ...

    def type(self, handle: Handle) -> TensorType:
        """A size that depends on data is -1."""

    def value(self, handle: Handle) -> Array | None:
        """None unless it is a constant."""

    def operands(self, handle: Handle, op: str) -> Sequence[Handle]:
        """Those of the node that gives this tensor; none unless that node is of this op."""


@dataclass(slots=True, eq=False)
class ForeignNode(Node):
    """Its op is spelt `format.Type`, such as `onnx.Conv`, and its attributes are the file's."""

    translate: Callable[[Expansion, Sequence[Handle]], Sequence[Handle]] = field(kw_only=True)


def op_type(op: str) -> str:
    """An op as its own format spells it."""
    return op.partition(".")[2] or op
