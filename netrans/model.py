"""An ACU model, converted or loaded."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from netrans.acu import files, kinds, runtime
from netrans.errors import NetransError, did_you_mean
from netrans.graph.model import Array, Graph, Port, Shape, Tensor, node_name
from netrans.options import PathLike

_ENDS = ("input", "variable")


@dataclass(frozen=True)
class TensorInfo:
    """An input or output of a model."""

    name: str
    shape: Shape
    dtype: str
    layer_id: str
    """The id, in the .json file, of the layer that gives it."""


class Model:
    """Made by `netrans.convert` and `netrans.load`."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._describe(self._graph.inputs)

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._describe(self._graph.outputs)

    @property
    def layer_counts(self) -> Mapping[str, int]:
        """Layers by kind, without inputs, outputs and constants."""
        return Counter(layer.op for layer in self._graph if layer.op not in _ENDS)

    @property
    def parameters(self) -> int:
        return sum(blob.size for layer in self._graph for blob in layer.blobs.values())

    @property
    def macs(self) -> int:
        """Multiply-accumulates in one run."""
        graph = self._graph
        return sum(
            kind.macs(layer, [known for x in layer.inputs if (known := graph.type(x))])
            for layer in graph
            if (kind := kinds.lookup(layer.op))
        )

    def save(
        self,
        prefix: PathLike,
        *,
        mean: Sequence[Sequence[float]] = (),
        scale: Sequence[Sequence[float]] = (),
    ) -> list[Path]:
        """Write PREFIX.json, PREFIX.data and their companions, all or none; returns their paths.

        `mean` and `scale` go to PREFIX_inputmeta.yml: per input, one number or one per channel.
        """
        return files.save(self._graph, Path(prefix), files.Preprocessing(mean, scale))

    def run(self, inputs: Sequence[ArrayLike] | Mapping[str, ArrayLike]) -> list[Array]:
        """The outputs, in order. Inputs come in order, or by name, or as `in0`, `in1`, ..."""
        if isinstance(inputs, np.ndarray):
            inputs = [inputs]
        if not isinstance(inputs, Mapping):
            inputs = {f"in{i}": value for i, value in enumerate(inputs)}
        wanted = [port.tensor for port in self._graph.outputs]
        return runtime.run(self._graph, feeds_for(self._graph, inputs), wanted)

    def _describe(self, ports: Sequence[Port]) -> tuple[TensorInfo, ...]:
        ids = files.layer_ids(self._graph)
        return tuple(
            TensorInfo(name, *known, ids[node_name(tensor)])
            for name, tensor in ports
            if (known := self._graph.type(tensor))
        )


def load(path: PathLike) -> Model:
    """Read PREFIX.json, with the .data and any .quantize beside it. No code in them is run."""
    return Model(files.load(Path(path)))


def feeds_for(graph: Graph, arrays: Mapping[str, ArrayLike]) -> dict[Tensor, Array]:
    """The arrays for a graph's inputs, by tensor. A name counts with or without its `:0`."""
    keys = {key.removesuffix(":0"): key for key in arrays}
    names = [port.name.removesuffix(":0") for port in graph.inputs]
    numbered = [f"in{i}" for i in range(len(names))]
    is_named = all(name in keys for name in names)
    feeds = {}
    for port, name, number in zip(graph.inputs, names, numbered, strict=True):
        key = keys.get(name) if is_named else keys.get(number, keys.get(name))
        if key is None:
            hint = did_you_mean(name, keys.keys() - {*names, *numbered})
            raise NetransError(f"no array is named {number} or {name}{hint}")
        feeds[port.tensor] = np.asarray(arrays[key])
    if not is_named and f"in{len(names)}" in keys:
        raise NetransError(f"the model takes {len(names)} inputs, but more were given")
    return feeds
