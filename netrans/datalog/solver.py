"""Answers queries against a program and a database.

pyDatalog solves each conjunctive query. Its own negation and recursion can hang or lose answers,
so calls are tabled here, and recursive predicates run semi-naively to their fixed point.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from netrans.datalog.engine import Engine, Primitive
from netrans.datalog.expressions import Functions
from netrans.datalog.goals import Definition, Goal, Lookup, Mode, Predicate, Term
from netrans.datalog.planner import Plan, Planner
from netrans.datalog.primitives import FinderOf, PrimitiveBuilder
from netrans.datalog.program import Program, check_plan
from netrans.datalog.relations import Database, Finder, Relation, Table
from netrans.datalog.syntax import RuleError, Span
from netrans.datalog.values import Row, TooLong, picker


class Solver:
    def __init__(self, program: Program, database: Database, functions: Functions) -> None:
        self._definitions = dict(program.definitions)
        self._stored: dict[Predicate | Term, Table] = {}
        self.planner = Planner(
            self._definitions, program.cycles, self._relation, database.ever_reads
        )
        self._program = program
        self._database = database
        self._functions = functions
        self._engine = Engine()
        self._finders: dict[tuple[Predicate | Term, Mode], Finder] = {}
        self._complete: dict[Predicate, Table] = {}
        self._fixed_points: dict[tuple[Any, Mode], Callable[[Row], dict[Predicate, Table]]] = {}
        self._queries: dict[tuple[Definition, Mode], Callable[[Row], list[Row]]] = {}

    def solve(self, query: Definition, given: Mapping[str, Any] | None = None) -> list[Row]:
        """The distinct values of the query's head. `given` binds some of its variables."""
        given = given or {}
        mode = tuple(i for i, name in enumerate(query.head) if name in given)
        if (query, mode) not in self._queries:
            if not self.planner.is_viable(query):
                return []
            plan = self.planner.plan(query, mode)
            check_plan(self.planner, query, plan)
            self._queries[query, mode] = self._compile(query, mode, plan, self._finder)
        return self._queries[query, mode](tuple(given[query.head[i]] for i in mode))

    def store(self, predicate: Predicate, rows: Iterable[Row]) -> None:
        """Takes all rows of a derived predicate, so that later plans know how few there are."""
        self._stored[predicate] = Table(rows)
        self._definitions.pop(predicate, None)

    def _relation(self, key: Predicate | Term) -> Relation:
        return self._stored.get(key) or self._database.relation(key)

    def _compile(
        self, clause: Definition, mode: Mode, plan: Plan, finder: FinderOf, called: bool = False
    ) -> Callable[[Row], list[Row]]:
        given = [clause.head[i] for i in mode]
        wanted = [name for name in clause.head if name not in given]
        too_long = functools.partial(self._too_long, clause.span)
        steps = PrimitiveBuilder(self._functions, finder, too_long).build(plan, given, wanted)
        if called and len(steps) > 1:
            steps[0] = steps[0]._replace(answers=functools.lru_cache(1)(steps[0].answers))
        if called and len(steps) == 1:
            (step,) = steps
            wanted = list(step.binds)
            ask = _without_joins(step, given)
        elif plan.multiplies:
            ask = self._limited(clause.span, given, wanted, steps)
        else:
            ask = self._engine.query(given, wanted, steps)
        if called and len(steps) > 1:
            ask = _with_precheck(steps[0], given, ask)
        order = [[*given, *wanted].index(name) for name in clause.head]
        if order == sorted(order):
            return ask
        in_order = picker(order)
        return lambda key: list(map(in_order, ask(key)))

    def _limited(
        self, span: Span, given: list[str], wanted: list[str], steps: list[Primitive]
    ) -> Callable[[Row], list[Row]]:
        """A query with one more literal, which counts the answers as they come."""
        counter = itertools.count()

        def count(_: Row) -> list[Row]:
            self._check_size(span, next(counter))
            return [()]

        query = self._engine.query(given, wanted, [*steps, Primitive(tuple(wanted), (), count)])

        def ask(key: Row) -> list[Row]:
            nonlocal counter
            counter = itertools.count(1)
            return query(key)

        return ask

    def _too_long(self, span: Span, error: TooLong) -> None:
        """The literal is false, and another rule gets its turn."""

    def _check_size(self, span: Span, answers: int) -> None:
        if answers > self._database.answer_limit:
            raise RuleError(span, f"more than {self._database.answer_limit:,} answers")

    def _finder(self, _: Goal, key: Predicate | Term, mode: Mode) -> Finder:
        """Prepared at its first use, since most rules fail before they reach most lookups."""
        if (key, mode) not in self._finders:
            prepared: Finder | None = None

            def find(values: Row) -> Iterable[Row]:
                nonlocal prepared
                prepared = prepared or self._prepare(key, mode)
                return prepared(values)

            self._finders[key, mode] = find
        return self._finders[key, mode]

    def _prepare(self, key: Predicate | Term, mode: Mode) -> Finder:
        if not isinstance(key, Predicate) or key not in self._definitions:
            return self._relation(key).finder(mode)
        if key in self._program.cycles:
            return self._recursive(key, mode)
        plans = dict(self.planner.plans(key, mode))
        indexed = [i for i, column in enumerate(mode) if any(column in x.labels for x in plans)]
        labels_of = picker(indexed)

        @functools.cache
        def compiled(clause: Definition) -> Callable[[Row], list[Row]]:
            return self._compile(clause, mode, plans[clause], self._finder, called=True)

        @functools.cache
        def clauses(labels: Row) -> list[Callable[[Row], list[Row]]]:
            fitting = list(plans)
            for i, label in zip(indexed, labels, strict=True):
                fitting = [x for x in fitting if x.labels.get(mode[i], label) == label]
            return list(map(compiled, fitting))

        @functools.cache
        def find(values: Row) -> Iterable[Row]:
            if key in self._complete:
                return self._complete[key].finder(mode)(values)
            rows = {row: None for ask in clauses(labels_of(values)) for row in ask(values)}
            if not mode:
                self._complete[key] = Table(rows)
            return rows

        return find

    def _recursive(self, predicate: Predicate, mode: Mode) -> Finder:
        cycle, narrow = (
            self._program.cycles[predicate],
            self.planner.invariant_columns(predicate, mode),
        )
        if (cycle, narrow) not in self._fixed_points:
            self._fixed_points[cycle, narrow] = functools.cache(self._fixed_point(cycle, narrow))
        tables = self._fixed_points[cycle, narrow]
        kept = [mode.index(column) for column in narrow]
        return lambda key: tables(tuple([key[i] for i in kept]))[predicate].finder(mode)(key)

    def _fixed_point(
        self, cycle: tuple[Predicate, ...], mode: Mode
    ) -> Callable[[Row], dict[Predicate, Table]]:
        known, latest = ({each: Table() for each in cycle} for _ in range(2))

        def compile_for(clause: Definition, newest: Goal | None) -> Callable[[Row], list[Row]]:
            def finder(goal: Goal, key: Predicate | Term, columns: Mode) -> Finder:
                if isinstance(key, Predicate) and key in cycle:
                    return (latest if goal is newest else known)[key].finder(columns)
                return self._finder(goal, key, columns)

            plan = self.planner.plan(clause, mode, cycle, newest)
            return self._compile(clause, mode, plan, finder)

        seeds, rounds = [], []
        for predicate in cycle:
            for clause in self.planner.viable(predicate):
                calls = [x for x in clause.goals if isinstance(x, Lookup) and x.relation in cycle]
                rounds += [(predicate, clause, compile_for(clause, call)) for call in calls]
                if not calls:
                    seeds.append((predicate, clause, compile_for(clause, None)))

        def evaluate(key: Row) -> dict[Predicate, Table]:
            for table in known.values():
                table.clear()
            queries = seeds
            while found := [
                (predicate, clause, row)
                for predicate, clause, ask in queries
                for row in ask(key)
                if row not in known[predicate].rows
            ]:
                for table in latest.values():
                    table.clear()
                for predicate, clause, row in found:
                    known[predicate].add(row)
                    latest[predicate].add(row)
                    self._check_size(clause.span, len(known[predicate].rows))
                queries = rounds
            return {predicate: Table(table.rows) for predicate, table in known.items()}

        return evaluate


def _without_joins(step: Primitive, given: list[str]) -> Callable[[Row], list[Row]]:
    """A helper predicate of one literal has nothing to join, so it is called directly."""
    reads = picker([given.index(name) for name in step.reads])
    return lambda key: [key + row for row in step.answers(reads(key))]


def _with_precheck(
    first: Primitive, given: list[str], ask: Callable[[Row], list[Row]]
) -> Callable[[Row], list[Row]]:
    """Most calls fail at their first literal, which is far cheaper to try than a whole query."""
    reads = picker([given.index(name) for name in first.reads])
    return lambda key: ask(key) if first.answers(reads(key)) else []
