"""Rewrites layers to cheaper layers until nothing improves, then to those that the target has."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from netrans.acu.assemble import assemble
from netrans.acu.cost import REARRANGING, cost
from netrans.acu.emit import Emitter, Fragment
from netrans.acu.kinds import signature
from netrans.acu.savings import Savings
from netrans.acu.tidy import tidy
from netrans.errors import NetransError
from netrans.graph.facts import Facts
from netrans.graph.match import Match, collector_paused, find_matches
from netrans.graph.model import Graph
from netrans.graph.rules import CompiledRule, RuleSet, layer_calls
from netrans.graph.selection import select

log = logging.getLogger(__name__)

Check = Callable[[Match, Fragment], None]
"""Raises Rejected if the fragment must not be used."""

TARGET_ROUNDS = 16


def optimize(
    graph: Graph,
    rulesets: Sequence[RuleSet],
    level: int,
    target: str,
    validate: Check | None = None,
) -> Graph:
    rewriter = _Rewriter(rulesets, target, validate)
    with collector_paused():
        graph = tidy(graph) if level else graph
        # A level at a time: joining two convolutions must not keep a batch norm from folding.
        for reached in range(1, level + 1):
            graph = rewriter.improve(graph, _up_to(reached))
        fitted = rewriter.fit_target(graph)
        if level and fitted is not graph:
            fitted = rewriter.improve(tidy(fitted), _only_rearranges)
        rewriter.warn_of_unfit_layers(fitted)
    return fitted


def _up_to(level: int) -> Callable[[CompiledRule], bool]:
    return lambda rule: rule.syntax.phase == "optimize" and rule.syntax.level <= level


def _only_rearranges(rule: CompiledRule) -> bool:
    """Whether a rule can clean up after the target's rules, with no risk of undoing them."""
    built = {call.name for action in rule.syntax.actions for call in layer_calls(action)}
    return _up_to(1)(rule) and built <= REARRANGING


@dataclass
class _Rewriter:
    rulesets: Sequence[RuleSet]
    target: str
    validate: Check | None
    _latest: Facts | None = None

    def improve(self, graph: Graph, wanted: Callable[[CompiledRule], bool]) -> Graph:
        """Ends, because each graph that is kept costs less than the one before."""
        graph, matches = self._descend(graph, wanted)
        # Moving a permute past a layer never pays by itself, so all such moves are one bet.
        while moved := self._round(
            graph, [x for x in matches if len(x.nodes) == 1], Savings(graph).take_if_rearranged
        ):
            bet, matches = self._descend(tidy(moved), wanted)
            if cost(bet, bet.type) >= cost(graph, graph.type):
                break
            graph = bet
        return graph

    def _descend(
        self, graph: Graph, wanted: Callable[[CompiledRule], bool]
    ) -> tuple[Graph, list[Match]]:
        """Takes matches that pay, until there are none. Gives the graph and its other matches."""
        while True:
            matches = find_matches(self._facts(graph), self.rulesets, wanted)
            cheaper = self._round(graph, matches, Savings(graph).take_if_cheaper)
            if cheaper is None or cost(cheaper, cheaper.type) >= cost(graph, graph.type):
                return graph, matches
            graph = tidy(cheaper)

    def fit_target(self, graph: Graph) -> Graph:
        for _ in range(TARGET_ROUNDS):
            matches = find_matches(
                self._facts(graph), self.rulesets, lambda rule: rule.syntax.phase == "target"
            )
            if (fitted := self._round(graph, matches, None)) is None:
                return graph
            graph = fitted
        names = ", ".join(sorted({match.rule.name for match in matches}))
        raise NetransError(f"these target rules keep matching what they build: {names}")

    def warn_of_unfit_layers(self, graph: Graph) -> None:
        shipped = next(ruleset for ruleset in self.rulesets if not ruleset.outside)
        solver = shipped.solver(self._facts(graph))
        unfit: dict[str, dict[str, None]] = {}
        definitions = shipped.program.definitions
        for clause in next(definitions[key] for key in definitions if key.name == "unfit"):
            for tensor, reason in sorted(solver.solve(clause)):
                unfit.setdefault(reason, {})[graph.producer(tensor).name] = None
        for reason, (first, *others) in unfit.items():
            more = f" and {len(others)} more" if others else ""
            log.warning("%s%s: the %s exporter %s", first, more, self.target, reason)

    def _facts(self, graph: Graph) -> Facts:
        if self._latest is None or self._latest.graph is not graph:
            self._latest = Facts(graph, signature, self.target)
        return self._latest

    def _round(self, graph: Graph, matches: list[Match], worth: Check | None) -> Graph | None:
        """The graph with all the matches that selection chooses; None if it chooses none."""
        emitter = Emitter(graph)

        def build(match: Match) -> Fragment:
            fragment = emitter.build(match)
            for check in filter(None, (worth, self.validate)):
                check(match, fragment)
            return fragment

        selection = select(graph, matches, build) if matches else None
        return assemble(graph, selection) if selection and selection.chosen else None
