"""Says why a model does not convert, and what to do about it. Loaded only when one does not."""

from collections.abc import Sequence

from netrans.errors import Blocker
from netrans.graph.rules import RuleSet
from netrans.lowering import Lowering
from netrans.options import Options, PathLike
from netrans.refusal.blockers import reasons, user_name
from netrans.refusal.cuts import ProposedCut, propose_cut
from netrans.refusal.nearest import Nearest
from netrans.tf.source import Source


def diagnose(
    model: PathLike | Source,
    source: Source,
    lowering: Lowering,
    rulesets: Sequence[RuleSet],
    options: Options,
) -> tuple[tuple[Blocker, ...], ProposedCut | None]:
    """Every blocker, and a cut that leaves them all out if they lie in a head or a tail."""
    found = reasons(lowering, Nearest(lowering.graph, rulesets, options))
    blockers = (Blocker(user_name(node), node.op, reason) for node, reason in found.items())
    cut = propose_cut(model, source, lowering.graph, found, options)
    return tuple(dict.fromkeys(blockers)), cut
