"""The quantization that a new layer's blobs inherit from the constants that they were made of."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from netrans.acu import rounding
from netrans.acu.kinds import lookup
from netrans.ir.graph import Array, Graph, Node, Quantization, Tensor


def blob_quantization(layer: Node, graph: Graph, used: Iterable[Tensor]) -> dict[str, Quantization]:
    """A blob inherits parameters only if they represent it exactly, so that no value changes."""
    sources = [
        (value, parameters)
        for tensor in used
        if (parameters := graph.quantization(tensor))
        and (value := graph.constant(tensor)) is not None
    ]
    port_of = {"data": "0"} if layer.op == "variable" else {}
    found, kind = {}, lookup(layer.op)
    for key, blob in layer.blobs.items():
        if sources and blob.dtype.kind == "f" and blob.any():
            axis = kind.channel_axis if kind and key == "weight" else -1
            candidates = _candidates(blob, axis, sources, graph)
            if parameters := next(
                (each for each in candidates if _is_representable(blob, each)), None
            ):
                found[port_of.get(key, key)] = parameters
    return found


def _candidates(
    blob: Array, axis: int, sources: Sequence[tuple[Array, Quantization]], graph: Graph
) -> Iterator[Quantization]:
    for _, parameters in sources:
        yield (
            parameters if parameters.channel_dim is None else replace(parameters, channel_dim=axis)
        )
    # Not every NPU takes a scale per channel, so a model without one does not get one.
    for value, parameters in sources if graph.is_quantized_per_channel else ():
        if value.shape == blob.shape and blob.ndim > 1 and parameters.narrow:
            yield _rescaled(parameters, value, blob, axis)


def _rescaled(parameters: Quantization, before: Array, after: Array, axis: int) -> Quantization:
    """Parameters that keep the codes of weights which were multiplied by a factor per channel."""
    old, new = (
        np.abs(x).swapaxes(axis, 0).reshape(x.shape[axis], -1).max(1) for x in (before, after)
    )
    factor = np.divide(new, old, out=np.ones_like(new), where=(new > 0) & (old > 0))
    scale = np.resize(np.array(parameters.scale, "float32"), len(factor)) * factor
    return Quantization("i8", tuple(scale.tolist()), 0, True, axis)


def _is_representable(blob: Array, parameters: Quantization) -> bool:
    return rounding.fits(parameters, blob.shape) and np.allclose(
        rounding.snap(blob, parameters), blob, rtol=1e-5, atol=min(parameters.scale) / 100
    )
