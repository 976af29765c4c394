"""Put a quantization-aware model's parameters on its ports, and add those that they imply.

No range is invented. Implied parameters change no value, except that of a bias, which is rounded
as any integer runtime must round it.
"""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from netrans.acu.rounding import code_range, snap
from netrans.ir.graph import Graph, Node, Port, Quantization, Tensor
from netrans.quantizer.patterns import Patterns, is_float

logger = logging.getLogger(__name__)


def move_to_ports(graph: Graph) -> Graph:
    """Replace each `quantization` layer by an entry for the port that it reads.

    Where something else needs that port unrounded, the entry goes on a `noop`.
    """
    if all(layer.op != "quantization" for layer in graph):
        return graph
    layers: dict[str, Node] = {}
    moved: dict[Tensor, Tensor] = {}
    private = _private_tensors(graph)
    for layer in graph:
        inputs = tuple(moved.get(tensor, tensor) for tensor in layer.inputs)
        if layer.op != "quantization":
            layers[layer.name] = replace(layer, inputs=inputs)
            continue
        parameters = Quantization(**layer.attrs)
        name, _, port = inputs[0].rpartition(":")
        present = layers[name].quantization.get(port)
        if present == parameters or (present is None and layer.inputs[0] in private):
            layers[name] = _absorb(layers[name], port, parameters, layer)
            moved[layer.outputs[0]] = inputs[0]
        else:
            noop = replace(
                layer, op="noop", inputs=inputs, attrs={}, quantization={"0": parameters}
            )
            layers[layer.name] = noop
    outputs = tuple(Port(name, moved.get(tensor, tensor)) for name, tensor in graph.outputs)
    return Graph(layers, graph.inputs, outputs)


def with_coded_inputs(graph: Graph, codings: Sequence[Quantization]) -> Graph:
    """Make inputs take the uint8 codes with these parameters, if the model is quantized at all."""
    if not codings:
        return graph
    if not graph.is_quantized:
        logger.warning("the model is not quantized, so the means and deviations are not used")
        return graph
    layers = dict(graph.nodes)
    for port, parameters in zip(graph.own_inputs, codings, strict=True):
        layer = graph.producer(port.tensor)
        if not is_float(graph, port.tensor):
            continue
        own = layer.quantization.get("0", parameters)
        if own.zero_point != parameters.zero_point or not np.allclose(
            own.scale, parameters.scale, rtol=1e-3
        ):
            logger.warning(
                f"the model quantizes its input {port.name} itself, so its codes have the mean "
                f"{own.zero_point} and the deviation {1 / own.scale[0]:.6g}, and not those given"
            )
        attrs = {**layer.attrs, "type": "uint8"}
        layers[layer.name] = replace(layer, attrs=attrs, quantization={"0": own})
    return replace(graph, nodes=layers)


def propagate(graph: Graph) -> Graph:
    """Add the entries that the exporters need and that follow from the others."""
    if not graph.is_quantized:
        return graph
    patterns = Patterns(graph)
    selecting = patterns.members("selects_values")
    graph = replace(graph, nodes={layer.name: replace(layer) for layer in graph})
    _propagate_forward(graph, selecting)
    _propagate_backward(graph, selecting | patterns.members("clamps_values"))
    for layer in graph:
        _round_bias(graph, layer)
    if any(parameters.channel_dim is not None for _, parameters in _entries(graph)):
        _make_signed(graph)
    return graph


def _absorb(layer: Node, port: str, parameters: Quantization, absorbed: Node) -> Node:
    computes = list(layer.computes or (None,) * len(layer.types))
    computes[int(port)] = next(iter(absorbed.computes), None)
    return replace(
        layer,
        quantization={**layer.quantization, port: parameters},
        computes=tuple(computes),
        sources=(*(layer.sources or (layer.name,)), *absorbed.sources),
        rules=(*layer.rules, *absorbed.rules),
    )


def _propagate_forward(graph: Graph, selecting: Collection[str]) -> None:
    """A layer that only picks values has its inputs' quantization, as have constants that fit."""
    private = _private_tensors(graph)
    for layer in (x for x in graph if x.name in selecting):
        inputs = _data_inputs(graph, layer)
        bare = {
            tensor: value
            for tensor in private.intersection(inputs)
            if (value := graph.constant(tensor)) is not None and not graph.quantization(tensor)
        }
        parameters = _shared(graph, set(inputs).difference(bare))
        if parameters and all(np.array_equal(snap(x, parameters), x) for x in bare.values()):
            for tensor in (*bare, *layer.outputs):
                _offer(graph, tensor, parameters)


def _propagate_backward(graph: Graph, commuting: Collection[str]) -> None:
    """Rounding commutes with picking and clamping, so it may as well come before them too."""
    private = _private_tensors(graph)
    for layer in reversed(list(graph)):
        if layer.name in commuting and (parameters := _shared(graph, layer.outputs)):
            for tensor in private.intersection(_data_inputs(graph, layer)):
                if _offer(graph, tensor, parameters):
                    _forget_source_tensor(graph.producer(tensor), tensor)


def _shared(graph: Graph, tensors: Iterable[Tensor]) -> Quantization | None:
    """The one range that these tensors all have, if there is one."""
    first, *others = {*map(graph.quantization, tensors)} or {None}
    return first if first and not others and first.channel_dim is None else None


def _offer(graph: Graph, tensor: Tensor, parameters: Quantization) -> bool:
    if graph.quantization(tensor) is not None:
        return False
    layer = graph.producer(tensor)
    layer.quantization = {**layer.quantization, tensor.rpartition(":")[2]: parameters}
    if layer.op == "variable":
        layer.blobs = {"data": snap(layer.blobs["data"], parameters)}
    return True


def _forget_source_tensor(layer: Node, tensor: Tensor) -> None:
    """Rounded early, the tensor no longer equals one of TensorFlow's."""
    pairs = zip(layer.outputs, layer.computes, strict=False)
    layer.computes = tuple(None if own == tensor else meaning for own, meaning in pairs)


def _round_bias(graph: Graph, layer: Node) -> None:
    """A bias is added to products of inputs and weights, so its scale is theirs."""
    weight = layer.quantization.get("weight")
    if weight is None or "bias" not in layer.blobs:
        return
    if (x := graph.quantization(layer.inputs[0])) is None:
        return
    scale = tuple((np.float32(x.scale[0]) * np.array(weight.scale, np.float32)).tolist())
    parameters = Quantization("i32", scale, channel_dim=None if weight.channel_dim is None else 0)
    bias = layer.blobs["bias"]
    if len(scale) in (1, bias.size) and np.all(
        np.abs(bias) < code_range(parameters)[1] * np.array(scale)
    ):
        layer.blobs = {**layer.blobs, "bias": snap(bias, parameters)}
        layer.quantization = {**layer.quantization, "bias": parameters}


def _make_signed(graph: Graph) -> None:
    """Weights per channel go with int8 everywhere. The levels stay the same."""
    for tensor, parameters in list(_entries(graph)):
        layer = graph.producer(tensor)
        takes_codes = layer.op == "input" and layer.attrs["type"] == "uint8"
        if parameters.qtype == "u8" and not takes_codes:
            signed = replace(parameters, qtype="i8", zero_point=parameters.zero_point - 128)
            layer.quantization = {**layer.quantization, tensor.rpartition(":")[2]: signed}


def _private_tensors(graph: Graph) -> set[Tensor]:
    """Those that one layer reads, and no user."""
    read_once = {tensor for tensor, readers in graph.readers.items() if len(readers) == 1}
    return read_once - {port.tensor for port in graph.outputs}


def _data_inputs(graph: Graph, layer: Node) -> list[Tensor]:
    return [tensor for tensor in layer.inputs if is_float(graph, tensor)]


def _entries(graph: Graph) -> Iterator[tuple[Tensor, Quantization]]:
    for layer in graph:
        for port, parameters in layer.quantization.items():
            yield f"{layer.name}:{port}", parameters
