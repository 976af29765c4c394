"""The table of translations, and how one is called.

A translation takes a Builder, the node's inputs by position (None for one that is left out) and
its attributes by keyword. So a parameter that was an attribute in one opset and is an input in the
next needs no case of its own, and an attribute that the function does not name is refused. One
that names `opset` or `outputs` is also told the node's opset, or how many outputs it has.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from netrans.frontends import quantized
from netrans.frontends.builder import Builder, Results, Value
from netrans.frontends.onnx import protos
from netrans.ops.checks import require

Ints: TypeAlias = Value | Sequence[int]
"""An input that must be constant, or an attribute."""
F = TypeVar("F", bound=Callable[..., Results])

NEWEST_OPSET = 29
UNREADABLE = "<not plain numbers>"
"""The value of an attribute that holds a type, or a tensor of strings or of narrow floats."""
TRANSLATIONS: dict[str, Callable[..., Results]] = {}
_PICKING = frozenset({
    "Clip", "Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GlobalMaxPool", "MaxPool",
    "Reshape", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze",
})  # fmt: skip


def translates(*ops: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        TRANSLATIONS.update(dict.fromkeys(ops, function))
        return function

    return register


def define(**translations: Callable[..., Results]) -> None:
    TRANSLATIONS.update(translations)


@dataclass(frozen=True)
class Call:
    """One node, but for its inputs."""

    op: str
    version: int
    given: tuple[bool, ...]
    """For each position, whether it has an input."""
    attributes: Mapping[str, Any]
    outputs: int

    def with_gaps(self, inputs: Iterable[Value]) -> list[Value | None]:
        """Further inputs, which subgraphs read, come last."""
        rest = iter(inputs)
        operands = [next(rest) if is_given else None for is_given in self.given]
        return [*operands, *rest]

    def __call__(self, b: Builder, *inputs: Value) -> Results:
        function = TRANSLATIONS[self.op]
        names = _parameters(function)
        keywords = {"opset": self.version, "outputs": self.outputs}
        keywords = {name: value for name, value in keywords.items() if name in names}
        for name, value in self.attributes.items():
            keyword = re.sub("(?<=[a-z])[A-Z]", lambda x: f"_{x[0].lower()}", name)
            is_known = keyword in names or "**" in names
            require(is_known, f"its attribute {name} is unknown, and could change the result")
            keywords[keyword] = value
        operands = self.with_gaps(inputs)
        while operands and operands[-1] is None:
            operands.pop()
        with np.errstate(all="ignore"):
            data = next(iter(operands), None) if self._picks_values else None
            if data and (grid := quantized.range_of(data)):
                return _on_reals(partial(function, b, **keywords), operands, *grid)
            return function(b, *operands, **keywords)

    @property
    def _picks_values(self) -> bool:
        is_nearest = self.op == "Resize" and self.attributes.get("mode", "nearest") == "nearest"
        return self.op in _PICKING or is_nearest


def _on_reals(
    function: Callable[..., Results], operands: Sequence[Value | None], scale: Value, zero: Value
) -> Results:
    """An op that picks among codes picks among their real values, so the codes keep their range."""
    reals = [
        quantized.dequantize(x, scale, zero) if x and x.dtype == zero.dtype else x for x in operands
    ]
    found = function(*reals)
    results = [found] if isinstance(found, Value) else found
    return [quantized.quantize(y, scale, zero) if y.is_float else y for y in results]


@cache
def _parameters(function: Callable[..., Results]) -> frozenset[str]:
    """With `**` if it hands other attributes on to a function that names them."""
    parameters = inspect.signature(function).parameters.values()
    return frozenset("**" if x.kind is x.VAR_KEYWORD else x.name for x in parameters)


def ints(given: Ints | int | None, role: str) -> list[int]:
    """Empty for an input that is left out."""
    values = given.known(role) if isinstance(given, Value) else () if given is None else given
    return [int(x) for x in np.ravel(values).tolist()]


def integer(given: Value | int, role: str) -> int:
    values = ints(given, role)
    require(len(values) == 1, f"its {role} must be one number")
    return values[0]


def plain_dtype(code: int) -> str:
    dtype = protos.dtype_name(code)
    require(dtype in protos.PLAIN_DTYPES, f"its result cannot be of type {dtype}")
    return dtype
