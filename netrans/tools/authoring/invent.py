"""Invents examples from a rule's own pattern, by random search.

Operands and attributes are drawn one term at a time, until the op table accepts the term. Guards on
constants, shapes and dtypes steer the draw; whether the others hold shows when the rule is tried.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from netrans import ops
from netrans.datalog.expressions import Env, evaluator, spread_operand
from netrans.datalog.printer import name_text, value_text
from netrans.datalog.syntax import ANONYMOUS, REST, Expr, Var, children, free_variables, is_operator
from netrans.datalog.values import NO_VALUE, array, plain
from netrans.ir.graph import Shape
from netrans.ops import Operand
from netrans.ops.signatures import Argument, Definition, default_attrs, definition
from netrans.rulebook.functions import PUBLIC
from netrans.tools.authoring.patterns import FlatTerm, Pattern

_MOST_TERMS = 24  # chance hardly ever fits more together
_DRAWS_PER_TERM = 60
_SHAPES = ((2, 3, 4), (3, 4), (1, 4, 6, 4), (5,), (2, 4, 4, 3), (3, 3), (1, 4, 4, 2, 3), (2, 3, 3))
_RANGES = ((-2, 2), (-2, 2), (0.1, 0.9), (1.1, 3))
_NUMBERS = (-1.5, -1.0, 0.0, 0.1, 0.25, 0.5, 1.0, 2.0, 3.0, 6.0)
_BY_NAME: dict[str, tuple[Any, ...]] = {
    "padding": ("SAME", "VALID"),
    "data_format": ("NHWC", "NHWC", "NCHW", "NDHWC"),
    "mode": ("REFLECT", "SYMMETRIC"),
    "explicit_paddings": ((),),
    "out_type": ("int32", "int64"),
    "num_bits": (4, 8),
    "sorted": (True,),  # or the order is undefined
}
_BY_KIND: dict[str, tuple[Any, ...]] = {
    "bool": (False, True),
    "int": (-1, 0, 1, 2, 3),
    "float": (0.001, 0.1, 0.5, 1.5),
    "type": ("float32", "int32", "bool"),
    "list(int)": ((1, 1, 1, 1), (1, 2, 2, 1), (1, 2, 1, 1), (1, 1, 1, 1, 1), (1, 2, 2, 2, 1), ()),
}
_RANGES_BY_NAME = {
    **dict.fromkeys(("min", "input_min", "min_range", "clip_value_min"), (-3, -0.5)),
    **dict.fromkeys(("max", "input_max", "max_range", "clip_value_max"), (0.5, 3)),
}
_SORTED = ("sorted_inputs",)  # random values would leave the result undefined
_DATA_TYPES = ("T", "Tparams", "SrcT", "Ta", "Tb", "dtype")


@dataclass
class _Draft:
    """An example so far."""

    tensors: dict[str, Any] = field(default_factory=dict)
    """Per variable, an Operand or a list of variables. After an unknown op, types are guesses."""
    values: Env = field(default_factory=dict)
    literals: list[str] = field(default_factory=list)

    def copy(self) -> "_Draft":
        return _Draft(dict(self.tensors), dict(self.values), list(self.literals))


def invent(pattern: Pattern, rng: random.Random, attempt: int) -> str | None:
    """The body of an example, or None if this attempt fails. Early attempts are the plainest."""
    if len(pattern.terms) > _MOST_TERMS:
        return None
    dtype = "float32" if attempt % 4 < 2 else ("int32", "bool")[attempt % 2]
    shape = _SHAPES[attempt // 4 % len(_SHAPES)] if attempt % 4 != 1 else rng.choice(_SHAPES)
    inventor = _Inventor(pattern, rng, shape, dtype)
    draft: _Draft | None = _Draft()
    for term in pattern.terms:
        draft = draft and next(inventor.extensions(draft, term), None)
    return ", ".join(draft.literals) if draft else None


class _Inventor:
    def __init__(self, pattern: Pattern, rng: random.Random, shape: Shape, dtype: str) -> None:
        self._pattern = pattern
        self._rng = rng
        self._shape = shape
        self._dtype = dtype

    def extensions(self, draft: _Draft, term: FlatTerm) -> Iterator[_Draft]:
        """Ways to add a valid term to the draft."""
        known = definition(term.op)
        if known is None or any(argument.name in _SORTED for argument in known.inputs):
            return
        for _ in range(_DRAWS_PER_TERM):
            extended = draft.copy()
            try:
                self._add(extended, term, known)
            except (ops.OpError, *NO_VALUE):
                continue
            yield extended

    def _add(self, draft: _Draft, term: FlatTerm, known: Definition) -> None:
        names = self._inputs(draft, term, known)
        attrs = {
            x.name: self._filled(draft, x.value, self._attribute(x.name, known))
            for x in term.fields
            if x.name in known.kinds
        }
        if term.loose or any(x.name == REST for x in term.fields):
            implied = {name for x in known.inputs for name in (x.dtype, x.length)}
            for name in sorted(known.kinds.keys() - implied - attrs.keys()):
                if name not in known.defaults or self._rng.random() < 0.3:
                    attrs[name] = self._attribute(name, known)
        operands = [draft.tensors[name] for name in names]
        if op := ops.lookup(term.op):
            results = [Operand(*x) for x in op.infer({**default_attrs(term.op), **attrs}, operands)]
        else:
            results = [operands[0]._replace(value=None)] * len(known.outputs)
        if not all(np.prod(x.shape) for x in results) or len(results) < len(term.outputs):
            raise ValueError("the result is empty")
        outputs = self._outputs(draft, term, results)
        fields = [f"{name_text(name)}: {value_text(value)}" for name, value in attrs.items()]
        draft.literals.append(f"{outputs} = {name_text(term.op)}({', '.join(names + fields)})")

    def _outputs(self, draft: _Draft, term: FlatTerm, results: list[Operand]) -> str:
        names: list[str] = []
        for output in term.outputs:
            name = _name(output)
            if is_operator(output, "..."):
                count = len(results) - len(term.outputs) + 1
                draft.tensors[name] = [f"{name}_{i}" for i in range(count)]
            names += draft.tensors[name] if is_operator(output, "...") else [name]
        draft.tensors.update(zip(names, results, strict=False))
        return names[0] if len(names) == 1 else f"[{', '.join(names)}]"

    def _inputs(self, draft: _Draft, term: FlatTerm, known: Definition) -> list[str]:
        slots: list[tuple[str, Expr | None]] = []
        for operand in term.inputs:
            if is_operator(operand, "..."):
                count = self._rng.choice((2, 3))
                members = [f"{_name(operand)}_{i}" for i in range(count)]
                slots += [(x, None) for x in draft.tensors.setdefault(_name(operand), members)]
            elif isinstance(operand, Var):
                slots.append((operand.name, None))
            else:
                slots.append((f"K{len(draft.literals)}_{len(slots)}", operand))
        longer = len(slots) - len(known.inputs) + 1
        arguments = [x for x in known.inputs for _ in range(longer if x.length else 1)]
        for (name, literal), argument in zip(slots, arguments, strict=True):
            if name not in draft.tensors:
                placed = [draft.tensors[x] for x, _ in slots if x in draft.tensors]
                self._leaf(draft, name, literal, argument, known, placed)
        return [name for name, _ in slots]

    def _leaf(
        self,
        draft: _Draft,
        name: str,
        literal: Expr | None,
        argument: Argument,
        known: Definition,
        beside: Sequence[Operand],
    ) -> None:
        rng, hints = self._rng, self._pattern.hints.get(name, {})
        is_data = argument.dtype in _DATA_TYPES
        if is_data:
            dtype = self._dtype
        else:
            dtype = "int32" if argument.dtype in known.kinds else argument.dtype
            dtype = "float32" if argument.dtype == "U" else dtype
        if "dtype" in hints:
            dtype = self._filled(draft, hints["dtype"], dtype)
        like = beside[0].shape if beside else self._shape
        is_index = dtype.startswith("int") and not is_data
        number = rng.choice(_BY_KIND["int"] if dtype.startswith("int") else _NUMBERS)
        value: Any = None
        if literal is not None:
            value = self._filled(draft, literal, self._indices(like) if is_index else number)
        elif "scalar" in hints or "uniform" in hints:
            value = self._filled(draft, hints.get("scalar") or hints["uniform"], number)
        elif "values" in hints:
            value = self._filled(draft, hints["values"], plain(np.ravel(self._indices(like))))
            value = self._nested(value)
        elif is_index:
            value = self._indices(like)
        if value is not None:
            with np.errstate(invalid="ignore"):  # an infinity, in a try with integers
                data = array(value).astype(dtype)
            draft.tensors[name] = Operand.of(data)
            text = f"const({value_text(plain(data))}, dtype: {value_text(dtype)})"
        else:
            shape = self._hinted_shape(draft, hints, self._near(like) if beside else like)
            low, high = (-4, 5) if dtype.startswith("int") else rng.choice(_RANGES)
            if dtype.startswith("int") and rng.random() < 0.5:
                low = 1
            low, high = _RANGES_BY_NAME.get(argument.name, (low, high))
            options = [f"dtype: {value_text(dtype)}"] * (dtype != "float32")
            options += [f"low: {low}, high: {high}"] * (
                (low, high) != _RANGES[0] and dtype != "bool"
            )
            form = "weights" if "const" in hints else "input"
            draft.tensors[name] = Operand(shape, dtype)
            text = f"{form}({', '.join([*map(str, shape), *options])})"
        draft.literals.append(f"{name} = {text}")

    def _hinted_shape(self, draft: _Draft, hints: dict[str, Expr], shape: Shape) -> Shape:
        if "rank" in hints:
            rank = self._filled(draft, hints["rank"], len(shape))
            shape = shape if rank == len(shape) else self._sizes(shape, rank)
        return self._filled(draft, hints["shape"], shape) if "shape" in hints else shape

    def _near(self, like: Shape) -> Shape:
        """A shape that may suit a second operand: for broadcasting, a product or a convolution."""
        rng, other = self._rng, self._rng.choice((2, 5))
        return rng.choice([
            like,
            like,
            like[-1:],
            (),
            tuple(rng.choice((1, size)) for size in like),
            (*like[:-2], *like[-1:], other),
            (*like[-1:], other),
            (*[rng.choice((1, 2, 3)) for _ in like[2:]], *like[-1:], other),
            self._sizes(like, rng.randint(1, 4)),
        ])  # fmt: skip

    def _sizes(self, like: Shape, rank: int) -> Shape:
        return tuple(self._rng.choice((*like, 2)) for _ in range(rank))

    def _indices(self, like: Shape) -> Any:
        """Integers that may suit an axis, a permutation, a shape, paddings or indices."""
        rng, axes = self._rng, range(len(like))
        return rng.choice([
            rng.choice((-1, *axes)),
            rng.choice((-1, *axes)),
            tuple(sorted(rng.sample(axes, min(len(like), rng.randint(1, 2))))),
            tuple(rng.sample(axes, len(like))),
            tuple(rng.sample(like, len(like))),
            tuple(rng.randint(0, 1) for _ in like),
            tuple(rng.randint(1, 2) for _ in like),
            tuple((rng.randint(0, 1), rng.randint(0, 2)) for _ in like),
            (rng.randint(2, 7), rng.randint(2, 7)),
        ])  # fmt: skip

    def _nested(self, flat: tuple[Any, ...]) -> Any:
        """`values` flattens, so the constant may be a scalar or pairs just as well as a list."""
        forms: list[Any] = [flat, *flat[:1] * (len(flat) == 1)]
        if len(flat) % 2 == 0:
            forms.append(tuple(zip(flat[::2], flat[1::2], strict=True)))
        return self._rng.choice(forms)

    def _attribute(self, name: str, known: Definition) -> Any:
        default = [known.defaults[name]] if name in known.defaults else []
        choices = _BY_NAME.get(name) or _BY_KIND.get(known.kinds[name], ())
        return self._rng.choice([*default, *choices] or [None])

    def _filled(self, draft: _Draft, pattern: Expr, proposal: Any) -> Any:
        """A value that matches the pattern, taking its free parts from the proposal."""
        if isinstance(pattern, Var):
            if pattern.name == ANONYMOUS:
                return proposal
            if choices := self._pattern.choices.get(pattern.name):
                proposal = self._rng.choice(choices)
            return draft.values.setdefault(pattern.name, proposal)
        if not is_operator(pattern, "[]"):
            for name, variable in free_variables(pattern).items():
                self._filled(draft, variable, draft.values.get(name, self._rng.randint(1, 3)))
            return plain(evaluator(pattern, PUBLIC)(draft.values))
        parts, filled = children(pattern), list[Any]()
        offered = list(proposal) if isinstance(proposal, tuple) else []
        for position, part in enumerate(parts):
            if rest := spread_operand(part):
                count = max(0, len(offered) - (len(parts) - position - 1))
                filled += self._filled(draft, rest, tuple(offered[:count]))
                del offered[:count]
            else:
                item = offered.pop(0) if offered else self._rng.randint(1, 3)
                filled.append(self._filled(draft, part, item))
        return tuple(filled)


def _name(expr: Expr) -> str:
    return next(iter(free_variables(expr)))
