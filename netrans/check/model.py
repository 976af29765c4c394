"""Compares a converted model with the original: its outputs, and each of its layers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from netrans.acu import runtime
from netrans.acu.state import run_steps, steps_in
from netrans.check.branches import Coverage
from netrans.check.compare import FLOAT, HALF, QUANTIZED, Tolerance, compare, compare_all
from netrans.check.layers import counterparts, mismatches, padded
from netrans.check.reference import Reference
from netrans.check.report import Simulation, Verification
from netrans.check.samples import model_samples
from netrans.ir.counterpart import Counterpart
from netrans.ir.graph import Array, Graph, Node, Tensor
from netrans.ir.source import Feeds
from netrans.ops.levels import ends_quantizing
from netrans.support.errors import NetransError
from netrans.support.text import counted

_HIDDEN = "reading and preparing, as the framework cannot run the file between these tensors"
_NAN = "the results of the original hold NaN"
_ADVICE = "; if random inputs do not suit the model, give verify real ones"
_SHARE_NEAR_A_TIE = 1e-3
_STEPS = 8

Simulator: TypeAlias = Callable[[Feeds, Sequence[Array]], Simulation]
"""Runs the model's export on these feeds, and compares its outputs with those given."""


class Verifier:
    """Holds one model to its reference, with the tolerances that suit it."""

    def __init__(
        self, reference: Reference, layers: Graph, simulate: Simulator | None = None
    ) -> None:
        self._reference, self._layers, self._simulate = reference, layers, simulate
        self._prepared = prepared = reference.prepared
        is_half = any(x and x.dtype == "float16" for node in prepared for x in node.types)
        self._float = HALF if is_half else FLOAT
        is_trained_quantized = any(_rounds(prepared, node) for node in prepared)
        self._is_calibrated = not is_trained_quantized and _adds_quantization(layers, prepared)
        self._is_quantized = is_trained_quantized or self._is_calibrated or reference.rounds

    def verify(self, sample: Feeds | None) -> Verification:
        return self._verify_steps(sample) if self._layers.state else self._verify_run(sample)

    def _verify_run(self, sample: Feeds | None) -> Verification:
        """Without a sample, seeded inputs are tried for as long as they reach new branches."""
        found, coverage, failure = None, Coverage(self._layers), _NAN
        for given in [sample] if sample else model_samples(self._layers):
            feeds = runtime.accepted(self._layers, given)
            if found and not coverage.grows_with(feeds):
                continue
            unrounded = self._unrounded(given)
            try:
                expected = self._expected(unrounded)
            except NetransError as error:
                failure = str(error)
                continue
            if sample or not any(np.isnan(output).any() for output in expected):
                latest = self._compare(feeds, unrounded, expected, coverage.run(feeds))
                if self._simulate and latest.ok and not found:
                    latest = replace(latest, simulation=self._simulate(feeds, expected))
                found = found if found and latest.ok else latest
                if not found.ok or not coverage.gaps():
                    break
        if not found:
            raise NetransError(failure if sample else failure + _ADVICE)
        return replace(found, untested=(*found.untested, *coverage.gaps()))

    def _verify_steps(self, sample: Feeds | None) -> Verification:
        """Compares the outputs of many steps, and then the state and the layers in the last."""
        layers, failure = self._layers, _NAN
        if sample and len(sample) > len(layers.own_inputs):
            raise NetransError("the original starts from its own state, so give verify none")
        for steps in _sequences(layers, sample):
            try:
                results = self._reference.steps(list(map(self._unrounded, steps)))
            except NetransError as error:
                failure = str(error)
                continue
            expected = [np.stack(x) for x in zip(*map(self._padded, results), strict=True)]
            if sample or not any(np.isnan(output).any() for output in expected):
                break
        else:
            raise NetransError(failure if sample else failure + _ADVICE)
        feeds, outputs = zip(*run_steps(layers, steps), strict=True)
        tolerance = QUANTIZED if self._is_quantized else self._float
        own = [
            compare(name, expected[i], np.stack([step[i] for step in outputs]), tolerance)
            for i, (name, _) in enumerate(self._prepared.own_outputs)
        ]
        own = [replace(x, detail=f"{x.detail}, over {counted(len(steps), 'step')}") for x in own]
        last = self._verify_run(feeds[-1])
        return replace(last, outputs=(*own, *last.outputs[len(own) :]))

    def _unrounded(self, given: Feeds) -> Feeds:
        """The original's inputs: those of the layers, but for the rounding of a calibration."""
        feeds = runtime.accepted(self._layers, given)
        floats = [x for x in feeds if self._is_calibrated and given[x].dtype.kind == "f"]
        return feeds | {x: given[x].astype(feeds[x].dtype) for x in floats}

    def _expected(self, feeds: Feeds) -> list[Array]:
        return self._padded(self._reference.outputs(feeds))

    def _padded(self, outputs: Sequence[Array]) -> list[Array]:
        bounds = [self._prepared.type(port.tensor) for port in self._prepared.outputs]
        pairs = zip(outputs, bounds, strict=False)
        return [padded(x, np.zeros(*bound)) if bound else x for x, bound in pairs]

    def _compare(
        self, feeds: Feeds, unrounded: Feeds, expected: Sequence[Array], actual: Sequence[Array]
    ) -> Verification:
        """The layers get `feeds`; an original that was calibrated afterwards gets `unrounded`."""
        reference, names = self._reference, [port.name for port in self._prepared.outputs]
        named = dict(zip(names, expected, strict=True))
        tolerance, rerun = (
            (QUANTIZED, None) if self._is_quantized else (self._float, self._expected)
        )
        outputs = tuple(compare_all(named, actual, tolerance, unrounded, rerun))
        untested = () if reference.reads_file else (_HIDDEN,)
        found = Verification(outputs, 0, (), untested, reference.framework)
        if self._is_calibrated and found.ok:  # a layer's loss may never reach the outputs
            return found
        pairs = counterparts(self._layers, self._prepared)
        tolerances = {own: self._tolerance(own, x.tensor) for own, x in pairs.items()}
        try:
            values = reference.tensors(unrounded, [x.tensor for x in pairs.values()])
            inner = map(Counterpart.arranged, pairs.values(), values)
            differing = mismatches(self._layers, feeds, tolerances, inner)
        except NetransError as error:
            return replace(found, untested=(*untested, f"the layers one by one: {error}"))
        return replace(found, layers_compared=len(pairs), mismatches=tuple(differing))

    def _tolerance(self, own: Tensor, theirs: Tensor) -> Tolerance:
        """For one layer. A tie may go to either code, and a bias is rounded to codes of its own."""
        if self._is_calibrated:
            return QUANTIZED
        codes = self._layers.quantization(own), self._layers.producer(own).quantization.get("bias")
        outliers = _SHARE_NEAR_A_TIE * _rounds(self._prepared, self._prepared.producer(theirs))
        return self._float._replace(slack=sum(max(x.scale) for x in codes if x), outliers=outliers)


def _sequences(layers: Graph, sample: Feeds | None) -> Iterator[list[Feeds]]:
    """Steps to try: those of the sample, or else each seeded input, shuffled anew for each step."""
    if sample:
        yield steps_in(layers, sample) or [sample] * _STEPS
        return
    rng, tensors = np.random.default_rng(0), [port.tensor for port in layers.own_inputs]
    for given in model_samples(layers):
        yield [{x: rng.permuted(given[x]) for x in tensors} for _ in range(_STEPS)]


def _rounds(graph: Graph, node: Node) -> bool:
    return node.op.startswith(("FakeQuant", "Quantize")) or ends_quantizing(graph, node)


def _adds_quantization(layers: Graph, prepared: Graph) -> bool:
    """Whether a .quantize file rounds what the original does not; inputs that take codes aside."""
    known = {layers.quantization(port.tensor) for port in layers.inputs}
    return any(
        parameters not in known
        for layer in layers
        for port, parameters in layer.quantization.items()
        if not (prepared.is_quantized and (port in layer.blobs or layer.op == "variable"))
    )
