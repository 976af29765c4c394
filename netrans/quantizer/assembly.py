"""Builds the quantized layers, given each one's precision.

The NPU's layers fail, or give wrong numbers, if their ends differ in type. So every layer has one
type throughout, and a `dtype_converter` stands wherever two types meet.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from netrans.acu.rounding import FLOAT16, snap
from netrans.ir.graph import Graph, Node, Port, Quantization, Tensor
from netrans.quantizer.parameters import Precision, Scheme, bias_parameters, with_qtype
from netrans.quantizer.partial import converter
from netrans.quantizer.patterns import Patterns
from netrans.quantizer.ranges import Entries
from netrans.quantizer.weights import WeightRounder


@dataclass
class Assembler:
    """Its graphs keep the names of the float graph's tensors."""

    graph: Graph
    patterns: Patterns
    scheme: Scheme
    entries: Mapping[Tensor, Entries]
    rounder: WeightRounder
    _layers: dict[tuple[str, Precision], Node] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._cell_states = set(self.patterns.rows("cell_state"))
        self._biases: dict[str, list[tuple[str, Tensor]]] = {}
        for name, blob, operand in self.patterns.rows("bias_blob"):
            self._biases.setdefault(name, []).append((blob, operand))

    def entry(self, tensor: Tensor, precision: Precision) -> Quantization:
        """The entry with which a layer of this precision reads or writes the tensor."""
        if precision is Precision.NARROW:
            trained = self.graph.quantization(tensor)
            return with_qtype(trained or self.entries[tensor].narrow, self.scheme.narrow_qtype)
        return FLOAT16 if precision is Precision.FLOAT else self.entries[tensor].wide

    def layer(self, name: str, precision: Precision) -> Node:
        """The layer with its entries and its rounded blobs."""
        if (name, precision) not in self._layers:
            self._layers[name, precision] = self._quantized(self.graph.nodes[name], precision)
        return self._layers[name, precision]

    def assemble(self, precisions: Mapping[str, Precision]) -> Graph:
        """A constant takes the precision of its first reader, and is copied for any other."""
        layers: dict[str, Node] = {}
        converted: dict[tuple[Tensor, Precision], Tensor] = {}

        def read(tensor: Tensor, precision: Precision) -> Tensor:
            if tensor not in self.entries:
                return tensor
            source, wanted = self.graph.producer(tensor), self.entry(tensor, precision)
            given = layers[source.name].quantization[_port(tensor)]
            if given.qtype == wanted.qtype:
                return tensor
            if (tensor, precision) not in converted:
                added = converter(self.graph, tensor, wanted)
                if source.op == "variable":
                    added = replace(self.layer(source.name, precision), name=added.name)
                elif given == FLOAT16 and precision is Precision.NARROW:
                    # Before a convolution, the exporter would drop a direct converter.
                    added = replace(added, inputs=(read(tensor, Precision.WIDE),))
                layers[added.name], converted[tensor, precision] = added, added.outputs[0]
            return converted[tensor, precision]

        for source in self.graph:
            readers = self.graph.readers.get(source.outputs[0]) if source.op == "variable" else None
            precision = precisions[(readers or [source])[0].name]
            inputs = tuple(
                read(
                    tensor,
                    Precision.FLOAT if port == 2 and self._is_cell(source, tensor) else precision,
                )
                for port, tensor in enumerate(source.inputs)
            )
            layers[source.name] = replace(self.layer(source.name, precision), inputs=inputs)
        # The application hands a state's output back as it is, so it needs its input's type.
        states = [
            Port(new.name, read(new.tensor, precisions[self.graph.producer(old.tensor).name]))
            for old, new in self.graph.state_ports
        ]
        return replace(self.graph, nodes=layers, outputs=(*self.graph.own_outputs, *states))

    def _is_cell(self, layer: Node, tensor: Tensor) -> bool:
        return (layer.name, tensor) in self._cell_states

    def _quantized(self, layer: Node, precision: Precision) -> Node:
        if layer.op == "input" and layer.attrs["type"] == "uint8":
            return layer  # it takes codes, whose meaning is not ours to change
        entries = {_port(x): self.entry(x, precision) for x in layer.outputs if x in self.entries}
        entries |= {_port(x): FLOAT16 for x in layer.outputs if self._is_cell(layer, x)}
        if layer.op == "variable" and entries:
            data = snap(layer.blobs["data"], entries["0"])
            return replace(
                layer, blobs={"data": data}, quantization=entries | {"data": entries["0"]}
            )
        if layer.name not in self.patterns.members("weight_blob"):
            return replace(layer, quantization=entries)
        rounded, on_weights = self.rounder.rounded(layer, self.entry(layer.inputs[0], precision))
        blobs, weight = dict(rounded), next(iter(on_weights.values()))
        for name, operand in self._biases[layer.name]:
            if name in blobs:
                entries[name] = bias_parameters(self.entry(operand, precision), weight)
                blobs[name] = snap(blobs[name], entries[name])
        attrs = {**layer.attrs, "bias": True} if "bias" in blobs else layer.attrs
        return replace(layer, attrs=attrs, blobs=blobs, quantization={**entries, **on_weights})


def _port(tensor: Tensor) -> str:
    return tensor.rpartition(":")[2]
