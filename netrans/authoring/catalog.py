"""The rules that a command is about, each with the rule set that it belongs to."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from netrans.datalog.parser import parse_file
from netrans.datalog.syntax import Clause, Rule
from netrans.errors import NetransError, did_you_mean
from netrans.graph.rules import CompiledRule, RuleSet
from netrans.options import ModelOptions, Options, PathLike
from netrans.rulebook import rules_in_force


class Entry(NamedTuple):
    ruleset: RuleSet
    rule: CompiledRule

    @property
    def syntax(self) -> Rule:
        return self.rule.syntax

    def is_called(self, glob: str) -> bool:
        """Whether the glob matches the rule's name or that of its file."""
        file = self.syntax.span.file.name
        return any(fnmatchcase(name, glob) for name in (self.rule.name, file, Path(file).name))


class Catalog:
    """With a file, the rules of that file. Else the outside rules, if any; else the shipped."""

    def __init__(self, file: PathLike | None, options: ModelOptions) -> None:
        given = Options.of(options)
        self.options: ModelOptions = {**options, "rules": [*given.rules, *[file] * bool(file)]}
        self.rulesets = rules_in_force(Options.of(self.options))
        self.entries = [Entry(each, rule) for each in self.rulesets for rule in each.rules]
        self._file = file and Path(file)
        self._clauses: dict[RuleSet, list[Clause]] = {}

    def subjects(self, only: Sequence[str] = ()) -> list[Entry]:
        entries = self.entries
        if self._file:
            position = Options.of(self.options).rules.index(self._file) + 1
            entries = [x for x in entries if x.ruleset is self.rulesets[position]]
        elif not only:
            entries = [x for x in entries if x.ruleset.outside] or entries
        for glob in only:
            if not any(entry.is_called(glob) for entry in entries):
                hint = did_you_mean(glob, [entry.rule.name for entry in entries])
                raise NetransError(f"no rule or rule file is named {glob}{hint}")
        return [x for x in entries if not only or any(map(x.is_called, only))]

    def clauses(self, ruleset: RuleSet) -> list[Clause]:
        """The syntax of the clauses that a set's rules may call, which compiling did not keep."""
        if ruleset not in self._clauses:
            groups = ruleset.program.definitions.items()
            files = dict.fromkeys(
                x.span.file for p, group in groups if "#" not in p.name for x in group
            )
            statements = (statement for file in files for statement in parse_file(file))
            self._clauses[ruleset] = [x for x in statements if isinstance(x, Clause)]
        return self._clauses[ruleset]
