"""From a model as it was read to the matches that turn it into layers."""

from collections.abc import Sequence
from dataclasses import dataclass

from netrans.acu.emit import Emitter, Fragment
from netrans.graph.facts import Facts
from netrans.graph.match import Match, find_matches
from netrans.graph.model import Graph
from netrans.graph.rules import RuleSet
from netrans.graph.selection import Rejected, Selection, select
from netrans.options import Options
from netrans.tf.prepare import Cut, prepare
from netrans.tf.signatures import signature
from netrans.tf.source import Source


@dataclass(frozen=True)
class Lowering:
    graph: Graph
    """The prepared graph."""
    matches: Sequence[Match]
    selection: Selection[Fragment]


def cut_of(options: Options) -> Cut:
    return Cut(options.inputs, options.outputs, options.fix)


def lower(source: Source, rulesets: Sequence[RuleSet], options: Options) -> Lowering:
    """Never refuses: what cannot be converted is left uncovered."""
    graph = prepare(source, cut_of(options))
    facts, emitter = Facts(graph, signature, options.target), Emitter(graph)
    matches = find_matches(facts, rulesets, lambda rule: rule.syntax.phase == "lower")

    def build(match: Match) -> Fragment:
        for node in match.nodes:
            if None in node.types:
                raise Rejected(node.problem or f"the shape of {node.name} is not known")
        return emitter.build(match)

    return Lowering(graph, matches, select(graph, matches, build))
