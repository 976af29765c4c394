"""Conditionals. A known condition takes one branch; any other evaluates both, and selects.

In TF 1 form, Switch and Merge do not delimit their branches. Each value therefore carries a guard,
the conditions under which TensorFlow would compute it, and a Merge selects by those.
"""

from collections.abc import Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from netrans.graph.model import Node, Tensor
from netrans.tf.prepare.builder import Builder
from netrans.tf.prepare.simplify import simplified
from netrans.tf.prepare.values import TensorList, Value, tensors_in

Guard: TypeAlias = frozenset[tuple[Tensor, bool]]
"""Scalar conditions, and the value that each must have."""
ALWAYS: Guard = frozenset()


def truth(builder: Builder, origin: Node, condition: Value) -> Tensor:
    """A condition as a boolean scalar."""
    known = builder.types[condition] if isinstance(condition, str) else None
    if isinstance(condition, TensorList):
        return _failed(builder, origin, [condition], "its condition is a list")
    if known is None or known == ((), "bool"):
        return condition
    if known.shape:  # TensorFlow asks only whether it is empty
        return builder.constant(origin, np.array(0 not in known.shape))
    return builder.derive(origin, "Cast", [condition], SrcT=known.dtype, DstT="bool")[0]


def decided(builder: Builder, condition: Tensor) -> bool | None:
    value = builder.values.get(condition)
    return None if value is None else bool(value)


def cases(builder: Builder, origin: Node, index: Value, count: int) -> list[Tensor]:
    """For each branch of a Case but the last, which is the default, whether it is taken."""
    return [
        truth(builder, origin, builder.derive(origin, "Equal", [*tensors_in([index]), number])[0])
        for number in (builder.constant(origin, np.array(i, "int32")) for i in range(count - 1))
    ]


def both(builder: Builder, origin: Node, first: Tensor, second: Tensor) -> Tensor:
    node = Node(origin.name, "LogicalAnd", sources=origin.sources)
    return simplified(builder, node, [first, second])[0]


def choose(builder: Builder, origin: Node, condition: Tensor, yes: Value, no: Value) -> Value:
    taken = decided(builder, condition)
    if taken is not None or yes == no:
        return no if taken is False else yes
    if isinstance(yes, str) and isinstance(no, str):
        return _choose_tensor(builder, origin, condition, yes, no)
    if isinstance(yes, str) or isinstance(no, str) or yes.size != no.size:
        return _failed(builder, origin, [condition, yes, no], "the size of a list depends on data")
    builder.charge(yes.written // 50)
    chosen = []
    for index in sorted({index for side in (yes, no) for index, _ in side.items()}):
        first, second = yes.get(index), no.get(index)
        if first != second:
            builder.charge(1)
            item = first or second or ""
            known = builder.types[item]
            unwritten = builder.filled(origin, known, 0) if known else item
            sides = first or unwritten, second or unwritten
            chosen.append((index, _choose_tensor(builder, origin, condition, *sides)))
    return no.with_items(chosen)


def tests_of(
    builder: Builder, origin: Node, guards: Sequence[Guard]
) -> tuple[list[tuple[int, Tensor]], Guard]:
    """A Merge's arms, each with the condition that picks it, and the guard that they share.

    The last arm needs no test, so it is the one whose test would cost the most.
    """
    common = frozenset.intersection(*guards)
    own = [guard - common for guard in guards]

    def cost(arm: int) -> tuple[bool, int]:
        return not own[arm], sum(not wanted for _, wanted in own[arm])

    arms = sorted(range(len(guards)), key=cost)
    return [(arm, _holds(builder, origin, own[arm])) for arm in arms], common


def _holds(builder: Builder, origin: Node, guard: Guard) -> Tensor:
    terms = [
        condition if wanted else builder.derive(origin, "LogicalNot", [condition])[0]
        for condition, wanted in sorted(guard)
    ]
    if not terms:
        return builder.constant(origin, np.array(True))
    return reduce(lambda first, second: both(builder, origin, first, second), terms)


def _choose_tensor(
    builder: Builder, origin: Node, condition: Tensor, yes: Tensor, no: Tensor
) -> Tensor:
    first, second = builder.types[yes], builder.types[no]
    if first and second and first != second:
        problem = f"it gives {first} or {second}, depending on data"
        return _failed(builder, origin, [condition, yes, no], problem)
    return builder.derive(origin, "SelectV2", [condition, yes, no])[0]


def _failed(builder: Builder, origin: Node, inputs: Sequence[Value], problem: str) -> Tensor:
    tensors = tensors_in(inputs)
    is_cause = all(builder.types[tensor] for tensor in tensors)
    node = Node(origin.name, origin.op, sources=origin.sources)
    return builder.refuse(node, tensors, problem if is_cause else "")[0]
