"""Compare each layer with the reference, on the reference's own inputs to it.

So an error shows in the layer that makes it, and in no later one.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from netrans.acu.runtime import run_layer
from netrans.check.compare import Tolerance, compare_all
from netrans.check.report import LayerMismatch
from netrans.ir.counterpart import Counterpart
from netrans.ir.graph import Array, Graph, Node, Tensor, node_name
from netrans.ir.interpreter import execute
from netrans.ir.source import Feeds
from netrans.ir.traversal import upstream


def counterparts(layers: Graph, prepared: Graph) -> dict[Tensor, Counterpart]:
    """For each tensor of a layer that equals one of the prepared graph, that one; as they run."""
    inputs, outputs = ([port.tensor for port in ports] for ports in (layers.inputs, layers.outputs))
    return {
        own: theirs
        for layer in upstream(layers, outputs, inputs)
        for own, text in zip(layer.outputs, layer.computes, strict=False)
        if text and node_name((theirs := Counterpart.of(text)).tensor) in prepared.nodes
        if theirs.tensor in prepared.producer(theirs.tensor).outputs
    }


def mismatches(
    layers: Graph,
    feeds: Feeds,
    tolerances: Mapping[Tensor, Tolerance],
    expected: Iterable[Array],
) -> list[LayerMismatch]:
    """The differing layers. `expected` has a value for each of `tolerances`, in running order."""
    found, checked, values = [], {*feeds, *tolerances}, iter(expected)

    def check(layer: Node, operands: Sequence[Array], port: int, actual: Array) -> Array:
        if (tensor := layer.outputs[port]) not in tolerances:
            return actual
        wanted = padded(next(values), actual)

        def with_own_noise(nudged: Feeds) -> list[Array]:
            return [wanted + (run_layer(layer, list(nudged.values()))[port] - actual)]

        is_alike = wanted.shape == actual.shape
        rerun = with_own_noise if is_alike and actual.dtype.kind == "f" else None
        given = {str(i): operand for i, operand in enumerate(operands)}
        [result] = compare_all({tensor: wanted}, [actual], tolerances[tensor], given, rerun)
        if not result.agrees:
            before = sorted(x.name for x in upstream(layers, layer.inputs, checked))
            origin = layer.name, layer.op, layer.rules, layer.sources
            found.append(LayerMismatch(*origin, result.detail, tuple(before)))
        return wanted.astype(actual.dtype, copy=False) if is_alike else actual

    def run_and_check(layer: Node, operands: Sequence[Array]) -> list[Array]:
        return [check(layer, operands, *each) for each in enumerate(run_layer(layer, operands))]

    execute(layers, feeds, [port.tensor for port in layers.outputs], run_and_check)
    return found


def padded(expected: Array, padding: Array) -> Array:
    """A result whose length depends on the data, filled up to the most that there can be."""
    fits = expected.ndim == padding.ndim and np.less_equal(expected.shape, padding.shape).all()
    if expected.shape == padding.shape or not fits:
        return expected
    result = padding.astype(expected.dtype)
    result[tuple(map(slice, expected.shape))] = expected
    return result
