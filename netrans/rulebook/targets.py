"""What facts/targets.dl and facts/chips.dl say, for Python."""

import functools
from dataclasses import dataclass

from netrans.acu.kinds import signature
from netrans.datalog.goals import Predicate
from netrans.datalog.values import Row
from netrans.ir.graph import Graph
from netrans.matcher.facts import Facts
from netrans.options import TARGETS
from netrans.rulebook.loading import shipped
from netrans.support.errors import NetransError

ILLEGAL = ("illegal", 2)
"""The predicate that gives each layer that the target cannot run, with its kind or form."""


@dataclass(frozen=True)
class Chip:
    name: str
    """The vendor's name, as in `VIPNANOQI_PID0X88`."""
    boards: tuple[str, ...]
    dtypes: tuple[str, ...]
    """Those that its convolution cores take. Any other runs on its shader, which is far slower."""
    schemes: tuple[str, ...]
    """The schemes of quantization that it runs."""
    core_schemes: tuple[str, ...]
    """Those of them that its convolution cores run."""


def ask(predicate: tuple[str, int], graph: Graph | None = None, target: str = "npu") -> list[Row]:
    """All rows of the shipped predicate of this name and arity."""
    return rows_of(predicate, Facts(graph or Graph({}), signature, target))


def rows_of(predicate: tuple[str, int], facts: Facts) -> list[Row]:
    solver = shipped().solver(facts)
    clauses = shipped().program.definitions[shipped_predicate(*predicate)]
    return [row for clause in clauses for row in sorted(solver.solve(clause))]


def shipped_predicate(name: str, arity: int) -> Predicate:
    return next(x for x in shipped().program.definitions if (x.name, x.arity) == (name, arity))


@functools.cache
def chips() -> tuple[Chip, ...]:
    """The chips that netrans converts for."""
    tables = [ask((relation, 2)) for relation in ("board", "core_dtype", "scheme", "core_scheme")]
    return tuple(
        Chip(name, *(tuple(value for chip, value in rows if chip == name) for rows in tables))
        for (name,) in ask(("chip", 1))
    )


def find_chip(name: str) -> Chip:
    """The chip by the vendor's name, its PID or a board, whatever the case and punctuation."""
    known = {chip.name: chip for chip in chips()}
    owners = {chip: chip for chip in known} | {board: chip for chip, board in ask(("board", 2))}
    owners |= {chip: chip for chip in owners.values()}
    labels = {_letters(x): label for label in owners for x in _spellings(label)}
    if (label := labels.get(_letters(name))) is None:
        import difflib

        close = dict.fromkeys(labels[x] for x in difflib.get_close_matches(_letters(name), labels))
        hint = " or ".join(x for x in close if owners[x] in known)
        advice = f"did you mean {hint}? " * bool(hint)
        raise NetransError(f"there is no chip named {name}; {advice}`netrans chips` lists them")
    if owners[label] not in known:
        raise NetransError(
            f"the vendor's SDK cannot build for {name} ({owners[label]}). "
            "With no chip named, convert writes forms that are right on all the others"
        )
    return known[owners[label]]


def _spellings(label: str) -> list[str]:
    """A board also goes without its maker, and a chip by its PID alone."""
    pid = label.rpartition("_")[2]
    return [label, label.split(" ", 1)[-1], pid, pid.removeprefix("PID")]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower().replace("+", "plus")))


def names() -> tuple[str, ...]:
    """Those of the exporters and of the chips."""
    return (*TARGETS, *(chip.name for chip in chips()))


@functools.cache
def forms() -> dict[str, str]:
    """The description of each form, by its name."""
    return dict(ask(("form", 2)))


@functools.cache
def left_to_cpu() -> frozenset[str]:
    """The kinds and forms that the NPU's driver runs right, but on the CPU."""
    return frozenset(kind for _, kind in ask(("needs_cpu", 2)))


def complaint(target: str, what: str) -> str:
    """What the target does with this kind or form."""
    subject = "the tflite exporter" if target == "tflite" else "the NPU"
    if what in left_to_cpu():
        layer = forms().get(what, what)
        return f"{layer} runs on the CPU, so export can make a C project, but no binary"
    if what in forms():
        return f"{subject} fails on {forms()[what]}, or gets it wrong"
    return f"{subject} has no operator for {what}"
