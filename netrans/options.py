"""How a model is to be read and cut, and which rules apply to it."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from netrans.support.errors import NetransError

PathLike: TypeAlias = str | os.PathLike[str]
AnyModel: TypeAlias = PathLike | Callable[..., Any]
"""A file or folder, or else a Keras model or a `tf.function` of the calling program."""
TARGETS = ("npu", "tflite")
LEVELS = (0, 1, 2)


class ModelOptions(TypedDict, total=False):
    """The keyword arguments of every function that takes a model."""

    inputs: Sequence[str] | Mapping[str, Sequence[int] | None]
    """Names, each with or without a shape as in `"x:0[1,224,224,3]"`; or shapes by name."""
    outputs: Sequence[str]
    before_nms: bool
    """End a detector at its decoded boxes and scores."""
    fix: Mapping[str, Any]
    """Values for placeholders."""
    signature: str | None
    tags: Sequence[str]
    keep_state: bool
    """Let a TFLite op that takes a whole sequence go on from the state of the run before."""
    rules: Sequence[PathLike]
    rulers: Sequence[PathLike]
    disable: Sequence[str]
    trust: Sequence[str]
    functions: Mapping[str, Callable[..., Any]]
    """Functions that your rules and queries may call, by name."""
    target: str
    chip: str | None
    """By the vendor's name or a board's. With none, the model is right on every chip."""


@dataclass(frozen=True)
class Options:
    inputs: Mapping[str, tuple[int, ...] | None] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    before_nms: bool = False
    fix: Mapping[str, Any] = field(default_factory=dict)
    signature: str | None = None
    tags: tuple[str, ...] = ()
    keep_state: bool = False
    rules: tuple[Path, ...] = ()
    rulers: tuple[Path, ...] = ()
    disable: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    target: str = "npu"
    chip: str | None = None

    @property
    def narrowest_target(self) -> str:
        """The chip, if the model is for the NPU and one is named; or else the exporter."""
        return self.chip if self.chip and self.target == "npu" else self.target

    @classmethod
    def of(cls, given: ModelOptions) -> "Options":
        values: dict[str, Any] = dict(given)
        for name in ("outputs", "tags", "disable", "trust"):
            values[name] = _several(values.get(name, ()))
        for name in ("rules", "rulers"):
            values[name] = tuple(dict.fromkeys(map(Path, _several(values.get(name, ())))))
        values["inputs"] = _inputs(given.get("inputs", ()))
        options = cls(**values)
        for name, shape in options.inputs.items():
            if shape and min(shape) < 1:
                raise NetransError(f"each size of the input {name} must be 1 or more: {[*shape]}")
        if options.target not in TARGETS:
            raise NetransError(f"the target is {' or '.join(TARGETS)}, not {options.target}")
        return options


def _several(items: Any) -> tuple[Any, ...]:
    return (items,) if isinstance(items, str | os.PathLike) else tuple(items)


def _inputs(
    given: Iterable[str] | Mapping[str, Sequence[int] | None],
) -> dict[str, tuple[int, ...] | None]:
    if isinstance(given, Mapping):
        return {name: None if x is None else tuple(map(int, x)) for name, x in given.items()}
    inputs: dict[str, tuple[int, ...] | None] = {}
    for name, shape in map(_parse_input, _several(given)):
        if inputs.setdefault(name, shape) != shape:
            raise NetransError(f"the input {name} is given twice, with different shapes")
    return inputs


def _parse_input(text: str) -> tuple[str, tuple[int, ...] | None]:
    name, bracket, rest = text.strip().rpartition("[")
    if not bracket:
        return rest, None
    if not re.fullmatch(r"(\s*\d{1,18}\s*,)*\s*(\d{1,18}\s*)?\]", rest):
        example = shlex.quote(f"{name.strip()}[1,224,224,3]")
        raise NetransError(f"the shape in {text} must be whole numbers, as in {example}")
    return name.strip(), tuple(map(int, re.findall(r"\d+", rest)))
