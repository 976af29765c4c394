"""Plain Datalog: what is left of a clause once its shorthand is flattened."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from netrans.datalog.packed import Packable
from netrans.datalog.syntax import Const, Expr, Span, Var

Names: TypeAlias = frozenset[str]
Mode: TypeAlias = tuple[int, ...]
"""The columns of a relation that have values when it is looked up."""


class Predicate(NamedTuple):
    """Each rule file has a scope of its own, so files cannot disturb one another's predicates."""

    scope: str
    name: str
    arity: int


class Ports(NamedTuple):
    """The columns for a node's inputs or outputs. The one at `spread` holds a list of them."""

    columns: int
    spread: int | None = None


class Term(NamedTuple):
    """The relation behind `Y = Op(...)`: `node`, `edge` and `attr`, joined for one op.

    Its columns are the outputs, inputs, attributes and blobs. The attribute `**` holds all others.
    """

    op: str
    outputs: Ports
    inputs: Ports
    attrs: tuple[str, ...]
    blobs: tuple[str, ...]
    loose: bool


@dataclass(eq=False)
class Lookup:
    origin: Expr
    variables: Names
    relation: Predicate | Term
    arguments: tuple[Var | Const, ...]

    def mode(self, bound: set[str] | Names) -> Mode:
        columns = enumerate(self.arguments)
        return tuple([i for i, x in columns if isinstance(x, Const) or x.name in bound])


@dataclass(eq=False)
class Test:
    origin: Expr
    variables: Names
    condition: Expr


@dataclass(eq=False)
class Direction:
    """One way to run an equation: once `needs` are bound, match `pattern` against `value`."""

    needs: Names
    pattern: Expr
    value: Expr


@dataclass(eq=False)
class Unify:
    origin: Expr
    variables: Names
    directions: tuple[Direction, ...]


@dataclass(eq=False)
class Member:
    origin: Expr
    variables: Names
    direction: Direction


@dataclass(eq=False)
class Aggregation:
    """A negation or an aggregate: looks at all answers of `predicate` for the `given` variables."""

    origin: Expr
    variables: Names
    kind: str
    predicate: Predicate
    given: tuple[str, ...]
    result: str | None = None


Goal: TypeAlias = Lookup | Test | Unify | Member | Aggregation


@dataclass(eq=False)
class Definition(Packable):
    """A conjunctive query. The variables of its head are distinct."""

    BULKY = ("span", "goals")

    span: Span
    head: tuple[str, ...]
    goals: tuple[Goal, ...]
    labels: dict[int, str] = field(default_factory=dict)
    """The columns of its head that are written as strings, by which calls find their clauses."""

    def __post_init__(self) -> None:
        lookups = [goal for goal in self.goals if isinstance(goal, Lookup)]
        self.relations = tuple(dict.fromkeys(goal.relation for goal in lookups))
        """The relations that must all have rows, for the query to have an answer."""
        self.edges = tuple(dict.fromkeys(_edges(lookups)))
        """The pairs of terms in which the first reads an output of the second."""


def _edges(lookups: Iterable[Lookup]) -> Iterator[tuple[Term, Term]]:
    producers: dict[str, Term] = {}
    reads: list[tuple[Term, str]] = []
    for goal in lookups:
        if isinstance(term := goal.relation, Term):
            outputs = term.outputs.columns
            for i, column in enumerate(goal.arguments[: outputs + term.inputs.columns]):
                if isinstance(column, Var) and i < outputs and i != term.outputs.spread:
                    producers[column.name] = term
                elif isinstance(column, Var) and outputs <= i and i - outputs != term.inputs.spread:
                    reads.append((term, column.name))
    return ((reader, producers[name]) for reader, name in reads if name in producers)


def is_hidden(name: str) -> bool:
    """Whether flattening made this variable or predicate up."""
    return "#" in name
