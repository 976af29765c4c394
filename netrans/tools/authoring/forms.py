"""Checks that rules and facts name only the forms, kinds and targets that exist."""

from collections.abc import Collection, Iterator, Sequence

from netrans.acu.kinds import signature
from netrans.datalog.loader import load
from netrans.datalog.syntax import Call, Clause, Const, Rule, RuleError, Span, Statement, walk
from netrans.rulebook import loading, targets
from netrans.support.errors import did_you_mean


def unknown_forms(statements: Sequence[Statement]) -> Iterator[RuleError]:
    """A misspelt form never holds, so its rule would be dead without a word."""
    if not any(isinstance(x, Clause) and x.head.name == "avoid" for x in statements):
        for name, span in _named(statements, "avoid"):
            if not signature(name):
                yield from _declared(name, span, targets.forms(), "form")


def unsound_target_facts(shipped: Sequence[Statement]) -> Iterator[RuleError]:
    """Each form must be declared, belong to a target, and have layers that show it."""
    forms = targets.forms()
    for name, span in _named(shipped, "has_form", "illegal"):
        yield from _declared(name, span, forms, "form")
    facts = load(loading.ROOT / "facts/targets.dl", loading.ROOT)
    parts = walk(*(part for x in facts if isinstance(x, Clause) for part in (x.head, *x.body)))
    spans = {name: x.span for x in parts if isinstance(x, Const) for name in _strings(x)}
    failures, lacking = targets.ask(("fails_on", 2)), targets.ask(("lacks", 2))
    for target, what in (*failures, *lacking):
        yield from _declared(target, spans[what], targets.names(), "target")
    for _, name in failures:
        yield from _declared(name, spans[name], forms, "form")
    defined = {name for name, _ in _named(shipped, "has_form")}
    for name in forms.keys() - defined:
        yield RuleError(spans[name], f"no clause of has_form says which layers have {name}")
    on_cpu = targets.left_to_cpu()
    for name in forms.keys() - {name for _, name in failures} - on_cpu:
        yield RuleError(spans[name], f"no target fails on {name}")


def _named(statements: Sequence[Statement], *predicates: str) -> Iterator[tuple[str, Span]]:
    """The strings that stand last in a literal or a head of these predicates."""
    heads = [x.head for x in statements if isinstance(x, Clause)]
    literals = [part for x in statements if isinstance(x, Rule | Clause) for part in x.body]
    for part in walk(*heads, *literals):
        match part:
            case Call(arguments=(*_, Const(value=str(name)) as last)) if part.name in predicates:
                yield name, last.span


def _strings(constant: Const) -> list[str]:
    values = constant.value if isinstance(constant.value, tuple) else [constant.value]
    return [x for x in values if isinstance(x, str)]


def _declared(name: str, span: Span, known: Collection[str], noun: str) -> Iterator[RuleError]:
    if name not in known:
        yield RuleError(span, f"no {noun} is named {name}{did_you_mean(name, known)}")
