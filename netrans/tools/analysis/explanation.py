"""What became of one node: the rule that took it, those that lost, and those that came near."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any

from typing_extensions import Unpack

from netrans.acu import kinds
from netrans.api.job import Job
from netrans.datalog.goals import is_hidden
from netrans.diagnose.blockers import user_name
from netrans.diagnose.failures import FailedLiteral, Wording, spelt
from netrans.diagnose.near_miss import NearMiss
from netrans.diagnose.nearest import Nearest
from netrans.ir.counterpart import source_tensors
from netrans.ir.graph import Graph, Node
from netrans.matcher.match import LEAF_OPS, Match
from netrans.matcher.rules import CompiledRule
from netrans.options import ModelOptions, PathLike
from netrans.rulebook.typecheck import LAYER_PHASES
from netrans.support.errors import NetransError, Refusal, did_you_mean
from netrans.support.text import counted, lines, table
from netrans.tools.analysis.layers import describe, find_layers
from netrans.tools.analysis.tracing import trace
from netrans.tools.analysis.verdicts import RuleMatch, Verdicts

_RULES_SHOWN = 3
_LITERALS_SHOWN = 3
_ITEMS_SHOWN = 16
_LIST_COLUMNS = 160


@dataclass(frozen=True)
class NearRule:
    """A rule that does not fire here."""

    rule: str
    location: str
    at: str
    """The node that its output was tried at."""
    fitting: int
    """How many nodes fit its pattern."""
    bindings: Mapping[str, Any]
    failures: tuple[FailedLiteral, ...]
    """The first is where matching stops. Empty if the rule matches, but is not in force."""
    disabled: bool


@dataclass(frozen=True)
class Explanation:
    node: str
    op: str
    notes: tuple[str, ...] = ()
    """What preparation and optimization did with it, or why it blocks conversion."""
    chosen: RuleMatch | None = None
    others: tuple[RuleMatch, ...] = ()
    """The other matches that cover it."""
    near: tuple[NearRule, ...] = ()
    """Nearest first. For a node that converts, the larger fusions that nearly fired."""

    def __str__(self) -> str:
        return lines(self._lines())

    def _lines(self) -> Iterator[str]:
        yield from (f"{self.node} ({self.op})", *(f"  {note}" for note in self.notes))
        if chosen := self.chosen:
            yield from ("", f"Converted by {chosen.rule} ({chosen.location})")
            yield from (f"  | {line}" for line in _some(chosen.text.expandtabs().splitlines()))
            yield from table([(x, "=", _brief(v)) for x, v in chosen.bindings.items()], indent="  ")
            yield f"  covers {', '.join(_some(chosen.nodes))}"
            yield from (f"  builds {layer}" for layer in chosen.layers or ["no layer"])
        for other in self.others:
            yield from ("", f"Matched by {other.rule} ({other.location})", f"  {other.verdict}")
        for near in self.near:
            verb = "Nearly matched by" if near.fitting > 1 else "Not matched by"
            verb = verb if near.failures else "Would be matched by"
            state = ", which is disabled" * near.disabled
            fit = counted(near.fitting, "node fits", "nodes fit")
            yield from ("", f"{verb} {near.rule} ({near.location}){state}: {fit}, up to {near.at}")
            for failure in near.failures[:_LITERALS_SHOWN]:
                yield f"  {failure.location}: {failure}"
                yield from (f"    in {caller}" for caller in failure.callers)
            if bound := [f"{name} = {_brief(value)}" for name, value in near.bindings.items()]:
                yield f"  with {', '.join(_some(bound))}"


def explain(
    model: PathLike, node: str, *, rule: str | None = None, **options: Unpack[ModelOptions]
) -> Explanation:
    """Explains a node, named as a node, a tensor or an alias; with `rule`, only for that rule.

    In a converted model it explains a layer, named by its id or by a node that it stands for.
    """
    job = Job(model, options)
    nearest = Nearest.of(job.converted or job.lowering.graph, job.rulesets, job.options)
    named = [x for x in nearest.rules if x.name == rule]
    if rule is not None and not named:
        close = did_you_mean(rule, [x.name for x in nearest.rules])
        raise NetransError(f"there is no rule named {rule}{close}")
    if job.converted:
        return _explain_layer(job, job.converted, nearest, node, named[-1] if named else None)
    name, op, found, story = trace(job, node)
    explanation = Explanation(name, op, (story,) * bool(story))
    if found is None:
        return explanation
    if found.op in LEAF_OPS:
        return _noting(explanation, found.problem or _operand(job.lowering.graph, found))
    if named and named[-1].syntax.phase in LAYER_PHASES:
        graph = job.layers(named[-1].syntax.level)
        return _on_layers(graph, _layers_of(graph, found), nearest, explanation, named[-1])
    explanation = _with_matches(job, explanation, found, rule)
    if named:
        is_matched = explanation.chosen or explanation.others
        misses = [] if is_matched else [_best_match(job, nearest, found, named[-1])]
    else:
        explanation = _noting(explanation, *_outcome(job, found))
        misses = _misses(job, nearest, found, explanation)
    return replace(explanation, near=tuple(_near_rule(nearest, miss) for miss in misses))


def _explain_layer(
    job: Job, graph: Graph, nearest: Nearest, name: str, rule: CompiledRule | None
) -> Explanation:
    layer, *others = find_layers(graph, name)
    explanation = Explanation(layer.name, layer.op, tuple(describe(graph, layer, job.rulesets)))
    if others:
        ids = ", ".join(_some([x.name for x in others]))
        explanation = _noting(explanation, f"{name} also went into {ids}")
    if rule is None or rule.name in layer.rules:
        return explanation
    if rule.syntax.phase not in LAYER_PHASES:
        raise NetransError(f"{rule.name} matches source ops; ask the model that this one came from")
    return _on_layers(graph, [layer], nearest, explanation, rule)


def _noting(explanation: Explanation, *notes: str) -> Explanation:
    return replace(explanation, notes=(*explanation.notes, *notes))


def _operand(graph: Graph, node: Node) -> str:
    if node.op == "Const":
        return f"It is {Wording(graph, {}).value(node.outputs[0])}, and needs no rule."
    return f"It is an input, {node.types[0]}, and needs no rule."


def _with_matches(job: Job, explanation: Explanation, node: Node, rule: str | None) -> Explanation:
    verdicts = Verdicts(job.lowering)
    covering = verdicts.of(
        match
        for match in job.lowering.matches
        if rule in (None, match.rule.name) and _covers(match, node)
    )
    winner = verdicts.covering.get(node)
    chosen = covering.pop(winner, None) if winner else None
    return replace(explanation, chosen=chosen, others=tuple(covering.values()))


def _covers(match: Match, node: Node) -> bool:
    """A match of the folded stage may lie in a loop's body, of which the node is one copy."""
    is_here = match.graph.nodes.get(node.name) is node
    return node in match.nodes if is_here else user_name(node) in map(user_name, match.nodes)


def _outcome(job: Job, node: Node) -> Iterator[str]:
    blockers = job.diagnosis[0]
    if own := [x for x in blockers if x.node == user_name(node)]:
        yield f"It blocks conversion: {own[0].reason}."
    elif node in job.lowering.selection.uncovered:
        yield "Its shape is not known, since a node before it does not convert."
    elif not blockers:
        try:
            layers = _layers_of(job.layers(), node)
        except Refusal:
            return
        for layer in layers[:_RULES_SHOWN]:
            yield f"It ends up in the {layer.op} layer {layer.name}, by {', '.join(layer.rules)}."


def _layers_of(graph: Graph, node: Node) -> list[Node]:
    """The layer that gives the node's value, if one does; otherwise all that it went into."""
    layers = [x for x in graph if user_name(node) in x.sources and x.op not in LEAF_OPS]
    return [x for x in layers if not source_tensors(x).isdisjoint(node.outputs)] or layers


def _misses(job: Job, nearest: Nearest, node: Node, known: Explanation) -> list[NearMiss]:
    if None in node.types and not node.problem:
        return []
    matched = {x.rule for x in (known.chosen, *known.others) if x}
    own = [] if known.chosen else nearest.at(node, nearest.rules_for(node.op))
    covered = len(known.chosen.nodes) if known.chosen else 1
    fusions = [
        miss
        for search, start in _stages(job, nearest, node)
        for miss in search.around(start, search.rules_for(start.op))
        if (len(miss.match.nodes) > covered and miss.is_close) or not miss.match.failures
    ]
    fusions.sort(key=lambda miss: miss.match.cost)
    best: dict[str, NearMiss] = {}
    for miss in (*own, *fusions):
        if miss.rule.name not in matched:
            best.setdefault(miss.rule.name, miss)
    return list(best.values())[:_RULES_SHOWN]


def _stages(job: Job, nearest: Nearest, node: Node) -> Iterator[tuple[Nearest, Node]]:
    """The node in each graph that lowering rules are matched on, with the search there."""
    yield nearest, node
    folded = job.lowering.folded
    if folded and (start := folded.nodes.get(user_name(node))):
        yield nearest.on(folded, "folded"), start


def _best_match(job: Job, nearest: Nearest, node: Node, rule: CompiledRule) -> NearMiss:
    stages = list(_stages(job, nearest, node))
    search, start = stages[-1 if rule.syntax.phase == "folded" else 0]
    return search.best(rule, start)


def _on_layers(
    graph: Graph, layers: list[Node], nearest: Nearest, explanation: Explanation, rule: CompiledRule
) -> Explanation:
    """A rule that rewrites layers is tried on those that are left once all rewriting is done."""
    if made := [layer for layer in layers if rule.name in layer.rules]:
        return _noting(explanation, f"{rule.name} fired: it made the layer {made[0].name}.")
    if not layers:
        return _noting(explanation, "No layer of the converted model comes from it.")
    nearest = nearest.on(graph, rule.syntax.phase, kinds.signature)
    miss = min((nearest.best(rule, x) for x in layers), key=lambda x: x.match.cost)
    if not miss.match.failures and not nearest.is_disabled(rule):
        explanation = _noting(explanation, f"{rule.name} matches, but does not improve the model.")
    return replace(explanation, near=(_near_rule(nearest, miss),))


def _near_rule(nearest: Nearest, miss: NearMiss) -> NearRule:
    bound = miss.match.bindings
    return NearRule(
        rule=miss.rule.name,
        location=str(miss.rule.syntax.span),
        at=miss.root.name,
        fitting=len(miss.match.nodes),
        bindings={x: bound[x] for x in miss.rule.query.head if x in bound and not is_hidden(x)},
        failures=miss.failed_literals,
        disabled=nearest.is_disabled(miss.rule),
    )


def _brief(value: Any) -> str:
    text = spelt(value)
    return shorten(text, _LIST_COLUMNS, placeholder=" ...") if isinstance(value, tuple) else text


def _some(items: Sequence[str]) -> list[str]:
    hidden = len(items) - _ITEMS_SHOWN
    return [*items[:_ITEMS_SHOWN], *[f"and {hidden:,} more"] * (hidden > 0)]
