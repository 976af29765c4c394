"""Finds the model with the fewest wide layers whose error is within the budget."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from netrans.ir.graph import Graph
from netrans.quantizer import accuracy
from netrans.quantizer.accuracy import OutputError, worst_sqnr
from netrans.quantizer.calibration import Calibration, Split
from netrans.quantizer.parameters import Precision
from netrans.quantizer.precision import Pins, Remedies, widening_order
from netrans.support.progress import stage

_SCATTER = 1.0  # in dB: how far the SQNR on a few samples strays from its trend
_STEPS_BACK = 12


class Candidate(NamedTuple):
    graph: Graph
    precisions: Mapping[str, Precision]
    errors: Sequence[OutputError]


@stage("choosing precisions")
def search(
    original: Graph, calibration: Calibration, split: Split, pins: Pins, min_sqnr: float
) -> Candidate:
    """If none is within the budget, it gives the widest that the pins allow."""
    assembler, ports = calibration.assembler, calibration.ports
    graph, remedies = assembler.graph, Remedies(assembler.graph, assembler.patterns)
    barred = remedies.with_fused(pins.narrow & graph.nodes.keys())
    pinned = remedies.with_fused(pins.wide & graph.nodes.keys()) - barred
    order = widening_order(graph, calibration.noises, pinned | calibration.floats, barred)
    steps = list(order) if pins.is_mixed else []
    reference = list(accuracy.results(original, ports, split.judging()))

    @cache
    def candidate(taken: int) -> Candidate:
        precisions = dict.fromkeys(graph.nodes, Precision.NARROW)
        precisions |= dict.fromkeys(pinned.union(*steps[:taken]), Precision.WIDE)
        precisions |= dict.fromkeys(calibration.floats, Precision.FLOAT)
        layers = assembler.assemble(precisions)
        actual = accuracy.results(layers, ports, split.judging())
        return Candidate(
            layers, precisions, accuracy.measure(reference, actual, ports, calibration.parts)
        )

    def suffices(taken: int) -> bool:
        return worst_sqnr(candidate(taken).errors) >= min_sqnr

    # A few steps are usually enough, so the bound doubles before the bisection.
    too_few, enough = -1, 0
    while not suffices(enough) and enough < len(steps):
        too_few, enough = enough, min(max(4, 2 * enough), len(steps))
    if not suffices(enough):
        return candidate(enough)
    fewest = bisect_left(range(enough), True, lo=too_few + 1, key=suffices)
    # The error does not fall with every step, so fewer may do where the curve is flat.
    for taken in reversed(range(fewest)[-_STEPS_BACK:]):
        if worst_sqnr(candidate(taken).errors) < min_sqnr - _SCATTER:
            break
        fewest = taken if suffices(taken) else fewest
    return candidate(fewest)
