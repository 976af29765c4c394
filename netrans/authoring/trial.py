"""One rule on one graph: whether it is chosen, and whether the numbers are right."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from netrans.acu import runtime
from netrans.acu.optimize import optimize
from netrans.authoring.catalog import Catalog, Entry
from netrans.authoring.samples import Sample
from netrans.errors import NetransError, Refusal
from netrans.graph.model import Array, Graph, Tensor
from netrans.job import Job
from netrans.rulebook import without
from netrans.tf import ops
from netrans.tf.evaluate import evaluate
from netrans.tf.reference import run_in_tensorflow

TOLERANCE = 1e-4
"""Of the largest value in an output."""


class Trial:
    def __init__(self, catalog: Catalog, entry: Entry, sample: Sample, tensorflow: bool) -> None:
        self.sample = sample
        self._rule = entry.rule
        self._rewrites = entry.syntax.phase in ("optimize", "target")
        self._level = entry.syntax.level if entry.syntax.phase == "optimize" else 0
        self._tensorflow = tensorflow or any(
            node.inputs and not ops.lookup(node.op) for node in sample.graph
        )
        self._job = Job(sample.source(), {**catalog.options, "target": sample.target})
        self._job.rulesets = catalog.rulesets

    @cached_property
    def layers(self) -> Graph | Refusal:
        try:
            return self._job.layers(self._level)
        except Refusal as refusal:
            return refusal

    @cached_property
    def is_chosen(self) -> bool:
        if not self._rewrites:
            return any(match.rule is self._rule for match in self._job.lowering.selection.chosen)
        if isinstance(self.layers, Refusal):
            return False
        if any(self._rule.name in layer.rules for layer in self.layers):
            return True
        # A rule that only removes layers leaves its name on none.
        others = without(self._job.rulesets, [self._rule.name])
        unaided = optimize(self._job.lowered, others, self._level, self.sample.target)
        return _outline(unaided) != _outline(self.layers)

    def why_not_chosen(self) -> str:
        lowering = self._job.lowering
        selection = lowering.selection
        for match, reason in selection.rejected.items():
            if match.rule is self._rule:
                return f"its match is dropped: {reason}"
        if isinstance(self.layers, Refusal):
            return str(self.layers)
        if self._rewrites:
            return f"it is not applied; the layers are {', '.join(x.op for x in self.layers)}"
        winners = ", ".join(dict.fromkeys(match.rule.name for match in selection.chosen))
        if any(match.rule is self._rule for match in lowering.matches):
            return f"it matches, but loses to {winners}"
        return f"it does not match; chosen instead: {winners or 'nothing'}"

    def expected(self, feeds: Mapping[Tensor, Array]) -> list[Array]:
        """Raises NetransError if the graph is not valid."""
        wanted = [port.tensor for port in self.sample.graph.outputs]
        if self._tensorflow:
            return run_in_tensorflow(self._job.source, feeds, wanted)
        try:
            return evaluate(self._job.source.graph, feeds, wanted)
        except ops.OpError as error:
            raise NetransError(f"the graph is not valid: {error}") from None

    def actual(self, feeds: Mapping[Tensor, Array]) -> list[Array]:
        layers = self.layers
        if isinstance(layers, Refusal):
            raise layers
        given = {port.tensor: feeds[port.name] for port in layers.inputs}
        return runtime.run(layers, given, [port.tensor for port in layers.outputs])

    def difference(self, expected: Sequence[Array], actual: Sequence[Array]) -> str:
        """Empty if there is none."""
        for port, want, got in zip(self.sample.graph.outputs, expected, actual, strict=True):
            if found := _difference(np.atleast_1d(want), np.atleast_1d(got)):
                return f"{port.name} {found}"
        return ""


def _difference(expected: Array, actual: Array) -> str:
    if expected.shape != actual.shape:
        return f"has the shape {list(actual.shape)}, not {list(expected.shape)}"
    want, got = expected.astype(np.float64), actual.astype(np.float64)
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    precision = (
        max(TOLERANCE, 4 * np.finfo(expected.dtype).eps) if expected.dtype.kind == "f" else 0
    )
    allowed = precision * max(largest, 0.01)
    wrong = ~np.isclose(got, want, rtol=0, atol=allowed, equal_nan=True)
    if not wrong.any():
        return ""
    errors = np.abs(got[wrong] - want[wrong])
    worst = int(np.argmax(errors))
    return (
        f"is off by {errors[worst]:.3g}: {got[wrong][worst]:.6g} should be {want[wrong][worst]:.6g}"
        f" ({wrong.sum()} of {wrong.size} values differ)"
    )


def _outline(layers: Graph) -> list[tuple[str, tuple[Tensor, ...]]]:
    return [(layer.op, layer.inputs) for layer in layers]
