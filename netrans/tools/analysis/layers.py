"""The layers of a converted model: finding one by name, and describing it."""

from collections.abc import Iterator, Sequence

from netrans.acu import rounding
from netrans.acu.files.ids import output_name
from netrans.datalog.printer import value_text
from netrans.datalog.syntax import comment_above
from netrans.ir.counterpart import source_tensors
from netrans.ir.graph import Graph, Node, Quantization, Tensor
from netrans.matcher.rules import RuleSet
from netrans.support.errors import NetransError, did_you_mean
from netrans.support.text import table


def find_layers(graph: Graph, name: str) -> list[Node]:
    """The layer of this id or tensor; or else those that stand for the source node of this name."""
    name = name.strip().removeprefix("@")
    bare = name.rpartition(":")[0] or name
    if found := graph.nodes.get(name) or graph.nodes.get(bare):
        return [found]
    ends = {port.name: port.tensor for port in (*graph.inputs, *graph.outputs)}
    ends |= {output_name(port): port.tensor for port in graph.outputs}
    output_id = name.rpartition("_")[0] if name.startswith("attach_") else name
    if tensor := ends.get(output_id) or ends.get(f"{name}:0"):
        return [graph.producer(tensor)]
    if layers := [layer for layer in graph if bare in layer.sources]:
        return sorted(layers, key=lambda layer: f"{bare}:0" not in source_tensors(layer))
    known = {*graph.nodes, *(source for layer in graph for source in layer.sources)}
    raise NetransError(f"the model has no layer named {name}{did_you_mean(name, known)}")


def describe(graph: Graph, layer: Node, rulesets: Sequence[RuleSet]) -> Iterator[str]:
    """A layer's parameters, tensors and origin, as lines."""
    if layer.attrs:
        yield ", ".join(f"{name}: {value_text(x)}" for name, x in layer.attrs.items())
    yield from table([
        *(("reads", x, tensor_text(graph, x)) for x in layer.inputs),
        *(("holds", x, tensor_text(graph, f"{layer.name}:{x}")) for x in layer.blobs),
        *(("gives", x, tensor_text(graph, x)) for x in layer.outputs),
    ])  # fmt: skip
    readers = [reader.name for x in layer.outputs for reader in graph.readers.get(x, ())]
    readers += [f"the output {x.name}" for x in graph.outputs if x.tensor in layer.outputs]
    yield f"read by {', '.join(dict.fromkeys(readers)) or 'nothing'}"
    yield f"stands for {', '.join(layer.sources)}"
    spans = {rule.name: rule.syntax.span for ruleset in rulesets for rule in ruleset.rules}
    for name in layer.rules:
        span = spans.get(name)
        yield f"made by {name}" + (f" ({span}): {comment_above(span)}" if span else "")


def tensor_text(graph: Graph, tensor: Tensor) -> str:
    quantization = graph.quantization(tensor)
    return str(graph.type(tensor)) + (f" as {_codes(quantization)}" if quantization else "")


def stored_as(graph: Graph, tensor: Tensor) -> str:
    """The dtype of a tensor's codes, or else its own."""
    quantization, known = graph.quantization(tensor), graph.type(tensor)
    if quantization:
        return rounding.QTYPES.get(quantization.qtype, quantization.qtype)
    return known.dtype if known else "unknown"


def _codes(quantization: Quantization) -> str:
    dtype, scales = rounding.QTYPES.get(quantization.qtype), quantization.scale
    if dtype is None:
        return quantization.qtype
    if quantization.channel_dim is not None:
        return f"{dtype}, {len(scales)} scales from {min(scales):.4g} to {max(scales):.4g}"
    zero = quantization.zero_point
    low, high = ((code - zero) * scales[0] for code in rounding.code_range(quantization))
    return f"{dtype}, scale {scales[0]:.4g}, zero point {zero}, from {low:.4g} to {high:.4g}"
