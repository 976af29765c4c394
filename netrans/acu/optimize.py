"""Rewrites layers to cheaper layers, until nothing improves."""

from collections.abc import Sequence

from netrans.acu.assemble import assemble
from netrans.acu.emit import Emitter, Fragment
from netrans.acu.kinds import signature
from netrans.graph.facts import Facts
from netrans.graph.match import Match, find_matches
from netrans.graph.model import Graph
from netrans.graph.rules import RuleSet
from netrans.graph.selection import Rejected, select


def optimize(graph: Graph, rulesets: Sequence[RuleSet], level: int, target: str) -> Graph:
    while improved := _round(graph, rulesets, level, target):
        graph = improved
    return graph


def _round(graph: Graph, rulesets: Sequence[RuleSet], level: int, target: str) -> Graph | None:
    emitter = Emitter(graph)

    def build(match: Match) -> Fragment:
        fragment = emitter.build(match)
        layers = [layer for layer in fragment.layers if layer.op != "variable"]
        if match.shared or len(layers) >= len(match.nodes):
            raise Rejected("it saves nothing")
        return fragment

    matches = find_matches(
        Facts(graph, signature, target),
        rulesets,
        lambda rule: rule.syntax.phase == "optimize" and rule.syntax.level <= level,
    )
    selection = select(graph, matches, build)
    return assemble(graph, selection) if selection.chosen else None
