"""RNN, GRU and LSTM, unrolled into the cells that rules/lower/recurrent/ finds again."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from netrans.frontends.builder import Builder, Value
from netrans.frontends.onnx.ops.table import TRANSLATIONS
from netrans.ops.checks import require
from netrans.support import limits

Activation: TypeAlias = Callable[[Value], Value]
State: TypeAlias = list[Value]
"""The output, and an LSTM's cell."""
Cell: TypeAlias = Callable[[Value, State], State]

_WITH_ALPHA = ("Affine", "Elu", "HardSigmoid", "LeakyRelu", "ScaledTanh", "ThresholdedRelu")
_WITH_BETA = ("Affine", "HardSigmoid", "ScaledTanh")
_ACTIVATIONS = {
    name.lower(): name for name in (*_WITH_ALPHA, "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")
}
_OWN_ACTIVATIONS: dict[str, Callable[..., Value]] = {
    "Affine": lambda b, x, alpha=1.0, beta=0.0: x * alpha + beta,
    "ScaledTanh": lambda b, x, alpha=1.0, beta=1.0: b("Tanh", x * beta) * alpha,
}


class _Weights(NamedTuple):
    """Those of one direction. Each has the gates side by side in its last axis."""

    input: Value
    state: Value
    input_bias: Value
    state_bias: Value
    peepholes: Value | None

    def sum(self, x: Value, h: Value) -> Value:
        bias = self.input_bias + self.state_bias
        return x.b("MatMul", x, self.input) + x.b("MatMul", h, self.state) + bias


def _rnn(w: _Weights, acts: Sequence[Activation], x: Value, state: State) -> State:
    return [acts[0](w.sum(x, state[0]))]


def _gru(
    w: _Weights, acts: Sequence[Activation], x: Value, state: State, linear_before_reset: int = 0
) -> State:
    (h,), (gate, squash), b = state, acts, x.b
    units = h.size(1)
    parts = zip(*(part.split([2 * units, units], -1) for part in w[:4] if part), strict=True)
    gates, new = (_Weights(wx, wh, bx, bh, None) for wx, wh, bx, bh in parts)
    z, r = map(gate, gates.sum(x, h).split([units] * 2, 1))
    if linear_before_reset:
        from_input = b("MatMul", x, new.input) + new.input_bias
        n = squash(from_input + r * (b("MatMul", h, new.state) + new.state_bias))
    else:
        n = squash(new.sum(x, r * h))
    return [z * h + (1 - z) * n]


def _lstm(
    w: _Weights, acts: Sequence[Activation], x: Value, state: State, input_forget: int = 0
) -> State:
    (h, c), (gate, squash, output) = state, acts
    units = h.size(1)
    i, o, f, new = w.sum(x, h).split([units] * 4, 1)
    if peepholes := w.peepholes and w.peepholes.split([units] * 3, 0):
        i, f = i + c * peepholes[0], f + c * peepholes[2]
    c = (1 - gate(i) if input_forget else gate(f)) * c + gate(i) * squash(new)
    return [gate(o + c * peepholes[1] if peepholes else o) * output(c), c]


def _activations(
    b: Builder, names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> list[Activation]:
    """Each one that has parameters takes the next from the lists."""
    lists = {"alpha": (_WITH_ALPHA, list(alphas)), "beta": (_WITH_BETA, list(betas))}
    functions: list[Any] = []
    for name in (_ACTIVATIONS[name.lower()] for name in names):
        own = {key: rest.pop(0) for key, (users, rest) in lists.items() if name in users and rest}
        functions.append(partial(_OWN_ACTIVATIONS.get(name) or TRANSLATIONS[name], b, **own))
    return functions


def _clipped(activation: Activation, bound: float) -> Activation:
    return lambda x: activation(x.clip(-bound, bound))


def _recurrence(
    cell: Callable[..., State],
    defaults: Sequence[str],
    b: Builder,
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    initial_h: Value | None = None,
    initial_c: Value | None = None,
    peepholes: Value | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float = 0.0,
    direction: str = "forward",
    hidden_size: int = 0,
    layout: int = 0,
    **settings: int,
) -> list[Value]:
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    require(x.size(layout) <= limits.LOOP_STEPS, f"it runs for over {limits.LOOP_STEPS:,} steps")
    count = len(defaults)
    names = activations or [*defaults] * len(backwards)
    functions = _activations(b, names, activation_alpha, activation_beta)
    zeros = b("Fill", [x.size(1 - layout), r.size(2)], x.like(0))
    if lengths and lengths.value is not None and np.all(lengths.value >= x.size(layout)):
        lengths = None
    sequences, finals = [], []
    for index, is_backwards in enumerate(backwards):
        biases = bias.index({0: index}) if bias else b("Fill", [2 * w.size(1)], x.like(0))
        input_bias, state_bias = biases.split([w.size(1)] * 2, 0)
        input_matrix, state_matrix = (m.index({0: index}).transpose([1, 0]) for m in (w, r))
        own_peepholes = peepholes and peepholes.index({0: index})
        weights = _Weights(input_matrix, state_matrix, input_bias, state_bias, own_peepholes)
        acts = functions[index * count : (index + 1) * count]
        if clip:  # an LSTM's cell is not clipped on its way out
            acts[:2] = [_clipped(activation, clip) for activation in acts[:2]]
        initial = [initial_h, initial_c][: 2 if cell is _lstm else 1]
        state = [part.index({layout: index}) if part else zeros for part in initial]
        step = partial(cell, weights, acts, **settings)
        if lengths:
            sequence, *state = _ragged(step, x, layout, state, is_backwards, lengths)
        else:
            history = _unrolled(step, x.unstack(layout), state, is_backwards)
            sequence = b.stack([parts[0] for parts in history], layout)
            state = history[0 if is_backwards else -1]
        sequences.append(sequence)
        finals.append(state)
    states = (b.stack(parts, layout) for parts in zip(*finals, strict=True))
    return [b.stack(sequences, 1 + layout), *states]


def _unrolled(cell: Cell, steps: Sequence[Value], state: State, is_backwards: bool) -> list[State]:
    """The state after each step, in the order of time."""
    b, history = steps[0].b, [state] * len(steps)
    for time in range(len(steps))[:: -1 if is_backwards else 1]:
        b.step = time
        history[time] = state = cell(steps[time], state)
    b.step = None
    return history


def _ragged(
    cell: Cell, x: Value, axis: int, state: State, is_backwards: bool, lengths: Value
) -> list[Value]:
    """The outputs, which are 0 past each sequence's length, and then the state at that length.

    Every step runs, so that they still make one layer. An empty sequence ends with a state of 0,
    as in ONNX Runtime.
    """

    def turned(y: Value) -> Value:
        if not is_backwards:
            return y
        return x.b("ReverseSequence", y, lengths, seq_dim=axis, batch_dim=1 - axis)

    history = _unrolled(cell, turned(x).unstack(axis), state, is_backwards=False)
    parts = [x.b.stack(part, axis) for part in zip(*history, strict=True)]
    counts = lengths.like(np.arange(1, len(history) + 1)).along(axis, 3)
    bounds = lengths.along(1 - axis, 3)
    runs, ends = (counts <= bounds).cast(x.dtype), counts.equals(bounds).cast(x.dtype)
    return [turned(parts[0]) * runs, *(x.b("Sum", part * ends, [axis]) for part in parts)]


TRANSLATIONS.update(
    RNN=partial(_recurrence, _rnn, ["Tanh"]),
    GRU=partial(_recurrence, _gru, ["Sigmoid", "Tanh"]),
    LSTM=partial(_recurrence, _lstm, ["Sigmoid", "Tanh", "Tanh"]),
)
