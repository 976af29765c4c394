"""Whether an export is right, and which layer is to blame if it is not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from netrans.acu import runtime
from netrans.check.compare import Comparison
from netrans.check.precision import compare_export, first_overflow
from netrans.check.report import LayerMismatch, Simulation
from netrans.ir.graph import Array, Graph, Node, Port, node_name
from netrans.ir.source import Feeds
from netrans.ir.traversal import upstream
from netrans.support.progress import stage
from netrans.toolchain.session import Build, NeedsCpu, Request, Step, StepFailed, Toolchain


@dataclass
class Outcome:
    """What came of building a model and running it."""

    request: Request
    build: Build | None = None
    failure: StepFailed | None = None
    checked: Sequence[Comparison] = ()
    """One for each output, if the export was run."""
    log: str = ""

    @property
    def problem(self) -> str:
        """Empty if all is well."""
        differences = "; ".join(f"{x.name} is {x.detail}" for x in self.checked if not x.agrees)
        return str(self.failure or (differences and f"the export is wrong: {differences}"))


def attempt(
    toolchain: Toolchain,
    request: Request,
    run: bool = True,
    expected: Sequence[Array] | None = None,
) -> Outcome:
    """Builds, runs, and compares the outputs with `expected`: by default, those of the model."""
    outcome, (graph, feeds, format, _) = Outcome(request), request
    try:
        outcome.build = toolchain.build(request)
        if run:
            actual = toolchain.run(outcome.build)
            expected = expected or runtime.run(graph, feeds, [x.tensor for x in graph.outputs])
            outcome.checked = compare_export(graph, feeds, expected, actual, format != "tflite")
    except StepFailed as failure:
        outcome.failure = failure
    outcome.log = toolchain.log
    return outcome


def simulate(
    toolchain: Toolchain, graph: Graph, chip: str, feeds: Feeds, expected: Sequence[Array]
) -> Simulation:
    """Runs the model as a binary; or as a C project, if it needs the CPU."""
    request = Request(graph, feeds, "nbg", chip)
    outcome = attempt(toolchain, request, expected=expected)
    if isinstance(outcome.failure, NeedsCpu):
        outcome = attempt(toolchain, request._replace(format="c"), expected=expected)
    mismatch = None
    if outcome.problem and (layers := layers_at_fault(toolchain, outcome)):
        x = layers[0]
        detail = "the fault begins there"
        mismatch = LayerMismatch(x.name, x.op, x.rules, x.sources, detail, ())
    return Simulation(chip, tuple(outcome.checked), str(outcome.failure or ""), mismatch)


@stage("looking for the layer at fault")
def layers_at_fault(toolchain: Toolchain, outcome: Outcome) -> Sequence[Node]:
    """Those that need the CPU, or else the first layer up to which the model fails in this way."""
    request, step = outcome.request, outcome.failure and outcome.failure.step
    if isinstance(outcome.failure, NeedsCpu) and outcome.failure.layers:
        return outcome.failure.layers
    # Every part that ends on an overflow fails, so a search would only take minutes to get there.
    simulated = request.chip and step in (None, Step.PACK, Step.SIMULATE)
    if simulated and (overflow := first_overflow(request.graph, request.feeds)):
        return [overflow[0]]

    def is_faulty(part: Graph) -> bool:
        feeds = {tensor: request.feeds[tensor] for _, tensor in part.inputs}
        run = step in (None, Step.SIMULATE, Step.INTERPRET)
        found = attempt(toolchain, request._replace(graph=part, feeds=feeds), run)
        return bool(found.problem) and (found.failure and found.failure.step) is step

    if culprit := first_faulty(request.graph, is_faulty):
        return [culprit]
    # No part shows the fault by itself, so it lies in how the outputs are wired.
    outputs = zip(request.graph.outputs, outcome.checked, strict=False)
    return [request.graph.producer(port.tensor) for port, x in outputs if not x.agrees][:1]


def first_faulty(graph: Graph, is_faulty: Callable[[Graph], bool]) -> Node | None:
    """Bisects the layers, as `git bisect` does commits: each trial is all that one depends on."""
    suspects, culprit = [layer for layer in graph if layer.inputs], None
    while suspects:
        layer = suspects[len(suspects) // 2]
        part = _up_to(graph, layer)
        if part.inputs and is_faulty(part):
            suspects, culprit = [x for x in suspects if x.name in part.nodes and x != layer], layer
        else:
            suspects = [x for x in suspects if x.name not in part.nodes]
    return culprit


def _up_to(graph: Graph, layer: Node) -> Graph:
    needed = {node.name for node in upstream(graph, layer.outputs)}
    used = {*graph.readers, *(port.tensor for port in graph.outputs)}
    return Graph.of(
        [x for x in graph if x.name in needed],
        [port for port in graph.inputs if node_name(port.tensor) in needed],
        [Port(tensor, tensor) for tensor in layer.outputs if tensor in used],
    )
