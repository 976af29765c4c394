"""The passes over the samples that settle ranges and weights, before any precision is chosen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from netrans.acu import runtime
from netrans.ir.graph import Graph, Port, Tensor
from netrans.ir.source import Feeds
from netrans.ir.traversal import without_dead_nodes
from netrans.quantizer import accuracy
from netrans.quantizer.accuracy import Part
from netrans.quantizer.assembly import Assembler
from netrans.quantizer.equalization import Equalizer, scalable_groups
from netrans.quantizer.masks import bound_masks
from netrans.quantizer.parameters import Range, Scheme
from netrans.quantizer.patterns import Patterns, is_float
from netrans.quantizer.precision import Noise, Pins
from netrans.quantizer.ranges import RangeSearch, sharing_groups
from netrans.quantizer.rewrites import find_rewrites
from netrans.quantizer.samples import Samples
from netrans.quantizer.sensitivity import Probe
from netrans.quantizer.statistics import Extremes, gather
from netrans.quantizer.weights import WeightRounder
from netrans.rulebook.loading import shipped
from netrans.support.progress import stage

_HELD_OUT_SHARE = 5  # one in so many
# The most samples that each pass takes. Only the one that finds the extremes takes them all.
_HELD_OUT = 64
_FOR_STATISTICS = 128
_FOR_OUTPUTS = 16
_FOR_EQUALIZATION = 48
_FOR_RANGES = 32
_FOR_NOISE = 24
_FORGONE = 0.25  # the share of the budget that may be spent on doing without rewrites


class Split:
    """The samples, divided into those to calibrate on and those to judge by."""

    def __init__(self, samples: Samples, is_sequence: bool) -> None:
        self._samples, count = samples, len(samples)
        held = min(-(-count // _HELD_OUT_SHARE), _HELD_OUT, count - 1)
        order = (
            range(count) if is_sequence else np.random.default_rng(0).permutation(count).tolist()
        )
        self.calibrating, self.held_out = (
            sorted(order[: count - held]),
            sorted(order[count - held :]),
        )

    def some(self, most: int) -> Iterator[Feeds]:
        return self.exactly(min(most, len(self.calibrating)))

    def exactly(self, count: int) -> Iterator[Feeds]:
        """Calibration samples at even distances, each several times if they are too few."""
        known = self.calibrating
        return self._samples.read([known[i * len(known) // count] for i in range(count)])

    def judging(self) -> Iterator[Feeds]:
        return self._samples.read(self.held_out or self.calibrating)


@dataclass(frozen=True)
class Calibration:
    assembler: Assembler
    ports: Sequence[Port]
    parts: Sequence[Part]
    """What is judged, of the values at `ports`."""
    noises: Sequence[Noise]
    floats: frozenset[str]
    """The layers that no integer type suits."""


def calibrate(
    graph: Graph, split: Split, scheme: Scheme, pins: Pins, min_sqnr: float
) -> Calibration:
    graph, rng = without_dead_nodes(graph), np.random.default_rng(0)
    patterns, ports = Patterns(graph), accuracy.judged_ports(graph)
    parts = accuracy.find_parts(graph, ports, split.some(_FOR_OUTPUTS))
    inner = accuracy.find_parts(graph, _inner_ports(graph, ports), split.some(_FOR_OUTPUTS))
    graph, limits = bound_masks(graph, patterns, split.some(_FOR_STATISTICS))
    probe = Probe(patterns, [*parts, *inner], rng)
    if scheme is not Scheme.INT16:
        tolerance = _FORGONE * 10 ** (-min_sqnr / 10)
        graph, gated_limits = _equalized(graph, probe, split, scheme, pins, tolerance)
        patterns, limits = Patterns(graph), limits | gated_limits
        probe = replace(probe, patterns=patterns)
    limits = {x: own.clamped(limits.get(x, own)) for x, own in patterns.limits.items()}
    rounder, extremes = WeightRounder(graph, patterns, scheme), {x: Extremes() for x in limits}
    with stage("measuring ranges"):
        for feeds in split.some(len(split.calibrating)):
            for tensor, value in runtime.trace(graph, feeds):
                if tensor in extremes:
                    extremes[tensor].add(value)
                    rounder.observe(tensor, value)
    mixed = [
        tensor
        for tensor in sorted(patterns.members("mixed_output"))
        if pins.is_mixed
        and extremes[tensor].range.peak > accuracy.SCORE_GAP
        and graph.producer(tensor).name not in pins.narrow
    ]
    search = RangeSearch(sharing_groups(graph, patterns, mixed), patterns, extremes, limits)
    if scheme is not Scheme.INT16:
        with stage("choosing ranges"):
            for tensor, values, gradient in probe.gradients(graph, split.exactly(_FOR_RANGES)):
                search.add(tensor, values[tensor], gradient)
    assembler = Assembler(graph, patterns, scheme, search.entries(scheme.narrow_qtype), rounder)
    unsuited = patterns.members("stays_float") - pins.narrow
    cells = [
        tensor for _, tensor in patterns.rows("cell_state") if tensor in dict(graph.inputs).values()
    ]
    floats = unsuited.union(graph.producer(tensor).name for tensor in (*mixed, *cells))
    return Calibration(assembler, ports, parts, _noises(probe, assembler, limits, split), floats)


@stage("equalizing")
def _equalized(
    graph: Graph, probe: Probe, split: Split, scheme: Scheme, pins: Pins, tolerance: float
) -> tuple[Graph, dict[Tensor, Range]]:
    patterns, rewrites = probe.patterns, find_rewrites(graph, [shipped()])
    rewrites = [match for match in rewrites if match.nodes[0].name not in pins.wide | pins.narrow]
    if not (groups := scalable_groups(graph, patterns, rewrites)):
        return graph, {}
    # Scales level the peaks of the samples that they are fitted to. The other half shows the range
    # search how far new ones go.
    half = min(-(-len(split.calibrating) // 2), _FOR_STATISTICS)
    statistics = gather(graph, patterns.floats, split.some(half))
    sensitivities = probe.by_channel(graph, split.exactly(_FOR_EQUALIZATION))
    return Equalizer(graph, patterns, scheme, statistics, sensitivities).equalize(groups, tolerance)


@stage("measuring each rounding's effect")
def _noises(
    probe: Probe, assembler: Assembler, limits: Mapping[Tensor, Range], split: Split
) -> list[Noise]:
    if assembler.scheme is Scheme.INT16:
        return []
    return probe.noises(assembler, limits, split.exactly(_FOR_NOISE))


def _inner_ports(graph: Graph, judged: Sequence[Port]) -> list[Port]:
    """Tensors whose errors count, though no gradient leads from an output to them.

    They are the next state, and the floats from which a layer decides on integers or booleans.
    """
    tensors = dict.fromkeys(new.tensor for _, new in graph.state_ports)
    for layer in graph:
        if not any(is_float(graph, tensor) for tensor in layer.outputs):
            tensors |= {tensor: None for tensor in layer.inputs if graph.constant(tensor) is None}
    known = {port.tensor for port in judged}
    return [Port(x, x) for x in tensors if is_float(graph, x) and x not in known]
