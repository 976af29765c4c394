"""The rules in force: the shipped ones, and those of the user's files."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from netrans import functions
from netrans.cache import cached
from netrans.datalog.expressions import Functions
from netrans.datalog.program import PUBLIC, Program
from netrans.datalog.syntax import Statement
from netrans.errors import NetransError, did_you_mean
from netrans.graph.match import collector_paused
from netrans.graph.rules import CompiledRule, RuleSet, compile_rules
from netrans.options import Options

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
"""Holds rules.dl, rules/ and facts/: inside the package in a wheel, beside it in a checkout."""


def rules_in_force(options: Options) -> tuple[RuleSet, ...]:
    rulesets = (shipped(), *(from_file(path, options.functions) for path in options.rules))
    return without(rulesets, options.disable)


def shipped() -> RuleSet:
    _, program, rules = _compiled()
    return RuleSet(program, rules, functions.shipped(), outside=False)


def public_program() -> Program:
    """The predicates of facts/, which queries and users' rules may call."""
    return _compiled()[0]


def from_file(path: Path, own_functions: Functions) -> RuleSet:
    return from_statements(str(path), _load(path), own_functions)


def from_statements(scope: str, statements: Iterable[Statement], own: Functions) -> RuleSet:
    available = {**functions.PUBLIC, **own}
    return RuleSet(*compile_rules(public_program(), scope, statements, available), available)


def without(rulesets: Sequence[RuleSet], names: Sequence[str]) -> tuple[RuleSet, ...]:
    known = {rule.name for ruleset in rulesets for rule in ruleset.rules}
    for name in names:
        if name not in known:
            raise NetransError(f"there is no rule named {name}{did_you_mean(name, known)}")
    return tuple(
        replace(ruleset, rules=tuple(rule for rule in ruleset.rules if rule.name not in names))
        for ruleset in rulesets
    )


@functools.cache
def _compiled() -> tuple[Program, Program, tuple[CompiledRule, ...]]:
    texts = [ROOT / "rules.dl", *ROOT.glob("rules/**/*.dl"), *ROOT.glob("facts/*.dl")]
    code = [x for part in ("datalog", "functions", "graph") for x in _PACKAGE.glob(f"{part}/*.*")]
    with collector_paused():
        return cached([*texts, *code], _compile)


def _compile() -> tuple[Program, Program, tuple[CompiledRule, ...]]:
    schema = [x for path in sorted(ROOT.glob("facts/*.dl")) for x in _load(path, ROOT)]
    public, _ = compile_rules(Program(), PUBLIC, schema, functions.shipped())
    statements = _load(ROOT / "rules.dl", ROOT)
    return public, *compile_rules(public, "shipped", statements, functions.shipped())


def _load(path: Path, root: Path | None = None) -> list[Statement]:
    from netrans.datalog.loader import load  # Lark is slow to import

    return load(path, root)
