"""Joins the chosen fragments into one graph of layers."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from netrans.acu.fragment import Fragment, is_local
from netrans.acu.kinds import LayerError, lookup, make_layer
from netrans.ir.counterpart import Counterpart
from netrans.ir.graph import Graph, Node, Port, Tensor, node_name
from netrans.matcher.match import LEAF_OPS, Match
from netrans.matcher.selection import Selection
from netrans.support.errors import Blocker, Refusal
from netrans.support.text import short_name

log = logging.getLogger(__name__)


def assemble(graph: Graph, selection: Selection[Fragment]) -> Graph:
    """The graph with each chosen match replaced. Whatever else it needs must be a layer already,
    or one of TensorFlow's inputs and constants."""
    return _Assembler(graph, selection).run()


class _Assembler:
    def __init__(self, graph: Graph, selection: Selection[Fragment]) -> None:
        self._graph = graph
        self._selection = selection
        self._layers: dict[str, Node] = {}
        self._renamed: dict[Tensor, Tensor] = {}
        self._suffixes: dict[str, int] = {}
        self._messages: dict[tuple[int, str], list[str]] = {}

    def run(self) -> Graph:
        inputs = [Port(name, self._place(tensor)) for name, tensor in self._graph.inputs]
        outputs = [Port(name, self._place(tensor)) for name, tensor in self._graph.outputs]
        for (level, text), nodes in self._messages.items():
            others = f" and {len(nodes) - 1} more" if len(nodes) > 1 else ""
            log.log(level, "%s%s: %s", short_name(nodes[0]), others, text)
        return Graph(self._layers, tuple(inputs), tuple(outputs))

    def _place(self, wanted: Tensor) -> Tensor:
        """Adds the layers behind a tensor, each after those that it reads."""
        pending = [wanted]
        while pending:
            tensor = pending[-1]
            if tensor in self._renamed:
                pending.pop()
                continue
            match = self._selection.provider.get(tensor)
            is_constant = not match and self._graph.constant(tensor) is not None
            node = self._graph.producer(tensor)
            reads = self._selection.chosen[match].inputs if match else node.inputs
            if not is_constant and (missing := [x for x in reads if x not in self._renamed]):
                pending += reversed(missing)
            elif match:
                self._add_fragment(match)
            elif tensor not in node.outputs or (node.op in LEAF_OPS and not lookup(node.op)):
                self._add_operand(tensor, node)
            else:
                self._keep(node)
        return self._renamed[wanted]

    def _keep(self, node: Node) -> None:
        inputs = tuple([self._renamed[tensor] for tensor in node.inputs])
        if inputs != node.inputs or node.name in self._layers:
            layer = replace(node, name=self._free_name(node.name, owned=True), inputs=inputs)
        else:
            layer = node
        self._layers[layer.name] = layer
        for old, new in zip(node.outputs, layer.outputs, strict=True):
            if old not in self._selection.provider:
                self._renamed[old] = new

    def _add_operand(self, tensor: Tensor, node: Node) -> None:
        value, known = self._graph.constant(tensor), self._graph.type(tensor)
        assert known is not None
        is_blob = tensor not in node.outputs
        name = self._free_name(tensor.replace(":", "/") if is_blob else node.name, not is_blob)
        try:
            if value is None:
                declared = {"shape": known.shape, "type": known.dtype}
                layer = make_layer(name, "input", (), (), declared, {})
            else:
                layer = make_layer(name, "variable", (), (), {}, {"data": value})
        except LayerError as error:
            raise Refusal([Blocker(_sources([node])[0], node.op, str(error))]) from None
        quantization = self._graph.quantization(tensor)
        layer.quantization = {"0": quantization} if quantization else {}
        layer.sources, layer.computes = _sources([node]), (None if is_blob else tensor,)
        self._layers[name] = layer
        self._renamed[tensor] = layer.outputs[0]

    def _add_fragment(self, match: Match) -> None:
        graph, fragment = self._graph, self._selection.chosen[match]
        provided = {
            old: new
            for old, new in fragment.outputs.items()
            if self._selection.provider.get(old) is match
        }
        stands_for = {new: old for old, new in reversed(provided.items())}
        sources = _sources(reversed(match.nodes))
        rules = (*dict.fromkeys(x for node in match.nodes for x in node.rules), match.rule.name)
        local: dict[Tensor, Tensor] = {}

        def renamed(tensor: Tensor) -> Tensor:
            return local[tensor] if is_local(tensor) else self._renamed[tensor]

        for unnamed in fragment.layers:
            olds = [stands_for.get(tensor) for tensor in unnamed.outputs]
            if old := next(filter(None, olds), None):
                name = self._free_name(graph.producer(old).name, owned=True)
            else:
                name = self._free_name(f"{match.nodes[0].name}/{unnamed.op}", owned=False)
            inherited = {str(i): graph.quantization(old) for i, old in enumerate(olds) if old}
            self._layers[name] = layer = Node(
                name,
                unnamed.op,
                tuple(map(renamed, unnamed.inputs)),
                unnamed.attrs,
                unnamed.types,
                unnamed.blobs,
                {**unnamed.quantization, **{port: x for port, x in inherited.items() if x}},
                sources=sources,
                rules=rules,
                computes=tuple(old and self._original(old) for old in olds),
            )
            local.update(zip(unnamed.outputs, layer.outputs, strict=True))
            if layer.op == "permute" and is_local(unnamed.inputs[0]) and not layer.quantization:
                self._hand_back_counterpart(layer)
        self._renamed.update((old, renamed(new)) for old, new in provided.items())
        for message in fragment.messages:
            self._messages.setdefault(message, []).append(_sources(match.nodes[:1])[0])

    def _hand_back_counterpart(self, permute: Node) -> None:
        """The permute will cancel, and then only what it read can be compared with the source."""
        (tensor,), (theirs,) = permute.inputs, permute.computes
        layer = self._layers[node_name(tensor)]
        if theirs:
            moved = str(Counterpart.of(theirs).before(permute.attrs["perm"]))
            pairs = zip(layer.outputs, layer.computes, strict=True)
            layer.computes = tuple(known or (moved if x == tensor else None) for x, known in pairs)

    def _original(self, tensor: Tensor) -> str | None:
        """What this tensor equals in the TensorFlow graph."""
        node = self._graph.producer(tensor)
        return node.computes[node.outputs.index(tensor)] if node.computes else tensor

    def _free_name(self, name: str, owned: bool) -> str:
        """An unused name. Only the layer that replaces a node (`owned`) may take its name."""
        candidate = name
        while candidate in self._layers or (not owned and candidate in self._graph.nodes):
            self._suffixes[name] = self._suffixes.get(name, 0) + 1
            candidate, owned = f"{name}_{self._suffixes[name]}", False
        return candidate


def _sources(nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for node in nodes for name in node.sources or (node.name,)))
