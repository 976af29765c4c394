"""Exports many models at once, side by side in one graph, and parts them only if that fails."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from netrans.acu import runtime
from netrans.check.precision import compare_export
from netrans.ir.graph import Array, Graph, Node, Port
from netrans.ir.source import Feeds
from netrans.support.errors import NetransError
from netrans.toolchain import faults
from netrans.toolchain.session import Request, StepFailed, Toolchain


class Setting(NamedTuple):
    chip: str
    """Empty for TFLite."""
    scheme: str
    """`float`, or a scheme of quantization."""
    by_vendor: bool = False
    """Whether the vendor's quantizer finds the ranges, and not `netrans quantize`."""

    @property
    def format(self) -> str:
        return "nbg" if self.chip else "tflite"

    def __str__(self) -> str:
        return f"{self.scheme}{' by the vendor' * self.by_vendor} on {self.chip or 'TFLite'}"


class Member(NamedTuple):
    """A converted model, whose layers have names that no other member has."""

    name: str
    graph: Graph
    feeds: Feeds
    expected: Sequence[Array]

    @classmethod
    def of(
        cls, name: str, graph: Graph, inputs: Sequence[Array], expected: Sequence[Array]
    ) -> "Member":
        prefix = f"m{hashlib.sha256(name.encode()).hexdigest()[:6]}/"
        layers = [
            replace(x, name=prefix + x.name, inputs=tuple(prefix + each for each in x.inputs))
            for x in graph
        ]
        ends = [
            [Port(prefix + port.name, prefix + port.tensor) for port in side]
            for side in (graph.inputs, graph.outputs)
        ]
        feeds = {port.tensor: x for port, x in zip(ends[0], inputs, strict=True)}
        return cls(name, Graph.of(layers, *ends), feeds, expected)

    def digest(self, setting: Setting) -> str:
        """Changes with anything that could change the verdict, short of the toolchain."""
        graph = self.graph
        layers = [(x.op, x.inputs, sorted(x.attrs.items()), x.types, x.quantization) for x in graph]
        digest = hashlib.sha256(repr((setting, layers, graph.outputs)).encode())
        for array in chain(self.feeds.values(), self.expected, *(x.blobs.values() for x in graph)):
            digest.update(array.tobytes())
        return digest.hexdigest()[:24]


class Fault(NamedTuple):
    outcome: faults.Outcome
    layers: Sequence[Node]


def export_all(
    toolchain: Toolchain, members: Sequence[Member], setting: Setting
) -> Iterator[tuple[Member, Fault | None]]:
    """A fault is always one that the member shows when it is exported alone."""
    if len(members) == 1:
        yield members[0], _alone(toolchain, members[0], setting)
        return
    try:
        agreeing = _together(toolchain, members, setting)
    except NetransError:
        for half in members[: len(members) // 2], members[len(members) // 2 :]:
            yield from export_all(toolchain, half, setting)
        return
    for member, agrees in zip(members, agreeing, strict=True):
        yield member, None if agrees else _alone(toolchain, member, setting)


def _alone(toolchain: Toolchain, member: Member, setting: Setting) -> Fault | None:
    try:
        request = _request(toolchain, member.graph, member.feeds, setting)
    except StepFailed as failure:
        request = Request(member.graph, member.feeds, setting.format, setting.chip)
        return Fault(faults.Outcome(request, failure=failure), ())
    outcome = faults.attempt(toolchain, request, expected=_expected(member, request.graph))
    return Fault(outcome, faults.layers_at_fault(toolchain, outcome)) if outcome.problem else None


def _together(toolchain: Toolchain, members: Sequence[Member], setting: Setting) -> list[bool]:
    graphs = [member.graph for member in members]
    inputs = chain.from_iterable(graph.inputs for graph in graphs)
    outputs = chain.from_iterable(graph.outputs for graph in graphs)
    feeds = {tensor: x for member in members for tensor, x in member.feeds.items()}
    request = _request(toolchain, Graph.of(chain(*graphs), inputs, outputs), feeds, setting)
    results, agreeing = iter(toolchain.run(toolchain.build(request))), []
    for member in members:
        own = replace(member.graph, nodes={x: request.graph.nodes[x] for x in member.graph.nodes})
        actual = [next(results) for _ in own.outputs]
        found = compare_export(
            own, member.feeds, _expected(member, own), actual, bool(setting.chip)
        )
        agreeing.append(all(each.agrees for each in found))
    return agreeing


def _request(toolchain: Toolchain, graph: Graph, feeds: Feeds, setting: Setting) -> Request:
    if setting.by_vendor and setting.scheme != "float" and not graph.is_quantized:
        graph = toolchain.calibrate(graph, feeds, setting.scheme)
    return Request(graph, runtime.accepted(graph, feeds), setting.format, setting.chip)


def _expected(member: Member, graph: Graph) -> Sequence[Array]:
    """TensorFlow's results; or for a quantized model, those of `netrans run`."""
    if not graph.is_quantized:
        return member.expected
    return runtime.run(graph, member.feeds, [port.tensor for port in graph.outputs])
