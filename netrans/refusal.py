"""Says why a model does not convert: every blocker, under the user's own names."""

from collections.abc import Iterator, Sequence

from netrans.errors import Blocker
from netrans.graph.model import Node
from netrans.graph.rules import RuleSet
from netrans.lowering import Lowering


def blockers(lowering: Lowering, rulesets: Sequence[RuleSet]) -> list[Blocker]:
    return [
        Blocker((node.sources or (node.name,))[0], node.op, reason)
        for node, reason in _reasons(lowering)
    ]


def _reasons(lowering: Lowering) -> Iterator[tuple[Node, str]]:
    selection = lowering.selection
    rejected = {match.nodes[0]: (match, reason) for match, reason in selection.rejected.items()}
    for node in lowering.graph:
        if node.problem and (node in selection.uncovered or not node.inputs):
            yield node, node.problem
        elif node in selection.uncovered and None not in node.types:
            if node in rejected:
                match, reason = rejected[node]
                yield node, f"rule {match.rule.name}: {reason}"
            else:
                yield node, "no rule matches it"
