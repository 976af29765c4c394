"""Recurrent ops, unrolled into the cells that rules/lower/recurrent/ finds again.

Their state is in variable tensors, which keep their values between runs unless the application
resets them. So after its outputs, each translation gives the new state.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from netrans.frontends.builder import Builder, Value
from netrans.frontends.tflite.flatbuffer import Operator, TensorInfo
from netrans.frontends.tflite.ops import codes
from netrans.frontends.tflite.ops.layers import biased, product
from netrans.frontends.tflite.ops.table import ACTIVATIONS, TRANSLATIONS, Call, translates
from netrans.ops.checks import require
from netrans.ops.table import OpError
from netrans.support import limits

Weights: TypeAlias = Sequence[Value | None]
State: TypeAlias = list[Value]
Cell: TypeAlias = Callable[[Weights, Call, Value, State], State]

# For each direction, the positions of its weights among the inputs, and those of its state.
_RNN = [([1, 2, 3], [4])]
_LSTM = [([*range(1, 18), *range(20, 24)], [18, 19])]
_LAYOUTS = {
    "RNN": _RNN,
    "UNIDIRECTIONAL_SEQUENCE_RNN": _RNN,
    "BIDIRECTIONAL_SEQUENCE_RNN": [*_RNN, ([5, 6, 7], [8])],
    "LSTM": _LSTM,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _LSTM,
    "BIDIRECTIONAL_SEQUENCE_LSTM": [([*range(1, 18)], [35, 36]), ([*range(18, 35)], [37, 38])],
    "SVDF": _RNN,
}
_NORM_EPSILON = 1e-8


def states(operator: Operator, infos: Sequence[TensorInfo]) -> list[int]:
    """The variable tensors that an operator writes."""
    positions = [x for _, state in _LAYOUTS.get(operator.op, ()) for x in state]
    indices = [operator.inputs[x] for x in positions if x < len(operator.inputs)]
    return indices if all(index >= 0 and infos[index].is_variable for index in indices) else []


def takes_one_step(operator: Operator, infos: Sequence[TensorInfo]) -> bool:
    """Whether a recurrent op takes one step in a run, so that its state must come from the last."""
    if "SEQUENCE" not in operator.op:
        return True
    axis = 0 if operator.options.get("time_major") else 1
    return infos[operator.inputs[0]].open_shape[axis : axis + 1] == (1,)


def _activation(call: Call, x: Value) -> Value:
    return ACTIVATIONS[call.options["fused_activation_function"]](x)


def _given(operand: Value | None) -> Value:
    if operand is None:
        raise OpError("an input that it needs is left out")
    return operand


def _rnn(weights: Weights, call: Call, x: Value, state: State) -> State:
    w, r, bias = map(_given, weights)
    return [_activation(call, product(x, w) + product(state[0], r) + bias)]


def _svdf(weights: Weights, call: Call, x: Value, state: State) -> State:
    """The state holds each filter's latest results, oldest first."""
    w, over_time, batch = _given(weights[0]), _given(weights[1]), x.size(0)
    earlier = state[0].reshape([batch, *over_time.shape]).index({2: slice(1, None)})
    memory = x.b.concat([earlier, product(x, w).reshape([batch, -1, 1])], 2)
    terms = (memory * over_time).reshape([batch, -1, call.options["rank"] * over_time.size(1)])
    y = _activation(call, biased(x.b("Sum", terms, [2]), weights[2]))
    return [y, memory.reshape([batch, -1])]


def _lstm(weights: Weights, call: Call, x: Value, state: State) -> State:
    """Each group of weights is in the order input, forget, cell, output."""
    (h, c), b = state, x.b
    peepholes, norms = (*weights[8:10], None, weights[10]), (*weights[17:], *[None] * 4)

    def gate(index: int, cell: Value) -> Value:
        w, r = _given(weights[index]), _given(weights[4 + index])
        z = product(x, w) + (product(h, r) if r.rank == 2 else h * r)
        if peephole := peepholes[index]:
            z = z + cell * peephole
        if scale := norms[index]:
            centred = z - b("Mean", z, [1], keep_dims=True)
            variance = b("Mean", b("Square", centred), [1], keep_dims=True)
            z = centred * b("Rsqrt", variance + _NORM_EPSILON) * scale
        return z + _given(weights[11 + index])

    def clipped(y: Value, option: str) -> Value:
        bound = call.options[option]
        return b("ClipByValue", y, y.like(-bound), y.like(bound)) if bound > 0 else y

    forget = b("Sigmoid", gate(1, c))
    admit = b("Sigmoid", gate(0, c)) if weights[0] else 1 - forget
    c = clipped(forget * c + admit * _activation(call, gate(2, c)), "cell_clip")
    h = b("Sigmoid", gate(3, c)) * _activation(call, c)
    if projection := weights[15]:
        h = clipped(biased(product(h, projection), weights[16]), "proj_clip")
    return [h, c]


def _direction(
    call: Call, inputs: Sequence[Value | None], index: int
) -> tuple[list[Value | None], State]:
    """Its weights, and its state before the first step."""
    weights, state = _LAYOUTS[call.op][index]
    present = {i: x for i, x in enumerate(inputs) if x and 0 not in x.shape}
    first = [
        codes.rounded(_given(present.get(i)), info) for i in state if (info := call.operands[i])
    ]
    return list(map(present.get, weights)), first


@translates("LSTM", "RNN", "SVDF")
def _step(b: Builder, *inputs: Value | None, call: Call, fused_activation_function: int) -> State:
    require(not call.options.get("kernel_type"), "its basic kernel is not supported")
    cell = {"LSTM": _lstm, "RNN": _rnn, "SVDF": _svdf}[call.op]
    weights, state = _direction(call, inputs, 0)
    results = cell(weights, call, _given(inputs[0]), state)
    return [results[0], *results[-len(state) :]]


def _sequence(
    cell: Cell, b: Builder, *inputs: Value | None, call: Call, fused_activation_function: int
) -> list[Value]:
    layout, x, axis = _LAYOUTS[call.op], _given(inputs[0]), 0 if call.options["time_major"] else 1
    further = inputs[1 + max(max(*weights, *state) for weights, state in layout) :]
    require(not any(y and 0 not in y.shape for y in further), "it has an auxiliary input")
    require(x.size(axis) <= limits.LOOP_STEPS, f"it runs for over {limits.LOOP_STEPS:,} steps")
    steps, sequences, finals = x.unstack(axis), [], []
    for index in range(len(layout)):
        weights, state = _direction(call, inputs, index)
        results = list(steps)
        for time in range(len(steps))[:: -1 if index else 1]:
            b.step = time
            state = cell(weights, call, steps[time], state)
            results[time] = state[0]
        b.step = None
        sequences.append(b.stack(results, axis))
        finals += state
    return [
        *([b.concat(sequences, 2)] if call.options.get("merge_outputs") else sequences),
        *finals,
    ]


TRANSLATIONS.update(
    (op, partial(_sequence, _lstm if op.endswith("LSTM") else _rnn))
    for op in _LAYOUTS
    if "SEQUENCE" in op
)
