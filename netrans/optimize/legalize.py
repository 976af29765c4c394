"""Legalization: rewrites layers to those that the target handles, whatever the cost."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from netrans.acu.kinds import signature
from netrans.datalog.values import Row
from netrans.ir.graph import Graph, Node, Port
from netrans.ir.traversal import without_dead_nodes
from netrans.matcher.facts import Facts
from netrans.matcher.match import find_matches
from netrans.matcher.rules import RuleSet
from netrans.optimize.apply import apply_matches
from netrans.optimize.savings import Check
from netrans.rulebook import targets
from netrans.support.errors import Blocker, NetransError, Refusal

log = logging.getLogger(__name__)

ROUNDS = 24


class Legalized(NamedTuple):
    graph: Graph
    """The given graph itself, if no target rule applies."""
    illegal: list[tuple[Node, str]]
    """Each layer that the target still cannot run, with its kind or form."""


def legalize(graph: Graph, rulesets: Sequence[RuleSet], target: str, validate: Check) -> Legalized:
    start = current = _with_output_layers(graph)
    for _ in range(ROUNDS):
        # Most target rules start from an illegal layer, and most graphs have none.
        facts = Facts(current, signature, target)
        rows = targets.rows_of(targets.ILLEGAL, facts)
        matches = find_matches(
            facts,
            rulesets,
            lambda rule: rule.syntax.phase == "target",
            [(targets.shipped_predicate(*targets.ILLEGAL), rows)],
        )
        if (rewritten := apply_matches(current, matches, validate)) is None:
            legal = graph if current is start else _without_output_layers(current)
            return Legalized(legal, _by_layer(current, rows))
        current = without_dead_nodes(rewritten)
    names = ", ".join(sorted({match.rule.name for match in matches}))
    raise NetransError(f"these target rules keep matching what they build: {names}")


def illegal_layers(graph: Graph, target: str) -> list[tuple[Node, str]]:
    """Each layer that the target cannot run, with its kind or form."""
    graph = _with_output_layers(graph)
    return _by_layer(graph, targets.ask(targets.ILLEGAL, graph, target))


def _by_layer(graph: Graph, rows: list[Row]) -> list[tuple[Node, str]]:
    return [(graph.producer(tensor), what) for tensor, what in sorted(rows)]


def check_legal(found: Legalized, target: str) -> None:
    """Refuses what the NPU cannot run, and warns of what needs the CPU or fails in TFLite."""
    blockers: list[Blocker] = []
    warned: dict[str, dict[str, None]] = {}
    for layer, what in found.illegal:
        complaint = targets.complaint(target, what)
        if target == "tflite" or what in targets.left_to_cpu():
            warned.setdefault(complaint, {})[layer.name] = None
        else:
            kind = "output" if layer.op == "noop" else layer.op
            blockers.append(Blocker((*layer.sources, layer.name)[0], kind, complaint))
    if blockers:
        raise Refusal(blockers)
    for complaint, (first, *others) in warned.items():
        log.warning("%s%s: %s", first, f" and {len(others)} more" if others else "", complaint)


def _with_output_layers(graph: Graph) -> Graph:
    """Each output becomes a noop, which a rule can replace without touching the other readers."""
    layers, outputs = dict(graph.nodes), []
    for label, tensor in graph.outputs:
        source = graph.producer(tensor)
        name = f"{source.name}/output"
        while name in layers:
            name += "_"
        place = source.outputs.index(tensor)
        layers[name] = Node(
            name,
            "noop",
            (tensor,),
            types=(source.types[place],),
            sources=source.sources or (source.name,),
            computes=source.computes[place : place + 1] or (None,),
        )
        outputs.append(Port(label, f"{name}:0"))
    return replace(graph, nodes=layers, outputs=tuple(outputs))


def _without_output_layers(graph: Graph) -> Graph:
    layers, outputs = dict(graph.nodes), []
    for label, tensor in graph.outputs:
        layer = graph.producer(tensor)
        if layer.op == "noop" and not layer.quantization:
            layers.pop(layer.name, None)
            (tensor,) = layer.inputs
        outputs.append(Port(label, tensor))
    return replace(graph, nodes=layers, outputs=tuple(outputs))
