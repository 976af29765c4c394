"""Branches, loops and sequences, as the If, While and tensor lists that preparation resolves."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from netrans.frontends.builder import Builder, Results, Value, translation
from netrans.frontends.onnx.ops.shape import chunks
from netrans.frontends.onnx.ops.table import define, integer, ints, translates
from netrans.ir.foreign import ForeignNode
from netrans.ir.graph import Graph, Node, Port, Shape, Tensor
from netrans.ops.checks import require


@dataclass(frozen=True, eq=False)
class Subgraph:
    """The value of an attribute that holds a graph."""

    name: str
    functions: dict[str, Graph]
    """The model's, among which this is one."""
    captured: Collection[Tensor]
    """What it reads from the graph around it. These follow its own inputs, and its node's."""
    shapes: Sequence[Shape | None]
    """Those that it declares for its own inputs."""

    @property
    def results(self) -> int:
        return len(self.functions[self.name].outputs)

    def call(self, b: Builder, *inputs: Value) -> list[Value]:
        return b.several("PartitionedCall", self.results, *inputs, f=self.name)

    def wrap(self, role: str, inputs: int, results: int, function: Callable[..., Results]) -> str:
        """Adds a function to the model that consists of one translation, and gives its name."""
        arguments = [Node(f"argument{position}", "Placeholder") for position in range(inputs)]
        ports = [Port(node.name, node.outputs[0]) for node in arguments]
        node = ForeignNode(role, f"onnx.{role}", translate=translation(function))
        node.inputs, node.types = tuple(port.tensor for port in ports), (None,) * results
        graph = Graph.of([*arguments, node], ports, [Port(x, x) for x in node.outputs])
        # Preparation remembers a function by its name, so no two may share one.
        self.functions[name := f"{role}#{len(self.functions)}"] = graph
        return name


@translates("If")
def _if(
    b: Builder,
    condition: Value,
    *captured: Value,
    outputs: int,
    **branches: Subgraph,
) -> list[Value]:
    """The captured tensors come in the order of the attributes, and each branch takes its own."""
    names, first = {}, 0
    for role, branch in branches.items():
        own = slice(first, first := first + len(branch.captured))
        names[role] = branch.wrap(role, len(captured), outputs, _taking(own, branch))
    return b.several("If", outputs, condition.reshape(()), *captured, **names)


def _taking(own: slice, branch: Subgraph) -> Callable[..., Results]:
    return lambda b, *captured: branch.call(b, *captured[own])


def _iterated(
    b: Builder,
    body: Subgraph,
    step: Callable[..., Sequence[Value]],
    count: Value | None,
    running: Value,
    state: Sequence[Value],
    fixed: Sequence[Value],
    collected: int,
) -> list[Value]:
    """The last state, then a stack of each further result of the steps.

    `step` takes a Builder, the step's number, the state and `fixed`. It gives whether to go on,
    the next state and the further results.
    """
    require(collected >= 0, "its body has too few outputs")
    carried = len(state)

    def goes_on(b: Builder, number: Value, limit: Value, running: Value, *_: Value) -> Value:
        return b("LogicalAnd", number < limit, running) if count else running

    def advance(b: Builder, number: Value, limit: Value, _: Value, *rest: Value) -> list[Value]:
        lists, others = rest[carried : carried + collected], rest[carried + collected :]
        running, *results = step(b, number, *rest[:carried], *others)
        pairs = zip(lists, results[carried:], strict=True)
        longer = [b("TensorListPushBack", items, item) for items, item in pairs]
        return [number + 1, limit, running.reshape(()), *results[:carried], *longer, *others]

    zero = b.constant(0, "int64")
    loop = [zero, (count or zero).reshape(()), running.reshape(()), *state]
    loop += [*[_sequence(b)] * collected, *fixed]
    cond = body.wrap("condition", len(loop), 1, goes_on)
    name = body.wrap("body", len(loop), len(loop), advance)
    results = b.several("While", len(loop), *loop, cond=cond, body=name)[3:]
    lists = results[carried : carried + collected]
    return [*results[:carried], *(b("TensorListStack", items, -1) for items in lists)]


@translates("Loop")
def _loop(
    b: Builder, count: Value | None, condition: Value | None = None, *rest: Value, body: Subgraph
) -> list[Value]:
    """As in ONNX Runtime, the body's condition counts even if the node is given none, and the
    body may take that and the step's number as vectors."""
    carried = len(rest) - len(body.captured)
    true = b.constant(True)

    def step(b: Builder, number: Value, *inputs: Value) -> list[Value]:
        pairs = zip((number, b.constant(True)), body.shapes, strict=False)
        return body.call(b, *(x.reshape([1]) if shape else x for x, shape in pairs), *inputs)

    state, fixed, collected = rest[:carried], rest[carried:], body.results - 1 - carried
    return _iterated(b, body, step, count, condition or true, state, fixed, collected)


@translates("Scan")
def _scan(
    b: Builder,
    *inputs: Value,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
    opset: int,
) -> list[Value]:
    require(opset >= 9, "its form before opset 9 is not supported")
    own = len(inputs) - len(body.captured)
    carried = own - num_scan_inputs
    scanned = list(inputs[carried:own])
    for position, axis in enumerate(scan_input_axes):
        scanned[position] = scanned[position].moveaxis(axis, 0)
    count = b.constant(scanned[0].size(0), "int64")
    lists = [b("TensorListFromTensor", x, -1) for x in _reversed(scanned, scan_input_directions)]

    def step(b: Builder, number: Value, *inputs: Value) -> list[Value]:
        items = [b("TensorListGetItem", x, number, -1) for x in inputs[carried:own]]
        return [b.constant(True), *body.call(b, *inputs[:carried], *items, *inputs[own:])]

    state, fixed, collected = inputs[:carried], [*lists, *inputs[own:]], body.results - carried
    results = _iterated(b, body, step, count, b.constant(True), state, fixed, collected)
    stacks = _reversed(results[carried:], scan_output_directions)
    for position, axis in enumerate(scan_output_axes):
        stacks[position] = stacks[position].moveaxis(0, axis)
    return [*results[:carried], *stacks]


def _reversed(values: Sequence[Value], directions: Sequence[int]) -> list[Value]:
    pairs = zip(values, directions or [0] * len(values), strict=True)
    return [x.b("ReverseV2", x, [0]) if is_backwards else x for x, is_backwards in pairs]


def _sequence(b: Builder, *items: Value, dtype: int = 0) -> Value:
    sequence = b("EmptyTensorList", -1, -1)
    for item in items:
        sequence = b("TensorListPushBack", sequence, item)
    return sequence


def _items(sequence: Value) -> list[Value]:
    count = integer(sequence.b("TensorListLength", sequence), "length")
    return [sequence.b("TensorListGetItem", sequence, index, -1) for index in range(count)]


@translates("SequenceAt")
def _item(b: Builder, sequence: Value, position: Value) -> Value:
    index = position.reshape(()).cast("int32")
    from_start = (index + b("TensorListLength", sequence)).where(index < 0, index)
    return b("TensorListGetItem", sequence, from_start, -1)


@translates("SequenceInsert")
def _insert(b: Builder, sequence: Value, item: Value, position: Value | None = None) -> Value:
    if position is None:
        return b("TensorListPushBack", sequence, item)
    items = _items(sequence)
    items.insert(integer(position, "position"), item)
    return _sequence(b, *items)


@translates("SequenceErase")
def _erase(b: Builder, sequence: Value, position: Value | int = -1) -> Value:
    items = _items(sequence)
    del items[integer(position, "position")]
    return _sequence(b, *items)


@translates("SplitToSequence")
def _split(
    b: Builder, x: Value, split: Value | None = None, *, axis: int = 0, keepdims: int = 1
) -> Value:
    if split is None and not keepdims:
        return _sequence(b, *x.unstack(axis))
    sizes = ints(split or 1, "sizes")
    if split is None or split.rank == 0:
        sizes = chunks(x.size(axis), sizes[0], -(-x.size(axis) // sizes[0]))
    return _sequence(b, *x.split(sizes, axis))


@translates("ConcatFromSequence")
def _join(b: Builder, sequence: Value, *, axis: int, new_axis: int = 0) -> Value:
    return (b.stack if new_axis else b.concat)(_items(sequence), axis)


define(
    SequenceEmpty=_sequence,
    SequenceConstruct=_sequence,
    SequenceLength=lambda b, sequence: b("TensorListLength", sequence).cast("int64"),
    OptionalGetElement=lambda b, x: x,
    OptionalHasElement=lambda b, x=None: b.constant(x is not None),
)
