"""Foresee that a counted loop will pass a limit, so that it is refused without being unrolled."""

from collections.abc import Iterable, Sequence

import numpy as np

from netrans import limits
from netrans.graph.model import Node
from netrans.tf.prepare.builder import Builder
from netrans.tf.prepare.calls import CALL_RESULTS
from netrans.tf.prepare.values import Value

_COMPARING = {"Less", "LessEqual", "Greater", "GreaterEqual", "LogicalAnd"}
_INERT = {"Placeholder", "Const", "Identity", "LoopCond", "Cast", CALL_RESULTS}
_STEPS_OBSERVED = 3
_NODES_OBSERVED = 10_000


def only_compares(condition: Iterable[Node]) -> bool:
    """If such a condition holds for two values of a counter, it holds for all between them."""
    return {node.op for node in condition} <= _COMPARING | _INERT


class Forecast:
    """Watches a loop's first steps, and then looks ahead once."""

    def __init__(self, builder: Builder, loop: Node) -> None:
        self._builder = builder
        self._loop = loop
        self._nodes_at_start = builder.nodes_left
        self._history: list[Sequence[Value]] | None = []

    def at_the_limit(self, state: Sequence[Value]) -> tuple[list[Value], int] | None:
        """The state at the last step that the limits allow, and that step's number."""
        if self._history is None:
            return None
        history, left = self._history, self._builder.nodes_left
        steps, nodes = len(history), self._nodes_at_start - left
        history.append(state)
        if steps < _STEPS_OBSERVED or nodes < _NODES_OBSERVED:
            return None
        self._history = None
        step = min(limits.LOOP_STEPS, steps + left * steps // nodes)
        later = _state_at(self._builder, self._loop, history, step)
        return None if later is None else (later, step)


def _state_at(
    builder: Builder, loop: Node, history: Sequence[Sequence[Value]], step: int
) -> list[Value] | None:
    """The state at a later step, if each of its constants is fixed or has counted evenly so far."""
    state = list(history[-1])
    for position, values in enumerate(zip(*history, strict=True)):
        last = builder.values.get(values[-1]) if isinstance(values[-1], str) else None
        if last is None or (len(set(values)) == 1 and last.dtype.kind != "b"):
            continue
        counts = [builder.values.get(value) for value in values]
        if last.dtype.kind != "i" or any(count is None or count.ndim for count in counts):
            return None
        strides = np.unique(np.diff(np.array(counts, object)))
        later = int(last) + int(strides[0]) * (step - len(history) + 1)
        if len(strides) > 1 or abs(later) > np.iinfo(last.dtype).max:
            return None
        state[position] = builder.constant(loop, np.array(later, last.dtype))
    return state
