"""A model that was trained with only some ranges: its other layers run in float16.

The exporter would give an input with no entry the range -1 to 1, and the NPU fails on a layer that
mixes floats and codes. So each layer has one type, with a `dtype_converter` where two types meet.
"""

import logging
from dataclasses import asdict, replace

from netrans.acu.rounding import FLOAT16
from netrans.ir.graph import Graph, Node, Port, Quantization, Tensor
from netrans.quantizer.patterns import Patterns, is_float
from netrans.quantizer.propagation import move_to_ports, propagate
from netrans.support.errors import listed

log = logging.getLogger(__name__)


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

    def read(tensor: Tensor, as_float: bool) -> Tensor:
        """A trained range rounds the tensor for all its readers."""
        original, port = tensor, int(tensor.rpartition(":")[2])
        if trained := graph.quantization(tensor):
            for entry in (trained, None)[: 1 + as_float]:
                if Graph(layers).quantization(tensor) != entry:
                    added = converter(Graph(layers), tensor, entry)
                    added.computes = graph.producer(original).computes[port : port + 1]
                    tensor = layers.setdefault(added.name, added).outputs[0]
        return tensor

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
        if layer.op != "dtype_converter":
            layers[layer.name] = layer
        elif kept:
            layers[layer.name] = replace(layer, op="quantization", attrs=asdict(kept["0"]))
        else:
            moved[layer.outputs[0]] = inputs[0]
    outputs = tuple(Port(name, moved.get(tensor, tensor)) for name, tensor in graph.outputs)
    partial = move_to_ports(replace(graph, nodes=layers, outputs=outputs))
    return propagate(replace(partial, state=graph.state))


def _with_float_blobs(graph: Graph, patterns: Patterns) -> Graph:
    """The NPU takes only weights and their biases as codes. Other blobs stay rounded floats."""
    coded = {row[:2] for name in ("weight_blob", "bias_blob") for row in patterns.rows(name)}
    layers = dict(graph.nodes)
    for layer in (x for x in graph if x.inputs):
        if spare := {x for x in layer.blobs if (layer.name, x) not in coded} & {
            *layer.quantization
        }:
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
