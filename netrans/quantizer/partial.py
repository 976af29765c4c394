"""A model that was trained with only some ranges: its other layers run in float16.

The exporter would give an input with no entry the range -1 to 1, and the NPU fails on a layer that
mixes floats and codes. So each layer has one type, with a `dtype_converter` where two types meet.
"""

import logging
from dataclasses import asdict, replace

import numpy as np

from netrans.acu.rounding import FLOAT16, snap
from netrans.ir.graph import Graph, Node, Port, Quantization, Tensor, node_name
from netrans.quantizer.patterns import Patterns, is_float
from netrans.quantizer.propagation import move_to_ports, propagate
from netrans.support.errors import listed

log = logging.getLogger(__name__)

_EXTREMES = np.array([-np.inf, np.inf])


def with_float16(graph: Graph) -> Graph:
    """The entries that a float layer cannot use are set aside, for `netrans quantize`."""
    if not graph.is_quantized:
        return graph
    patterns = Patterns(graph)
    graph = _with_float_blobs(graph, patterns)
    lacking = _without_ranges(graph, patterns)
    if not (floats := lacking | patterns.members("stays_float")):
        return graph
    if names := [layer.name for layer in graph if layer.name in lacking and layer.inputs]:
        log.warning(
            "the model is only partly quantized, so these layers run in float16: %s. "
            "`netrans quantize` finds their ranges",
            listed(names),
        )
    layers: dict[str, Node] = {}
    views = dict(patterns.rows("same_order"))

    def was_float(tensor: Tensor) -> bool:
        """Whether nothing but reshapes has touched it since."""
        while node_name(tensor) not in floats and tensor in views:
            tensor = views[tensor]
        return node_name(tensor) in floats

    def read(original: Tensor, as_float: bool) -> Tensor:
        """A trained range rounds the tensor for all its readers."""
        if not (trained := graph.quantization(original)):
            return original
        tensor, port, built = original, int(original.rpartition(":")[2]), Graph(layers)

        def add(layer: Node) -> Tensor:
            layer.computes = graph.producer(original).computes[port : port + 1]
            return layers.setdefault(layer.name, layer).outputs[0]

        if built.quantization(tensor) != trained:
            tensor = add(converter(built, tensor, trained))
        if as_float and was_float(original):
            tensor = add(_spacer(built, tensor, trained))
        return add(converter(built, tensor, None)) if as_float else tensor

    for layer in graph:
        inputs = tuple(read(tensor, layer.name in floats) for tensor in layer.inputs)
        layers[layer.name] = replace(layer, inputs=inputs)
        if layer.name in floats:
            layers[layer.name] = _as_float(layers[layer.name], graph)
    own = [Port(name, read(tensor, False)) for name, tensor in graph.own_outputs]
    # The application hands a state's output back as it is, so it needs its input's type.
    states = [
        Port(new.name, read(new.tensor, graph.quantization(old.tensor) is None))
        for old, new in graph.state_ports
    ]
    return replace(graph, nodes=layers, outputs=(*own, *states))


def without_float16(graph: Graph) -> Graph:
    """Undoes `with_float16`."""
    layers: dict[str, Node] = {}
    moved: dict[Tensor, Tensor] = {}
    for layer in graph:
        inputs = tuple(moved.get(tensor, tensor) for tensor in layer.inputs)
        kept = {port: x for port, x in layer.quantization.items() if x != FLOAT16}
        entries = {**kept, **layer.unused_quantization}
        layer = replace(layer, inputs=inputs, quantization=entries, unused_quantization={})
        if _is_spacer(graph, layer):
            moved[layer.outputs[0]] = inputs[0]
        elif layer.op != "dtype_converter":
            layers[layer.name] = layer
        elif kept:
            layers[layer.name] = replace(layer, op="quantization", attrs=asdict(kept["0"]))
        else:
            moved[layer.outputs[0]] = inputs[0]
    outputs = tuple(Port(name, moved.get(tensor, tensor)) for name, tensor in graph.outputs)
    partial = move_to_ports(replace(graph, nodes=layers, outputs=outputs))
    return propagate(replace(partial, state=graph.state))


def _with_float_blobs(graph: Graph, patterns: Patterns) -> Graph:
    """The NPU takes only weights and their biases as codes, and constants that have one scale.
    Other blobs stay rounded floats."""
    coded = {row[:2] for name in ("weight_blob", "bias_blob") for row in patterns.rows(name)}
    layers = dict(graph.nodes)
    for layer in graph:
        if layer.inputs:
            spare = {x for x in layer.blobs if (layer.name, x) not in coded}
        else:
            spare = {port for port, x in layer.quantization.items() if len(x.scale) > 1}
        if spare & {*layer.quantization}:
            kept = {port: x for port, x in layer.quantization.items() if port not in spare}
            layers[layer.name] = replace(layer, quantization=kept)
    return replace(graph, nodes=layers)


def _as_float(layer: Node, graph: Graph) -> Node:
    """A result with a trained range equals the original's only after its converter."""
    takes_floats = layer.op == "input" and is_float(graph, layer.outputs[0])
    pairs = zip(layer.outputs, layer.computes, strict=False)
    return replace(
        layer,
        quantization={"0": FLOAT16} if takes_floats else {},
        unused_quantization={k: x for k, x in layer.quantization.items() if k in layer.blobs},
        computes=tuple(None if graph.quantization(own) else theirs for own, theirs in pairs),
    )


def converter(graph: Graph, tensor: Tensor, entry: Quantization | None) -> Node:
    """With no entry it gives floats, which the exporter takes to be float16."""
    source, port = graph.producer(tensor), tensor.rpartition(":")[2]
    name = f"{source.name}/out{port}/to_{entry.qtype if entry else 'float'}"
    types, entries = (graph.type(tensor),), {"0": entry} if entry else {}
    sources = source.sources or (source.name,)
    return Node(name, "dtype_converter", (tensor,), {}, types, {}, entries, sources=sources)


def _spacer(graph: Graph, tensor: Tensor, entry: Quantization) -> Node:
    """Changes no code. It parts two converters, which the exporter would take to cancel."""
    low, high = snap(_EXTREMES, entry).tolist()
    layer, attrs = converter(graph, tensor, entry), {"clip_value_min": low, "clip_value_max": high}
    return replace(layer, name=f"{layer.name}/clip", op="clipbyvalue", attrs=attrs)


def _is_spacer(graph: Graph, layer: Node) -> bool:
    entry = layer.quantization.get("0")
    if layer.op != "clipbyvalue" or not entry or entry != graph.quantization(layer.inputs[0]):
        return False
    bounds = np.array([layer.attrs["clip_value_min"], layer.attrs["clip_value_max"]])
    return np.array_equal(snap(bounds, entry), snap(_EXTREMES, entry))


def _without_ranges(graph: Graph, patterns: Patterns) -> set[str]:
    """The layers that lack the range of an operand, a result or a weight."""
    lacking = {
        layer.name
        for layer in graph
        for tensor in (*layer.inputs, *layer.outputs)
        if is_float(graph, tensor) and graph.quantization(tensor) is None
    }
    for name, blob, _ in (*patterns.rows("weight_blob"), *patterns.rows("bias_blob")):
        if blob in graph.nodes[name].blobs and blob not in graph.nodes[name].quantization:
            lacking.add(name)
    return lacking
