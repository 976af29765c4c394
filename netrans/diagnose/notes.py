"""Notes on a conversion that succeeds, but may not be what the user wants."""

import logging
import re
from collections.abc import Collection, Iterable

from netrans.ir.graph import Graph, Node
from netrans.ir.traversal import downstream, results_of
from netrans.matcher.match import Match
from netrans.ops import lookup
from netrans.prepare.frontier import is_nms
from netrans.prepare.loops import STEP
from netrans.support.text import short_name

log = logging.getLogger(__name__)

_FEWEST_STEPS_WITHOUT_A_LOOP = 3


def note_nms(graph: Graph) -> None:
    if any(map(is_nms, graph)):
        log.info("NMS cannot go into an NPU binary; --before-nms ends at its boxes and scores")


def note_unrolled(graph: Graph, chosen: Iterable[Match]) -> None:
    """Names the node that is converted most often, as a loop's copies or with the same weights."""
    uses: dict[tuple[bool, str], dict[Match | str, Node]] = {}
    for match in chosen:
        is_fused = len({*map(_step, match.nodes)} - {""}) > 1
        for node in () if is_fused else match.nodes:
            if key := _repeated(graph, node):
                uses.setdefault(key, {})[_step(node) or match] = node
    repeated = [
        nodes
        for (in_loop, _), nodes in sorted(uses.items())
        if (len(nodes) > 1 if in_loop else _is_recurrence(graph, nodes.values()))
    ]
    if repeated:
        nodes = max(repeated, key=len)
        name = short_name(min((node.sources or [node.name])[0] for node in nodes.values()))
        log.info("%s stays unrolled, in %d steps: no recurrent layer fits it", name, len(nodes))


def _is_recurrence(graph: Graph, uses: Collection[Node]) -> bool:
    """Whether these uses of one weight feed each other, as the heads that share one do not."""
    if len(uses) < _FEWEST_STEPS_WITHOUT_A_LOOP:
        return False
    if len({tuple(node.types) for node in uses}) == len(uses):  # a pyramid: each step has its size
        return False
    later = downstream(graph, results_of(uses))
    fed = [node for node in uses if any(tensor in later for tensor in node.inputs)]
    return len(fed) + 1 >= _FEWEST_STEPS_WITHOUT_A_LOOP


def _step(node: Node) -> str:
    """Which of a loop's steps the node is a copy for, if any; in nested loops, all their steps."""
    own = node.name.removeprefix(node.sources[0]) if node.sources else ""
    return steps[0] if (steps := re.match(rf"({STEP}\d+)+", own)) else ""


def _repeated(graph: Graph, node: Node) -> tuple[bool, str] | None:
    if _step(node):
        return True, node.sources[0]
    if (op := lookup(node.op)) and op.weighted:
        for tensor in node.inputs:
            weights = graph.constant(tensor)
            if weights is not None and weights.ndim > 1 and weights.size and weights.flat[0]:
                return False, tensor
    return None
