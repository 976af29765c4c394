"""Guess a graph's outputs, past the savers, summaries and optimizers that it was saved with."""

import re
from collections.abc import Callable, Iterable, Sequence

from netrans.graph.model import Graph, Node, Tensor, node_name

_OPTIMIZER = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]\w*")
_TRAINING = re.compile(
    rf"{_OPTIMIZER.pattern}|Assign\w*|(Save|Restore)\w*|MergeV2Checkpoints"
    r"|\w*Summary(V2)?|\w*Grad(V\d)?|BroadcastGradientArgs|\w*BackpropFilter(V2)?"
    r"|\w*CrossEntropyWithLogits|CTCLoss\w*|Assert|Print(V2)?|\w*IsInitialized\w*|StackPush\w*"
    r"|QueueEnqueue\w*"
)
_SOURCES = re.compile(r"Placeholder\w*|IteratorGetNext\w*|QueueDequeue\w*")
_SHAPE_OPS = frozenset({"Shape", "ShapeN", "Size", "Rank"})
_ONE_RESULT = re.compile(r"_?FusedBatchNorm\w*|Merge")


def likely_outputs(graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The last tensors that depend on an input and serve no training."""
    readers: dict[str, list[Node]] = {name: [] for name in graph.nodes}
    for node in graph:
        for tensor in node.inputs:
            readers.setdefault(node_name(tensor), []).append(node)

    def downstream(names: Iterable[str]) -> set[str]:
        return _closure(
            names, lambda name: (node.name for node in readers[name] if node.op not in _SHAPE_OPS)
        )

    sources = [node.name for node in graph if _SOURCES.fullmatch(node.op)]
    training = downstream(node.name for node in graph if _TRAINING.fullmatch(node.op))
    useful = downstream(list(map(node_name, inputs)) or sources) - training - set(sources)
    awaited = {name for node in graph for name in node.after}
    nodes = [n for n in graph if n.name in useful and n.types and not _is_pivot(graph, n)]
    unread = [node for node in nodes if not readers[node.name] and node.name not in awaited]
    last = [node for node in unread if node.op != "Exit"] or [
        node for node in nodes if not any(r.name in useful for r in readers[node.name])
    ]
    if any(_OPTIMIZER.fullmatch(node.op) for node in graph):
        last = _without_labels(last, [downstream([name]) for name in sources])
    return [
        tensor
        for node in last
        for tensor in node.outputs[: 1 if _ONE_RESULT.fullmatch(node.op) else None]
    ]


def _closure(start: Iterable[str], successors: Callable[[str], Iterable[str]]) -> set[str]:
    found = set(start)
    stack = list(found)
    while stack:
        for name in successors(stack.pop()):
            if name not in found:
                found.add(name)
                stack.append(name)
    return found


def _is_pivot(graph: Graph, node: Node) -> bool:
    """A conditional leaves unread copies of its predicate behind."""
    if node.op == "Identity" and node.inputs:
        node = graph.nodes.get(node_name(node.inputs[0]), node)
    return node.op in ("Switch", "RefSwitch")


def _without_labels(nodes: list[Node], reach_of_sources: Sequence[set[str]]) -> list[Node]:
    """A loss or a metric needs what the prediction needs, and the labels too."""
    needs = [sum(node.name in reach for reach in reach_of_sources) for node in nodes]
    fewest = min(needs, default=0)
    return [node for node, count in zip(nodes, needs, strict=True) if count == fewest]
