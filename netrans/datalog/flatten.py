"""Flattens terms, patterns, disjunctions, negations and aggregates into plain goals."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from netrans.datalog.expressions import pattern_needs, spread_operand, spread_position
from netrans.datalog.goals import (
    Aggregation,
    Definition,
    Direction,
    Goal,
    Lookup,
    Member,
    Ports,
    Predicate,
    Term,
    Test,
    Unify,
)
from netrans.datalog.syntax import (
    ANONYMOUS,
    Aggregate,
    Body,
    Call,
    Const,
    Expr,
    Operator,
    RuleError,
    Span,
    Var,
    children,
    free_variables,
    is_operator,
    walk,
)
from netrans.support.errors import did_you_mean

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "~=")


def answer_variables(body: Body) -> list[str]:
    """The variables that every answer of a body binds, in the order of the text."""
    names: dict[str, None] = {}
    for literal in _conjuncts(body):
        if isinstance(literal, Operator) and literal.symbol == "or":
            first, *others = (answer_variables((branch,)) for branch in literal.operands)
            names |= dict.fromkeys(x for x in first if all(x in other for other in others))
        else:
            names |= dict.fromkeys(_visible(literal))
    return list(names)


def check_functions(expr: Expr, functions: Collection[str]) -> None:
    """Every call in an expression must be a function, with plain arguments."""
    for part in walk(expr):
        if isinstance(part, Aggregate):
            raise RuleError(part.span, "an aggregate belongs in the body")
        if is_operator(part, "=", "is"):
            raise RuleError(part.span, "this cannot stand inside an expression; == compares")
        if isinstance(part, Call) and part.name not in functions:
            hint = did_you_mean(part.name, functions)
            raise RuleError(part.span, f"unknown function {part.name}{hint}")
        if isinstance(part, Call) and (part.fields or part.blobs):
            raise RuleError(part.span, "a function takes no named arguments")


class Flattener:
    """Flattens the clauses of one scope. Predicates that it makes up collect in `auxiliary`."""

    def __init__(
        self,
        scope: str,
        predicates: Mapping[tuple[str, int], Predicate],
        functions: Collection[str],
    ) -> None:
        self.auxiliary: dict[Predicate, list[Definition]] = {}
        self._scope = scope
        self._predicates = predicates
        self._functions = functions
        self._numbers = itertools.count(1)

    def definition(self, span: Span, head: Iterable[Expr], body: Body, loose: bool) -> Definition:
        head = tuple(head)
        names: list[str] = []
        equations: list[Goal] = []
        for argument in head:
            if not isinstance(argument, Var) or argument.name in (*names, ANONYMOUS):
                column = self._fresh(argument)
                equations.append(self._unify(argument, column, argument))
                argument = column
            names.append(argument.name)
        goals = self._body(body, set(free_variables(*head)), loose)
        constants = {i: x.value for i, x in enumerate(head) if isinstance(x, Const)}
        labels = {i: value for i, value in constants.items() if isinstance(value, str)}
        return Definition(span, tuple(names), (*equations, *goals), labels)

    def _body(self, body: Body, outside: set[str], loose: bool) -> Iterator[Goal]:
        literals = [part for literal in _conjuncts(body) for part in self._hoisted(literal)]
        uses = Counter(name for literal in literals for name in _visible(literal))
        for literal in literals:
            own = _visible(literal)
            shared = [
                use
                for name, use in free_variables(literal).items()
                if name != ANONYMOUS and (name in outside or uses[name] > (name in own))
            ]
            yield from self._literal(literal, shared, loose)

    def _literal(self, literal: Expr, shared: list[Var], loose: bool) -> Iterator[Goal]:
        match literal:
            case Call():
                yield from self._predicate(literal)
            case Operator(symbol="=", operands=(outputs, Call() as term)):
                yield from self._term(outputs, term, loose)
            case Operator(symbol="is", operands=(Var(name=result), Aggregate() as aggregate)):
                inner = free_variables(aggregate)
                shared = [use for use in shared if use.name in inner]
                head = (*shared, *aggregate.items)
                predicate = self._auxiliary(aggregate, head, [aggregate.body], loose)
                yield _aggregation(aggregate, aggregate.name, predicate, shared, result)
            case Operator(symbol="not", operands=body):
                predicate = self._auxiliary(literal, shared, [body], loose)
                yield _aggregation(literal, "not", predicate, shared, None)
            case Operator(symbol="or", operands=branches):
                predicate = self._auxiliary(literal, shared, [(x,) for x in branches], loose)
                yield Lookup(literal, _names(*shared), predicate, tuple(shared))
            case Operator(symbol="=" | "is", operands=(left, right)):
                yield self._unify(literal, left, right)
            case Operator(symbol="in", operands=(pattern, items)):
                yield Member(literal, _names(literal), self._direction(pattern, items))
            case Operator(symbol=symbol) if symbol in _COMPARISONS:
                yield self._test(literal)
            case _:
                raise RuleError(literal.span, "expected a term, a predicate or a comparison")

    def _predicate(self, call: Call) -> Iterator[Goal]:
        if predicate := self._predicates.get((call.name, len(call.arguments))):
            if call.fields or call.blobs or spread_position(call.arguments) is not None:
                raise RuleError(call.span, "a predicate takes plain arguments")
            patterns: list[Goal] = []
            columns = [self._column(argument, call, patterns) for argument in call.arguments]
            yield Lookup(call, _names(*columns), predicate, tuple(columns))
            yield from patterns
        elif arities := sorted(arity for name, arity in self._predicates if name == call.name):
            wanted = " or ".join(map(str, arities))
            raise RuleError(call.span, f"{call.name} takes {wanted} arguments")
        elif call.name in self._functions:
            yield self._test(call)
        else:
            hint = did_you_mean(call.name, [name for name, _ in self._predicates])
            if call.name[:1].isupper():
                hint = f"; an op needs its output, as in Y = {call.name}(...)"
            raise RuleError(call.span, f"unknown predicate {call.name}{hint}")

    def _term(self, outputs: Expr, call: Call, loose: bool) -> Iterator[Goal]:
        results = outputs.operands if is_operator(outputs, "[]") else (outputs,)  # type: ignore[union-attr]
        after: list[Goal] = []
        columns = [self._column(spread_operand(x) or x, call, after) for x in results]
        columns += [self._input(x, after, loose) for x in call.arguments]
        columns += [self._column(x.value, call, after) for x in call.fields + call.blobs]
        term = Term(
            call.name,
            Ports(len(results), spread_position(results)),
            Ports(len(call.arguments), spread_position(call.arguments)),
            tuple(field.name for field in call.fields),
            tuple(field.name for field in call.blobs),
            loose,
        )
        yield Lookup(call, _names(*columns), term, tuple(columns))
        yield from after

    def _input(self, argument: Expr, after: list[Goal], loose: bool) -> Var | Const:
        if operand := spread_operand(argument):
            return self._column(operand, argument, after)
        if isinstance(argument, Var) or (isinstance(argument, Const) and _is_name(argument)):
            return self._column(argument, argument, after)
        span, tensor = argument.span, self._fresh(argument)
        if isinstance(argument, Call):
            after += self._term(tensor, argument, loose)
            return tensor
        is_list = is_operator(argument, "[]", "for") or (
            isinstance(argument, Const) and isinstance(argument.value, tuple)
        )
        is_exact = is_list or (isinstance(argument, Const) and isinstance(argument.value, int))
        found = self._fresh(argument)
        relation = Predicate("", "values" if is_list else "scalar", 2)
        after.append(Lookup(argument, _names(tensor, found), relation, (tensor, found)))
        if is_exact:
            after.append(self._unify(argument, found, argument))
        else:
            after.append(self._test(Operator(span, "~=", (found, argument))))
        return tensor

    def _column(self, argument: Expr, origin: Expr, after: list[Goal]) -> Var | Const:
        if isinstance(argument, Var) and argument.name == ANONYMOUS:
            return self._fresh(argument)
        if isinstance(argument, Var | Const):
            return argument
        column = self._fresh(argument)
        after.append(self._unify(origin, column, argument))
        return column

    def _test(self, condition: Expr) -> Test:
        check_functions(condition, self._functions)
        return Test(condition, frozenset(free_variables(condition)), condition)

    def _unify(self, origin: Expr, left: Expr, right: Expr) -> Unify:
        directions = self._direction(left, right), self._direction(right, left)
        return Unify(origin, _names(left, right), directions)

    def _direction(self, pattern: Expr, value: Expr) -> Direction:
        for side in (pattern, value):
            check_functions(side, self._functions)
        return Direction(
            frozenset(pattern_needs(pattern) | set(free_variables(value))), pattern, value
        )

    def _auxiliary(
        self, origin: Expr, head: Collection[Expr], bodies: list[Body], loose: bool
    ) -> Predicate:
        predicate = Predicate(self._scope, f"#{next(self._numbers)}", len(head))
        self.auxiliary[predicate] = [self.definition(origin.span, head, x, loose) for x in bodies]
        return predicate

    def _hoisted(self, literal: Expr) -> list[Expr]:
        """The literal, with each aggregate moved to a literal `Variable is aggregate`."""
        if is_operator(literal, "not", "or"):
            return [literal]
        hoisted: list[Expr] = []

        def rewrite(expr: Expr) -> Expr:
            if isinstance(expr, Aggregate):
                result = self._fresh(expr)
                hoisted.append(Operator(expr.span, "is", (result, expr)))
                return result
            if isinstance(expr, Operator) and expr.symbol != "for":
                return replace(expr, operands=tuple(map(rewrite, expr.operands)))
            if isinstance(expr, Call):
                return replace(expr, arguments=tuple(map(rewrite, expr.arguments)))
            return expr

        if any(isinstance(part, Aggregate) for part in walk(literal)):
            literal = rewrite(literal)
        return [*hoisted, literal]

    def _fresh(self, origin: Expr) -> Var:
        return Var(origin.span, f"#{next(self._numbers)}")


def _is_name(constant: Const) -> bool:
    return isinstance(constant.value, str)


def _aggregation(
    origin: Expr, kind: str, predicate: Predicate, shared: list[Var], result: str | None
) -> Aggregation:
    given = tuple(use.name for use in shared)
    variables = frozenset(given if result is None else (*given, result))
    return Aggregation(origin, variables, kind, predicate, given, result)


def _names(*exprs: Expr) -> frozenset[str]:
    return frozenset(free_variables(*exprs)) - {ANONYMOUS}


def _conjuncts(body: Body) -> Iterator[Expr]:
    for literal in body:
        yield from _conjuncts(children(literal)) if is_operator(literal, ",") else [literal]


def _visible(expr: Expr) -> dict[str, None]:
    """A literal's variables, without those that occur only under `not` or in an aggregate."""
    if isinstance(expr, Aggregate) or is_operator(expr, "not"):
        return {}
    if isinstance(expr, Var) or is_operator(expr, "for"):
        return {name: None for name in free_variables(expr) if name != ANONYMOUS}
    return {name: None for child in children(expr) for name in _visible(child)}
