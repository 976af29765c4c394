"""Tests rules on their examples, and on graphs invented from their patterns."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from netrans.authoring.catalog import Catalog, Entry
from netrans.authoring.invent import invent
from netrans.authoring.patterns import is_single_term, pattern_of
from netrans.authoring.samples import build_sample
from netrans.authoring.trial import Trial
from netrans.datalog.parser import examples_of
from netrans.datalog.syntax import Example, RuleError, Span, Text
from netrans.errors import NetransError, Refusal
from netrans.graph.model import Array, Tensor

_INVENTED = 3
_ATTEMPTS = 40


@dataclass(frozen=True)
class RuleTest:
    """How one rule fared."""

    rule: str
    graphs: int
    """On how many graphs the numbers were compared."""
    failures: tuple[str, ...]


class Case(NamedTuple):
    """A converted graph, with inputs and the outputs that it must give for them."""

    span: Span
    trial: Trial
    feeds: dict[Tensor, Array]
    expected: Sequence[Array]


class Tester:
    def __init__(self, catalog: Catalog, seed: int = 0, tensorflow: bool = False) -> None:
        self._catalog = catalog
        self._seed = seed
        self._tensorflow = tensorflow

    def test(self, entry: Entry) -> RuleTest:
        graphs, failures = 0, []
        for case in self.cases(entry):
            if isinstance(case, Case):
                graphs += 1
                try:
                    fault = case.trial.difference(case.expected, case.trial.actual(case.feeds))
                except NetransError as error:
                    fault = str(error)
                failures += [case.span.point_at(fault)] if fault else []
            else:
                failures.append(str(case))
        return RuleTest(entry.rule.name, graphs, tuple(failures))

    def cases(self, entry: Entry) -> Iterator[Case | RuleError]:
        """Each graph whose numbers are to be compared, or else what is wrong with it."""
        examples = examples_of(entry.syntax)
        for example in examples:
            try:
                yield from self._written(entry, example)
            except RuleError as error:
                yield error
            except NetransError as error:
                yield RuleError(example.span, str(error))
        if not any(example.fires for example in examples):
            invented = list(self._invented(entry))
            yield from invented
            if not invented:
                message = "no random graph made this rule fire; give it a `fires` example"
                yield RuleError(entry.syntax.span, message)

    def _written(self, entry: Entry, example: Example) -> Iterator[Case]:
        case = self._case(entry, example)
        trial = case.trial
        if trial.is_chosen != example.fires:
            reason = trial.why_not_chosen() if example.fires else "it is chosen"
            verb = "fire" if example.fires else "miss"
            raise RuleError(example.span, f"{entry.rule.name} should {verb}, but {reason}")
        if example.fires or not isinstance(trial.layers, Refusal):
            yield case

    def _invented(self, entry: Entry) -> Iterator[Case]:
        rng = random.Random(f"{self._seed} {entry.rule.name}")
        clauses = [] if is_single_term(entry.syntax) else self._catalog.clauses(entry.ruleset)
        found = 0
        for attempt in range(_ATTEMPTS):
            body = invent(pattern_of(entry.syntax, clauses, rng), rng, attempt)
            if not body:
                continue
            try:
                case = self._case(entry, _parsed(entry, body))
            except NetransError:
                continue
            if all(np.isfinite(x).all() for x in case.expected) and case.trial.is_chosen:
                yield case
                found += 1
                if found == _INVENTED:
                    return

    def _case(self, entry: Entry, example: Example) -> Case:
        sample = build_sample(example.body, self._seed)
        trial = Trial(self._catalog, entry, sample, self._tensorflow)
        feeds = sample.feeds(self._seed)
        return Case(example.span, trial, feeds, trial.expected(feeds))


def _parsed(entry: Entry, body: str) -> Example:
    text = Text(f"a random graph for {entry.rule.name}", f"fires {body}.")
    (example,) = examples_of(replace(entry.syntax, examples=(Span(text, 0, len(text.content)),)))
    return example
