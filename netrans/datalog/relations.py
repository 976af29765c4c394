"""What the solver asks of a database, and a relation stored as rows."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeAlias

from netrans.datalog.goals import Mode, Predicate, Term
from netrans.datalog.values import Row, picker

Finder: TypeAlias = Callable[[Row], Iterable[Row]]
"""From the values of the bound columns to the whole rows that have them."""

# The planner's costs of a lookup.
GUARD = 0.0  # at most one row, and no join
UNIQUE = 1.0  # about one row
FEW = 2.0
SCAN = 10.0  # plus the number of rows
FEW_ROWS = 8


class Relation(Protocol):
    def is_empty(self) -> bool:
        """Cheap; false when in doubt."""

    def cost(self, mode: Mode) -> float: ...

    def finder(self, mode: Mode) -> Finder: ...


class Database(Protocol):
    @property
    def answer_limit(self) -> int: ...

    def relation(self, key: Predicate | Term) -> Relation: ...

    def ever_reads(self, reader: Term, producer: Term) -> bool:
        """Whether any node of one op reads any of the other. True when in doubt."""


class Table:
    """A set of rows, in the order of insertion, indexed on demand."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.rows = dict.fromkeys(rows)
        self._indexes: dict[Mode, dict[Row, list[Row]]] = {}

    def add(self, row: Row) -> None:
        if row not in self.rows:
            self.rows[row] = None
            for mode, index in self._indexes.items():
                index.setdefault(tuple([row[i] for i in mode]), []).append(row)

    def clear(self) -> None:
        self.rows.clear()
        for index in self._indexes.values():
            index.clear()

    def is_empty(self) -> bool:
        return not self.rows

    def cost(self, mode: Mode) -> float:
        rows_per_key = len(self.rows) / max(len(self._index(mode)), 1)
        if mode and rows_per_key == 1:
            return GUARD
        return FEW if mode and rows_per_key <= FEW_ROWS else scan_cost(rows_per_key)

    def finder(self, mode: Mode) -> Finder:
        find = self._index(mode).get
        return lambda key: find(key, ())

    def _index(self, mode: Mode) -> dict[Row, list[Row]]:
        if mode not in self._indexes:
            index: dict[Row, list[Row]] = {}
            for key, row in zip(map(picker(mode), self.rows), self.rows, strict=True):
                index.setdefault(key, []).append(row)
            self._indexes[mode] = index
        return self._indexes[mode]


def scan_cost(rows: float) -> float:
    return UNIQUE if rows <= 1 else SCAN + rows
