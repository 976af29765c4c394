"""Rewrites layers to cheaper layers until nothing improves, then to those that suit the target."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from netrans.acu.fragment import Fragment
from netrans.acu.kinds import signature
from netrans.ir.graph import Attrs, Graph, Node, Tensor
from netrans.matcher.facts import Facts
from netrans.matcher.match import Match, find_matches
from netrans.matcher.rules import CompiledRule, RuleSet
from netrans.matcher.selection import Rejected
from netrans.optimize.apply import apply_matches
from netrans.optimize.cost import REARRANGING, cost
from netrans.optimize.cse import cse
from netrans.optimize.legalize import check_legal, legalize
from netrans.optimize.savings import Check, Savings
from netrans.optimize.tuning import cycles, tune
from netrans.options import TARGETS
from netrans.support.collector import rare_collection

OPTIMIZE_ROUNDS = 100  # chains halve in a round; this keeps the time linear for those that do not


def optimize(
    graph: Graph,
    rulesets: Sequence[RuleSet],
    level: int,
    target: str,
    validate: Check = lambda match, fragment: None,
) -> Graph:
    rewriter = _Rewriter(rulesets, target, validate)
    with rare_collection():
        graph = cse(graph) if level else graph
        # A level at a time: joining two convolutions must not keep a batch norm from folding.
        for reached in range(1, level + 1):
            graph = rewriter.improve(graph, reached)
        cleanup = _Rewriter(rulesets, target, _only_rearranging(validate))
        if level and target not in TARGETS and not graph.is_quantized:
            tuned = tune(graph, rulesets, target, validate)
            if tuned is not graph:
                graph = min(graph, cleanup.improve(cse(tuned), 1), key=lambda x: cycles(x, target))
        legal = legalize(graph, rulesets, target, validate)
        if level and legal.graph is not graph:
            cleaned = cse(legal.graph)
            if _rearranging(cleaned) != _rearranging(graph):
                cleaned = cleanup.improve(cleaned, 1)
            if cost(cleaned, cleaned.type) < cost(legal.graph, legal.graph.type):
                # With no reshape between them, two layers may make a form that the target fails on.
                legal = legalize(cleaned, rulesets, target, validate)
        check_legal(legal, target)
    return legal.graph


def improve(graph: Graph, rulesets: Sequence[RuleSet], target: str, validate: Check) -> Graph:
    """Only the first of those steps, at level 1."""
    with rare_collection():
        return _Rewriter(rulesets, target, validate).improve(cse(graph), 1)


def _rearranging(graph: Graph) -> set[tuple[Tensor, ...]]:
    """Each reshape and permute, with what it reads."""
    return {(*layer.outputs, *layer.inputs) for layer in graph if layer.op in REARRANGING}


def _only_rearranging(validate: Check) -> Check:
    """Lets optimize rules clean up after the target's, with no risk of undoing them."""

    def work(layers: Iterable[Node]) -> list[tuple[str, Attrs]]:
        return [(layer.op, layer.attrs) for layer in layers if layer.op not in REARRANGING]

    def check(match: Match, fragment: Fragment) -> None:
        if work(fragment.layers) != work(match.nodes):
            raise Rejected("it would undo a form that the target needs")
        validate(match, fragment)

    return check


@dataclass
class _Rewriter:
    rulesets: Sequence[RuleSet]
    target: str
    validate: Check
    _latest: Facts | None = None
    _rounds: int = 0

    def improve(self, graph: Graph, level: int) -> Graph:
        """The cheapest graph found. This ends, as each graph kept costs less than the last."""
        graph, matches = self._fixed_point(graph, level)
        # Moving a permute past a layer never pays by itself, so all such moves are tried as one.
        while moved := apply_matches(
            graph,
            [x for x in matches if len(x.nodes) == 1],
            Savings(self._facts(graph), self.validate).take_if_rearranged,
        ):
            candidate, matches = self._fixed_point(cse(moved), level)
            if cost(candidate, candidate.type) >= cost(graph, graph.type):
                break
            graph = candidate
        return graph

    def _fixed_point(self, graph: Graph, level: int) -> tuple[Graph, list[Match]]:
        """Takes matches that pay, until there are none. Gives the graph and its other matches."""
        while self._rounds < OPTIMIZE_ROUNDS:
            self._rounds += 1
            matches = self._matches(graph, level, deferred=False)
            cheaper = self._cheaper(graph, matches)
            if cheaper is None and (more := self._matches(graph, level, deferred=True)):
                matches += more
                cheaper = self._cheaper(graph, matches)
            if cheaper is None:
                return graph, matches
            graph = cse(cheaper)
        return graph, []

    def _cheaper(self, graph: Graph, matches: list[Match]) -> Graph | None:
        found = apply_matches(
            graph, matches, Savings(self._facts(graph), self.validate).take_if_cheaper
        )
        return found if found and cost(found, found.type) < cost(graph, graph.type) else None

    def _matches(self, graph: Graph, level: int, deferred: bool) -> list[Match]:
        """Rules of negative priority are deferred until no other pays: they cost much to match."""

        def wanted(rule: CompiledRule) -> bool:
            x = rule.syntax
            return x.phase == "optimize" and x.level <= level and (x.priority < 0) == deferred

        return find_matches(self._facts(graph), self.rulesets, wanted)

    def _facts(self, graph: Graph) -> Facts:
        if self._latest is None or self._latest.graph is not graph:
            self._latest = Facts(graph, signature, self.target)
        return self._latest
